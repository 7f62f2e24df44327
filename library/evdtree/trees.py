"""A set of trained trees: classifying with it, and its JSON form."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from foldsearch.library.alphabet import UNKNOWN
from foldsearch.library.errors import FoldsearchError
from foldsearch.library.evdtree.environment import (
    CATEGORIES,
    DESCRIPTORS,
    FREE_CYSTEINE,
    HALF_CYSTINE,
    TYPES,
    Detail,
    Environments,
)
from foldsearch.library.formats.files import StrPath, read_file

_FORMAT, _VERSION = "foldsearch trees", 1


@dataclass(frozen=True)
class Test:
    """A question about one descriptor."""

    descriptor: str
    value: float

    def __str__(self) -> str:
        return f"{self.descriptor} {'=' if self.descriptor in CATEGORIES else '<='} {self.value:g}"

    def answers(self, values: NDArray[np.float32]) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
        """The rows that say yes, and those that say no. One without the descriptor says neither."""
        column = values[:, DESCRIPTORS.index(self.descriptor)]
        yes = column == self.value if self.descriptor in CATEGORIES else column <= self.value
        return yes, ~yes & ~np.isnan(column)


@dataclass(frozen=True, eq=False)
class Node:
    """A cluster of environments."""

    examples: int
    profile: NDArray[np.float64]
    """(21): the smoothed probability of each type in its place."""
    test: Test | None = None
    children: tuple["Node", ...] = ()
    """For yes and for no."""

    def __iter__(self) -> Iterator["Node"]:
        yield self
        for child in self.children:
            yield from child


@dataclass(frozen=True, eq=False)
class Trees:
    """For each level of detail, a tree for each of the 21 types."""

    background: NDArray[np.float64]
    roots: dict[Detail, list[Node]]

    @cached_property
    def _numbers(self) -> dict[Node, int]:
        """Environment 0 is for residues of unknown type."""
        nodes = (node for detail in Detail for root in self.roots[detail] for node in root)
        return {node: number for number, node in enumerate(nodes, 1)}

    @cached_property
    def profiles(self) -> NDArray[np.float64]:
        """(environments, 21)."""
        return np.array([self.background, *(node.profile for node in self._numbers)])

    @cached_property
    def letter_scores(self) -> NDArray[np.float32]:
        """(environments, 21): the log-odds of a query's letters. X scores nothing."""
        return np.pad(np.log(self.letter_profiles / self.letter_profiles[0]), [(0, 0), (0, 1)])

    @cached_property
    def letter_profiles(self) -> NDArray[np.float32]:
        """(environments, 20): for a query's letters, whose cysteines may be of either kind."""
        merged = self.profiles[:, :UNKNOWN].astype(np.float32)
        merged[:, FREE_CYSTEINE] += self.profiles[:, HALF_CYSTINE]
        return merged

    def classify(self, environments: Environments) -> NDArray[np.uint16]:
        """(L): each residue's environment, the deepest node that its descriptors reach."""
        reached = np.zeros(len(environments.types), np.uint16)

        def descend(node: Node, rows: NDArray[np.intp]) -> None:
            reached[rows] = self._numbers[node]
            if node.test and len(rows):
                answers = node.test.answers(environments.values[rows])
                for child, answer in zip(node.children, answers, strict=True):
                    descend(child, rows[answer])

        for detail in np.unique(environments.detail):
            at_detail = environments.detail == detail
            for kind, root in enumerate(self.roots[Detail(detail)]):
                descend(root, np.flatnonzero(at_detail & (environments.types == kind)))
        return reached

    def unsplit(self) -> "Trees":
        """The roots alone: a substitution matrix that knows nothing of structure."""
        roots = {d: [Node(r.examples, r.profile) for r in roots] for d, roots in self.roots.items()}
        return Trees(self.background, roots)

    def to_json(self) -> str:
        trees = {
            detail.name.lower(): dict(zip(TYPES, map(_node_to_json, roots), strict=True))
            for detail, roots in self.roots.items()
        }
        header = {"format": _FORMAT, "version": _VERSION, "types": TYPES}
        return json.dumps(header | {"background": _rounded(self.background), "trees": trees})

    @classmethod
    def untrained(cls) -> Self:
        """Trees that score nothing."""
        even = np.full(len(TYPES), 1 / len(TYPES))
        return cls(even, {detail: [Node(0, even) for _ in TYPES] for detail in Detail})

    @classmethod
    def load(cls, path: StrPath) -> Self:
        file = read_file(path)
        with file.blamed():
            return cls.from_json(file.text())

    @classmethod
    def from_json(cls, text: str) -> Self:
        try:
            stored = json.loads(text)
            if stored["format"] != _FORMAT:
                raise ValueError
            if stored["version"] > _VERSION:
                raise FoldsearchError("these trees were made by a newer foldsearch: upgrade it")
            roots = {
                detail: [_node_from_json(stored["trees"][detail.name.lower()][t]) for t in TYPES]
                for detail in Detail
            }
            trees = cls(_profile(stored["background"]), roots)
        except (ValueError, KeyError, TypeError, RecursionError) as error:
            raise FoldsearchError("not a set of trees from `foldsearch trees train`") from error
        if len(trees.profiles) > np.iinfo(np.uint16).max:
            raise FoldsearchError("over the limit of 65,535 nodes in a set of trees")
        return trees


def _rounded(profile: NDArray[np.float64]) -> list[float]:
    return [float(f"{probability:.4g}") for probability in profile]


def _profile(stored: Any) -> NDArray[np.float64]:
    profile = np.array(stored, np.float64).reshape(len(TYPES))
    if not ((profile > 0) & (profile <= 1)).all():
        raise ValueError
    return profile


def _node_to_json(node: Node) -> dict[str, Any]:
    stored: dict[str, Any] = {"examples": node.examples, "profile": _rounded(node.profile)}
    if node.test:
        yes, no = map(_node_to_json, node.children)
        stored |= {
            "descriptor": node.test.descriptor,
            "value": node.test.value,
            "yes": yes,
            "no": no,
        }
    return stored


def _node_from_json(stored: dict[str, Any]) -> Node:
    examples, profile = int(stored["examples"]), _profile(stored["profile"])
    if "descriptor" not in stored:
        return Node(examples, profile)
    test = Test(DESCRIPTORS[DESCRIPTORS.index(stored["descriptor"])], float(stored["value"]))
    return Node(examples, profile, test, tuple(_node_from_json(stored[k]) for k in ("yes", "no")))
