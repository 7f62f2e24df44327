"""Divides a chain into domains: parts with many contacts inside them and few between."""

from collections.abc import Callable, Iterator

import numpy as np
from numpy.typing import NDArray

Positions = NDArray[np.int64]
"""Rising positions in a chain."""

LONGEST_DOMAIN = 1200
SHORTEST_DOMAIN = 25
CONTACT = 12.0
"""Å between C-alpha atoms."""
_NEAREST = 7
"""Residues nearer than this in sequence are in contact whatever the fold."""
_EVERY_CUT = 12.0
"""Contacts added to each cut, so that a part with hardly any of its own is not a domain."""
_LOOSE_END = 20


def trace_contacts(positions: NDArray[np.float32], within: float = CONTACT) -> NDArray[np.float32]:
    """(L, L): 1 for residues in contact."""
    squares = sum((axis[:, None] - axis) ** 2 for axis in positions.T)
    return np.asarray(squares < within**2, np.float32)


def find_domains(
    length: int, contacts: Callable[[slice], NDArray[np.float32]], weakest: float
) -> Iterator[Positions]:
    """Domains that together hold every residue, each without the loose ends that it may have.

    `contacts` gives a stretch's map. A cut is made where the contacts across it, as a share of
    one side's contacts plus the same for the other (the normalised cut), are under `weakest`.
    A long chain is read a stretch at a time, so the work is linear in its length.
    """
    start = 0
    while start < length:
        stop = min(length, start + LONGEST_DOMAIN)
        weights = np.triu(contacts(slice(start, stop)), _NEAREST)
        weights += weights.T
        # The last part of a stretch is read again with what follows, as it may be half a domain.
        size = stop - start if stop == length else _weakest_link(weights)
        for domain in _divide(weights, np.arange(size), weakest):
            yield start + domain
        start += size


def folded_part(domain: Positions, contacts: NDArray[np.float32]) -> Positions:
    """A domain without the tails and linkers at its ends, given its own map."""
    weights = np.triu(contacts, _NEAREST)
    touching = np.flatnonzero(np.convolve(weights.sum(0) + weights.sum(1), np.ones(5), "same") > 7)
    if len(touching) < SHORTEST_DOMAIN // 2:
        return domain
    first = touching[0] - 3 if touching[0] >= _LOOSE_END else 0
    last = touching[-1] + 4 if len(domain) - touching[-1] > _LOOSE_END else len(domain)
    return domain[first:last]


def segments(domain: Positions) -> list[tuple[int, int]]:
    """Its unbroken runs, each from its first position to its last."""
    runs = np.split(domain, np.flatnonzero(np.diff(domain) > 1) + 1)
    return [(int(run[0]), int(run[-1])) for run in runs if len(run)]


def _summed(weights: NDArray[np.float32]) -> NDArray[np.float64]:
    return np.pad(weights.cumsum(0, np.float64).cumsum(1), [(1, 0), (1, 0)])


def _weakest_link(weights: NDArray[np.float32]) -> int:
    sums = _summed(weights)
    places = np.arange(len(weights) // 2, len(weights) * 7 // 8)
    return int(places[np.argmin(sums[places, -1] - sums[places, places])])


def _divide(weights: NDArray[np.float32], part: Positions, weakest: float) -> Iterator[Positions]:
    """A cut takes out one run of the part: its start, its end, or a domain inserted in it."""
    size = len(part)
    if size < 2 * SHORTEST_DOMAIN:
        yield part
        return
    sums = _summed(weights[part].take(part, axis=1))
    starts = np.append(0, np.arange(SHORTEST_DOMAIN // 2, size - SHORTEST_DOMAIN))[:, None]
    ends = np.arange(SHORTEST_DOMAIN, size - SHORTEST_DOMAIN // 2 + 1)
    of_run = sums[ends, -1] - sums[starts, -1]
    between = sums[starts[:, 0], ends[0] : ends[-1] + 1]
    across = of_run - (sums[ends, ends] - 2 * between + sums[starts, starts])
    across += _EVERY_CUT * (1 + (starts > 0))
    cost = across / of_run.clip(1e-6) + across / (sums[-1, -1] - of_run).clip(1e-6)
    cost[(ends - starts < SHORTEST_DOMAIN) | (size - ends + starts < SHORTEST_DOMAIN)] = np.inf
    row, column = np.unravel_index(cost.argmin(), cost.shape)
    if cost[row, column] >= weakest:
        yield part
        return
    run = slice(starts[row, 0], ends[column])
    found = (
        d for side in (part[run], np.delete(part, run)) for d in _divide(weights, side, weakest)
    )
    yield from sorted(found, key=lambda domain: domain[0])
