"""ESM-2 in ONNX Runtime, in 8 bits."""

import hashlib
import math
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from foldsearch.library.alphabet import LETTERS, UNKNOWN, encode
from foldsearch.library.checkpoint import Checkpoint, converted
from foldsearch.library.devices import CPU, checked_device
from foldsearch.library.outputs import written_whole

# Attention is quadratic, so long chains are read in windows. This one holds nearly any domain.
WINDOW = 600
_OVERLAP = 200
_START, _END = 0, 2
_TOKENS = np.array([4 + "LAGVSERTIDPKQNFYMHWCX".index(letter) for letter in LETTERS])

Head = tuple[int, int]
"""An attention head: its layer, and its number in that layer."""


@dataclass(frozen=True)
class Reading:
    """What ESM-2 makes of a sequence of length L."""

    states: NDArray[np.float16]
    """(L, 2 * width): the layer five sixths up and the last, each normalised."""
    logits: NDArray[np.float16]
    """(L, 20), in the order of AMINO_ACIDS."""
    attention: NDArray[np.uint8]
    """(heads, L, L): symmetric, on a logarithmic scale."""


@dataclass(frozen=True)
class Window:
    """A stretch that ESM-2 reads at once, and the part of it that no other window sees better."""

    span: slice
    core: slice

    @property
    def kept(self) -> slice:
        """The core, counted from the window's start."""
        return slice(self.core.start - self.span.start, self.core.stop - self.span.start)


def windows(length: int) -> list[Window]:
    """Evenly spaced windows whose cores tile a sequence."""
    count = max(1, math.ceil((length - _OVERLAP) / (WINDOW - _OVERLAP)))
    starts = np.linspace(0, max(0, length - WINDOW), count).round().astype(int).tolist()
    cuts = [0, *((left + WINDOW + right) // 2 for left, right in pairwise(starts)), length]
    return [
        Window(slice(start, min(length, start + WINDOW)), slice(*core))
        for start, core in zip(starts, pairwise(cuts), strict=True)
    ]


class LanguageModel:
    """Reads one sequence at a time: in 8 bits, a batch would let sequences affect each other.

    `cache` names a folder that keeps every reading, at 2.6 kB a residue.
    """

    def __init__(
        self, checkpoint: Checkpoint, cache: Path | None = None, device: str = CPU
    ) -> None:
        self.checkpoint, self.device = checkpoint, device
        self.cache = cache and cache / checkpoint.key
        self._session: tuple[int, Any] | None = None
        self._loading = threading.Lock()

    def read(self, sequence: str, heads: Sequence[Head] = (), threads: int = 1) -> Reading:
        """One pass over at most WINDOW residues. Maps come in the order of the sorted heads."""
        if self.cache is None:
            return self._run(sequence, heads, threads)
        of_sequence, of_heads = (
            hashlib.sha256(repr(key).encode()).hexdigest()[:32]
            for key in (sequence, (sequence, sorted(heads)))
        )
        files = {
            "states": self.cache / f"{of_sequence}.states.npy",
            "logits": self.cache / f"{of_sequence}.logits.npy",
        }
        if heads:
            files["attention"] = self.cache / f"{of_heads}.attention.npy"
        if all(file.exists() for file in files.values()):
            states, logits, *maps = (np.load(file, "r") for file in files.values())
            return Reading(states, logits, maps[0] if maps else np.empty((0, 0, 0), np.uint8))
        reading = self._run(sequence, heads, threads)
        self.cache.mkdir(parents=True, exist_ok=True)
        for part, file in files.items():
            with written_whole(file) as partial, partial.open("wb") as stream:
                np.save(stream, getattr(reading, part))
        return reading

    def _run(self, sequence: str, heads: Sequence[Head], threads: int) -> Reading:
        session = self._open(threads)
        inputs = {
            f"heads{layer}": np.array(sorted(h for at, h in heads if at == layer), np.int64)
            for layer in range(len(session.get_inputs()) - 1)
        }
        # The graph can't multiply empty arrays, so it always makes one map.
        inputs["heads0"] = inputs["heads0"] if heads else np.zeros(1, np.int64)
        inputs["tokens"] = np.concatenate([[_START], _TOKENS[encode(sequence)], [_END]])
        states, logits, maps = session.run(None, inputs)
        attention = np.empty((len(heads), len(sequence), len(sequence)), np.uint8)
        for scaled, one_way in zip(attention, maps[:, 1:-1, 1:-1], strict=False):
            scaled[:] = 48 * np.log(1 + 100 * (one_way + one_way.T)) + 0.5
        return Reading(
            states[1:-1].astype(np.float16),
            logits[1:-1, _TOKENS[:UNKNOWN]].astype(np.float16),
            attention,
        )

    def _open(self, threads: int) -> Any:
        with self._loading:
            if self._session is None or self._session[0] != threads:
                self._session = None  # Two at once would double the memory.
                self._session = threads, self._load(threads)
            return self._session[1]

    def _load(self, threads: int) -> Any:
        if checked_device(self.device) != CPU:
            from foldsearch.library.torch_graph import TorchGraph

            return TorchGraph(converted(self.checkpoint), self.device)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.add_session_config_entry("session.force_spinning_stop", "1")
        # The graph is written fused, so looking for more to fuse would only delay the start.
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.enable_mem_pattern = False  # It would keep a plan for every length.
        return onnxruntime.InferenceSession(
            converted(self.checkpoint), options, ["CPUExecutionProvider"]
        )


# Always given every argument, or a default left out would load a second copy.
_shared = cache(LanguageModel)


def language_model(checkpoint: Checkpoint, cache: Path | None, device: str = CPU) -> LanguageModel:
    """One for each process, so that it stays loaded between searches."""
    return _shared(checkpoint, cache, device)
