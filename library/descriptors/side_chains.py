"""The descriptors that need every heavy atom: hydrogen bonds, burial and contacts."""

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from foldsearch.library.alphabet import LETTERS
from foldsearch.library.descriptors.surface import relative_area, surface
from foldsearch.library.protein import BACKBONE, Protein

_SIDE_CHAIN_ATOMS = np.array([1, 2, 4, 5, 7, 0, 6, 4, 5, 4, 4, 4, 3, 5, 7, 2, 3, 3, 10, 8, 99])
# An atom is named by its residue's letter, then its own name.
_DONORS = [
    "RNE",
    "RNH1",
    "RNH2",
    "NND2",
    "QNE2",
    "HND1",
    "HNE2",
    "KNZ",
    "SOG",
    "TOG1",
    "WNE1",
    "YOH",
]
_ACCEPTORS = ["DOD1", "DOD2", "EOE1", "EOE2", "NOD1", "QOE1", "HND1", "HNE2", "SOG", "TOG1", "YOH"]
_POSITIVE = ["RNE", "RNH1", "RNH2", "KNZ", "HND1", "HNE2"]
_NEGATIVE = ["DOD1", "DOD2", "EOE1", "EOE2"]
_LONGEST_HYDROGEN_BOND, _LONGEST_COVALENT_BOND, _LONGEST_DISULPHIDE = 3.5, 1.75, 2.5

Columns = dict[str, NDArray[np.number]]


def whole_side_chains(protein: Protein) -> NDArray[np.bool_]:
    """(L): which residues have all their atoms. None do unless most of the chain does, since
    a residue's surroundings are other residues' atoms.
    """
    assert protein.atoms is not None
    beyond = protein.atoms.residue[~np.isin(protein.atoms.name, [*BACKBONE, "OXT"])]
    needed = _SIDE_CHAIN_ATOMS[protein.codes]
    whole = np.bincount(beyond, minlength=len(protein)) >= needed
    telling = np.isfinite(protein.trace[:, 0]) & (needed > 1)
    return whole & (whole[telling].sum() > telling.sum() / 2)


def bridged_cysteines(protein: Protein) -> NDArray[np.bool_]:
    """(L): the half-cystines."""
    sulphur = protein.positions("SG")
    cysteines = np.flatnonzero(np.isfinite(sulphur[:, 0]))
    pairs = KDTree(sulphur[cysteines]).query_pairs(_LONGEST_DISULPHIDE, output_type="ndarray")
    return np.isin(np.arange(len(protein)), cysteines[pairs])


def hydrogen_bond_descriptors(protein: Protein) -> Columns:
    """Bonds are donors and acceptors within 3.5 Å, neither behind the other's covalent bonds."""
    atoms = protein.atoms
    assert atoms is not None
    kinds = _atom_kinds(protein)
    main_n, main_o = (atoms.name == "N") & (kinds != "PN"), np.isin(atoms.name, ["O", "OXT"])
    donates, accepts = np.isin(kinds, _DONORS), np.isin(kinds, _ACCEPTORS)
    polar = np.flatnonzero(main_n | main_o | donates | accepts)
    near = polar[
        KDTree(atoms.position[polar]).query_pairs(_LONGEST_HYDROGEN_BOND, output_type="ndarray")
    ]
    lengths, nearest = KDTree(atoms.position, 32, balanced_tree=False).query(
        atoms.position[polar], k=[2, 3]
    )
    bonds = np.zeros((len(atoms.position), 2, 3), np.float32)
    bonds[polar] = atoms.position[nearest] - atoms.position[polar, None]
    bonds[polar] *= lengths[:, :, None] <= _LONGEST_COVALENT_BOND
    own, other = near.T
    line = (atoms.position[other] - atoms.position[own])[:, None]
    clear = (((bonds[own] * line).sum(2) <= 0) & ((bonds[other] * line).sum(2) >= 0)).all(1)
    near = near[clear & (atoms.residue[own] != atoms.residue[other])]
    own, other = np.concatenate([near, near[:, ::-1]]).T

    def count(ours: NDArray[np.bool_], theirs: NDArray[np.bool_]) -> NDArray[np.number]:
        return np.bincount(atoms.residue[own], ours[own] & theirs[other], len(protein))

    hb1, hb2 = count(donates, main_o), count(accepts, main_n)
    hb3, hb4 = count(accepts, donates), count(donates, accepts)
    lh = 1.0 * (hb3 + hb4 > 0) + 2.0 * (hb1 + hb2 > 0)
    return {"hb1": hb1, "hb2": hb2, "hb3": hb3, "hb4": hb4, "lh": lh}


def area_descriptors(protein: Protein) -> Columns:
    """Accessibility is the whole residue's. The rest is of its side chain, with the C-alpha."""
    atoms = protein.atoms
    assert atoms is not None
    areas = surface(atoms)
    side_chain = ~np.isin(atoms.name, ["N", "C", "O", "OXT"])
    element, kinds = atoms.name.astype("U1"), _atom_kinds(protein)
    touched, contact = atoms.residue[areas.atom], areas.contact * side_chain[areas.atom]
    partners = {name: element == name for name in "CNOS"}
    partners |= {"pp": np.isin(kinds, _POSITIVE), "nn": np.isin(kinds, _NEGATIVE)}
    contacts: Columns = {
        name: np.bincount(touched, contact * is_one[areas.partner], len(protein))
        for name, is_one in partners.items()
    }
    buried = np.bincount(touched, contact, len(protein))
    wet = np.bincount(atoms.residue, areas.accessible * side_chain, len(protein))
    accessible = np.bincount(atoms.residue, areas.accessible, len(protein))
    return contacts | {
        "bur": buried,
        "pac": 100 * relative_area(accessible, protein.codes),
        "pol": 100 * (wet + contacts["N"] + contacts["O"]) / np.maximum(wet + buried, 1),
    }


def _atom_kinds(protein: Protein) -> NDArray[np.str_]:
    assert protein.atoms is not None
    letters = np.array(list(LETTERS))[protein.codes[protein.atoms.residue]]
    return np.char.add(letters, protein.atoms.name)
