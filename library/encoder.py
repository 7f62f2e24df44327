"""The residue encoder: ESM-2 states and geometry in, a few numbers for each residue out."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from foldsearch.library.alphabet import LETTERS
from foldsearch.library.geometry import NEIGHBOURS, Graph, neighbour_graph
from foldsearch.library.network import Layers, Tensor
from foldsearch.library.protein import Protein
from foldsearch.library.vectors import DIMENSIONS

_WIDTH = 192
_GEOMETRY_WIDTH = 64
_ROUNDS = 3
_REACH = 3
_DROPOUT = 0.15
# Where training starts the alignment's scores from.
_SHARPNESS, _GAP_OPEN = 2.0, 4.0


@dataclass(frozen=True)
class Batch:
    """The N residues of P proteins, end to end."""

    letters: Tensor
    """(N, 21): one-hot."""
    states: Tensor
    """(N, 2 * ESM-2's width)."""
    protein: Tensor
    """(N): which protein each residue is in."""
    averaging: Tensor
    """(P, N): multiplying by it gives each protein's mean."""
    spaced: Tensor
    """(S): the residues again, with room around each protein for the convolution."""
    filled: Tensor
    """(S, 1): 0 in that room, and 1 elsewhere."""
    unspaced: Tensor
    """(N): where each residue is in the convolution's output."""
    node: Tensor
    """(N): each residue's row in the graph, or any row where `placed` is 0."""
    placed: Tensor
    """(N, 1): 1 for the residues that are in the graph."""
    neighbours: Tensor
    edges: Tensor


@dataclass(frozen=True)
class Encoding:
    """What the encoder says of N residues."""

    vectors: Tensor
    """(N, 32): unit vectors, whose dot products score the scan."""
    aligning: Tensor
    """(N, 32): as a query, weights on a template's vector that give the log-odds of a pair."""
    offset: Tensor
    """(N, 1): as a query, what is added to those."""
    gaps: Tensor
    """(N, 2): as a query, the cost of opening a gap in the template, and one in the query."""
    secondary: Tensor
    """(N, 3): logits of helix, strand and coil."""
    accessibility: Tensor
    """(N): the exposed share of the residue's surface."""


def pack(
    codes: Sequence[NDArray[np.uint8]],
    states: Sequence[NDArray[np.floating]],
    graphs: Sequence[Graph],
) -> Batch:
    """The encoder's input for several proteins."""
    lengths = np.array([len(each) for each in codes])
    protein = np.repeat(np.arange(len(codes)), lengths)
    sizes = np.array([len(graph.residues) for graph in graphs])
    placed = np.concatenate(
        [g.residues + start for g, start in zip(graphs, lengths.cumsum() - lengths, strict=True)]
    )
    node = np.full(len(protein), -1)
    node[placed] = np.arange(len(placed))
    unspaced = np.arange(len(protein)) + _REACH * protein
    spaced = np.full(unspaced[-1] + 2 * _REACH + 1, -1)
    spaced[unspaced + _REACH] = np.arange(len(protein))
    return Batch(
        letters=np.eye(len(LETTERS), dtype=np.float32)[np.concatenate(codes)],
        states=np.concatenate(states),
        protein=protein,
        averaging=((protein == np.arange(len(codes))[:, None]) / lengths[:, None]).astype("f4"),
        spaced=spaced.clip(0),
        filled=(spaced >= 0)[:, None].astype(np.float32),
        unspaced=unspaced,
        node=node.clip(0),
        placed=(node >= 0)[:, None].astype(np.float32),
        neighbours=np.concatenate(
            [g.neighbours + start for g, start in zip(graphs, sizes.cumsum() - sizes, strict=True)]
        ),
        edges=np.concatenate([graph.edges for graph in graphs]),
    )


def encode_protein(net: Layers, protein: Protein, states: NDArray[np.float32]) -> Encoding:
    return encode_residues(net, pack([protein.codes], [states], [neighbour_graph(protein.trace)]))


def encode_residues(net: Layers, residues: Batch) -> Encoding:
    x = net.dropout(net.linear("states", residues.states, _WIDTH), _DROPOUT)
    x = x + net.linear("letters", residues.letters, _WIDTH)
    if len(residues.neighbours):
        x = x + net.take(_read_geometry(net, residues), residues.node) * residues.placed

    taps = net.weight("taps", (2 * _REACH + 1, _WIDTH), 0.15)
    spaced = net.take(net.norm(x), residues.spaced) * residues.filled
    slid = sum(spaced[k : len(spaced) - 2 * _REACH + k] * tap for k, tap in enumerate(taps))
    x = x + net.take(slid, residues.unspaced)

    normed = net.norm(x)
    whole = net.linear("whole", residues.averaging @ normed, 2 * _WIDTH)
    hidden = net.relu(net.linear("expand", normed, 2 * _WIDTH) + net.take(whole, residues.protein))
    x = net.norm(x + net.linear("contract", net.dropout(hidden, _DROPOUT), _WIDTH))
    x = net.dropout(x, _DROPOUT / 2)

    vectors = net.norm(net.linear("vectors", x, DIMENSIONS)) / DIMENSIONS**0.5
    return Encoding(
        vectors=vectors,
        aligning=net.linear("aligning", x, DIMENSIONS, gain=0.05) + _SHARPNESS * vectors,
        offset=net.linear("offset", x, 1, gain=0.05) - _SHARPNESS * 0.3,
        gaps=net.linear("gaps", x, 2, gain=0.05) + _GAP_OPEN,
        secondary=net.linear("secondary", x, 3, gain=0.1),
        accessibility=net.linear("accessibility", x, 1, gain=0.05)[:, 0],
    )


def _read_geometry(net: Layers, residues: Batch) -> Tensor:
    edges = residues.edges
    h = net.relu(net.linear("edges", edges, _GEOMETRY_WIDTH, gain=2)).sum(1) / NEIGHBOURS
    for round_ in range(_ROUNDS):
        sent = net.linear(f"send{round_}", net.norm(h), _GEOMETRY_WIDTH, gain=0.7)
        messages = net.take(sent, residues.neighbours)
        messages = net.relu(messages + net.linear(f"edges{round_}", edges, _GEOMETRY_WIDTH, gain=2))
        h = h + net.linear(f"receive{round_}", messages.sum(1) / NEIGHBOURS, _GEOMETRY_WIDTH)
        hidden = net.relu(net.linear(f"expand{round_}", net.norm(h), 3 * _GEOMETRY_WIDTH))
        h = h + net.linear(f"contract{round_}", hidden, _GEOMETRY_WIDTH, gain=0.5)
    return net.linear("geometry", net.norm(h), _WIDTH)


def template_gaps(net: Layers, secondary: Tensor, accessibility: Tensor) -> tuple[Tensor, Tensor]:
    """What a template's structure adds to opening each kind of gap, and any gap's extension."""
    by_state = net.take(net.weight("gaps_by_state", (3, 2), 0), secondary)
    by_exposure = accessibility[:, None] * net.weight("gaps_by_exposure", (2,), 0)
    return 4 * (by_state + by_exposure), 0.3 + net.weight("gap_extension", (), 0) / 4
