"""The choices in learning trees. This file imports nothing slow, so `--help` can show them."""

from dataclasses import dataclass
from enum import StrEnum


class Criterion(StrEnum):
    """What a split minimises."""

    MEAN_RANK = "mean-rank"
    GINI = "gini"
    ENTROPY = "entropy"


class Pruning(StrEnum):
    """What a split must lower, on families that it was not learnt from, to be kept."""

    MEAN_RANK = "mrp"
    PESSIMISTIC_MEAN_RANK = "prp"
    PESSIMISTIC_ERROR = "pep"
    NONE = "none"


@dataclass(frozen=True)
class Settings:
    """The defaults are those that did best in the paper."""

    depth: int = 6
    smallest_cluster: int = 600
    """In substitutions."""
    balance: float = 0.1
    """The least ratio of a split's smaller side to its larger."""
    criterion: Criterion = Criterion.MEAN_RANK
    pruning: Pruning = Pruning.MEAN_RANK
    pruning_share: float = 0.25
    """Of the families. With none, trees are pruned on what they were learnt from."""
    family_weight: bool = True
    """Divide a substitution's weight by the number of residues in its family."""
    identity_weight: bool = False
    """Multiply it by 25% over the pair's identity, if that is higher."""
    highest_identity: float = 60.0
    """In per cent."""
    farthest: float = 3.5
    """Å between the superposed C-alpha atoms."""
    interface_change: float = 7.0
    """Points of accessibility that another chain or domain may take from a residue."""
    seed: int = 0
