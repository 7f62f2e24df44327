"""Encodings that describe a sequence as a whole, without looking at any class."""

import io
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pyhmmer
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import csr_array

from foldsearch.api import search
from foldsearch.classify.motif_encodings import Encoding
from foldsearch.library.alphabet import AMINO_ACIDS, LETTERS, UNKNOWN, encode
from foldsearch.library.bundle import Bundle
from foldsearch.library.checkpoint import Checkpoint
from foldsearch.library.errors import FoldsearchError
from foldsearch.library.esm import language_model, windows
from foldsearch.library.homologs import digitised
from foldsearch.library.parallel import in_order
from foldsearch.library.protein import Protein
from foldsearch.progress import progress
from foldsearch.results import LIKELY

_SIGNIFICANT = 1e-5
"""The P-value of a match to an HMM. Unlike an E-value, it doesn't depend on the other sequences."""


class Composition(Encoding):
    """The share of each amino acid."""

    def _choose(self, sequences: list[str], classes: ArrayLike | None) -> list[str]:
        return list(AMINO_ACIDS)

    def transform(self, X: Sequence[str]) -> csr_array:
        counts = np.array(
            [np.bincount(encode(s.upper()), minlength=len(LETTERS))[:UNKNOWN] for s in X]
        )
        return csr_array(counts / counts.sum(axis=1, keepdims=True).clip(1), dtype=np.float32)


class _Remembering(Encoding):
    """Describes each sequence once, however many folds of a cross-validation it is in."""

    def _describe(self, sequences: list[str]) -> Iterable[Any]:
        raise NotImplementedError

    def _described(self, sequences: Sequence[str]) -> list[Any]:
        self._known: dict[str, dict[str, Any]] = getattr(self, "_known", {})
        known = self._known.setdefault(repr(self.get_params()), {})
        new = [sequence for sequence in dict.fromkeys(sequences) if sequence not in known]
        if new:
            known.update(
                zip(
                    new,
                    progress(self._describe(new), "encoding", "sequences", len(new)),
                    strict=True,
                )
            )
        return [known[sequence] for sequence in sequences]


class Embedding(_Remembering):
    """ESM-2's states, averaged over the residues. The default model is the shipped bundle's."""

    def __init__(self, model: str | None = None, threads: int | None = None) -> None:
        self.model, self.threads = model, threads

    def _choose(self, sequences: list[str], classes: ArrayLike | None) -> list[str]:
        return [f"esm{k}" for k in range(len(self._described(sequences[:1])[0]))]

    def _describe(self, sequences: list[str]) -> Iterable[NDArray[np.float32]]:
        model = language_model(
            Checkpoint.parse(self.model) if self.model else Bundle.load().checkpoint, None
        )

        def pooled(sequence: str, threads: int) -> NDArray[np.float32]:
            parts = (
                model.read(sequence[w.span].upper(), (), threads).states[w.kept]
                for w in windows(len(sequence))
            )
            return np.sum([part.sum(axis=0, dtype=np.float32) for part in parts], axis=0) / len(
                sequence
            )

        return in_order(pooled, sequences, self.threads)

    def transform(self, X: Sequence[str]) -> csr_array:
        return csr_array(np.array(self._described(X)))


class FunctionalDomains(_Remembering):
    """Which known domains a sequence has: profiles from the text of a HMMER file, or else the
    templates of a library that it likely shares a fold with. Their classes are never read.
    """

    def __init__(
        self, hmms: str | None = None, library: str | None = None, threads: int | None = None
    ) -> None:
        self.hmms, self.library, self.threads = hmms, library, threads

    def _choose(self, sequences: list[str], classes: ArrayLike | None) -> list[str]:
        return sorted(set().union(*self._described(sequences)))

    def _describe(self, sequences: list[str]) -> Iterable[set[str]]:
        if self.hmms is None:
            proteins = (Protein(str(k), sequence.upper()) for k, sequence in enumerate(sequences))
            results = search(
                proteins, self.library, top=20, threads=self.threads, min_probability=LIKELY
            )
            return ({hit.template for hit in result.every_hit} for result in results)
        found: list[set[str]] = [set() for _ in sequences]
        try:
            with pyhmmer.plan7.HMMFile(io.BytesIO(self.hmms.encode())) as profiles:
                options: dict[str, Any] = {"cpus": self.threads or 0, "Z": 1, "E": _SIGNIFICANT}
                for hits in pyhmmer.hmmer.hmmsearch(profiles, digitised(sequences), **options):
                    for hit in hits.reported:
                        found[int(hit.name)].add(hits.query.name)
        except (ValueError, EOFError) as error:
            raise FoldsearchError(
                f"the profiles are not protein HMMs in HMMER's text format ({error})"
            ) from error
        return found

    def transform(self, X: Sequence[str]) -> csr_array:
        places = {name: place for place, name in enumerate(self.features_)}
        rows = [
            sorted(places[name] for name in names if name in places) for names in self._described(X)
        ]
        columns = np.array([place for row in rows for place in row], np.int32)
        starts = np.cumsum([0, *map(len, rows)], dtype=np.int32)
        return csr_array(
            (np.ones(len(columns), np.float32), columns, starts), (len(rows), len(places))
        )
