"""Training EvDTree sets on families of aligned structures, and measuring them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from foldsearch.features.matrices import substitution_matrix
from foldsearch.library.evdtree.environment import (
    FREE_CYSTEINE,
    HALF_CYSTINE,
    TYPES,
    Detail,
    Environments,
)
from foldsearch.library.evdtree.families import Family, stripped, substitutions
from foldsearch.library.evdtree.learning import Examples, learn, rank_totals, tree_scores
from foldsearch.library.evdtree.settings import Settings
from foldsearch.library.evdtree.trees import Trees
from foldsearch.library.model import Model
from foldsearch.library.parallel import in_order
from foldsearch.library.protein import Protein
from foldsearch.progress import progress

RankTotals = dict[str, NDArray[np.float64]]
"""For each way of scoring, (21, 2): by native type, the summed ranks and their number."""


def collect_examples(
    families: Sequence[Family], model: Model, settings: Settings, threads: int | None = None
) -> Examples:
    """Every substitution in the families, seen at each level of detail."""

    def describe(protein: Protein) -> dict[Detail, Environments]:
        forms = [stripped(protein, detail) for detail in Detail]
        return dict(zip(Detail, model.environments(forms), strict=True))

    def of_family(number: int, _: int) -> Examples:
        return substitutions(families[number], number, describe, settings)

    parts = in_order(of_family, range(len(families)), threads)
    return Examples.joined(list(progress(parts, "describing", "families", len(families))))


def compare_ranks(trees: Trees, examples: Examples) -> RankTotals:
    """The trees beside plain matrices, at the finest detail that the examples have; then the
    trees for each lesser detail.
    """
    finest, *lesser = (Detail(detail) for detail in np.unique(examples.detail)[::-1])
    chosen = examples[examples.detail == finest]
    scores = {
        "EvDTree": tree_scores(trees, chosen),
        "unsplit": tree_scores(trees.unsplit(), chosen),
    }
    for title, name in (("BLOSUM62", "BLOSUM62"), ("Gonnet", "GONNET1992")):
        scores[title] = substitution_matrix(name, TYPES.replace("J", "C"))[chosen.types].astype(
            float
        )
    totals = {title: rank_totals(each, chosen) for title, each in scores.items()}
    for detail in lesser:
        chosen = examples[examples.detail == detail]
        # Without all atoms every cysteine is a J, so a half-cystine in its place is no change.
        chosen.counts[chosen.types == FREE_CYSTEINE, HALF_CYSTINE] = 0
        totals[detail.name.lower()] = rank_totals(tree_scores(trees, chosen), chosen)
    return totals


def leave_one_family_out(examples: Examples, settings: Settings) -> NDArray[np.float64]:
    """Rank totals, at the finest detail, of each family under trees learnt from all the others.

    As in the paper, families are too few to spare any, so pruning uses those learnt from.
    """
    examples = examples[examples.detail == examples.detail.max()]
    totals = np.zeros((len(TYPES), 2))
    for family in np.unique(examples.family):
        trees = learn(examples[examples.family != family], replace(settings, pruning_share=0))
        left_out = examples[examples.family == family]
        totals += rank_totals(tree_scores(trees, left_out), left_out)
    return totals
