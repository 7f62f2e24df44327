"""Keeps each piece of a long job as it is done, so that an interrupted run need not repeat it."""

import base64
import json
import sqlite3
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from foldsearch.library.errors import FoldsearchError

_ARRAY = "array"


class Journal:
    """Records of arrays and whatever JSON holds, by a key that says what they were made from."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection
        connection.execute("PRAGMA synchronous = OFF")
        connection.execute("CREATE TABLE IF NOT EXISTS done (key BLOB PRIMARY KEY, record BLOB)")

    def get(self, key: bytes) -> Any:
        """None if there is no such record."""
        row = self._connection.execute("SELECT record FROM done WHERE key = ?", [key]).fetchone()
        try:
            return row and json.loads(zlib.decompress(row[0]), object_hook=_with_arrays)
        except zlib.error:  # A power cut can tear the last few.
            return None

    def put(self, key: bytes, record: Any) -> None:
        packed = zlib.compress(json.dumps(record, default=_array_as_json).encode(), 1)
        self._connection.execute("REPLACE INTO done VALUES (?, ?)", [key, packed])

    def is_empty(self) -> bool:
        return self._connection.execute("SELECT 1 FROM done LIMIT 1").fetchone() is None


def _array_as_json(array: Any) -> dict[str, Any]:
    return {_ARRAY: (base64.b64encode(array.tobytes()).decode(), array.dtype.str, array.shape)}


def _with_arrays(record: dict[str, Any]) -> Any:
    if _ARRAY not in record:
        return record
    data, dtype, shape = record[_ARRAY]
    return np.frombuffer(base64.b64decode(data), dtype).reshape(shape)[()]


@contextmanager
def journal_for(output: Path) -> Iterator[Journal]:
    """The journal lies beside the output. It stays only if the block fails with work done."""
    path, is_needless = output.with_name(f".{output.name}.unfinished"), False
    try:
        # An output has one writer, and the file systems of clusters often have no locks.
        address = f"{path.absolute().as_uri()}?nolock=1"
        connection = sqlite3.connect(
            address, uri=True, isolation_level=None, check_same_thread=False
        )
        with closing(connection):
            journal = Journal(connection)
            try:
                yield journal
                is_needless = True
            finally:
                is_needless = is_needless or journal.is_empty()
    except sqlite3.OperationalError as error:
        raise FoldsearchError(f"{output}: {error}") from error
    except sqlite3.DatabaseError as error:
        is_needless = True
        raise FoldsearchError(
            f"{output}: the record of the last attempt was damaged: run again"
        ) from error
    finally:
        if is_needless:
            path.unlink(missing_ok=True)
