"""Our HDF5 files: named arrays with checksums, and nothing that points outside the file."""

import hashlib
import mmap
import os
import weakref
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

from foldsearch.library.blocks import BLOCK, BlockArray, running_checksums
from foldsearch.library.errors import FoldsearchError
from foldsearch.library.formats.files import HDF5_SIGNATURE, StrPath, naming
from foldsearch.library.outputs import written_whole

FORMAT_VERSION = 1
_FILTERS = {h5py.h5z.FILTER_DEFLATE, h5py.h5z.FILTER_SHUFFLE}
_LARGEST_COMPRESSED = 1 << 30
MOST_ROWS = 1 << 24
"""A longer array can be read and checked in blocks."""
_CHECKSUMS = "checksums/"


class Writer:
    def __init__(self, file: h5py.File) -> None:
        self._file = file

    def array(self, name: str, array: NDArray[Any], *, compressed: bool = False) -> None:
        """An array that is not compressed can be read straight from disk, a page at a time."""
        array = np.asarray(array, order="C")
        options = {}
        if compressed and 0 < array.nbytes <= _LARGEST_COMPRESSED:
            chunks = (min(len(array), 1 << 18), *(1 for _ in array.shape[1:]))
            options = {
                "compression": "gzip",
                "compression_opts": 9,
                "shuffle": True,
                "chunks": chunks,
            }
        dataset = self._file.create_dataset(name, data=array, **options)
        dataset.attrs["crc32"] = zlib.crc32(array.data)
        if (
            not options
            and array.ndim
            and len(array) > MOST_ROWS
            and not name.startswith(_CHECKSUMS)
        ):
            self.array(_CHECKSUMS + name, running_checksums(array))

    def text(self, name: str, text: str) -> None:
        self.array(name, np.frombuffer(text.encode(errors="replace"), np.uint8), compressed=True)


@contextmanager
def writing(path: Path, kind: str) -> Iterator[Writer]:
    # From this version on, HDF5 keeps checksums of its own structures.
    with (
        naming(str(path)),
        written_whole(path) as partial,
        partial.open("wb+") as stream,
        h5py.File(stream, "w", libver=("v110", "v110")) as file,
    ):
        file.attrs["format"] = np.bytes_(f"foldsearch {kind}")
        file.attrs["version"] = FORMAT_VERSION
        yield Writer(file)


class Reader:
    """Keeps the file open, so it goes on reading the same one if a writer replaces it."""

    def __init__(self, path: StrPath, kind: str) -> None:
        self.name, self._kind = os.fspath(path), kind
        with naming(self.name):
            stream = open(path, "rb")  # noqa: SIM115
            weakref.finalize(self, stream.close)
            signature = stream.read(len(HDF5_SIGNATURE))
            if signature != HDF5_SIGNATURE:
                raise self.error(f"not a foldsearch {kind}" if signature else "the file is empty")
            self._descriptor = stream.fileno()
            self._bytes = mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ)
        self._arrays: dict[str, NDArray[Any]] = {}
        self._in_blocks: dict[str, BlockArray] = {}
        self._datasets: dict[str, h5py.Dataset] = {}
        with self._checked():
            self._file = h5py.File(stream, "r")
            weakref.finalize(self, self._file.close)
            if not np.array_equal(
                self._file.attrs.get("format", b""), f"foldsearch {kind}".encode()
            ):
                raise self.error(f"an HDF5 file, but not a foldsearch {kind}")
            self.version = int(self._file.attrs["version"])
            if self.version > FORMAT_VERSION:
                raise self.error(f"format {self.version} is from a newer foldsearch: upgrade it")
            links: dict[str, Any] = {}
            self._file.visititems_links(links.__setitem__)
            for name, link in links.items():
                self._admit(name, link)

    def __contains__(self, name: str) -> bool:
        return name in self._datasets

    def array(self, name: str) -> NDArray[Any]:
        """Read-only, and checked on first use."""
        if name not in self._arrays:
            with self._checked():
                dataset = self._datasets[name]
                if (offset := dataset.id.get_offset()) is None:
                    array = np.asarray(dataset[()])
                    array.flags.writeable = False
                else:
                    array = np.frombuffer(self._bytes, dataset.dtype, dataset.size, offset)
                if zlib.crc32(array.data) != dataset.attrs["crc32"]:
                    raise ValueError
                self._arrays[name] = array.reshape(dataset.shape)
        return self._arrays[name]

    def column(self, name: str, below: int | None = None) -> Any:
        """An array, or a `BlockArray` if it is long. It may hold no number from `below` up."""

        def accepted(rows: NDArray[Any]) -> NDArray[Any]:
            if below is not None and rows.max(initial=0) >= below:
                raise self.damaged()
            return rows

        if _CHECKSUMS + name not in self:
            return accepted(self.array(name))
        if name not in self._in_blocks:
            with self._checked():
                dataset, checksums = self._datasets[name], self.array(_CHECKSUMS + name)
                if len(checksums) != -(-len(dataset) // BLOCK) + 1:
                    raise ValueError
                self._in_blocks[name] = BlockArray(
                    self._descriptor, int(dataset.id.get_offset()), dataset.shape, dataset.dtype,
                    checksums, accepted, self.damaged,
                )  # fmt: skip
        return self._in_blocks[name]

    def verify(self) -> None:
        for name in self._datasets:
            if isinstance(column := self.column(name), BlockArray):
                for start in range(0, len(column), 1 << 20):
                    column[start : start + (1 << 20)]

    @cached_property
    def fingerprint(self) -> str:
        """The same for files with the same content."""
        with self._checked():
            sums = sorted((name, int(each.attrs["crc32"])) for name, each in self._datasets.items())
        return hashlib.sha256(repr(sums).encode()).hexdigest()

    def text(self, name: str) -> str:
        return self.array(name).tobytes().decode()

    def group(self, name: str) -> dict[str, NDArray[Any]]:
        inside = (each for each in self._datasets if each.startswith(f"{name}/"))
        return {each.removeprefix(f"{name}/"): self.array(each) for each in inside}

    def error(self, cause: str) -> FoldsearchError:
        return FoldsearchError(f"{self.name}: {cause}")

    def damaged(self) -> FoldsearchError:
        return self.error(f"the {self._kind} is damaged or cut short: copy or build it again")

    def _admit(self, name: str, link: Any) -> None:
        outside = self.error(f"{name} refers to another file or to a plug-in, which is not allowed")
        if not isinstance(link, h5py.HardLink):
            raise outside
        if isinstance(dataset := self._file[name], h5py.Dataset):
            storage = dataset.id.get_create_plist()
            filters = {storage.get_filter(k)[0] for k in range(storage.get_nfilters())}
            if (
                storage.get_external_count()
                or storage.get_layout() == h5py.h5d.VIRTUAL
                or filters - _FILTERS
            ):
                raise outside
            largest = _LARGEST_COMPRESSED if filters else len(self._bytes)
            if dataset.dtype.kind not in "biufS" or dataset.nbytes > largest:
                raise self.damaged()
            self._datasets[name] = dataset

    @contextmanager
    def _checked(self) -> Iterator[None]:
        try:
            yield
        except (OSError, KeyError, ValueError, TypeError, RuntimeError, OverflowError) as error:
            raise self.damaged() from error
