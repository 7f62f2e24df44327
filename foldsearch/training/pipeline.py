"""The order in which a bundle's parts are trained. Each stage is kept, so a run can resume."""

import json
import logging
from collections import Counter
from collections.abc import Callable, Collection
from dataclasses import asdict, replace
from functools import cache, cached_property, partial
from itertools import permutations
from pathlib import Path

import numpy as np
import torch
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray

from foldsearch.features.groups import DEFAULT_GROUPS, GROUPS
from foldsearch.features.motifs.discriminative import discriminative_repeats
from foldsearch.features.motifs.substitution import Substitution
from foldsearch.indexing import build
from foldsearch.library.bundle import Arrays, Bundle, Weights, fingerprint
from foldsearch.library.checkpoint import Checkpoint
from foldsearch.library.devices import CPU, checked_device
from foldsearch.library.errors import FoldsearchError
from foldsearch.library.esm import Head, Reading, language_model, windows
from foldsearch.library.evdtree.families import Family
from foldsearch.library.evdtree.learning import learn
from foldsearch.library.evdtree.settings import Settings
from foldsearch.library.evdtree.trees import Trees
from foldsearch.library.model import Model
from foldsearch.library.outputs import written_whole
from foldsearch.library.parallel import in_order, usable_cores
from foldsearch.library.protein import Protein
from foldsearch.library.signatures import fit_whitening
from foldsearch.library.store import Library
from foldsearch.progress import progress
from foldsearch.ranking import DEFAULT, FULL, STRUCTURE
from foldsearch.training import ranker
from foldsearch.training.distance_map import DistanceTraining
from foldsearch.training.encoder import EncoderTraining
from foldsearch.training.heads import choose_heads
from foldsearch.training.homstrad import homstrad_split, without_proteins_of
from foldsearch.training.pairs import PairSampler, group
from foldsearch.training.scope import Scope
from foldsearch.training.weights import choose_weights
from foldsearch.trees import collect_examples

_HEADS, _HEAD_PROTEINS = 48, 100
_ENCODER_STEPS, _MAP_STEPS, _OUTLINE_STEPS = 450, 5000, 8000
_TRAINING_QUERY_EVERY = 3
_BARE_EVERY = 5
"""One template in so many loses its structure, so that the rankers know that kind too."""
SPARSER, _FEW = 4, 20
"""The rankers that few searches use get one query in so many, unless that leaves too few."""
_log = logging.getLogger(__name__)


class Pipeline:
    def __init__(
        self, scope: Path, homstrad: Path, avoid: Path | None, work: Path, checkpoint: Checkpoint,
        effort: float = 1.0, seed: int = 0, threads: int | None = None, device: str = CPU,
    ) -> None:  # fmt: skip
        self.scope, self._homstrad, self._avoid = Scope(scope), homstrad, avoid
        self._checkpoint, self._effort, self._seed = checkpoint, effort, seed
        self._threads, self._cache = threads or usable_cores(), work / "esm"
        self._language_model = language_model(checkpoint, self._cache, checked_device(device))
        self._stages = (
            work / f"stages-{checkpoint.key}-{self.scope.digest}-seed{seed}-effort{effort:g}"
        )
        self._stages.mkdir(parents=True, exist_ok=True)
        torch.set_num_threads(self._threads)

    def bundle(self) -> Bundle:
        if min(len({group(p.sccs, 2) for p in half}) for half in self._halves) < 2:
            raise FoldsearchError(f"{self.scope.folder}: the train split needs four folds or more")
        examples = {
            DEFAULT: self.examples(DEFAULT_GROUPS),
            FULL: self.examples(GROUPS, every=SPARSER),
            STRUCTURE: self.examples(DEFAULT_GROUPS, every=SPARSER, structures=True),
        }
        _log.info("fitting the rankers")
        rankers: Arrays = {}
        for name, each in examples.items():
            rankers |= each.ranker(self._rng()).to_arrays(name)
        families = (*self._families("train"), *self._families("validation"))
        fitted = [
            *self._train,
            *self._validation,
            *(m.protein for f in families for m in f.members),
        ]
        seen = np.unique(np.array([fingerprint(protein.sequence) for protein in fitted], np.uint64))
        return replace(self._model.bundle, ranker=rankers, seen=seen)

    def examples(
        self, groups: Collection[str], every: int = 1, *, structures: bool = False
    ) -> ranker.Examples:
        """Searches, each with an encoder that has not seen its query's fold."""
        parts = []
        for held_out, library, model in self._trials:
            if structures:
                queries = [protein for protein in held_out if protein.atoms is not None]
            else:
                queries = list(map(_bare, held_out))
            queries = queries[:: every if len(queries) > _FEW * every else 1]
            _log.info(
                "searching with %d %s", len(queries), "structures" if structures else "sequences"
            )
            parts.append(ranker.collect(queries, library, model, list(groups), self._threads))
        return ranker.Examples.joined(parts)

    @cached_property
    def _trials(self) -> list[tuple[list[Protein], Library, Model]]:
        """Queries, with a library and a model to search it by.

        Validation alone has too few large folds to calibrate on, so each half of the training
        folds is also searched, with an encoder that learnt from the other half.
        """
        trials = [(self._validation, self._library("library", self._model), self._model)]
        for half, (held_out, seen) in enumerate(permutations(self._halves)):
            encoder = self._stage(f"encoder-without-{half}", partial(self._encoder, seen))
            whitening = self._stage(f"whitening-without-{half}", partial(self._whitening, seen))
            model = self._running(replace(self._model.bundle, encoder=encoder, whitening=whitening))
            library = self._library(f"library-without-{half}", model)
            trials.append((held_out[::_TRAINING_QUERY_EVERY], library, model))
        return trials

    @cached_property
    def _train(self) -> list[Protein]:
        return self.scope.split("train")

    @cached_property
    def _validation(self) -> list[Protein]:
        return self.scope.split("validation")

    @cached_property
    def _halves(self) -> list[list[Protein]]:
        """The training folds, dealt out by size."""
        sizes = Counter(group(protein.sccs, 2) for protein in self._train)
        half_of = {fold: rank % 2 for rank, (fold, _) in enumerate(sizes.most_common())}
        return [[p for p in self._train if half_of[group(p.sccs, 2)] == half] for half in (0, 1)]

    def _library(self, name: str, model: Model) -> Library:
        path = self._stages / f"{name}.h5"
        sources = [Library(path)] if path.exists() else []
        proteins = [*self._validation, *self._train]
        proteins[::_BARE_EVERY] = map(_bare, proteins[::_BARE_EVERY])
        build(path, proteins, model, {}, sources=sources, threads=self._threads)
        return Library(path)

    def _running(self, bundle: Bundle) -> Model:
        return Model(bundle, self._cache, self._language_model.device)

    @cached_property
    def _model(self) -> Model:
        """With all but the rankers. Each stage uses those before it."""
        heads = self._heads()
        self._embed(heads)
        bundle = Bundle(
            self._checkpoint,
            heads,
            self._stage("encoder", lambda: self._encoder(self._train)),
            self._stage("whitening", lambda: self._whitening(self._train)),
            self._stage(
                "distance-map",
                lambda: self._distances(heads).distance_map(self._scaled(_MAP_STEPS)),
            ),
            self._stage(
                "outline", lambda: self._distances(heads).outline(self._scaled(_OUTLINE_STEPS))
            ),
            Trees.untrained(),
            Weights(),
            {},
            np.empty(0, np.uint64),
            self._motifs(),
        )

        def trees() -> str:
            examples = collect_examples(
                self._families("train"), self._running(bundle), Settings(), self._threads
            )
            return learn(examples, Settings(seed=self._seed)).to_json()

        def weights() -> str:
            return json.dumps(
                asdict(
                    choose_weights(
                        self._families("validation"), self._running(bundle), self._threads
                    )
                )
            )

        bundle = replace(bundle, trees=Trees.from_json(self._text_stage("trees", trees)))
        chosen = Weights.from_dict(json.loads(self._text_stage("weights", weights)))
        return self._running(replace(bundle, weights=chosen))

    def _heads(self) -> list[Head]:
        def choose() -> str:
            config = json.loads(
                Path(
                    hf_hub_download(
                        self._checkpoint.name, "config.json", revision=self._checkpoint.revision
                    )
                ).read_text()
            )
            every = [
                (k, h)
                for k in range(config["num_hidden_layers"])
                for h in range(config["num_attention_heads"])
            ]
            rng, usable = (
                self._rng(),
                [p for p in self._train if p.atoms is not None and 80 <= len(p) <= 200],
            )
            sample = rng.choice(
                len(usable), min(len(usable), self._scaled(_HEAD_PROTEINS)), replace=False
            )
            uncached = language_model(self._checkpoint, None, self._language_model.device)
            return json.dumps(
                choose_heads(uncached, [usable[k] for k in sample], every, _HEADS, rng)
            )

        return [(layer, head) for layer, head in json.loads(self._text_stage("heads", choose))]

    def _embed(self, heads: list[Head]) -> None:
        pieces = [
            p.sequence[w.span] for p in [*self._train, *self._validation] for w in windows(len(p))
        ]
        _log.info("embedding %d sequences", len(pieces))
        readings = in_order(
            lambda piece, threads: self._language_model.read(piece, heads, threads),
            pieces,
            self._threads,
        )
        for _ in progress(readings, "embedding", "sequences", len(pieces)):
            pass

    def _states(self, protein: Protein) -> NDArray[np.float16]:
        read = self._language_model.read
        return np.concatenate(
            [read(protein.sequence[w.span]).states[w.kept] for w in windows(len(protein))]
        )

    def _whitening(self, proteins: list[Protein]) -> Arrays:
        return fit_whitening(np.array([self._states(p).mean(0, np.float32) for p in proteins]))

    def _encoder(self, proteins: list[Protein]) -> Arrays:
        sampler = PairSampler(proteins, self.scope.sccs, self.scope.alignments, self._rng())
        return EncoderTraining(sampler, self.scope.truths, cache(self._states)).run(
            self._scaled(_ENCODER_STEPS)
        )

    def _distances(self, heads: list[Head]) -> DistanceTraining:
        def read(protein: Protein) -> Reading:
            return self._language_model.read(protein.sequence, heads)

        return DistanceTraining(self._train, self.scope.truths, read, self._rng())

    def _motifs(self) -> list[str]:
        folds = np.unique([group(protein.sccs, 2) for protein in self._train], return_inverse=True)[
            1
        ]
        repeats = sorted(
            discriminative_repeats([protein.sequence for protein in self._train], folds)
        )
        return [repeats[main] for main in np.unique(Substitution().main_motifs(repeats))]

    def _families(self, split: str) -> list[Family]:
        families = homstrad_split(self._homstrad, split)
        return without_proteins_of(self._avoid, families) if self._avoid else families

    def _stage(self, name: str, make: Callable[[], Arrays]) -> Arrays:
        path = self._stages / f"{name}.npz"
        if not path.exists():
            _log.info("stage: %s", name)
            torch.manual_seed(self._seed)
            arrays = make()
            with written_whole(path) as unfinished, unfinished.open("wb") as stream:
                np.savez(stream, allow_pickle=False, **arrays)
        with np.load(path) as stored:
            return dict(stored)

    def _text_stage(self, name: str, make: Callable[[], str]) -> str:
        return bytes(
            self._stage(name, lambda: {"text": np.frombuffer(make().encode(), np.uint8)})["text"]
        ).decode()

    def _rng(self) -> np.random.Generator:
        return np.random.default_rng(self._seed)

    def _scaled(self, count: int) -> int:
        return max(2, round(count * self._effort))


def _bare(protein: Protein) -> Protein:
    return Protein(protein.name, protein.sequence, sccs=protein.sccs)
