"""EvDTree's trees and mean ranks, as text and as pictures."""

from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from foldsearch.library.errors import FoldsearchError
from foldsearch.library.evdtree.environment import TYPES, Detail
from foldsearch.library.evdtree.trees import Node, Trees
from foldsearch.outputs.figures import figure
from foldsearch.outputs.text import aligned_table

_ORDER = np.argsort(list(TYPES))
_DETAILS = {detail.name.lower(): detail for detail in reversed(Detail)}


def root_of(trees: Trees, residue: str | None, detail: str) -> Node:
    if residue is None or residue.upper() not in list(TYPES):
        raise FoldsearchError(
            f"--residue takes one of {''.join(sorted(TYPES))} (C is a bridged cysteine, J a "
            "free one)"
        )
    if detail not in _DETAILS:
        raise FoldsearchError(f"--detail takes one of {', '.join(_DETAILS)}")
    return trees.roots[_DETAILS[detail]][TYPES.index(residue.upper())]


def first_splits(trees: Trees) -> str:
    rows = [
        [TYPES[kind], *(trees.roots[d][kind].test or "-" for d in _DETAILS.values())]
        for kind in _ORDER
    ]
    leaves = [
        sum(not node.test for root in trees.roots[d] for node in root) for d in _DETAILS.values()
    ]
    return aligned_table([["type", *_DETAILS], *rows, ["leaves", *leaves]], left=range(5))


def as_text(trees: Trees, root: Node) -> str:
    """Each node's environment and its log-odds of each type."""
    rows = [
        ["  " * depth + label, node.examples, *(f"{score:.1f}" for score in _log_odds(trees, node))]
        for depth, label, node in _labelled(root)
    ]
    return aligned_table([["environment", "examples", *sorted(TYPES)], *rows])


def draw(trees: Trees, root: Node, path: Path) -> None:
    nodes = list(_labelled(root))
    with figure(path, (11, 1.2 + 0.3 * len(nodes))) as drawing:
        branches, profiles = drawing.subplots(1, 2, sharey=True, width_ratios=(2, 3))
        last_at_depth: dict[int, int] = {}
        for row, (depth, label, node) in enumerate(nodes):
            last_at_depth[depth] = row
            branches.text(depth + 0.05, row, f"{label} ({node.examples:,})", va="center")
            if depth:
                branches.plot(
                    [depth - 0.7, depth - 0.7, depth],
                    [last_at_depth[depth - 1] + 0.3, row, row],
                    "grey",
                )
        branches.set_xlim(0, max(last_at_depth) + 4)
        branches.axis("off")
        scores = [_log_odds(trees, node) for *_, node in nodes]
        image = profiles.imshow(scores, cmap="RdBu_r", vmin=-3, vmax=3, aspect="auto")
        profiles.set(xticks=range(len(TYPES)), xticklabels=sorted(TYPES), yticks=[])
        drawing.colorbar(image, label="log-odds")


def rank_table(totals: Mapping[str, NDArray[np.float64]]) -> str:
    def row(title: str, kinds: NDArray[np.intp]) -> list[object]:
        sums = [each[kinds].sum(axis=0) for each in totals.values()]
        return [
            title,
            int(sums[0][1]),
            *(f"{ranks / count:.2f}" if count else "-" for ranks, count in sums),
        ]

    rows = [row(TYPES[kind], np.array([kind])) for kind in _ORDER]
    return aligned_table([["type", "substitutions", *totals], *rows, row("all", _ORDER)])


def _log_odds(trees: Trees, node: Node) -> NDArray[np.float64]:
    return np.log(node.profile / trees.background)[_ORDER]


def _labelled(node: Node, label: str = "all", depth: int = 0) -> Iterator[tuple[int, str, Node]]:
    yield depth, label, node
    yes = str(node.test)
    no = yes.replace(" = ", " != ").replace(" <= ", " > ")
    for child, answer in zip(node.children, (yes, no), strict=False):
        yield from _labelled(child, answer, depth + 1)
