"""FOLDpro's features of sequences and profiles. Scores are in nats."""

from collections.abc import Iterable
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from foldsearch.features.aligner import Gaps, align
from foldsearch.features.matrices import substitution_matrix
from foldsearch.features.motifs.matching import Matcher
from foldsearch.features.motifs.substitution import Substitution
from foldsearch.features.pairs import AlignedPairs, Features, similarities, squashed
from foldsearch.library.alphabet import LETTERS, UNKNOWN
from foldsearch.library.bundle import Bundle

_HALF_BIT = np.log(2) / 2
_GAPS = Gaps.uniform(12 * _HALF_BIT, _HALF_BIT)
"""BLAST's."""
_PROFILE_GAPS = Gaps.uniform(3.0, 0.2)
_ONE_HOT = np.eye(len(LETTERS), UNKNOWN, dtype=np.float32)


def composition_features(pairs: AlignedPairs) -> Features:
    """How alike the shares of residues and of dimers are, in the sequences and their families."""
    features: Features = {}
    for name, query, templates in (
        ("sequence", _ONE_HOT[pairs.query.protein.codes], _ONE_HOT[pairs.template_codes]),
        ("family", pairs.query.profile, pairs.template_profiles),
    ):
        dimers = np.array([_dimers(templates[span]) for span in pairs.candidates.spans])
        features |= similarities(
            f"{name}_monomer", query.mean(axis=0), pairs.template_means(templates)
        )
        features |= similarities(f"{name}_dimer", _dimers(query), dimers)
    return features


def conservation_features(pairs: AlignedPairs) -> Features:
    """The odds of the template's letters in the query's profile, along our alignment."""
    log_odds = _letter_odds(pairs.query.profile, pairs)
    aligned = log_odds[pairs.in_query, pairs.template_codes[pairs.in_templates]]
    return {"profile_aligned": squashed(pairs.total(aligned) / pairs.scale)}


def sequence_features(pairs: AlignedPairs) -> Features:
    """BLOSUM62 alignments of the two sequences."""
    rows = (substitution_matrix("BLOSUM62") * np.float32(_HALF_BIT))[pairs.query.protein.codes]
    cells = [rows.take(pairs.template_codes[span], axis=1) for span in pairs.candidates.spans]
    return _local("sequence", pairs, cells, _GAPS) | _global("sequence", pairs, cells, _GAPS)


def sequence_profile_features(pairs: AlignedPairs) -> Features:
    """The query's profile against the template's sequence, and the reverse."""
    spans, codes = pairs.candidates.spans, pairs.query.protein.codes
    query, templates = (
        _letter_odds(profile, pairs) for profile in (pairs.query.profile, pairs.template_profiles)
    )
    forward = (query.take(pairs.template_codes[span], axis=1) for span in spans)
    backward = (templates[span].T.take(codes, axis=0) for span in spans)
    return _local("query_profile", pairs, forward, _GAPS) | _local(
        "template_profile", pairs, backward, _GAPS
    )


def profile_profile_features(pairs: AlignedPairs) -> Features:
    """Profile against profile: by the odds that both emit one residue, and by mutual log-odds."""
    spans, query, templates = pairs.candidates.spans, pairs.query.profile, pairs.template_profiles
    # The shift keeps unrelated columns' mean score below zero, as a local alignment needs.
    coemission = [
        np.log(query / pairs.background @ templates[span].T) - np.float32(0.05) for span in spans
    ]
    ours = np.hstack([query, _log_odds(query, pairs)]) / 2
    theirs = np.hstack([_log_odds(templates, pairs), templates])
    mutual = (ours @ theirs[span].T + np.float32(0.3) for span in spans)
    return (
        _local("coemission", pairs, coemission, _PROFILE_GAPS)
        | _global("coemission", pairs, coemission, _PROFILE_GAPS)
        | _local("log_odds", pairs, mutual, _PROFILE_GAPS)
    )


def motif_features(pairs: AlignedPairs) -> Features:
    """How many of the bundle's DDSM motifs the two share, as a cosine."""
    letters = pairs.candidates.residues.letters.tobytes().decode()
    sequences = [pairs.query.protein.sequence, *(letters[span] for span in pairs.candidates.spans)]
    table = _motif_matcher(pairs.threader.bundle).match(sequences)
    shared, counts = table @ table[[0]].toarray()[0], table.sum(axis=1)
    return {"motif_cosine": np.sqrt(shared[1:] / np.sqrt(counts[0] * counts[1:] + 1))}


@lru_cache(2)
def _motif_matcher(bundle: Bundle) -> Matcher:
    return Substitution().matcher(bundle.motifs)


def _dimers(profile: NDArray[np.float32]) -> NDArray[np.float32]:
    return (profile[:-1].T @ profile[1:]).ravel() / max(1, len(profile) - 1)


def _log_odds(profile: NDArray[np.float32], pairs: AlignedPairs) -> NDArray[np.float32]:
    return np.log(0.9 * profile / pairs.background + 0.1)


def _letter_odds(profile: NDArray[np.float32], pairs: AlignedPairs) -> NDArray[np.float32]:
    """The log-odds with a column for the unknown letter too, which scores zero."""
    return _log_odds(profile, pairs) @ _ONE_HOT.T


def _local(
    name: str, pairs: AlignedPairs, cells: Iterable[NDArray[np.float32]], gaps: Gaps
) -> Features:
    found = [align(each, gaps) for each in cells]
    scores, length = np.array([score for score, _ in found]), len(pairs.query)
    return {
        f"{name}_local": scores / length,
        # Minus the logarithm of Karlin and Altschul's E-value, but for its constant.
        f"{name}_significance": squashed((scores - np.log(length * pairs.lengths)) / 10),
        f"{name}_length": np.array([len(alignment) for _, alignment in found]) / length,
    }


def _global(
    name: str, pairs: AlignedPairs, cells: Iterable[NDArray[np.float32]], gaps: Gaps
) -> Features:
    scores = np.array([align(each, gaps, end_to_end=True)[0] for each in cells])
    return {f"{name}_global": scores / len(pairs.query)}
