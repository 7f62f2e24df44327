"""The libraries that have names, and where they come from."""

import os
from dataclasses import dataclass
from pathlib import Path

import platformdirs

from foldsearch.library.errors import FoldsearchError
from foldsearch.library.formats.files import StrPath
from foldsearch.library.store import BUNDLED_LIBRARY


@dataclass(frozen=True)
class Release:
    """A classification's files, as paths on its site."""

    site: str
    structures: str
    labels: str
    names: str


def _scope(identity: int) -> Release:
    return Release(
        "https://scop.berkeley.edu",
        f"downloads/pdbstyle/pdbstyle-sel-gs-bib-{identity}-2.08.tgz",
        "downloads/parse/dir.cla.scope.2.08-stable.txt",
        "downloads/parse/dir.des.scope.2.08-stable.txt",
    )


_CATH = "cath/releases/latest-release"
RELEASES = {
    "scope40": _scope(40),
    "scope95": _scope(95),
    "cath-s40": Release(
        "https://download.cathdb.info",
        f"{_CATH}/non-redundant-data-sets/cath-dataset-nonredundant-S40.pdb.tgz",
        f"{_CATH}/cath-classification-data/cath-domain-list.txt",
        f"{_CATH}/cath-classification-data/cath-names.txt",
    ),
}


def downloaded_path(name: str) -> Path:
    return (
        Path(os.environ.get("FOLDSEARCH_DATA") or platformdirs.user_data_dir("foldsearch"))
        / f"{name}.h5"
    )


def _given(library: StrPath | None) -> str:
    return os.fspath(library or os.environ.get("FOLDSEARCH_LIBRARY") or "bundled")


def lasting_name(library: StrPath | None) -> str:
    """What will mean the same library from another folder, and whatever the default is then."""
    given = _given(library)
    return os.path.abspath(given) if os.path.isfile(given) else given


def locate(library: StrPath | None) -> Path:
    """The file that a path or a name stands for. With neither, the default library."""
    given = _given(library)
    if os.path.isfile(given):
        return Path(given)
    if given in RELEASES:
        if not downloaded_path(given).exists():
            raise FoldsearchError(f"{given}: not here yet: run `foldsearch download {given}`")
        return downloaded_path(given)
    return BUNDLED_LIBRARY if given == "bundled" else Path(given)
