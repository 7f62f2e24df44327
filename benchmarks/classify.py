"""Encodings by classifiers, DDSM's matrices, the cost of a leak, and DDSM's speed."""

import time
import tracemalloc
from collections import Counter
from pathlib import Path

import numpy as np
import typer
from sklearn.feature_extraction.text import CountVectorizer

from foldsearch.classify import methods
from foldsearch.classify.classifier import Classifier, make_encoding
from foldsearch.classify.evaluation import assign_folds, cross_validate
from foldsearch.classify.motif_encodings import DDSM
from foldsearch.classify.settings import EncodingName, Method, Settings
from foldsearch.library.formats import msa
from foldsearch.library.formats.files import stem, walk
from foldsearch.outputs.text import aligned_table
from foldsearch.training.scope import read_table

LEARNERS = (Method.TREE, Method.SVM, Method.NAIVE_BAYES, Method.NEAREST_NEIGHBOUR)
MATRICES = ("BLOSUM45", "BLOSUM62", "BLOSUM80", "PAM30", "PAM70", "PAM250")
app = typer.Typer(help=__doc__)


def structural_classes(data: Path) -> tuple[list[str], list[str]]:
    rows = read_table(data / "structural-class" / "25pdb.tsv")
    return [row["sequence"] for row in rows], [row["class"] for row in rows]


def families(data: Path, each: int = 30) -> tuple[list[str], list[str]]:
    """Homologues of the TIM barrels in homstrad-library: one fold, so only the family differs."""
    folder, rng = data / "homstrad-library", np.random.default_rng(0)
    barrels = {
        row["id"] for row in read_table(folder / "labels.tsv") if row["sccs"].startswith("c.1.")
    }
    found = {}
    for name, read in walk(folder / "alignments.tar.xz", msa.ENDINGS):
        if stem(name) in barrels:
            rows = ["".join(record.split("\n")[1:]) for record in read().text().split(">")[1:]]
            found[stem(name)] = {
                row.replace("-", "").upper() for row in rows if row.count("-") < len(rows[0]) / 4
            }
    uses = Counter(sequence for sequences in found.values() for sequence in sequences)
    own = {name: sorted(s for s in found[name] if uses[s] == 1) for name in sorted(found)}
    drawn = [
        (s, name)
        for name in own
        if len(own[name]) >= each
        for s in rng.choice(own[name], each, replace=False).tolist()
    ]
    return [sequence for sequence, _ in drawn], [name for _, name in drawn]


def row(
    title: str, settings: Settings, sequences: list[str], classes: list[str], *, leak: bool = False
) -> list[str]:
    """`classify evaluate` for four classifiers, encoding each fold only once."""
    truth = np.unique(classes, return_inverse=True)[1]
    fold_of, encoding = assign_folds(sequences, truth, 10, 0), make_encoding(settings)
    right, features = np.zeros(len(LEARNERS)), []
    for fold in range(10):
        trained, tested = np.flatnonzero(fold_of != fold), np.flatnonzero(fold_of == fold)
        seen = np.arange(len(truth)) if leak else trained
        table = encoding.fit([sequences[k] for k in seen], truth[seen]).transform(sequences)
        features.append(table.shape[1])
        for k, method in enumerate(LEARNERS):
            scores = methods.decide(
                methods.fit(method, table[trained], truth[trained]), table[tested]
            )
            right[k] += (scores.argmax(axis=1) == truth[tested]).sum()
    return [
        title,
        f"{np.mean(features):,.0f}",
        *(f"{100 * count / len(truth):.1f}" for count in right),
    ]


@app.command()
def accuracy(
    data: Path, task: str, encodings: str = ",".join(EncodingName), baselines: bool = True
) -> None:
    """Ten-fold accuracy on `25pdb` or `families`."""
    sequences, classes = {"25pdb": structural_classes, "families": families}[task](data)
    print(f"{len(sequences)} sequences in {len(set(classes))} classes")
    rows = []
    for encoding in map(EncodingName, encodings.split(",")):
        rows.append(row(encoding, Settings(encoding), sequences, classes))
        if encoding is EncodingName.DDSM:
            rows += [
                row(f"ddsm {m}", Settings(encoding, matrix=m), sequences, classes)
                for m in MATRICES
                if m != Settings.matrix
            ]
        if encoding in (EncodingName.DD, EncodingName.DDSM):
            rows.append(
                row(f"{encoding}, leaking", Settings(encoding), sequences, classes, leak=True)
            )
    print(aligned_table([["encoding", "features", *LEARNERS], *rows]), flush=True)
    for method in (Method.BEST_HIT, Method.LARGEST_CLASS) if baselines else ():
        evaluation = cross_validate(Classifier(Settings(method=method)), sequences, classes)
        print(method, f"{evaluation.accuracy:.1%}")


@app.command()
def speed(data: Path) -> None:
    """DDSM beside CountVectorizer on 25PDB, and on ten times as many other domains."""
    from foldsearch.library.inputs import read_proteins

    sequences, classes = structural_classes(data)
    sccs = {row["id"]: row["sccs"] for row in read_table(data / "scope40" / "labels.tsv")}
    domains = [
        p for p in read_proteins(data / "scope40" / "sequences.fasta") if sccs[p.name][0] in "abcd"
    ]
    many, labels = [p.sequence for p in domains], [sccs[p.name][0] for p in domains]
    rows = [["encoder", "sequences", "seconds", "peak MB"]]
    for encoder, inputs in (
        (CountVectorizer(analyzer="char", ngram_range=(3, 3)), (sequences, classes)),
        (DDSM(), (sequences, classes)),
        (DDSM(), (many[::10], labels[::10])),
        (DDSM(), (many, labels)),
    ):
        times = []
        for _ in range(5):
            start = time.perf_counter()
            encoder.fit_transform(*inputs)
            times.append(time.perf_counter() - start)
        tracemalloc.start()
        encoder.fit_transform(*inputs)
        rows.append(
            [
                type(encoder).__name__,
                len(inputs[0]),
                f"{min(times):.3f}",
                round(tracemalloc.get_traced_memory()[1] / 1e6, 1),
            ]
        )
        tracemalloc.stop()
    print(aligned_table(rows))


if __name__ == "__main__":
    app()
