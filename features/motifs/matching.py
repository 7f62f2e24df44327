"""Finds which motifs each sequence has, exactly or with substitutions."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from numba import njit
from numpy.typing import NDArray

from foldsearch.features.motifs.text import LONGEST_MOTIF, Integers, Text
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
        starts = text.offsets[:-1] if whole else np.arange(len(text.codes))
        places = np.column_stack([starts.astype(np.int32), text.owners()[starts]])
        cheapest_first = np.argsort(self._losses, axis=1, kind="stable")
        pairs = _match(
            text.codes, places, self._trie, self._budgets, self._losses, cheapest_first, whole
        )
        found = csr_array(
            (np.ones(len(pairs), np.float32), tuple(pairs.T)), (len(text), self._count)
        )
        found.data[:] = 1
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
    places: NDArray[np.int32],
    nodes: NDArray[np.int32],
    budgets: Losses,
    losses: Losses,
    cheapest_first: Integers,
    whole: bool,
) -> NDArray[np.int32]:
    """(n, 2): sequences and the motifs that they have, from (position, sequence) starting places.

    Places are sorted a letter at a time, depth first, so that all those which begin alike share
    one walk down the trie. The more text there is, the more they share.
    """
    allowances = nodes.view(np.float32)
    # The nodes that the letters so far can reach, with their losses: each depth after the last.
    reached, spent = np.zeros(len(nodes), np.int32), np.zeros(len(nodes), np.float32)
    ends = np.ones(LONGEST_MOTIF + 3, np.int64)
    ends[0] = 0
    found, count = np.empty((1024, 2), np.int32), 0
    room, bounds = np.empty_like(places), np.empty(UNKNOWN + 2, np.int64)
    groups, waiting = np.zeros((len(ends) * len(bounds), 3), np.int64), 0
    first, stop, depth = 0, len(places), 0
    while True:
        if ends[depth + 1] > ends[depth]:
            waiting = _sort_by_letter(
                codes, places, room, bounds, first, stop, depth, groups, waiting
            )
        if not waiting:
            return found[:count]
        waiting -= 1
        first, stop, depth = groups[waiting, 0], groups[waiting, 1], groups[waiting, 2]
        code, end = codes[places[first, 0] + depth - 1], ends[depth]
        for walk in range(ends[depth - 1], ends[depth]):
            node = reached[walk]
            for k in range(UNKNOWN):
                letter = cheapest_first[code, k]
                loss, below = spent[walk] + losses[code, letter], nodes[node, _LETTERS_BELOW]
                if loss > allowances[node, _ALLOWANCE]:
                    break
                if below >> letter & 1:
                    child = nodes[node, _FIRST_CHILD] + _count_bits(below & ((1 << letter) - 1))
                    reached[end], spent[end] = child, loss
                    end += 1
        ends[depth + 1] = ends[depth]
        for walk in range(ends[depth], end):
            node, loss = reached[walk], spent[walk]
            motif = nodes[node, _MOTIF]
            if motif >= 0 and loss <= budgets[motif]:
                if count + stop - first > len(found):
                    found = np.concatenate((found, np.empty((count + stop - first, 2), np.int32)))
                for place in range(first, stop):
                    found[count, 0], found[count, 1] = places[place, 1], motif
                    count += not whole or codes[places[place, 0] + depth] == UNKNOWN
            if nodes[node, _LETTERS_BELOW] and loss <= allowances[node, _ALLOWANCE]:
                reached[ends[depth + 1]], spent[ends[depth + 1]] = node, loss
                ends[depth + 1] += 1


@njit(cache=True, nogil=True, inline="always")
def _sort_by_letter(
    codes: NDArray[np.uint8], places: NDArray[np.int32], room: NDArray[np.int32], bounds: Integers,
    first: int, stop: int, depth: int, groups: Integers, waiting: int,
) -> int:  # fmt: skip
    """Sorts a group of places by their next letter, and adds its parts to those waiting."""
    if stop - first > 1:
        bounds[:] = 0
        for k in range(first, stop):
            room[k - first, 0], room[k - first, 1] = places[k, 0], places[k, 1]
            bounds[codes[places[k, 0] + depth] + 1] += 1
        bounds[0] = first
        for letter in range(UNKNOWN):
            bounds[letter + 1] += bounds[letter]
            groups[waiting, 0], groups[waiting, 1] = bounds[letter], bounds[letter + 1]
            groups[waiting, 2] = depth + 1
            waiting += bounds[letter + 1] > bounds[letter]
        for k in range(stop - first):
            code = codes[room[k, 0] + depth]
            places[bounds[code], 0], places[bounds[code], 1] = room[k, 0], room[k, 1]
            bounds[code] += 1
    elif stop > first:
        groups[waiting, 0], groups[waiting, 1], groups[waiting, 2] = first, stop, depth + 1
        waiting += codes[places[first, 0] + depth] != UNKNOWN
    return waiting
