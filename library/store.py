"""The library file: flat arrays of all templates' residues, and the bundle that made them.

docs/library-format.md describes each array.
"""

import json
from collections.abc import Iterator, Mapping, Sequence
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
from foldsearch.library.hdf5 import Reader, Writer, writing
from foldsearch.library.labels import class_name
from foldsearch.library.protein import NO_NUMBER, Atoms, Protein
from foldsearch.library.template import (
    Residues,
    Template,
    Templates,
    compress_profile,
    expand_profile,
)

BUNDLED_LIBRARY = DATA / "library.h5"
_KIND = "library"
_COMPACT_GRID = 8
"""A compact library rounds coordinates to this fraction of an ångström, which compresses well."""


class Library(Templates):
    """A library on disk. Arrays are mapped into memory, and checked, when first used."""

    def __init__(self, path: StrPath = BUNDLED_LIBRARY) -> None:
        self.path = Path(path)
        self._file = Reader(path, _KIND)
        self.version = self._file.version
        super().__init__(self._file.array("templates/offsets"))
        self.names, self.descriptions, self.codes, self._chains = (
            _Texts(self._file, f"templates/{column}")
            for column in ("name", "description", "sccs", "chain")
        )

    def __iter__(self) -> Iterator[Template]:
        return map(self.template, range(len(self)))

    @cached_property
    def bundle(self) -> Bundle:
        return Bundle.read(self._file)

    @cached_property
    def residues(self) -> Residues:
        columns = [self._file.array(f"residues/{field.name}") for field in fields(Residues)]
        residues = Residues(*columns)
        # The kernels don't check their indices.
        if (
            {len(column) for column in columns} != {self.offsets[-1]}
            or self.offsets[0] != 0
            or (self.lengths < 1).any()
            or (residues.vectors.shape[1:], residues.positions.shape[1:]) != ((16,), (3,))
            or residues.environments.max() >= len(self.bundle.trees.profiles)
        ):
            raise self._file.damaged()
        return residues

    @property
    def profiles(self) -> NDArray[np.uint8] | None:
        return self._file.array("residues/profile") if "residues/profile" in self._file else None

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
            numbers=self._file.array("residues/number")[span],
            insertions=self._file.array("residues/insertion")[span].tobytes().decode(),
        )

    def template(self, index: int) -> Template:
        span, profiles = self.span(index), self.profiles
        return Template(
            self.protein(index), self.residues[span], None if profiles is None else profiles[span]
        )

    def verify(self) -> None:
        """Check every array, not only those that a search reads."""
        for group in ("templates", "residues", "atoms", "alignment_profiles", "bundle"):
            self._file.group(group)
        _ = self.residues, self.class_names

    def _ragged(self, group: str, name: str, index: int) -> NDArray[Any]:
        start, end = self._file.array(f"{group}/offsets")[index : index + 2]
        return self._file.array(f"{group}/{name}")[start:end]


class _Texts(Sequence[str]):
    """A column of text that is decoded a row at a time."""

    def __init__(self, file: Reader, name: str) -> None:
        self._offsets, self._bytes = file.array(f"{name}/offsets"), file.array(f"{name}/utf8")

    def __len__(self) -> int:
        return len(self._offsets) - 1

    def __getitem__(self, index: int) -> str:  # type: ignore[override]
        index = range(len(self))[index]
        return self._bytes[self._offsets[index] : self._offsets[index + 1]].tobytes().decode()


def write_library(
    path: Path,
    templates: Sequence[Template],
    class_names: Mapping[str, str],
    bundle: Bundle,
    *,
    compact: bool = False,
) -> None:
    """A compact library is compressed, and leaves out profiles and all atoms but C-alpha."""
    proteins = [template.protein for template in templates]
    columns = {
        field.name: np.concatenate(
            [getattr(template.residues, field.name) for template in templates]
        )
        for field in fields(Residues)
    }
    columns["number"] = np.concatenate(
        [np.full(len(p), NO_NUMBER, np.int32) if p.numbers is None else p.numbers for p in proteins]
    )
    columns["insertion"] = _bytes("".join(p.insertions or " " * len(p) for p in proteins))
    if compact:
        columns["positions"] = np.round(columns["positions"] * _COMPACT_GRID) / _COMPACT_GRID
    else:
        stand_ins = compress_profile(bundle.trees.letter_profiles)
        columns["profile"] = np.concatenate(
            [
                stand_ins[t.residues.environments] if t.profile is None else t.profile
                for t in templates
            ]
        )

    with writing(path, _KIND) as file:
        bundle.write(file)
        file.text("class_names", json.dumps(dict(class_names)))
        file.array("templates/offsets", _offsets(proteins))
        file.array("templates/inferred", np.array([p.inferred for p in proteins], "u1"))
        for column, texts in {
            "name": [p.name for p in proteins],
            "description": [p.description for p in proteins],
            "sccs": [p.sccs for p in proteins],
            "chain": [p.chain for p in proteins],
        }.items():
            _write_ragged(file, f"templates/{column}", utf8=[_bytes(text) for text in texts])
        for name, array in columns.items():
            file.array(f"residues/{name}", array, compressed=compact)
        _write_sources(
            file, [Protein(p.name, p.sequence) for p in proteins] if compact else proteins
        )


def _write_sources(file: Writer, proteins: Sequence[Protein]) -> None:
    """What a rebuild needs and no search reads. A bare trace is in `residues/positions`."""
    none = Atoms(np.empty(0, np.int32), np.empty(0, str), np.empty((0, 3), np.float32))
    atoms = [p.atoms if p.atoms and (p.atoms.name != "CA").any() else none for p in proteins]
    _write_ragged(
        file,
        "atoms",
        residue=[each.residue for each in atoms],
        name=[each.name.astype("S4") for each in atoms],
        position=[each.position for each in atoms],
    )
    profiles = [np.empty((0, 20), np.float32) if p.profile is None else p.profile for p in proteins]
    _write_ragged(file, "alignment_profiles", frequencies=list(map(compress_profile, profiles)))


def _write_ragged(file: Writer, group: str, **columns: Sequence[NDArray[Any]]) -> None:
    file.array(f"{group}/offsets", _offsets(next(iter(columns.values()))))
    for name, parts in columns.items():
        file.array(f"{group}/{name}", np.concatenate(parts))


def _offsets(parts: Sequence[Any]) -> NDArray[np.int64]:
    return np.cumsum([0, *map(len, parts)], dtype=np.int64)


def _bytes(text: str) -> NDArray[np.uint8]:
    return np.frombuffer(text.encode(errors="replace"), np.uint8)
