"""The few layers that our networks are made of.

A network is a function of its weights and a `Layers`, so that the same lines run on NumPy
arrays in a search and on PyTorch tensors in training.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

Tensor = Any
"""A NumPy array or a PyTorch tensor."""
_PIXELS_IN_CACHE = 400


class Layers:
    """The layers in NumPy. Channels are the last axis."""

    def __init__(self, weights: Mapping[str, Tensor]) -> None:
        self.weights = weights

    def weight(self, name: str, shape: tuple[int, ...], spread: float) -> Tensor:
        """The named weights. Training makes them on first use, with this shape and spread."""
        return self.weights[name]

    def linear(self, name: str, x: Tensor, width: int, gain: float = 1.0, unit: int = 1) -> Tensor:
        """`x` is divided by `unit` first."""
        matrix = self.weight(name, (x.shape[-1], width), gain / x.shape[-1] ** 0.5)
        matrix = matrix if unit == 1 else matrix / unit
        flat = self.affine(
            x.reshape(-1, x.shape[-1]), matrix, self.weight(f"{name}_bias", (width,), 0)
        )
        return flat.reshape(*x.shape[:-1], width)

    def convolution(self, name: str, image: Tensor, dilation: int, gain: float = 1.0) -> Tensor:
        """A 3 x 3 convolution of (batch, L, L, channels) that keeps the shape."""
        width = image.shape[-1]
        kernel = self.weight(name, (9 * width, width), gain / (9 * width) ** 0.5)
        bias = self.weight(f"{name}_bias", (width,), 0)
        return self.convolve(image, kernel.reshape(3, 3, width, width), bias, dilation)

    def affine(self, x: Tensor, matrix: Tensor, bias: Tensor) -> Tensor:
        product = x @ matrix
        product += bias
        return product

    def convolve(self, image: Tensor, kernel: Tensor, bias: Tensor, dilation: int) -> Tensor:
        _, rows, columns, width = image.shape
        padded = np.pad(image, [(0, 0), (dilation, dilation), (dilation, dilation), (0, 0)])
        patches = sliding_window_view(padded, (2 * dilation + 1,) * 2, axis=(1, 2))
        patches = np.moveaxis(patches[..., ::dilation, ::dilation], 3, -1)
        result, step = np.empty_like(image), max(1, _PIXELS_IN_CACHE // columns)
        for start in range(0, rows, step):
            part = result[:, start : start + step]
            flat = patches[:, start : start + step].reshape(-1, 9 * width)
            part[:] = self.affine(flat, kernel.reshape(-1, width), bias).reshape(part.shape)
        return result

    def norm(self, x: Tensor) -> Tensor:
        """Give each position's channels a mean of zero and a variance of one."""
        x = x - (x @ np.full(x.shape[-1], 1 / x.shape[-1], np.float32))[..., None]
        x /= np.sqrt(np.einsum("...c,...c", x, x) / x.shape[-1] + 1e-5)[..., None]
        return x

    def relu(self, x: Tensor) -> Tensor:
        return np.maximum(x, 0)

    def dropout(self, x: Tensor, share: float) -> Tensor:
        return x

    def take(self, x: Tensor, rows: Tensor) -> Tensor:
        return x[rows]

    def permute(self, x: Tensor, *axes: int) -> Tensor:
        return np.ascontiguousarray(x.transpose(axes))


def softmax(logits: Tensor) -> Tensor:
    """Probabilities along the last axis of a NumPy array."""
    odds = np.exp(logits - logits.max(axis=-1, keepdims=True))
    return odds / odds.sum(axis=-1, keepdims=True)
