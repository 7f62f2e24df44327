"""FASTA, as people save and type it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from foldsearch.library.errors import FoldsearchError
from foldsearch.library.protein import Protein

LONGEST_SEQUENCE = 100_000

_LAYOUT = re.compile(r"[\s\d.\-\u200b\ufeff]+")
_NOT_A_RESIDUE = re.compile(r"[^A-Za-z]")
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")
_ASTRAL_CLASS = re.compile(r"[a-l](\.\d+){3}(?!\S)")
_HEADER = re.compile(r"^[^\S\n]*\ufeff?>", re.MULTILINE)
_COMMENT = re.compile(r"^[^\S\n]*(?:[;#]|//).*", re.MULTILINE)


@dataclass(frozen=True)
class Record:
    """A header, and the lines under it."""

    name: str
    description: str
    body: str


def records(text: str, default_name: str) -> Iterator[Record]:
    """The records of a FASTA text. One that has no name gets the default."""
    before, *entries = _HEADER.split(_COMMENT.sub("", text))
    if before.strip():
        # Prose is all letters too, but is full of those that name no common amino acid.
        letters = _LAYOUT.sub("", before).upper().rstrip("*")
        if (
            _NOT_A_RESIDUE.search(letters)
            or sum(map(letters.count, "BJOU")) > len(letters) / 20 + 1
        ):
            if not entries:
                raise FoldsearchError("not a FASTA file or a protein sequence")
        elif entries:
            raise FoldsearchError("the text above the first '>' line has no header of its own")
        else:
            yield Record(default_name, "", before)
    for entry in entries:
        header, _, body = entry.partition("\n")
        name, *description = _CONTROL.sub(" ", header).split() or [default_name]
        yield Record(name, " ".join(description), body)


def to_protein(record: Record) -> Protein:
    """Drops spaces, position numbers, gaps and a closing `*`, and checks what is left."""
    residues = _LAYOUT.sub("", record.body).rstrip("*")
    if not residues:
        raise FoldsearchError(f"{record.name} has no sequence")
    if odd := _NOT_A_RESIDUE.search(residues):
        what = "a stop codon" if odd[0] == "*" else "not an amino acid"
        raise FoldsearchError(f"{record.name} has {odd[0]!r} at residue {odd.start() + 1}: {what}")
    if len(residues) > LONGEST_SEQUENCE:
        raise FoldsearchError(f"{record.name} is over the limit of {LONGEST_SEQUENCE:,} residues")
    if _is_nucleic_acid(residues.upper()):
        raise FoldsearchError(f"{record.name} is DNA or RNA: translate it to protein first")
    code = _ASTRAL_CLASS.match(record.description)
    return Protein(record.name, residues.upper(), record.description, sccs=code[0] if code else "")


def _is_nucleic_acid(letters: str) -> bool:
    # Poly-alanine and glycine linkers are spelled in bases too, but in only one or two of them.
    counts = [letters.count(base) for base in "ACGTU"]
    mostly_bases = sum(counts) + letters.count("N") >= 0.95 * len(letters)
    return len(letters) >= 12 and mostly_bases and sum(count > 0 for count in counts) >= 3
