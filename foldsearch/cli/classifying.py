"""`motifs`, `classify train`, `classify predict` and `classify evaluate`."""

import json
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from foldsearch.classify.settings import EncodingName, Method, Settings
from foldsearch.cli.shared import (
    Force,
    LibraryOption,
    Output,
    Threads,
    new_app,
    skipping_errors,
    write,
)
from foldsearch.library.errors import FoldsearchError
from foldsearch.library.formats.files import naming, read_file
from foldsearch.library.outputs import check_new, check_output, check_report

app = new_app("Classify sequences into your own classes.")

Inputs = Annotated[list[str], Argument(help="FASTA files. Without --labels, each is one class.")]
Labels = Annotated[Path | None, Option(metavar="FILE", help="A table of names and classes.")]
Encoding = Annotated[EncodingName, Option(help="What a sequence is turned into.")]
Learner = Annotated[Method, Option("--classifier", help="What learns from that.")]
N = Annotated[int, Option("--n", min=1, max=100, metavar="N", help="ngrams: their length.")]
Shortest = Annotated[int, Option(min=1, metavar="N", help="active-motifs: their least length.")]
Activity = Annotated[
    float, Option(min=0.01, max=1, metavar="X", help="active-motifs: the least share that has one.")
]
Mutations = Annotated[
    int, Option(min=0, max=2, metavar="N", help="active-motifs: mismatches allowed.")
]
Alpha = Annotated[
    float, Option(min=0, max=1, metavar="X", help="dd, ddsm: a motif's least share of its class.")
]
Beta = Annotated[
    float, Option(min=0, max=1, metavar="X", help="dd, ddsm: its highest share of any other.")
]
Matrix = Annotated[
    str, Option(metavar="NAME", help="ddsm: one of Biopython's substitution matrices.")
]
Threshold = Annotated[
    float, Option(min=0, max=1, metavar="X", help="ddsm: how alike a substitute must be.")
]
Hmms = Annotated[
    Path | None,
    Option(metavar="FILE.hmm", help="domains: these profiles, not a library's templates."),
]


class MotifFormat(StrEnum):
    TABLE = "table"
    TSV = "tsv"
    CONTEXT = "context"
    ARFF = "arff"


class EvaluationFormat(StrEnum):
    TABLE = "table"
    JSON = "json"


def motifs(
    inputs: Inputs,
    labels: Labels = None,
    top: Annotated[
        int, Option(min=1, metavar="N", help="Motifs for each class, in the table.")
    ] = 10,
    format: Annotated[
        MotifFormat, Option(help="The last two have a row for each sequence.")
    ] = MotifFormat.TABLE,
    output: Output = None,
    alpha: Alpha = Settings.alpha,
    beta: Beta = Settings.beta,
    matrix: Matrix = Settings.matrix,
    threshold: Threshold = Settings.threshold,
) -> None:
    """List the motifs that tell your classes of sequences apart."""
    from foldsearch.classify.dataset import read_dataset
    from foldsearch.classify.motif_encodings import DDSM
    from foldsearch.classify.motif_report import MotifTable

    check_report(output, [*inputs, labels])
    with skipping_errors() as on_error:
        table = MotifTable(
            read_dataset(inputs, labels, on_error), DDSM(alpha, beta, matrix, threshold)
        )
        writers = {
            MotifFormat.TABLE: table.as_table(top),
            MotifFormat.TSV: table.as_tsv(),
            MotifFormat.CONTEXT: table.as_context(),
            MotifFormat.ARFF: table.as_arff(),
        }
        write(writers[format], output)


@app.command()
def train(
    inputs: Inputs,
    output: Annotated[
        Path, Option("--output", "-o", metavar="MODEL.h5", help="The file to write.")
    ],
    labels: Labels = None,
    encoding: Encoding = Settings.encoding,
    method: Learner = Settings.method,
    n: N = Settings.n,
    shortest: Shortest = Settings.shortest,
    activity: Activity = Settings.activity,
    mutations: Mutations = Settings.mutations,
    alpha: Alpha = Settings.alpha,
    beta: Beta = Settings.beta,
    matrix: Matrix = Settings.matrix,
    threshold: Threshold = Settings.threshold,
    hmms: Hmms = None,
    library: LibraryOption = None,
    force: Force = False,
    threads: Threads = None,
) -> None:
    """Fit a classifier to labelled sequences."""
    settings = _settings(locals())
    from foldsearch.classify.classifier import Classifier
    from foldsearch.classify.dataset import read_dataset

    check_output(output, [*inputs, labels, hmms, library])
    check_new(output, force=force)
    with skipping_errors() as on_error:
        dataset = read_dataset(inputs, labels, on_error)
        Classifier(settings, threads).fit(dataset.sequences, dataset.classes).save(output)


@app.command()
def predict(
    model: Annotated[Path, Argument(help="From `classify train`.")],
    inputs: Annotated[list[str], Argument(help="FASTA files; - reads standard input.")],
    output: Output = None,
    threads: Threads = None,
) -> None:
    """Give each sequence's class, and its lead over the next."""
    import numpy as np

    from foldsearch.classify.classifier import Classifier
    from foldsearch.library.inputs import read_proteins
    from foldsearch.outputs.tables import tsv_lines

    check_report(output, [model, *inputs])
    classifier = Classifier.load(model, threads)
    with skipping_errors() as on_error:
        if proteins := [protein for path in inputs for protein in read_proteins(path, on_error)]:
            scores = classifier.scores([protein.sequence for protein in proteins])
            rows = [
                (
                    protein.name,
                    classifier.classes[row.argmax()],
                    round(float(np.ptp(np.sort(row)[-2:])), 3),
                )
                for protein, row in zip(proteins, scores, strict=True)
            ]
            write([tsv_lines([("id", "class", "margin"), *rows])], output)


@app.command()
def evaluate(
    inputs: Inputs,
    labels: Labels = None,
    folds: Annotated[int, Option(min=2, metavar="K", help="Parts to cross-validate in.")] = 10,
    leave_one_out: Annotated[
        bool, Option("--leave-one-out", help="A part for each sequence.")
    ] = False,
    format: Annotated[EvaluationFormat, Option(help="What to print.")] = EvaluationFormat.TABLE,
    plots: Annotated[
        Path | None, Option(metavar="DIR", help="Draw the confusion matrix and ROC curves.")
    ] = None,
    encoding: Encoding = Settings.encoding,
    method: Learner = Settings.method,
    n: N = Settings.n,
    shortest: Shortest = Settings.shortest,
    activity: Activity = Settings.activity,
    mutations: Mutations = Settings.mutations,
    alpha: Alpha = Settings.alpha,
    beta: Beta = Settings.beta,
    matrix: Matrix = Settings.matrix,
    threshold: Threshold = Settings.threshold,
    hmms: Hmms = None,
    library: LibraryOption = None,
    seed: Annotated[int, Option(min=0, metavar="N", help="Deals out the parts.")] = 0,
    threads: Threads = None,
) -> None:
    """Measure a classifier's accuracy by cross-validation."""
    settings = _settings(locals())
    from foldsearch.classify.classifier import Classifier
    from foldsearch.classify.dataset import read_dataset
    from foldsearch.classify.evaluation import cross_validate

    if plots:
        with naming(str(plots)):
            plots.mkdir(parents=True, exist_ok=True)
    with skipping_errors() as on_error:
        data = read_dataset(inputs, labels, on_error)
        classifier = Classifier(settings, threads)
        evaluation = cross_validate(
            classifier, data.sequences, data.classes, None if leave_one_out else folds, seed
        )
        write(
            [
                json.dumps(evaluation.record()) + "\n"
                if format is EvaluationFormat.JSON
                else evaluation.text()
            ]
        )
        if plots:
            evaluation.draw(plots)


def _settings(arguments: dict[str, Any]) -> Settings:
    """From the command's arguments of the same names."""
    given = {name: value for name, value in arguments.items() if name in Settings.__annotations__}
    if (given["hmms"] or given["library"]) and given["encoding"] is not EncodingName.DOMAINS:
        raise FoldsearchError("--hmms and --library go with --encoding domains")
    if given["hmms"]:
        given["hmms"] = read_file(given["hmms"]).text()
    elif given["encoding"] is EncodingName.DOMAINS:
        from foldsearch.catalogue import lasting_name

        given["library"] = lasting_name(given["library"])
    return Settings(**given)
