"""Plain, slow versions of the kernels, to test them against."""

from itertools import combinations, pairwise

import numpy as np


def local_score(cells, opening, extension):
    """Gotoh's recurrence as in a textbook."""
    rows, columns = cells.shape
    best, down, across = np.zeros((3, rows + 1, columns + 1))
    for i in range(1, rows + 1):
        for j in range(1, columns + 1):
            down[i, j] = max(best[i - 1, j] - opening, down[i - 1, j] - extension)
            across[i, j] = max(best[i, j - 1] - opening, across[i, j - 1] - extension)
            best[i, j] = max(0, best[i - 1, j - 1] + cells[i - 1, j - 1], down[i, j], across[i, j])
    return best.max()


def path_score(cells, gaps, pairs):
    """Between two pairs, the query's skipped residues come first, then the template's."""
    query, template = (
        np.broadcast_to(c, (n, 2))
        for c, n in zip((gaps.query, gaps.template), cells.shape, strict=True)
    )
    total = sum(float(cells[i, j]) for i, j in pairs)
    for (i, j), (k, m) in pairwise(pairs):
        if k > i + 1:
            total -= query[i + 1, 0] + template[j, 0] + gaps.extension * (k - i - 2)
        if m > j + 1:
            total -= query[k - 1, 1] + template[j + 1, 1] + gaps.extension * (m - j - 2)
    return total


def every_alignment(rows, columns, end_to_end):
    for size in range(1, min(rows, columns) + 1):
        for ours in combinations(range(rows), size):
            for theirs in combinations(range(columns), size):
                spans = 0 in (ours[0], theirs[0]) and (
                    ours[-1] == rows - 1 or theirs[-1] == columns - 1
                )
                if spans or not end_to_end:
                    yield list(zip(ours, theirs, strict=True))
