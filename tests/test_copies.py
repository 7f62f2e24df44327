import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from foldsearch import Protein, search
from foldsearch.engine import Engine, Options
from foldsearch.features.copies import CLOSE, find_copies
from foldsearch.library.alphabet import encode
from foldsearch.library.model import Model
from tests.conftest import HORSE, THIOREDOXIN, UBIQUITIN, only

TAG, LINKER = "MGSSHHHHHHSSGLVPRGSH", "GGGGSGGGGS"


@given(st.integers(0, 999), st.integers(30, 200), st.integers(2, 5), st.integers(0, 20))
def test_each_copy_is_found(seed, length, count, spacing):
    rng = np.random.default_rng(seed)
    unit, period = rng.integers(20, size=length), length + spacing
    codes = np.full(7 + count * period, encode("X")[0])
    for copy in range(count):
        codes[7 + copy * period :][:length] = unit
    copies = find_copies(codes)
    assert copies.identity > CLOSE
    assert copies.first[0] == 7 and length <= len(copies.first) <= period
    assert copies.later_starts == [7 + copy * period for copy in range(1, count)]


@given(st.integers(0, 999), st.integers(1, 1500))
def test_random_sequences_have_none(seed, length):
    assert find_copies(np.random.default_rng(seed).integers(20, size=length)).identity == 0


@pytest.mark.parametrize(
    ("unit", "count", "start", "linker", "fold"),
    [
        (only(HORSE).sequence, 3, "", "", "a.3."),
        (THIOREDOXIN, 4, TAG, LINKER, "c.47."),
        (UBIQUITIN, 20, "", "", "d.15."),
    ],
    ids=["fused", "linked", "long"],
)
def test_each_copy_of_a_domain_is_a_region(unit, count, start, linker, fold):
    (result,) = search(start + linker.join([unit] * count))
    middles = [(region.start + region.end) / 2 for region in result.regions]
    expected = len(start) + len(unit) / 2 + np.arange(count) * len(unit + linker)
    assert middles == pytest.approx(expected, abs=15)
    for hit in [*result.hits, *(region.hits[0] for region in result.regions)]:
        assert hit.probability > 0.95 and (hit.sccs or fold).startswith(fold)


def test_being_repetitive_is_no_likeness(bundled):
    engine = Engine(bundled, Model(bundled.bundle))
    effector = bundled.find("4GJR_A")

    def probability(sequence):
        ranking = engine.rank(engine.model.query(Protein("q", sequence)), Options())
        return ranking.probabilities[ranking.templates == effector].item()

    assert probability(4 * UBIQUITIN) < 0.31
    assert probability(bundled.protein(effector).sequence) > 0.95
