"""Trains the two predictors of distances: a query's map, and a template's outline."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn import functional

from foldsearch.library.bundle import Arrays
from foldsearch.library.distance_map import (
    BIN_EDGES,
    BINS,
    FARTHEST,
    predict_outline,
    predict_pairs,
)
from foldsearch.library.esm import WINDOW, Reading
from foldsearch.library.network import Tensor
from foldsearch.library.protein import Protein
from foldsearch.training.autograd import TorchLayers, fit, half_precision, tensor
from foldsearch.training.pairs import Crop, group
from foldsearch.training.scope import Truth

_CROPS = (48, 64, 80, 96, 112, 128, 160, 192, 224)
_PAIRS_A_BATCH = 90_000


def true_distances(traces: NDArray[np.float32]) -> Tensor:
    """(..., L, L): NaN where a residue is missing."""
    return torch.cdist(torch.from_numpy(traces), torch.from_numpy(traces))


def true_bins(traces: NDArray[np.float32]) -> NDArray[np.int64]:
    """(..., L, L): each pair's distance bin; -1 where a residue is missing."""
    distances = true_distances(traces)
    bins = torch.bucketize(distances, torch.from_numpy(BIN_EDGES), right=True)
    return bins.masked_fill(distances.isnan(), -1).numpy()


class DistanceTraining:
    """Learns from those of the proteins that have a structure and fit one window."""

    def __init__(
        self,
        proteins: Sequence[Protein],
        truths: Mapping[str, Truth],
        read: Callable[[Protein], Reading],
        rng: np.random.Generator,
    ) -> None:
        self._proteins = [p for p in proteins if p.atoms is not None and len(p) <= WINDOW]
        self._truths, self._read, self._rng, self._net = truths, read, rng, TorchLayers()
        # Each protein is cut to the largest size that it fills, so that it is seen nearly whole.
        self._sizes = np.array([0, *_CROPS])[np.digitize(list(map(len, self._proteins)), _CROPS)]
        superfamilies = [group(protein.sccs, 3) for protein in self._proteins]
        members = Counter(superfamilies)
        self._weights = np.array([members[each] ** -0.4 for each in superfamilies])

    def distance_map(self, steps: int) -> Arrays:
        return self._fitted(self._map_losses, steps)

    def outline(self, steps: int) -> Arrays:
        return self._fitted(self._outline_losses, steps)

    def _fitted(self, losses: Callable[[list[Crop]], dict[str, Tensor]], steps: int) -> Arrays:
        self._net = TorchLayers()
        fit(self._net, lambda: losses(self._draw()), steps, rate=5e-3, decay=0.03)
        return self._net.arrays()

    def _draw(self) -> list[Crop]:
        rng, sizes, weights = self._rng, self._sizes, self._weights
        size = rng.choice(sizes, p=weights * sizes / (weights * sizes).sum())
        odds = weights * (sizes == size)
        drawn = rng.choice(len(sizes), max(2, _PAIRS_A_BATCH // size**2), p=odds / odds.sum())
        starts = [int(rng.integers(len(self._proteins[k]) - size + 1)) for k in drawn]
        return [
            Crop(self._proteins[k], slice(start, start + size))
            for k, start in zip(drawn, starts, strict=True)
        ]

    def _predicted(self, network: Callable[..., Tensor], crops: list[Crop]) -> Tensor:
        readings = [(self._read(crop.protein), crop.span) for crop in crops]
        maps = np.stack([reading.attention[:, span, span] for reading, span in readings])
        with half_precision():
            states = tensor(np.stack([reading.states[span] for reading, span in readings]))
            attention = torch.from_numpy(maps).permute(0, 2, 3, 1).contiguous().to(states.dtype)
            return network(self._net, attention, states)

    def _map_losses(self, crops: list[Crop]) -> dict[str, Tensor]:
        size = len(crops[0])
        bridges = np.full((len(crops), size, size), -1, np.float32)
        for known, crop in zip(bridges, crops, strict=True):
            if truth := self._truths.get(crop.protein.name):
                partners = truth.bridges[crop.span, :, None] - crop.span.start
                known[:] = (partners == np.arange(size)).any(axis=1)
        upper = torch.from_numpy(np.flatnonzero(np.triu(np.ones((size, size)), 2)))
        logits = self._predicted(predict_pairs, crops)
        logits = logits.flatten(1, 2).index_select(1, upper).float().transpose(1, 2).contiguous()
        wanted, paired = (
            torch.from_numpy(x).flatten(1)[:, upper] for x in (true_bins(_traces(crops)), bridges)
        )
        pairing = functional.binary_cross_entropy_with_logits(
            logits[:, BINS], paired.clamp(min=0), (paired >= 0).float()
        )
        return {
            "distances": functional.cross_entropy(logits[:, :BINS], wanted, ignore_index=-1),
            "bridges": 3 * pairing,
        }

    def _outline_losses(self, crops: list[Crop]) -> dict[str, Tensor]:
        """The likelihood of the distances' logarithms, under Laplace's distribution."""
        centre, spread = (each.float() for each in self._predicted(predict_outline, crops))
        distances = true_distances(_traces(crops))
        known = (distances > 1).float()
        errors = (centre - distances.nan_to_num(1).clamp(1, FARTHEST).log()).abs()
        return {"outline": ((errors * (-spread).exp() + spread) * known).sum() / known.sum()}


def _traces(crops: list[Crop]) -> NDArray[np.float32]:
    return np.stack([crop.protein.trace[crop.span] for crop in crops])
