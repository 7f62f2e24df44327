"""One query aligned to each of its candidate templates: what every feature group is given."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from foldsearch.features.aligner import Alignment
from foldsearch.features.scan import length_scale
from foldsearch.features.threader import Threader
from foldsearch.library.alphabet import encode
from foldsearch.library.model import Query
from foldsearch.library.template import Residues, expand_profile

Values = NDArray[np.floating]
"""(C): a number for each candidate."""
Features = dict[str, Values]


@dataclass(frozen=True)
class Candidates:
    """C templates, their residues end to end."""

    offsets: NDArray[np.int64]
    """(C + 1)."""
    residues: Residues
    stored_profiles: NDArray[np.uint8] | None
    scan_scores: NDArray[np.float32]
    signature_cosines: NDArray[np.float32]

    @cached_property
    def spans(self) -> list[slice]:
        return [slice(start, end) for start, end in pairwise(self.offsets.tolist())]

    def __iter__(self) -> Iterator[Residues]:
        return (self.residues[span] for span in self.spans)


@dataclass(frozen=True)
class AlignedPairs:
    threader: Threader
    candidates: Candidates
    alignments: Sequence[Alignment]
    scores: Features
    """Those of the alignments that led to these."""

    @property
    def query(self) -> Query:
        return self.threader.query

    @cached_property
    def lengths(self) -> NDArray[np.int64]:
        """(C): of the templates."""
        return np.diff(self.candidates.offsets)

    @cached_property
    def scale(self) -> Values:
        """(C): what the scan divides a score by."""
        return np.asarray(length_scale(len(self.query), self.lengths))

    @cached_property
    def counts(self) -> NDArray[np.int64]:
        """(C): of aligned residues."""
        return np.array([len(alignment) for alignment in self.alignments])

    @cached_property
    def owner(self) -> NDArray[np.int64]:
        """(n): the candidate of each aligned residue."""
        return np.repeat(np.arange(len(self.counts)), self.counts)

    @cached_property
    def in_query(self) -> NDArray[np.int32]:
        """(n): each aligned residue's position in the query."""
        return np.concatenate(self.alignments)[:, 0]

    @cached_property
    def in_templates(self) -> NDArray[np.int64]:
        """(n): its row in the candidates' residues."""
        return np.concatenate(self.alignments)[:, 1] + self.candidates.offsets[self.owner]

    @cached_property
    def template_codes(self) -> NDArray[np.uint8]:
        return encode(self.candidates.residues.letters.tobytes().decode())

    @cached_property
    def template_profiles(self) -> NDArray[np.float32]:
        """(N, 20). Where a library keeps none, EvDTree's stand in."""
        if self.candidates.stored_profiles is not None:
            return expand_profile(self.candidates.stored_profiles)
        return self.threader.bundle.trees.letter_profiles[self.candidates.residues.environments]

    @property
    def background(self) -> NDArray[np.float32]:
        """(20): amino-acid frequencies."""
        return self.threader.bundle.trees.letter_profiles[0]

    def total(self, values: NDArray[np.generic]) -> Values:
        """The sum of (n) values over each candidate's aligned residues."""
        return np.bincount(self.owner, np.asarray(values, np.float64), len(self.counts)).astype(
            float
        )

    def mean(self, values: NDArray[np.generic]) -> Values:
        return self.total(values) / np.maximum(self.counts, 1)

    def template_means(self, values: NDArray[np.generic]) -> NDArray[np.float32]:
        """(C, k): the mean of (N, k) values over each whole template."""
        sums = np.add.reduceat(values, self.candidates.offsets[:-1], dtype=np.float32)
        return (sums / self.lengths[:, None]).astype(np.float32)


FeatureGroup = Callable[[AlignedPairs], Features]


def similarities(name: str, query: Values, templates: Values) -> Features:
    """FOLDpro's three ways to compare a (k) vector with each of (C, k)."""

    def cosine(x: Values, y: Values) -> Values:
        return np.asarray(y @ x / (np.linalg.norm(y, axis=1) * np.linalg.norm(x) + 1e-12))

    return {
        f"{name}_cosine": cosine(query, templates),
        f"{name}_correlation": cosine(query - query.mean(), templates - templates.mean(1)[:, None]),
        f"{name}_gaussian": np.exp(-((templates - query) ** 2).sum(axis=1)),
    }


def squashed(values: Values) -> Values:
    """Near-linear for weak evidence and logarithmic for strong, which spans a far wider range."""
    return np.asarray(np.arcsinh(values))
