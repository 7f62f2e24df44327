"""Trains the residue encoder through the alignments that a search makes with it."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn import functional

from foldsearch.features import scan
from foldsearch.features.aligner import Gaps, align
from foldsearch.features.matrices import substitution_matrix
from foldsearch.features.posterior import posterior
from foldsearch.library.bundle import Mixture, Weights
from foldsearch.library.encoder import Encoding, encode_residues, pack, template_gaps
from foldsearch.library.geometry import neighbour_graph
from foldsearch.library.network import Tensor
from foldsearch.library.protein import Protein
from foldsearch.library.vectors import compress, expand
from foldsearch.training.autograd import TorchLayers, fit, half_precision, with_tensors
from foldsearch.training.pairs import Crop, Pair, PairSampler
from foldsearch.training.scope import Truth

_PAIRS, _ALIGNED_PAIRS = 64, 24
_COORDINATE_NOISE = 0.3
_QUERY_GEOMETRY, _TEMPLATE_GEOMETRY, _TEMPLATE_STATES = 0.2, 0.85, 0.7
"""How often each side gets that input."""
_SLIGHT = 0.04
"""Of the pairs that pull on the loss less than this, beside the strongest, only a sample is
traced.
"""
_RIGHT_PAIR_BONUS = 3.0
_IN_SCAN, _IN_ALIGNMENT = np.float32(Weights.scan_evdtree), np.float32(Mixture.evdtree)


class EncoderTraining:
    def __init__(
        self,
        sampler: PairSampler,
        truths: Mapping[str, Truth],
        states: Callable[[Protein], NDArray[np.float16]],
    ) -> None:
        self.sampler, self.truths, self.states = sampler, truths, states
        self.rng = sampler.rng
        self.net = TorchLayers()
        # EvDTree's trees come afterwards, as some read the encoder. BLOSUM62 holds their place.
        self.letter_scores = substitution_matrix("BLOSUM62") * np.float32(np.log(2) / 2)
        self.pool = ThreadPoolExecutor(torch.get_num_threads())

    def run(self, steps: int) -> dict[str, NDArray[np.float32]]:
        fit(self.net, self.losses, steps, rate=3e-3, decay=0.1)
        return self.net.arrays()

    def losses(self) -> dict[str, Tensor]:
        pairs = self.sampler.draw(_PAIRS, mostly_one_class=self.rng.random() < 0.5)
        crops = [pair.query for pair in pairs] + [pair.template for pair in pairs]
        offsets = np.cumsum([0] + [len(crop) for crop in crops])
        codes = np.concatenate([crop.protein.codes[crop.span] for crop in crops])
        encoding = self._encode(crops)
        # Templates are rounded as a library rounds them; the gradient passes straight through.
        packed = compress(encoding.vectors.detach().numpy())
        rounded = encoding.vectors + (torch.from_numpy(expand(packed)) - encoding.vectors).detach()
        return {
            "ranking": self._ranking_loss(pairs, offsets, encoding.vectors, rounded, packed, codes),
            "residues": 0.4 * self._residue_loss(pairs, offsets, encoding.vectors),
            "alignment": self._alignment_loss(pairs, offsets, encoding, rounded),
            "structure": self._structure_loss(crops, encoding),
        }

    def _encode(self, crops: Sequence[Crop]) -> Encoding:
        states, graphs = [], []
        for number, crop in enumerate(crops):
            is_template = number >= len(crops) // 2
            trace = crop.protein.trace[crop.span]
            if self.rng.random() > (_TEMPLATE_GEOMETRY if is_template else _QUERY_GEOMETRY):
                trace = trace[:0]
            noise = self.rng.normal(0, _COORDINATE_NOISE * self.rng.random(), trace.shape)
            graphs.append(neighbour_graph(trace + noise.astype(np.float32)))
            states.append(self.states(crop.protein)[crop.span])
            if is_template and len(graphs[-1].residues) and self.rng.random() > _TEMPLATE_STATES:
                states[-1] = np.zeros(states[-1].shape, np.float16)
        residues = pack([crop.protein.codes[crop.span] for crop in crops], states, graphs)
        with half_precision():
            encoding = encode_residues(self.net, with_tensors(residues))
        return Encoding(**{name: value.float() for name, value in vars(encoding).items()})

    def _ranking_loss(
        self,
        pairs: Sequence[Pair],
        offsets: NDArray[np.int64],
        vectors: Tensor,
        rounded: Tensor,
        packed: NDArray[np.uint8],
        codes: NDArray[np.uint8],
    ) -> Tensor:
        """Each query should pick out its partner among the batch's templates, and the reverse."""
        count, lengths = len(pairs), np.diff(offsets)
        templates = scan.ScanTemplates(
            offsets[count:], packed, codes.astype(np.uint16), _IN_SCAN * self.letter_scores
        )
        queries = [
            scan.ScanQuery(vectors.detach().numpy()[start:end], codes[start:end])
            for start, end in pairwise(offsets[: count + 1])
        ]
        scores = torch.tensor(
            np.array(list(self.pool.map(lambda q: scan.scan(q, templates), queries)))
        )
        scores.requires_grad_()
        sharpness = 8 * (4 * self.net.weight("ranking_sharpness", (), 0)).exp()
        logits = (
            sharpness
            * scores
            / torch.tensor(scan.length_scale(lengths[:count, None], lengths[count:]))
        )
        folds = np.array([pair.fold for pair in pairs])
        logits = logits.masked_fill(
            torch.tensor((folds == folds[:, None]) & ~np.eye(count, dtype=bool)), -1e4
        )
        loss: Tensor = (
            sum(functional.cross_entropy(way, torch.arange(count)) for way in (logits, logits.T))
            / 2
        )

        # A score's gradient is that of the cells on its best path.
        (pull,) = torch.autograd.grad(loss, scores, retain_graph=True)
        strength = pull.abs().numpy() / pull.abs().max().item()
        traced = np.argwhere(self.rng.random(strength.shape) < strength / _SLIGHT)

        def path(query: int, template: int) -> NDArray[np.int64]:
            start, end = offsets[count + template : count + template + 2]
            cells = templates.cell_scores(queries[query], slice(start, end))
            return align(cells, scan.GAPS)[1] + np.array([offsets[query], start])

        paths = list(self.pool.map(path, *traced.T))
        chance = np.minimum(1, strength / _SLIGHT)[*traced.T]
        weights = np.repeat(pull.numpy()[*traced.T] / chance, [len(cells) for cells in paths])
        rows, columns = torch.from_numpy(np.concatenate(paths).T.copy())
        products = (vectors.index_select(0, rows) * rounded.index_select(0, columns)).sum(1)
        return loss + _gradient_only(products @ torch.tensor(weights, dtype=torch.float32))

    def _residue_loss(
        self, pairs: Sequence[Pair], offsets: NDArray[np.int64], vectors: Tensor
    ) -> Tensor:
        """Each superposed residue should pick out its partner among many."""
        cells = np.concatenate(
            [pair.reference + offsets[[k, len(pairs) + k]] for k, pair in enumerate(pairs)]
        )
        queries, templates = vectors[torch.from_numpy(self.rng.permutation(cells)[:1536].T.copy())]
        logits = 10 * queries @ templates.T
        return (
            sum(functional.cross_entropy(way, torch.arange(len(way))) for way in (logits, logits.T))
            / 2
        )

    def _alignment_loss(
        self, pairs: Sequence[Pair], offsets: NDArray[np.int64], encoding: Encoding, rounded: Tensor
    ) -> Tensor:
        """Moves weight, among all of a pair's alignments, to those with more right pairs."""
        on_template, extension = template_gaps(
            self.net, encoding.secondary.detach().argmax(1), encoding.accessibility.detach()
        )
        lengths = np.diff(offsets).tolist()
        aligning, offset, on_query, vectors, on_template = (
            whole.split(lengths)
            for whole in (encoding.aligning, encoding.offset, encoding.gaps, rounded, on_template)
        )
        problems = [
            (aligning[q] @ vectors[t].T + offset[q], on_query[q], on_template[t], pairs[q])
            for q, t in zip(range(len(pairs)), range(len(pairs), len(lengths)), strict=True)
            if len(pairs[q].reference)
        ][:_ALIGNED_PAIRS]

        def solve(problem: tuple[Tensor, ...]) -> tuple[float, list[Tensor]]:
            *tensors, pair = problem
            scores, query_costs, template_costs = (each.detach().numpy() for each in tensors)
            letters = np.ix_(
                *(crop.protein.codes[crop.span] for crop in (pair.query, pair.template))
            )
            scores, reference = scores + _IN_ALIGNMENT * self.letter_scores[letters], pair.reference
            gaps, favoured = Gaps(query_costs, template_costs, extension.item()), scores.copy()
            favoured[*reference.T] += _RIGHT_PAIR_BONUS
            plain, right = (posterior(each, gaps, count_gaps=True) for each in (scores, favoured))
            slopes = (
                plain.pairs - right.pairs,
                right.query_openings - plain.query_openings,
                right.template_openings - plain.template_openings,
                right.extensions - plain.extensions,
            )
            value = plain.log_total - right.log_total + _RIGHT_PAIR_BONUS * len(reference)
            return value, [torch.tensor(slope, dtype=torch.float32) for slope in slopes]

        total = torch.zeros(())
        for (*tensors, pair), (value, slopes) in zip(
            problems, self.pool.map(solve, problems), strict=True
        ):
            linear = sum(
                (x * slope).sum() for x, slope in zip([*tensors, extension], slopes, strict=True)
            )
            total = total + (value + _gradient_only(linear)) / len(pair.reference)
        return total / max(1, len(problems))

    def _structure_loss(self, crops: Sequence[Crop], encoding: Encoding) -> Tensor:
        truths = [(self.truths.get(crop.protein.name), crop) for crop in crops]
        secondary, accessibility = (
            torch.from_numpy(
                np.concatenate(
                    [getattr(t, part)[c.span] if t else np.full(len(c), -1) for t, c in truths]
                )
            )
            for part in ("secondary", "accessibility")
        )
        errors = (encoding.accessibility - accessibility.float())[accessibility >= 0]
        states = functional.cross_entropy(encoding.secondary, secondary, ignore_index=-1)
        return 0.5 * states + 8 * errors.square().mean()


def _gradient_only(value: Tensor) -> Tensor:
    return value - value.detach()
