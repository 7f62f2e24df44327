"""Discriminative descriptors: the shortest repeats that mark out one family."""

from collections.abc import Sequence

import numpy as np
from numba import njit
from numpy.typing import NDArray

from foldsearch.features.motifs.text import Integers, Substrings, Text, grow_substrings


def discriminative_repeats(
    sequences: Sequence[str], families: Integers, alpha: float = 0.0, beta: float = 0.0
) -> dict[str, int]:
    """Each minimal discriminative repeat, with the number of the family that has it most.

    A repeat occurs at least twice. It is discriminative if at least a share `alpha` of some
    family has it and at most `beta` of each other, and minimal if no part of it is.
    """
    text = Text(sequences)
    found: dict[str, int] = {}
    owners, sizes = text.owners(), np.bincount(families)

    def worth_growing(substrings: Substrings) -> NDArray[np.bool_]:
        best, share, runner_up = _shares(
            owners[substrings.starts], substrings.bounds, families, sizes
        )
        common = (np.diff(substrings.bounds) > 1) & (share >= alpha)
        telling = common & (runner_up <= beta)
        words = text.words(substrings.firsts[telling], substrings.length)
        found.update(zip(words, best[telling].tolist(), strict=True))
        return common & ~telling

    grow_substrings(text, worth_growing)
    return found


@njit(cache=True, nogil=True)
def _shares(
    owners: NDArray[np.int32], bounds: Integers, families: Integers, sizes: Integers
) -> tuple[Integers, NDArray[np.float64], NDArray[np.float64]]:
    """For each substring: the family with the highest share that has it, that share, and the
    next.
    """
    best = np.zeros(len(bounds) - 1, np.int64)
    highest, second = np.zeros(len(best)), np.zeros(len(best))
    counts = np.zeros(len(sizes), np.int64)
    for word in range(len(best)):
        for k in range(bounds[word], bounds[word + 1]):
            counts[families[owners[k]]] += k == bounds[word] or owners[k] != owners[k - 1]
        for k in range(bounds[word], bounds[word + 1]):
            family = families[owners[k]]
            if counts[family]:
                share, counts[family] = counts[family] / sizes[family], 0
                second[word] = max(second[word], min(share, highest[word]))
                if share > highest[word]:
                    best[word], highest[word] = family, share
    return best, highest, second
