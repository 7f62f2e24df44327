"""A short vector for each domain of a large library, so that a search can pass over most of them.

A domain is summed up by the products of its residues' vectors. Those are whitened over the
library's own domains, so that what is rare in it counts for more.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
from numba import njit
from numpy.typing import NDArray

from foldsearch.library.vectors import DIMENSIONS, expand

PREFILTER_ABOVE = 100_000
"""Templates."""
_WIDTH = 256
_SCALE = 30 * _WIDTH**0.5
"""Gives a unit vector's numbers a spread of 30, which fits in a byte."""
_SAMPLE, _AT_ONCE = 20_000, 2000


@dataclass(frozen=True)
class Summaries:
    """Of D domains."""

    centre: NDArray[np.float32]
    axes: NDArray[np.float32]
    vectors: NDArray[np.int8]
    """(D, 256)."""
    templates: NDArray[np.int32]
    """(D): the template that each is in."""

    @classmethod
    def of(
        cls, offsets: NDArray[np.int64], packed: NDArray[np.uint8], domains: NDArray[np.uint16]
    ) -> Self:
        """From a library's offsets, and its residues' compressed vectors and domain numbers."""
        count = len(offsets) - 1

        def moments(templates: range) -> tuple[NDArray[np.float32], tuple[int, ...]]:
            owners, rows = zip(*_domain_moments(offsets, packed, domains, templates), strict=True)
            return np.array(rows), owners

        sample = moments(range(0, count, count // _SAMPLE + 1))[0]
        variances, axes = np.linalg.eigh(np.cov(sample.T, bias=True))
        axes = (axes / np.sqrt(variances.clip(0) + 1e-4 * variances[-1] + 1e-12))[:, -_WIDTH:]
        whitening = sample.mean(axis=0), axes.astype(np.float32)
        vectors, templates = [], []
        for start in range(0, count, _AT_ONCE):
            rows, owners = moments(range(count)[start : start + _AT_ONCE])
            vectors.append(_summary(rows, *whitening))
            templates.append(np.array(owners, np.int32))
        return cls(*whitening, np.concatenate(vectors), np.concatenate(templates))

    def fits(self, templates: int) -> bool:
        """Whether the arrays agree with each other, and with a library of so many templates."""
        shapes = self.centre.shape, self.axes.shape, self.vectors.shape
        wanted = (DIMENSIONS**2,), (DIMENSIONS**2, _WIDTH), (len(self.templates), _WIDTH)
        return shapes == wanted and 0 <= self.templates.min() <= self.templates.max() < templates

    def nearest(self, vectors: NDArray[np.float32], count: int) -> NDArray[np.int64]:
        """The templates of the `count` domains that are most like a query, in library order."""
        likeness = _products(self.vectors, _summary(_moments(vectors), self.centre, self.axes))
        best = np.argpartition(likeness, -min(count, len(likeness)))[-count:]
        return np.unique(self.templates[best]).astype(np.int64)


def _domain_moments(
    offsets: NDArray[np.int64],
    packed: NDArray[np.uint8],
    domains: NDArray[np.uint16],
    templates: range,
) -> Iterator[tuple[int, NDArray[np.float32]]]:
    for index in templates:
        span = slice(offsets[index], offsets[index + 1])
        vectors, numbers = expand(packed[span]), domains[span]
        for number in range(numbers.max() + 1):
            yield index, _moments(vectors[numbers == number])


def _moments(vectors: NDArray[np.float32]) -> NDArray[np.float32]:
    """The symmetric part is of single residues, and the rest tells their order."""
    steps = vectors[:-1].T @ vectors[1:]
    return (vectors.T @ vectors + steps - steps.T).ravel() / max(1, len(vectors))


def _summary(
    moments: NDArray[np.float32], centre: NDArray[np.float32], axes: NDArray[np.float32]
) -> NDArray[np.int8]:
    white = (moments - centre) @ axes
    unit = white / (np.linalg.norm(white, axis=-1, keepdims=True) + 1e-9)
    return np.rint(_SCALE * unit).clip(-127, 127).astype(np.int8)


@njit(cache=True, nogil=True)
def _products(rows: NDArray[np.int8], query: NDArray[np.int8]) -> NDArray[np.int32]:
    products = np.empty(len(rows), np.int32)
    for row in range(len(rows)):
        total = np.int32(0)
        for k in range(_WIDTH):
            total = np.int32(total + np.int32(rows[row, k]) * np.int32(query[k]))
        products[row] = total
    return products
