"""Domain boundaries, written as SCOPe writes them: `A:1-120,A:300-340`."""

import re
from collections import defaultdict
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from foldsearch.library.formats.files import StrPath, read_file
from foldsearch.library.protein import Protein

_SEGMENT = re.compile(r"-|(?:(\w+):)?(?:(-?\d+)[A-Za-z]?-(-?\d+)[A-Za-z]?)?")


@dataclass(frozen=True)
class Segment:
    """A range in the author's numbering. A file without chain names fits any `chain`."""

    chain: str
    first: float
    last: float

    def covers(self, protein: Protein) -> NDArray[np.bool_]:
        assert protein.numbers is not None
        in_chain = not self.chain or protein.chain in ("", self.chain)
        return (protein.numbers >= self.first) & (protein.numbers <= self.last) & in_chain


def read_domains(path: StrPath) -> dict[str, list[list[Segment]]]:
    """Each structure's domains, from SCOPe's `dir.cla` or from lines of a name and its ranges."""
    file, domains = read_file(path), defaultdict(list)
    for number, line in enumerate(file.text().splitlines(), 1):
        if not (fields := line.partition("#")[0].split()):
            continue
        name, *ranges = fields[1:3] if len(fields) > 3 else fields
        matches = [_SEGMENT.fullmatch(part) for part in "".join(ranges).split(",") if part]
        if not matches or not all(matches):
            raise file.error(f"line {number} has no ranges such as A:1-120")
        domains[name.lower()].append(
            [Segment(m[1] or "", float(m[2] or "-inf"), float(m[3] or "inf")) for m in matches if m]
        )
    return dict(domains)
