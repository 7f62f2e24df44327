"""The terms in which a residue's surroundings are described."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from foldsearch.library.alphabet import UNKNOWN

TYPES = "AJDEFGHIKLMNPQRSTVWYC"
"""The 21 residue types. C is a bridged cysteine, and J any other."""
HALF_CYSTINE, FREE_CYSTEINE, NO_TYPE = TYPES.index("C"), TYPES.index("J"), len(TYPES)


class Detail(IntEnum):
    """How much of a residue's structure is known."""

    SEQUENCE = 0
    TRACE = 1
    BACKBONE = 2
    ATOMS = 3


_ESTIMATED = ("ess", "helix", "strand", "epac")
_DISTANCES = ("d3", "d4", "d5", "d6", "d7")
_PACKING = ("crowd", "faced", "dcys")
_MAIN_CHAIN = ("ss1", "ss2", "phi", "psi", *_DISTANCES)
_BONDS = ("hb1", "hb2", "hb3", "hb4", "lh")
_AREAS = ("bur", "pac", "C", "N", "O", "S", "pp", "nn", "pol")
DESCRIPTORS_AT = {
    Detail.SEQUENCE: _ESTIMATED,
    Detail.TRACE: (*_DISTANCES, "bend", "twist", *_PACKING, *_ESTIMATED),
    Detail.BACKBONE: (*_MAIN_CHAIN, *_PACKING, "epac"),
    Detail.ATOMS: (*_MAIN_CHAIN, *_BONDS, *_AREAS),
}
DESCRIPTORS = tuple(dict.fromkeys(name for names in DESCRIPTORS_AT.values() for name in names))
CATEGORIES = frozenset({"ss1", "ss2", "ess", *_BONDS})
"""These are tested for being equal to a value; the others for being at most a threshold."""


@dataclass(frozen=True)
class Environments:
    """The surroundings of L residues."""

    types: NDArray[np.uint8]
    """(L): indices into TYPES, or NO_TYPE."""
    detail: NDArray[np.uint8]
    """(L)."""
    values: NDArray[np.float32]
    """(L, descriptors): NaN for those that a residue doesn't have."""

    def __getitem__(self, descriptor: str) -> NDArray[np.float32]:
        return self.values[:, DESCRIPTORS.index(descriptor)]

    @property
    def secondary(self) -> NDArray[np.uint8]:
        """(L): HELIX, STRAND or COIL; measured where that is possible, and estimated elsewhere."""
        return (np.fmax(self["ss2"], self["ess"]) - 1).astype(np.uint8)

    @property
    def accessibility(self) -> NDArray[np.uint8]:
        """(L): in per cent, likewise."""
        return np.fmax(self["pac"], self["epac"]).round().astype(np.uint8)


def residue_types(codes: NDArray[np.uint8], bridged: NDArray[np.bool_]) -> NDArray[np.uint8]:
    bridged = bridged & (codes == FREE_CYSTEINE)
    return np.select(
        [codes == UNKNOWN, bridged], [NO_TYPE, HALF_CYSTINE], codes.astype(int)
    ).astype(np.uint8)
