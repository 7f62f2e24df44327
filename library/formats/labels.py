"""Tables of proteins' classes and of classes' names, as published or as people keep them."""

import re
from collections.abc import Callable, Collection

from foldsearch.library.formats import table
from foldsearch.library.formats.files import File, StrPath, read_file
from foldsearch.library.formats.table import Row, cell, headed

_CODE = re.compile(r"(?:[a-z]|\d+)(?:\.\d+){1,8}", re.IGNORECASE)
_ANY_LEVEL = re.compile(r"(?:[a-z]|\d+)(?:\.\d+)*", re.IGNORECASE)
_CATH_DOMAIN = re.compile(r"(\d\w{6})((?:\s+\d+){5})(?:\s+\d+){4,}.*")
_CATH_NAME = re.compile(r"([\d.]+)\s+\w+\s+:(.*)")
_SCOPE_NAME = re.compile(r"\d+\t(cl|cf|sf|fa|dm|sp|px)\t(\S+)\t\S+\t(.*)")
_NAME_HEADINGS = ("id", "sid", "template", "name", "domain")
_CLASS_HEADINGS = ("class", "label", "family", "group", "category", "sccs")
_NO_LABEL = frozenset({"", "-", "na", "n/a", "none", "null", "nan", "?"})


def read_codes(path: StrPath) -> dict[str, str]:
    """Each template's class code. Reads a table of names and codes, SCOPe's `dir.cla`,
    ASTRAL's FASTA headers and CATH's domain list.
    """
    file = read_file(path)
    rows = _published_codes(table.lines(file)) or table.rows(file)
    first = _first_row(rows, lambda row: len(row) > 1 and any(map(_CODE.fullmatch, row)))
    if first is None:
        raise file.error("no line has a template's name and a class code such as c.1.2.3")
    example = rows[first][1]
    coded = [k for k, text in enumerate(example) if _CODE.fullmatch(text)]
    code_column = max(reversed(coded), key=lambda k: example[k].count("."))
    name_column = headed(rows[:first], _NAME_HEADINGS)
    if name_column in (None, code_column):
        name_column = next((k for k, text in enumerate(example) if text and k != code_column), -1)

    codes: dict[str, str] = {}
    for number, row in rows[first:]:
        name, code = cell(row, name_column), cell(row, code_column).lower()
        if code in _NO_LABEL or name.lower() in _NAME_HEADINGS:
            continue
        if not _CODE.fullmatch(code):
            raise file.error(
                f"line {number} has {code!r} where a class code such as c.1.2.3 should be"
            )
        if not name:
            raise file.error(f"line {number} has a class code but no template's name")
        _assign(codes, name, code, file, number)
    return codes


def read_names(path: StrPath) -> dict[str, str]:
    """Each class code's name. Reads a table of codes and names, SCOPe's `dir.des`, and CATH's."""
    file = read_file(path)
    if published := _published_names(table.lines(file)):
        return published
    rows = table.rows(file, most_cells=2)
    first = _first_row(rows, lambda row: any(map(_ANY_LEVEL.fullmatch, row)) and any(row[1:]))
    if first is None:
        raise file.error("no line has a class code such as c.1 and its name")
    example = rows[first][1]
    code_column = headed(rows[:first], ("sccs", "code"))
    if code_column is None:
        code_column = next(k for k, text in enumerate(example) if _ANY_LEVEL.fullmatch(text))
    name_column = _beside(code_column, rows, first, ("name", "description"))
    named = ((cell(row, code_column).lower(), cell(row, name_column)) for _, row in rows[first:])
    return {code: name for code, name in named if _ANY_LEVEL.fullmatch(code) and name}


def read_classes(path: StrPath, names: Collection[str]) -> tuple[dict[str, str], list[str]]:
    """Classes in any words, for the given names; and the table's other names."""
    file = read_file(path)
    rows = table.rows(file, most_cells=2)
    first = _first_row(rows, lambda row: any(text in names for text in row))
    if first is None:
        raise file.error("no line has the name of one of the sequences")
    name_column = next(k for k, text in enumerate(rows[first][1]) if text in names)
    class_column = _beside(name_column, rows, first, _CLASS_HEADINGS)

    classes: dict[str, str] = {}
    unused = []
    for number, row in rows[first:]:
        name, label = cell(row, name_column), cell(row, class_column)
        if name in names and label:
            _assign(classes, name, label, file, number)
        elif name and name not in names:
            unused.append(name)
    return classes, unused


def _first_row(rows: list[Row], is_data: Callable[[list[str]], bool]) -> int | None:
    """Titles and headers come before it."""
    return next((place for place, (_, row) in enumerate(rows) if is_data(row)), None)


def _beside(column: int, rows: list[Row], first: int, headings: tuple[str, ...]) -> int:
    """The column with one of the headings; or else the next; or, if that is empty, the one
    before.
    """
    found = headed(rows[:first], headings)
    if found is not None and found != column:
        return found
    return column + 1 if any(cell(row, column + 1) for _, row in rows[first:]) else column - 1


def _assign(classes: dict[str, str], name: str, label: str, file: File, line: int) -> None:
    if classes.setdefault(name, label) != label:
        raise file.error(f"line {line} gives {name} the class {label}, after {classes[name]}")


def _published_codes(lines: list[tuple[int, str]]) -> list[Row]:
    """A CATH domain's class goes down to its 35% sequence family."""
    if lines and lines[0][1].startswith(">"):
        return [(number, line[1:].split()[:2]) for number, line in lines if line.startswith(">")]
    domains = ((number, _CATH_DOMAIN.fullmatch(line)) for number, line in lines)
    return [(number, [found[1], ".".join(found[2].split())]) for number, found in domains if found]


def _published_names(lines: list[tuple[int, str]]) -> dict[str, str]:
    names = {}
    for _, line in lines:
        if (scope := _SCOPE_NAME.fullmatch(line)) and scope[1] in ("cl", "cf", "sf", "fa"):
            names[scope[2]] = scope[3].strip()
        elif cath := _CATH_NAME.fullmatch(line):
            names[cath[1]] = cath[2].strip()
    return names
