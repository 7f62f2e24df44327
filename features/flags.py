"""Finds the stretches of a query that resemble many unrelated proteins, and so prove no fold."""

from dataclasses import dataclass
from enum import StrEnum

import numpy as np
from numpy.typing import NDArray

from foldsearch.features.tags import find_tags
from foldsearch.library.alphabet import LETTERS
from foldsearch.library.domains import segments
from foldsearch.library.model import Query
from foldsearch.library.network import softmax
from foldsearch.library.protein import HELIX, STRAND

# Kyte and Doolittle's scale, in the order of the alphabet.
_HYDROPATHY = np.array([
    1.8, 2.5, -3.5, -3.5, 2.8, -0.4, -3.2, 4.5, -3.9, 3.8,
    1.9, -3.5, -1.6, -3.5, -4.5, -0.8, -0.7, 4.2, -0.9, -1.3, 0,
])  # fmt: skip
_SIGNAL_REACH = 32
_SHORTEST_FLAG = 10
Mask = NDArray[np.bool_]


class Kind(StrEnum):
    LOW_COMPLEXITY = "low complexity"
    SIGNAL_PEPTIDE = "signal peptide"
    MEMBRANE_HELIX = "membrane helix"
    COILED_COIL = "coiled coil or long helix"
    DISORDER = "disordered"
    TAG = "expression tag"


@dataclass(frozen=True)
class Flag:
    """A stretch of the query; 1-based and inclusive."""

    kind: Kind
    start: int
    end: int


def flagged(query: Query, *, at_start: bool) -> dict[Kind, Mask]:
    """Each kind's residues. A residue is of the first kind that fits it."""
    codes, states = query.protein.codes, softmax(query.encoding.secondary)
    apart = np.abs(np.arange(len(codes)) - np.arange(len(codes))[:, None])
    # Only likely contacts count: a map that knows nothing gives every pair a small chance.
    contacts = ((query.pairs.within(12) > 0.5) & (apart > 8)).sum(axis=1)
    hydropathy, helix = _HYDROPATHY[codes], states[:, HELIX]

    shares = _window_means(np.eye(len(LETTERS))[codes], 14)
    entropy = -(shares * np.log2(shares + 1e-9)).sum(axis=1)
    repeated = [_window_means(codes == np.roll(codes, period), 24) > 0.9 for period in range(1, 7)]
    signal = np.zeros(len(codes), bool)
    if at_start and query.protein.sequence.startswith("M"):
        core = _spread(_window_means(hydropathy, 10) > 2.0, len(codes)) & (contacts < 3)
        if core[:_SIGNAL_REACH].sum() >= 10 and not core[_SIGNAL_REACH:][:3].any():
            signal[: np.flatnonzero(core[:_SIGNAL_REACH])[-1] + 5] = True
    greasy = (_window_means(hydropathy, 19) > 1.6) & (_window_means(helix, 19) > 0.6)
    long_helix = (_window_means(helix, 35) > 0.8) & (_window_means(contacts, 35) < 2)
    formless = (_window_means(contacts, 25) < 0.4) & (_window_means(states[:, STRAND], 25) < 0.25)
    formless &= _window_means(query.encoding.accessibility, 25) > 0.4
    tagged = np.zeros(len(codes), bool)
    for tag in find_tags(query.protein.sequence):
        tagged[tag] = tag.stop - tag.start >= _SHORTEST_FLAG  # Real proteins have short motifs.
    masks = {
        Kind.TAG: tagged,
        Kind.SIGNAL_PEPTIDE: signal,
        Kind.MEMBRANE_HELIX: _spread(greasy & (_window_means(contacts, 19) < 1), len(codes)),
        Kind.COILED_COIL: _spread(long_helix, len(codes)),
        Kind.LOW_COMPLEXITY: _spread(entropy < 1.9, len(codes))
        | _spread(np.any(repeated, axis=0), len(codes)),
        Kind.DISORDER: _spread(formless, len(codes)),
    }
    taken = np.zeros(len(codes), bool)
    for mask in masks.values():
        mask &= ~taken
        taken |= mask
    return masks


def as_flags(masks: dict[Kind, Mask]) -> list[Flag]:
    """The runs that are long enough to mention, in order."""
    flags = [
        Flag(kind, first + 1, last + 1)
        for kind, mask in masks.items()
        for first, last in segments(np.flatnonzero(mask))
        if last + 1 - first >= _SHORTEST_FLAG
    ]
    return sorted(flags, key=lambda flag: flag.start)


def _window_means(values: NDArray[np.generic], width: int) -> NDArray[np.float64]:
    """One for each place that a window fits. A shorter query is judged as a whole."""
    width = min(width, len(values))
    sums = np.insert(np.cumsum(values, axis=0, dtype=np.float64), 0, 0, axis=0)
    return (sums[width:] - sums[:-width]) / width


def _spread(chosen: Mask, length: int) -> Mask:
    """The residues that any of the chosen windows covers."""
    return np.convolve(chosen, np.ones(length - len(chosen) + 1)) > 0
