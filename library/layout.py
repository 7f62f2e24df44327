"""Points that stand in for the atoms of a template without a structure."""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from foldsearch.library.distance_map import FARTHEST, OUTLINE_BLOCK, padded_inputs, predict_outline
from foldsearch.library.esm import Reading
from foldsearch.library.network import Layers

_BOND = 3.8
_SWEEPS = 40


def layout(net: Layers, reading: Reading) -> NDArray[np.float32]:
    """(L, 3): points whose distances are near the predicted ones. They may be a mirror image of
    the protein, so they serve to compare distances and are never shown as a structure.
    """
    length, outline = (
        len(reading.states),
        predict_outline(net, *padded_inputs(reading, OUTLINE_BLOCK)),
    )
    wanted, relative_error = (np.exp(each[0, :length, :length]) for each in outline)
    weight = 1 / (2 * (wanted * relative_error) ** 2 + 1)
    steps = np.arange(length - 1)
    for bonds in ((steps, steps + 1), (steps + 1, steps)):
        wanted[bonds], weight[bonds] = _BOND, 2
    np.fill_diagonal(wanted, 0)
    sparse = _classical_scaling(wanted[::OUTLINE_BLOCK, ::OUTLINE_BLOCK])
    start = sparse.take(np.arange(length) // OUTLINE_BLOCK, axis=1)
    return _relax(start, wanted, weight, wanted > 0.9 * FARTHEST).T


def _classical_scaling(distances: NDArray[np.float32]) -> NDArray[np.float32]:
    """(3, n)."""
    squares = distances**2 - (distances**2).mean(axis=0)
    values, axes = np.linalg.eigh(-(squares - squares.mean(axis=1, keepdims=True)) / 2)
    points = np.zeros((3, len(distances)), np.float32)
    points[: len(distances)] = (axes * np.sqrt(values.clip(0))).T[-3:]
    return points


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _relax(
    points: NDArray[np.float32],
    wanted: NDArray[np.float32],
    weight: NDArray[np.float32],
    at_least: NDArray[np.bool_],
) -> NDArray[np.float32]:
    """Stress majorisation of (3, L) points, moving one at a time."""
    x, y, z = points[0], points[1], points[2]
    for _ in range(_SWEEPS):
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
