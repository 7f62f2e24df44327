"""The library file: flat arrays of all templates' residues, and the bundle that made them.

docs/library-format.md describes each array.
"""

import json
from collections.abc import Iterator, Sequence
from dataclasses import fields, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from foldsearch.library.bundle import DATA, Bundle
from foldsearch.library.errors import FoldsearchError
from foldsearch.library.evdtree.environment import Detail
from foldsearch.library.formats.files import StrPath
from foldsearch.library.hdf5 import Reader
from foldsearch.library.labels import class_name
from foldsearch.library.protein import Atoms, Protein
from foldsearch.library.signatures import Signatures
from foldsearch.library.template import (
    Residues,
    Template,
    Templates,
    expand_profile,
)

BUNDLED_LIBRARY = DATA / "library.h5"
KIND = "library"


class Library(Templates):
    """A library on disk. Arrays are mapped into memory, and checked, when first used."""

    def __init__(self, path: StrPath = BUNDLED_LIBRARY) -> None:
        self.path = Path(path)
        self._lasting_path = None if self.path == BUNDLED_LIBRARY else self.path.absolute()
        self._file = Reader(path, KIND)
        self.version = self._file.version
        super().__init__(self._file.array("templates/offsets"))
        self.names, self.descriptions, self.codes, self._chains = (
            _Texts(self._file, f"templates/{column}")
            for column in ("name", "description", "sccs", "chain")
        )

    def __iter__(self) -> Iterator[Template]:
        return map(self.template, range(len(self)))

    def __reduce__(self) -> tuple[Any, ...]:
        """A cluster's worker opens the file for itself."""
        return _reopened, (self._lasting_path, self.fingerprint)

    @cached_property
    def bundle(self) -> Bundle:
        return Bundle.read(self._file)

    @cached_property
    def residues(self) -> Residues:
        """In a large library, the arrays can only be indexed, by a slice or by rows."""
        limits = {"environments": len(self.bundle.trees.profiles)}
        columns = [
            self._file.column(f"residues/{field.name}", limits.get(field.name))
            for field in fields(Residues)
        ]
        residues = Residues(*columns)
        # The kernels don't check their indices.
        if (
            {len(column) for column in columns} != {self.offsets[-1]}
            or self.offsets[0] != 0
            or (self.lengths < 1).any()
            or (residues.vectors.shape[1:], residues.positions.shape[1:]) != ((16,), (3,))
        ):
            raise self._file.damaged()
        return residues

    @property
    def profiles(self) -> NDArray[np.uint8] | None:
        return self._file.column("residues/profile") if "residues/profile" in self._file else None

    @cached_property
    def signatures(self) -> tuple[Signatures, NDArray[np.int64]]:
        signatures, offsets = (self._file.array(f"domains/{n}") for n in ("signature", "offsets"))
        width = len(self.bundle.whitening["centre"]) // 8
        if (
            offsets.shape != self.offsets.shape
            or offsets[0] != 0
            or (np.diff(offsets) < 1).any()
            or signatures.shape != (offsets[-1], width)
            or signatures.dtype != np.uint8
        ):
            raise self._file.damaged()
        return signatures, offsets

    @property
    def largest_domain(self) -> NDArray[np.int64]:
        return self._file.array("templates/largest_domain")

    @property
    def fingerprint(self) -> str:
        """The same for libraries with the same content."""
        return self._file.fingerprint

    @property
    def inferred(self) -> NDArray[np.uint8]:
        """(T): 1 where a template's class code was taken from a close match."""
        return self._file.array("templates/inferred")

    @cached_property
    def class_names(self) -> dict[str, str]:
        return dict(json.loads(self._file.text("class_names")))

    def describe(self, index: int) -> str:
        return class_name(self.codes[index], self.class_names) or self.descriptions[index]

    def find(self, name: str) -> int:
        if name not in self._places:
            raise FoldsearchError(f"{name}: no such file, and no such template in {self.path}")
        return self._places[name]

    @cached_property
    def _places(self) -> dict[str, int]:
        return {name: place for place, name in enumerate(self.names)}

    def protein(self, index: int, *, all_atoms: bool = True) -> Protein:
        span = self.span(index)
        residues = self.residues[span]
        protein = Protein(
            self.names[index],
            residues.letters.tobytes().decode(),
            self.descriptions[index],
            self.codes[index],
            bool(self.inferred[index]),
        )
        if all_atoms and len(profile := self._ragged("alignment_profiles", "frequencies", index)):
            protein = replace(protein, profile=expand_profile(profile))
        seen = np.flatnonzero(residues.detail != Detail.SEQUENCE).astype(np.int32)
        if not len(seen):
            return protein
        atoms = Atoms(seen, np.full(len(seen), "CA"), residues.positions[seen])
        if all_atoms and len(owners := self._ragged("atoms", "residue", index)):
            names, positions = (self._ragged("atoms", part, index) for part in ("name", "position"))
            atoms = Atoms(owners, names.astype(str), positions)
        return replace(
            protein,
            atoms=atoms,
            chain=self._chains[index],
            numbers=self._file.column("residues/number")[span],
            insertions=self._file.column("residues/insertion")[span].tobytes().decode(),
        )

    def template(self, index: int) -> Template:
        span, profiles = self.span(index), self.profiles
        profile, (signatures, starts) = (
            None if profiles is None else profiles[span],
            self.signatures,
        )
        own = signatures[starts[index] : starts[index + 1]]
        return Template(self.protein(index), self.residues[span], profile, own)

    def verify(self) -> None:
        """Check every array, not only those that a search reads."""
        self._file.verify()
        _ = self.residues, self.signatures, self.class_names

    def _ragged(self, group: str, name: str, index: int) -> NDArray[Any]:
        start, end = self._file.array(f"{group}/offsets")[index : index + 2]
        return self._file.column(f"{group}/{name}")[start:end]


def _reopened(path: Path | None, fingerprint: str) -> Library:
    library = Library(path or BUNDLED_LIBRARY)
    if library.fingerprint != fingerprint:
        raise FoldsearchError(f"{library.path}: a worker has another library under this name")
    return library


class _Texts(Sequence[str]):
    """A column of text that is decoded a row at a time."""

    def __init__(self, file: Reader, name: str) -> None:
        self._offsets, self._bytes = file.array(f"{name}/offsets"), file.column(f"{name}/utf8")

    def __len__(self) -> int:
        return len(self._offsets) - 1

    def __getitem__(self, index: int) -> str:  # type: ignore[override]
        index = range(len(self))[index]
        return self._bytes[self._offsets[index] : self._offsets[index + 1]].tobytes().decode()
