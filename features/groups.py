"""The feature groups by name, and those of them that come straight from our own alignment."""

from collections.abc import Iterable

import numpy as np

from foldsearch.features import sequence_groups, structure_groups
from foldsearch.features.aligner import align
from foldsearch.features.pairs import AlignedPairs, Candidates, FeatureGroup, Features, squashed
from foldsearch.features.threader import Threader
from foldsearch.library.network import softmax
from foldsearch.library.protein import STRAND
from foldsearch.library.vectors import expand

# Folds are alike as wholes, so the alignments that rank them are drawn out past their best part.
_REACH_FURTHER = 1.0
_USUAL_SUPPORT = 0.9
_LONG_GAP = 12


def align_candidates(threader: Threader, candidates: Candidates) -> AlignedPairs:
    """The best local alignment to each, and then again under the query's distance map."""
    alignments, scores, mixture = [], [], threader.bundle.weights.ranking
    residues, spans = candidates.residues, candidates.spans
    for span, (cells, gaps) in zip(spans, threader.scores(residues, mixture, spans), strict=True):
        cells += _REACH_FURTHER
        first_score, first = align(cells, gaps)
        threader.map.add_support(cells, first, residues.positions[span], mixture.map)
        cells -= _USUAL_SUPPORT
        second_score, second = align(cells, gaps)
        alignments.append(second)
        scores.append((first_score, second_score))
    named = dict(zip(("learned", "realigned"), np.transpose(scores), strict=True))
    return AlignedPairs(threader, candidates, alignments, named)


def scan_features(pairs: AlignedPairs) -> Features:
    """The scan's score, and the lengths that any score must be judged by."""
    lengths = np.log(pairs.lengths.clip(20, 600)), np.log(np.clip(len(pairs.query), 20, 600))
    return {
        "scan": squashed(2 * pairs.candidates.scan_scores / pairs.scale),
        "template_length": lengths[0],
        "query_length": np.full(len(pairs.lengths), lengths[1]),
        "length_agreement": -np.abs(lengths[0] - lengths[1]).clip(0, 1.2),
    }


def signature_features(pairs: AlignedPairs) -> Features:
    """How alike ESM-2 finds the two as wholes, with no alignment."""
    return {"signature": pairs.candidates.signature_cosines}


def alignment_features(pairs: AlignedPairs) -> Features:
    """The learned alignment's scores, and how much of each protein it takes in."""
    length = len(pairs.query)
    theirs = expand(pairs.candidates.residues.vectors[pairs.in_templates])
    products = np.einsum("nk,nk->n", pairs.query.encoding.vectors[pairs.in_query], theirs)
    likeness = pairs.total(products)
    return {name: squashed(score / pairs.scale) for name, score in pairs.scores.items()} | {
        "likeness": likeness / (pairs.counts + 5),
        "likeness_overall": likeness / np.sqrt(length * pairs.lengths),
        "likeness_of_best": pairs.total((products - 0.5).clip(0)) / (pairs.counts + 20),
        "query_coverage": pairs.counts / length,
        "template_coverage": pairs.counts / pairs.lengths,
    }


def topology_features(pairs: AlignedPairs) -> Features:
    """What the alignment leaves out. Look-alike folds differ by a few strands or a long insert."""
    steps = np.diff([pairs.in_query, pairs.in_templates], prepend=0).max(axis=0)
    steps[np.diff(pairs.owner, prepend=-1) > 0] = 1
    ours = softmax(pairs.query.encoding.secondary)[:, STRAND]
    theirs = pairs.candidates.residues.secondary == STRAND
    their_total = pairs.template_means(theirs[:, None])[:, 0] * pairs.lengths
    return {
        "gaps": -pairs.total(steps > 1) / (pairs.counts + 20),
        "long_gaps": -np.log1p(pairs.total(steps > _LONG_GAP)),
        "query_strands_aligned": (pairs.total(ours[pairs.in_query]) + 3) / (ours.sum() + 3),
        "template_strands_aligned": (pairs.total(theirs[pairs.in_templates]) + 3)
        / (their_total + 3),
    }


def evdtree_features(pairs: AlignedPairs) -> Features:
    """The odds of the query's residues in the template's environments."""
    environments = pairs.candidates.residues.environments[pairs.in_templates]
    scores = pairs.threader.bundle.trees.letter_scores[
        environments, pairs.query.protein.codes[pairs.in_query]
    ]
    return {
        "evdtree": squashed(pairs.total(scores) / pairs.scale),
        "evdtree_mean": squashed(2 * pairs.total(scores) / (pairs.counts + 30)),
    }


GROUPS: dict[str, FeatureGroup] = {
    "scan": scan_features,
    "signature": signature_features,
    "alignment": alignment_features,
    "topology": topology_features,
    "conservation": sequence_groups.conservation_features,
    "evdtree": evdtree_features,
    "distance map": structure_groups.distance_map_features,
    "local structure": structure_groups.local_structure_features,
    "contact number": structure_groups.contact_number_features,
    "composition": sequence_groups.composition_features,
    "sequence": sequence_groups.sequence_features,
    "sequence-profile": sequence_groups.sequence_profile_features,
    "profile-profile": sequence_groups.profile_profile_features,
    "motifs": sequence_groups.motif_features,
}
DEFAULT_GROUPS = (
    "scan",
    "signature",
    "alignment",
    "topology",
    "conservation",
    "evdtree",
    "distance map",
)
"""The others cost time and add nothing to these, unless the query comes with an alignment."""


def pair_features(pairs: AlignedPairs, groups: Iterable[str]) -> Features:
    return {name: values for group in groups for name, values in GROUPS[group](pairs).items()}
