"""Outputs for programs and spreadsheets."""

import csv
import io
import json
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from foldsearch.library.errors import FoldsearchError
from foldsearch.outputs.fields import FIELDS, result_record
from foldsearch.outputs.text import ranges
from foldsearch.results import LIKELY, Result

if TYPE_CHECKING:
    import pandas

DEFAULT_COLUMNS = (
    "query", "rank", "template", "sccs", "description", "probability", "superfamily_probability",
    "evalue", "score", "identity", "query_start", "query_end", "template_start", "template_end",
)  # fmt: skip
_SUMMARY_COLUMNS = ("template", "sccs", "description", "probability", "evalue")


def as_json(results: Iterable[Result], *, explain: bool = False) -> Iterator[str]:
    """A list, with a line for each query."""
    opening = "["
    for result in results:
        yield f"{opening}\n{json.dumps(result_record(result, explain=explain))}"
        opening = ","
    yield "[]\n" if opening == "[" else "\n]\n"


def as_m8(results: Iterable[Result]) -> Iterator[str]:
    for result in results:
        lines = []
        for hit in result.every_hit:
            a = hit.alignment
            cells = (
                a.query.name, hit.template, f"{100 * a.matches / a.length:.1f}", a.length,
                len(a.pairs) - a.matches, a.gap_openings, a.query_start, a.query_end,
                a.template_start, a.template_end, f"{hit.evalue:.2e}", f"{hit.score:.4f}",
            )  # fmt: skip
            lines.append("\t".join(map(str, cells)) + "\n")
        yield "".join(lines)


def as_a3m(results: Iterable[Result]) -> Iterator[str]:
    """Each query, then its hits with a column for each of its residues."""
    for result in results:
        query = result.query
        yield f">{query.name} {query.description}".rstrip() + f"\n{query.sequence}\n"
        for hit in result.every_hit:
            a = hit.alignment
            columns = zip(a.query_aligned, a.template_aligned, strict=True)
            row = "".join(theirs.lower() if ours == "-" else theirs for ours, theirs in columns)
            header = f">{hit.template}/{a.template_start}-{a.template_end}"
            header += f" probability={hit.probability:.3f}"
            yield f"{header}\n{'-' * (a.query_start - 1)}{row}{'-' * (len(query) - a.query_end)}\n"


def check_columns(columns: Sequence[str]) -> None:
    if unknown := [name for name in columns if name != "rank" and name not in FIELDS]:
        raise FoldsearchError(
            f"no column is called {unknown[0]!r}: choose from rank, {', '.join(FIELDS)}"
        )


def as_tsv(results: Iterable[Result], columns: Sequence[str] = DEFAULT_COLUMNS) -> Iterator[str]:
    return _sheet(columns, (_rows(result, columns) for result in results))


def as_summary(results: Iterable[Result]) -> Iterator[str]:
    """One row for each query."""
    header = ("query", "length", *_SUMMARY_COLUMNS, "coverage", "architecture", "note")
    return _sheet(header, ([_summary_row(result)] for result in results))


def to_dataframe(
    results: Result | Iterable[Result], columns: Sequence[str] = DEFAULT_COLUMNS
) -> "pandas.DataFrame":
    """A row for each hit. Needs pandas."""
    import pandas

    check_columns(columns)
    every = [results] if isinstance(results, Result) else results
    return pandas.DataFrame(
        [row for result in every for row in _rows(result, columns)], columns=columns
    )


def coverage(result: Result) -> float:
    """The share of the query that the regions' best hits align, where those are likely."""
    likely = [
        r.hits[0].alignment.pairs[:, 0]
        for r in result.regions
        if r.hits and r.hits[0].probability >= LIKELY
    ]
    return len(np.unique(np.concatenate(likely))) / len(result.query) if likely else 0.0


def architecture(result: Result) -> str:
    """Such as `1-98:b.1.1.1 | 99-250:?`."""
    named = []
    for region in result.regions:
        best = region.hits[0] if region.hits and region.hits[0].probability >= LIKELY else None
        named.append(f"{ranges(region.segments)}:{(best.sccs or best.template) if best else '?'}")
    return " | ".join(named)


def _rows(result: Result, columns: Sequence[str]) -> list[list[Any]]:
    return [
        [rank if name == "rank" else FIELDS[name](hit) for name in columns]
        for rank, hit in enumerate(result.every_hit, 1)
    ]


def _summary_row(result: Result) -> list[Any]:
    best = [FIELDS[name](result.hits[0]) if result.hits else None for name in _SUMMARY_COLUMNS]
    return [
        result.query.name,
        len(result.query),
        *best,
        round(coverage(result), 3),
        architecture(result),
        result.note,
    ]


def _sheet(header: Sequence[str], blocks: Iterable[list[list[Any]]]) -> Iterator[str]:
    # The header waits for the first block, so that a bad input prints nothing but its error.
    waiting = tsv_lines([header])
    for block in blocks:
        yield waiting + tsv_lines(block)
        waiting = ""
    yield waiting


def tsv_lines(rows: Iterable[Sequence[Any]]) -> str:
    """A spreadsheet would run text that starts like a formula, so that gets an apostrophe."""
    text = io.StringIO()
    csv.writer(text, delimiter="\t", lineterminator="\n").writerows(
        [f"'{cell}" if _looks_like_formula(cell) else cell for cell in row] for row in rows
    )
    return text.getvalue()


def _looks_like_formula(cell: Any) -> bool:
    return (
        isinstance(cell, str) and cell.lstrip().startswith(tuple("=+-@")) and not cell[1:].isdigit()
    )
