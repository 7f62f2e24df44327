"""Predicts how far apart a protein's residues are, from ESM-2's attention maps."""

import numpy as np
from numpy.typing import NDArray

from foldsearch.library.esm import Reading
from foldsearch.library.network import Layers, Tensor

BIN_EDGES = np.array([6, 8, 10, 12, 14, 17, 20, 25], np.float32)
"""Å between C-alpha atoms."""
BINS = len(BIN_EDGES) + 1
OUTLINE_BLOCK = 4
FARTHEST = 28.0
"""Å. An outline gives this for any greater distance."""

_FINE, _COARSE, _TRIANGLE = 24, 48, 16
_OUTLINE_FINE, _OUTLINE_COARSE = 8, 32
_ATTENTION_UNIT = 32
_SEPARATION_EDGES = np.unique(np.geomspace(1, 200, 32).round())


def _separation_bins(length: int) -> NDArray[np.int64]:
    """(L, L): sequence separation on a logarithmic scale, signed and then made an index."""
    apart = np.arange(1 - length, length)
    signed = np.sign(apart) * np.digitize(np.abs(apart), _SEPARATION_EDGES)
    positions = np.arange(length)
    return (signed + len(_SEPARATION_EDGES))[positions - positions[:, None] + length - 1]


def padded_inputs(reading: Reading, block: int) -> tuple[Tensor, Tensor]:
    """The attention and states of a batch of one, in a length that `block` divides."""
    length = len(reading.states)
    padded = length + -length % block
    margin = (0, padded - length)
    attention = np.pad(reading.attention, [(0, 0), margin, margin]).astype(np.float32)
    states = reading.states[np.arange(padded).clip(max=length - 1)].astype(np.float32)
    return np.moveaxis(attention, 0, -1)[None], states[None]


def predict_pairs(net: Layers, attention: Tensor, states: Tensor) -> Tensor:
    """(batch, L, L, BINS + 1): symmetric logits of the distance bins, then of a beta bridge.

    `attention` is (batch, L, L, heads) and `states` (batch, L, width); L must be even. Most of
    the work is done on blocks of 2 x 2 pairs, at a quarter of the cost.
    """
    residues = net.relu(net.linear("residues", net.dropout(states, 0.15), 64))
    fine = net.linear("attention", attention, _FINE, unit=_ATTENTION_UNIT)
    fine = net.relu(_with_sides(net, fine, residues))
    x = _refined(net, net.linear("gather", _as_blocks(net, fine, 2), _COARSE), (1, 2, 1, 3, 1))
    fine = net.relu(fine + _as_pairs(net, net.linear("scatter", x, 4 * _FINE), 2))
    logits = net.linear("bins", net.relu(net.linear("mix", fine, _FINE, gain=1.4)), BINS + 1, 0.3)
    return logits + net.permute(logits, 0, 2, 1, 3)


def predict_outline(net: Layers, attention: Tensor, states: Tensor) -> tuple[Tensor, Tensor]:
    """(batch, L, L) twice: the logarithm of each distance, and that of its mean error.

    That is all that a template's layout needs, and on blocks of 4 x 4 pairs it takes a fifth of
    the time of `predict_pairs`.
    """
    (batch, length, _, heads), side = attention.shape, OUTLINE_BLOCK
    count = length // side
    # With so few channels, the product is much faster if they come first.
    mixing = net.weight("attention", (_OUTLINE_FINE, heads), heads**-0.5) / _ATTENTION_UNIT
    fine = mixing @ attention.reshape(batch, -1, heads).swapaxes(1, 2)
    fine = net.permute(fine.reshape(batch, -1, count, side, count, side), 0, 2, 4, 1, 3, 5)
    fine = fine.reshape(batch, count, count, -1)
    fine = net.relu(fine + net.weight("attention_bias", fine.shape[-1:], 0))
    residues = net.relu(net.linear("residues", net.dropout(states, 0.15), 32))
    runs = residues.reshape(batch, count, -1)
    x = _refined(
        net, _with_sides(net, net.linear("gather", fine, _OUTLINE_COARSE), runs), (1, 2, 1, 1)
    )
    x = net.relu(net.linear("scatter", x, 64) + net.linear("detail", fine, 64))
    distance, error = (
        _as_pairs(net, net.linear(name, x, side**2, 0.2), side)[..., 0]
        for name in ("distance", "error")
    )
    distance, error = (each + net.permute(each, 0, 2, 1) for each in (distance, error))
    return distance / 2 + 2.8, (error - 2).clip(-3.2, 3)


def _with_sides(net: Layers, pairs: Tensor, sides: Tensor) -> Tensor:
    """Adds what is known of each row and column, and of how far apart they are in sequence."""
    _, length, _, width = pairs.shape
    row, column, left, right = (net.linear(f"side{k}", sides, width, 0.5) for k in range(4))
    by_separation = net.weight("separation", (2 * len(_SEPARATION_EDGES) + 1, width), 0.2)
    for term in (
        net.take(by_separation, _separation_bins(length)[None]),
        row[:, :, None],
        column[:, None],
        left[:, :, None] * right[:, None],
    ):
        pairs += term
    return pairs


def _as_blocks(net: Layers, pairs: Tensor, side: int) -> Tensor:
    batch, count = len(pairs), pairs.shape[1] // side
    blocks = net.permute(pairs.reshape(batch, count, side, count, -1), 0, 1, 3, 2, 4)
    return blocks.reshape(batch, count, count, -1)


def _as_pairs(net: Layers, blocks: Tensor, side: int) -> Tensor:
    batch, count = blocks.shape[:2]
    pairs = net.permute(blocks.reshape(batch, count, count, side, -1), 0, 1, 3, 2, 4)
    return pairs.reshape(batch, count * side, count * side, -1)


def _refined(net: Layers, x: Tensor, dilations: tuple[int, ...]) -> Tensor:
    for block, dilation in enumerate(dilations):
        x = x + net.convolution(f"convolve{block}", net.relu(net.norm(x)), dilation, gain=0.7)
        if block < len(dilations) - 1:
            x = x + _through_third_residue(net, f"triangle{block}", net.norm(x))
    return net.norm(x)


def _through_third_residue(net: Layers, name: str, x: Tensor) -> Tensor:
    """If i is near k and k is near j, then i is not far from j."""
    left, right = (
        net.permute(net.relu(net.linear(f"{name}{side}", x, _TRIANGLE)), 0, 3, 1, 2)
        for side in ("left", "right")
    )
    paths = net.permute(left @ right, 0, 2, 3, 1)
    return net.linear(name, net.norm(paths), x.shape[-1], gain=0.3)
