"""Tables of templates' classes and of classes' names, as published or as spreadsheets save them."""

import csv
import re
from collections.abc import Collection, Iterator

from foldsearch.library.formats.files import File, StrPath, read_file
from foldsearch.library.labels import CLASS_CODE

_ANY_LEVEL = re.compile(r"(?:[a-z]|\d+)(?:\.\d+)*")
_CATH_DOMAIN = re.compile(r"(\d\w{6})((?:\s+\d+){5})(?:\s+\d+){4,}.*")
_CATH_NAME = re.compile(r"([\d.]+)\s+\w+\s+:(.*)")
_SCOPE_NAME = re.compile(r"\d+\t(cl|cf|sf|fa|dm|sp|px)\t(\S+)\t\S+\t(.*)")
_NAME_HEADINGS = ("id", "name", "template", "domain", "sid")
_CLASS_HEADINGS = ("class", "label", "family", "group", "category", "sccs")
_NO_LABEL = frozenset({"", "-", "na", "n/a", "none", "null", "nan", "?"})


def read_codes(path: StrPath) -> dict[str, str]:
    """Each template's class code. Reads a table of names and codes, SCOPe's `dir.cla`,
    ASTRAL's FASTA headers and CATH's domain list.
    """
    file = read_file(path)
    lines = _lines(file)
    if lines and lines[0][1].startswith(">"):
        rows = [(number, line[1:].split()) for number, line in lines if line.startswith(">")]
    else:
        rows = [(number, _cath_row(line) or cells(line)) for number, line in lines]

    codes: dict[str, str] = {}
    name_column, code_column = 0, None
    for number, row in rows:
        coded = [
            k
            for k, cell in enumerate(row)
            if k != name_column and CLASS_CODE.fullmatch(cell.lower())
        ]
        if code_column is None and not coded:
            name_column = next(
                (k for k, cell in enumerate(row) if cell.lower() in _NAME_HEADINGS), name_column
            )
            continue
        if code_column is None:
            code_column = max(coded, key=lambda k: row[k].count("."))
            name_column = next(
                k for k in (name_column, *range(len(row))) if k < len(row) and row[k]
            )
        name, code = (
            [*row, *[""] * max(name_column, code_column)][k] for k in (name_column, code_column)
        )
        if code_column in coded:
            if codes.setdefault(name, code.lower()) != code.lower():
                raise file.error(
                    f"line {number} gives {name} the class {code}, after {codes[name]}"
                )
        elif code.lower() not in _NO_LABEL and name.lower() not in _NAME_HEADINGS:
            raise file.error(
                f"line {number} has {code!r} where a class code such as c.1.2.3 should be"
            )
    if not codes:
        raise file.error("no line has a template's name and a class code such as c.1.2.3")
    return codes


def read_names(path: StrPath) -> dict[str, str]:
    """Each class code's name. Reads a table of codes and names, SCOPe's `dir.des` and CATH's
    names.
    """
    file = read_file(path)
    names = dict(_names(file))
    if not names:
        raise file.error("no line has a class code such as c.1 and its name")
    return names


def read_classes(path: StrPath, names: Collection[str]) -> tuple[dict[str, str], list[str]]:
    """Classes in any words, for the given names; and the table's other names.

    The class is in the column headed class, label or the like, or else the one after the name.
    """
    file = read_file(path)
    rows = [(number, cells(line)) for number, line in _lines(file)]
    found = next(
        ((k, c) for k, (_, row) in enumerate(rows) for c, cell in enumerate(row) if cell in names),
        None,
    )
    if found is None:
        raise file.error("no line has the name of one of the sequences")
    first, name_column = found
    headings = [
        (above, column)
        for above, (_, row) in enumerate(rows[:first])
        for column, cell in enumerate(row)
        if cell.lower() in _CLASS_HEADINGS and column != name_column
    ]
    beside = (
        name_column + 1
        if any(rows[first][1][name_column + 1 :]) or not name_column
        else name_column - 1
    )
    header, class_column = headings[0] if headings else (first - 1, beside)

    classes: dict[str, str] = {}
    unused = []
    for number, row in rows[header + 1 :]:
        name, label = (row[k] if k < len(row) else "" for k in (name_column, class_column))
        if name not in names:
            unused += [name] if name else []
        elif label and classes.setdefault(name, label) != label:
            raise file.error(f"line {number} gives {name} the class {label}, after {classes[name]}")
    return classes, unused


def cells(line: str) -> list[str]:
    """A line's cells, split at the first of tab, comma, semicolon and space that it uses."""
    unquoted = re.sub(r'"[^"]*"', "", line)
    first = re.search(r"\t", unquoted) or re.search(r"[,;]", unquoted)
    reader = csv.reader([line], delimiter=first[0] if first else " ", skipinitialspace=True)
    return [cell.strip() for cell in next(reader)]


def _names(file: File) -> Iterator[tuple[str, str]]:
    for _, line in _lines(file):
        if scope := _SCOPE_NAME.fullmatch(line):
            if scope[1] in ("cl", "cf", "sf", "fa"):
                yield scope[2], scope[3].strip()
        elif cath := _CATH_NAME.fullmatch(line):
            yield cath[1], cath[2].strip()
        elif len(row := [cell for cell in cells(line) if cell]) > 1 and _ANY_LEVEL.fullmatch(
            row[0].lower()
        ):
            yield row[0].lower(), " ".join(row[1:])


def _lines(file: File) -> list[tuple[int, str]]:
    numbered = enumerate(file.text().split("\n"), 1)
    return [
        (n, line.strip(" ")[:10_000])
        for n, line in numbered
        if line.strip() and not line.startswith("#")
    ]


def _cath_row(line: str) -> list[str]:
    """The domain, and its class down to the 35% sequence family."""
    domain = _CATH_DOMAIN.fullmatch(line)
    return [domain[1], ".".join(domain[2].split())] if domain else []
