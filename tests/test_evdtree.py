import shutil

import numpy as np
import pytest

from foldsearch import FoldsearchError, Library, search
from foldsearch.library.bundle import Bundle
from foldsearch.library.evdtree.environment import DESCRIPTORS, TYPES, Detail, Environments
from foldsearch.library.evdtree.families import read_families
from foldsearch.library.evdtree.learning import (
    Examples,
    learn,
    rank_totals,
    substitution_ranks,
    tree_scores,
)
from foldsearch.library.evdtree.settings import Criterion, Pruning, Settings
from foldsearch.library.evdtree.trees import Trees
from foldsearch.library.formats.domains import read_domains
from foldsearch.library.model import Model
from foldsearch.trees import collect_examples
from tests.conftest import DATA, PROTEASE, TRYPSIN, only

FAMILY = DATA / "trypsins"


def alanines(rule, count=4000, seed=0):
    """Each is replaced by what the rule says of its descriptors, or now and then by anything."""
    rng = np.random.default_rng(seed)
    values = np.full((count, len(DESCRIPTORS)), np.nan, np.float32)
    pac, ss2, phi = (
        rng.uniform(0, 100, count),
        rng.integers(1, 4, count),
        rng.uniform(-180, 180, count),
    )
    values[:, [DESCRIPTORS.index(name) for name in ("pac", "ss2", "phi")]] = np.column_stack(
        [pac, ss2, phi]
    )
    seen = np.where(
        rng.random(count) < 0.7,
        [TYPES.index(b) for b in rule(pac, ss2)],
        rng.integers(21, size=count),
    )
    counts = np.eye(21)[seen]
    return Examples(
        np.zeros(count, "u1"),
        np.full(count, Detail.ATOMS, "u1"),
        values,
        counts,
        counts,
        np.arange(count) % 8,
    )


def planted(pac, ss2):
    return np.where(pac <= 40, "V", np.where(ss2 == 2, "T", "E"))


def root(examples, **settings):
    return learn(examples, Settings(**{"smallest_cluster": 200} | settings)).roots[Detail.ATOMS][0]


@pytest.mark.parametrize("criterion", Criterion)
@pytest.mark.parametrize("pruning", Pruning)
def test_a_planted_rule_is_found(criterion, pruning):
    tree = root(alanines(planted, 40_000), depth=2, criterion=criterion, pruning=pruning)
    buried, exposed = tree.children
    assert (tree.test.descriptor, round(tree.test.value, -1), str(exposed.test)) == (
        "pac",
        40,
        "ss2 = 2",
    )
    assert [TYPES[node.profile.argmax()] for node in (buried, *exposed.children)] == ["V", "T", "E"]


def test_pruning_removes_splits_on_noise():
    noises = [alanines(lambda pac, _: "A" * len(pac), seed=seed) for seed in range(10)]
    size = {
        pruning: sum(len(list(root(n, pruning=pruning))) for n in noises) for pruning in Pruning
    }
    assert size[Pruning.PESSIMISTIC_ERROR] == len(noises)
    assert size[Pruning.PESSIMISTIC_MEAN_RANK] < size[Pruning.MEAN_RANK] < size[Pruning.NONE] / 2


def test_limits_on_depth_size_and_balance():
    examples = alanines(planted)
    assert len(list(root(examples, depth=1))) == 3
    assert (
        min(
            node.examples
            for node in root(examples, pruning=Pruning.NONE, pruning_share=0, smallest_cluster=700)
        )
        >= 700
    )
    assert round(root(examples, balance=0.9).test.value, -1) == 50


def test_profiles_are_smoothed_towards_the_parent():
    examples = alanines(planted)
    tree = root(examples)
    counts = examples.counts[tree.test.answers(examples.values)[0]].sum(axis=0)
    prior_weight = 1 / (1 + counts.sum() / (5 * 21))
    expected = prior_weight * tree.profile + (1 - prior_weight) * counts / counts.sum()
    np.testing.assert_allclose(tree.children[0].profile, expected)


def test_mean_rank_is_of_substitutions_alone_and_shares_ties():
    ranks = substitution_ranks(np.array([[9.0, 5, 5, *range(-1, -19, -1)]]), np.array([0], "u1"))
    assert ranks[0, :4].tolist() == [0, 1.5, 1.5, 3] and ranks.max() == 20
    examples = alanines(planted, seed=1)
    ranks, count = rank_totals(np.zeros((4000, 21)), examples).sum(axis=0)
    assert ranks / count == 10.5 and count == examples.counts[:, 1:].sum()


def test_trees_survive_json_and_stop_where_a_descriptor_is_missing():
    examples = alanines(planted)
    trees = learn(examples, Settings(smallest_cluster=200))
    again = Trees.from_json(trees.to_json())
    np.testing.assert_allclose(
        tree_scores(again, examples), tree_scores(trees, examples), atol=2e-3
    )
    unknown = Environments(examples.types[:1], examples.detail[:1], examples.values[:1] * np.nan)
    np.testing.assert_array_equal(
        trees.profiles[trees.classify(unknown)[0]], trees.roots[Detail.ATOMS][0].profile
    )
    for text in ("[]", "{", trees.to_json().replace('"pac"', '"other"')):
        with pytest.raises(FoldsearchError, match="not a set of trees"):
            Trees.from_json(text)


def test_filters_and_weights(tmp_path):
    model, (family,) = Model(Bundle.load(), tmp_path), read_families(FAMILY)

    def collected(family=family, **settings):
        examples = collect_examples([family], model, Settings(**settings))
        return examples[examples.detail == Detail.BACKBONE]

    usual, residues = collected(), sum(len(member.protein) for member in family.members)
    assert usual.weights.sum() == pytest.approx(usual.counts.sum() / residues)
    assert (
        0.5
        < collected(family_weight=False, identity_weight=True).weights.sum() / usual.counts.sum()
        < 0.9
    )
    assert (
        collected(farthest=1).counts.sum()
        < usual.counts.sum()
        < collected(farthest=99).counts.sum()
    )
    assert collected(highest_identity=10).counts.sum() == 0
    (domains := tmp_path / "domains").write_text("1a0j_a A:16-125\n1a0j_a A:126-245\n")
    (divided,) = read_families(FAMILY, read_domains(domains))
    assert 20 < (divided.members[0].interface > 7).sum() < 110
    assert collected(divided).counts.sum() < usual.counts.sum()


def test_a_second_chain_shows_the_interface(tmp_path):
    shutil.copy(PROTEASE, tmp_path / "dimer.pdb.gz")
    (tmp_path / "family.ali").write_text(
        f"C; comment\n>P1;dimer\nstructureX:dimer:1:A:99:A::::\n{only(PROTEASE).sequence}*\n"
    )
    ((member,),) = (family.members for family in read_families(tmp_path))
    assert (member.interface[[0, 2, 96, 98]] > 7).all() and member.interface[[15, 40, 63]].max() < 1


def test_own_trees_from_training_to_search(run, tmp_path):
    trees, library = tmp_path / "trees.json", tmp_path / "library.h5"
    run("trees", "train", FAMILY, "-o", trees, "--smallest-cluster", 40)
    assert len(run("trees", "show", trees).out.splitlines()) == 23
    assert run("trees", "show", trees, "--residue", "s").out.startswith("environment")
    run("trees", "show", trees, "--residue", "S", "--draw", tmp_path / "tree.png")
    assert (tmp_path / "tree.png").read_bytes().startswith(b"\x89PNG")
    _, _, own, unsplit, blosum, *_ = (
        run("trees", "evaluate", FAMILY, "--trees", trees).out.splitlines()[-1].split()
    )
    assert float(own) < float(unsplit) < float(blosum)

    run("index", TRYPSIN, "--trees", trees, "-o", library)
    assert Library(library).bundle.trees.to_json() == trees.read_text()
    assert next(search(only(FAMILY / "1BRU_P.pdb.gz").sequence, library)).hits[0].probability > 0.95


def test_a_family_without_its_structures_is_refused(run, tmp_path):
    shutil.copy(FAMILY / "trypsins.afa", tmp_path)
    run("trees", "evaluate", tmp_path, status=1).refused(
        "trypsins.afa", "no structure file named 1A0J_A"
    )
