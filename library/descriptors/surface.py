"""Surface areas by Shrake and Rupley's method, noting which atom covers each buried point.

Libraries give the accessible area alone; EvDTree also needs what the rest is in contact with.
"""

from dataclasses import dataclass

import numpy as np
from numba import njit
from numpy.typing import NDArray
from scipy.spatial import KDTree

from foldsearch.library.protein import Atoms

_WATER = 1.4
_RADII = {"N": 1.65, "CA": 1.87, "C": 1.76, "O": 1.4}  # DSSP's, as is the side chains' below.
_SIDE_CHAIN_RADIUS = 1.8
_POINTS = 128
# Å², in the order of the alphabet: the theoretical maxima of Tien et al. (2013), then a middle one.
_LARGEST_AREAS = np.array([
    129, 167, 193, 223, 240, 104, 224, 197, 236, 201,
    224, 195, 159, 225, 274, 155, 172, 174, 285, 263, 197,
], np.float32)  # fmt: skip


@dataclass(frozen=True)
class Surface:
    """The surface of A atoms, in Å²."""

    accessible: NDArray[np.float32]
    """(A)."""
    atom: NDArray[np.int64]
    """For each contact, the atom that is covered..."""
    partner: NDArray[np.int64]
    """...the atom of another residue that covers it..."""
    contact: NDArray[np.float32]
    """...and the area."""


def relative_area(area: NDArray[np.number], codes: NDArray[np.uint8]) -> NDArray[np.float32]:
    """Residues' accessible areas as a share of the most that each could have."""
    return np.minimum(area / _LARGEST_AREAS[codes], 1, dtype=np.float32)


def surface(atoms: Atoms) -> Surface:
    radius = np.full(len(atoms.name), _SIDE_CHAIN_RADIUS + _WATER, np.float32)
    for name, size in _RADII.items():
        radius[atoms.name == name] = size + _WATER
    near = KDTree(atoms.position, 32, balanced_tree=False).query_pairs(
        2 * radius.max(), output_type="ndarray"
    )
    starts, partner = _overlapping(atoms.position, radius, near)
    open_points, covered = _cover(atoms.position, radius, atoms.residue, starts, partner, _sphere())
    point_area = 4 * np.pi * radius**2 / _POINTS
    touching = np.flatnonzero(covered)
    atom, partner = np.arange(len(radius)).repeat(np.diff(starts))[touching], partner[touching]
    return Surface(open_points * point_area, atom, partner, covered[touching] * point_area[atom])


def _sphere() -> NDArray[np.float32]:
    """(3, points), spread evenly along a golden spiral."""
    height = 1 - (2 * np.arange(_POINTS) + 1) / _POINTS
    angle, across = np.pi * (3 - 5**0.5) * np.arange(_POINTS), np.sqrt(1 - height**2)
    return np.array([across * np.cos(angle), across * np.sin(angle), height], np.float32)


@njit(cache=True, nogil=True)
def _overlapping(
    position: NDArray[np.float32], radius: NDArray[np.float32], near: NDArray[np.int64]
) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Where each atom's partners start, and those partners: the near ones that its sphere meets."""
    meets, counts = np.empty(len(near), np.bool_), np.zeros(len(radius) + 1, np.int64)
    for pair in range(len(near)):
        a, b, square = near[pair, 0], near[pair, 1], np.float32(0)
        for k in range(3):
            square += (position[a, k] - position[b, k]) ** 2
        meets[pair] = square < (radius[a] + radius[b]) ** 2
        counts[a + 1] += meets[pair]
        counts[b + 1] += meets[pair]
    starts = counts.cumsum()
    partner, free = np.empty(starts[-1], np.int64), starts.copy()
    for met in np.flatnonzero(meets):
        for side in range(2):
            partner[free[near[met, side]]] = near[met, 1 - side]
            free[near[met, side]] += 1
    return starts, partner


@njit(cache=True, nogil=True, fastmath=True)
def _cover(
    position: NDArray[np.float32],
    radius: NDArray[np.float32],
    residue: NDArray[np.int32],
    starts: NDArray[np.int64],
    partner: NDArray[np.int64],
    sphere: NDArray[np.float32],
) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """Each atom's open points, and each near pair's points that lie deepest in the partner."""
    open_points, covered = np.zeros(len(radius), np.float32), np.zeros(len(partner), np.float32)
    depth, deepest = np.empty(_POINTS, np.float32), np.empty(_POINTS, np.int32)
    sphere_x, sphere_y, sphere_z = sphere[0], sphere[1], sphere[2]
    for a in range(len(radius)):
        depth[:], deepest[:] = 0, -1
        for pair in range(starts[a], starts[a + 1]):
            b = partner[pair]
            x = position[b, 0] - position[a, 0]
            y = position[b, 1] - position[a, 1]
            z = position[b, 2] - position[a, 2]
            slack = radius[b] ** 2 - radius[a] ** 2 - (x * x + y * y + z * z)
            # What a residue's own atoms cover is neither surface nor contact.
            priority = np.float32(1e9 if residue[a] == residue[b] else 1)
            diameter = np.float32(2) * radius[a]
            for k in range(_POINTS):
                reach = sphere_x[k] * x + sphere_y[k] * y + sphere_z[k] * z
                inside = (slack + diameter * reach) * priority
                deepest[k] = pair if inside > depth[k] else deepest[k]
                depth[k] = max(inside, depth[k])
        for k in range(_POINTS):
            pair = int(deepest[k])
            if pair < 0:
                open_points[a] += 1
            elif residue[partner[pair]] != residue[a]:
                covered[pair] += 1
    return open_points, covered
