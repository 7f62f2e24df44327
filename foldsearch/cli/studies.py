"""`benchmark` and `train`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from foldsearch.cli.shared import Device, Force, Threads, write
from foldsearch.library.errors import FoldsearchError
from foldsearch.library.outputs import check_new, check_output


def benchmark(
    templates: Annotated[str, Argument(help="A library, or a FASTA file or other input to index.")],
    queries: Annotated[
        Path | None, Option(metavar="FASTA", help="The default is each template's sequence.")
    ] = None,
    labels: Annotated[
        Path | None, Option(metavar="FILE", help="Class codes, where the inputs lack them.")
    ] = None,
    hits: Annotated[
        Path | None, Option(metavar="FILE.m8", help="Score these hits, and don't search.")
    ] = None,
    peer: Annotated[
        list[Path] | None, Option(metavar="FILE", help="Another tool's sensitivity by query.")
    ] = None,
    plots: Annotated[Path | None, Option(metavar="DIR", help="Draw the curves here.")] = None,
    features: Annotated[
        bool, Option("--features", help="Rank the features by information gain.")
    ] = False,
    cross_validate: Annotated[
        bool, Option("--cross-validate", help="Also fit and test SVMs on this set.")
    ] = False,
    top: Annotated[int, Option(min=1, metavar="N", help="Hits for each query.")] = 1000,
    exhaustive: Annotated[bool, Option("--exhaustive", help="As for query.")] = False,
    all_features: Annotated[bool, Option("--all-features", help="As for query.")] = False,
    cache: Annotated[Path | None, Option(metavar="DIR", help="As for index.")] = None,
    threads: Threads = None,
) -> None:
    """Measure top-1, top-5 and sensitivity on a labelled set."""
    from foldsearch.benchmark.run import Benchmark
    from foldsearch.engine import Options

    if hits and (features or cross_validate):
        raise FoldsearchError("--features and --cross-validate need our own search, not --hits")
    options = Options(top, exhaustive, all_features)
    run = Benchmark(
        templates,
        queries,
        labels,
        hits,
        peer or (),
        plots,
        features,
        cross_validate,
        options,
        cache,
        threads,
    )
    write(run.report())


def train(
    scope: Annotated[Path, Option(metavar="DIR", help="The SCOPe40 folder.")],
    homstrad: Annotated[Path, Option(metavar="DIR", help="The HOMSTRAD folder.")],
    work: Annotated[
        Path, Option(metavar="DIR", help="Keeps ESM-2's readings and each finished stage.")
    ],
    output: Annotated[
        Path, Option("--output", "-o", metavar="bundle.h5", help="The file to write.")
    ],
    avoid: Annotated[
        Path | None, Option(metavar="FASTA", help="Proteins to keep out of HOMSTRAD.")
    ] = None,
    model: Annotated[
        str | None,
        Option(
            metavar="NAME@COMMIT",
            help="An ESM-2 on Hugging Face. The default is the shipped bundle's.",
        ),
    ] = None,
    effort: Annotated[
        float, Option(min=0.001, metavar="X", help="Scales the number of steps.")
    ] = 1.0,
    seed: Annotated[int, Option(min=0, metavar="N", help="For every random choice.")] = 0,
    force: Force = False,
    threads: Threads = None,
    device: Device = "cpu",
) -> None:
    """Train a bundle of all the models. If interrupted, run it again to resume."""
    from foldsearch.library.bundle import Bundle
    from foldsearch.library.checkpoint import Checkpoint

    try:
        from foldsearch.training.pipeline import Pipeline
    except ModuleNotFoundError as error:
        raise FoldsearchError(
            f"training needs {error.name}: install foldsearch's `train` extra"
        ) from error

    check_output(output, [scope, homstrad, avoid])
    check_new(output, force=force)
    checkpoint = Checkpoint.parse(model) if model else Bundle.load().checkpoint
    pipeline = Pipeline(scope, homstrad, avoid, work, checkpoint, effort, seed, threads, device)
    pipeline.bundle().save(output)
