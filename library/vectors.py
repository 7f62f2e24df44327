"""Residue vectors at four bits a number, as a library keeps them."""

import numpy as np
from numpy.typing import NDArray

DIMENSIONS = 32
# The best step for 16 even levels on a Gaussian is 0.335 of its spread.
STEP = 0.335 / DIMENSIONS**0.5
MIDDLE = 7.5

_VALUES = ((np.stack([np.arange(256) & 15, np.arange(256) >> 4], 1) - MIDDLE) * STEP).astype("f4")


def compress(vectors: NDArray[np.float32]) -> NDArray[np.uint8]:
    """(N, 32) unit vectors as (N, 16) bytes; the low half of a byte is the even number."""
    levels = np.rint(vectors / STEP + MIDDLE).clip(0, 15).astype(np.uint8)
    return levels[:, 0::2] | levels[:, 1::2] << 4


def expand(packed: NDArray[np.uint8]) -> NDArray[np.float32]:
    """The (N, 32) vectors that (N, 16) bytes stand for."""
    return _VALUES.view(np.uint64).take(packed).view(np.float32)
