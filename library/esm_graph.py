"""Turns published ESM-2 weights into an 8-bit ONNX graph, without PyTorch.

The graph takes `tokens` (T) and, for each layer N, `headsN`: the heads whose maps are wanted.
It gives `states` (T, 2 * width), `logits` (T, vocabulary) and those heads' `attention` (H, T, T).
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import onnx
from numpy.typing import ArrayLike, NDArray
from onnx import TensorProto, helper, numpy_helper

_RUNTIME_DOMAIN = "com.microsoft"
# Seven bits of weight: with eight, sums of products saturate on CPUs that lack VNNI.
_LARGEST_WEIGHT = 63
# ESM-2 was trained with this share of its tokens zeroed, and rescales when none is.
_MASKED_SHARE = 0.15 * 0.8


class _Graph:
    def __init__(self, weights: Mapping[str, NDArray[np.float32]], config: dict[str, Any]) -> None:
        self.weights = weights
        self.epsilon: float = config["layer_norm_eps"]
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[TensorProto] = []

    def constant(self, value: ArrayLike, dtype: type = np.float32) -> str:
        name = f"constant{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.asarray(value, dtype), name))
        return name

    def integers(self, *values: int) -> str:
        return self.constant(values, np.int64)

    def node(self, operator: str, *inputs: str, output: str = "", **attributes: Any) -> str:
        output = output or f"value{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, inputs, [output], **attributes))
        return output

    def fused(self, operator: str, *inputs: str, **attributes: Any) -> str:
        return self.node(operator, *inputs, domain=_RUNTIME_DOMAIN, **attributes)

    def norm(self, x: str, name: str) -> str:
        scale, shift = (self.constant(self.weights[f"{name}.{p}"]) for p in ("weight", "bias"))
        return self.node("LayerNormalization", x, scale, shift, epsilon=self.epsilon)

    def linear(self, x: str, name: str) -> str:
        weight = self.weights[f"{name}.weight"].T
        scale = np.maximum(np.abs(weight).max(axis=0), 1e-12) / _LARGEST_WEIGHT
        rounded = self.constant(np.rint(weight / scale), np.int8)
        bias = self.constant(self.weights[f"{name}.bias"])
        return self.fused("DynamicQuantizeMatMul", x, rounded, self.constant(scale), "", bias)


def build_graph(
    weights: Mapping[str, NDArray[np.float32]], config: dict[str, Any]
) -> onnx.ModelProto:
    """The model whose `config.json` and `model.safetensors` are given."""
    graph = _Graph(weights, config)
    layers, heads = config["num_hidden_layers"], config["num_attention_heads"]
    head_width = config["hidden_size"] // heads
    frequencies = 10000.0 ** (-np.arange(0, head_width, 2) / head_width)
    angles = np.outer(np.arange(config["max_position_embeddings"]), frequencies)
    rotation = graph.integers(0), graph.constant(np.cos(angles)), graph.constant(np.sin(angles))

    embeddings = weights["esm.embeddings.word_embeddings.weight"]
    x = graph.node("Gather", graph.constant(embeddings * (1 - _MASKED_SHARE)), "tokens")
    x = graph.node("Unsqueeze", x, graph.integers(0))
    queries: list[str] = []
    keys: list[str] = []
    outputs = []
    for layer in range(layers):
        name = f"esm.encoder.layer.{layer}"
        normed = graph.norm(x, f"{name}.attention.LayerNorm")
        query, key, value = (
            graph.linear(normed, f"{name}.attention.self.{part}")
            for part in ("query", "key", "value")
        )
        query, key = (
            graph.fused(
                "RotaryEmbedding", part, *rotation, num_heads=heads, rotary_embedding_dim=head_width
            )
            for part in (query, key)
        )
        mixed = graph.fused("MultiHeadAttention", query, key, value, num_heads=heads)
        x = graph.node("Add", x, graph.linear(mixed, f"{name}.attention.output.dense"))
        hidden = graph.linear(graph.norm(x, f"{name}.LayerNorm"), f"{name}.intermediate.dense")
        x = graph.node("Add", x, graph.linear(graph.fused("Gelu", hidden), f"{name}.output.dense"))
        for chosen, part in ((queries, query), (keys, key)):
            by_head = graph.node("Reshape", part, graph.integers(-1, heads, head_width))
            chosen.append(graph.node("Gather", by_head, f"heads{layer}", axis=1))
        outputs.append(x)

    last = graph.norm(x, "esm.encoder.emb_layer_norm_after")
    ones = graph.constant(np.ones(config["hidden_size"]))
    states = [
        graph.node("LayerNormalization", state, ones)
        for state in (outputs[layers * 5 // 6 - 1], last)
    ]
    graph.node("Squeeze", graph.node("Concat", *states, axis=2), graph.integers(0), output="states")

    hidden = graph.fused("Gelu", graph.linear(last, "lm_head.dense"))
    hidden = graph.norm(hidden, "lm_head.layer_norm")
    logits = graph.node("MatMul", hidden, graph.constant(embeddings.T))
    logits = graph.node("Add", logits, graph.constant(weights["lm_head.bias"]))
    graph.node("Squeeze", logits, graph.integers(0), output="logits")

    # Fused attention never stores its maps, so the few that are wanted are computed again.
    query = graph.node("Transpose", graph.node("Concat", *queries, axis=1), perm=[1, 0, 2])
    key = graph.node("Transpose", graph.node("Concat", *keys, axis=1), perm=[1, 2, 0])
    query = graph.node("Mul", query, graph.constant(head_width**-0.5))
    graph.node("Softmax", graph.node("MatMul", query, key), output="attention")

    inputs = ["tokens", *(f"heads{layer}" for layer in range(layers))]
    declare = helper.make_tensor_value_info
    return helper.make_model(
        helper.make_graph(
            graph.nodes,
            "esm2",
            [declare(name, TensorProto.INT64, [name]) for name in inputs],
            [declare(name, TensorProto.FLOAT, None) for name in ("states", "logits", "attention")],
            graph.constants,
        ),
        opset_imports=[helper.make_opsetid("", 17), helper.make_opsetid(_RUNTIME_DOMAIN, 1)],
        ir_version=8,
    )
