"""Top-1, top-5 and sensitivity, for any tool's ranked hits.

Top-1 and top-5 follow Lindahl and Elofsson: at each level, closer relatives are dropped from
the list. Sensitivity follows Foldseek's benchmark: the share of a level's relatives that come
before the first template of another fold.
"""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from foldsearch.library.labels import level_depths

_DRAWS = 2000
Numbers = NDArray[np.float64]


@dataclass(frozen=True)
class Listing:
    """One query's hits, the best first."""

    query: str
    templates: Sequence[str]
    scores: Numbers
    evalues: Numbers
    probabilities: Numbers | None = None
    superfamily_probabilities: Numbers | None = None
    features: Mapping[str, NDArray[np.floating]] = field(default_factory=dict)


@dataclass(frozen=True)
class Judged:
    """A listing, less the query itself, repeats and unlabelled templates."""

    listing: Listing
    fold: str
    places: NDArray[np.int64]
    """In the listing. Among equal scores, the least related come first."""
    kinship: NDArray[np.int64]
    """For each of those: 0 another fold, 1 the same fold, 2 superfamily, 3 family."""
    relatives: NDArray[np.int64]
    """How many templates the library has of each kinship."""

    def first_rank(self, level: int) -> float:
        found = np.flatnonzero(self.kinship[self.kinship <= level] == level)
        return found[0] + 1.0 if len(found) else np.inf

    def sensitivity(self, level: int) -> float:
        """As in Foldseek's script, the broader levels count one relative more than there are."""
        clean = self.kinship[: np.append(self.kinship, 0).tolist().index(0)]
        return float(
            (clean == level).sum() / (self.relatives[level] + (level < len(self.relatives) - 1))
        )


class Judge:
    """Knows the class of each labelled template."""

    def __init__(self, codes: Mapping[str, str]) -> None:
        depths = level_depths(list(codes.values()))
        self.levels, self._depths = list(depths), list(depths.values())
        self._groups = {
            name: self._groups_of(code) for name, code in codes.items() if self.is_complete(code)
        }
        self._sizes = Counter(group for groups in self._groups.values() for group in groups)

    def __len__(self) -> int:
        return len(self._groups)

    def is_complete(self, code: str) -> bool:
        return bool(self._depths) and code.count(".") + 1 >= self._depths[-1]

    def judge(self, listing: Listing, code: str) -> Judged:
        own = self._groups_of(code)
        first_places = {name: place for place, name in reversed(list(enumerate(listing.templates)))}
        kept = sorted(
            p for name, p in first_places.items() if name in self._groups and name != listing.query
        )
        places = np.array(kept, np.int64)
        kinship = np.array(
            [len(set(own) & set(self._groups[listing.templates[p]])) for p in kept], np.int64
        )
        changes = (
            np.diff(values[places], prepend=np.nan) != 0
            for values in (listing.scores, listing.evalues)
        )
        order = np.lexsort((kinship, np.cumsum(np.logical_or(*changes))))
        itself = self._groups.get(listing.query)
        within = [
            len(self) - bool(itself),
            *(self._sizes[g] - (g in (itself or ())) for g in own),
            0,
        ]
        return Judged(listing, own[0], places[order], kinship[order], -np.diff(within))

    def _groups_of(self, code: str) -> tuple[str, ...]:
        return tuple(".".join(code.split(".")[:depth]) for depth in self._depths)


@dataclass(frozen=True)
class Sample:
    """A number for each of some queries. Those of one fold are not independent."""

    values: Numbers
    folds: NDArray[np.str_]

    @classmethod
    def of(cls, pairs: Iterable[tuple[float, str]]) -> "Sample":
        listed = list(pairs)
        return cls(
            np.array([value for value, _ in listed], float),
            np.array([fold for _, fold in listed], str),
        )

    def mean(self, *, by_fold: bool = False) -> float:
        sums, counts = self._totals(by_fold)
        return float(sums.sum() / counts.sum()) if len(counts) else np.nan

    def interval(self, *, by_fold: bool = False) -> tuple[float, float]:
        """The middle 95% of the mean, when folds are drawn with replacement."""
        sums, counts = self._totals(by_fold)
        if not len(counts):
            return np.nan, np.nan
        drawn = np.random.default_rng(0).integers(len(counts), size=(_DRAWS, len(counts)))
        low, high = np.percentile(sums[drawn].sum(axis=1) / counts[drawn].sum(axis=1), [2.5, 97.5])
        return float(low), float(high)

    def _totals(self, by_fold: bool) -> tuple[Numbers, Numbers]:
        _, fold, counts = np.unique(self.folds, return_inverse=True, return_counts=True)
        sums = np.bincount(fold, self.values, len(counts)).astype(float)
        return (sums / counts, np.ones(len(counts))) if by_fold else (sums, counts.astype(float))


def top(judged: Iterable[Judged], level: int, count: int) -> Sample:
    """Per cent, over the queries that have a relative at the level."""
    return Sample.of(
        (100 * (j.first_rank(level) <= count), j.fold) for j in judged if j.relatives[level]
    )


def sensitivity(judged: Iterable[Judged], level: int) -> Sample:
    """Over the queries that have relatives at every level."""
    return Sample.of((j.sensitivity(level), j.fold) for j in judged if j.relatives[1:].all())


def advantage(judged: Iterable[Judged], level: int, peer: Mapping[str, float]) -> Sample:
    """Our sensitivity less a peer's, query by query."""
    shared = (j for j in judged if j.relatives[1:].all() and j.listing.query in peer)
    return Sample.of((j.sensitivity(level) - peer[j.listing.query], j.fold) for j in shared)
