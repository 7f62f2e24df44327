"""FOLDpro's two studies of features: information gain, and cross-validation of the SVM."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import mutual_info_score

from foldsearch.benchmark.measures import Judged
from foldsearch.library.errors import FoldsearchError
from foldsearch.outputs.text import aligned_table
from foldsearch.training.svm import PairTable, fit_svm

_PARTS = 10


def information_gains(judged: Sequence[Judged]) -> str:
    """In bits, about sharing the fold, with each feature cut at its percentiles."""
    table = PairTable.of(judged)
    gains = {
        name: mutual_info_score(
            table.kinship > 0, np.digitize(values, np.percentile(values, range(1, 100)))
        )
        / np.log(2)
        for name, values in table.features.items()
    }
    rows = [
        (name, f"{gain:.4f}") for name, gain in sorted(gains.items(), key=lambda item: -item[1])
    ]
    return aligned_table([("feature", "information gain"), *rows])


def cross_validated(judged: Sequence[Judged]) -> list[Judged]:
    """Each tenth of the queries, ranked again by an SVM that saw none of them, even as a
    template.
    """
    table = PairTable.of(judged)
    templates = np.array([j.listing.templates[place] for j in judged for place in j.places])
    part_of = np.random.default_rng(0).permutation(len(judged)) % _PARTS
    decisions = np.zeros(len(templates))
    for part in np.unique(part_of):
        tested = part_of[table.query] == part
        names = [judged[k].listing.query for k in np.flatnonzero(part_of == part).tolist()]
        training = table[~tested & ~np.isin(templates, names)]
        if len(np.unique(training.kinship > 0)) < 2:
            raise FoldsearchError("too few related or unrelated pairs to cross-validate")
        decisions[tested] = fit_svm(training, np.random.default_rng(0)).decide(
            table[tested].features
        )
    return reranked(judged, decisions)


def reranked(judged: Sequence[Judged], decisions: NDArray[np.float64]) -> list[Judged]:
    """The same hits in the order of new scores, given end to end."""
    pieces = np.split(decisions, np.cumsum([len(j.places) for j in judged])[:-1])
    orders = (np.lexsort((j.kinship, -piece)) for j, piece in zip(judged, pieces, strict=True))
    return [
        replace(j, places=j.places[o], kinship=j.kinship[o])
        for j, o in zip(judged, orders, strict=True)
    ]
