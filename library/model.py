"""Runs a bundle's networks and trees on a protein, to make a query or a template of it."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from foldsearch.library.alphabet import UNKNOWN
from foldsearch.library.bundle import Bundle
from foldsearch.library.devices import CPU
from foldsearch.library.distance_map import BINS
from foldsearch.library.domains import find_domains, trace_contacts
from foldsearch.library.encoder import Encoding, encode_protein
from foldsearch.library.esm import Head, Reading, Window, language_model, windows
from foldsearch.library.evdtree.environment import Environments
from foldsearch.library.layout import layout
from foldsearch.library.network import Layers, softmax
from foldsearch.library.pair_map import PairMap, predict_map, with_structure
from foldsearch.library.protein import STRAND, Protein
from foldsearch.library.signatures import signs, whitened
from foldsearch.library.template import Residues, Template, compress_profile
from foldsearch.library.vectors import compress

# A residue that ESM-2 can see gets more than its share: it was usually right in training.
_OWN_LETTER_BIAS = 2.0
_ALIGNMENT_SHARE = 0.8
"""Of a profile that comes with an alignment. ESM-2's serves as its pseudocounts."""
_TEMPLATE_CUT = 0.16
APART = 1000.0
"""Å between the layouts of a long sequence's windows. No such distance is to be believed."""


@dataclass(frozen=True, eq=False)
class Query:
    """What a search knows of a protein of L residues."""

    protein: Protein
    encoding: Encoding
    profile: NDArray[np.float32]
    """(L, 20)."""
    entropy: float
    """Of ESM-2's own profile, in nats a residue: high if it can make little of the sequence."""
    mean_state: NDArray[np.float32]
    """ESM-2's, over the residues."""
    signature: NDArray[np.float32]
    """Before its signs are taken."""
    pairs: PairMap
    """All zero for residues too far apart to share a window of ESM-2's."""

    def __len__(self) -> int:
        return len(self.protein)


class Model:
    """`cache` is a folder that keeps ESM-2's readings."""

    def __init__(self, bundle: Bundle, cache: Path | None = None, device: str = CPU) -> None:
        self.bundle, self.device, self._cache = bundle, device, cache
        self.language_model = language_model(bundle.checkpoint, cache, device)
        self.encoder, self.mapper = Layers(bundle.encoder), Layers(bundle.distance_map)

    def __reduce__(self) -> tuple[Any, ...]:
        """A cluster's worker loads its own ESM-2."""
        return Model, (self.bundle, self._cache, self.device)

    def query(self, protein: Protein, threads: int = 1) -> Query:
        length = len(protein)
        pairs = PairMap(np.zeros((BINS, length, length), "f4"), np.zeros((length, length), "f4"))
        readings = []
        for window in windows(length):
            readings.append(self._read(protein, window, self.bundle.heads, threads))
            part = predict_map(self.mapper, readings[-1])
            pairs.distances[:, window.span, window.span] = part.distances
            pairs.bridges[window.span, window.span] = part.bridges
        states, encoding, profile = self._encode(protein, readings)
        if protein.atoms is not None:
            pairs = with_structure(pairs, protein.trace, softmax(encoding.secondary)[:, STRAND])
        signature = whitened(self.bundle.whitening, states)
        entropy = float(-(profile * np.log(profile + 1e-9)).sum(axis=1).mean())
        profile = _with_alignment(profile, protein)
        return Query(protein, encoding, profile, entropy, states.mean(axis=0), signature, pairs)

    def template(self, protein: Protein, threads: int = 1) -> Template:
        return self.templates([protein], threads)[0]

    def templates(self, forms: Sequence[Protein], threads: int = 1) -> list[Template]:
        """Of proteins with one sequence, which ESM-2 reads once."""
        heads = self.bundle.heads if any(form.atoms is None for form in forms) else ()
        predicted, readings = np.empty((len(forms[0]), 3), np.float32), []
        for number, window in enumerate(windows(len(forms[0]))):
            reading = self._read(forms[0], window, heads, threads)
            if heads:
                points = layout(Layers(self.bundle.outline), reading)
                predicted[window.core] = points[window.kept] + [number * APART, 0, 0]
            readings.append(Reading(reading.states, reading.logits, reading.attention[:0].copy()))
        return [
            self._template(form, readings, predicted if form.atoms is None else form.trace)
            for form in forms
        ]

    def _template(
        self, protein: Protein, readings: Sequence[Reading], positions: NDArray[np.float32]
    ) -> Template:
        states, encoding, profile = self._encode(protein, readings)
        environments = _describe(protein, encoding)
        domains = list(
            find_domains(len(protein), lambda s: trace_contacts(positions[s]), _TEMPLATE_CUT)
        )
        numbers = np.zeros(len(protein), np.uint16)
        for number, domain in enumerate(domains):
            numbers[domain] = number
        means = np.array([whitened(self.bundle.whitening, states[domain]) for domain in domains])
        residues = Residues(
            letters=np.frombuffer(protein.sequence.encode(), np.uint8),
            vectors=compress(encoding.vectors),
            environments=self.bundle.trees.classify(environments),
            detail=environments.detail,
            secondary=environments.secondary,
            accessibility=environments.accessibility,
            domain=numbers,
            positions=positions,
        )
        profile = _with_alignment(profile, protein)
        return Template(protein, residues, compress_profile(profile), signs(means))

    def environments(self, forms: Sequence[Protein]) -> list[Environments]:
        """The descriptors of several forms of one sequence, such as with and without atoms."""
        readings = [self._read(forms[0], window, (), 1) for window in windows(len(forms[0]))]
        return [_describe(form, self._encode(form, readings)[1]) for form in forms]

    def _read(
        self, protein: Protein, window: Window, heads: Sequence[Head], threads: int
    ) -> Reading:
        return self.language_model.read(protein.sequence[window.span], heads, threads)

    def _encode(
        self, protein: Protein, readings: Sequence[Reading]
    ) -> tuple[NDArray[np.float32], Encoding, NDArray[np.float32]]:
        """ESM-2's states, the encoder's output and ESM-2's profile."""
        kept = [(r, w.kept) for r, w in zip(readings, windows(len(protein)), strict=True)]
        states = np.concatenate([reading.states[part] for reading, part in kept], dtype=np.float32)
        logits = np.concatenate([reading.logits[part] for reading, part in kept], dtype=np.float32)
        logits[protein.codes[:, None] == np.arange(UNKNOWN)] -= _OWN_LETTER_BIAS
        return states, encode_protein(self.encoder, protein, states), softmax(logits)


def _with_alignment(profile: NDArray[np.float32], protein: Protein) -> NDArray[np.float32]:
    if protein.profile is not None:
        profile += _ALIGNMENT_SHARE * (protein.profile - profile)
    return profile


def _describe(protein: Protein, encoding: Encoding) -> Environments:
    # Descriptors need SciPy, which a search would otherwise wait for.
    from foldsearch.library.descriptors.table import describe

    return describe(protein, encoding)
