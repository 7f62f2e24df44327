"""Reads the PDB chains in ProMod3's `structure_db.dat`, as Debian's promod3-data ships it."""

import io
import struct
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from foldsearch.library.formats.files import read_file
from foldsearch.library.protein import BACKBONE, Atoms, Protein

_HEADER_END = b"\xff" * 4
_UNITS_AN_ANGSTROM = 100


def read_chains(path: Path) -> list[Protein]:
    """Unbroken stretches of backbone, named like 1AXI_B. One chain may give several."""
    data = read_file(path).data
    stream = io.BytesIO(data)
    stream.seek(data.index(_HEADER_END) + len(_HEADER_END))

    def numbers(layout: str) -> tuple[Any, ...]:
        return struct.unpack(layout, stream.read(struct.calcsize(layout)))

    def word() -> str:
        return stream.read(*numbers("<I")).decode()

    def table(row: np.dtype[Any]) -> NDArray[Any]:
        return np.frombuffer(stream.read(numbers("<Q")[0] * row.itemsize), row)

    entries: list[Any] = [
        (word(), word(), *numbers("<IHH"), numbers("<3f")) for _ in range(*numbers("<Q"))
    ]
    letters = table(np.dtype("u1")).tobytes().decode()
    backbone = table(np.dtype(("<u2", (len(BACKBONE), 3))))
    chains = []
    for entry, chain, start, length, first_number, shift in entries:
        positions = backbone[start : start + length].reshape(-1, 3) / _UNITS_AN_ANGSTROM - shift
        owners = np.arange(length, dtype=np.int32).repeat(len(BACKBONE))
        chains.append(
            Protein(
                f"{entry}_{chain}",
                letters[start : start + length],
                atoms=Atoms(
                    owners, np.tile(np.array(BACKBONE), length), positions.astype(np.float32)
                ),
                chain=chain,
                numbers=np.arange(first_number, first_number + length, dtype=np.int32),
                insertions=" " * length,
            )
        )
    return chains
