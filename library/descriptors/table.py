"""Every descriptor that a protein's atoms allow, in one table."""

import numpy as np

from foldsearch.library.descriptors.main_chain import backbone_descriptors, trace_descriptors
from foldsearch.library.descriptors.side_chains import (
    Columns,
    area_descriptors,
    bridged_cysteines,
    hydrogen_bond_descriptors,
    whole_side_chains,
)
from foldsearch.library.encoder import Encoding
from foldsearch.library.evdtree.environment import (
    DESCRIPTORS,
    DESCRIPTORS_AT,
    Detail,
    Environments,
    residue_types,
)
from foldsearch.library.network import softmax
from foldsearch.library.protein import BACKBONE, HELIX, STRAND, Protein

_KNOWN_AT = np.array([[name in DESCRIPTORS_AT[level] for name in DESCRIPTORS] for level in Detail])


def describe(protein: Protein, estimate: Encoding) -> Environments:
    """Each residue's descriptors. `estimate` stands in for what its atoms can't show."""
    states = softmax(estimate.secondary)
    columns: Columns = {
        "ess": states.argmax(axis=1) + 1.0,
        "helix": 100 * states[:, HELIX],
        "strand": 100 * states[:, STRAND],
        "epac": 100 * estimate.accessibility.clip(0, 1),
    }
    detail = np.full(len(protein), Detail.SEQUENCE, np.uint8)
    bridged = np.zeros(len(protein), bool)
    if protein.atoms is not None:
        detail[np.isfinite(protein.trace[:, 0])] = Detail.TRACE
        columns |= trace_descriptors(protein)
        backbone = np.all([np.isfinite(protein.positions(name)[:, 0]) for name in BACKBONE], axis=0)
        # Hydrogen bonds are with other residues, so a few whole ones tell nothing.
        if backbone.sum() > (detail == Detail.TRACE).sum() / 2:
            detail[backbone] = Detail.BACKBONE
            columns |= backbone_descriptors(protein)
            if (whole := whole_side_chains(protein) & backbone).any():
                detail[whole] = Detail.ATOMS
                columns |= hydrogen_bond_descriptors(protein) | area_descriptors(protein)
                bridged = bridged_cysteines(protein) & whole

    values = np.full((len(protein), len(DESCRIPTORS)), np.nan, np.float32)
    for name, column in columns.items():
        values[:, DESCRIPTORS.index(name)] = column
    values[~_KNOWN_AT[detail]] = np.nan
    return Environments(residue_types(protein.codes, bridged), detail, values)
