"""Evaluates a fitted support vector machine, and turns its scores into bits and probabilities."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from foldsearch.features.pairs import Features, Values

DEFAULT, FULL, STRUCTURE = "default", "full", "structure"
"""A bundle's rankers: on the feature groups that pay for their time; on all of them; and on the
former for a query whose structure is known.
"""

Array = NDArray[Any]
_AT_ONCE = 500
"""Pairs. Training has half a million, which would take gigabytes together."""
_FADING = 3.1
"""How fast poor scores' bits fall, over the span of the knots. Fitted on validation queries."""


@dataclass(frozen=True)
class Svm:
    """Its kernel is a Gaussian plus the product of two pairs' evidence.

    A Gaussian alone falls back to zero far from the support vectors, so that the best hits
    would rank below middling ones.
    """

    features: Array
    """(F): their names."""
    centre: Array
    spread: Array
    linear: Array
    """(F + 1, 3): the weights and offset of each sum. Their soft maximum is the evidence."""
    support: Array
    """(S, F), standardised, and scaled so that the Gaussian's gamma is one."""
    reach: Array
    """(F): that scale."""
    coefficients: Array

    def decide(self, features: Features) -> Values:
        table = np.column_stack([features[name] for name in self.features.astype(str)])
        standard = (table - self.centre) / self.spread
        x = (standard * self.reach).astype(np.float32)
        pieces = np.split(x, range(_AT_ONCE, len(x), _AT_ONCE))
        gaussian = np.concatenate(list(map(self._gaussian, pieces)))
        return np.asarray(evidence(standard, self.linear) + gaussian)

    def _gaussian(self, x: Array) -> Array:
        exponent = x @ (2 * self.support.T)
        exponent -= (x**2).sum(axis=1)[:, None]
        exponent -= (self.support**2).sum(axis=1)
        return np.exp(exponent.clip(-60)) @ self.coefficients


@dataclass(frozen=True)
class Background:
    """What the best templates of other folds are expected to score against a query.

    A helical bundle or a beta sandwich has many look-alikes, so it takes more to be sure of its
    fold. This is predicted, not read off the search, so that no score depends on the library.
    """

    slopes: Array
    """(width + 1): on ESM-2's mean state, and an offset."""
    limits: Array
    """(2): those of real domains, which an odd sequence is held to."""

    def of(self, mean_state: Array) -> Values:
        return np.asarray(np.clip(mean_state @ self.slopes[:-1] + self.slopes[-1], *self.limits))


@dataclass(frozen=True)
class Calibration:
    """Rising curves through knots, carried on straight past the last."""

    decisions: Array
    bits: Array
    """Minus the binary logarithm of the share of unrelated templates that score as well."""
    fold_odds: Array
    """Natural logarithms, as are the next."""
    superfamily_odds: Array

    def to_bits(self, decisions: Values) -> Values:
        # The knots count shortlisted templates, but most that reach the first are not among
        # those. So below the second, the curve is that of templates drawn at random.
        below = np.minimum(decisions - self.decisions[1], 0)
        fading = np.exp(_FADING * below / np.ptp(self.decisions))
        return np.asarray(_along(self.decisions, self.bits, decisions - below) * fading)

    def from_bits(self, bits: Values) -> Values:
        """The inverse, from the second knot up."""
        return _along(self.bits, self.decisions, bits)

    def fold_probability(self, decisions: Values) -> Values:
        return _logistic(_along(self.decisions, self.fold_odds, decisions))

    def superfamily_probability(self, decisions: Values) -> Values:
        odds = _along(self.decisions, self.superfamily_odds, decisions)
        return np.minimum(_logistic(odds), self.fold_probability(decisions))

    def decision_at(self, fold_probability: float) -> float:
        odds = np.log(fold_probability / (1 - fold_probability))
        return float(np.interp(odds, self.fold_odds, self.decisions))


@dataclass(frozen=True)
class Ranker:
    groups: list[str]
    svm: Svm
    background: Background
    calibration: Calibration

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array], name: str) -> Self:
        def part(kind: Any) -> Any:
            return kind(*(arrays[f"{name}/{field.name}"] for field in fields(kind)))

        groups = arrays[f"{name}/groups"].astype(str).tolist()
        return cls(groups, part(Svm), part(Background), part(Calibration))

    def decide(self, features: Features, mean_state: Array) -> Values:
        return self.svm.decide(features) - self.background.of(mean_state)

    def to_arrays(self, name: str) -> dict[str, Array]:
        arrays = {"groups": np.array(self.groups, "S")}
        arrays |= vars(self.svm) | vars(self.background) | vars(self.calibration)
        return {f"{name}/{key}": array for key, array in arrays.items()}


def evidence(standard: Array, weights: Array) -> Values:
    return soft_maximum((standard @ weights[:-1] + weights[-1]).T)


def soft_maximum(rows: Array) -> Values:
    top = rows.max(axis=0)
    return np.asarray(top + np.log(np.exp(rows - top).sum(axis=0)))


def _along(knots: Array, heights: Array, x: Values) -> Values:
    segment = np.searchsorted(knots[1:-1], x)
    return np.asarray(
        heights[segment] + (x - knots[segment]) * (np.diff(heights) / np.diff(knots))[segment]
    )


def _logistic(odds: Values) -> Values:
    return np.asarray((1 + np.tanh(odds / 2)) / 2)
