"""Searches a whole protein: divides it into regions that look like domains, and ranks for each."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from foldsearch.engine import Engine, Options, Ranking
from foldsearch.features.flags import Flag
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
from foldsearch.results import CONFIDENT, SHOWN_CONTACT, Hit, Region, Result

O = lambda k, v: type(v)(os.environ.get(k, v))

SHORTEST_QUERY = 15
_CUT = O("CUT", 0.25)
_WORTH_TRIMMING = 30
"""Loose ends that add up to fewer residues than this don't dilute a score."""
_LEFT_OVER = 40
"""What a confident hit must leave uncovered for that to be searched by itself."""


@dataclass(frozen=True)
class Part:
    """Some of a query's residues, ranked as a protein of their own."""

    positions: Positions
    ranking: Ranking


@dataclass(frozen=True)
class Architect:
    """The search for one protein."""

    engine: Engine
    protein: Protein
    options: Options
    threads: int = 1

    def result(self, *, end_to_end: bool = False) -> Result:
        regions, spanning, flags = [], [], []
        secondary = np.full(len(self.protein), -1)
        for part, is_region in self.parts():
            places = range(min(self.options.top, len(part.ranking.templates)))
            hits = [
                self.engine.hit(
                    part.ranking, k, self.protein, part.positions, end_to_end=end_to_end
                )
                for k in places
            ]
            query = part.ranking.threader.query
            secondary[part.positions] = query.encoding.secondary.argmax(axis=1)
            if is_region:
                likely = np.argwhere(np.triu(query.pairs.within(SHOWN_CONTACT), 4) > 0.5)
                regions.append(Region(part.positions, hits, part.positions[likely]))
            else:
                spanning = hits
            flags += self._flags(part)
        states = "".join("HEC-"[state] for state in secondary)
        if not regions:
            note = f"too short: a search needs at least {SHORTEST_QUERY} known residues"
            return Result(self.protein, [], [], [], states, note)
        hits = _best(regions, spanning, self.options.top)
        note = "" if hits[0].probability >= CONFIDENT else "no confident hit"
        return Result(
            self.protein, hits, sorted(regions, key=lambda r: r.start), _joined(flags), states, note
        )

    def parts(self) -> Iterator[tuple[Part, bool]]:
        """Each region; and the whole protein, where it is short enough and not the one region."""
        if (self.protein.codes != UNKNOWN).sum() < SHORTEST_QUERY:
            return
        everything = np.arange(len(self.protein))
        if len(self.protein) > LONGEST_DOMAIN:
            for domain in find_domains(len(self.protein), self._contacts_in, _CUT):
                yield from ((part, True) for part in self._regions_in(domain))
            return
        whole = self._ranked(everything, self._query(everything))
        contacts = whole.ranking.threader.query.pairs.within(CONTACT)
        domains = list(find_domains(len(everything), lambda _: contacts, _CUT))
        if len(domains) == 1:
            regions = self._regions_in(everything, whole)
        else:
            regions = [part for domain in domains for part in self._regions_in(domain)]
        if len(regions) > 1 and self._is_one_domain(whole, regions):
            regions = [whole]
        if regions[0] is not whole:
            yield whole, False
        yield from ((part, True) for part in regions)

    def _regions_in(self, domain: Positions, ranked: Part | None = None) -> list[Part]:
        """A compact part is one region, unless its best hit shows that it holds more."""
        query = ranked.ranking.threader.query if ranked else self._query(domain)
        folded = folded_part(domain, query.pairs.within(CONTACT))
        if len(domain) - len(folded) >= _WORTH_TRIMMING:
            ranked = self._ranked(folded, self._query(folded))
        part = ranked or self._ranked(domain, query)
        if part.ranking.probabilities[0] < 0.9:
            return [part]
        covered, rest = self._divided_by_best_hit(part)
        others = [region for piece in rest for region in self._regions_in(piece)]
        if not any(region.ranking.probabilities[0] >= 0.5 for region in others):
            return [part]
        regions = [self._ranked(covered, self._query(covered)), *others]
        return [part] if self._is_one_domain(part, regions) else regions

    def _divided_by_best_hit(self, part: Part) -> tuple[Positions, list[Positions]]:
        """What the best hit covers, and the long stretches before, inside and after that."""
        aligned = self._aligned(part, 0)
        edges = np.concatenate([[-1], aligned, [len(part.positions)]])
        gaps = [
            np.arange(edges[k] + 1, edges[k + 1])
            for k in np.flatnonzero(np.diff(edges) > _LEFT_OVER)
        ]
        if not gaps or len(aligned) < SHORTEST_DOMAIN:
            return part.positions, []
        return np.delete(part.positions, np.concatenate(gaps)), [
            part.positions[gap] for gap in gaps
        ]

    def _is_one_domain(self, whole: Part, regions: list[Part]) -> bool:
        """Whether one domain of one template takes in all the regions, and scores well for them."""
        bar = min(region.ranking.scores[0] for region in regions) - O("MARGIN", 1.0)
        for place in np.flatnonzero(whole.ranking.scores[:10] >= bar).tolist():
            aligned = whole.positions[self._aligned(whole, place)]
            if all(
                np.isin(region.positions, aligned).mean() > O("COVER", 0.4) for region in regions
            ):
                return True
        return False

    def _aligned(self, part: Part, place: int) -> Positions:
        """The part's residues that a hit aligns to its template's best-covered domain."""
        library = self.engine.library
        template = library.residues[library.span(part.ranking.templates[place])]
        threading = part.ranking.threader.thread(template)
        ours, theirs = threading.pairs.T
        domains = template.domain[theirs]
        return ours[domains == np.bincount(domains).argmax()].astype(np.int64)

    def _query(self, positions: Positions) -> Query:
        part = self.protein if len(positions) == len(self.protein) else self.protein.part(positions)
        return self.engine.model.query(part, self.threads)

    def _contacts_in(self, span: slice) -> NDArray[np.float32]:
        return self._query(np.arange(span.start, span.stop)).pairs.within(CONTACT)

    def _ranked(self, positions: Positions, query: Query) -> Part:
        return Part(
            positions,
            self.engine.rank(query, self.options, self.threads, at_start=positions[0] == 0),
        )

    def _flags(self, part: Part) -> list[Flag]:
        numbers = (part.positions + 1).tolist()
        return [
            replace(f, start=numbers[f.start - 1], end=numbers[f.end - 1])
            for f in part.ranking.flags
        ]


def _best(regions: list[Region], spanning: list[Hit], count: int) -> list[Hit]:
    """The best hits of the regions and of the whole, each region's first among them if they fit."""
    firsts = sorted((region.hits[0] for region in regions), key=lambda hit: -hit.score)
    others = [hit for region in regions for hit in region.hits[1:]] + spanning
    chosen: dict[str, list[Hit]] = {}
    for hit in sorted([*firsts, *others], key=lambda hit: -hit.score):
        same_template = chosen.setdefault(hit.template, [])
        if not any(_overlap(hit.alignment.pairs, other.alignment.pairs) for other in same_template):
            same_template.append(hit)
    leading = {id(hit) for hit in firsts if hit.probability >= 0.5}
    distinct = sorted(
        (hit for hits in chosen.values() for hit in hits),
        key=lambda hit: (id(hit) not in leading, -hit.score),
    )
    return sorted(distinct[:count], key=lambda hit: -hit.score)


def _overlap(first: NDArray[np.int32], second: NDArray[np.int32]) -> bool:
    return len(np.intersect1d(first[:, 0], second[:, 0])) > min(len(first), len(second)) / 2


def _joined(flags: list[Flag]) -> list[Flag]:
    """The whole and its regions flag the same stretches; each is given once."""
    joined: list[Flag] = []
    for flag in sorted(flags, key=lambda flag: (flag.start, -flag.end)):
        if joined and flag.start <= joined[-1].end and flag.kind == joined[-1].kind:
            joined[-1] = replace(joined[-1], end=max(flag.end, joined[-1].end))
        elif not joined or flag.end > joined[-1].end:
            joined.append(flag)
    return joined
