from dataclasses import replace

import numpy as np
import pytest

from foldsearch.training.background import fit_background, less_background
from foldsearch.training.svm import PairTable

QUERIES, CANDIDATES, WIDTH = 600, 30, 8


@pytest.fixture
def searches():
    """The first number of a query's mean state lifts all of its scores."""
    rng = np.random.default_rng(0)
    states = rng.normal(5, 1, (QUERIES, WIDTH)).astype(np.float32)
    query = np.arange(QUERIES).repeat(CANDIDATES)
    kinship = (rng.random(len(query)) < 0.2).astype(int)
    decisions = 2 * states[query, 0] + 3 * kinship + rng.normal(0, 0.3, len(query))
    return decisions, PairTable({}, kinship, query, query // 2 // CANDIDATES), states


def test_one_threshold_serves_all_queries_afterwards(searches):
    decisions, table, _ = searches
    related, levelled = table.kinship > 0, less_background(*searches)
    assert (decisions[related] > np.quantile(decisions[~related], 0.99)).mean() < 0.3
    assert (levelled[related] > np.quantile(levelled[~related], 0.99)).mean() > 0.98


def test_relatives_do_not_raise_it(searches):
    decisions, table, states = searches
    stronger = decisions + 10 * table.kinship * states[table.query, 1]
    np.testing.assert_allclose(
        fit_background(stronger, table, states).slopes, fit_background(*searches).slopes
    )


def test_a_fold_has_no_say_in_its_own(searches):
    decisions, table, states = searches
    lift = 10.0 * (table.fold == 0)
    change = less_background(decisions + lift, table, states) - less_background(*searches)
    np.testing.assert_allclose(change[table.fold == 0], 10)


def test_an_odd_sequence_is_held_to_the_range_of_real_ones(searches):
    background, states = fit_background(*searches), searches[2]
    real = background.of(states)
    assert background.of(np.array([[-1000] * WIDTH, [1000] * WIDTH])).tolist() == [
        real.min(),
        real.max(),
    ]


def test_shortlists_that_are_short_or_hold_only_relatives(searches):
    decisions, table, states = searches
    kinship = np.where(table.query < 20, 1, table.kinship)
    kept = (table.query % 10 > 0) | (np.arange(len(kinship)) % CANDIDATES == 0)
    background = fit_background(decisions[kept], replace(table, kinship=kinship)[kept], states)
    assert np.corrcoef(background.of(states), states[:, 0])[0, 1] > 0.99
