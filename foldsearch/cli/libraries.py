"""`index`, `info`, `download` and `library`."""

import logging
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from foldsearch.cli.shared import Device, Force, Scheduler, Threads, new_app, skipping_errors, write

if TYPE_CHECKING:
    from foldsearch.library.store import Library

app = new_app("Merge, trim or export libraries.")

NewLibrary = Annotated[
    Path, Option("--output", "-o", metavar="LIB.h5", help="The library to write.")
]
LibraryArgument = Annotated[str, Argument(help="A library's file or name.")]


def index(
    inputs: Annotated[
        list[str], Argument(help="PDB, mmCIF or FASTA files, folders or tar archives.")
    ],
    output: NewLibrary,
    labels: Annotated[Path | None, Option(metavar="FILE", help="Templates' class codes.")] = None,
    names: Annotated[Path | None, Option(metavar="FILE", help="Class codes' names.")] = None,
    alignments: Annotated[
        Path | None, Option(metavar="DIR", help="Alignments, named after the templates.")
    ] = None,
    trees: Annotated[
        Path | None, Option(metavar="FILE", help="From `foldsearch trees train`.")
    ] = None,
    bundle: Annotated[Path | None, Option(metavar="FILE", help="From `foldsearch train`.")] = None,
    append: Annotated[bool, Option("--append", help="Add to the library if it exists.")] = False,
    force: Force = False,
    cache: Annotated[
        Path | None, Option(metavar="DIR", help="Keep ESM-2's readings here, to reuse.")
    ] = None,
    threads: Threads = None,
    device: Device = "cpu",
    scheduler: Scheduler = None,
) -> None:
    """Make a library of templates. If interrupted, run it again to resume."""
    from foldsearch import indexing

    with skipping_errors() as on_error:
        library = indexing.index(
            inputs, output, labels=labels, names=names, alignments=alignments, trees=trees,
            bundle=bundle, append=append, force=force, threads=threads, cache=cache,
            device=device, scheduler=scheduler, on_error=on_error,
        )  # fmt: skip
        _announce(library)


def info(library: Annotated[str | None, Argument(help="A library's file or name.")] = None) -> None:
    """Check a library, and say what is in it."""
    from foldsearch.api import open_library
    from foldsearch.outputs.libraries import summary

    write([summary(open_library(library))])


def download(
    name: Annotated[str, Argument(help="scope40, scope95 or cath-s40.")],
    mirror: Annotated[
        str | None, Option(metavar="URL", help="A site with the same layout.")
    ] = None,
    force: Force = False,
    threads: Threads = None,
) -> None:
    """Fetch and index a classification's structures, for --library NAME."""
    from foldsearch import downloading

    with skipping_errors() as on_error:
        _announce(
            downloading.download(
                name, mirror=mirror, force=force, threads=threads, on_error=on_error
            )
        )


@app.command()
def merge(
    libraries: Annotated[list[str], Argument(help="Libraries' files or names.")],
    output: NewLibrary,
    force: Force = False,
    threads: Threads = None,
) -> None:
    """Join libraries into a new one."""
    from foldsearch import catalogue, indexing

    _announce(
        indexing.merge(list(map(catalogue.locate, libraries)), output, force=force, threads=threads)
    )


@app.command()
def remove(
    library: LibraryArgument,
    templates: Annotated[list[str], Argument(help="The names of those to leave out.")],
    output: NewLibrary,
    force: Force = False,
) -> None:
    """Write a copy of a library without some templates."""
    from foldsearch import catalogue, indexing

    _announce(indexing.remove(catalogue.locate(library), templates, output, force=force))


@app.command()
def export(
    library: LibraryArgument,
    output: Annotated[Path, Option("--output", "-o", metavar="DIR", help="A new or empty folder.")],
) -> None:
    """Write out a library's sequences, structures, labels and trees."""
    from foldsearch.api import open_library
    from foldsearch.outputs import libraries

    libraries.export(open_library(library), output)


def _announce(library: "Library") -> None:
    logging.getLogger(__name__).info("%s: %d templates", library.path, len(library))
