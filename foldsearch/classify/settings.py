"""The choices in classifying. This file imports nothing slow, so `--help` can show them."""

from dataclasses import dataclass
from enum import StrEnum


class EncodingName(StrEnum):
    EMBEDDING = "esm"
    NGRAMS = "ngrams"
    ACTIVE_MOTIFS = "active-motifs"
    COMPOSITION = "composition"
    DOMAINS = "domains"
    DD = "dd"
    DDSM = "ddsm"


class Method(StrEnum):
    SVM = "svm"
    TREE = "tree"
    NAIVE_BAYES = "naive-bayes"
    NEAREST_NEIGHBOUR = "nearest-neighbour"
    BEST_HIT = "best-hit"
    LARGEST_CLASS = "largest-class"


@dataclass(frozen=True)
class Settings:
    """Each encoding takes the fields that its own parameters are named after."""

    encoding: EncodingName = EncodingName.EMBEDDING
    method: Method = Method.SVM
    n: int = 3
    shortest: int = 3
    activity: float = 0.25
    mutations: int = 1
    alpha: float = 0.0
    beta: float = 0.0
    matrix: str = "BLOSUM62"
    threshold: float = 0.9
    hmms: str | None = None
    library: str | None = None
    model: str | None = None
