"""What a search returns. Starts and ends are 1-based and inclusive; arrays count from 0."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from foldsearch.features.flags import Flag
from foldsearch.library.domains import segments
from foldsearch.library.protein import Protein

if TYPE_CHECKING:
    from Bio import Align

CONFIDENT = 0.95
"""The probability from which we call a hit confident."""
LIKELY = 0.75
"""The probability from which a hit is worth following: about three others would score as well."""
SHOWN_CONTACT = 10.0
"""Å between C-alpha atoms."""


@dataclass(frozen=True, eq=False)
class Alignment:
    query: Protein
    template: Protein
    pairs: NDArray[np.int32] = field(repr=False)
    """(n, 2): the aligned positions in the query and in the template."""
    confidence: NDArray[np.float32] = field(repr=False)
    """(n): the probability that each pair is right, if the two proteins share a fold."""
    secondary: NDArray[np.uint8] = field(repr=False)
    """For each residue of the template: 0 helix, 1 strand or 2 coil."""
    accessibility: NDArray[np.uint8] = field(repr=False)
    """For each residue of the template, in per cent."""

    @property
    def query_start(self) -> int:
        return int(self.pairs[0, 0]) + 1

    @property
    def query_end(self) -> int:
        return int(self.pairs[-1, 0]) + 1

    @property
    def template_start(self) -> int:
        return int(self.pairs[0, 1]) + 1

    @property
    def template_end(self) -> int:
        return int(self.pairs[-1, 1]) + 1

    @property
    def matches(self) -> int:
        i, j = self.pairs.T
        return int((_letters(self.query.sequence)[i] == _letters(self.template.sequence)[j]).sum())

    @property
    def identity(self) -> float:
        """The share of aligned pairs that are of one letter."""
        return self.matches / len(self.pairs)

    @property
    def gap_openings(self) -> int:
        return int((np.diff(self.pairs, axis=0) > 1).sum())

    @property
    def length(self) -> int:
        """In columns, gaps included."""
        return int((self.pairs[-1] - self.pairs[0] + 1).sum()) - len(self.pairs)

    @property
    def columns(self) -> NDArray[np.int64]:
        """(2, length): each column's position in the query and in the template, or -1 for a gap."""
        skipped = np.diff(self.pairs, axis=0, prepend=self.pairs[:1] - 1) - 1
        counts = np.column_stack([skipped, np.ones(len(skipped), int)]).ravel()
        kinds = np.tile(np.arange(3), len(skipped)).repeat(counts)
        present = np.array([kinds != 1, kinds != 0])
        return np.where(present, present.cumsum(axis=1) + self.pairs[0, :, None] - 1, -1)

    @property
    def query_aligned(self) -> str:
        return _row(self.query.sequence, self.columns[0])

    @property
    def template_aligned(self) -> str:
        return _row(self.template.sequence, self.columns[1])

    @property
    def secondary_aligned(self) -> str:
        """The template's H (helix), E (strand) or C (coil) in each column."""
        return _row(_spelled("HEC", self.secondary), self.columns[1])

    @property
    def burial_aligned(self) -> str:
        """The template's b (buried: at most 25% accessible) or e (exposed) in each column."""
        return _row(_spelled("be", (self.accessibility > 25).astype(int)), self.columns[1])

    @property
    def confidence_aligned(self) -> str:
        """Each column's confidence in tenths, from 0 to 9."""
        paired = (self.columns >= 0).all(axis=0)
        digits = _spelled("0123456789", (10 * self.confidence).astype(int).clip(0, 9))
        return _row(digits, np.where(paired, paired.cumsum() - 1, -1))

    def to_biopython(self) -> "Align.Alignment":
        """The template is its target, and comes first."""
        from Bio import Align
        from Bio.Seq import Seq
        from Bio.SeqRecord import SeqRecord

        records = [
            SeqRecord(Seq(p.sequence), p.name, description=p.description)
            for p in (self.template, self.query)
        ]
        _, coordinates = Align.Alignment.parse_printed_alignment(
            [self.template_aligned.encode(), self.query_aligned.encode()]
        )
        return Align.Alignment(records, coordinates + self.pairs[0, ::-1, None])


@dataclass(frozen=True, eq=False)
class Hit:
    template: str
    sccs: str | None
    """The template's class code."""
    inferred: bool
    """Whether that code comes from a close match, not from the classification itself."""
    description: str
    probability: float
    """That the query and the template share a fold."""
    superfamily_probability: float
    evalue: float
    """How many unrelated templates of this library would score as well."""
    score: float
    """In bits: one more halves the E-value."""
    alignment: Alignment = field(repr=False)
    features: Mapping[str, float] = field(repr=False)
    """What the ranker was given."""

    def repeats(self, other: "Hit") -> bool:
        """Whether the two put one template on much the same residues of the query."""
        if self.template != other.template:
            return False
        ours, theirs = self.alignment.pairs[:, 0], other.alignment.pairs[:, 0]
        return len(np.intersect1d(ours, theirs)) > min(len(ours), len(theirs)) / 2


@dataclass(frozen=True, eq=False)
class Region:
    """A part of the query that looks like one domain, with its own hits, the best first."""

    positions: NDArray[np.int64] = field(repr=False)
    hits: list[Hit]
    contacts: NDArray[np.int64] = field(repr=False)
    """(n, 2): the positions that are likely within SHOWN_CONTACT of each other, the lower first."""

    @property
    def start(self) -> int:
        return int(self.positions[0]) + 1

    @property
    def end(self) -> int:
        return int(self.positions[-1]) + 1

    @property
    def segments(self) -> list[tuple[int, int]]:
        """More than one if another domain is inserted in this one."""
        return [(first + 1, last + 1) for first, last in segments(self.positions)]


@dataclass(frozen=True, eq=False)
class Result:
    """One query's outcome. Iterating over it gives its hits."""

    query: Protein
    hits: list[Hit]
    """The best over the whole query, the best first."""
    regions: list[Region]
    flags: list[Flag]
    secondary: str
    """The predicted H (helix), E (strand) or C (coil) of each residue; - outside what was
    searched.
    """
    note: str = ""
    """Why there are no hits, or that none is confident."""

    def __iter__(self) -> Iterator[Hit]:
        return iter(self.hits)

    def filtered(self, min_probability: float, max_evalue: float) -> "Result":
        def passing(hits: list[Hit]) -> list[Hit]:
            return [h for h in hits if h.probability >= min_probability and h.evalue <= max_evalue]

        regions = [replace(region, hits=passing(region.hits)) for region in self.regions]
        return replace(self, hits=passing(self.hits), regions=regions)

    @property
    def every_hit(self) -> list[Hit]:
        """The best first: `hits`, and each region's own if there are several regions."""
        found = dict.fromkeys(self.hits)
        if len(self.regions) > 1:
            shown: dict[str, list[Hit]] = {}
            for hit in self.hits:
                shown.setdefault(hit.template, []).append(hit)
            for hit in (hit for region in self.regions for hit in region.hits):
                if not any(map(hit.repeats, shown.get(hit.template, ()))):
                    found[hit] = None
        return sorted(found, key=lambda hit: -hit.score)


def _letters(text: str) -> NDArray[np.uint8]:
    return np.frombuffer(text.encode(), np.uint8)


def _spelled(alphabet: str, indices: NDArray[np.integer]) -> str:
    return _letters(alphabet)[indices].tobytes().decode()


def _row(text: str, positions: NDArray[np.int64]) -> str:
    return _spelled(text + "-", positions)
