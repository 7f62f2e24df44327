"""Fits a ranker on queries from folds that the encoder has not seen: it scores those too well."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from foldsearch.benchmark.measures import Judge, Judged, Listing
from foldsearch.features.groups import GROUPS, align_candidates
from foldsearch.features.threader import Threader
from foldsearch.library.model import Model
from foldsearch.library.parallel import in_order
from foldsearch.library.protein import Protein
from foldsearch.library.store import Library
from foldsearch.progress import progress
from foldsearch.ranking import Ranker
from foldsearch.shortlist import Scanner
from foldsearch.training.background import fit_background, less_background
from foldsearch.training.svm import PairTable, calibrate, fit_svm, out_of_fold

_CANDIDATES = 140


@dataclass(frozen=True)
class Examples:
    """Queries' shortlists with their features, and the names of each group's features."""

    judged: list[Judged]
    mean_states: NDArray[np.float32]
    """Of the queries."""
    names: dict[str, list[str]]
    library_size: int

    @staticmethod
    def joined(parts: Sequence["Examples"]) -> "Examples":
        judged = [judged for part in parts for judged in part.judged]
        return replace(
            parts[0], judged=judged, mean_states=np.vstack([p.mean_states for p in parts])
        )

    def table(self, groups: Sequence[str]) -> PairTable:
        return PairTable.of(self.judged).only(
            [name for group in groups for name in self.names[group]]
        )

    def ranker(self, rng: np.random.Generator) -> Ranker:
        table = self.table(groups := list(self.names))
        # A score means more for a member of a large fold, which has more relatives to find. The
        # probabilities are fitted half to any query, and half to those with kin at every level.
        has_kin = np.array([judged.relatives[1:].all() for judged in self.judged])
        weights = (1 / len(has_kin) + has_kin / max(1, has_kin.sum()))[table.query]
        decisions = out_of_fold(table, rng)
        background = fit_background(decisions, table, self.mean_states)
        decisions = less_background(decisions, table, self.mean_states)
        calibration = calibrate(decisions, table, weights, self.library_size)
        return Ranker(groups, fit_svm(table, rng), background, calibration)


def collect(
    queries: Sequence[Protein],
    library: Library,
    model: Model,
    groups: Sequence[str],
    threads: int | None,
) -> Examples:
    scanner, templates = Scanner(library, model), list(library.names)
    judge, names = Judge(dict(zip(templates, library.codes, strict=True))), {}

    def shortlisted(protein: Protein, _: int) -> tuple[Judged, NDArray[np.float32]]:
        threader = Threader(model.query(protein), model.bundle)
        best, scores = scanner.shortlist(threader.query, _CANDIDATES)
        pairs = align_candidates(threader, scanner.gather(threader, best, scores))
        by_group = {group: GROUPS[group](pairs) for group in groups}
        names.update({group: list(features) for group, features in by_group.items()})
        features = {name: values for each in by_group.values() for name, values in each.items()}
        ranks = np.arange(len(best), dtype=float)
        listing = Listing(
            protein.name, [templates[k] for k in best], -ranks, ranks, features=features
        )
        return judge.judge(listing, protein.sccs), threader.query.mean_state

    searches = progress(
        in_order(shortlisted, queries, threads), "features", "queries", len(queries)
    )
    judged, mean_states = zip(*searches, strict=True)
    return Examples(list(judged), np.array(mean_states), names, len(library))
