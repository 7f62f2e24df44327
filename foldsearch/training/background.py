"""Learns how high other folds will score against a query, from ESM-2's mean state over it."""

import numpy as np
from numpy.typing import NDArray
from sklearn.linear_model import Ridge

from foldsearch.benchmark.measures import Numbers
from foldsearch.ranking import Background
from foldsearch.training.svm import PairTable

_RIVALS = 3
"""The mean of so many of the best is steadier to learn from than the best alone."""


def fit_background(
    decisions: Numbers, table: PairTable, mean_states: NDArray[np.float32]
) -> Background:
    """`mean_states` has a row for each of the numbers in `table.query`."""
    queries, starts, counts = np.unique(table.query, return_index=True, return_counts=True)
    # If relatives fill a shortlist, the other folds scored no better than its last.
    last = np.minimum.reduceat(decisions, starts).repeat(counts)
    rivals = np.where(table.kinship == 0, decisions, last)
    places = starts[:, None] + np.minimum(np.arange(_RIVALS), counts[:, None] - 1)
    heights = rivals[np.lexsort((-rivals, table.query))][places].mean(axis=1)

    states = mean_states[queries].astype(float)
    spread = states.std(axis=0) + 1e-6
    ridge = Ridge(alpha=len(spread)).fit(states / spread, heights, table.weights[starts])
    limits = np.quantile(ridge.predict(states / spread), [0.005, 0.995])
    return Background(np.append(ridge.coef_ / spread, ridge.intercept_), limits)


def less_background(
    decisions: Numbers, table: PairTable, mean_states: NDArray[np.float32]
) -> Numbers:
    """Each query's comes from a fit that saw no query of its fold."""
    heights = np.empty(len(decisions))
    for part in table.parts():
        background = fit_background(decisions[~part], table[~part], mean_states)
        heights[part] = background.of(mean_states)[table.query[part]]
    return decisions - heights
