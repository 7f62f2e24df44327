"""Many sequences as one array, and the substrings that they repeat."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from foldsearch.library.alphabet import LETTERS, UNKNOWN, encode

LONGEST_MOTIF = 100
"""With this limit, the work stays linear even if two classes hold the same long sequence."""

Integers = NDArray[np.int64]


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

    def words(self, starts: Integers, length: int) -> list[str]:
        letters = np.frombuffer(LETTERS.encode(), np.uint8)[
            self.codes[starts[:, None] + np.arange(length)]
        ]
        return list(letters.view(f"S{length}").ravel().astype(str).tolist())


@dataclass(frozen=True)
class Substrings:
    """The distinct substrings of one length."""

    length: int
    starts: Integers
    """Every occurrence, substring by substring, and rising within each."""
    bounds: Integers
    """Where each substring's occurrences begin in `starts`, and then their number."""

    @property
    def firsts(self) -> Integers:
        return self.starts[self.bounds[:-1]]


def grow_substrings(text: Text, worth_growing: Callable[[Substrings], NDArray[np.bool_]]) -> None:
    """Karp, Miller and Rosenberg's refinement, a letter at a time.

    `worth_growing` is shown the substrings of each length, and says which may be part of
    longer ones. A longer one is considered only if both its prefix and its suffix may.
    """
    starts = np.flatnonzero(text.codes != UNKNOWN)
    group = np.zeros(len(starts), np.int64)
    for length in range(1, LONGEST_MOTIF + 1):
        if not len(starts):
            return
        # A stable sort on the last letter alone is a radix sort. It leaves each substring's
        # occurrences together, since they were together before.
        last = text.codes[starts + length - 1]
        order = np.argsort(last, kind="stable")
        starts, keys = starts[order], (group * len(LETTERS) + last)[order]
        bounds = np.append(np.flatnonzero(np.diff(keys, prepend=-1)), len(keys))
        kept = np.repeat(worth_growing(Substrings(length, starts, bounds)), np.diff(bounds))
        alive = np.zeros(len(text.codes), bool)
        alive[starts[kept]] = True
        kept &= alive[starts + 1]
        starts, group = starts[kept], np.repeat(np.arange(len(bounds) - 1), np.diff(bounds))[kept]
