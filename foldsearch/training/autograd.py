"""Our networks' layers in PyTorch, and the loop that fits them."""

import logging
from collections import defaultdict
from collections.abc import Callable
from dataclasses import fields, replace
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn import functional

from foldsearch.library.network import Layers, Tensor

_REPORT_EVERY = 100


class TorchLayers(Layers):
    """Makes each weight the first time that a network asks for it."""

    weights: dict[str, Tensor]

    def __init__(self) -> None:
        super().__init__({})
        self.training = True

    def weight(self, name: str, shape: tuple[int, ...], spread: float) -> Tensor:
        if name not in self.weights:
            self.weights[name] = (torch.randn(shape) * spread).requires_grad_()
        return self.weights[name].to(_working_precision())

    def arrays(self) -> dict[str, NDArray[np.float32]]:
        """The weights, rounded so that a bundle can keep them in 16 bits."""
        return {
            name: weight.detach().half().float().numpy() for name, weight in self.weights.items()
        }

    def affine(self, x: Tensor, matrix: Tensor, bias: Tensor) -> Tensor:
        return torch.addmm(bias, x, matrix)

    def convolve(self, image: Tensor, kernel: Tensor, bias: Tensor, dilation: int) -> Tensor:
        return functional.conv2d(
            image.permute(0, 3, 1, 2), kernel.permute(3, 2, 0, 1), bias, 1, dilation, dilation
        ).permute(0, 2, 3, 1)

    def norm(self, x: Tensor) -> Tensor:
        return functional.layer_norm(x, x.shape[-1:])

    def relu(self, x: Tensor) -> Tensor:
        return torch.relu(x)

    def dropout(self, x: Tensor, share: float) -> Tensor:
        if not self.training:
            return x
        # Drawing a number for every element would cost more than the layers themselves.
        masks = (torch.rand(509, x.shape[-1]) > share).to(x.dtype) / (1 - share)
        return x * masks[torch.randint(len(masks), x.shape[:-1])]

    def take(self, x: Tensor, rows: Tensor) -> Tensor:
        return x.index_select(0, torch.as_tensor(rows).reshape(-1)).reshape(*rows.shape, -1)

    def permute(self, x: Tensor, *axes: int) -> Tensor:
        return x.permute(axes).contiguous()


def half_precision() -> torch.autocast:
    """Halves the time on CPUs that multiply 16-bit floats, and would multiply it on others."""
    return torch.autocast("cpu", torch.bfloat16, enabled=torch.cpu._is_avx512_bf16_supported())


def tensor(array: NDArray[Any]) -> Tensor:
    """The array as a tensor, with floats in the precision that the layers will compute in."""
    converted = torch.from_numpy(array)
    return converted.to(_working_precision()) if converted.is_floating_point() else converted


def _working_precision() -> torch.dtype:
    return torch.bfloat16 if torch.is_autocast_enabled("cpu") else torch.float32


def with_tensors(arrays: Any) -> Any:
    """A dataclass of arrays as one of tensors."""
    return replace(arrays, **{f.name: tensor(getattr(arrays, f.name)) for f in fields(arrays)})


def fit(
    net: TorchLayers, losses: Callable[[], dict[str, Tensor]], steps: int, rate: float, decay: float
) -> None:
    """Minimise the sum of the losses, each call of which draws a batch."""
    losses()
    matrices, others = (
        [weight for weight in net.weights.values() if _is_matrix(weight) == wanted]
        for wanted in (True, False)
    )
    optimisers = [
        torch.optim.Muon(matrices, rate, weight_decay=decay, adjust_lr_fn="match_rms_adamw"),
        torch.optim.AdamW(others, rate, betas=(0.9, 0.98), weight_decay=0),
    ]
    recent = defaultdict(list)
    for step in range(1, steps + 1):
        parts = losses()
        torch.stack(list(parts.values())).sum().backward()
        torch.nn.utils.clip_grad_norm_(net.weights.values(), 2.0)
        for optimiser in optimisers:
            optimiser.param_groups[0]["lr"] = rate * min(
                step / 20, 1.25 * (1 - step / (steps + 1)), 1
            )
            optimiser.step()
            optimiser.zero_grad()
        for name, part in parts.items():
            recent[name].append(part.item())
        if step % _REPORT_EVERY == 0:
            means = ", ".join(f"{name} {np.mean(values):.3f}" for name, values in recent.items())
            logging.getLogger(__name__).info("step %d of %d: %s", step, steps, means)
            recent.clear()
    net.training = False


def _is_matrix(weight: Tensor) -> bool:
    return bool(weight.ndim == 2 and min(weight.shape) >= 16)
