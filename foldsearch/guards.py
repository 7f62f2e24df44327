"""Corrects the SVM where it is out of its depth: it learnt from real domains, most of which
ESM-2 can read.
"""

import numpy as np

from foldsearch.features.copies import CLOSE, find_copies
from foldsearch.features.flags import Kind, Mask
from foldsearch.features.pairs import AlignedPairs, Values
from foldsearch.features.threader import Threader
from foldsearch.ranking import Calibration, Ranker

_UNPROVEN = 0.3
"""The highest probability for a hit that rests on flagged residues."""
_ENTROPIES = (2.35, 2.55)
"""Of ESM-2's profile, in nats: nine in ten real domains are under the second, and no more than
one in ten shuffled ones.
"""
_DOUBT, _BEYOND_DOUBT = 0.6, np.array([1.0, 1.8])
"""What a decision loses at most, and the decisions over which that fades to nothing. On this
scale the calibration's knots run from 0 to 1, whatever the ranker.
"""
_MATCH_DISCOUNT, _CLOSE_MATCH, _MATCH_KNEE = 5.5, 18.5, 4
"""In bits: what a sequence match loses, and the score past which it grows as a logarithm, as
the SVM's does.
"""


def doubted(decisions: Values, threader: Threader, ranker: Ranker) -> Values:
    """Lowers middling scores, in order, if ESM-2 can make no more of the query than of noise."""
    query, knots = threader.query, ranker.calibration.decisions
    doubt = np.interp(query.entropy, _ENTROPIES, (0, 1))
    # Neither such a query nor one with copies is believed to have fewer look-alikes than usual.
    favour = ranker.background.limits.mean() - ranker.background.of(query.mean_state)
    decisions = decisions - (1 if threader.copies.identity else doubt) * favour.clip(0)
    fading = np.interp(decisions, knots[0] + np.ptp(knots) * _BEYOND_DOUBT, (1, 0))
    return np.asarray(decisions - doubt * fading * _DOUBT * np.ptp(knots))


def held_back(
    decisions: Values, pairs: AlignedPairs, masks: dict[Kind, Mask], calibration: Calibration
) -> Values:
    """Caps the hits that rest on flagged stretches, or on both proteins' being repetitive."""
    sound = ~np.any(list(masks.values()), axis=0)[pairs.in_query]
    unproven = (pairs.mean(sound) < 0.25) | ((pairs.total(sound) < 20) & (pairs.mean(sound) < 0.7))
    # Much the same sequence is the same protein, whatever it looks like.
    same = pairs.query.protein.codes[pairs.in_query] == pairs.template_codes[pairs.in_templates]
    same &= ~(masks[Kind.LOW_COMPLEXITY] | masks[Kind.TAG])[pairs.in_query]
    unproven &= (pairs.total(same) < 20) | (pairs.mean(same) < 0.7)
    if pairs.threader.copies.identity:
        copies = [find_copies(pairs.template_codes[span]) for span in pairs.candidates.spans]
        repetitive = np.array([each.identity > CLOSE for each in copies])
        unproven |= repetitive & (pairs.mean(same) < 0.3)
    ceiling = calibration.decision_at(_UNPROVEN)
    capped = -np.logaddexp(-8 * decisions, -8 * ceiling) / 8 + 1e-4 * decisions  # Still in order.
    return np.where(unproven, capped, decisions)


def vouched_for(decisions: Values, matches: Values, calibration: Calibration) -> Values:
    """Raises the hits that the sequences alone prove. `matches` has their bits, or zero."""
    beyond = matches - _MATCH_DISCOUNT - _CLOSE_MATCH
    bits = (
        _CLOSE_MATCH + beyond.clip(None, 0) + _MATCH_KNEE * np.log1p(beyond.clip(0) / _MATCH_KNEE)
    )
    return np.where(matches > 0, np.maximum(decisions, calibration.from_bits(bits)), decisions)
