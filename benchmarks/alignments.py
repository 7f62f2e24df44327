"""EvDTree's mean ranks, and how much of HOMSTRAD's reference alignments each method reproduces."""

import tempfile
from collections.abc import Callable
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
import typer

from benchmarks.hhsuite import ranked, run
from foldsearch.features.aligner import Gaps, align
from foldsearch.features.matrices import substitution_matrix
from foldsearch.features.threader import Threader
from foldsearch.library.bundle import Bundle
from foldsearch.library.evdtree.environment import Detail
from foldsearch.library.evdtree.families import read_families
from foldsearch.library.evdtree.learning import rank_totals, tree_scores
from foldsearch.library.evdtree.settings import Settings
from foldsearch.library.model import Model
from foldsearch.library.parallel import in_order
from foldsearch.library.protein import Protein
from foldsearch.outputs.text import aligned_table
from foldsearch.outputs.trees import rank_table
from foldsearch.training.homstrad import homstrad_split
from foldsearch.training.scope import read_table
from foldsearch.training.weights import mean_by_family, reproduced
from foldsearch.trees import collect_examples, compare_ranks, leave_one_family_out

BANDS = ((0, 15), (15, 25), (0, 25), (25, 40), (40, 101))
app = typer.Typer(help=__doc__)


@app.command()
def ranks(data: Path, cache: Path | None = None) -> None:
    """On the test families; then on the small disulphide-rich families of every split."""
    folder, model = data / "homstrad", Model(Bundle.load(), cache)
    trees, settings = model.bundle.trees, Settings(highest_identity=100)
    examples = collect_examples(homstrad_split(folder, "test"), model, settings)
    totals, full = compare_ranks(trees, examples), examples[examples.detail == Detail.ATOMS]
    totals["by probability"] = rank_totals(
        tree_scores(trees, full) + np.log(trees.background), full
    )
    print(rank_table(totals))
    names = {
        row["family"]
        for row in read_table(folder / "families.tsv")
        if row["class"] == "small disulphide"
    }
    examples = collect_examples(
        read_families(folder / "families.tar.xz", wanted=names.__contains__), model, settings
    )
    totals = dict(list(compare_ranks(trees, examples).items())[:4])
    for size in (600, 100):
        totals[f"own, {size}"] = leave_one_family_out(
            examples, replace(settings, smallest_cluster=size)
        )
    print(rank_table(totals))


def pairs_of(
    data: Path, split: str, model: Model, measure: Callable
) -> list[tuple[str, float, dict]]:
    """Each ordered pair's family, identity, and share reproduced by each method."""

    def of_family(family, _):
        templates = [model.template(member.protein) for member in family.members]
        rows, members = [], family.members
        for a, query in enumerate(members):
            for b, found in measure(Protein("q", query.protein.sequence), templates, a):
                reference = query.pairs_with(members[b])
                rows.append(
                    (
                        family.name,
                        query.identity(members[b]),
                        {k: reproduced(v, reference) for k, v in found.items()},
                    )
                )
        return rows

    return [
        row
        for rows in in_order(of_family, homstrad_split(data / "homstrad", split))
        for row in rows
    ]


def hhalign(query: str, templates: list[str]) -> list[np.ndarray]:
    """With every pair that posterior decoding gives, which does better than its global mode."""
    with tempfile.TemporaryDirectory() as folder:
        options = [
            "-i",
            "stdin",
            "-o",
            "stdout",
            "-v",
            0,
            "-p",
            0,
            "-mact",
            0,
            "-alt",
            1,
            "-b",
            999,
            "-z",
            999,
        ]
        for number, template in enumerate(templates):
            Path(folder, f"t{number}.a3m").write_text(f">t{number}\n{template}\n")
            options += ["-t", Path(folder, f"t{number}.a3m")]
        found = dict(reversed(ranked(run("hhalign", *options, given=f">q\n{query}\n"))))
    return [np.array(found.get(f"t{number}", []), int) for number in range(len(templates))]


@app.command()
def accuracy(data: Path, cache: Path | None = None, split: str = "test") -> None:
    """The query is a sequence and the template a structure. Gap costs are chosen on validation."""
    model = Model(Bundle.load(), cache)
    half_bits = model.bundle.trees.letter_scores * np.float32(2 / np.log(2))
    plain = {
        "BLOSUM62": lambda query, t: substitution_matrix("BLOSUM62")[
            np.ix_(query.codes, t.protein.codes)
        ],
        "EvDTree": lambda query, t: np.ascontiguousarray(
            half_bits[t.residues.environments].T[query.codes]
        ),
    }

    def with_costs(choices, query, template):
        return {
            c: align(plain[c[0]](query, template), Gaps.uniform(*c[1:3]), end_to_end=c[3])[1]
            for c in choices
        }

    grid = list(product(plain, (6, 8, 10, 12, 15), (0.5, 1, 2), (False, True)))
    tried = pairs_of(
        data,
        "validation",
        model,
        lambda q, ts, a: ((b, with_costs(grid, q, t)) for b, t in enumerate(ts[:4]) if b != a),
    )
    merit = {
        choice: mean_by_family((family, shares[choice]) for family, _, shares in tried)
        for choice in grid
    }
    chosen = [
        max((choice for choice in grid if choice[0] == name), key=merit.get) for name in plain
    ]
    print("chosen (scores, opening, extension, end to end):", chosen)

    def every_method(query, templates, own):
        threader = Threader(model.query(query), model.bundle)
        theirs = hhalign(query.sequence, [template.protein.sequence for template in templates])
        for b, template in enumerate(templates):
            if b != own:
                residues = template.residues
                yield (
                    b,
                    {c[0]: pairs for c, pairs in with_costs(chosen, query, template).items()}
                    | {
                        "hhalign": theirs[b],
                        "ours, Viterbi": align(
                            *next(threader.scores(residues, model.bundle.weights.shown)),
                            end_to_end=True,
                        )[1],
                        "ours, local": threader.thread(residues).pairs,
                        "ours, end to end": threader.thread(residues, end_to_end=True).pairs,
                    },
                )

    rows = pairs_of(data, split, model, every_method)
    table = [["identity", "families", "pairs", *rows[0][2]]]
    for low, high in BANDS:
        band = [(family, shares) for family, identity, shares in rows if low <= identity < high]
        means = (
            mean_by_family((family, shares[name]) for family, shares in band) for name in rows[0][2]
        )
        table.append(
            [
                f"{low}-{min(high, 100)}",
                len(dict(band)),
                len(band),
                *(f"{100 * mean:.1f}" for mean in means),
            ]
        )
    print(aligned_table(table))


if __name__ == "__main__":
    app()
