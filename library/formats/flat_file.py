"""GenBank, GenPept, EMBL and UniProt flat files."""

import io
import re
import warnings
from collections.abc import Iterator
from typing import Any

from foldsearch.library.errors import FoldsearchError
from foldsearch.library.formats.fasta import Record

_FIRST_LINE = re.compile(
    r"\s*(?:(?P<genbank>LOCUS +\S)|(?P<embl>ID   .* BP\.)|(?P<swiss>ID   .* AA\.))"
)


def is_flat_file(text: str) -> bool:
    return bool(_FIRST_LINE.match(text))


def records(text: str) -> list[Record]:
    """A protein entry's sequence, or the translation of each CDS in a nucleotide entry."""
    from Bio import SeqIO  # Slow to import, and seldom needed.

    kind = _FIRST_LINE.match(text)
    assert kind is not None
    if not text.rstrip().endswith("//"):
        raise FoldsearchError("the entry is cut short: it doesn't end with //")
    try:
        with warnings.catch_warnings(action="ignore"):  # They are about the layout of headers.
            entries = SeqIO.parse(io.StringIO(text.lstrip()), kind.lastgroup)
            found = [record for entry in entries for record in _proteins(entry)]
    except (ValueError, AssertionError) as error:
        raise FoldsearchError(
            f"not a valid flat file ({' '.join(str(error).split())[:80]})"
        ) from error
    if not found:
        raise FoldsearchError("the entry is DNA or RNA with no CDS: translate it to protein first")
    return found


def _proteins(entry: Any) -> Iterator[Record]:
    if entry.annotations.get("molecule_type") == "protein":
        yield Record(entry.id, entry.description, str(entry.seq))
        return
    for number, cds in enumerate((f for f in entry.features if f.type == "CDS"), 1):
        given = {key: values[0] for key, values in cds.qualifiers.items()}
        if "pseudo" not in given and "pseudogene" not in given:
            names = (given.get(key) for key in ("protein_id", "locus_tag", "gene"))
            name = "_".join(next(filter(None, names), f"{entry.id}_{number}").split())
            translation = given.get("translation") or str(cds.translate(entry.seq, cds=False))
            yield Record(name, given.get("product", ""), translation)
