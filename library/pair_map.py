"""A protein's distance map, predicted or measured, and coordinates that would give it."""

from dataclasses import dataclass

import numpy as np
from numba import njit
from numpy.typing import NDArray

from foldsearch.library.distance_map import BIN_EDGES, BINS, predict_pairs, separation_bins
from foldsearch.library.esm import Reading
from foldsearch.library.network import Layers

_BIN_CENTRES = np.array([5.2, 6.9, 9.1, 11, 13, 15.5, 18.5, 22.5, 30], np.float32)
_BOND = 3.8
_BRIDGE_LENGTH = 5.6


@dataclass(frozen=True)
class PairMap:
    """Probabilities for each two of L residues."""

    distances: NDArray[np.float32]
    """(BINS, L, L)."""
    bridges: NDArray[np.float32]
    """(L, L): of being partners in a beta sheet."""

    def within(self, distance: float) -> NDArray[np.float32]:
        """(L, L): of being closer than one of the BIN_EDGES."""
        return self.distances[: BIN_EDGES.tolist().index(distance) + 1].sum(axis=0)


def predict_map(net: Layers, reading: Reading) -> PairMap:
    length = len(reading.states)
    even = length + length % 2
    attention = np.zeros((len(reading.attention), even, even), np.float32)
    attention[:, :length, :length] = reading.attention
    states = np.pad(reading.states, [(0, even - length), (0, 0)], "edge").astype(np.float32)
    logits = predict_pairs(
        net, np.moveaxis(attention, 0, -1)[None], states[None], separation_bins(even)[None]
    )
    odds = np.exp(net.permute(logits[0, :length, :length], 2, 0, 1).clip(-30, 30))
    return PairMap(odds[:BINS] / odds[:BINS].sum(axis=0), odds[BINS] / (1 + odds[BINS]))


def with_structure(
    predicted: PairMap, trace: NDArray[np.float32], strand: NDArray[np.float32]
) -> PairMap:
    """Where coordinates are known, the distances that a relative of this structure would have."""
    distance = np.linalg.norm(trace[:, None] - trace, axis=2)
    spread = 0.3 + 0.07 * distance
    below = (1 + np.tanh((BIN_EDGES[:, None, None] - distance) / (2 * spread))) / 2
    measured = np.diff(below, axis=0, prepend=np.float32(0), append=np.float32(1))
    unseen = np.isnan(distance)
    return PairMap(
        np.where(unseen, predicted.distances, 0.85 * measured + 0.15 * predicted.distances),
        np.where(unseen, predicted.bridges, np.outer(strand, strand) * (distance < _BRIDGE_LENGTH)),
    )


def layout(pairs: PairMap) -> NDArray[np.float32]:
    """(L, 3): points whose distances are near the map's. They may be a mirror image of the
    protein, so they serve to compare distances and are never shown as a structure.
    """
    mean = np.tensordot(_BIN_CENTRES, pairs.distances, 1)
    variance = np.tensordot(_BIN_CENTRES**2, pairs.distances, 1) - mean**2 + 1
    steps = np.arange(len(mean) - 1)
    mean[steps, steps + 1], variance[steps, steps + 1] = _BOND, 0.5
    mean[steps + 1, steps], variance[steps + 1, steps] = _BOND, 0.5
    np.fill_diagonal(mean, 0)
    squares = mean**2 - (mean**2).mean(axis=0)
    values, axes = np.linalg.eigh(-(squares - squares.mean(axis=1, keepdims=True)) / 2)
    start = np.zeros((3, len(mean)), np.float32)
    start[: len(mean)] = (axes * np.sqrt(values.clip(0))).T[-3:]
    far = pairs.distances[-1] > 0.6
    return _relax(start, mean, 1 / variance.clip(0.5), far).T


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _relax(
    points: NDArray[np.float32],
    wanted: NDArray[np.float32],
    weight: NDArray[np.float32],
    at_least: NDArray[np.bool_],
) -> NDArray[np.float32]:
    """Stress majorisation of (3, L) points, moving one at a time."""
    x, y, z = points[0], points[1], points[2]
    for _ in range(60):
        for i in range(len(x)):
            along_x = along_y = along_z = np.float32(0)
            total = np.float32(1e-6)
            for j in range(len(x)):
                dx, dy, dz = x[i] - x[j], y[i] - y[j], z[i] - z[j]
                stretch = wanted[i, j] / np.sqrt(dx * dx + dy * dy + dz * dz + np.float32(1e-3))
                pull = np.float32(0) if i == j or (at_least[i, j] and stretch < 1) else weight[i, j]
                force = pull * (stretch - np.float32(1))
                along_x, along_y, along_z = (
                    along_x + force * dx,
                    along_y + force * dy,
                    along_z + force * dz,
                )
                total += pull
            step = np.float32(1.5) / total
            x[i], y[i], z[i] = x[i] + step * along_x, y[i] + step * along_y, z[i] + step * along_z
    return points
