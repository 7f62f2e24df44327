"""The aligner: the best path through any matrix of cell scores, with affine gaps.

An alignment is an (n, 2) array of query and template positions, rising in both.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numba import njit
from numpy.typing import NDArray

Alignment = NDArray[np.int32]

INSERTION, DELETION = 0, 1
"""A gap of query residues that the template lacks, and the reverse."""
_NONE = np.float32(-1e30)
_FROM_INSERTION, _FROM_DELETION, _INSERTION_RUNS_ON, _DELETION_RUNS_ON, _STARTS = 1, 2, 4, 8, 16


@dataclass(frozen=True)
class Gaps:
    """Gap costs. A gap's first residue costs the query's part plus the template's, at its cell."""

    query: NDArray[np.float32]
    """(query length, 2), for an insertion and a deletion; or one row for all residues."""
    template: NDArray[np.float32]
    """(template length, 2), or one row."""
    extension: float
    """For each further residue."""

    @classmethod
    def uniform(cls, opening: float, extension: float) -> Self:
        return cls(np.full((1, 2), opening, np.float32), np.zeros((1, 2), np.float32), extension)


def align(
    scores: NDArray[np.float32], gaps: Gaps, *, end_to_end: bool = False
) -> tuple[float, Alignment]:
    """The best alignment and its score.

    A local alignment may be empty. One from end to end runs from the start of either sequence
    to the end of either, and pays nothing for the other's overhang.
    """
    return _best_path(scores, gaps.query, gaps.template, np.float32(gaps.extension), end_to_end)


def charging_overhangs(cells: NDArray[np.float32], gaps: Gaps) -> tuple[NDArray[np.float32], Gaps]:
    """The same problem, but that a residue left over at an end costs what one in a gap does.

    Every residue inside the alignment is paid that much instead, which ranks alignments alike.
    """
    cost = np.float32(gaps.extension)
    return cells + 2 * cost, Gaps(gaps.query - cost, gaps.template, 0.0)


def best_score(scores: NDArray[np.float32], gaps: Gaps, *, end_to_end: bool = False) -> float:
    return align(scores, gaps, end_to_end=end_to_end)[0]


@njit(cache=True, nogil=True, fastmath={"nnan", "nsz"})
def _best_path(
    scores: NDArray[np.float32],
    query_gaps: NDArray[np.float32],
    template_gaps: NDArray[np.float32],
    extension: np.float32,
    end_to_end: bool,
) -> tuple[float, Alignment]:
    # Each row takes three loops. Only the middle one is serial; the others vectorise.
    rows, columns = scores.shape
    opening = np.empty((2, columns), np.float32)
    for j in range(columns):
        for kind in range(2):
            opening[kind, j] = template_gaps[min(j, len(template_gaps) - 1), kind]
    moves = np.empty((rows, columns), np.uint8)
    above = np.full(columns + 1, _NONE, np.float32)
    inserted = np.full(columns, _NONE, np.float32)
    undeleted, matched = np.empty(columns, np.float32), np.empty(columns, np.float32)
    opened, deleted = np.full(columns + 1, _NONE, np.float32), np.empty(columns, np.float32)
    column_best = np.full(columns, _NONE, np.float32)
    column_best_row = np.zeros(columns, np.int32)
    open_insertion, open_deletion = opening[INSERTION], opening[DELETION]
    above[0] = 0
    for i in range(rows):
        row, row_moves = scores[i], moves[i]
        insertion = query_gaps[min(i, len(query_gaps) - 1), INSERTION]
        deletion = query_gaps[min(i, len(query_gaps) - 1), DELETION]
        fresh = _NONE if end_to_end and i else np.float32(0)
        for j in range(columns):
            matched[j] = max(above[j], fresh) + row[j]
            new, longer = above[j + 1] - insertion - open_insertion[j], inserted[j] - extension
            inserted[j] = max(new, longer)
            row_moves[j] = (
                _STARTS * (above[j] <= fresh)
                | _INSERTION_RUNS_ON * (longer > new)
                | _FROM_INSERTION * (inserted[j] > matched[j])
            )
        for j in range(columns):
            undeleted[j] = max(matched[j], inserted[j])
        for j in range(1, columns):
            opened[j] = undeleted[j - 1] - deletion - open_deletion[j]
        gap = _NONE
        for j in range(columns):
            gap = max(gap - extension, opened[j])
            deleted[j] = gap
        for j in range(columns):
            above[j + 1] = max(undeleted[j], deleted[j])
            row_moves[j] |= _FROM_DELETION * (deleted[j] > undeleted[j]) | _DELETION_RUNS_ON * (
                deleted[j] > opened[j]
            )
        if end_to_end and i < rows - 1:
            if matched[-1] > column_best[-1]:
                column_best[-1], column_best_row[-1] = matched[-1], i
        else:
            for j in range(columns):
                column_best_row[j] = i if matched[j] > column_best[j] else column_best_row[j]
                column_best[j] = max(matched[j], column_best[j])

    last = np.argmax(column_best)
    if not end_to_end and column_best[last] <= 0:
        return 0.0, np.empty((0, 2), np.int32)
    return float(column_best[last]), _trace_back(moves, int(column_best_row[last]), int(last))


@njit(cache=True, nogil=True)
def _trace_back(moves: NDArray[np.uint8], i: int, j: int) -> Alignment:
    pairs = np.empty((min(i, j) + 1, 2), np.int32)
    first = len(pairs)
    while True:
        first -= 1
        pairs[first, 0], pairs[first, 1] = i, j
        if moves[i, j] & _STARTS or i == 0 or j == 0:
            return pairs[first:]
        i, j = i - 1, j - 1
        while moves[i, j] & (_FROM_DELETION | _FROM_INSERTION):
            if moves[i, j] & _FROM_DELETION:
                while moves[i, j] & _DELETION_RUNS_ON:
                    j -= 1
                j -= 1
            if moves[i, j] & _FROM_INSERTION:
                while moves[i, j] & _INSERTION_RUNS_ON:
                    i -= 1
                i -= 1
            else:
                break
