"""Published substitution matrices."""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from foldsearch.library.alphabet import AMINO_ACIDS, LETTERS
from foldsearch.library.errors import FoldsearchError


@cache
def substitution_matrix(name: str, letters: str = LETTERS) -> NDArray[np.float32]:
    """One of Biopython's, in its own units. If it lacks X, that scores 0."""
    from Bio.Align import substitution_matrices  # Slow to import, and not in a default search.

    names = substitution_matrices.load()
    if name.upper() not in names:
        raise FoldsearchError(f"no matrix is called {name}: choose from {', '.join(names)}")
    matrix = substitution_matrices.load(name.upper())
    if not set(AMINO_ACIDS) <= set(matrix.alphabet):
        raise FoldsearchError(f"{name} is not a matrix of amino acids")
    return np.array([[matrix.get((a, b), 0) for b in letters] for a in letters], np.float32)
