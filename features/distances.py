"""Compares a query's distance map with a template's coordinates, along an alignment."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numba import njit
from numpy.typing import NDArray

from foldsearch.features.aligner import Alignment
from foldsearch.library.distance_map import BIN_EDGES, BINS
from foldsearch.library.model import APART
from foldsearch.library.pair_map import PairMap

NEAREST_CONTACT = 6
"""Residues closer in sequence than this are not counted as in contact."""
_STEPS = 16
"""Integer steps in a log-odds of one."""
_FAR_IN_SEQUENCE = 24
_SQUARED_EDGES = np.append(BIN_EDGES, np.float32(APART / 2)) ** 2
_UNKNOWN = BINS
_UNDER_8, _UNDER_12 = (BIN_EDGES.tolist().index(edge) for edge in (8, 12))
_MOST_ANCHORS = 40
_ROW = 64

TALLIES = (
    "near_odds", "far_odds", "contact_odds", "far_pairs", "contacts8", "agreed8", "contacts12",
    "agreed12", "predicted12", "bridges", "agreed_bridges",
)  # fmt: skip


@dataclass(frozen=True)
class MapScores:
    """A query's map, laid out for scoring."""

    log_odds: NDArray[np.int8]
    """(L, BINS + 1, padded L): of each distance, against that of any pair as far apart in this
    sequence. The last bin, for an unknown distance, is zero.
    """
    contacts: NDArray[np.float32]
    """(3, L, L): the probability of being within 8 Å, within 12 Å and in a beta bridge."""

    @classmethod
    def of(cls, pairs: PairMap) -> Self:
        length = len(pairs.bridges)
        apart = np.abs(
            np.arange(length, dtype=np.int32) - np.arange(length, dtype=np.int32)[:, None]
        )
        log_odds = np.zeros((length, BINS + 1, -(-length // _ROW) * _ROW), np.int8)
        for number, (chance, usual) in enumerate(
            zip(pairs.distances, _background(pairs.distances), strict=True)
        ):
            # The floor keeps one wrong stretch of the map from sinking a right template.
            ratio = np.log(
                (chance + np.float32(0.002)) / (usual[apart] + np.float32(0.002)) + np.float32(0.05)
            )
            log_odds[:, number, :length] = np.rint(_STEPS * ratio.clip(-3, 3))
        log_odds[:, :, :length] *= ((apart > 2) & pairs.distances.any(axis=0))[:, None]
        contacts = np.stack([pairs.within(8), pairs.within(12), pairs.bridges])
        return cls(log_odds, contacts * (apart >= NEAREST_CONTACT))

    def add_support(
        self,
        cells: NDArray[np.float32],
        alignment: Alignment,
        positions: NDArray[np.float32],
        weight: float,
    ) -> None:
        """Add to each (query, template) cell how well its distances to the aligned pairs fit the
        map: the weight times their mean log-odds, less if the alignment is too short to say much.
        """
        anchors = np.ascontiguousarray(alignment[:: len(alignment) // _MOST_ANCHORS + 1])
        scale = np.float32(
            weight * len(alignment) / (len(alignment) + 20) / _STEPS / max(1, len(anchors))
        )
        _add_support(cells, self.log_odds, anchors, np.ascontiguousarray(positions.T), scale)

    def tally(
        self, alignment: Alignment, positions: NDArray[np.float32], strand: NDArray[np.bool_]
    ) -> NDArray[np.float64]:
        """The sums that TALLIES names, over each two aligned pairs."""
        i, j = alignment.T
        return _tally(
            self.log_odds, self.contacts, i.copy(), np.ascontiguousarray(positions[j].T), strand[j]
        )


def contact_profile(positions: NDArray[np.float32]) -> NDArray[np.float32]:
    """(4, L): each residue's contacts within 8 and 12 Å, then their summed separations."""
    return _contact_profile(np.ascontiguousarray(positions.T))


@njit(cache=True, nogil=True)
def _background(distances: NDArray[np.float32]) -> NDArray[np.float32]:
    """(BINS, L): the map's mean by separation, smoothed more as that grows."""
    length = distances.shape[1]
    sums, means = np.zeros((BINS, length + 1)), np.empty((BINS, length), np.float32)
    for b in range(BINS):
        for i in range(length):
            sums[b, 1 : length - i + 1] += distances[b, i, i:]
        sums[b] = np.cumsum(sums[b])
    for apart in range(length):
        within = sums[:, min(length, apart + apart // 3 + 1)] - sums[:, apart - apart // 4]
        means[:, apart] = within / (within.sum() + 1e-9)
    return means


@njit(cache=True, nogil=True, inline="always")
def _bin_distances(points: NDArray[np.float32], centre: int, bins: NDArray[np.uint8]) -> None:
    """The bin of each of (3, n) points' distance from one of them."""
    x, y, z = points[0], points[1], points[2]
    for k in range(len(bins)):
        square = (x[k] - x[centre]) ** 2 + (y[k] - y[centre]) ** 2 + (z[k] - z[centre]) ** 2
        found = _UNKNOWN  # NaN is below no edge.
        for edge in range(BINS):
            found -= square < _SQUARED_EDGES[edge]
        bins[k] = found


@njit(cache=True, nogil=True)
def _add_support(
    cells: NDArray[np.float32],
    log_odds: NDArray[np.int8],
    anchors: Alignment,
    points: NDArray[np.float32],
    scale: np.float32,
) -> None:
    sums = np.zeros((points.shape[1], log_odds.shape[2]), np.int16)
    bins = np.empty(points.shape[1], np.uint8)
    for a in range(len(anchors)):
        by_bin = log_odds[anchors[a, 0]]
        _bin_distances(points, anchors[a, 1], bins)
        for j in range(len(bins)):
            found = bins[j]
            for i in range(sums.shape[1]):
                sums[j, i] += by_bin[found, i]
    for i in range(cells.shape[0]):
        for j in range(cells.shape[1]):
            cells[i, j] += scale * np.float32(sums[j, i])


@njit(cache=True, nogil=True, fastmath={"reassoc", "nsz"})
def _tally(
    log_odds: NDArray[np.int8],
    contacts: NDArray[np.float32],
    in_query: NDArray[np.int32],
    points: NDArray[np.float32],
    strand: NDArray[np.bool_],
) -> NDArray[np.float64]:
    near = far = touching = far_pairs = count8 = count12 = bridges = 0
    agreed8 = agreed12 = predicted12 = agreed_bridges = np.float32(0)
    bins = np.empty(len(in_query), np.uint8)
    for a, i in enumerate(in_query):
        _bin_distances(points, a, bins[:a])
        for b in range(a):
            k, found = np.uint32(in_query[b]), bins[b]
            odds, is_far = log_odds[i, found, k], i - k >= _FAR_IN_SEQUENCE
            known = i - k >= NEAREST_CONTACT and found != _UNKNOWN
            under8, under12 = known & (found <= _UNDER_8), known & (found <= _UNDER_12)
            near += odds * (not is_far)
            far += odds * is_far
            far_pairs += known & is_far
            touching += odds * under12
            count8 += under8
            count12 += under12
            agreed8 += contacts[0, i, k] * under8
            agreed12 += contacts[1, i, k] * under12
            predicted12 += contacts[1, i, k] * known
            if found == 0 and known and strand[a] and strand[b]:
                bridges += 1
                agreed_bridges += contacts[2, i, k]
    return np.array([
        near / _STEPS, far / _STEPS, touching / _STEPS, far_pairs, count8, agreed8, count12,
        agreed12, predicted12, bridges, agreed_bridges,
    ])  # fmt: skip


@njit(cache=True, nogil=True)
def _contact_profile(points: NDArray[np.float32]) -> NDArray[np.float32]:
    profile = np.zeros((4, points.shape[1]), np.float32)
    bins = np.empty(points.shape[1], np.uint8)
    for i in range(len(bins)):
        _bin_distances(points, i, bins)
        for row, last_bin in enumerate((_UNDER_8, _UNDER_12)):
            number = order = 0
            for k in range(len(bins)):
                touching = (bins[k] <= last_bin) & (abs(i - k) >= NEAREST_CONTACT)
                number += touching
                order += touching * abs(i - k)
            profile[row, i], profile[row + 2, i] = number, order
    return profile
