"""Keeps each template as it is made, so that an interrupted `index` need not make it again."""

import io
import sqlite3
import threading
import zipfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np

from foldsearch.library.errors import FoldsearchError
from foldsearch.library.protein import Protein
from foldsearch.library.template import Residues, Template


class Journal:
    """Templates by a key that says what they were made from. Several threads may share it."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection, self._lock = connection, threading.Lock()
        connection.execute("PRAGMA synchronous = OFF")
        connection.execute("CREATE TABLE IF NOT EXISTS made (key BLOB PRIMARY KEY, arrays BLOB)")

    def get(self, key: bytes, protein: Protein) -> Template | None:
        with self._lock:
            row = self._connection.execute(
                "SELECT arrays FROM made WHERE key = ?", [key]
            ).fetchone()
        try:
            arrays = dict(np.load(io.BytesIO(row[0]))) if row else None
        except (zipfile.BadZipFile, ValueError):  # A power cut can tear the last few.
            return None
        return (
            None
            if arrays is None
            else Template(protein, profile=arrays.pop("profile"), residues=Residues(**arrays))
        )

    def put(self, key: bytes, template: Template) -> None:
        assert template.profile is not None
        np.savez(arrays := io.BytesIO(), profile=template.profile, **vars(template.residues))
        with self._lock:
            self._connection.execute("REPLACE INTO made VALUES (?, ?)", [key, arrays.getvalue()])


@contextmanager
def journal_for(library: Path) -> Iterator[Journal]:
    """The journal lies beside the library, and is deleted if the block succeeds."""
    path = library.with_name(f".{library.name}.unfinished")
    try:
        with closing(
            sqlite3.connect(path, isolation_level=None, check_same_thread=False)
        ) as connection:
            yield Journal(connection)
    except sqlite3.OperationalError as error:
        raise FoldsearchError(f"{library}: {error}") from error
    except sqlite3.DatabaseError as error:
        path.unlink()
        raise FoldsearchError(
            f"{library}: the record of the last attempt was damaged: run again"
        ) from error
    path.unlink()
