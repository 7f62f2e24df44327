"""Chooses, on the validation families, how the alignment's scores combine."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import permutations

import numpy as np

from foldsearch.features.aligner import Alignment
from foldsearch.features.threader import Threader
from foldsearch.library.bundle import Mixture, Weights
from foldsearch.library.evdtree.families import Family, Member
from foldsearch.library.model import Model
from foldsearch.library.parallel import in_order
from foldsearch.library.protein import Protein

_FACTORS = (0.75, 1.0, 1 / 0.75)
_MOVES = (("learned", "evdtree", "map", "gaps"), ("evdtree",), ("map",), ("gaps",))
"""The weights that are scaled together. Scaling all of them changes how sure the sum is."""
_HIGHEST_IDENTITY, _MEMBERS = 30, 5


def reproduced(alignment: Alignment, reference: Alignment) -> float:
    """The share of the reference's pairs that the alignment has."""
    return len({*map(tuple, alignment.tolist())} & {*map(tuple, reference.tolist())}) / len(
        reference
    )


def mean_by_family(shares: Iterable[tuple[str, float]]) -> float:
    by_family = defaultdict(list)
    for family, share in shares:
        by_family[family].append(share)
    return float(np.mean([np.mean(each) for each in by_family.values()])) if by_family else np.nan


def choose_weights(families: Sequence[Family], model: Model, threads: int | None) -> Weights:
    """One at a time, twice round, for the most of the reference alignments reproduced."""
    pairs = list(_hard_pairs(families))
    proteins = list(dict.fromkeys(member.protein for _, *two in pairs for member in two))
    sequences = [Protein(protein.name, protein.sequence) for protein in proteins]
    queries = dict(zip(proteins, in_order(model.query, sequences, threads), strict=True))
    templates = dict(zip(proteins, in_order(model.template, proteins, threads), strict=True))
    tried: dict[Mixture, float] = {}

    def accuracy(mixture: Mixture) -> float:
        bundle = replace(model.bundle, weights=Weights(shown=mixture))

        def share(pair: tuple[str, Member, Member], _: int) -> tuple[str, float]:
            family, query, template = pair
            threading = Threader(queries[query.protein], bundle).thread(
                templates[template.protein].residues
            )
            return family, reproduced(threading.pairs, query.pairs_with(template))

        if mixture not in tried:
            tried[mixture] = mean_by_family(in_order(share, pairs, threads))
        return tried[mixture]

    best = Mixture(map=2.0)
    for names in 2 * _MOVES:
        scaled = ({name: round(getattr(best, name) * k, 3) for name in names} for k in _FACTORS)
        best = max((replace(best, **values) for values in scaled), key=accuracy)
    logging.getLogger(__name__).info("%s reproduces %.1f%%", best, 100 * tried[best])
    return Weights(shown=best)


def _hard_pairs(families: Sequence[Family]) -> Iterator[tuple[str, Member, Member]]:
    for family in families:
        for query, template in permutations(family.members[:_MEMBERS], 2):
            if query.identity(template) < _HIGHEST_IDENTITY:
                yield family.name, query, template
