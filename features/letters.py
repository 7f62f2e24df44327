"""Finds plain sequence matches, by EvDTree's scores alone.

ESM-2 can't read every family. Two of its members may then look unrelated at 50% identity.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from foldsearch.features.flags import Kind, Mask
from foldsearch.features.pairs import Candidates, Values
from foldsearch.features.scan import CELL_OFFSET, ScanQuery, ScanTemplates, scan
from foldsearch.library.alphabet import UNKNOWN
from foldsearch.library.devices import CPU
from foldsearch.library.evdtree.trees import Trees
from foldsearch.library.model import Query
from foldsearch.library.vectors import DIMENSIONS

SIGNIFICANT = 20
"""Bits. About one unrelated pair in three million has as many."""
MISTAKEN_FOR = {Kind.DISORDER, Kind.COILED_COIL}
"""A domain that ESM-2 can't read has no contacts, and is flagged as one of these."""
_PER_NAT = 0.24
"""Scales the log-odds so that the scan's gaps cost what BLAST's do."""
_LAMBDA, _K = 3.2, 0.04
"""Karlin and Altschul's constants for BLAST's gapped scores, on that scale."""
_BY_CHANCE = 5
"""The bits that a reversed query may have before its composition is blamed."""
_HARD_TO_READ = 2.2
"""An entropy that one domain in five exceeds."""


def is_hard_to_read(query: Query) -> bool:
    return query.entropy > _HARD_TO_READ


@dataclass(frozen=True)
class LetterSearch:
    query: ScanQuery
    substitutions: NDArray[np.float32]

    @classmethod
    def of(cls, query: Query, masks: dict[Kind, Mask], trees: Trees) -> Self:
        kept = MISTAKEN_FOR if is_hard_to_read(query) else {Kind.DISORDER}
        hidden = np.any([mask for kind, mask in masks.items() if kind not in kept], axis=0)
        codes = np.where(hidden, UNKNOWN, query.protein.codes)
        return cls(
            ScanQuery(np.zeros((len(codes), DIMENSIONS), np.float32), codes),
            np.float32(_PER_NAT) * trees.letter_scores + np.float32(CELL_OFFSET),
        )

    def bits(self, templates: ScanTemplates, threads: int = 1, device: str = CPU) -> Values:
        """Minus the binary logarithm of the chance that an unrelated template scores as well."""
        templates = replace(templates, substitutions=self.substitutions)
        scores = scan(self.query, templates, threads, device)
        cells = len(self.query.codes) * np.diff(templates.offsets)
        return np.asarray(_LAMBDA * scores / np.log(2) - np.log2(_K * cells))

    def matches(self, candidates: Candidates) -> Values:
        """Their bits; or zero, if chance or composition could explain them."""
        residues = candidates.residues
        templates = ScanTemplates(
            candidates.offsets, residues.vectors, residues.environments, self.substitutions
        )
        bits = self.bits(templates)
        if (bits > SIGNIFICANT).any():
            backwards = replace(self.query, codes=self.query.codes[::-1].copy())
            bits -= (replace(self, query=backwards).bits(templates) - _BY_CHANCE).clip(0)
        return np.where(bits > SIGNIFICANT, bits, 0)
