"""Sequences with their classes, from a table of labels or from one file a class."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass

from foldsearch.library.errors import FoldsearchError, NothingLeft
from foldsearch.library.formats.files import PROTEIN_ENDINGS, StrPath, stem, walk
from foldsearch.library.formats.labels import read_classes
from foldsearch.library.inputs import OnError, parse, read_proteins, stop
from foldsearch.library.protein import Protein


@dataclass(frozen=True)
class Dataset:
    names: list[str]
    sequences: list[str]
    classes: list[str]


def read_dataset(
    inputs: Sequence[StrPath], labels: StrPath | None = None, on_error: OnError = stop
) -> Dataset:
    """Without `labels`, each file's sequences are of the class that it is named after."""
    if labels is None:
        files = (file for path in inputs for file in walk(path, PROTEIN_ENDINGS))
        rows = [
            (protein, stem(name)) for name, read in files for protein in parse(read(), on_error)
        ]
    else:
        rows = _labelled(
            [protein for path in inputs for protein in read_proteins(path, on_error)], labels
        )
    if len({label for _, label in rows}) < 2 or len({protein.sequence for protein, _ in rows}) < 2:
        advice = "" if labels else ": give --labels, or one file for each class"
        raise (FoldsearchError if rows else NothingLeft)(
            f"{labels or inputs[0]}: there must be sequences of at least two classes{advice}"
        )
    return Dataset(
        [p.name for p, _ in rows], [p.sequence for p, _ in rows], [label for _, label in rows]
    )


def _labelled(proteins: list[Protein], labels: StrPath) -> list[tuple[Protein, str]]:
    if not proteins:
        return []
    # A UniProt header such as sp|P61626|LYSC_HUMAN answers to each of its parts.
    aliases = [[protein.name, *protein.name.split("|")[1:]] for protein in proteins]
    classes, unused = read_classes(labels, {alias for names in aliases for alias in names})
    found = [next(filter(None, map(classes.get, names)), None) for names in aliases]
    log = logging.getLogger(__name__)
    if missing := [
        protein.name for protein, label in zip(proteins, found, strict=True) if label is None
    ]:
        log.warning(
            "%s: %d sequences have no label and are left out, such as %s",
            labels,
            len(missing),
            missing[0],
        )
    spellings = {label.casefold().rstrip("."): label for label in classes.values()}
    for label in sorted(set(classes.values()) - set(spellings.values())):
        other = spellings[label.casefold().rstrip(".")]
        log.warning("%s: %r and %r are taken as two classes", labels, label, other)
    if unused:
        log.warning("%s: %d labels match no sequence, such as %s", labels, len(unused), unused[0])
    return [(protein, label) for protein, label in zip(proteins, found, strict=True) if label]
