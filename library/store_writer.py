"""Writes a library, a template at a time. docs/library-format.md describes each array."""

import json
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from foldsearch.library.bundle import Bundle
from foldsearch.library.formats.files import naming
from foldsearch.library.hdf5 import writing
from foldsearch.library.protein import NO_NUMBER, Atoms
from foldsearch.library.store import KIND
from foldsearch.library.template import Template, compress_profile

_COMPACT_GRID = 8
"""A compact library rounds coordinates to this fraction of an ångström, which compresses well."""
_NO_ATOMS = Atoms(np.empty(0, np.int32), np.empty(0, str), np.empty((0, 3), np.float32))
_NO_PROFILE = np.empty((0, 20), np.uint8)
_COUNTED = {
    "residues/letters": "templates",
    "domains/signature": "domains",
    "atoms/residue": "atoms",
    "alignment_profiles/frequencies": "alignment_profiles",
} | {
    f"templates/{text}/utf8": f"templates/{text}"
    for text in ("name", "description", "sccs", "chain")
}
"""The arrays whose parts' lengths are kept, and the group whose `offsets` keeps them."""


class _Spool:
    """An array that grows on disk."""

    def __init__(self, file: IO[bytes], first: NDArray[Any]) -> None:
        self._file, self._empty = file, first[:0]

    def append(self, rows: NDArray[Any]) -> None:
        self._file.write(rows.astype(self._empty.dtype, copy=False).tobytes())

    def array(self) -> NDArray[Any]:
        if not self._file.tell():
            return self._empty
        self._file.flush()
        mapped = np.memmap(self._file, self._empty.dtype, "r")
        return np.asarray(mapped).reshape(-1, *self._empty.shape[1:])

    def close(self) -> None:
        self._file.close()


def write_library(
    path: Path,
    templates: Iterable[Template],
    class_names: Mapping[str, str],
    bundle: Bundle,
    *,
    compact: bool = False,
) -> None:
    """A compact library is compressed, and leaves out profiles and all atoms but C-alpha."""
    spools: dict[str, _Spool] = {}
    lengths: dict[str, list[int]] = {name: [0] for name in _COUNTED}
    stand_ins = compress_profile(bundle.trees.letter_profiles)
    with naming(str(path)), ExitStack() as files:
        for template in templates:
            for name, rows in _arrays(template, stand_ins, compact):
                if name not in spools:
                    # Beside the library, since the usual temporary folder may be in memory.
                    file = files.enter_context(TemporaryFile(dir=path.resolve().parent))
                    spools[name] = _Spool(file, rows)
                spools[name].append(rows)
                if name in lengths:
                    lengths[name].append(len(rows))

        offsets = {
            _COUNTED[name]: np.cumsum(each, dtype=np.int64) for name, each in lengths.items()
        }
        with writing(path, KIND) as writer:
            bundle.write(writer)
            writer.text("class_names", json.dumps(dict(class_names)))
            for group, each in offsets.items():
                writer.array(f"{group}/offsets", each)
            for name, spool in spools.items():
                # The vectors would hardly shrink, and every search would wait for them.
                shrinks = name.startswith("residues/") and name != "residues/vectors"
                writer.array(name, spool.array(), compressed=compact and shrinks)
                spool.close()


def _arrays(
    template: Template, stand_ins: NDArray[np.uint8], compact: bool
) -> Iterator[tuple[str, NDArray[Any]]]:
    protein, residues = template.protein, dict(vars(template.residues))
    residues["number"] = np.full(len(protein), NO_NUMBER, np.int32)
    if protein.numbers is not None:
        residues["number"][:] = protein.numbers
    residues["insertion"] = _bytes(protein.insertions or " " * len(protein))
    if compact:
        residues["positions"] = np.round(residues["positions"] * _COMPACT_GRID) / _COMPACT_GRID
    elif template.profile is None:
        residues["profile"] = stand_ins[template.residues.environments]
    else:
        residues["profile"] = template.profile
    yield from ((f"residues/{name}", rows) for name, rows in residues.items())

    yield "domains/signature", template.signatures
    yield "templates/largest_domain", template.largest_domain
    yield "templates/inferred", np.array([protein.inferred], np.uint8)
    for text in ("name", "description", "sccs", "chain"):
        yield f"templates/{text}/utf8", _bytes(getattr(protein, text))

    # What a rebuild needs and no search reads. A bare trace is in `residues/positions`.
    atoms = protein.atoms
    if compact or atoms is None or (atoms.name == "CA").all():
        atoms = _NO_ATOMS
    yield "atoms/residue", atoms.residue
    yield "atoms/name", atoms.name.astype("S4")
    yield "atoms/position", atoms.position
    profile = None if compact else protein.profile
    frequencies = _NO_PROFILE if profile is None else compress_profile(profile)
    yield "alignment_profiles/frequencies", frequencies


def _bytes(text: str) -> NDArray[np.uint8]:
    return np.frombuffer(text.encode(errors="replace"), np.uint8)
