"""Predicts how far apart a protein's residues are, from ESM-2's attention maps."""

import numpy as np
from numpy.typing import NDArray

from foldsearch.library.network import Layers, Tensor

BIN_EDGES = np.array([6, 8, 10, 12, 14, 17, 20, 25], np.float32)
"""Å between C-alpha atoms."""
BINS = len(BIN_EDGES) + 1

_FINE, _COARSE, _TRIANGLE = 24, 48, 16
_DILATIONS = (1, 2, 1, 3, 1)
_SEPARATION_EDGES = np.unique(np.geomspace(1, 200, 32).round())


def separation_bins(length: int) -> NDArray[np.int64]:
    """(L, L): sequence separation on a logarithmic scale, signed and then made an index."""
    apart = np.arange(1 - length, length)
    signed = np.sign(apart) * np.digitize(np.abs(apart), _SEPARATION_EDGES)
    positions = np.arange(length)
    return (signed + len(_SEPARATION_EDGES))[positions - positions[:, None] + length - 1]


def predict_pairs(net: Layers, attention: Tensor, states: Tensor, separation: Tensor) -> Tensor:
    """(batch, L, L, BINS + 1): symmetric logits of the distance bins, then of a beta bridge.

    `attention` is (batch, L, L, heads) and `states` (batch, L, width); L must be even. Most of
    the work is done on blocks of 2 x 2 pairs, at a quarter of the cost.
    """
    batch, length = states.shape[:2]
    half = length // 2
    residues = net.relu(net.linear("residues", net.dropout(states, 0.15), 64))
    row, column, left, right = (net.linear(f"side{k}", residues, _FINE, 0.5) for k in range(4))
    by_separation = net.weight("separation", (2 * len(_SEPARATION_EDGES) + 1, _FINE), 0.2)
    fine = net.linear("attention", attention / 32, _FINE)
    for term in (
        net.take(by_separation, separation),
        row[:, :, None],
        column[:, None],
        left[:, :, None] * right[:, None],
    ):
        fine += term
    fine = net.relu(fine)

    blocks = net.permute(fine.reshape(batch, half, 2, half, 2 * _FINE), 0, 1, 3, 2, 4)
    x = net.linear("gather", blocks.reshape(batch, half, half, 4 * _FINE), _COARSE)
    for block, dilation in enumerate(_DILATIONS):
        x = x + net.convolution(f"convolve{block}", net.relu(net.norm(x)), dilation, gain=0.7)
        if block < len(_DILATIONS) - 1:
            x = x + _through_third_residue(net, f"triangle{block}", net.norm(x))
    blocks = net.linear("scatter", net.norm(x), 4 * _FINE).reshape(batch, half, half, 2, 2 * _FINE)

    fine = net.relu(fine + net.permute(blocks, 0, 1, 3, 2, 4).reshape(fine.shape))
    logits = net.linear("bins", net.relu(net.linear("mix", fine, _FINE, gain=1.4)), BINS + 1, 0.3)
    return logits + net.permute(logits, 0, 2, 1, 3)


def _through_third_residue(net: Layers, name: str, x: Tensor) -> Tensor:
    """If i is near k and k is near j, then i is not far from j."""
    left, right = (
        net.permute(net.relu(net.linear(f"{name}{side}", x, _TRIANGLE)), 0, 3, 1, 2)
        for side in ("left", "right")
    )
    paths = net.permute(left @ right, 0, 2, 3, 1)
    return net.linear(name, net.norm(paths), _COARSE, gain=0.3)
