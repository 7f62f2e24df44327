"""A protein's distance map, predicted or measured."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from foldsearch.library.distance_map import BIN_EDGES, BINS, padded_inputs, predict_pairs
from foldsearch.library.esm import Reading
from foldsearch.library.network import Layers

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
    logits = predict_pairs(net, *padded_inputs(reading, 2))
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
