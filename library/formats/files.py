"""Opening what users give us: files, gzipped files, standard input, folders and tar archives."""

import gzip
import io
import lzma
import os
import re
import sys
import tarfile
import unicodedata
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO

from foldsearch.library.errors import FoldsearchError

StrPath = str | os.PathLike[str]

STANDARD_INPUT = "-"
LARGEST_FILE = 1 << 30
"""Bytes, once unpacked."""
FASTA_ENDINGS = frozenset({".fasta", ".fa", ".faa", ".fas", ".fsa", ".pep", ".seq"})
FLAT_FILE_ENDINGS = frozenset({".gb", ".gbk", ".gbff", ".genbank", ".gp", ".gpff", ".embl"})
STRUCTURE_ENDINGS = frozenset({".pdb", ".ent", ".atm", ".brk", ".pdb1", ".cif", ".mmcif"})
ALIGNMENT_ENDINGS = frozenset({".a3m", ".a2m", ".sto", ".sth", ".stk", ".stockholm"})
PROTEIN_ENDINGS = FASTA_ENDINGS | FLAT_FILE_ENDINGS | STRUCTURE_ENDINGS | ALIGNMENT_ENDINGS
"""The files that are read from a folder or an archive."""
HDF5_SIGNATURE = b"\x89HDF\r\n\x1a\n"
_COLOUR_CODE = re.compile(r"\x1b\[[\d;]*m")
_GZIP_MAGIC = b"\x1f\x8b"


@dataclass(frozen=True)
class File:
    """A file's content, unpacked."""

    name: str
    """What messages call it."""
    data: bytes

    @property
    def stem(self) -> str:
        return stem(self.name)

    def text(self) -> str:
        """The content, with plain newlines."""
        wrapper = io.TextIOWrapper(io.BytesIO(self.data), "utf-8-sig", errors="replace")
        text = wrapper.read().rstrip("\0\x1a")  # HH-suite and DOS mark a file's end with these.
        if "\0" in text:
            raise self.error("not plain text (a binary file, or text saved as UTF-16, not UTF-8)")
        if not text.strip():
            raise self.error("the file is empty")
        # Text pasted from a page or a terminal brings odd spaces and colour codes.
        return _COLOUR_CODE.sub("", unicodedata.normalize("NFKC", text))

    def error(self, cause: str) -> FoldsearchError:
        return FoldsearchError(f"{self.name}: {cause}")

    @contextmanager
    def blamed(self) -> Iterator[None]:
        """Put the file's name before any error from a parser that is given only its text."""
        try:
            yield
        except FoldsearchError as error:
            named = str(error).startswith(f"{self.name}: ")
            raise (error if named else self.error(str(error))) from None


def stem(name: str) -> str:
    """A file's name without its folders and endings, and with no spaces or control characters."""
    return re.sub(
        r"[\s\x00-\x1f\x7f-\x9f\ud800-\udfff]+", "_", PurePosixPath(_without_gz(name)).stem
    )


def ending(name: str) -> str:
    """A file name's ending in lower case, under any .gz."""
    return PurePosixPath(_without_gz(name)).suffix.lower()


def read_file(path: StrPath) -> File:
    """One file, or standard input for `-`."""
    if path == STANDARD_INPUT:
        return _unpack("standard input", sys.stdin.buffer)
    with naming(os.fspath(path)), open(path, "rb") as stream:
        return _unpack(os.fspath(path), stream)


def walk(path: StrPath, endings: frozenset[str]) -> Iterator[tuple[str, Callable[[], File]]]:
    """The name of each file in a folder or tar archive that has one of the endings, and a
    function that reads it, to be called before the walk goes on. Any other path is one file.
    """

    def wanted(name: str) -> bool:
        # macOS adds a hidden ._name beside each file that it archives.
        hidden = any(part.startswith(".") and part != ".." for part in PurePosixPath(name).parts)
        return ending(name) in endings and not hidden

    name = os.fspath(path)
    if os.path.isdir(name):
        for file in sorted(Path(name).rglob("*")):
            if wanted(file.relative_to(name).as_posix()) and (file.is_file() or not file.exists()):
                yield str(file), partial(read_file, file)
    elif _is_archive(name):
        with naming(name), tarfile.open(name) as archive:
            for member in archive:
                if (
                    member.isfile()
                    and wanted(member.name)
                    and (stream := archive.extractfile(member))
                ):
                    inner = f"{name}/{member.name}"
                    yield inner, partial(_unpack, inner, stream)
            # tarfile takes a cut at a member's boundary for the archive's end.
            if not archive.fileobj.read(1):
                raise FoldsearchError(f"{name}: the archive is cut short")
    else:
        yield name, partial(read_file, path)


def is_hdf5(path: StrPath) -> bool:
    if not os.path.isfile(path):
        return False
    with naming(os.fspath(path)), open(path, "rb") as file:
        return file.read(len(HDF5_SIGNATURE)) == HDF5_SIGNATURE


def _is_archive(name: str) -> bool:
    with naming(name):
        return os.path.isfile(name) and (
            ".tar" in Path(name).suffixes[-2:] or tarfile.is_tarfile(name)
        )


def _without_gz(name: str) -> str:
    name = name.replace(os.sep, "/")
    return name[:-3] if name.lower().endswith(".gz") else name


def _unpack(name: str, stream: IO[bytes]) -> File:
    with naming(name):
        data = _read_to_limit(name, stream)
        if data.startswith(_GZIP_MAGIC):
            data = _read_to_limit(name, gzip.GzipFile(fileobj=io.BytesIO(data)))
    return File(name, data)


def _read_to_limit(name: str, stream: IO[bytes] | gzip.GzipFile) -> bytes:
    data = bytearray()
    while piece := stream.read(1 << 20):
        data += piece
        if len(data) > LARGEST_FILE:
            raise FoldsearchError(f"{name}: over the limit of {LARGEST_FILE >> 30} GiB a file")
    return bytes(data)


@contextmanager
def naming(name: str) -> Iterator[None]:
    """Turn a failure to read or write into one line that names the file."""
    try:
        yield
    except (EOFError, zlib.error, lzma.LZMAError, gzip.BadGzipFile, tarfile.TarError) as error:
        raise FoldsearchError(f"{name}: the packed data is damaged or cut short") from error
    except BrokenPipeError:
        raise  # The reader has seen enough; that is no error.
    except OSError as error:
        raise FoldsearchError(f"{name}: {(error.strerror or str(error)).lower()}") from error
