"""Arrays too long to check whole or to keep in memory: each read is checked by itself.

Such an array comes with the checksum of everything before each block of rows. A CRC can be
carried on from any of those, so one call checks any run of blocks.
"""

import os
import zlib
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import repeat
from operator import getitem
from typing import Any

import numpy as np
from numpy.typing import NDArray

BLOCK = 64
_LONG_READ = 1024
"""Blocks. A read of so many is checked only the first time."""


def running_checksums(array: NDArray[Any]) -> NDArray[np.uint32]:
    data, step, sums = array.data.cast("B"), BLOCK * array[:1].nbytes, [0]
    for start in range(0, len(data), step):
        sums.append(zlib.crc32(data[start : start + step], sums[-1]))
    return np.array(sums, np.uint32)


@dataclass(frozen=True)
class BlockArray:
    """Can be indexed by a slice or by rows. It reads the file, since pages that were mapped
    would stay resident.
    """

    descriptor: int
    offset: int
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    checksums: NDArray[np.uint32]
    accepted: Callable[[NDArray[Any]], NDArray[Any]]
    """Is passed what was read, and may refuse it."""
    damaged: Callable[[], Exception]
    _sound: set[tuple[int, int]] = field(default_factory=set)

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: slice | NDArray[np.integer]) -> NDArray[Any]:
        if isinstance(rows, slice):
            return self._runs(*np.array(rows.indices(len(self))[:2])[:, None])
        breaks = np.flatnonzero(np.diff(rows) != 1)
        return self._runs(rows[np.append(0, breaks + 1)], rows[np.append(breaks, -1)] + 1)

    def _runs(self, starts: NDArray[np.integer], stops: NDArray[np.integer]) -> NDArray[Any]:
        """The rows from each start to its stop, end to end."""
        width = self.dtype.itemsize * int(np.prod(self.shape[1:]))
        firsts, lasts = starts // BLOCK, -(-stops // BLOCK)
        places = (self.offset + firsts * BLOCK * width).tolist()
        sizes = ((np.minimum(lasts * BLOCK, len(self)) - firsts * BLOCK) * width).tolist()
        # A search reads thousands of runs, so the loops over them are left to `map`.
        read = list(map(os.pread, repeat(self.descriptor), sizes, places))
        extent = (places[0], len(read[0])) if len(read) == 1 else None
        if extent not in self._sound:
            sums = list(map(zlib.crc32, read, self.checksums[firsts].tolist()))
            if sums != self.checksums[lasts].tolist():
                raise self.damaged()
            if extent and extent[1] > _LONG_READ * BLOCK * width:
                self._sound.add(extent)
        edges = (((rows - firsts * BLOCK) * width).tolist() for rows in (starts, stops))
        # A view saves copying a long run, but thousands of them would wake the garbage collector.
        sources: list[Any] = [memoryview(read[0])] if len(read) == 1 else read
        pieces: list[Any] = list(map(getitem, sources, map(slice, *edges)))
        joined = pieces[0] if len(pieces) == 1 else b"".join(pieces)
        return self.accepted(np.frombuffer(joined, self.dtype).reshape(-1, *self.shape[1:]))
