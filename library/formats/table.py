"""Tables as spreadsheets save them, or as people type them."""

import csv
import re

from foldsearch.library.formats.files import File

Row = tuple[int, list[str]]
"""A line's number, and its cells."""

_QUOTED = re.compile(r'"[^"]*"')


def lines(file: File) -> list[tuple[int, str]]:
    """Numbered, without the blank ones and the comments."""
    numbered = enumerate(file.text().split("\n"), 1)
    return [
        (n, line.strip(" ")) for n, line in numbered if line.strip() and not line.startswith("#")
    ]


def rows(file: File, *, most_cells: int = 0) -> list[Row]:
    """Split at whichever of tab, semicolon and comma most lines have, or else at spaces; there,
    into at most so many cells if that is given.
    """
    numbered = lines(file)
    sample = [_QUOTED.sub("", line) for _, line in numbered[:200]]
    uses = {mark: sum(mark in line for line in sample) for mark in "\t;,"}
    delimiter = max(uses, key=uses.__getitem__)
    if uses[delimiter] <= len(sample) / 2:
        return [(number, line.split(maxsplit=most_cells - 1)) for number, line in numbered]
    reader = csv.reader((line for _, line in numbered), delimiter=delimiter, skipinitialspace=True)
    try:
        return [
            (numbered[reader.line_num - 1][0], [" ".join(c.split()) for c in row]) for row in reader
        ]
    except csv.Error as error:
        raise file.error(f"not a table ({error})") from error


def cell(row: list[str], column: int) -> str:
    return row[column] if 0 <= column < len(row) else ""


def headed(above: list[Row], headings: tuple[str, ...]) -> int | None:
    """The column that has one of the headings, the earlier ones preferred, in the rows above the
    data.
    """
    places = {text.lower(): k for _, row in above for k, text in reversed(list(enumerate(row)))}
    return next((places[heading] for heading in headings if heading in places), None)
