"""The scan in PyTorch, for a GPU: a query residue at a time, against all the templates at once."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn import functional

from foldsearch.features.scan import EXTEND, OPEN, SHIFT, Rounded, ScanTemplates

_ROWS_AT_ONCE, _FOLD = 16, 1024
_BARRIER = 1 << 32
"""The cost of a gap that would run from one template into the next."""


def scan_in_torch(query: Rounded, templates: ScanTemplates, device: str) -> NDArray[np.integer]:
    """(T): the scores in the integer steps of the CPU's kernel, and equal to its own."""
    offsets = templates.offsets - templates.offsets[0]
    residues = slice(templates.offsets[0], templates.offsets[-1])
    packed, environments, lengths, weights, constants, table = (
        torch.tensor(array, device=device)
        for array in (
            templates.vectors[residues],
            templates.environments[residues].astype(np.int32),
            np.diff(offsets),
            query.weights.astype(np.float32),
            query.constants,
            query.table.T[query.codes],
        )
    )
    # Sums of such small integers are exact in floats, which a GPU multiplies faster.
    levels = torch.stack([packed & 15, packed >> 4], dim=2).flatten(1).float()
    owner = torch.repeat_interleave(lengths)
    is_first = torch.diff(owner, prepend=owner[:1] - 1) > 0
    travelled = EXTEND * torch.arange(len(owner), device=device) + _BARRIER * owner

    score = down = best = torch.zeros_like(owner)
    for start in range(0, len(weights), _ROWS_AT_ONCE):
        rows = slice(start, start + _ROWS_AT_ONCE)
        cells = (weights[rows] @ levels.T).int() + constants[rows, None]
        for row in (cells + table[rows].index_select(1, environments)) >> SHIFT:
            down = torch.maximum(down - EXTEND, score - OPEN).clamp(min=0)
            score = torch.maximum(score.roll(1).masked_fill(is_first, 0) + row, down)
            across = _running_maximum(score + travelled) - travelled - (OPEN - EXTEND)
            score = torch.maximum(score, across)
            best = torch.maximum(best, score)
    return torch.zeros_like(lengths).scatter_reduce(0, owner, best, "amax").cpu().numpy()


def _running_maximum(values: torch.Tensor) -> torch.Tensor:
    """Folded into rows, since a GPU gives a single row only a few of its threads."""
    rows = functional.pad(values, (0, -len(values) % _FOLD)).view(-1, _FOLD).cummax(1).values
    before = functional.pad(rows[:-1, -1], (1, 0)).cummax(0).values
    return torch.maximum(rows, before[:, None]).flatten()[: len(values)]
