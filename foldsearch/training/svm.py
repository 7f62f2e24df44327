"""Fits the ranker's support vector machine, and calibrates its scores."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import LinearConstraint, minimize
from scipy.special import expit, logit
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import SVC

from foldsearch.benchmark.measures import Judged, Numbers
from foldsearch.features.pairs import Features
from foldsearch.ranking import Calibration, Svm, evidence
from foldsearch.results import CONFIDENT
from foldsearch.training.evidence import evidence_weights

_GAMMA = 0.015  # FOLDpro's.
_GAUSSIAN = 0.1
"""Its weight in the kernel. With so few folds to learn from, more ranks unseen ones worse."""
_SVM_PAIRS = 5000
_PARTS = 3
_CONTEXT = ("query_length", "template_length", "template_solved")
"""The features that are not evidence for a match, and so may count either way."""
_EXPECTED_COUNTS = np.array([30, 10, 3, 1, 0.3, 0.1, 0.03])
"""Of unrelated templates for a query: where the calibration has its knots."""
_STIFFNESS = 0.002
_MISLED = 0.015
"""At most this share of queries may get a confident hit if their fold is not in the library.

Such hits gather in a few folds. This keeps the share to 5% in 19 of 20 draws of 28 large ones.
"""


@dataclass(frozen=True)
class PairTable:
    """N query-template pairs, query by query."""

    features: Features
    kinship: NDArray[np.int64]
    query: NDArray[np.int64]
    fold: NDArray[np.int64]
    """The query's, as a number."""

    @classmethod
    def of(cls, judged: Sequence[Judged]) -> Self:
        listed = [j for j in judged if len(j.places)]
        names = listed[0].listing.features
        query = np.repeat(np.arange(len(judged)), [len(j.places) for j in judged])
        return cls(
            {
                name: np.concatenate([j.listing.features[name][j.places] for j in listed])
                for name in names
            },
            np.concatenate([j.kinship for j in listed]),
            query,
            np.unique([j.fold for j in judged], return_inverse=True)[1][query],
        )

    def __getitem__(self, rows: NDArray[Any]) -> "PairTable":
        features = {name: values[rows] for name, values in self.features.items()}
        return PairTable(features, self.kinship[rows], self.query[rows], self.fold[rows])

    def only(self, names: Sequence[str]) -> "PairTable":
        return PairTable(
            {name: self.features[name] for name in names}, self.kinship, self.query, self.fold
        )

    @property
    def weights(self) -> Numbers:
        """Less for the queries of a large fold, so that a few folds don't decide everything."""
        firsts = np.unique(self.query, return_index=True)[1]
        return 1 / np.sqrt(np.bincount(self.fold[firsts])[self.fold], dtype=float)

    def parts(self) -> list[NDArray[np.bool_]]:
        """For cross-validation: the folds, dealt out by size."""
        by_size = np.argsort(-np.bincount(self.fold), kind="stable")
        part_of = np.argsort(by_size)[self.fold] % _PARTS
        return [part_of == part for part in np.unique(part_of)]


def fit_svm(table: PairTable, rng: np.random.Generator) -> Svm:
    """An SVM for sharing the fold, on a Gaussian of all the features plus the product of their
    summed evidence. That sum comes first, from how it orders each query's own candidates.
    """
    raw = np.column_stack(list(table.features.values())).astype(np.float64)
    centre, spread = raw.mean(axis=0), raw.std(axis=0) + 1e-6
    x = (raw - centre) / spread
    signed = [name in _CONTEXT for name in table.features]
    direction = evidence_weights(x, signed, table.kinship, table.query, table.weights)
    summed = evidence(x, direction)

    # Pairs far from the boundary would not be support vectors, so few of them are drawn.
    related = table.kinship > 0
    boundary = np.quantile(summed, 1 - related.mean())
    interest = np.exp(-np.maximum(0, (summed - boundary) * np.where(related, 1, -1)) / 2) + 0.02
    chance = np.minimum(1, _SVM_PAIRS * interest * table.weights / (interest @ table.weights))
    rows = np.flatnonzero(rng.random(len(chance)) < chance)
    rows = np.union1d(rows, [related.argmax(), related.argmin()])
    weights = table.weights[rows] / chance[rows]

    lead = (summed[rows] - boundary) / 4
    kernel = _GAUSSIAN * rbf_kernel(x[rows], gamma=_GAMMA) + np.outer(lead, lead)
    svm = SVC(kernel="precomputed", C=0.1).fit(kernel, related[rows], weights / weights.mean())
    coefficients = svm.dual_coef_[0]
    # However hard the set, evidence never counts against a pair.
    slope = max(0.05, coefficients @ lead[svm.support_] / 4)
    fitted = Svm(
        features=np.array(list(table.features), "S"),
        centre=centre,
        spread=spread,
        linear=direction,
        support=(x[rows][svm.support_] * _GAMMA**0.5).astype(np.float16).astype(np.float32),
        reach=np.full(len(centre), _GAMMA**0.5),
        coefficients=(_GAUSSIAN * coefficients / slope).astype(np.float32),
    )
    return _levelled(fitted, table)


def _levelled(svm: Svm, table: PairTable) -> Svm:
    """Ranking leaves the scores' level open. Here one unrelated pair in a hundred is above zero."""
    linear = svm.linear.copy()
    linear[-1] -= np.quantile(svm.decide(table[table.kinship == 0].features), 0.99)
    return replace(svm, linear=linear)


def out_of_fold(table: PairTable, rng: np.random.Generator) -> Numbers:
    """Each pair's decision, from an SVM that saw no query of its fold."""
    decisions = np.empty(len(table.fold))
    for part in table.parts():
        svm = _levelled(fit_svm(table[~part], rng), table)
        decisions[part] = svm.decide(table[part].features)
    return decisions


def calibrate(
    decisions: Numbers, table: PairTable, weights: Numbers, library_size: int
) -> Calibration:
    """`weights` has each pair's say in the probabilities."""
    starts = np.unique(table.query, return_index=True)[1]
    queries, is_unrelated = len(starts), table.kinship == 0
    unrelated = np.sort(decisions[is_unrelated])[::-1]
    ranks = np.unique((_EXPECTED_COUNTS * queries).astype(int).clip(0, len(unrelated) - 1))[::-1]
    knots, weights = unrelated[ranks], weights / weights.sum()
    best_unrelated = np.maximum.reduceat(np.where(is_unrelated, decisions, knots[0]), starts)

    def terms(x: Numbers) -> Numbers:
        """A curve is a height at the first knot and a slope for each segment."""
        ramps = np.diff(np.minimum(x[:, None], [*knots[1:-1], np.inf]) - knots[0], prepend=0)
        return np.column_stack([np.ones(len(x)), ramps])

    design = terms(decisions)
    seldom_wrong = LinearConstraint(
        terms(np.quantile(best_unrelated, [1 - _MISLED])), ub=logit(CONFIDENT)
    )

    def odds(level: int) -> Numbers:
        right = table.kinship >= level

        def loss(shape: Numbers) -> tuple[float, Numbers]:
            logits, bends = design @ shape, np.diff(shape[1:])
            slopes = (weights * (expit(logits) - right)) @ design
            slopes[1:] -= 2 * _STIFFNESS * np.diff(bends, prepend=0, append=0)
            errors = np.logaddexp(0, logits) - logits * right
            return weights @ errors + _STIFFNESS * bends @ bends, slopes

        bounds = [(None, None), *[(0.05, None)] * (len(knots) - 1)]
        shape = minimize(
            loss, np.full(len(knots), 0.3), jac=True, bounds=bounds, constraints=seldom_wrong,
            tol=1e-10,
        ).x  # fmt: skip
        return terms(knots) @ shape

    return Calibration(knots, -np.log2((ranks + 1) / queries / library_size), odds(1), odds(2))
