"""Features that compare the query's predicted structure with the template's."""

import numpy as np

from foldsearch.features.distances import TALLIES, contact_profile
from foldsearch.features.pairs import AlignedPairs, Features, Values, similarities, squashed
from foldsearch.library.evdtree.environment import Detail
from foldsearch.library.network import softmax
from foldsearch.library.protein import STRAND

_EXPOSED = 25
"""Per cent accessibility."""


def local_structure_features(pairs: AlignedPairs) -> Features:
    """Secondary structure and burial: along the alignment, and in the proteins as wholes."""
    encoding, residues = pairs.query.encoding, pairs.candidates.residues
    states, exposed = softmax(encoding.secondary), 100 * encoding.accessibility > _EXPOSED
    their_exposed = residues.accessibility > _EXPOSED
    ours = np.append(states.mean(axis=0), [exposed.mean(), 1 - exposed.mean()])
    theirs = pairs.template_means(
        np.column_stack(
            [residues.secondary[:, None] == np.arange(3), their_exposed, ~their_exposed]
        )
    )
    return similarities("structure_composition", ours, theirs) | {
        "structure_composition_dot": theirs @ ours,
        "secondary_match": pairs.mean(
            states[pairs.in_query, residues.secondary[pairs.in_templates]]
        ),
        "burial_match": pairs.mean(exposed[pairs.in_query] == their_exposed[pairs.in_templates]),
    }


def distance_map_features(pairs: AlignedPairs) -> Features:
    """How well the template's distances and contacts, along the alignment, fit the query's map."""
    residues, spans, query_map = (
        pairs.candidates.residues,
        pairs.candidates.spans,
        pairs.threader.map,
    )
    strand = residues.secondary == STRAND
    tallies = [
        query_map.tally(alignment, residues.positions[span], strand[span])
        for alignment, span in zip(pairs.alignments, spans, strict=True)
    ]
    sums = dict(zip(TALLIES, np.transpose(tallies), strict=True))
    ours = query_map.contacts[1].sum(axis=1)
    theirs = np.array([contact_profile(residues.positions[span])[1].sum() for span in spans])
    per_residue = 1 / (pairs.scale * (pairs.counts + 20))
    return {
        "map_near": squashed(10 * sums["near_odds"] * per_residue),
        "map_far": squashed(10 * sums["far_odds"] * per_residue),
        "map_contacts": squashed(10 * sums["contact_odds"] * per_residue),
        "map_far_mean": sums["far_odds"] / (sums["far_pairs"] + 100),
        "contact_probability_8": sums["agreed8"] / (sums["contacts8"] + 5),
        "contact_probability_12": sums["agreed12"] / (sums["contacts12"] + 10),
        "contact_precision_12": sums["agreed12"] / (sums["predicted12"] + 10),
        "query_contacts_found": sums["agreed12"] / (ours.sum() / 2 + 10),
        "template_contacts_found": sums["agreed12"] / (theirs / 2 + 10),
        "query_core_aligned": pairs.total(ours[pairs.in_query]) / (ours.sum() + 10),
        "beta_pairing": sums["agreed_bridges"] / (sums["bridges"] + 2),
        "template_solved": pairs.template_means(residues.detail[:, None] > Detail.SEQUENCE)[:, 0],
    }


def contact_number_features(pairs: AlignedPairs) -> Features:
    """Whether aligned residues have like numbers of contacts, and like contact orders."""
    contacts = pairs.threader.map.contacts[:2]
    positions = np.arange(len(pairs.query), dtype=np.float32)
    ours = np.vstack([contacts.sum(2), (contacts * abs(positions - positions[:, None])).sum(2)])
    theirs = np.hstack([contact_profile(template.positions) for template in pairs.candidates])

    def cosine(x: Values, y: Values) -> Values:
        return pairs.total(x * y) / np.sqrt(pairs.total(x * x) * pairs.total(y * y) + 1e-9)

    features = {}
    names = ("contact_number_8", "contact_number_12", "contact_order_8", "contact_order_12")
    for name, x, y in zip(
        names, ours[:, pairs.in_query], theirs[:, pairs.in_templates], strict=True
    ):
        features[f"{name}_cosine"] = cosine(x, y)
        features[f"{name}_correlation"] = cosine(
            x - pairs.mean(x)[pairs.owner], y - pairs.mean(y)[pairs.owner]
        )
    return features
