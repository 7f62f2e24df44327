"""Whether probabilities and E-values mean what they say, and the plots that show it."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from foldsearch.benchmark.measures import Judged, Numbers
from foldsearch.outputs.figures import figure
from foldsearch.outputs.text import aligned_table
from foldsearch.results import CONFIDENT

_EVALUES = (0.01, 0.1, 0.3, 1, 3, 10)


def pooled(judged: Sequence[Judged], column: str) -> tuple[Numbers, NDArray[np.int64]]:
    """One of the listings' columns for every judged hit, and each hit's kinship."""
    values = np.concatenate([getattr(j.listing, column)[j.places] for j in judged])
    return values, np.concatenate([j.kinship for j in judged])


def reliability(judged: Sequence[Judged], level: int) -> tuple[Numbers, Numbers, Numbers]:
    """For each tenth of probability: the hits, their mean probability and the share that is
    right.
    """
    said, kinship = pooled(judged, "probabilities" if level == 1 else "superfamily_probabilities")
    tenth = np.minimum(said * 10, 9).astype(int)
    counts = np.bincount(tenth, minlength=10).astype(float)
    mean, right = (
        np.bincount(tenth, each, 10) / np.where(counts, counts, np.nan)
        for each in (said, kinship >= level)
    )
    return counts, mean, right


def probability_report(judged: Sequence[Judged]) -> str:
    columns = [each for level in (1, 2) for each in reliability(judged, level)]
    rows = [
        [
            f"{k / 10:.1f}-{(k + 1) / 10:.1f}",
            *(f"{c[k]:.{2 * bool(n % 3)}f}" for n, c in enumerate(columns)),
        ]
        for k in range(10)
    ]
    header = ["probability", "hits", "mean", "same fold", "hits", "mean", "same superfamily"]
    said, kinship = pooled(judged, "probabilities")
    sure, right = said >= CONFIDENT, kinship > 0
    recall = (sure & right).sum() / max(1, sum(j.relatives[1:].sum() for j in judged))
    query = np.repeat(np.arange(len(judged)), [len(j.places) for j in judged])
    found, misled = (len(np.unique(query[sure & side])) / len(judged) for side in (right, ~right))
    return aligned_table([header, *rows]) + (
        f"At {CONFIDENT} and over, {(sure & right).sum() / max(1, sure.sum()):.1%} of "
        f"{sure.sum():,} hits share "
        f"the fold. They are {recall:.1%} of all same-fold pairs.\n"
        f"{found:.1%} of queries have such a hit in their fold, and {misled:.1%} have one in "
        "another.\n"
    )


def evalue_report(judged: Sequence[Judged]) -> str:
    evalues, kinship = pooled(judged, "evalues")
    counts = [f"{(evalues[kinship == 0] <= limit).sum() / len(judged):.3g}" for limit in _EVALUES]
    return aligned_table([["E-value up to", *_EVALUES], ["other folds a query", *counts]])


def draw_plots(judged: Sequence[Judged], levels: Sequence[str], folder: Path) -> None:
    evalues, kinship = pooled(judged, "evalues")
    order = np.lexsort((kinship, evalues))
    with figure(folder / "specificity-sensitivity.png", (5, 4)) as drawing:
        axes = drawing.subplots(
            subplot_kw={
                "xlabel": "specificity",
                "ylabel": "sensitivity",
                "xlim": (0, 1),
                "ylim": (0, 1),
            }
        )
        for level, name in enumerate(levels, 1):
            right = np.cumsum(kinship[order][np.isin(kinship[order], (0, level))] == level)
            relatives = max(1, sum(j.relatives[level] for j in judged))
            axes.plot(right / np.arange(1, len(right) + 1), right / relatives, label=name)
        axes.legend()
    if judged[0].listing.probabilities is None:
        return
    with figure(folder / "reliability.png", (5, 4)) as drawing:
        axes = drawing.subplots(
            subplot_kw={"xlabel": "probability", "ylabel": "share that is right"}
        )
        axes.plot([0, 1], [0, 1], color="lightgrey")
        for level, name in enumerate(levels[:2], 1):
            axes.plot(*reliability(judged, level)[1:], "o-", label=name)
        axes.legend()
