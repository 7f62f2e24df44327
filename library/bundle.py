"""Everything that training produces, as plain arrays and JSON. Each library carries a copy."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

import foldsearch
from foldsearch.library.checkpoint import Checkpoint
from foldsearch.library.esm import Head
from foldsearch.library.evdtree.trees import Trees
from foldsearch.library.formats.files import StrPath
from foldsearch.library.hdf5 import Reader, Writer, writing

Arrays = dict[str, NDArray[Any]]

DATA = Path(foldsearch.__file__).parent / "data"
SHIPPED_BUNDLE = DATA / "bundle.h5"
_KIND = "bundle"
_ARRAY_GROUPS = ("encoder", "whitening", "distance_map", "outline", "ranker")


@dataclass(frozen=True)
class Mixture:
    """The weights of an alignment's scores. The encoder is trained under the defaults."""

    learned: float = 1.0
    evdtree: float = 0.25
    map: float = 4.0
    """Of the distance map's support for a cell, given a first alignment."""
    gaps: float = 1.0


@dataclass(frozen=True)
class Weights:
    scan_evdtree: float = 0.05
    """Of EvDTree's log-odds in a cell of the scan."""
    ranking: Mixture = field(default_factory=Mixture)
    """For the alignments that features are computed on."""
    shown: Mixture = field(default_factory=Mixture)
    """For those that users see."""

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> Self:
        return cls(stored["scan_evdtree"], Mixture(**stored["ranking"]), Mixture(**stored["shown"]))


@dataclass(frozen=True, eq=False)
class Bundle:
    checkpoint: Checkpoint
    heads: list[Head]
    """The attention heads that the distance map is made from."""
    encoder: Arrays
    whitening: Arrays
    """Makes a signature of a domain's mean state."""
    distance_map: Arrays
    outline: Arrays
    """The cheaper predictor of distances, for a template without a structure."""
    trees: Trees
    weights: Weights
    ranker: Arrays
    seen: NDArray[np.uint64]
    """The fingerprints of the sequences that any part was fitted on."""
    motifs: Sequence[str] = ()
    """DDSM's main motifs for the training folds."""

    @classmethod
    def load(cls, path: StrPath = SHIPPED_BUNDLE) -> Self:
        return cls.read(Reader(path, _KIND))

    def save(self, path: Path) -> None:
        with writing(path, _KIND) as writer:
            self.write(writer)

    @classmethod
    def read(cls, reader: Reader) -> Self:
        settings = json.loads(reader.text("bundle/settings"))
        groups = {
            group: {
                name: _widened(array) for name, array in reader.group(f"bundle/{group}").items()
            }
            for group in _ARRAY_GROUPS
        }
        # Only the libraries that training searches have no ranker yet.
        if not all(groups[group] for group in _ARRAY_GROUPS if group != "ranker"):
            raise reader.damaged()
        return cls(
            checkpoint=Checkpoint(**settings["checkpoint"]),
            heads=[(layer, head) for layer, head in settings["heads"]],
            trees=Trees.from_json(reader.text("bundle/trees")),
            weights=Weights.from_dict(settings["weights"]),
            seen=reader.array("bundle/seen"),
            motifs=reader.text("bundle/motifs").split(),
            **groups,
        )

    @cached_property
    def template_digest(self) -> bytes:
        """The same for bundles that make the same templates."""
        digest = hashlib.sha256(repr((self.checkpoint, self.heads, self.trees.to_json())).encode())
        for network in (self.encoder, self.whitening, self.outline):
            for name in sorted(network):
                digest.update(network[name].tobytes())
        return digest.digest()

    def write(self, writer: Writer) -> None:
        settings = {
            "checkpoint": asdict(self.checkpoint),
            "heads": self.heads,
            "weights": asdict(self.weights),
        }
        writer.text("bundle/settings", json.dumps(settings))
        writer.text("bundle/trees", self.trees.to_json())
        writer.text("bundle/motifs", " ".join(self.motifs))
        writer.array("bundle/seen", self.seen)
        for group in _ARRAY_GROUPS:
            for name, array in getattr(self, group).items():
                writer.array(f"bundle/{group}/{name}", _narrowed(array))


def fingerprint(sequence: str) -> int:
    return int.from_bytes(hashlib.sha256(sequence.encode()).digest()[:8])


def _narrowed(array: NDArray[Any]) -> NDArray[Any]:
    """Floats take half the room if that loses nothing, as for weights that training rounded."""
    if array.dtype == np.float32 and np.array_equal(array, half := array.astype(np.float16)):
        return half
    return array


def _widened(array: NDArray[Any]) -> NDArray[Any]:
    return array.astype(np.float32) if array.dtype == np.float16 else array
