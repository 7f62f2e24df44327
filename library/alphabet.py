"""Residue letters and their numeric codes."""

import numpy as np
from numpy.typing import NDArray

AMINO_ACIDS = "ACDEFGHIKLMNPQRSTVWY"
UNKNOWN = len(AMINO_ACIDS)
LETTERS = AMINO_ACIDS + "X"

# Selenocysteine and pyrrolysine stand in for their parents; B, Z and J name no one residue.
_CODES = np.full(256, UNKNOWN, np.uint8)
_CODES[list((AMINO_ACIDS + "UO").encode())] = [LETTERS.index(a) for a in AMINO_ACIDS + "CK"]


def encode(sequence: str) -> NDArray[np.uint8]:
    """Each residue's index in LETTERS."""
    return _CODES[np.frombuffer(sequence.encode("ascii"), np.uint8)]
