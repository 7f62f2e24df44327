"""The search itself: scan every template, compute features for the best, and rank those."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from foldsearch.features.flags import Flag, as_flags, flagged
from foldsearch.features.groups import align_candidates, pair_features
from foldsearch.features.letters import LetterSearch
from foldsearch.features.pairs import Features, Values
from foldsearch.features.threader import Threader, Threading
from foldsearch.guards import doubted, held_back, vouched_for
from foldsearch.library.domains import Positions
from foldsearch.library.model import Model, Query
from foldsearch.library.protein import Protein
from foldsearch.library.template import Residues, Templates
from foldsearch.ranking import DEFAULT, FULL, STRUCTURE, Ranker
from foldsearch.results import Alignment, Hit
from foldsearch.shortlist import Scanner

SHORTLIST = 100
_AT_ONCE = 500
"""Candidates whose features are computed together; it bounds the memory of a long shortlist."""


@dataclass(frozen=True)
class Options:
    top: int = 5
    exhaustive: bool = False
    """Give every template the features, not only the shortlist."""
    all_features: bool = False
    """Rank with every feature group. A query that comes with an alignment always is."""
    prefilter: bool = True
    """In a large library, scan only the templates that look most like the query."""

    def __post_init__(self) -> None:
        if self.top < 1:
            raise ValueError("top must be at least 1")


@dataclass(frozen=True)
class Ranking:
    """One part of a query against its C candidates, the best first."""

    threader: Threader
    ranker: Ranker
    templates: NDArray[np.int64]
    """(C): their places in the library."""
    decisions: Values
    features: Features
    flags: list[Flag]
    library_size: int
    _threadings: dict[tuple[int, bool], Threading] = field(default_factory=dict)

    def threading(self, place: int, template: Residues, *, end_to_end: bool = False) -> Threading:
        if (key := (place, end_to_end)) not in self._threadings:
            self._threadings[key] = self.threader.thread(template, end_to_end=end_to_end)
        return self._threadings[key]

    @cached_property
    def scores(self) -> Values:
        return self.ranker.calibration.to_bits(self.decisions)

    @cached_property
    def evalues(self) -> Values:
        return np.asarray(self.library_size * np.exp2(-self.scores))

    @cached_property
    def probabilities(self) -> Values:
        return self.ranker.calibration.fold_probability(self.decisions)

    @cached_property
    def superfamily_probabilities(self) -> Values:
        return self.ranker.calibration.superfamily_probability(self.decisions)


class Engine:
    """Searches one library for single domains. Several threads may share it."""

    def __init__(self, library: Templates, model: Model, size: int | None = None) -> None:
        """E-values are for `size` templates, if that is given."""
        self.library = library
        self.model = model
        self.size = size or len(library)
        self.scanner = Scanner(library, model)

    def rank(
        self, query: Query, options: Options, threads: int = 1, *, at_start: bool = True
    ) -> Ranking:
        full = options.all_features or query.protein.profile is not None
        solved = np.isfinite(query.protein.trace[:, 0]).mean() > 0.5
        ranker = Ranker.from_arrays(
            self.model.bundle.ranker, STRUCTURE if solved else FULL if full else DEFAULT
        )
        threader, masks = Threader(query, self.model.bundle), flagged(query, at_start=at_start)
        letters = LetterSearch.of(query, masks, self.model.bundle.trees)

        count = len(self.library) if options.exhaustive else max(SHORTLIST, options.top)
        shortlist, scan_scores = self.scanner.shortlist(
            query, count, threads, prefilter=options.prefilter, letters=letters
        )
        features, decisions = [], []
        for start in range(0, len(shortlist), _AT_ONCE):
            some = slice(start, start + _AT_ONCE)
            candidates = self.scanner.gather(threader, shortlist[some], scan_scores[some])
            pairs = align_candidates(threader, candidates)
            matches = letters.matches(candidates)
            features.append(pair_features(pairs, ranker.groups) | {"letter_match": matches})
            decided = ranker.decide(features[-1], query.mean_state)
            decided = decided if solved else doubted(decided, threader, ranker)
            decided = held_back(decided, pairs, masks, ranker.calibration)
            decisions.append(vouched_for(decided, matches, ranker.calibration))

        order = np.argsort(-np.concatenate(decisions), kind="stable")
        ordered = {name: np.concatenate([f[name] for f in features])[order] for name in features[0]}
        return Ranking(
            threader, ranker, shortlist[order], np.concatenate(decisions)[order], ordered,
            as_flags(masks), self.size,
        )  # fmt: skip

    def hit(
        self,
        ranking: Ranking,
        place: int,
        whole: Protein,
        part: Positions,
        *,
        end_to_end: bool = False,
    ) -> Hit:
        """The hit at one place in the ranking of a part of the query `whole`."""
        library, index = self.library, int(ranking.templates[place])
        residues = library.residues_of(index)
        threading = ranking.threading(place, residues, end_to_end=end_to_end)
        pairs = np.column_stack([part[threading.pairs[:, 0]], threading.pairs[:, 1]]).astype(
            np.int32
        )
        template = library.protein(index, all_atoms=False)
        return Hit(
            template=template.name,
            sccs=template.sccs or None,
            inferred=template.inferred,
            description=library.describe(index),
            probability=float(ranking.probabilities[place]),
            superfamily_probability=float(ranking.superfamily_probabilities[place]),
            evalue=float(ranking.evalues[place]),
            score=float(ranking.scores[place]),
            alignment=Alignment(
                whole,
                template,
                pairs,
                threading.confidence,
                residues.secondary,
                residues.accessibility,
            ),
            features={name: float(values[place]) for name, values in ranking.features.items()},
        )
