import os
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from foldsearch.features import scan
from foldsearch.features.aligner import Gaps, align
from foldsearch.features.posterior import posterior
from foldsearch.library.geometry import unit
from foldsearch.library.vectors import compress, expand
from tests.conftest import ROOT
from tests.reference import every_alignment, local_score, path_score

seeds = st.integers(0, 2**32 - 1)


def random_scan(seed, query_length, lengths):
    """Residues come from a small stock, so that alignments are long and have gaps."""
    rng = np.random.default_rng(seed)
    stock = unit(rng.normal(size=(4, 32)).astype(np.float32))

    def vectors(count):
        return unit(
            stock[rng.integers(4, size=count)] + rng.normal(0, 0.1, (count, 32)).astype("f4")
        )

    total = sum(lengths)
    templates = scan.ScanTemplates(
        np.cumsum([0, *lengths]),
        compress(vectors(total)),
        rng.integers(5, size=total).astype(np.uint16),
        rng.normal(0, 0.1, (5, 21)).astype(np.float32),
    )
    return scan.ScanQuery(
        vectors(query_length), rng.integers(21, size=query_length).astype("u1")
    ), templates


@given(
    seeds,
    st.integers(1, 25),
    st.lists(st.integers(1, 25), min_size=1, max_size=70),
    st.integers(1, 3),
)
def test_scan_is_a_local_alignment_to_every_template(seed, query_length, lengths, threads):
    query, templates = random_scan(seed, query_length, lengths)
    expected = [
        local_score(templates.cell_scores(query, slice(start, start + length)), 1.0, 6 / 64)
        for start, length in zip(templates.offsets, lengths, strict=False)
    ]
    found = scan.scan(query, templates, threads)
    np.testing.assert_allclose(found, expected, atol=0.04 * query_length**0.5)
    np.testing.assert_array_equal(found, scan.scan(query, templates))


def test_scan_scores_past_sixteen_bits():
    vectors = unit(np.random.default_rng(0).normal(size=(900, 32)).astype(np.float32))
    templates = scan.ScanTemplates(
        np.array([0, 900]), compress(vectors), np.zeros(900, "u2"), np.zeros((1, 21), "f4")
    )
    expected = ((vectors * expand(templates.vectors)).sum(axis=1) - scan.CELL_OFFSET).sum()
    assert expected > 600
    assert scan.scan(scan.ScanQuery(vectors, np.zeros(900, "u1")), templates)[0] == pytest.approx(
        expected, rel=1e-4
    )


@pytest.mark.parametrize("features", ["", "+avx,+avx2"])
def test_scan_is_the_same_without_wide_vectors(features, tmp_path):
    if features and not np._core._multiarray_umath.__cpu_features__.get("AVX2"):
        pytest.skip("this CPU has no AVX2")
    program = "from tests.test_kernels import *\n"
    program += "print(scan.scan(*random_scan(1, 60, range(1, 90))).tolist())"
    target = {
        "NUMBA_CPU_NAME": "generic",
        "NUMBA_CPU_FEATURES": features,
        "NUMBA_CACHE_DIR": str(tmp_path),
    }
    printed = subprocess.check_output(
        [sys.executable, "-c", program], env=os.environ | target, cwd=ROOT, text=True
    )
    assert printed.strip() == str(scan.scan(*random_scan(1, 60, range(1, 90))).tolist())


def random_problem(seed, rows, columns):
    rng = np.random.default_rng(seed)
    costs = [(0.3 + rng.random((length, 2))).astype(np.float32) for length in (rows, columns)]
    return rng.normal(0, 2, (rows, columns)).astype(np.float32), Gaps(*costs, 0.2)


@given(seeds, st.integers(1, 6), st.integers(1, 6), st.booleans())
def test_aligner_finds_the_best_of_all_alignments(seed, rows, columns, end_to_end):
    cells, gaps = random_problem(seed, rows, columns)
    best = max(
        path_score(cells, gaps, pairs) for pairs in every_alignment(rows, columns, end_to_end)
    )
    score, pairs = align(cells, gaps, end_to_end=end_to_end)
    assert score == pytest.approx(best if end_to_end else max(best, 0), abs=1e-4)
    assert path_score(cells, gaps, pairs.tolist()) == pytest.approx(score, abs=1e-4)


@given(seeds, st.integers(1, 40), st.integers(1, 40))
def test_aligner_agrees_with_gotoh(seed, rows, columns):
    cells, gaps = random_problem(seed, rows, columns)[0] - 0.5, Gaps.uniform(1.5, 0.25)
    score, pairs = align(cells, gaps)
    assert score == pytest.approx(local_score(cells, 1.5, 0.25), abs=1e-3)
    assert path_score(cells, gaps, pairs.tolist()) == pytest.approx(score, abs=1e-3)


@given(seeds, st.integers(1, 5), st.integers(1, 5), st.booleans())
def test_posterior_sums_over_all_alignments(seed, rows, columns, end_to_end):
    cells, gaps = random_problem(seed, rows, columns)
    total, through, openings = 0.0, np.zeros((rows, columns)), np.zeros(2)
    for pairs in every_alignment(rows, columns, end_to_end):
        total += (weight := np.exp(path_score(cells, gaps, pairs)))
        through[*np.transpose(pairs)] += weight
        openings += weight * (np.diff(pairs, axis=0) > 1).sum(axis=0)
    found = posterior(cells, gaps, end_to_end=end_to_end, count_gaps=True)
    assert found.log_total == pytest.approx(np.log(total), abs=1e-4)
    np.testing.assert_allclose(found.pairs, through / total, atol=1e-4)
    for side in (found.query_openings, found.template_openings):
        np.testing.assert_allclose(side.sum(axis=0), openings / total, atol=1e-4)


@pytest.mark.parametrize("end_to_end", [False, True])
def test_posterior_survives_scores_that_overflow_floats(end_to_end):
    cells = np.where(np.eye(800, dtype=bool), 6, -3).astype(np.float32)
    found = posterior(cells, Gaps.uniform(4, 0.3), end_to_end=end_to_end)
    assert found.log_total == pytest.approx(4800, abs=1)
    np.testing.assert_array_equal(
        found.most_accurate(0.5), np.arange(800)[:, None].repeat(2, axis=1)
    )
