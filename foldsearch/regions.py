"""Divides a query into regions, by its predicted contacts and by what its parts find."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from foldsearch.engine import Engine, Options, Ranking
from foldsearch.features.copies import CLOSE, Copies, find_copies
from foldsearch.features.tags import untagged
from foldsearch.library.alphabet import UNKNOWN
from foldsearch.library.domains import (
    CONTACT,
    LONGEST_DOMAIN,
    SHORTEST_DOMAIN,
    Positions,
    find_domains,
    folded_part,
)
from foldsearch.library.model import Query
from foldsearch.library.protein import Protein
from foldsearch.results import CONFIDENT, LIKELY

SHORTEST_QUERY = 15
_WEAKEST_CUT = 0.28
_LEFT_OVER = 35
"""Fewer residues than this, beside a hit or a folded part, neither dilute it nor hold a domain."""
_FLANK = 10
"""The least that a domain has on each side of one inserted in it."""


@dataclass(frozen=True, eq=False)
class Part:
    """Some of a query's residues, ranked as a protein of their own."""

    positions: Positions
    ranking: Ranking
    engine: Engine

    @property
    def score(self) -> float:
        return float(self.ranking.scores[0])

    @property
    def probability(self) -> float:
        return float(self.ranking.probabilities[0])

    @cached_property
    def best_match(self) -> tuple[Positions, float]:
        return self.match(0)

    @cached_property
    def folded(self) -> Positions:
        return folded_part(self.positions, self.ranking.threader.query.pairs.within(CONTACT))

    @property
    def is_folded(self) -> bool:
        flagged = sum(flag.end - flag.start + 1 for flag in self.ranking.flags)
        return len(self.positions) - flagged >= max(2 * SHORTEST_DOMAIN, flagged)

    @property
    def fills_a_domain(self) -> bool:
        return self.best_match[1] > 0.75

    @property
    def is_complete(self) -> bool:
        return self.probability >= CONFIDENT and self.fills_a_domain

    def may_continue_in(self, other: "Part") -> bool:
        """Two that find the same templates, and each fill a domain of them, are repeats."""
        shared = np.isin(self.ranking.templates[:5], other.ranking.templates[:20]).any()
        return bool(shared) and not (self.fills_a_domain and other.fills_a_domain)

    def match(self, place: int) -> tuple[Positions, float]:
        """The residues that a hit aligns to one domain of its template, and that domain's share."""
        template = self.engine.library.residues_of(self.ranking.templates[place])
        threading = self.ranking.threading(place, template)
        ours, theirs = threading.pairs[
            threading.confidence >= min(0.1, threading.confidence.max())
        ].T
        counts = np.bincount(template.domain[theirs])
        aligned = self.positions[ours[template.domain[theirs] == counts.argmax()]]
        return aligned, counts.max() / (template.domain == counts.argmax()).sum()

    def spans(self, pieces: Sequence[Positions], at_least: float) -> bool:
        """Whether a hit with at least this score takes in all the pieces."""
        places = np.flatnonzero(self.ranking.scores[:5] >= at_least).tolist()
        matches = (self.match(place)[0] for place in places)
        return any(
            all(np.isin(piece, aligned).mean() > 0.4 for piece in pieces) for aligned in matches
        )


@dataclass(frozen=True)
class Divider:
    """Each part is read by ESM-2 again, alone, as the domains that we trained on were."""

    engine: Engine
    protein: Protein
    options: Options
    threads: int = 1

    @cached_property
    def searched(self) -> Positions:
        return np.array(untagged(self.protein.sequence), np.int64)

    def parts(self) -> Iterator[tuple[Part, bool]]:
        """Each region, with True; first the whole with False, unless it is the one region or
        longer than any domain.
        """
        everything = self.searched
        if (self.protein.codes[everything] != UNKNOWN).sum() < SHORTEST_QUERY:
            return
        if len(everything) > LONGEST_DOMAIN:
            domains = find_domains(
                len(everything), lambda s: self._stretch_contacts(everything[s]), _WEAKEST_CUT
            )
            parts = (self._ranked(everything[domain]) for domain in domains)
            regions = self._merged(region for part in parts for region in self._regions(part))
        else:
            whole = self._ranked(everything)
            found = self._regions(whole)
            if found != [whole]:
                yield whole, False
            regions = (region for region in found)
        yield from ((region, True) for region in regions)

    def _regions(self, part: Part) -> list[Part]:
        regions = self._rejoined(list(self._merged(self._divided(part), part)), part)
        if len(regions) > 1:
            # A domain that was cut in two has a hit that takes in both halves, and fits as well.
            is_one = part.spans([r.positions for r in regions], min(r.score for r in regions) - 1)
            return [part] if is_one else regions
        # A hit on a fragment is no reason to call that fragment the domain.
        (core,) = regions
        is_domain = (
            core is part or core.is_complete or np.isin(part.folded, core.positions).mean() > 0.9
        )
        return [core] if is_domain and core.score > part.score - 1 else [part]

    def _divided(self, part: Part) -> list[Part]:
        """Between copies of a domain; or else around a hit that is a whole domain; or else by
        contacts; or else around any core.
        """
        has_hit = part.probability >= LIKELY and len(part.best_match[0]) >= SHORTEST_DOMAIN
        rest = _left_over(part.positions, part.best_match[0] if has_hit else part.folded)
        if rest or not part.is_complete:
            copies = self._cut_at(part.ranking.threader.copies, part.positions)
            if len(copies) > 1:
                return [region for copy in copies for region in self._regions(self._ranked(copy))]
        if not part.is_complete:
            contacts = _contacts(part.ranking.threader.query)
            domains = list(find_domains(len(contacts), lambda _: contacts, _WEAKEST_CUT))
            if len(domains) > 1:
                return [r for d in domains for r in self._regions(self._ranked(part.positions[d]))]
        if not rest:
            return [part]
        pieces = [np.setdiff1d(part.positions, np.concatenate(rest))]
        pieces += [piece for piece in rest if len(piece) >= _LEFT_OVER]
        core, *others = (self._regions(self._ranked(piece)) for piece in pieces)
        kept = (r for regions in others for r in regions if r.probability >= LIKELY or r.is_folded)
        return sorted([*core, *kept], key=lambda region: region.positions[0])

    def _cut_at(self, copies: Copies, positions: Positions) -> list[Positions]:
        """Cuts before each further copy of a domain. The repeats within one domain stay whole."""
        if copies.identity > CLOSE and len(copies.first) >= SHORTEST_DOMAIN:
            first = self._ranked(positions[copies.first])
            if first.probability >= LIKELY and first.fills_a_domain:
                return np.split(positions, copies.later_starts)
        return [positions]

    def _stretch_contacts(self, positions: Positions) -> NDArray[np.float32]:
        contacts = np.zeros((len(positions), len(positions)), np.float32)
        for copy in self._cut_at(find_copies(self.protein.codes[positions]), positions):
            contacts[np.ix_(*[copy - positions[0]] * 2)] = _contacts(self._query(copy))
        return contacts

    def _merged(self, regions: Iterable[Part], whole: Part | None = None) -> Iterator[Part]:
        """Joins each two pieces in turn that find different parts of the same templates."""
        piece = None
        for region in regions:
            if region.is_complete or region.probability < LIKELY:
                # Only part of a domain waits for its other part beyond another domain.
                if piece and piece.fills_a_domain and region.is_complete:
                    yield piece
                    piece = None
                yield region
                continue
            if piece and piece.may_continue_in(region):
                both = np.union1d(piece.positions, region.positions)
                if np.ptp(both) < LONGEST_DOMAIN:
                    joined = (
                        whole if whole and len(both) == len(whole.positions) else self._ranked(both)
                    )
                    if joined.spans(
                        [piece.positions, region.positions], max(piece.score, region.score) - 1
                    ):
                        piece = joined
                        continue
            yield from filter(None, [piece])
            piece = region
        yield from filter(None, [piece])

    def _rejoined(self, regions: list[Part], whole: Part) -> list[Part]:
        """ESM-2 can't read a domain with another inserted in it, until that one is taken out."""
        for guest in sorted(regions, key=lambda region: -region.score):
            if guest not in regions or guest.probability < LIKELY:
                continue
            left, right = (self._flank(guest, regions, whole, side) for side in (-1, 1))
            if min(len(left), len(right)) >= _FLANK and len(left) + len(right) >= _LEFT_OVER:
                host = self._ranked(np.concatenate([left, right]))
                halves = [r for r in regions if np.isin(r.positions, host.positions).any()]
                best = max((half.score for half in halves), default=0)
                if host.probability >= LIKELY and host.spans(
                    [left, right], max(best, host.score - 2)
                ):
                    regions = [region for region in regions if region not in halves] + [host]
        return regions

    @staticmethod
    def _flank(guest: Part, regions: list[Part], whole: Part, side: int) -> Positions:
        """What lies on one side of a region, up to the next one that is a domain in itself."""
        edge = guest.positions[0 if side < 0 else -1]
        beyond = whole.positions[side * (whole.positions - edge) > 0][::side]
        barriers = [r.positions for r in regions if r.is_complete]
        blocked = np.isin(beyond, np.concatenate([guest.positions, *barriers]))
        return np.sort(beyond[: np.append(blocked, True).argmax()])

    def _query(self, positions: Positions) -> Query:
        part = self.protein if len(positions) == len(self.protein) else self.protein.part(positions)
        return self.engine.model.query(part, self.threads)

    def _ranked(self, positions: Positions) -> Part:
        ranking = self.engine.rank(
            self._query(positions), self.options, self.threads, at_start=positions[0] == 0
        )
        return Part(positions, ranking, self.engine)


def _left_over(positions: Positions, core: Positions) -> list[Positions]:
    """The stretches before, inside and after the core that are long enough to matter."""
    edges = [-1, *np.searchsorted(positions, core), len(positions)]
    before, *inside, after = (positions[a + 1 : b] for a, b in pairwise(edges))
    outer = [before, after] if len(before) + len(after) >= _LEFT_OVER else []
    return [p for p in outer if len(p) >= _FLANK] + [p for p in inside if len(p) >= _LEFT_OVER]


def _contacts(query: Query) -> NDArray[np.float32]:
    """Squared, or the small chance that any two residues have would add up to hide a cut."""
    return query.pairs.within(CONTACT) ** 2
