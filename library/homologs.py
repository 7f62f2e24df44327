"""Builds a query's alignment by iterated search of a sequence database, with HMMER."""

import hashlib
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import pyhmmer
from pyhmmer.easel import Alphabet, DigitalSequence, DigitalSequenceBlock, TextSequence

from foldsearch.library.alphabet import encode
from foldsearch.library.formats.files import StrPath
from foldsearch.library.formats.msa import frequencies
from foldsearch.library.inputs import OnError, read_proteins, stop
from foldsearch.library.protein import Protein

_ITERATIONS, _INCLUDED_EVALUE = 3, 1e-3  # As FOLDpro ran PSI-BLAST.
_QUERY = "query"


class Homologs:
    def __init__(self, database: StrPath, on_error: OnError = stop) -> None:
        self._sequences = digitised(
            protein.sequence for protein in read_proteins(database, on_error)
        )

    def __getstate__(self) -> list[str]:
        """As text, in which it travels to a cluster's workers."""
        return [each.textize().sequence for each in self._sequences]

    def __setstate__(self, sequences: list[str]) -> None:
        self._sequences = digitised(sequences)

    @property
    def fingerprint(self) -> str:
        """The same for databases with the same sequences."""
        return hashlib.sha256(" ".join(self.__getstate__()).encode()).hexdigest()

    def with_profile(self, protein: Protein) -> Protein:
        """The protein with its homologues' frequencies, or as it is if it has no homologue."""
        found = pyhmmer.hmmer.jackhmmer(
            [_digital(_QUERY, protein.sequence)],
            self._sequences,
            max_iterations=_ITERATIONS,
            cpus=1,
            incE=_INCLUDED_EVALUE,
            incdomE=_INCLUDED_EVALUE,
        )
        last: Any = next(iter(found))
        rows = dict(zip(last.msa.names, last.msa.textize().alignment, strict=True))
        if len(rows) < 2:
            return protein
        own = np.array([letter.isalpha() for letter in rows[_QUERY]])
        aligned = encode("".join(rows.values()).upper()).reshape(len(rows), -1)
        return replace(protein, profile=frequencies(aligned[:, own]))


def digitised(sequences: Iterable[str]) -> DigitalSequenceBlock:
    """For HMMER, named by their places."""
    return DigitalSequenceBlock(
        Alphabet.amino(), (_digital(str(k), s) for k, s in enumerate(sequences))
    )


def _digital(name: str, sequence: str) -> DigitalSequence:
    return TextSequence(name=name, sequence=sequence).digitize(Alphabet.amino())
