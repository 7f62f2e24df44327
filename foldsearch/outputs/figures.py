"""Saving a Matplotlib figure."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from foldsearch.library.errors import FoldsearchError
from foldsearch.library.formats.files import naming


@contextmanager
def figure(path: Path, inches: tuple[float, float]) -> Iterator[Any]:
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    if path.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise FoldsearchError(f"{path}: a picture's name must end in .png, .svg or .pdf")
    # A user's name with two dollar signs in it is not a formula.
    with rc_context({"text.parse_math": False}):
        yield (drawing := Figure(inches, layout="constrained"))
        with naming(str(path)):
            drawing.savefig(path, dpi=120)
