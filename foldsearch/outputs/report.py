"""The HTML report: one page that needs no other file and no network."""

import base64
import gzip
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
from markupsafe import Markup
from numpy.typing import NDArray

from foldsearch.library.domains import trace_contacts
from foldsearch.library.formats.files import naming
from foldsearch.library.labels import level_depths
from foldsearch.library.outputs import written_whole
from foldsearch.library.store import Library
from foldsearch.outputs.tables import architecture, coverage
from foldsearch.outputs.text import alignment_blocks, numbered_range, ranges
from foldsearch.results import CONFIDENT, LIKELY, SHOWN_CONTACT, Hit, Result

_PAGE = Path(__file__).with_name("page")
_DETAILED = 20
"""Hits of a region that get an alignment, a map and a model."""
_PDB_ENTRY = re.compile(
    r"(?:d(?=\w{4}[\w.]\w$)|pdb)?([1-9][a-z0-9]{3})(?:$|[_.-]|\w{1,3}$|\.\w$)", re.IGNORECASE
)


def writing_report(results: Iterable[Result], library: Library, path: Path) -> Iterator[Result]:
    """Passes the results on, and writes the page after the last."""
    templates = _environment()
    rows = []
    for result in results:
        detail = templates.get_template("query.html").render(result=result)
        # A batch's pages stay packed until they are opened, which keeps the overview quick.
        packed = base64.b64encode(gzip.compress(detail.encode(), 6, mtime=0)).decode()
        rows.append(_overview(result) | {"packed": packed})
        yield result
    only = Markup(detail) if len(rows) == 1 else None
    assets = {
        name: Markup((_PAGE / file).read_text("utf-8"))
        for name, file in (
            ("style", "report.css"),
            ("script", "report.js"),
            ("viewer", "vendor/3Dmol-min.js"),
        )
    }
    page = templates.get_template("report.html").stream(
        rows=rows, only=only, library=library, **assets
    )
    with naming(str(path)), written_whole(path) as partial:
        page.dump(str(partial), "utf-8")


def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_PAGE),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.globals.update(
        DETAILED=_DETAILED, blocks=alignment_blocks, class_link=_class_link, entry_link=_entry_link,
        grade=_grade, model=_model, numbered_range=numbered_range, ranges=ranges, runs=_runs,
        squares=_squares, template_contacts=_template_contacts, zip=zip, CONFIDENT=CONFIDENT,
        LIKELY=LIKELY,
    )  # fmt: skip
    return environment


def _overview(result: Result) -> dict[str, Any]:
    row = {
        "name": result.query.name,
        "length": len(result.query),
        "note": result.note,
        "template": None,
    }
    if result.hits:
        best = result.hits[0]
        row |= {
            key: getattr(best, key) for key in ("template", "description", "probability", "evalue")
        }
        row |= {"coverage": coverage(result), "architecture": architecture(result)}
    return row


def _grade(probability: float) -> str:
    return (
        "confident"
        if probability >= CONFIDENT
        else "likely"
        if probability >= LIKELY
        else "doubtful"
    )


def _entry_link(template: str) -> str | None:
    entry = _PDB_ENTRY.match(template)
    return f"https://www.rcsb.org/structure/{entry[1].upper()}" if entry else None


def _class_link(code: str) -> str | None:
    if code[0].isalpha():
        return f"https://scop.berkeley.edu/sccs={code}"
    if level_depths([code]).get("superfamily") == 4:
        return f"https://www.cathdb.info/version/latest/superfamily/{'.'.join(code.split('.')[:4])}"
    return None


def _runs(text: str) -> Iterator[tuple[str, int, int]]:
    """Each run of one character: that character, its start and its end."""
    return ((run[1], *run.span()) for run in re.finditer(r"(.)\1*", text))


def _squares(pairs: NDArray[np.integer]) -> str:
    """An SVG path with a unit square for each pair, drawn a run at a time."""
    if not len(pairs):
        return ""
    runs = np.split(pairs, np.flatnonzero((np.diff(pairs, axis=0) != (0, 1)).any(axis=1)) + 1)
    return "".join(f"M{run[0, 1]} {run[0, 0]}.5h{len(run)}" for run in runs)


def _template_contacts(hit: Hit) -> NDArray[np.int32]:
    """In the query's positions."""
    ours, theirs = hit.alignment.pairs.T
    pairs = ours[np.argwhere(trace_contacts(hit.alignment.template.trace[theirs], SHOWN_CONTACT))]
    return pairs[abs(pairs[:, 0] - pairs[:, 1]) > 3]


def _model(hit: Hit) -> list[list[float]]:
    """Position in the query, coordinates and confidence of each threaded C-alpha atom."""
    ours, theirs = hit.alignment.pairs.T
    table = np.column_stack(
        [ours + 1, hit.alignment.template.trace[theirs], 100 * hit.alignment.confidence]
    )
    return list(table[np.isfinite(table[:, 1])].round(1).tolist())
