"""Aligns one query to templates, with all that is known of both."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from foldsearch.features.aligner import Alignment, Gaps, align
from foldsearch.features.distances import MapScores
from foldsearch.features.posterior import posterior
from foldsearch.library.bundle import Bundle
from foldsearch.library.domains import LONGEST_DOMAIN
from foldsearch.library.encoder import template_gaps
from foldsearch.library.model import Query
from foldsearch.library.network import Layers
from foldsearch.library.template import Residues
from foldsearch.library.vectors import expand

_LEAST_IN_A_DOMAIN = 15
_LEAST_LOCAL = 0.1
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

    def scores(
        self, residues: Residues, spans: Iterable[slice] = (slice(None),)
    ) -> Iterator[tuple[NDArray[np.float32], Gaps]]:
        """For each template among the residues: the log-odds of each cell, from the learned
        vectors and EvDTree, and the gap costs.
        """
        template_side = np.hstack([expand(residues.vectors), self._profiles[residues.environments]])
        by_structure = template_gaps(
            Layers(self.bundle.encoder),
            residues.secondary,
            residues.accessibility / np.float32(100),
        )
        scale = np.float32(self.bundle.weights.align_gaps)
        on_query, on_template, extension = (
            scale * costs for costs in (self.query.encoding.gaps.clip(0), *by_structure)
        )
        for span in spans:
            yield (
                self._query_side @ template_side[span].T,
                Gaps(on_query, on_template[span], float(extension)),
            )

    def focus(self, template: Residues) -> NDArray[np.int64]:
        """The template's residues, less any domains that the query has nothing to do with."""
        if not template.domain.any():
            return np.arange(len(template.domain))
        cells, gaps = next(self.scores(template))
        pairs = align(cells, gaps)[1]
        reached = pairs[:, 1] if len(pairs) else cells.max(axis=0).argmax(keepdims=True)
        counts = np.bincount(template.domain[reached], minlength=template.domain.max() + 1)
        return np.flatnonzero((counts >= min(_LEAST_IN_A_DOMAIN, counts.max()))[template.domain])

    def thread(self, template: Residues, *, end_to_end: bool = False) -> Threading:
        """The alignment with the most right pairs expected, found twice: the second time, cells
        gain or lose by how their distances to the first alignment fit the query's map.
        """
        whole = end_to_end and len(template.domain) <= 2 * LONGEST_DOMAIN
        rows = np.arange(len(template.domain)) if whole else self.focus(template)
        template = template[rows]
        cells, gaps = next(self.scores(template))
        first = posterior(cells, gaps, end_to_end=end_to_end).most_accurate(0.2)
        self.map.add_support(cells, first, template.positions, self.bundle.weights.align_map)
        final = posterior(cells, gaps, end_to_end=end_to_end)
        pairs = final.most_accurate(0 if end_to_end else min(_LEAST_LOCAL, final.pairs.max() / 2))
        i, j = pairs.T
        return Threading(np.column_stack([i, rows[j]]).astype(np.int32), final.pairs[i, j])

    @cached_property
    def _query_side(self) -> NDArray[np.float32]:
        encoding, weights = self.query.encoding, self.bundle.weights
        letters = np.eye(self._profiles.shape[1] - 1)[self.query.protein.codes]
        parts = [
            weights.align_learned * encoding.aligning,
            weights.align_evdtree * letters,
            weights.align_learned * encoding.offset,
        ]
        return np.hstack(parts, dtype=np.float32)

    @cached_property
    def _profiles(self) -> NDArray[np.float32]:
        """Each environment's scores, and a one that takes up the query's offset."""
        return np.pad(self.bundle.trees.letter_scores, [(0, 0), (0, 1)], constant_values=1)
