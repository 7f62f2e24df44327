"""Aligns one query to templates, with all that is known of both."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from foldsearch.features.aligner import Alignment, Gaps, align, charging_overhangs
from foldsearch.features.copies import Copies, find_copies
from foldsearch.features.distances import MapScores
from foldsearch.features.posterior import posterior
from foldsearch.library.alphabet import LETTERS
from foldsearch.library.bundle import Bundle, Mixture
from foldsearch.library.domains import LONGEST_DOMAIN
from foldsearch.library.encoder import template_gaps
from foldsearch.library.model import Query
from foldsearch.library.network import Layers
from foldsearch.library.template import Residues
from foldsearch.library.vectors import DIMENSIONS, expand

_LEAST_IN_A_DOMAIN = 15
_LEAST_LOCAL = 0.05
"""A local alignment leaves out the pairs that are less likely than this."""


@dataclass(frozen=True)
class Threading:
    """The alignment that users are shown."""

    pairs: Alignment
    confidence: NDArray[np.float32]
    """(n): the probability that each pair is right, if the two proteins share a fold."""


@dataclass(frozen=True)
class Threader:
    query: Query
    bundle: Bundle

    @cached_property
    def map(self) -> MapScores:
        return MapScores.of(self.query.pairs)

    @cached_property
    def copies(self) -> Copies:
        return find_copies(self.query.protein.codes)

    @cached_property
    def _unweighted(self) -> NDArray[np.float32]:
        """(L, 54): what multiplies a template residue's vector, a one, and its EvDTree scores."""
        encoding, letters = self.query.encoding, np.eye(len(LETTERS))[self.query.protein.codes]
        return np.hstack([encoding.aligning, encoding.offset, letters], dtype=np.float32)

    def scores(
        self, residues: Residues, mixture: Mixture, spans: Iterable[slice] = (slice(None),)
    ) -> Iterator[tuple[NDArray[np.float32], Gaps]]:
        """For each template among the residues: the log-odds of each cell, from the learned
        vectors and EvDTree, and the gap costs.
        """
        weights = np.array([mixture.learned, mixture.evdtree], np.float32)
        encoding = self.query.encoding
        ours = self._unweighted * weights.repeat([DIMENSIONS + 1, len(LETTERS)])
        ones, profiles = (
            np.ones((len(residues.vectors), 1), np.float32),
            self.bundle.trees.letter_scores,
        )
        theirs = np.hstack([expand(residues.vectors), ones, profiles[residues.environments]])
        exposure = residues.accessibility / np.float32(100)
        by_structure = template_gaps(Layers(self.bundle.encoder), residues.secondary, exposure)
        on_query, on_template, extension = (
            np.float32(mixture.gaps) * costs for costs in (encoding.gaps.clip(0), *by_structure)
        )
        for span in spans:
            yield ours @ theirs[span].T, Gaps(on_query, on_template[span], float(extension))

    def focus(self, template: Residues) -> NDArray[np.int64]:
        """The template's residues, less any domains that the query has nothing to do with."""
        if not template.domain.any():
            return np.arange(len(template.domain))
        cells, gaps = next(self.scores(template, self.bundle.weights.ranking))
        pairs = align(cells, gaps)[1]
        reached = pairs[:, 1] if len(pairs) else cells.max(axis=0).argmax(keepdims=True)
        counts = np.bincount(template.domain[reached], minlength=template.domain.max() + 1)
        return np.flatnonzero((counts >= min(_LEAST_IN_A_DOMAIN, counts.max()))[template.domain])

    def thread(self, template: Residues, *, end_to_end: bool = False) -> Threading:
        """The alignment with the most right pairs expected, found twice. The second time, cells
        gain or lose by how their distances to the first alignment fit the query's map.
        """
        whole = end_to_end and len(template.domain) <= 2 * LONGEST_DOMAIN
        rows = np.arange(len(template.domain)) if whole else self.focus(template)
        template = template[rows]
        cells, gaps = next(self.scores(template, self.bundle.weights.shown))
        if end_to_end:
            cells, gaps = charging_overhangs(cells, gaps)
        first = posterior(cells, gaps, end_to_end=end_to_end).most_accurate(_LEAST_LOCAL)
        self.map.add_support(cells, first, template.positions, self.bundle.weights.shown.map)
        final = posterior(cells, gaps, end_to_end=end_to_end)
        pairs = final.most_accurate(0 if end_to_end else min(_LEAST_LOCAL, final.pairs.max() / 2))
        i, j = pairs.T
        return Threading(np.column_stack([i, rows[j]]).astype(np.int32), final.pairs[i, j])
