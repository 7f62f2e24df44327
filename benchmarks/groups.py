"""Each feature group's worth, by encoders and SVMs that did not see the query's fold."""

from pathlib import Path

import numpy as np
import typer

from foldsearch.benchmark.features import reranked
from foldsearch.benchmark.measures import Sample
from foldsearch.features.groups import DEFAULT_GROUPS, GROUPS
from foldsearch.library.bundle import Bundle
from foldsearch.outputs.text import aligned_table
from foldsearch.training.pipeline import SPARSER, Pipeline
from foldsearch.training.ranker import Examples
from foldsearch.training.svm import out_of_fold


def report(examples: Examples) -> str:
    """Sensitivity over all the queries that have a relative at each level."""
    choices = {"default groups": list(DEFAULT_GROUPS)}
    choices |= {f"default less {g}": [x for x in DEFAULT_GROUPS if x != g] for g in DEFAULT_GROUPS}
    choices |= {"all groups": list(GROUPS)}
    choices |= {
        f"all less {g}": [x for x in GROUPS if x != g] for g in GROUPS if g not in DEFAULT_GROUPS
    }
    decisions = {"the scan alone": examples.table(["scan"]).features["scan"]}
    decisions |= {
        name: out_of_fold(examples.table(g), np.random.default_rng(0))
        for name, g in choices.items()
    }
    rows = [["ranked by", "family", "superfamily", "fold"]]
    for name, scores in decisions.items():
        judged = reranked(examples.judged, scores)
        samples = (
            Sample.of((j.sensitivity(k), j.fold) for j in judged if j.relatives[k])
            for k in (3, 2, 1)
        )
        rows.append([name, *(f"{sample.mean():.3f}" for sample in samples)])
    return aligned_table(rows)


def main(data: Path, work: Path) -> None:
    """WORK is that of `make models`, whose stages are used."""
    folders = data / "scope40", data / "homstrad", data / "lindahl" / "sequences.fasta"
    print(report(Pipeline(*folders, work, Bundle.load().checkpoint).examples(GROUPS, SPARSER)))


if __name__ == "__main__":
    typer.run(main)
