"""Options and habits that several commands have."""

import logging
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Annotated

import typer

from foldsearch.library.errors import FoldsearchError, NothingLeft
from foldsearch.library.formats.files import naming

LibraryOption = Annotated[
    str | None,
    typer.Option(
        metavar="LIB.h5",
        help="A library's file or name. The default is $FOLDSEARCH_LIBRARY, or the bundled one.",
    ),
]
Threads = Annotated[
    int | None, typer.Option(min=1, max=1024, metavar="N", help="The default is one for each core.")
]
Output = Annotated[
    Path | None,
    typer.Option("--output", "-o", metavar="FILE", help="Write here, not to standard output."),
]
Device = Annotated[
    str, typer.Option(metavar="cpu|cuda", help="Where ESM-2 and the scan run. cuda needs PyTorch.")
]
Scheduler = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Spread the work over this Dask cluster.")
]
Force = Annotated[bool, typer.Option("--force", help="Replace the output if it exists.")]


def new_app(help_text: str) -> typer.Typer:
    return typer.Typer(
        help=help_text,
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )


@contextmanager
def skipping_errors() -> Iterator[Callable[[FoldsearchError], None]]:
    """Yields an `on_error` that reports and goes on. If it was called, the command then fails."""
    errors = 0

    def report(error: FoldsearchError) -> None:
        nonlocal errors
        errors += 1
        logging.getLogger(__name__).error("foldsearch: %s", error)

    try:
        yield report
    except NothingLeft:
        if not errors:
            raise
    if errors:
        raise typer.Exit(1)


def write(pieces: Iterable[str], output: Path | None = None) -> None:
    """Each piece as it comes. The file is opened only when there is something to put in it."""
    with ExitStack() as stack:
        stream = None if output and str(output) != "-" else sys.stdout
        for piece in pieces:
            with naming(str(output or "standard output")):
                stream = stream or stack.enter_context(
                    Path(str(output)).open("w", encoding="utf-8")
                )
                stream.write(piece)
                stream.flush()
