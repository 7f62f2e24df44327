"""A C-alpha trace as a graph of near neighbours, the same under rotation and translation."""

from dataclasses import dataclass

import numpy as np
from numba import njit
from numpy.typing import NDArray

NEIGHBOURS = 16
_RADII = np.linspace(3.8, 14.0, 8)
_NEAR = 4  # Sequence separations up to this are told apart.
_LONGEST_BOND = 5.0  # Å between C-alpha atoms, with room for noise; beyond it the chain is broken.
EDGE_WIDTH = len(_RADII) + 3 + 9 + (2 * _NEAR + 3) + 1


@dataclass(frozen=True)
class Graph:
    """The G residues that have coordinates, and what each sees of its nearest neighbours."""

    residues: NDArray[np.int64]
    """(G): positions in the sequence."""
    neighbours: NDArray[np.int64]
    """(G, NEIGHBOURS): indices into `residues`."""
    edges: NDArray[np.float32]
    """(G, NEIGHBOURS, EDGE_WIDTH): distance, direction, orientation and sequence separation."""


def neighbour_graph(trace: NDArray[np.float32]) -> Graph:
    """The graph of an (L, 3) trace in which missing residues are NaN."""
    residues = np.flatnonzero(np.isfinite(trace[:, 0]))
    if len(residues) <= NEIGHBOURS:
        residues = residues[:0]
    points = np.ascontiguousarray(trace[residues], np.float32)
    return Graph(residues, *_edges(points, frames(trace)[residues], residues))


def bonded(trace: NDArray[np.float32]) -> NDArray[np.bool_]:
    """(L - 1): whether each residue is joined to the next."""
    return np.linalg.norm(np.diff(trace, axis=0), axis=1) < _LONGEST_BOND


def unit(vectors: NDArray[np.float32]) -> NDArray[np.float32]:
    return vectors / (np.linalg.norm(vectors, axis=-1, keepdims=True) + 1e-9)


def frames(trace: NDArray[np.float32]) -> NDArray[np.float32]:
    """(L, 3, 3): each residue's axes, the first towards its side chain. Zero at a chain's end."""
    steps = unit(np.diff(trace, axis=0))
    steps[~bonded(trace)] = np.nan
    outward, along = unit(steps[:-1] - steps[1:]), unit(steps[:-1] + steps[1:])
    axes = np.zeros((len(trace), 3, 3), np.float32)
    axes[1:-1] = np.nan_to_num(np.stack([outward, along, np.cross(outward, along)], axis=1))
    return axes


def superposed(moved: NDArray[np.float32], fixed: NDArray[np.float32]) -> NDArray[np.float32]:
    """Points fitted rigidly onto their partners. Those that stay far apart come to count little."""
    weights = np.ones(len(moved))
    for _ in range(10):
        moved, centre = moved - weights @ moved / weights.sum(), weights @ fixed / weights.sum()
        left, _, right = np.linalg.svd((moved.T * weights) @ (fixed - centre))
        left[:, -1] *= np.linalg.det(left @ right)
        moved = moved @ left @ right + centre
        weights = 1 / (1 + ((moved - fixed) ** 2).sum(axis=1) / 16) ** 2
    return moved.astype(np.float32)


@njit(cache=True, nogil=True, fastmath=True)
def _edges(
    points: NDArray[np.float32], axes: NDArray[np.float32], residues: NDArray[np.int64]
) -> tuple[NDArray[np.int64], NDArray[np.float32]]:
    neighbours = np.zeros((len(points), NEIGHBOURS), np.int64)
    edges = np.zeros((len(points), NEIGHBOURS, EDGE_WIDTH), np.float32)
    for i in range(len(points)):
        nearest, squares = neighbours[i], np.full(NEIGHBOURS, 1e30)
        for j in range(len(points)):
            square = 0.0
            for k in range(3):
                square += (points[j, k] - points[i, k]) ** 2
            place = NEIGHBOURS - 1
            if j != i and square < squares[place]:
                while place and square < squares[place - 1]:
                    nearest[place], squares[place] = nearest[place - 1], squares[place - 1]
                    place -= 1
                nearest[place], squares[place] = j, square
        for place, j in enumerate(nearest):
            edge, distance = edges[i, place], np.sqrt(squares[place]) + 1e-6
            for k, radius in enumerate(_RADII):
                edge[k] = np.exp(-(((distance - radius) / 1.5) ** 2))
            start = len(_RADII)
            for a in range(3):
                for k in range(3):
                    edge[start + a] += axes[i, a, k] * (points[j, k] - points[i, k]) / distance
                    for b in range(3):
                        edge[start + 3 + 3 * a + b] += axes[i, a, k] * axes[j, b, k]
            apart = residues[j] - residues[i]
            edge[start + 12 + _NEAR + 1 + max(-_NEAR - 1, min(_NEAR + 1, apart))] = 1
            edge[-1] = np.sign(apart) * np.log1p(abs(apart)) / 4
    return neighbours, edges
