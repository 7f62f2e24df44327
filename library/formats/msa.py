"""Multiple alignments: A3M, Stockholm, aligned FASTA and PIR."""

import re
from collections import defaultdict

import numpy as np
from numpy.typing import NDArray

from foldsearch.library.alphabet import LETTERS, UNKNOWN, encode
from foldsearch.library.errors import FoldsearchError
from foldsearch.library.formats import fasta
from foldsearch.library.formats.files import ALIGNMENT_ENDINGS, FASTA_ENDINGS, File, ending
from foldsearch.library.protein import Protein

ENDINGS = ALIGNMENT_ENDINGS | FASTA_ENDINGS | {".afa", ".ali", ".pir"}
"""The files that are read from a folder of alignments."""

_ANNOTATION = re.compile(r"(ss|sa|aa)_(dssp|pred|conf)$|.*_consensus$|Consensus$")
_PIR_NAME = re.compile(r"[A-Z][A-Z0-9];")
_INSERTED = re.compile(r"[a-z.]")
_NOT_IN_A_ROW = re.compile(r"[^A-Za-z.\-]")


def is_alignment(file: File, text: str) -> bool:
    return ending(file.name) in ALIGNMENT_ENDINGS or _is_stockholm(text)


def read_rows(file: File) -> list[tuple[str, str]]:
    """Names, and rows of one length in upper case with `-` for gaps."""
    rows = [(record.name, record.body.upper().replace(".", "-")) for record in _records(file)]
    _check_lengths(file, rows)
    return rows


def read_profile(file: File) -> Protein:
    """The alignment's first sequence, with the amino-acid frequencies in its columns."""
    first, *_ = records = _records(file)
    with file.blamed():
        protein = fasta.to_protein(first)
    rows = [(record.name, record.body) for record in records]
    own = np.array([letter not in ".-" for letter in first.body])
    if any(len(row) != len(first.body) for _, row in rows):  # Only A3M has rows of many lengths.
        rows = [(name, _INSERTED.sub("", row)) for name, row in rows]
        _check_lengths(file, rows)
        columns = np.array([not _INSERTED.match(letter) for letter in first.body])
    else:
        columns = np.ones(len(own), bool)
    aligned = np.full((len(rows), len(own)), UNKNOWN, np.uint8)
    aligned[:, columns] = encode("".join(row for _, row in rows).upper()).reshape(len(rows), -1)
    aligned[0, own] = protein.codes
    return Protein(
        protein.name, protein.sequence, protein.description, profile=frequencies(aligned[:, own])
    )


def frequencies(aligned: NDArray[np.uint8]) -> NDArray[np.float32]:
    """(L, 20) from (sequences, L) codes, with Henikoff's weights."""
    aligned = np.unique(aligned, axis=0)
    cells = aligned + len(LETTERS) * np.arange(aligned.shape[1])

    def tally(weights: NDArray[np.float64]) -> NDArray[np.float64]:
        totals = np.bincount(
            cells.ravel(), weights.repeat(cells.shape[1]), cells.shape[1] * len(LETTERS)
        )
        return totals.reshape(-1, len(LETTERS)) * (np.arange(len(LETTERS)) != UNKNOWN)

    counts = tally(np.ones(len(aligned)))
    shares = (counts > 0) / np.maximum(1, counts * (counts > 0).sum(axis=1, keepdims=True))
    weighted = tally(shares.ravel()[cells].sum(axis=1))[:, :UNKNOWN] + 1e-9
    return (weighted / weighted.sum(axis=1, keepdims=True)).astype(np.float32)


def _is_stockholm(text: str) -> bool:
    return text.lstrip().startswith("# STOCKHOLM")


def _records(file: File) -> list[fasta.Record]:
    text = file.text()
    with file.blamed():
        found = _stockholm(text) if _is_stockholm(text) else _fasta_or_pir(text, file.stem)
    records = [
        fasta.Record(
            r.name, r.description, re.sub(r"[\s*]", "", r.body).replace("/", "-").replace("~", "-")
        )
        for r in found
        if not _ANNOTATION.match(r.name)
    ]
    if not records:
        raise file.error("the alignment has no sequences")
    for record in records:
        if odd := _NOT_IN_A_ROW.search(record.body):
            raise file.error(f"the row of {record.name} has {odd[0]!r}: not an amino acid or a gap")
    return records


def _stockholm(text: str) -> list[fasta.Record]:
    # Biopython's parser refuses files whose annotation lines are out of step, as edited ones are.
    first, _, rest = text.partition("\n//")
    if _is_stockholm(rest):
        raise FoldsearchError("holds several alignments: give each a file of its own")
    rows: dict[str, str] = defaultdict(str)
    for line in first.splitlines():
        if (fields := line.split()) and not fields[0].startswith("#"):
            rows[fields[0]] += "".join(fields[1:])
    return [fasta.Record(name, "", row) for name, row in rows.items()]


def _fasta_or_pir(text: str, default_name: str) -> list[fasta.Record]:
    text = re.sub(r"^C;.*", "", text, flags=re.MULTILINE)
    return [
        fasta.Record(r.name[3:], "", r.body.partition("\n")[2]) if _PIR_NAME.match(r.name) else r
        for r in fasta.records(text, default_name)
    ]


def _check_lengths(file: File, rows: list[tuple[str, str]]) -> None:
    for name, row in rows:
        if len(row) != len(rows[0][1]):
            raise file.error(
                f"not an alignment: {name} has {len(row)} columns and {rows[0][0]} has "
                f"{len(rows[0][1])}"
            )
