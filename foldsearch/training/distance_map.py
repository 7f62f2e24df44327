"""Trains the distance-map predictor."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn import functional

from foldsearch.library.distance_map import BIN_EDGES, BINS, predict_pairs, separation_bins
from foldsearch.library.esm import Reading
from foldsearch.library.network import Tensor
from foldsearch.library.protein import Protein
from foldsearch.training.autograd import TorchLayers, fit, half_precision, tensor
from foldsearch.training.scope import Truth

_CROPS = (48, 64, 80, 96, 112, 128, 160, 192, 224)
_PAIRS_A_BATCH = 90_000


def true_bins(trace: NDArray[np.float32]) -> NDArray[np.int64]:
    """(L, L): each pair's distance bin; -1 where a residue is missing."""
    points = torch.from_numpy(trace)
    distances = torch.cdist(points, points)
    bins = torch.bucketize(distances, torch.from_numpy(BIN_EDGES), right=True)
    return bins.masked_fill(distances.isnan(), -1).numpy()


def train_distance_map(
    proteins: Sequence[Protein],
    weights: NDArray[np.float64],
    truths: Mapping[str, Truth],
    read: Callable[[Protein], Reading],
    steps: int,
    rng: np.random.Generator,
) -> dict[str, NDArray[np.float32]]:
    """`proteins` have structures and fit one window; they are drawn by their `weights`."""
    net = TorchLayers()
    # Each protein is cut to the largest size that it fills, so that it is seen nearly whole.
    sizes = np.array([0, *_CROPS])[np.digitize([len(protein) for protein in proteins], _CROPS)]
    weights = weights * (sizes > 0)

    def example(protein: Protein, size: int) -> tuple[NDArray[np.generic], ...]:
        start = int(rng.integers(len(protein) - size + 1))
        span, reading = slice(start, start + size), read(protein)
        bridges = np.full((size, size), -1, np.float32)
        if truth := truths.get(protein.name):
            bridges[:] = (truth.bridges[span, :, None] == np.arange(start, start + size)).any(
                axis=1
            )
        maps = reading.attention[:, span, span]
        return maps, reading.states[span], true_bins(protein.trace[span]), bridges

    def losses() -> dict[str, Tensor]:
        size = rng.choice(sizes, p=weights * sizes / (weights * sizes).sum())
        odds = weights * (sizes == size)
        drawn = rng.choice(len(proteins), max(2, _PAIRS_A_BATCH // size**2), p=odds / odds.sum())
        maps, states, bins, bridges = map(
            np.stack, zip(*(example(proteins[k], size) for k in drawn), strict=True)
        )
        with half_precision():
            states_in = tensor(states)
            attention = torch.from_numpy(maps).permute(0, 2, 3, 1).contiguous().to(states_in.dtype)
            logits = predict_pairs(net, attention, states_in, tensor(separation_bins(size)[None]))
        upper = torch.from_numpy(np.flatnonzero(np.triu(np.ones((size, size)), 2)))
        logits = logits.flatten(1, 2).index_select(1, upper).float().transpose(1, 2).contiguous()
        wanted, paired = (torch.from_numpy(x).flatten(1)[:, upper] for x in (bins, bridges))
        pairing = functional.binary_cross_entropy_with_logits(
            logits[:, BINS], paired.clamp(min=0), (paired >= 0).float()
        )
        return {
            "distances": functional.cross_entropy(logits[:, :BINS], wanted, ignore_index=-1),
            "bridges": 3 * pairing,
        }

    fit(net, losses, steps, rate=5e-3, decay=0.03)
    return net.arrays()
