"""The first stage of a search: scan the library, and gather the best templates for the second."""

import numpy as np
from numpy.typing import NDArray

from foldsearch.features.pairs import Candidates
from foldsearch.features.scan import ScanQuery, ScanTemplates, length_scale, scan
from foldsearch.features.threader import Threader
from foldsearch.library.bundle import Bundle
from foldsearch.library.model import Query
from foldsearch.library.template import Templates


class Scanner:
    def __init__(self, library: Templates, bundle: Bundle) -> None:
        self.library = library
        residues = library.residues
        substitutions = np.float32(bundle.weights.scan_evdtree) * bundle.trees.letter_scores
        self._templates = ScanTemplates(
            library.offsets, residues.vectors, residues.environments, substitutions
        )
        # A chain is scaled as its largest domain would be, so that the others don't dilute a hit.
        self._sizes = library.lengths.copy()
        for index in np.flatnonzero(
            np.maximum.reduceat(residues.domain, library.offsets[:-1])
        ).tolist():
            self._sizes[index] = np.bincount(residues.domain[library.span(index)]).max()

    def scores(self, query: Query, threads: int = 1) -> NDArray[np.float32]:
        """(T): every template's local alignment score."""
        return scan(
            ScanQuery(query.encoding.vectors, query.protein.codes), self._templates, threads
        )

    def order(self, scores: NDArray[np.float32]) -> NDArray[np.int64]:
        """The templates from best to worst."""
        return np.argsort(-scores / length_scale(1, self._sizes), kind="stable")

    def gather(
        self, threader: Threader, indices: NDArray[np.int64], scores: NDArray[np.float32]
    ) -> Candidates:
        library, profiles = self.library, self.library.profiles
        spans = [library.span(index) for index in indices]
        parts = [span.start + threader.focus(library.residues[span]) for span in spans]
        rows = np.concatenate(parts)
        offsets = np.cumsum([0, *map(len, parts)])
        return Candidates(
            offsets,
            library.residues[rows],
            None if profiles is None else profiles[rows],
            scores[indices],
        )
