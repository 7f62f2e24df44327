"""Sums over all alignments: how likely each pair of residues is to be aligned.

An alignment's weight is the exponential of the score that `aligner` would give it.
"""

from dataclasses import dataclass

import numpy as np
from numba import njit
from numpy.typing import NDArray

from foldsearch.features.aligner import DELETION, INSERTION, Alignment, Gaps, align

_FLOOR = (
    1e-290  # Added to every weight: it keeps divisions safe, and denormals, which are slow, away.
)
_LARGEST_SCORE = 30.0


@dataclass(frozen=True)
class Posterior:
    """Expected counts over all alignments. They are also the derivatives of `log_total`."""

    log_total: float
    """The logarithm of the alignments' summed weight."""
    pairs: NDArray[np.float32]
    """(query, template): the probability that the two residues are aligned."""
    query_openings: NDArray[np.float64]
    """(query, 2): insertions and deletions opened at each residue."""
    template_openings: NDArray[np.float64]
    """(template, 2)."""
    extensions: float

    def most_accurate(self, at_least: float) -> Alignment:
        """The alignment with the most right pairs expected, each pair costing `at_least`."""
        # Gaps cost a little too, or an unrelated pair would be aligned by scattered residues.
        gaps = Gaps.uniform(2 * at_least, at_least / 20)
        return align(self.pairs - np.float32(at_least), gaps)[1]


def posterior(
    scores: NDArray[np.float32], gaps: Gaps, *, end_to_end: bool = False, count_gaps: bool = False
) -> Posterior:
    """Only training needs the counts of gaps, which are zero unless it asks for them."""
    odds = np.exp(scores.clip(-_LARGEST_SCORE, _LARGEST_SCORE))
    query_gaps, template_gaps = (
        np.ascontiguousarray(np.broadcast_to(np.exp(-costs), (length, 2)).T, np.float64)
        for costs, length in zip((gaps.query, gaps.template), scores.shape, strict=True)
    )
    return Posterior(
        *_forward_backward(
            odds, query_gaps, template_gaps, np.exp(-gaps.extension), end_to_end, count_gaps
        )
    )


@njit(cache=True, nogil=True, fastmath=True)
def _total(values: NDArray[np.float64]) -> float:
    """Unlike numba's own sum, this one vectorises."""
    total = 0.0
    for k in range(len(values)):
        total += values[k]
    return total


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _forward_backward(
    odds: NDArray[np.float32],
    query_gaps: NDArray[np.float64],
    template_gaps: NDArray[np.float64],
    extension: float,
    end_to_end: bool,
    count_gaps: bool,
) -> tuple[float, NDArray[np.float32], NDArray[np.float64], NDArray[np.float64], float]:
    # Weights of the paths that end in a pair, an insertion and a deletion, with a margin of one
    # cell above and to the left. A row is in units of exp(log_unit) and shrinks by `shrink`.
    rows, columns = odds.shape
    pair, insertion, deletion = np.empty((3, rows + 1, columns + 1))
    for weights in (pair, insertion, deletion):
        weights[0] = weights[:, 0] = _FLOOR
    log_unit, shrink, fresh = np.zeros(rows + 1), np.ones(rows + 1), np.ones(rows + 1)
    log_ending = np.empty(rows)
    insertion_at, deletion_at = template_gaps[INSERTION], template_gaps[DELETION]
    for i in range(rows):
        m0, x0, y0, m, x, y = (
            pair[i], insertion[i], deletion[i], pair[i + 1], insertion[i + 1], deletion[i + 1],
        )  # fmt: skip
        shrink[i] = 1 / max(_total(m0) + _total(x0), fresh[i - 1] if i else 1.0)
        log_unit[i + 1] = log_unit[i] - np.log(shrink[i])
        fresh[i] = np.exp(-min(log_unit[i + 1], 650.0))
        start, scale, row = 0.0 if end_to_end and i else fresh[i], shrink[i], odds[i]
        inserting, deleting = query_gaps[INSERTION, i], query_gaps[DELETION, i]
        for j in range(columns):
            m[j + 1] = row[j] * (start + scale * (m0[j] + x0[j] + y0[j])) + _FLOOR
        m[1] = row[0] * fresh[i] + _FLOOR
        for j in range(columns):
            opened = m0[j + 1] * inserting * insertion_at[j]
            x[j + 1] = scale * (opened + x0[j + 1] * extension) + _FLOOR
        gap = _FLOOR
        for j in range(columns):
            gap = gap * extension + ((m[j] + x[j]) * deleting * deletion_at[j] + _FLOOR)
            y[j + 1] = gap
        ending = m[columns] if end_to_end and i < rows - 1 else _total(m)
        log_ending[i] = log_unit[i + 1] + np.log(ending)
    log_total = log_ending.max() + np.log(np.exp(log_ending - log_ending.max()).sum())

    # Going back, each holds the derivative of log_total by the weight in the same place.
    pairs = np.empty((rows, columns), np.float32)
    query_openings, template_openings = np.zeros((2, rows)), np.zeros((2, columns))
    insertions, deletions = template_openings[INSERTION], template_openings[DELETION]
    extensions = 0.0
    through_pair, through_insertion = np.zeros(columns + 2), np.zeros(columns + 2)
    dm, dx, dy = np.zeros(columns + 2), np.zeros(columns + 2), np.zeros(columns + 2)
    leaving = np.zeros(columns + 2)
    for i in range(rows - 1, -1, -1):
        m0, x0, m, x, y = pair[i], insertion[i], pair[i + 1], insertion[i + 1], deletion[i + 1]
        inserting, deleting = query_gaps[INSERTION, i], query_gaps[DELETION, i]
        inserting_below = query_gaps[INSERTION, min(i + 1, rows - 1)]
        gap = 0.0
        for j in range(columns, 0, -1):
            gap = gap * extension + (through_pair[j + 1] + _FLOOR)
            dy[j] = gap
        for j in range(columns):
            leaving[j] = dy[j + 1] * deleting * deletion_at[j]
        end = np.exp(max(-650.0, min(650.0, log_unit[i + 1] - log_total)))
        anywhere = 0.0 if end_to_end and i < rows - 1 else end
        for j in range(columns):
            onward, down = through_pair[j + 2] + leaving[j + 1], through_insertion[j + 1]
            dm[j + 1] = onward + down * inserting_below * insertion_at[j] + anywhere
            dx[j + 1] = onward + down * extension
        dm[columns] += end - anywhere
        row, row_pairs, scale = odds[i], pairs[i], shrink[i]
        inserted = deleted = 0.0
        for j in range(columns):
            row_pairs[j] = min(1.0, m[j + 1] * dm[j + 1] + 1e-20)
            through_pair[j + 1] = min(1 / _FLOOR, dm[j + 1] * row[j] * scale)
            through_insertion[j + 1] = dx[j + 1] * scale
        for j in range(columns if count_gaps else 0):
            new_insertion = m0[j + 1] * inserting * insertion_at[j] * through_insertion[j + 1]
            new_deletion = (m[j] + x[j]) * leaving[j]
            insertions[j] += new_insertion
            deletions[j] += new_deletion
            inserted += new_insertion
            deleted += new_deletion
            extensions += extension * (x0[j + 1] * through_insertion[j + 1] + y[j] * dy[j + 1])
        query_openings[INSERTION, i], query_openings[DELETION, i] = inserted, deleted
    return log_total, pairs, query_openings.T, template_openings.T, extensions
