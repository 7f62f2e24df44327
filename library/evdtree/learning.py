"""Grows and prunes the trees, and measures them by mean rank."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import entr
from scipy.stats import rankdata

from foldsearch.library.evdtree.environment import (
    CATEGORIES,
    DESCRIPTORS,
    DESCRIPTORS_AT,
    TYPES,
    Detail,
    Environments,
)
from foldsearch.library.evdtree.settings import Criterion, Pruning, Settings
from foldsearch.library.evdtree.trees import Node, Test, Trees

_PRIOR_EXAMPLES = 5 * len(TYPES)
_CONFIDENCE_MARGIN = 1.82
_DECILES = np.arange(1, 10) / 10

Counts = NDArray[np.float64]

_IMPURITY: dict[Criterion, Callable[[Counts], Counts]] = {
    Criterion.GINI: lambda p: 1 - (p**2).sum(axis=-1),
    Criterion.ENTROPY: lambda p: entr(p).sum(axis=-1),
    Criterion.MEAN_RANK: lambda p: np.sort(p, axis=-1) @ np.arange(len(TYPES), 0, -1),
}


@dataclass(frozen=True)
class Examples:
    """N residues, and what was seen in their places in related structures."""

    types: NDArray[np.uint8]
    detail: NDArray[np.uint8]
    values: NDArray[np.float32]
    counts: Counts
    """(N, 21)."""
    weights: Counts
    """(N, 21): the same substitutions, weighted."""
    family: NDArray[np.int64]

    def __getitem__(self, rows: NDArray[Any]) -> "Examples":
        return Examples(*(getattr(self, field.name)[rows] for field in fields(self)))

    @staticmethod
    def joined(parts: Sequence["Examples"]) -> "Examples":
        columns = ([getattr(part, field.name) for part in parts] for field in fields(Examples))
        return Examples(*map(np.concatenate, columns))


def learn(examples: Examples, settings: Settings) -> Trees:
    """Trees for every level of detail. Where there are no examples, a profile is the background."""
    families = np.random.default_rng(settings.seed).permutation(np.unique(examples.family))
    held_out = np.isin(examples.family, families[: int(settings.pruning_share * len(families))])
    background = _smoothed(examples, np.full(len(TYPES), 1 / len(TYPES))).profile

    def tree(detail: Detail, kind: int) -> Node:
        rows = (examples.detail == detail) & (examples.types == kind)
        learning = examples[rows & ~held_out]
        pruning = examples[rows & held_out] if held_out.any() else learning
        grower = _Grower(settings, DESCRIPTORS_AT[detail], background, kind)
        shape = grower.grow(learning, pruning, background, settings.depth)
        return _refit(shape, examples[rows], background)

    return Trees(background, {d: [tree(d, kind) for kind in range(len(TYPES))] for d in Detail})


def substitution_ranks(scores: NDArray[np.floating], types: NDArray[np.uint8]) -> Counts:
    """(N, 21): each type's rank by score among the 20 that differ from the residue's own, which
    gets 0. Equal scores share their ranks.
    """
    others = np.arange(len(TYPES)) != types[:, None]
    return np.asarray(rankdata(np.where(others, -scores, np.inf), axis=1) * others)


def rank_totals(scores: NDArray[np.floating], examples: Examples) -> Counts:
    """(21, 2): for each native type, the sum of its substitutions' ranks, and their number."""
    ranks = substitution_ranks(scores, examples.types)
    sums = ((ranks * examples.counts).sum(axis=1), ((ranks > 0) * examples.counts).sum(axis=1))
    return np.column_stack([np.bincount(examples.types, each, len(TYPES)) for each in sums])


def tree_scores(trees: Trees, examples: Examples) -> NDArray[np.float64]:
    """(N, 21): the log-odds that the trees give each example's substitutions."""
    reached = trees.classify(Environments(examples.types, examples.detail, examples.values))
    return np.log(trees.profiles / trees.background)[reached]


def _smoothed(examples: Examples, prior: Counts) -> Node:
    count, weights = examples.counts.sum(), examples.weights.sum(axis=0)
    trust = count / (count + _PRIOR_EXAMPLES)
    return Node(int(count), (1 - trust) * prior + trust * weights / max(weights.sum(), 1e-300))


def _refit(shape: Node, examples: Examples, prior: Counts) -> Node:
    """Once the splits are settled, the pruning families can improve the profiles."""
    node = _smoothed(examples, prior)
    if shape.test is None:
        return node
    sides = zip(shape.children, shape.test.answers(examples.values), strict=True)
    children = tuple(_refit(child, examples[side], node.profile) for child, side in sides)
    return Node(node.examples, node.profile, shape.test, children)


@dataclass(frozen=True)
class _Grower:
    settings: Settings
    descriptors: tuple[str, ...]
    background: Counts
    kind: int

    def grow(self, learning: Examples, pruning: Examples, prior: Counts, depth: int) -> Node:
        """Pruning works down from the root, so a split that it would cut is never grown on."""
        node = _smoothed(learning, prior)
        test = self._best_test(learning) if depth else None
        if test is None:
            return node
        learnt = [learning[side] for side in test.answers(learning.values)]
        checked = [pruning[side] for side in test.answers(pruning.values)]
        profiles = np.array([node.profile, *(_smoothed(s, node.profile).profile for s in learnt)])
        if not self._survives(profiles, np.array([side.counts.sum(axis=0) for side in checked])):
            return node
        children = tuple(
            self.grow(*sides, node.profile, depth - 1)
            for sides in zip(learnt, checked, strict=True)
        )
        return Node(node.examples, node.profile, test, children)

    def _tests(self, examples: Examples, sizes: Counts) -> Iterator[Test]:
        for name in self.descriptors:
            column = examples.values[:, DESCRIPTORS.index(name)]
            known = ~np.isnan(column)
            values = column[known]
            if name not in CATEGORIES and sizes[known].any():
                values = np.quantile(values, _DECILES, weights=sizes[known], method="inverted_cdf")
            yield from (Test(name, round(float(value), 2)) for value in np.unique(values))

    def _best_test(self, examples: Examples) -> Test | None:
        sizes = examples.counts.sum(axis=1)
        if sizes.sum() < 2 * self.settings.smallest_cluster:
            return None
        tests = list(self._tests(examples, sizes))
        sides = np.array([test.answers(examples.values) for test in tests], np.float32)
        totals = sides @ np.column_stack([sizes, examples.weights]).astype(np.float32)
        smaller, larger = np.sort(totals[..., 0]).T
        least = np.maximum(self.settings.smallest_cluster, self.settings.balance * larger)
        # Gains, not costs, are compared, since a test leaves out the residues that can't answer it.
        weights = totals[..., 1:].astype(np.float64)
        gain = self._cost(weights.sum(axis=1)) - self._cost(weights).sum(axis=1)
        gain[smaller < least] = 0
        return tests[gain.argmax()] if gain.max() > 1e-6 * examples.weights.sum() else None

    def _cost(self, weights: Counts) -> Counts:
        total = weights.sum(axis=-1)
        return total * _IMPURITY[self.settings.criterion](weights / total.clip(1e-300)[..., None])

    def _survives(self, profiles: Counts, seen: Counts) -> bool:
        """`profiles` are the parent's and its two children's; `seen` is (2, 21), for the
        children.
        """
        if self.settings.pruning is Pruning.NONE:
            return True
        if self.settings.pruning is Pruning.PESSIMISTIC_ERROR:
            whole, *sides = (row.sum() - row.max() + 0.5 for row in (seen.sum(axis=0), *seen))
            return bool(sum(sides) < whole)
        ranks = substitution_ranks(profiles / self.background, np.full(3, self.kind, np.uint8))
        seen = seen * (ranks[0] > 0)
        if not seen.any():
            return False
        before, after = (ranks[0] * seen).sum() / seen.sum(), np.average(ranks[1:], weights=seen)
        if self.settings.pruning is Pruning.PESSIMISTIC_MEAN_RANK:
            variance = np.average((ranks[1:] - after) ** 2, weights=seen)
            after += _CONFIDENCE_MARGIN * np.sqrt(variance / seen.sum())
        return bool(after < before)
