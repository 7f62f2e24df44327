"""The descriptors that need only the backbone, or only its C-alpha atoms."""

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from foldsearch.library.alphabet import LETTERS
from foldsearch.library.descriptors.secondary import (
    peptide_bonds,
    secondary_structure,
    three_states,
)
from foldsearch.library.descriptors.side_chains import Columns
from foldsearch.library.geometry import bonded, frames, unit
from foldsearch.library.protein import Protein

_SEVEN_STATES = {"H": 1, "G": 2, "I": 3, "B": 4, "E": 5, "T": 6, "C": 7, "S": 7}
_CROWDING_RADIUS, _HALF_SPHERE_RADIUS = 10.0, 13.0


def backbone_descriptors(protein: Protein) -> Columns:
    states = secondary_structure(protein)
    n, ca, c = (protein.positions(name) for name in ("N", "CA", "C"))
    joined = peptide_bonds(protein)
    phi, psi = np.full((2, len(protein)), np.nan)
    phi[1:][joined] = _dihedrals(c[:-1], n[1:], ca[1:], c[1:])[joined]
    psi[:-1][joined] = _dihedrals(n[:-1], ca[:-1], c[:-1], n[1:])[joined]
    return {
        "ss1": np.array([_SEVEN_STATES[state] for state in states], np.float32),
        "ss2": three_states(states) + 1.0,
        "phi": phi,
        "psi": psi,
    }


def trace_descriptors(protein: Protein) -> Columns:
    trace = protein.trace
    segment = np.concatenate([[0], np.cumsum(~bonded(trace))])

    def ahead(steps: int) -> NDArray[np.float32]:
        """The C-alpha atom so many residues on, or NaN past an end or a break."""
        places = np.arange(len(trace)) + steps
        inside = places.clip(0, len(trace) - 1)
        return np.where(
            ((places == inside) & (segment[inside] == segment))[:, None], trace[inside], np.nan
        )

    seen = np.flatnonzero(np.isfinite(trace[:, 0]))
    near = seen[KDTree(trace[seen]).query_pairs(_HALF_SPHERE_RADIUS, output_type="ndarray")]
    own, other = np.concatenate([near, near[:, ::-1]]).T
    line, outward = trace[other] - trace[own], frames(trace)[:, 0]
    distance = np.linalg.norm(line, axis=1)
    faced = np.bincount(own, (line * outward[own]).sum(axis=1) > 0, len(trace))
    to_cysteine = np.full(len(trace), _HALF_SPHERE_RADIUS)
    bridgeable = (protein.codes[other] == LETTERS.index("C")) & (abs(own - other) > 2)
    np.minimum.at(to_cysteine, own[bridgeable], distance[bridgeable])
    cosine = (unit(ahead(-1) - trace) * unit(ahead(1) - trace)).sum(axis=1)
    return {f"d{k}": np.linalg.norm(ahead(k) - trace, axis=1) for k in range(3, 8)} | {
        "bend": np.degrees(np.arccos(cosine.clip(-1, 1))),
        "twist": _dihedrals(ahead(-1), trace, ahead(1), ahead(2)),
        "crowd": np.bincount(own, distance < _CROWDING_RADIUS, len(trace)),
        "faced": np.where(outward.any(axis=1), faced, np.nan),
        "dcys": to_cysteine,
    }


def _dihedrals(*points: NDArray[np.float32]) -> NDArray[np.float32]:
    first, axis, last = np.diff(points, axis=0)
    before, after = np.cross(first, axis), np.cross(axis, last)
    sine = (np.cross(before, after) * unit(axis)).sum(axis=1)
    return np.degrees(np.arctan2(sine, (before * after).sum(axis=1)))
