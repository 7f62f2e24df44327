"""Finds which motifs each sequence has, exactly or with substitutions."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from numba import njit
from numpy.typing import NDArray

from foldsearch.features.motifs.text import Integers, Text
from foldsearch.library.alphabet import LETTERS, UNKNOWN

if TYPE_CHECKING:
    from scipy.sparse import csr_array

Losses = NDArray[np.float32]
MISMATCHES: Losses = 1 - np.eye(UNKNOWN, dtype=np.float32)
_ROUNDING = 1e-4


class Matcher:
    """A motif matches a stretch if its letters' losses there add up to no more than its budget.

    `losses[a, b]` is for a motif's `a` against a sequence's `b`.
    """

    def __init__(
        self, motifs: Sequence[str], losses: Losses = MISMATCHES, budgets: Losses | float = 0.0
    ) -> None:
        self._count, text = len(motifs), Text(motifs)
        self._budgets = np.full(len(motifs), budgets + _ROUNDING, np.float32)
        self._losses = np.full((len(LETTERS), UNKNOWN), np.inf, np.float32)
        self._losses[:UNKNOWN] = losses.T
        # In a few matrices another letter can score more than a letter's own, which wins budget
        # back.
        self._refund = np.float32(-min(0, losses.min()))
        alphabetical = np.argsort(np.array(motifs, "S"), kind="stable")
        self._trie = _build_trie(
            text.codes, text.offsets, alphabetical, self._budgets, self._refund
        )

    def match(self, sequences: Sequence[str], *, whole: bool = False) -> "csr_array":
        """(sequences, motifs): 1 where the motif matches somewhere, or matches the whole."""
        from scipy.sparse import csr_array

        text = Text(sequences)
        cheapest_first = np.argsort(self._losses, axis=1, kind="stable")
        columns, rows = _match(
            text.codes, text.offsets, self._trie, self._budgets, self._losses, cheapest_first, whole
        )
        found = csr_array(
            (np.ones(len(columns), np.float32), columns, rows.astype(np.int32)),
            (len(text), self._count),
        )
        found.sort_indices()
        return found


# A node's fields. Its children lie side by side, in the order of their letters.
_LETTERS_BELOW, _FIRST_CHILD, _MOTIF, _ALLOWANCE = range(4)


@njit(cache=True, nogil=True)
def _build_trie(
    codes: NDArray[np.uint8],
    offsets: Integers,
    order: Integers,
    budgets: Losses,
    refund: np.float32,
) -> NDArray[np.int32]:
    """Breadth first, so that the levels that every search passes through stay in cache."""
    nodes = np.zeros((len(codes) + 1, 4), np.int32)
    allowances = nodes.view(np.float32)
    spans = np.zeros((len(nodes), 3), np.int32)
    spans[0, 1], count, node = len(order), 1, 0
    while node < count:
        first, stop, depth = spans[node]
        nodes[node, _FIRST_CHILD], nodes[node, _MOTIF] = count, -1
        for place in range(first, stop):
            motif = order[place]
            left = offsets[motif + 1] - offsets[motif] - 1 - depth
            allowances[node, _ALLOWANCE] = max(
                allowances[node, _ALLOWANCE], budgets[motif] + refund * left
            )
            if left == 0:
                nodes[node, _MOTIF] = motif
                continue
            bit = 1 << codes[offsets[motif] + depth]
            if not nodes[node, _LETTERS_BELOW] & bit:
                nodes[node, _LETTERS_BELOW] |= bit
                spans[count, 0], spans[count, 2] = place, depth + 1
                count += 1
            spans[count - 1, 1] = place + 1
        node += 1
    return nodes[:count].copy()


@njit(cache=True, nogil=True, inline="always")
def _count_bits(bits: int) -> int:
    bits -= (bits >> 1) & 0x55555555
    bits = (bits & 0x33333333) + ((bits >> 2) & 0x33333333)
    return (((bits + (bits >> 4)) & 0x0F0F0F0F) * 0x01010101 >> 24) & 0xFF


@njit(cache=True, nogil=True)
def _match(
    codes: NDArray[np.uint8],
    offsets: Integers,
    nodes: NDArray[np.int32],
    budgets: Losses,
    losses: Losses,
    cheapest_first: Integers,
    whole: bool,
) -> tuple[NDArray[np.int32], Integers]:
    # All of a sequence's walks go down one level together. They don't wait for each other's
    # reads from memory, so a trie that outgrows the cache costs little more.
    allowances = nodes.view(np.float32)
    columns, rows = np.empty(1024, np.int32), np.zeros(len(offsets), np.int64)
    last_seen_in = np.full(len(budgets), -1, np.int32)
    walks, next_walks = np.empty((1024, 3), np.int32), np.empty((1024, 3), np.int32)
    for row in range(len(offsets) - 1):
        found = rows[row]
        for start in range(offsets[row], offsets[row] + 1 if whole else offsets[row + 1], 256):
            count = 1 if whole else min(256, offsets[row + 1] - start)
            walks[:count] = 0
            walks[:count, 1] = np.arange(start, start + count)
            while count:
                if len(next_walks) < count * UNKNOWN:
                    next_walks = np.empty((2 * count * UNKNOWN, 3), np.int32)
                if len(columns) < found + count:
                    columns = np.concatenate((columns, np.empty(found + count, np.int32)))
                spent, next_spent, going_on = walks.view(np.float32), next_walks.view(np.float32), 0
                for walk in range(count):
                    node, position, loss = walks[walk, 0], walks[walk, 1], spent[walk, 2]
                    motif, code, below = (
                        nodes[node, _MOTIF],
                        codes[position],
                        nodes[node, _LETTERS_BELOW],
                    )
                    ends_here = motif >= 0 and (code == UNKNOWN or not whole)
                    if ends_here and loss <= budgets[motif] and last_seen_in[motif] != row:
                        last_seen_in[motif], columns[found] = row, motif
                        found += 1
                    for k in range(UNKNOWN):
                        letter = cheapest_first[code, k]
                        if loss + losses[code, letter] > allowances[node, _ALLOWANCE]:
                            break
                        next_walks[going_on, 0] = nodes[node, _FIRST_CHILD] + _count_bits(
                            below & ((1 << letter) - 1)
                        )
                        next_walks[going_on, 1] = position + 1
                        next_spent[going_on, 2] = loss + losses[code, letter]
                        going_on += (below >> letter) & 1
                walks, next_walks, count = next_walks, walks, going_on
        rows[row + 1] = found
    return columns[: rows[-1]].copy(), rows
