"""A template: a protein, and what a search needs to know of each of its residues."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from foldsearch.library.protein import Protein
from foldsearch.library.signatures import Signatures


@dataclass(frozen=True)
class Residues:
    """N residues, of one template or of many end to end."""

    letters: NDArray[np.uint8]
    """(N): in ASCII."""
    vectors: NDArray[np.uint8]
    """(N, 16): from the encoder, compressed."""
    environments: NDArray[np.uint16]
    """(N): nodes of the EvDTree set."""
    detail: NDArray[np.uint8]
    """(N): how much of the structure is known."""
    secondary: NDArray[np.uint8]
    """(N): HELIX, STRAND or COIL."""
    accessibility: NDArray[np.uint8]
    """(N): in per cent."""
    domain: NDArray[np.uint16]
    """(N): the compact part of its template that each residue is in, counted from 0."""
    positions: NDArray[np.float32]
    """(N, 3): the C-alpha atom, or NaN. A template with no structure has a predicted layout."""

    def __getitem__(self, rows: slice | NDArray[np.integer]) -> "Residues":
        return Residues(*[column[rows] for column in vars(self).values()])


@dataclass(frozen=True)
class Template:
    protein: Protein
    residues: Residues
    profile: NDArray[np.uint8] | None
    """(L, 20): amino-acid frequencies, compressed. A compact library has none."""
    signatures: Signatures
    """Of its domains, in their order."""

    @property
    def largest_domain(self) -> NDArray[np.int64]:
        """(1): how many residues it has."""
        return np.asarray(np.bincount(self.residues.domain).max(keepdims=True))


class Templates(ABC):
    """T templates of N residues in all, as a search reads them."""

    def __init__(self, offsets: NDArray[np.int64]) -> None:
        self.offsets = offsets
        """(T + 1): where each template's residues start."""
        self.lengths = np.diff(offsets)

    def __len__(self) -> int:
        return len(self.lengths)

    def span(self, index: int) -> slice:
        return slice(*self.offsets[index : index + 2].tolist())

    def rows(self, indices: NDArray[np.int64]) -> NDArray[np.int64]:
        """Those of some templates' residues, end to end."""
        lengths = self.lengths[indices]
        ends = lengths.cumsum()
        return np.arange(ends[-1]) + (self.offsets[indices + 1] - ends).repeat(lengths)

    def residues_of(self, index: int) -> Residues:
        return self.residues[self.span(index)]

    @property
    @abstractmethod
    def largest_domain(self) -> NDArray[np.int64]:
        """(T): how many residues it has."""

    @property
    @abstractmethod
    def signatures(self) -> tuple[Signatures, NDArray[np.int64]]:
        """Of all domains; and (T + 1), where each template's start."""

    @property
    @abstractmethod
    def residues(self) -> Residues: ...

    @property
    @abstractmethod
    def profiles(self) -> NDArray[np.uint8] | None:
        """(N, 20), compressed. A compact library has none."""

    @abstractmethod
    def protein(self, index: int, *, all_atoms: bool = True) -> Protein:
        """What a template was made from. Its C-alpha atoms alone are quicker to get."""

    @abstractmethod
    def describe(self, index: int) -> str:
        """What to show beside a template's name: its class in words, or else its own header."""


class OneTemplate(Templates):
    def __init__(self, template: Template, description: str) -> None:
        super().__init__(np.array([0, len(template.protein)]))
        self._template, self._description = template, description

    @property
    def residues(self) -> Residues:
        return self._template.residues

    @property
    def profiles(self) -> NDArray[np.uint8] | None:
        return self._template.profile

    @property
    def largest_domain(self) -> NDArray[np.int64]:
        return self._template.largest_domain

    @property
    def signatures(self) -> tuple[Signatures, NDArray[np.int64]]:
        return self._template.signatures, np.array([0, len(self._template.signatures)])

    def protein(self, index: int, *, all_atoms: bool = True) -> Protein:
        return self._template.protein

    def describe(self, index: int) -> str:
        return self._description


def compress_profile(frequencies: NDArray[np.float32]) -> NDArray[np.uint8]:
    """Square roots, which keep the rare amino acids apart in eight bits."""
    return np.rint(255 * np.sqrt(frequencies)).clip(1).astype(np.uint8)


def expand_profile(compressed: NDArray[np.uint8]) -> NDArray[np.float32]:
    return np.square(compressed / np.float32(255), dtype=np.float32)
