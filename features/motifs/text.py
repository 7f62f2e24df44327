"""Many sequences as one array, and the substrings that they repeat."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numba import njit
from numpy.typing import NDArray

from foldsearch.library.alphabet import LETTERS, UNKNOWN, encode

LONGEST_MOTIF = 100
"""With this limit, the work stays linear even if two classes hold the same long sequence."""

Integers = NDArray[np.int64]
Starts = NDArray[np.uint32]


class Text:
    """Each sequence is followed by an X, which is never part of a motif."""

    def __init__(self, sequences: Sequence[str]) -> None:
        self.codes = encode("".join(f"{sequence}X" for sequence in sequences).upper())
        self.offsets: Integers = np.cumsum([0, *(len(sequence) + 1 for sequence in sequences)])

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def owners(self) -> NDArray[np.int32]:
        """The sequence at each position."""
        return np.repeat(np.arange(len(self), dtype=np.int32), np.diff(self.offsets))

    def words(self, starts: Starts, length: int) -> list[str]:
        letters = np.frombuffer(LETTERS.encode(), np.uint8)[
            self.codes[starts[:, None] + np.arange(length)]
        ]
        return list(letters.view(f"S{length}").ravel().astype(str).tolist())


@dataclass(frozen=True)
class Substrings:
    """The distinct substrings of one length."""

    length: int
    starts: Starts
    """Every occurrence, substring by substring, and rising within each."""
    bounds: Integers
    """Where each substring's occurrences begin in `starts`, and then their number."""

    @property
    def firsts(self) -> Starts:
        return self.starts[self.bounds[:-1]]


def grow_substrings(text: Text, worth_growing: Callable[[Substrings], NDArray[np.bool_]]) -> None:
    """Karp, Miller and Rosenberg's refinement, a letter at a time.

    `worth_growing` is shown the substrings of each length, and says which may be part of
    longer ones. A longer one is considered only if both its prefix and its suffix may.
    """
    starts = np.flatnonzero(text.codes != UNKNOWN).astype(np.uint32)
    bounds = np.array([0, len(starts)])
    for length in range(1, LONGEST_MOTIF + 1):
        if not len(starts):
            return
        bounds = _split(text.codes[length - 1 :], starts, bounds)
        kept = worth_growing(Substrings(length, starts, bounds))
        starts, bounds = _surviving(starts, bounds, kept, len(text.codes))


@njit(cache=True, nogil=True)
def _split(letters: NDArray[np.uint8], starts: Starts, bounds: Integers) -> Integers:
    """Sorts each group in place by its starts' letters, and gives the finer groups' bounds."""
    finer, count = np.empty(min(len(starts), UNKNOWN * len(bounds)) + 1, np.int64), 0
    room, places = np.empty(np.diff(bounds).max(), np.uint32), np.empty(UNKNOWN, np.int64)
    for group in range(len(bounds) - 1):
        place, size = bounds[group], bounds[group + 1] - bounds[group]
        places[:] = 0
        for k in range(size):
            room[k] = starts[place + k]
            places[letters[room[k]]] += 1
        for letter in range(UNKNOWN):
            finer[count] = place
            count += places[letter] > 0
            places[letter], place = place, place + places[letter]
        for start in room[:size]:
            starts[places[letters[start]]] = start
            places[letters[start]] += 1
    finer[count] = len(starts)
    return finer[: count + 1]


@njit(cache=True, nogil=True)
def _surviving(
    starts: Starts, bounds: Integers, kept: NDArray[np.bool_], size: int
) -> tuple[Starts, Integers]:
    """The occurrences of kept substrings that overlap the next one's by all but a letter."""
    alive = np.zeros(size // 8 + 1, np.uint8)  # Bits, which stay in cache.
    for group in np.flatnonzero(kept):
        for start in starts[bounds[group] : bounds[group + 1]]:
            alive[start >> 3] |= 1 << (start & 7)
    new_bounds, count = np.zeros(kept.sum() + 1, np.int64), 0
    for number, group in enumerate(np.flatnonzero(kept)):
        for start in starts[bounds[group] : bounds[group + 1]]:
            starts[count] = start
            count += (alive[(start + 1) >> 3] >> ((start + 1) & 7)) & 1
        new_bounds[number + 1] = count
    return starts[:count], new_bounds
