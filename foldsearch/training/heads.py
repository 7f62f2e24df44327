"""Chooses the few attention heads that say most about distances."""

from collections.abc import Sequence

import numpy as np

from foldsearch.library.esm import Head, LanguageModel
from foldsearch.library.parallel import usable_cores
from foldsearch.library.protein import Protein

_PAIRS_A_PROTEIN = 2500
_SEPARATIONS = np.array([4, 5, 6, 8, 12, 16, 24, 32, 48, 64, 96])
_CONTACT_DISTANCES = np.array([6.0, 8.0, 12.0, 16.0])


def choose_heads(
    model: LanguageModel,
    proteins: Sequence[Protein],
    candidates: Sequence[Head],
    count: int,
    rng: np.random.Generator,
) -> list[Head]:
    """Forward selection, by least squares on contacts, beyond what sequence separation tells."""
    candidates = sorted(candidates)
    rows = []
    for protein in proteins:
        first, second = np.triu_indices(len(protein), 3)
        distance = np.linalg.norm(protein.trace[first] - protein.trace[second], axis=1)
        pick = rng.choice(np.flatnonzero(np.isfinite(distance)), _PAIRS_A_PROTEIN)
        first, second = first[pick], second[pick]
        maps = (
            model.read(protein.sequence, candidates, threads=usable_cores())
            .attention[:, first, second]
            .T
        )
        band = np.eye(len(_SEPARATIONS) + 1)[np.digitize(second - first, _SEPARATIONS)]
        contacts = distance[pick, None] < _CONTACT_DISTANCES
        rows.append(np.hstack([maps / 48, band, contacts], dtype=np.float32))
    table = np.vstack(rows)
    products = (table.T @ table).astype(np.float64)
    targets = slice(-len(_CONTACT_DISTANCES), None)

    def regress_out(column: int) -> None:
        products[:] -= np.outer(products[column], products[column]) / (products[column, column] + 1)

    for column in range(len(candidates), len(products) - len(_CONTACT_DISTANCES)):
        regress_out(column)
    chosen: list[int] = []
    for _ in range(count):
        explained = products[: len(candidates), targets] ** 2 / products.diagonal()[targets]
        gain = explained.sum(axis=1) / (products.diagonal()[: len(candidates)] + 1)
        gain[chosen] = -1
        chosen.append(int(gain.argmax()))
        regress_out(chosen[-1])
    return sorted(candidates[column] for column in chosen)
