"""Finds copies of a stretch within one sequence.

ESM-2 predicts such residues by looking at their twins, and then says little about their fold.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from foldsearch.features.aligner import Alignment, Gaps, align
from foldsearch.library.alphabet import UNKNOWN
from foldsearch.library.domains import LONGEST_DOMAIN, Positions

CLOSE = 0.6
"""The identity from which copies mislead ESM-2. Few single domains have such repeats."""
_MISMATCH, _GAPS = -0.3, Gaps.uniform(3, 0.3)
"""An identical pair scores one."""
_BEYOND_CHANCE = 12
_NEAREST = 10
"""Shorter periods are those of coiled coils and of low complexity."""


@dataclass(frozen=True)
class Copies:
    """A sequence's best alignment to a later part of itself."""

    pairs: Alignment
    identity: float
    """Zero if the alignment is no better than chance."""

    @property
    def first(self) -> Positions:
        return np.arange(self.pairs[0, 0], min(self.pairs[0, 1], self.pairs[-1, 0] + 1))

    @property
    def later_starts(self) -> list[int]:
        """Where the second copy begins, and the third, and so on."""
        earlier, later = self.pairs.T
        starts = [int(later[0])]
        while earlier[-1] - starts[-1] > len(self.first) / 2:
            starts.append(int(later[np.searchsorted(earlier, starts[-1])]))
        return starts


def find_copies(codes: NDArray[np.uint8]) -> Copies:
    codes = codes[:LONGEST_DOMAIN]
    same = (codes[:, None] == codes) & (codes != UNKNOWN)
    cells = np.where(same, np.float32(1), np.float32(_MISMATCH))
    cells[np.tri(len(codes), k=_NEAREST - 1, dtype=bool)] = -len(codes)
    score, pairs = align(cells, _GAPS)
    return Copies(pairs, float(same[*pairs.T].mean()) if score >= _BEYOND_CHANCE else 0.0)
