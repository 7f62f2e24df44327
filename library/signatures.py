"""A domain as a whole: the mean of ESM-2's states over it, whitened, at one bit a number.

Most of a mean's spread is in a few directions, such as composition and secondary structure.
With those shrunk, the rest tells relatives apart even where no alignment of them scores well.
"""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numba import njit, types
from numba.extending import intrinsic
from numpy.typing import NDArray

Signatures = NDArray[np.uint8]
"""(D, bytes): the packed signs of D domains."""
_SHRUNK = 384


def fit_whitening(means: NDArray[np.float32]) -> dict[str, NDArray[np.float32]]:
    """From some domains' mean states: shrinks the widest directions to the others' spread."""
    centre, spread = means.mean(axis=0), means.std(axis=0) + 1e-6
    variances, axes = np.linalg.eigh(np.cov(((means - centre) / spread).T))
    count = min(_SHRUNK, len(means) // 4 + 1, len(centre) // 2)
    shrinking = 1 - np.sqrt(variances[:-count].mean() / variances[-count:])
    arrays = {"centre": centre, "spread": spread, "axes": axes[:, -count:] * np.sqrt(shrinking)}
    return {name: array.astype(np.float16).astype(np.float32) for name, array in arrays.items()}


def whitened(whitening: Mapping[str, Any], states: NDArray[np.float32]) -> NDArray[np.float32]:
    """A unit vector, from one domain's (L, width) states."""
    x = (states.mean(axis=0) - whitening["centre"]) / whitening["spread"]
    x -= whitening["axes"] @ (x @ whitening["axes"])
    return np.asarray(x / (np.linalg.norm(x) + 1e-9))


def signs(vectors: NDArray[np.float32]) -> Signatures:
    return np.packbits(vectors > 0, axis=-1)


def cosines(
    vector: NDArray[np.float32], signatures: Signatures, sizes: NDArray[Any], starts: NDArray[Any]
) -> NDArray[np.float32]:
    """Of a unit vector with runs of domains, each run blended by its domains' sizes."""
    weighted = (np.unpackbits(signatures, axis=1) - np.float32(0.5)) * sizes[:, None].astype("f4")
    blended = np.add.reduceat(weighted, starts) if len(starts) < len(sizes) else weighted
    return np.asarray(np.einsum("ck,k->c", blended, vector) / np.linalg.norm(blended, axis=1))


def agreement(
    vector: NDArray[np.float32], signatures: Signatures, offsets: NDArray[np.int64]
) -> NDArray[np.float32]:
    """(T): the cosine of its signs with those of each template's nearest domain."""
    differing = _fewest_differing(
        signs(vector).view(np.uint64), signatures.view(np.uint64), offsets
    )
    return 1 - differing * np.float32(2 / len(vector))


@njit(cache=True, nogil=True)
def _fewest_differing(
    ours: NDArray[np.uint64], theirs: NDArray[np.uint64], offsets: NDArray[np.int64]
) -> NDArray[np.int16]:
    fewest = np.full(len(offsets) - 1, 64 * len(ours), np.int16)
    for template in range(len(fewest)):
        for domain in range(offsets[template], offsets[template + 1]):
            count = 0
            for word in range(len(ours)):
                count += _ones(ours[word] ^ theirs[domain, word])  # type: ignore[call-arg]
            fewest[template] = min(fewest[template], count)
    return fewest


@intrinsic
def _ones(typing: Any, word: Any) -> tuple[Any, Callable[..., Any]]:
    """How many bits are set. CPUs have an instruction for it, but numba has no function."""
    return types.int64(types.uint64), lambda context, builder, signature, x: builder.ctpop(*x)
