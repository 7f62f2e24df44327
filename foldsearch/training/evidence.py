"""Learns how to add up a pair's features, from how that orders each query's candidates."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import expit

from foldsearch.benchmark.measures import Numbers
from foldsearch.ranking import soft_maximum

_LEVELS = (1, 2, 3)
_IMPORTANCE = (1.0, 0.5, 0.5)
"""Of coming before other folds, before other superfamilies, and before other families."""
_ACROSS_QUERIES = 0.1
"""Of coming before other queries' unrelated pairs too, so that a score means one thing for all."""
_RIDGE = 1e-3
_STEPS = 100

_Contest = tuple[Callable[[Numbers], Numbers], NDArray[Any], Numbers]
"""How rivals are pooled; how much each pair is a rival; and how much it should beat the pool."""


def evidence_weights(
    x: Numbers,
    signed: list[bool],
    kinship: NDArray[np.int64],
    query: NDArray[np.int64],
    say: Numbers,
) -> Numbers:
    """(F + 1, 3): weights and an offset for three sums of (N, F) features.

    A member of the family shows in other features than one that only shares the fold. So each
    level has its sum, and a pair's evidence is their soft maximum. Only `signed` features may
    get negative weights. `say` is how much each pair counts.
    """
    x = np.column_stack([x, np.ones(len(x))]).astype(np.float32)
    _, starts, query = np.unique(query, return_index=True, return_inverse=True)

    def per_query(values: NDArray[Any]) -> Numbers:
        return np.add.reduceat(values.astype(np.float64), starts)[query]

    shares = [say * (kinship == k) / per_query(kinship == k).clip(1) ** 0.5 for k in _LEVELS]
    total_share = sum(shares, np.zeros(len(x)))
    scale = 1.5 * total_share.sum() + 1e-9

    def overall(values: Numbers) -> Numbers:
        return np.full(len(values), values.sum())

    def fitted(start: Numbers, contests: list[_Contest], steps: int) -> Numbers:
        def loss(flat: Numbers) -> tuple[float, Numbers]:
            weights = flat.reshape(start.shape)
            sums = weights.T.astype(np.float32) @ x.T
            score = soft_maximum(sums).astype(np.float64)
            odds, total, slopes = np.exp(score.clip(-300, 300)), 0.0, np.zeros(len(x))
            for pooled, rivals, stakes in contests:
                rows, pull = np.flatnonzero(stakes), np.zeros(len(x))
                opposition = pooled(odds * rivals) + 1e-150
                behind = (np.log(opposition[rows]) - score[rows]) / 2
                total += float(stakes[rows] @ np.logaddexp(0, behind))
                pull[rows] = stakes[rows] * expit(behind) / 2
                slopes += pooled(pull) * (odds * rivals / opposition) - pull
            gradient = ((np.exp(sums - score) * slopes).astype(np.float32) @ x).T / scale
            gradient[:-1] += 2 * _RIDGE * weights[:-1]
            penalty = _RIDGE * float((weights[:-1] ** 2).sum())
            return total / scale + penalty, gradient.ravel().astype(float)

        bounds = [(None if free else 0, None) for free in (*signed, True) for _ in start.T]
        found = minimize(loss, start.ravel(), jac=True, bounds=bounds, options={"maxiter": steps})
        return np.asarray(found.x.reshape(start.shape))

    # Sums that began alike would stay so. Each is first fitted to its own kind of relative.
    start = np.hstack([
        fitted(np.full((x.shape[1], 1), 0.1), [(per_query, kinship < k, share)], _STEPS // 10)
        for k, share in zip(_LEVELS, shares, strict=True)
    ])  # fmt: skip
    start[-1] = -np.quantile(x[:, :-1] @ start[:-1], 0.95, axis=0)
    contests: list[_Contest] = [
        (per_query, kinship < k, importance * total_share * (kinship >= k))
        for k, importance in zip(_LEVELS, _IMPORTANCE, strict=True)
    ]
    contests.append(
        (overall, (kinship == 0) * say / say[starts].sum(), _ACROSS_QUERIES * total_share)
    )
    return fitted(start, contests, _STEPS)
