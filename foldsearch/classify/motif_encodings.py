"""Encodings that say which motifs a sequence has. Each is a scikit-learn transformer from a
list of sequences to a sparse matrix.
"""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import csr_array
from sklearn.base import BaseEstimator, TransformerMixin

from foldsearch.features.motifs.discriminative import discriminative_repeats
from foldsearch.features.motifs.matching import Matcher
from foldsearch.features.motifs.substitution import Substitution
from foldsearch.features.motifs.text import Substrings, Text, grow_substrings


class Encoding(TransformerMixin, BaseEstimator):
    """All that fitting learns is `features_`, the names of the columns."""

    features_: list[str]

    def fit(self, X: Sequence[str], y: ArrayLike | None = None) -> Self:
        self.features_ = self._choose(list(X), y)
        return self

    def transform(self, X: Sequence[str]) -> csr_array:
        raise NotImplementedError

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        return np.array(self.features_, object)

    def _choose(self, sequences: list[str], classes: ArrayLike | None) -> list[str]:
        raise NotImplementedError


class _Motifs(Encoding):
    def transform(self, X: Sequence[str]) -> csr_array:
        return self._matcher(self.features_).match(list(X))

    def _matcher(self, motifs: list[str]) -> Matcher:
        return Matcher(motifs)


class NGrams(_Motifs):
    """Every substring of length `n` in the training sequences."""

    def __init__(self, n: int = 3) -> None:
        self.n = n

    def _choose(self, sequences: list[str], classes: ArrayLike | None) -> list[str]:
        text = Text(sequences)
        found: list[str] = []

        def worth_growing(substrings: Substrings) -> NDArray[np.bool_]:
            if substrings.length == self.n:
                found.extend(text.words(substrings.firsts, self.n))
            return np.full(len(substrings.firsts), substrings.length < self.n)

        grow_substrings(text, worth_growing)
        return sorted(found)


class ActiveMotifs(_Motifs):
    """Substrings that a share `activity` of the sequences have, with at most so many mutations."""

    def __init__(self, shortest: int = 3, activity: float = 0.25, mutations: int = 1) -> None:
        self.shortest, self.activity, self.mutations = shortest, activity, mutations

    def _matcher(self, motifs: list[str]) -> Matcher:
        return Matcher(motifs, budgets=self.mutations)

    def _choose(self, sequences: list[str], classes: ArrayLike | None) -> list[str]:
        text = Text(sequences)
        found: list[str] = []

        def worth_growing(substrings: Substrings) -> NDArray[np.bool_]:
            words = text.words(substrings.firsts, substrings.length)
            matcher, support = self._matcher(words), np.zeros(len(words))
            for start in range(0, len(sequences), 256):
                support += np.bincount(
                    matcher.match(sequences[start : start + 256]).indices, minlength=len(words)
                )
            active = support >= self.activity * len(sequences)
            if substrings.length >= self.shortest:
                found.extend(
                    word for word, is_active in zip(words, active, strict=True) if is_active
                )
            return active

        grow_substrings(text, worth_growing)
        return sorted(found)


class DiscriminativeDescriptors(_Motifs):
    """DD: the minimal repeats in at least `alpha` of one class and at most `beta` of each other."""

    def __init__(self, alpha: float = 0.0, beta: float = 0.0) -> None:
        self.alpha, self.beta = alpha, beta

    def repeats(self, sequences: list[str], classes: ArrayLike | None) -> dict[str, int]:
        """In alphabetical order, each with its class's place among the sorted classes."""
        if classes is None:
            raise ValueError("discriminative motifs can only be fitted with the classes")
        numbers = np.unique(classes, return_inverse=True)[1]
        found = discriminative_repeats(sequences, numbers, self.alpha, self.beta)
        return {motif: found[motif] for motif in sorted(found)}

    def _choose(self, sequences: list[str], classes: ArrayLike | None) -> list[str]:
        return list(self.repeats(sequences, classes))


class DDSM(DiscriminativeDescriptors):
    """DD's motifs, less those that another stands for. A substitute counts as the motif itself."""

    def __init__(
        self,
        alpha: float = 0.0,
        beta: float = 0.0,
        matrix: str = "BLOSUM62",
        threshold: float = 0.9,
    ) -> None:
        super().__init__(alpha, beta)
        self.matrix, self.threshold = matrix, threshold

    @property
    def substitution(self) -> Substitution:
        return Substitution(self.matrix, self.threshold)

    def _matcher(self, motifs: list[str]) -> Matcher:
        return self.substitution.matcher(motifs)

    def _choose(self, sequences: list[str], classes: ArrayLike | None) -> list[str]:
        repeats = super()._choose(sequences, classes)
        return [
            repeats[main] for main in np.unique(self.substitution.main_motifs(repeats)).tolist()
        ]
