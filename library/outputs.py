"""Writing files without losing any: checks beforehand, and a rename once they are whole."""

import os
import sys
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from foldsearch.library.errors import FoldsearchError
from foldsearch.library.formats.files import (
    PROTEIN_ENDINGS,
    STANDARD_INPUT,
    StrPath,
    ending,
    is_hdf5,
)


@contextmanager
def written_whole(path: Path) -> Iterator[Path]:
    """Yield a name to write to, and rename it to `path` if the block succeeds."""
    path = path.resolve()
    partial = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.partial")
    try:
        yield partial
        with partial.open("rb+") as written:
            os.fsync(written.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def check_output(output: StrPath, inputs: Iterable[StrPath | None]) -> None:
    """Refuse, before any work is done, an output that can't be written or that is an input."""
    if os.path.isdir(output):
        raise FoldsearchError(f"{output}: is a folder, not a file")
    if not Path(output).parent.is_dir():
        raise FoldsearchError(f"{output}: there is no folder {Path(output).parent}")
    if os.path.isfile(output) and any(_holds(given, output) for given in inputs if given):
        raise FoldsearchError(f"{output}: is also an input, and would be lost: name another file")


def check_report(output: StrPath | None, inputs: Iterable[StrPath | None]) -> None:
    """As `check_output`, for a file that is replaced without asking, as a library never is."""
    if output is None or os.fspath(output) == STANDARD_INPUT:
        return
    check_output(output, inputs)
    if is_hdf5(output):
        raise FoldsearchError(f"{output}: is a library, and would be lost: name another file")


def is_ordinary_file(output: Path | None) -> bool:
    """Not a device or a pipe, and in a folder where other files can be made."""
    if output is None or os.fspath(output) == STANDARD_INPUT or output.is_symlink():
        return False
    return (output.is_file() or not output.exists()) and os.access(output.parent, os.W_OK)


def check_new(output: StrPath, *, force: bool) -> None:
    if os.path.exists(output) and not force:
        raise FoldsearchError(f"{output}: exists already: give --force to replace it")


def _holds(given: StrPath, file: StrPath) -> bool:
    if given == STANDARD_INPUT:
        with suppress(OSError, ValueError):  # It needn't be a real file.
            return os.path.samestat(os.fstat(sys.stdin.fileno()), os.stat(file))
    if os.path.isdir(given):
        inside = Path(file).resolve().is_relative_to(Path(given).resolve())
        return inside and ending(os.fspath(file)) in PROTEIN_ENDINGS
    return os.path.exists(given) and os.path.samefile(given, file)
