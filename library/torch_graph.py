"""Runs ESM-2's converted graph in PyTorch, for a GPU.

ONNX Runtime has the graph's 8-bit products only for CPUs. Here they are rounded in the same way.
"""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import onnx
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional


class TorchGraph:
    """Has the two methods of ONNX Runtime's session that we use."""

    def __init__(self, path: Path, device: str) -> None:
        self._graph, self._device = onnx.load(path, load_external_data=False).graph, device
        self._constants = {
            constant.name: torch.tensor(onnx.numpy_helper.to_array(constant), device=device)
            for constant in self._graph.initializer
        }
        self._graph.ClearField("initializer")
        self._steps = [
            (node, {each.name: onnx.helper.get_attribute_value(each) for each in node.attribute})
            for node in self._graph.node
        ]

    def get_inputs(self) -> list[Any]:
        return list(self._graph.input)

    def run(self, _: None, inputs: Mapping[str, NDArray[Any]]) -> list[NDArray[Any]]:
        values = {name: torch.tensor(x, device=self._device) for name, x in inputs.items()}
        values |= self._constants
        for node, attributes in self._steps:
            arguments = (values[name] for name in node.input if name)
            values[node.output[0]] = _OPERATORS[node.op_type](*arguments, **attributes)
        return [values[output.name].cpu().numpy() for output in self._graph.output]


def _rounded_product(x: Tensor, weights: Tensor, scales: Tensor, bias: Tensor) -> Tensor:
    low, high = x.min().clamp(max=0), x.max().clamp(min=0)
    step = (high - low) / 255
    zero = (-low / step).round()
    levels = ((x / step).round() + zero).clamp(0, 255) - zero
    return levels @ weights.float() * (step * scales) + bias


def _rotated(x: Tensor, _: Tensor, cos: Tensor, sin: Tensor, num_heads: int, **__: int) -> Tensor:
    first, second = x.unflatten(2, (num_heads, -1)).chunk(2, dim=3)
    cos, sin = cos[: x.shape[1], None], sin[: x.shape[1], None]
    return torch.cat([first * cos - second * sin, second * cos + first * sin], dim=3).flatten(2)


def _attention(query: Tensor, key: Tensor, value: Tensor, num_heads: int) -> Tensor:
    query, key, value = (
        x.unflatten(2, (num_heads, -1)).transpose(1, 2) for x in (query, key, value)
    )
    return functional.scaled_dot_product_attention(query, key, value).transpose(1, 2).flatten(2)


def _normalised(
    x: Tensor, scale: Tensor, shift: Tensor | None = None, epsilon: float = 1e-5
) -> Tensor:
    return functional.layer_norm(x, scale.shape, scale, shift, epsilon)


_OPERATORS: dict[str, Callable[..., Tensor]] = {
    "Add": torch.add,
    "Concat": lambda *parts, axis: torch.cat(parts, axis),
    "DynamicQuantizeMatMul": _rounded_product,
    "Gather": lambda x, rows, axis=0: x.index_select(axis, rows),
    "Gelu": functional.gelu,
    "LayerNormalization": _normalised,
    "MatMul": torch.matmul,
    "Mul": torch.mul,
    "MultiHeadAttention": _attention,
    "Reshape": lambda x, shape: x.reshape(shape.tolist()),
    "RotaryEmbedding": _rotated,
    "Softmax": lambda x: x.softmax(-1),
    "Squeeze": lambda x, axes: x.squeeze(axes.tolist()),
    "Transpose": lambda x, perm: x.permute(perm),
    "Unsqueeze": lambda x, axis: x.unsqueeze(axis.item()),
}
