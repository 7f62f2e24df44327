"""An encoding and a method together, fitted to labelled sequences; and its file."""

import inspect
import json
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Self

import numpy as np
import pyhmmer
from scipy.sparse import csr_array

from foldsearch.classify import methods
from foldsearch.classify.motif_encodings import (
    DDSM,
    ActiveMotifs,
    DiscriminativeDescriptors,
    Encoding,
    NGrams,
)
from foldsearch.classify.profile_encodings import Composition, Embedding, FunctionalDomains
from foldsearch.classify.settings import EncodingName, Method, Settings
from foldsearch.library.bundle import Bundle
from foldsearch.library.formats.files import StrPath
from foldsearch.library.hdf5 import Reader, writing
from foldsearch.library.homologs import digitised

_KIND = "classifier"
_ENCODINGS: dict[EncodingName, type[Encoding]] = {
    EncodingName.EMBEDDING: Embedding,
    EncodingName.NGRAMS: NGrams,
    EncodingName.ACTIVE_MOTIFS: ActiveMotifs,
    EncodingName.COMPOSITION: Composition,
    EncodingName.DOMAINS: FunctionalDomains,
    EncodingName.DD: DiscriminativeDescriptors,
    EncodingName.DDSM: DDSM,
}
_BASELINES = (Method.BEST_HIT, Method.LARGEST_CLASS)


def make_encoding(settings: Settings, threads: int | None = None) -> Encoding:
    kind, given = _ENCODINGS[settings.encoding], asdict(settings) | {"threads": threads}
    return kind(**{name: given[name] for name in inspect.signature(kind).parameters})


class Classifier:
    """Motifs are chosen in `fit`, so a cross-validation chooses them anew in each fold."""

    def __init__(self, settings: Settings = Settings(), threads: int | None = None) -> None:  # noqa: B008
        if settings.encoding is EncodingName.EMBEDDING and settings.model is None:
            # A saved classifier must go on meaning the same when the shipped model changes.
            settings = replace(settings, model=str(Bundle.load().checkpoint))
        self.settings, self.encoding, self._threads = (
            settings,
            make_encoding(settings, threads),
            threads,
        )
        self.classes: list[str] = []
        self._arrays: methods.Arrays = {}

    def fit(self, sequences: Sequence[str], classes: Sequence[str]) -> Self:
        names, numbers = np.unique(classes, return_inverse=True)
        self.classes = names.tolist()
        if self.settings.method in _BASELINES:
            self.encoding.features_ = []
        else:
            self.encoding.fit(sequences, numbers)
        if self.settings.method is Method.BEST_HIT:
            self._arrays = {
                "sequences": np.frombuffer(" ".join(sequences).encode(), np.uint8),
                "classes": numbers,
            }
        else:
            self._arrays = methods.fit(self.settings.method, self._table(sequences), numbers)
        return self

    def scores(self, sequences: Sequence[str]) -> methods.Scores:
        """(sequences, classes): the highest in a row is the predicted class."""
        if self.settings.method is Method.BEST_HIT:
            return self._best_hits(sequences)
        return methods.decide(self._arrays, self._table(sequences))

    def predict(self, sequences: Sequence[str]) -> list[str]:
        return [self.classes[number] for number in self.scores(sequences).argmax(axis=1)]

    def save(self, path: StrPath) -> None:
        described = {
            "settings": asdict(self.settings),
            "classes": self.classes,
            "features": self.encoding.features_,
        }
        with writing(Path(path), _KIND) as file:
            file.text("description", json.dumps(described))
            for name, array in self._arrays.items():
                file.array(f"arrays/{name}", array)

    @classmethod
    def load(cls, path: StrPath, threads: int | None = None) -> Self:
        file = Reader(path, _KIND)
        described = json.loads(file.text("description"))
        stored = described["settings"]
        choices = {"encoding": EncodingName(stored["encoding"]), "method": Method(stored["method"])}
        classifier = cls(Settings(**stored | choices), threads)
        classifier.classes, classifier.encoding.features_ = (
            described["classes"],
            described["features"],
        )
        classifier._arrays = {name: array.copy() for name, array in file.group("arrays").items()}
        return classifier

    def _table(self, sequences: Sequence[str]) -> csr_array:
        return (
            self.encoding.transform(sequences)
            if self.encoding.features_
            else csr_array((len(sequences), 0))
        )

    def _best_hits(self, sequences: Sequence[str]) -> methods.Scores:
        """HMMER's best bit score in each class. With no hit at all, the largest class wins."""
        known, classes = (
            self._arrays["sequences"].tobytes().decode().split(" "),
            self._arrays["classes"],
        )
        scores = np.tile(1e-3 * np.bincount(classes) / len(classes), (len(sequences), 1))
        found = pyhmmer.hmmer.phmmer(
            digitised(sequences), digitised(known), cpus=self._threads or 0, E=1000
        )
        for row, hits in zip(scores, found, strict=True):
            for hit in hits:
                number = classes[int(hit.name)]
                row[number] = max(row[number], hit.score)
        return scores
