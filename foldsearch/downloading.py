"""Fetches a classification's official files, resumably, and indexes them."""

import http.client
import shutil
import urllib.error
import urllib.request
from pathlib import Path

from foldsearch.catalogue import RELEASES, downloaded_path
from foldsearch.indexing import index, sole_writer
from foldsearch.library.errors import FoldsearchError
from foldsearch.library.formats.files import naming
from foldsearch.library.inputs import OnError, stop
from foldsearch.library.outputs import check_new
from foldsearch.library.store import Library
from foldsearch.progress import progress

_PIECE = 1 << 20
_PATIENCE = 60


def download(
    name: str,
    *,
    mirror: str | None = None,
    force: bool = False,
    threads: int | None = None,
    on_error: OnError = stop,
) -> Library:
    """Make the named library. The fetched files are kept until it is whole."""
    if name not in RELEASES:
        raise FoldsearchError(f"{name}: no such library: choose from {', '.join(RELEASES)}")
    release, path = RELEASES[name], downloaded_path(name)
    check_new(path, force=force)
    folder = path.with_suffix(".download")
    with naming(str(folder)):
        path.parent.mkdir(parents=True, exist_ok=True)
    with sole_writer(folder, may_exist=True):
        folder.mkdir(exist_ok=True)
        site = (mirror or release.site).rstrip("/")
        labels, names, structures = (
            _fetch(f"{site}/{file}", folder)
            for file in (release.labels, release.names, release.structures)
        )
        library = index(
            structures,
            path,
            labels=labels,
            names=names,
            force=force,
            threads=threads,
            on_error=on_error,
        )
        shutil.rmtree(folder)
    return library


def _fetch(url: str, folder: Path) -> Path:
    target = folder / url.rpartition("/")[2]
    if not target.exists():
        try:
            _resume(url, partial := target.with_name(f"{target.name}.part"))
        except (OSError, ValueError, http.client.HTTPException) as error:
            raise FoldsearchError(f"{url}: {error}: run the command again to resume") from error
        partial.replace(target)
    return target


def _resume(url: str, partial: Path) -> None:
    version = partial.with_suffix(".version")
    headers = {"User-Agent": "foldsearch"}
    if partial.exists() and version.exists() and partial.stat().st_size > 1:
        # One byte is asked for again, since a server refuses a range that starts at the end.
        # If the file has changed meanwhile, the server sends all of the new one.
        headers |= {
            "Range": f"bytes={partial.stat().st_size - 1}-",
            "If-Range": version.read_text(),
        }
    with urllib.request.urlopen(
        urllib.request.Request(url, headers=headers), timeout=_PATIENCE
    ) as response:
        kept = (
            partial.stat().st_size - 1 if response.status == http.HTTPStatus.PARTIAL_CONTENT else 0
        )
        coming = int(response.headers.get("Content-Length", 0))
        with partial.open("ab") as file:
            file.truncate(kept)
            version.write_text(
                response.headers.get("ETag") or response.headers.get("Last-Modified") or '""'
            )
            pieces = iter(lambda: response.read(_PIECE), b"")
            file.writelines(progress(pieces, partial.stem, "MiB", -(-coming // _PIECE) or None))
    if partial.stat().st_size < kept + coming:
        raise OSError("the connection broke")
