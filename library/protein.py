"""A protein chain: its sequence and whatever is known of its structure."""

import hashlib
import re
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from foldsearch.library.alphabet import encode
from foldsearch.library.errors import FoldsearchError

BACKBONE = ("N", "CA", "C", "O")
HELIX, STRAND, COIL = range(3)
NO_NUMBER = np.iinfo(np.int32).min


@dataclass(frozen=True, eq=False)
class Atoms:
    """The heavy atoms of a chain, in residue order."""

    residue: NDArray[np.int32]
    """(A): each atom's position in the sequence."""
    name: NDArray[np.str_]
    """(A): as in the PDB, such as CA or OG1."""
    position: NDArray[np.float32]
    """(A, 3), in Å."""

    def select(self, which: NDArray[np.bool_]) -> "Atoms":
        return Atoms(self.residue[which], self.name[which], self.position[which])


@dataclass(frozen=True, eq=False)
class Protein:
    """One chain or domain. Without `atoms`, only its sequence is known."""

    name: str
    sequence: str
    description: str = ""
    sccs: str = ""
    """Its class code. That is shown beside a hit, and never used to rank."""
    inferred: bool = False
    """Whether the code comes from a close match, not from the classification itself."""
    atoms: Atoms | None = field(default=None, repr=False)
    chain: str = ""
    """The chain's name in its file."""
    numbers: NDArray[np.int32] | None = field(default=None, repr=False)
    """(L): the author's residue numbers, or NO_NUMBER for residues that the structure lacks."""
    insertions: str = field(default="", repr=False)
    """Beside `numbers`, a letter or a space for each residue."""
    profile: NDArray[np.float32] | None = field(default=None, repr=False)
    """(L, 20): amino-acid frequencies in an alignment of homologues."""

    def __post_init__(self) -> None:
        if not re.fullmatch(r"[A-Z]*", self.sequence):
            raise FoldsearchError(
                f"{self.name}: a Protein's sequence must be capital letters alone"
            )

    def __len__(self) -> int:
        return len(self.sequence)

    @cached_property
    def codes(self) -> NDArray[np.uint8]:
        """(L): each residue's index in the alphabet."""
        return encode(self.sequence)

    @cached_property
    def trace(self) -> NDArray[np.float32]:
        """(L, 3): the C-alpha atoms, NaN where there is none."""
        return self.positions("CA")

    def part(self, residues: NDArray[np.integer]) -> "Protein":
        """The protein that these rising positions make, with its atoms, numbers and profile."""
        atoms = self.atoms and self.atoms.select(np.isin(self.atoms.residue, residues))
        if atoms is not None:
            renumbered = np.searchsorted(residues, atoms.residue).astype(np.int32)
            atoms = replace(atoms, residue=renumbered) if len(renumbered) else None
        return replace(
            self,
            sequence="".join(self.sequence[k] for k in residues),
            atoms=atoms,
            numbers=None if self.numbers is None else self.numbers[residues],
            insertions=self.insertions and "".join(self.insertions[k] for k in residues),
            profile=None if self.profile is None else self.profile[residues],
        )

    def author_range(self, start: int, end: int) -> tuple[str, str] | None:
        """The author's names for the first and last numbered residues from `start` to `end`,
        which are 1-based and inclusive.
        """
        if self.numbers is None or not len(
            numbered := np.flatnonzero(self.numbers[start - 1 : end] != NO_NUMBER)
        ):
            return None
        first, last = (
            f"{self.numbers[k]}{self.insertions[k].strip()}" for k in numbered[[0, -1]] + start - 1
        )
        return first, last

    def digest(self) -> bytes:
        """The same for proteins that would make the same template, whatever they are called."""
        return self._digest

    @cached_property
    def _digest(self) -> bytes:
        atoms = self.atoms and (
            self.atoms.residue,
            self.atoms.name.astype("S4"),
            self.atoms.position,
        )
        arrays = (*(atoms or ()), *(() if self.profile is None else (self.profile,)))
        return hashlib.sha256(
            b"".join([self.sequence.encode(), *(a.tobytes() for a in arrays)])
        ).digest()

    def positions(self, atom_name: str) -> NDArray[np.float32]:
        """(L, 3): the named atom of each residue, NaN where there is none."""
        found = np.full((len(self), 3), np.nan, np.float32)
        if self.atoms is not None:
            named = self.atoms.name == atom_name
            found[self.atoms.residue[named]] = self.atoms.position[named]
        return found
