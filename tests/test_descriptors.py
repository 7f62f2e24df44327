import shutil
from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from benchmarks.descriptors import run_dssp
from foldsearch.library.bundle import Bundle
from foldsearch.library.descriptors.secondary import secondary_structure
from foldsearch.library.descriptors.side_chains import (
    area_descriptors,
    bridged_cysteines,
    hydrogen_bond_descriptors,
)
from foldsearch.library.descriptors.surface import relative_area, surface
from foldsearch.library.evdtree.environment import DESCRIPTORS, DESCRIPTORS_AT, HALF_CYSTINE, Detail
from foldsearch.library.evdtree.families import stripped
from foldsearch.library.model import Model
from foldsearch.library.protein import Atoms, Protein
from tests.conftest import HORSE, INTERLEUKIN, PROTEASE, TRYPSIN, only


@pytest.fixture(scope="module")
def model():
    return Model(Bundle.load())


@pytest.mark.skipif(not shutil.which("mkdssp"), reason="needs Debian's dssp")
@pytest.mark.parametrize(
    "path", [HORSE, INTERLEUKIN, PROTEASE, TRYPSIN], ids=lambda path: path.name
)
def test_states_and_areas_agree_with_mkdssp(path):
    protein = only(path)
    rows, states, areas = run_dssp(protein)
    assert (np.array(list(secondary_structure(protein)))[rows] == list(states)).mean() > 0.97
    assert (
        np.corrcoef(
            area_descriptors(protein)["pac"][rows], relative_area(areas, protein.codes[rows])
        )[0, 1]
        > 0.99
    )


def test_two_spheres_have_the_areas_of_geometry():
    found = surface(
        Atoms(
            np.array([0, 1], "i4"), np.array(["CB", "CB"]), np.array([[0, 0, 0], [4, 0, 0]], "f4")
        )
    )
    whole, cap = 4 * np.pi * 3.2**2, 2 * np.pi * 3.2 * 1.2
    np.testing.assert_allclose(
        [found.accessible, found.contact], [[whole - cap] * 2, [cap] * 2], atol=2.5
    )


@pytest.mark.parametrize(
    ("letter", "partner", "place", "expected"),
    [
        ("G", "O", (2.8, 0, 0), (1, 0, 0, 0, 2)),
        ("G", "N", (2.8, 0, 0), (0, 1, 0, 0, 2)),
        ("P", "N", (2.8, 0, 0), (0, 0, 0, 0, 0)),
        ("K", "NZ", (2.8, 0, 0), (0, 0, 1, 0, 1)),
        ("D", "OD1", (2.8, 0, 0), (0, 0, 0, 1, 1)),
        ("D", "OD1", (3.8, 0, 0), (0, 0, 0, 0, 0)),
        ("D", "OD1", (-1.5, 2.8, 0), (0, 0, 0, 0, 0)),
    ],
)
def test_a_serine_bonds_by_kind_distance_and_angle(letter, partner, place, expected):
    positions = np.array([(-1.4, 0, 0), (0, 0, 0), place], "f4")
    atoms = Atoms(np.array([0, 0, 1], "i4"), np.array(["CB", "OG", partner]), positions)
    found = hydrogen_bond_descriptors(Protein("two", "S" + letter, atoms=atoms))
    assert tuple(column[0] for column in found.values()) == expected


def test_bridged_and_free_cysteines():
    assert bridged_cysteines(only(TRYPSIN)).sum() == 12
    assert only(HORSE).sequence.count("C") == 2 and not bridged_cysteines(only(HORSE)).any()


def test_each_detail_has_its_own_descriptors_and_no_others(model):
    protein = only(TRYPSIN)
    assert len(DESCRIPTORS_AT[Detail.ATOMS]) == 23
    for detail, found in zip(
        Detail, model.environments([stripped(protein, d) for d in Detail]), strict=True
    ):
        known = np.isfinite(found.values[found.detail == detail]).any(axis=0)
        assert {name for name, has in zip(DESCRIPTORS, known, strict=True) if has} == set(
            DESCRIPTORS_AT[detail]
        )
        assert (found.detail == detail).mean() > 0.95
        assert (found.types == HALF_CYSTINE).any() == (detail is Detail.ATOMS)


def test_helices_have_their_angles_and_nothing_spans_a_break(model):
    protein = only(INTERLEUKIN)
    (found,) = model.environments([protein])
    helix = found["ss1"] == 1
    medians = [np.nanmedian(found[name][helix]) for name in ("phi", "psi", "d4")]
    np.testing.assert_allclose(medians, [-63, -42, 6.2], rtol=0.12)
    last = np.flatnonzero(np.diff(protein.numbers) > 1)[0]
    assert np.isnan([found["psi"][last], found["phi"][last + 1], found["d3"][last - 2]]).all()


def test_a_template_is_the_same_when_moved(model):
    protein = only(HORSE)
    turned = Rotation.from_rotvec([1, 2, 3]).apply(protein.atoms.position) + 40
    moved = replace(protein, atoms=replace(protein.atoms, position=turned.astype("f4")))
    first, second = (model.template(each).residues for each in (protein, moved))
    assert (first.vectors == second.vectors).mean() > 0.99
    assert (first.environments == second.environments).mean() > 0.9
