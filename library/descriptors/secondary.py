"""Secondary structure from backbone atoms, by the rules of Kabsch and Sander (DSSP)."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from foldsearch.library.alphabet import LETTERS
from foldsearch.library.geometry import unit
from foldsearch.library.protein import BACKBONE, COIL, HELIX, STRAND, Protein

_COUPLING = 27.888  # kcal Å / mol, between the C=O and N-H dipoles.
_WEAKEST_BOND = -0.5  # kcal / mol.
_LONGEST_PEPTIDE_BOND = 2.5

Bonds = set[tuple[int, int]]
"""Hydrogen bonds, from the C=O of the first residue to the N-H of the second."""


def three_states(states: str) -> NDArray[np.int64]:
    """DSSP's letters as HELIX (H, G), STRAND (E, B) and COIL."""
    return np.array([HELIX if s in "HG" else STRAND if s in "EB" else COIL for s in states])


def peptide_bonds(protein: Protein) -> NDArray[np.bool_]:
    """(L - 1): whether each residue's backbone is joined to the next one's."""
    lengths = np.linalg.norm(protein.positions("C")[:-1] - protein.positions("N")[1:], axis=1)
    return lengths < _LONGEST_PEPTIDE_BOND


def secondary_structure(protein: Protein) -> str:
    """One of HGIEBTSC for each residue."""
    bonds = _hydrogen_bonds(protein)
    segment = np.concatenate([[0], np.cumsum(~peptide_bonds(protein))]).tolist()
    states = np.full(len(protein), "C")
    for ladder in _ladders(bonds, segment):
        for strand in (ladder.first, ladder.second):
            span = states[min(strand) : max(strand) + 1]
            span[span != "E"] = "E" if len(ladder.first) > 1 else "B"

    turns = {n: {i for i, j in bonds if j - i == n and segment[i] == segment[j]} for n in (3, 4, 5)}
    for n, letter, overrides in ((4, "H", "CEBH"), (3, "G", "CG"), (5, "I", "CHI")):
        for i in turns[n]:
            if i - 1 in turns[n] and set(states[i : i + n]) <= set(overrides):
                states[i : i + n] = letter
    for n, starts in turns.items():
        for i in starts:
            span = states[i + 1 : i + n]
            span[span == "C"] = "T"

    steps = unit(protein.trace[2:] - protein.trace[:-2])
    bent = (steps[:-2] * steps[2:]).sum(axis=1) < np.cos(np.radians(70))
    states[2:-2][bent & np.equal(segment[:-4], segment[4:]) & (states[2:-2] == "C")] = "S"
    return "".join(states)


def _hydrogen_bonds(protein: Protein) -> Bonds:
    n, ca, c, o = (protein.positions(name) for name in BACKBONE)
    h = n.copy()
    h[1:] += np.where(peptide_bonds(protein)[:, None], np.nan_to_num(unit(c - o))[:-1], 0)
    whole = np.flatnonzero(np.isfinite(n + ca + c + o)[:, 0])
    near = whole[KDTree(ca[whole]).query_pairs(9.0, output_type="ndarray")]
    acceptor, donor = np.concatenate([near, near[:, ::-1]]).T

    def closeness(
        on_acceptor: NDArray[np.float32], on_donor: NDArray[np.float32]
    ) -> NDArray[np.float32]:
        return 1 / np.linalg.norm(on_acceptor[acceptor] - on_donor[donor], axis=1).clip(0.5)

    energy = _COUPLING * (closeness(o, n) + closeness(c, h) - closeness(o, h) - closeness(c, n))
    bonded = (energy < _WEAKEST_BOND) & (donor != acceptor + 1)
    bonded &= protein.codes[donor] != LETTERS.index("P")
    order = np.lexsort((energy[bonded], donor[bonded]))
    acceptor, donor = acceptor[bonded][order], donor[bonded][order]
    two_strongest = np.arange(len(donor)) - np.searchsorted(donor, donor) < 2
    return set(zip(acceptor[two_strongest].tolist(), donor[two_strongest].tolist(), strict=True))


@dataclass
class _Ladder:
    step: int
    """1 for parallel strands, -1 for antiparallel."""
    first: list[int]
    second: list[int]


def _bridges(bonds: Bonds, segment: list[int]) -> Iterator[tuple[int, int, int]]:
    def inside(i: int) -> bool:
        return 0 < i < len(segment) - 1 and segment[i - 1] == segment[i + 1]

    for a, b in bonds:
        for i, j, step, other_bond in (
            (a + 1, b, 1, (b, a + 2)),
            (a, b, -1, (b, a)),
            (a + 1, b - 1, -1, (b - 2, a + 2)),
        ):
            if other_bond in bonds and abs(i - j) > 2 and inside(i) and inside(j):
                yield min(i, j), max(i, j), step


def _ladders(bonds: Bonds, segment: list[int]) -> list[_Ladder]:
    """Runs of bridges, joined across bulges of one residue on one strand and four on the other."""
    ladders: list[_Ladder] = []
    for i, j, step in sorted(set(_bridges(bonds, segment))):
        for ladder in reversed(ladders):
            last_i, last_j = ladder.first[-1], ladder.second[-1]
            short, long = sorted((i - last_i, (j - last_j) * step))
            unbroken = segment[i] == segment[last_i] and segment[j] == segment[last_j]
            if ladder.step == step and i > last_i and 0 <= short < 3 and long < 6 and unbroken:
                ladder.first.append(i)
                ladder.second.append(j)
                break
        else:
            ladders.append(_Ladder(step, [i], [j]))
    return ladders
