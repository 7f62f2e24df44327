import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from foldsearch import index, search
from foldsearch.library.model import Model
from foldsearch.library.protein import Protein
from foldsearch.library.signatures import agreement, cosines, fit_whitening, signs, whitened
from foldsearch.shortlist import highest
from tests.conftest import HORSE, THIOREDOXIN, UBIQUITIN, YEAST, fasta, only

seeds = st.integers(0, 2**32 - 1)


@given(seeds, st.lists(st.integers(1, 3), min_size=1, max_size=6), st.sampled_from([64, 1280]))
def test_bits_compare_as_their_signs_do(seed, counts, width):
    rng, offsets = np.random.default_rng(seed), np.cumsum([0, *counts])
    query, domains = (rng.normal(size=s).astype("f4") for s in (width, (sum(counts), width)))
    sizes = rng.integers(1, 300, len(domains))
    runs = np.split(np.sign(domains), offsets[1:-1])
    nearest = [(run @ np.sign(query)).max() / width for run in runs]
    np.testing.assert_allclose(agreement(query, signs(domains), offsets), nearest, atol=1e-6)
    blends = np.array(
        [s @ run for s, run in zip(np.split(sizes, offsets[1:-1]), runs, strict=True)]
    )
    np.testing.assert_allclose(
        cosines(query, signs(domains), sizes, offsets[:-1]),
        blends @ query / np.linalg.norm(blends, axis=1),
        atol=1e-4,
    )


def test_whitening_takes_out_what_all_domains_vary_in():
    rng = np.random.default_rng(0)
    means = rng.normal(size=(900, 64)) + 5 * rng.normal(size=(900, 1)) * rng.choice([-1, 1], 64) + 3
    whitening = fit_whitening(means[:800].astype("f4"))
    unseen = np.array([whitened(whitening, mean[None]) for mean in means[800:]])
    assert np.abs(np.corrcoef(means[800:])).mean() > 0.6
    assert np.abs(np.triu(unseen @ unseen.T, 1)).sum() / (100 * 99 / 2) < 0.15


@given(st.lists(st.integers(0, 5), min_size=1), st.integers(1, 20))
def test_the_highest_are_a_stable_sort(values, count):
    expected = sorted(range(len(values)), key=lambda place: -values[place])[:count]
    assert highest(np.array(values, float), count).tolist() == expected


def test_a_hit_is_judged_by_the_signature_of_the_domain_that_it_reaches(tmp_path):
    chains = fasta(tmp_path / "t.fasta", both=UBIQUITIN + "GGSGGSGGS" + THIOREDOXIN, one=UBIQUITIN)
    library = index(chains, tmp_path / "library.h5")
    assert [len(template.signatures) for template in library] == [2, 1]
    found = {
        hit.template: hit.features["signature"] for hit in next(search(THIOREDOXIN, library)).hits
    }
    assert found["both"] > 0.6 > 0.3 > found["one"]


@pytest.mark.parametrize("path", [HORSE, YEAST])
def test_a_layout_has_the_distances_of_the_structure(bundled, path):
    real = only(path)
    layout = Model(bundled.bundle).template(Protein("bare", real.sequence)).residues.positions
    ours, theirs = (np.linalg.norm(x[:, None] - x, axis=2) for x in (layout, real.trace))
    far = np.triu(np.isfinite(theirs), 12)
    assert np.corrcoef(ours[far], theirs[far])[0, 1] > 0.6
    assert np.median(ours.diagonal(1)) == pytest.approx(3.8, abs=0.7)


def test_the_shortest_sequences_are_templates(tmp_path):
    pieces = {f"first{n}": UBIQUITIN[:n] for n in (2, 3, 4, 5, 9)}
    library = index(fasta(tmp_path / "t.fasta", **pieces), tmp_path / "library.h5")
    assert np.isfinite(library.residues.positions).all()
    scores = [hit.score for hit in next(search(UBIQUITIN, library)).hits]
    assert len(scores) == len(pieces) and np.isfinite(scores).all()
