"""The command line: a thin shell over the Python functions.

Commands import what they need when they run, so that `--help` is quick.
"""

import logging
import sys

from foldsearch.cli import classifying, libraries, searching, studies, trees
from foldsearch.cli.shared import new_app
from foldsearch.library.errors import FoldsearchError

app = new_app("Fold recognition from a single protein sequence.")
for command in (
    searching.query,
    searching.align,
    libraries.index,
    libraries.info,
    libraries.download,
    studies.benchmark,
    studies.train,
    classifying.motifs,
):
    app.command()(command)
app.add_typer(libraries.app, name="library")
app.add_typer(trees.app, name="trees")
app.add_typer(classifying.app, name="classify")


def main() -> None:
    logging.basicConfig(format="%(message)s", force=True)
    log = logging.getLogger("foldsearch")
    log.setLevel(logging.INFO)
    # A terminal in another encoding shouldn't stop a search over one accented name.
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        app(prog_name="foldsearch")
    except FoldsearchError as error:
        log.error("foldsearch: %s", error)
        sys.exit(1)
