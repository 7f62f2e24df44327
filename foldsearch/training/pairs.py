"""Draws the batches of same-fold pairs that the encoder learns from."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from foldsearch.features.aligner import Alignment
from foldsearch.library.protein import Protein

Alignments = Mapping[tuple[str, str], Alignment]

_CROP = 256
_SUPERPOSED_SHARE = 0.6


@dataclass(frozen=True)
class Crop:
    protein: Protein
    span: slice

    def __len__(self) -> int:
        return int(self.span.stop - self.span.start)


@dataclass(frozen=True)
class Pair:
    query: Crop
    template: Crop
    fold: str
    reference: Alignment
    """In the crops' positions. Empty if the two don't superpose."""


def group(sccs: str, depth: int) -> str:
    return ".".join(sccs.split(".")[:depth])


class PairSampler:
    def __init__(
        self,
        proteins: Sequence[Protein],
        sccs: Mapping[str, str],
        alignments: Alignments,
        rng: np.random.Generator,
    ) -> None:
        self.rng, self.sccs = rng, sccs
        self.members: dict[str, list[Protein]] = defaultdict(list)
        for protein in proteins:
            for depth in (2, 3):
                self.members[group(sccs[protein.name], depth)].append(protein)
        self.proteins = list(proteins)
        self.superposed = self._by_domain(alignments)
        self.classes = np.array([self._group(protein, 1) for protein in proteins])
        self.weights = np.array([self._weight(protein) for protein in proteins])

    def draw(self, count: int, *, mostly_one_class: bool) -> list[Pair]:
        """Folds of one class are the hardest to tell apart."""
        weights, count = self.weights, min(count, len(self.weights))
        if mostly_one_class:
            chosen = self.rng.choice(self.classes, p=weights / weights.sum())
            weights = weights * np.where(self.classes == chosen, 12, 1)
        drawn = self.rng.choice(len(weights), count, replace=False, p=weights / weights.sum())
        return [self._pair(self.proteins[index]) for index in drawn]

    def _by_domain(self, alignments: Alignments) -> dict[str, dict[Protein, Alignment]]:
        by_name = {protein.name: protein for protein in self.proteins}
        partners: dict[str, dict[Protein, Alignment]] = defaultdict(dict)
        for (a, b), pairs in alignments.items():
            if a in by_name and b in by_name and group(self.sccs[a], 2) == group(self.sccs[b], 2):
                partners[a][by_name[b]] = pairs
                partners[b][by_name[a]] = pairs[:, ::-1]
        return partners

    def _group(self, protein: Protein, depth: int) -> str:
        return group(self.sccs[protein.name], depth)

    def _weight(self, protein: Protein) -> float:
        alone = len(self.members[self._group(protein, 2)]) == 1
        return (0.3 if alone else 1.0) / len(self.members[self._group(protein, 3)]) ** 0.5

    def _pair(self, query: Protein) -> Pair:
        superposed = self.superposed[query.name]
        if superposed and self.rng.random() < _SUPERPOSED_SHARE:
            partners = list(superposed)
        else:
            fold = self.members[self._group(query, 2)]
            other_superfamily, other_family = (
                [p for p in fold if self._group(p, depth) != self._group(query, depth)]
                for depth in (3, 4)
            )
            partners = (
                other_superfamily or other_family or [p for p in fold if p is not query] or fold
            )
        odds = np.array([self._weight(partner) for partner in partners])
        template = partners[self.rng.choice(len(partners), p=odds / odds.sum())]
        reference = superposed.get(template, np.empty((0, 2), np.int32))
        if len(reference):
            centres = reference[self.rng.integers(len(reference))]
        else:
            centres = self.rng.random() * np.array([len(query), len(template)])
        crops = [_crop(p, int(at)) for p, at in zip((query, template), centres, strict=True)]
        reference = reference - [crop.span.start for crop in crops]
        inside = ((reference >= 0) & (reference < [len(crop) for crop in crops])).all(axis=1)
        return Pair(crops[0], crops[1], self._group(query, 2), reference[inside].astype(np.int32))


def _crop(protein: Protein, centre: int) -> Crop:
    start = max(0, min(centre - _CROP // 2, len(protein) - _CROP))
    return Crop(protein, slice(start, min(len(protein), start + _CROP)))
