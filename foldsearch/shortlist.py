"""The first stage of a search: scan the library, and gather the best templates for the second."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise
from threading import Thread

import numpy as np
from numpy.typing import NDArray

from foldsearch.features.letters import SIGNIFICANT, LetterSearch, is_hard_to_read
from foldsearch.features.pairs import Candidates, squashed
from foldsearch.features.scan import ScanQuery, ScanTemplates, length_scale, scan
from foldsearch.features.threader import Threader
from foldsearch.library.alphabet import encode
from foldsearch.library.errors import FoldsearchError
from foldsearch.library.model import Model, Query
from foldsearch.library.signatures import agreement, cosines
from foldsearch.library.template import Templates
from foldsearch.library.vectors import DIMENSIONS

PREFILTER_ABOVE = 100_000
"""Templates."""
PASSED = 6000
"""Templates that the prefilter passes: at least these, and as many for each million templates."""
_PASSED_FOR_A_HIT = 10
_SIGNATURE_WEIGHT = 2.5
"""Beside the scan's score, in choosing the shortlist."""
_RESIDUES_AT_ONCE = 4_000_000


class Scanner:
    def __init__(self, library: Templates, model: Model) -> None:
        self.library, self._device = library, model.device
        self._is_cold, bundle = True, model.bundle
        self._substitutions = np.float32(bundle.weights.scan_evdtree) * bundle.trees.letter_scores

    def warm_up(self) -> None:
        """Open the library's arrays and load the kernel in the background, while ESM-2 loads."""
        if self._is_cold:
            self._is_cold = False
            Thread(target=self._load).start()

    def _load(self) -> None:
        with suppress(FoldsearchError):  # The search will meet it again.
            nothing = ScanQuery(np.zeros((1, DIMENSIONS), np.float32), encode("A"))
            scan(nothing, next(self._batches(np.arange(1))))
            signatures, starts = self.library.signatures
            agreement(np.ones(8 * signatures.shape[1], np.float32), signatures, starts[:2])
            _ = self.library.largest_domain, self.library.profiles

    def shortlist(
        self, query: Query, count: int, threads: int = 1, *,
        prefilter: bool = True, letters: LetterSearch | None = None,
    ) -> tuple[NDArray[np.int64], NDArray[np.float32]]:  # fmt: skip
        """The best templates, the best first, and their local alignment scores."""
        library, indices = self.library, np.arange(len(self.library))
        alike = agreement(query.signature, *library.signatures)
        passed = max(PASSED, PASSED * len(library) // 10**6, _PASSED_FOR_A_HIT * count)
        if prefilter and len(library) > PREFILTER_ABOVE:
            indices = np.sort(highest(alike, passed))
        ours = ScanQuery(query.encoding.vectors, query.protein.codes)
        scanned, matched = [], []
        for batch in self._batches(indices):
            scanned.append(scan(ours, batch, threads, self._device))
            if letters and is_hard_to_read(query):
                matched.append(letters.bits(batch, threads, self._device))
        scores = np.concatenate(scanned)
        # A chain is scaled as its largest domain would be, so that the others don't dilute a hit.
        scaled = scores / length_scale(len(query), library.largest_domain[indices])
        promise = squashed(2 * scaled) + _SIGNATURE_WEIGHT * alike[indices]
        if matched:
            bits = np.concatenate(matched)
            promise = promise + np.where(bits > SIGNIFICANT, bits, 0)
        best = highest(promise, count)
        return indices[best], scores[best]

    def gather(
        self, threader: Threader, indices: NDArray[np.int64], scores: NDArray[np.float32]
    ) -> Candidates:
        library, profiles = self.library, self.library.profiles
        parts = [library.rows(index[None]) for index in indices]
        for place in np.flatnonzero(library.largest_domain[indices] < library.lengths[indices]):
            parts[place] = parts[place][threader.focus(library.residues_of(indices[place]))]
        rows = np.concatenate(parts)
        offsets, residues = np.cumsum([0, *map(len, parts)]), library.residues[rows]
        alike = self._cosines(threader.query, indices.repeat(np.diff(offsets)), residues.domain)
        return Candidates(
            offsets, residues, None if profiles is None else profiles[rows], scores, alike
        )

    def _cosines(
        self, query: Query, templates: NDArray[np.int64], domains: NDArray[np.uint16]
    ) -> NDArray[np.float32]:
        """With each candidate's signature, given the template and domain of all their residues."""
        signatures, starts = self.library.signatures
        count, candidates = len(signatures), (np.diff(templates, prepend=-1) != 0).cumsum()
        rows = np.minimum(starts[templates] + domains, starts[templates + 1] - 1)
        # In order of candidate and then of domain, with how many residues each has.
        keys, sizes = np.unique(candidates * count + rows, return_counts=True)
        firsts = np.flatnonzero(np.diff(keys // count, prepend=-1))
        return cosines(query.signature, signatures[keys % count], sizes, firsts)

    def _batches(self, indices: NDArray[np.int64]) -> Iterator[ScanTemplates]:
        """`indices` must rise."""
        library, residues = self.library, self.library.residues
        offsets = np.append(0, library.lengths[indices].cumsum())
        cuts = np.searchsorted(offsets, range(0, offsets[-1], _RESIDUES_AT_ONCE))
        for first, last in pairwise(np.unique([*cuts, len(indices)])):
            start, stop = library.offsets[[indices[first], indices[last - 1] + 1]]
            is_unbroken = stop - start == offsets[last] - offsets[first]
            rows = slice(start, stop) if is_unbroken else library.rows(indices[first:last])
            yield ScanTemplates(
                offsets[first : last + 1] - offsets[first],
                residues.vectors[rows],
                residues.environments[rows],
                self._substitutions,
            )


def highest(values: NDArray[np.floating], count: int) -> NDArray[np.int64]:
    """The places of the highest values, the highest first, and the earliest among equals."""
    places = np.flatnonzero(values >= np.partition(values, -min(count, len(values)))[-count:][0])
    return places[np.argsort(-values[places], kind="stable")[:count]]
