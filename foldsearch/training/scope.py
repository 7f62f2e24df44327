"""The SCOPe40 training folder: domains, their split, DSSP states and structural alignments."""

import csv
import io
import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from foldsearch.features.aligner import Alignment
from foldsearch.library.bundle import fingerprint
from foldsearch.library.descriptors.secondary import three_states
from foldsearch.library.descriptors.surface import relative_area
from foldsearch.library.formats.files import read_file
from foldsearch.library.inputs import match_residues, read_templates
from foldsearch.library.labels import labelled
from foldsearch.library.protein import Protein


@dataclass(frozen=True)
class Truth:
    """What DSSP says of a domain's L residues; -1 where it says nothing."""

    secondary: NDArray[np.int64]
    accessibility: NDArray[np.float32]
    bridges: NDArray[np.int64]
    """(L, 2): each residue's beta-bridge partners."""


def read_table(path: Path) -> list[dict[str, str]]:
    csv.field_size_limit(1 << 24)
    return list(csv.DictReader(io.StringIO(read_file(path).text()), delimiter="\t"))


class Scope:
    """Reads each part of the folder when it is first needed."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._rows = read_table(folder / "labels.tsv")
        self.sccs = {row["id"]: row["sccs"] for row in self._rows}
        self.digest = f"{fingerprint(repr(self._rows)):016x}"[:8]
        """Differs between folders whose domains or splits do."""

    def split(self, name: str) -> list[Protein]:
        """A split's domains, less the close relatives of Lindahl's proteins."""
        return [
            self.proteins[row["id"]]
            for row in self._rows
            if row["split"] == name and row["near_lindahl"] == "no"
        ]

    @cached_property
    def proteins(self) -> dict[str, Protein]:
        inputs = [self.folder / "sequences.fasta", self.folder / "structures.tar.xz"]
        return {protein.name: protein for protein in labelled(read_templates(inputs), self.sccs)[0]}

    @cached_property
    def truths(self) -> dict[str, Truth]:
        rows = read_table(self.folder / "dssp.tsv.gz")
        return {row["id"]: _truth(self.proteins[row["id"]], row) for row in rows}

    @cached_property
    def alignments(self) -> dict[tuple[str, str], Alignment]:
        """TM-align's pairs within 5 Å, for each two domains that it superposes well."""
        rows = read_table(self.folder / "tmalign.tsv.gz")
        return {(row["a"], row["b"]): _close_pairs(row["cigar"]) for row in rows}


def _close_pairs(cigar: str) -> Alignment:
    columns = "".join(kind * int(count) for count, kind in re.findall(r"(\d+)(\D)", cigar))
    kinds = np.frombuffer(columns.encode(), "S1")
    positions = np.column_stack([(kinds != b"I").cumsum(), (kinds != b"D").cumsum()]) - 1
    return positions[kinds == b"P"].astype(np.int32)


def _truth(protein: Protein, row: dict[str, str]) -> Truth:
    seen = Protein(protein.name, row["sequence"])
    places = match_residues(protein, seen)
    known = places >= 0
    truth = Truth(
        np.full(len(protein), -1), np.full(len(protein), -1, "f4"), np.full((len(protein), 2), -1)
    )
    truth.secondary[places[known]] = three_states(row["states"])[known]
    area = np.array(row["area"].split(","), np.float32)
    truth.accessibility[places[known]] = relative_area(area, seen.codes)[known]
    for pair in filter(None, row["bridges"].split(",")):
        first, second = (places[int(number) - 1] for number in pair.split("-"))
        if min(first, second) >= 0:
            for one, other in ((first, second), (second, first)):
                truth.bridges[one, int(truth.bridges[one, 0] >= 0)] = other
    return truth
