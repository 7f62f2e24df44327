"""DDSM's rule for when one motif can stand for another, and the clusters that it makes."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from foldsearch.features.matrices import substitution_matrix
from foldsearch.features.motifs.matching import Matcher
from foldsearch.features.motifs.text import Integers, Text
from foldsearch.library.alphabet import AMINO_ACIDS


@dataclass(frozen=True)
class Substitution:
    """A motif stands for another of its length if no letter scores below zero against it, and
    all together score at least `threshold` times what the motif scores against itself.
    """

    matrix: str = "BLOSUM62"
    threshold: float = 0.9

    @property
    def _scores(self) -> NDArray[np.float32]:
        return substitution_matrix(self.matrix, AMINO_ACIDS)

    def matcher(self, motifs: Sequence[str]) -> Matcher:
        own = self._scores.diagonal()
        losses = np.where(self._scores >= 0, own[:, None] - self._scores, np.float32(np.inf))
        np.fill_diagonal(losses, 0)
        return Matcher(
            motifs, losses, ((1 - self.threshold) * _sums(motifs, own)).clip(0).astype(np.float32)
        )

    def mutability(self, motifs: Sequence[str]) -> NDArray[np.float64]:
        """Pm: the probability that some letter of each motif changes."""
        scores = self._scores.astype(np.float64).clip(1e-12)
        return np.round(
            1 - np.exp(_sums(motifs, np.log(scores.diagonal() / scores.sum(axis=1)))), 9
        )

    def main_motifs(self, motifs: Sequence[str]) -> Integers:
        """For each motif, the most mutable one that can stand for it; among equals, the first."""
        if not len(motifs):
            return np.empty(0, np.int64)
        by_merit = np.argsort(-self.mutability(motifs), kind="stable")
        standing = self.matcher(motifs).match(motifs, whole=True)
        return by_merit[
            np.minimum.reduceat(np.argsort(by_merit)[standing.indices], standing.indptr[:-1])
        ]


def _sums(motifs: Sequence[str], by_letter: NDArray[np.floating]) -> NDArray[np.float64]:
    text = Text(motifs)
    return np.bincount(text.owners(), np.append(by_letter, 0)[text.codes], len(motifs)).astype(
        float
    )
