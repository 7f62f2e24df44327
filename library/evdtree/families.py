"""Families of aligned structures, and the substitutions that they show."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from pathlib import PurePosixPath

import numpy as np
from numpy.typing import NDArray

from foldsearch.library.descriptors.side_chains import bridged_cysteines
from foldsearch.library.descriptors.surface import relative_area, surface
from foldsearch.library.errors import FoldsearchError
from foldsearch.library.evdtree.environment import (
    NO_TYPE,
    TYPES,
    Detail,
    Environments,
    residue_types,
)
from foldsearch.library.evdtree.learning import Examples
from foldsearch.library.evdtree.settings import Settings
from foldsearch.library.formats import msa, structure
from foldsearch.library.formats.domains import Segment
from foldsearch.library.formats.files import STRUCTURE_ENDINGS, File, StrPath, ending, walk
from foldsearch.library.geometry import superposed
from foldsearch.library.inputs import match_residues, placed_on
from foldsearch.library.protein import BACKBONE, Atoms, Protein

_ATOMS_AT = {Detail.BACKBONE: BACKBONE, Detail.TRACE: ("CA",)}


@dataclass(frozen=True)
class Member:
    protein: Protein
    """With the sequence of its row in the alignment."""
    columns: NDArray[np.int64]
    """(L): each residue's column."""
    interface: NDArray[np.float32]
    """(L): the points of accessibility that other chains and domains take from each residue."""

    def pairs_with(self, other: "Member") -> NDArray[np.int32]:
        """(n, 2): the positions that share a column."""
        _, *positions = np.intersect1d(self.columns, other.columns, return_indices=True)
        return np.column_stack(positions).astype(np.int32)

    def identity(self, other: "Member") -> float:
        """In per cent of the aligned pairs."""
        ours, theirs = self.pairs_with(other).T
        same = self.protein.codes[ours] == other.protein.codes[theirs]
        return float(100 * same.sum() / max(1, len(same)))


@dataclass(frozen=True)
class Family:
    name: str
    members: list[Member]


def read_families(
    path: StrPath,
    domains: Mapping[str, Sequence[Sequence[Segment]]] | None = None,
    wanted: Callable[[str], bool] = bool,
) -> list[Family]:
    """Each alignment under a folder or in an archive, with the structures that lie beside it."""
    alignments: list[File] = []
    structures: dict[PurePosixPath, dict[str, File]] = defaultdict(dict)
    for name, read in walk(path, msa.ENDINGS | STRUCTURE_ENDINGS):
        file = read()
        if ending(name) in STRUCTURE_ENDINGS:
            structures[PurePosixPath(name).parent][file.stem.lower()] = file
        else:
            alignments.append(file)
    if not alignments:
        raise FoldsearchError(f"{path}: holds no alignment (PIR, Stockholm or aligned FASTA)")
    return [
        Family(
            file.stem,
            list(_members(file, structures[PurePosixPath(file.name).parent], domains or {})),
        )
        for file in sorted(alignments, key=lambda file: file.name)
        if wanted(file.stem)
    ]


def _members(
    alignment: File, beside: Mapping[str, File], domains: Mapping[str, Sequence[Sequence[Segment]]]
) -> Iterator[Member]:
    for name, row in msa.read_rows(alignment):
        file = beside.get(name.lower()) or beside.get(PurePosixPath(name).stem.lower())
        if file is None:
            raise alignment.error(f"no structure file named {name} lies beside it")
        with file.blamed():
            chains = structure.read_chains(file.text(), name)
        chains = [chain for chain in chains if chain.atoms]
        if not chains:
            raise file.error("a predicted model with no confident residue")
        whole, bare = _joined(chains), Protein(name, row.replace("-", ""))
        protein = placed_on(bare, whole)
        if protein is None:
            raise alignment.error(f"the row of {name} is not the sequence of {file.name}")
        labelled = domains.get(name.lower()) or domains.get(name[:4].lower(), ())
        places, interface = match_residues(bare, whole), np.zeros(len(bare), np.float32)
        interface[places[places >= 0]] = _interface(whole, _parts(chains, labelled))[places >= 0]
        yield Member(protein, np.flatnonzero(np.array(list(row)) != "-"), interface)


def _joined(chains: Sequence[Protein]) -> Protein:
    starts = np.cumsum([0, *map(len, chains)], dtype=np.int32)
    parts = [
        (chain.atoms.residue + start, chain.atoms.name, chain.atoms.position, chain.numbers)
        for chain, start in zip(chains, starts, strict=False)
        if chain.atoms
    ]
    *atoms, numbers = map(np.concatenate, zip(*parts, strict=True))
    return replace(
        chains[0],
        sequence="".join(chain.sequence for chain in chains),
        atoms=Atoms(*atoms),
        numbers=numbers,
        insertions="".join(chain.insertions for chain in chains),
    )


def _parts(chains: Sequence[Protein], domains: Sequence[Sequence[Segment]]) -> NDArray[np.int64]:
    """A number for each residue that differs between chains, and between domains."""
    parts = []
    for number, chain in enumerate(chains):
        parts.append(np.full(len(chain), number * (len(domains) + 1)))
        for domain, segments in enumerate(domains, 1):
            inside = np.any([segment.covers(chain) for segment in segments], axis=0)
            parts[-1][inside] = number * (len(domains) + 1) + domain
    return np.concatenate(parts)


def _interface(whole: Protein, parts: NDArray[np.int64]) -> NDArray[np.float32]:
    assert whole.atoms is not None
    lost = np.zeros(len(whole.atoms.name))
    if len(np.unique(parts)) > 1:
        for part in np.unique(parts):
            inside = parts[whole.atoms.residue] == part
            lost[inside] = surface(whole.atoms.select(inside)).accessible
        lost -= surface(whole.atoms).accessible
    return 100 * relative_area(np.bincount(whole.atoms.residue, lost, len(whole)), whole.codes)


def stripped(protein: Protein, detail: Detail) -> Protein:
    """The protein as it would be if no more than this were known of it."""
    if detail is Detail.ATOMS or protein.atoms is None:
        return protein
    if detail is Detail.SEQUENCE:
        return Protein(protein.name, protein.sequence)
    return replace(
        protein, atoms=protein.atoms.select(np.isin(protein.atoms.name, _ATOMS_AT[detail]))
    )


def substitutions(
    family: Family,
    number: int,
    describe: Callable[[Protein], Mapping[Detail, Environments]],
    settings: Settings,
) -> Examples:
    """The family's substitutions that pass the filters, once at each level of detail."""
    members = family.members
    types = [residue_types(m.protein.codes, bridged_cysteines(m.protein)) for m in members]
    counts, weights = ([np.zeros((len(m.protein), len(TYPES))) for m in members] for _ in range(2))
    residues = sum(len(member.protein) for member in members)
    for (a, first), (b, second) in combinations(enumerate(members), 2):
        identity = first.identity(second)
        if identity > settings.highest_identity:
            continue
        i, j = _superposing_pairs(first, second, settings.farthest).T
        inside = np.maximum(first.interface[i], second.interface[j]) <= settings.interface_change
        usable = inside & (types[a][i] != NO_TYPE) & (types[b][j] != NO_TYPE)
        weight = 1 / residues if settings.family_weight else 1.0
        weight *= 25 / max(25, identity) if settings.identity_weight else 1.0
        for native, rows, seen in ((a, i, types[b][j]), (b, j, types[a][i])):
            counts[native][rows[usable], seen[usable]] += 1
            weights[native][rows[usable], seen[usable]] += weight

    parts = []
    for member, count, weight_of in zip(members, counts, weights, strict=True):
        for detail, found in describe(member.protein).items():
            every = Examples(
                found.types,
                found.detail,
                found.values,
                count,
                weight_of,
                np.full(len(count), number),
            )
            parts.append(every[count.any(axis=1) & (found.detail == detail)])
    return Examples.joined(parts)


def _superposing_pairs(first: Member, second: Member, farthest: float) -> NDArray[np.int32]:
    pairs = first.pairs_with(second)
    moved, fixed = first.protein.trace[pairs[:, 0]], second.protein.trace[pairs[:, 1]]
    seen = np.isfinite(moved + fixed)[:, 0]
    if seen.sum() < 3:
        return pairs[:0]
    apart = np.linalg.norm(superposed(moved[seen], fixed[seen]) - fixed[seen], axis=1)
    return pairs[seen][apart < farthest]
