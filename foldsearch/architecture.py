"""Puts one query's result together from the hits of its regions."""

from dataclasses import replace

import numpy as np

from foldsearch.engine import Engine, Options
from foldsearch.features.flags import Flag, Kind
from foldsearch.features.letters import MISTAKEN_FOR, is_hard_to_read
from foldsearch.library.domains import segments
from foldsearch.library.errors import FoldsearchError
from foldsearch.library.protein import COIL, Protein
from foldsearch.regions import SHORTEST_QUERY, Divider
from foldsearch.results import CONFIDENT, LIKELY, SHOWN_CONTACT, Hit, Region, Result

_TOO_SHORT = f"too short: a search needs at least {SHORTEST_QUERY} known residues besides any tags"


def search_protein(engine: Engine, protein: Protein, options: Options, threads: int = 1) -> Result:
    engine.scanner.warm_up()
    divider, regions, of_whole = Divider(engine, protein, options, threads), [], []
    tagged = np.delete(np.arange(len(protein)), divider.searched)
    flags = [Flag(Kind.TAG, first + 1, last + 1) for first, last in segments(tagged)]
    secondary = np.full(len(protein), -1)
    secondary[tagged] = COIL
    misread = np.zeros(len(protein), bool)
    for part, is_region in divider.parts():
        ranking, positions, query = part.ranking, part.positions, part.ranking.threader.query
        places = range(min(options.top, len(ranking.templates)))
        hits = [engine.hit(ranking, k, protein, positions) for k in places]
        if is_region:
            contacts = np.argwhere(np.triu(query.pairs.within(SHOWN_CONTACT), 4) > 0.5)
            regions.append(Region(positions, hits, positions[contacts]))
        else:
            of_whole = hits
        if is_hard_to_read(query) and _matches_a_structure(hits[0]):
            misread[hits[0].alignment.pairs[:, 0]] = True
        secondary[positions] = query.encoding.secondary.argmax(axis=1)
        numbers = [0, *(positions + 1).tolist()]
        flags += [replace(f, start=numbers[f.start], end=numbers[f.end]) for f in ranking.flags]

    flags = [
        f for f in flags if f.kind not in MISTAKEN_FOR or misread[f.start - 1 : f.end].mean() < 0.5
    ]
    hits = _best(regions, of_whole, options.top)
    if not hits:
        note = _TOO_SHORT
    else:
        note = "" if hits[0].probability >= CONFIDENT else "no confident hit"
    regions.sort(key=lambda region: region.start)
    return Result(
        protein, hits, regions, _joined(flags), "".join("HEC-"[s] for s in secondary), note
    )


def align_protein(
    engine: Engine, protein: Protein, threads: int = 1, *, end_to_end: bool = False
) -> Hit:
    """The hit on an engine's one template: the whole protein's, unless a region's says as much."""
    divider, found = Divider(engine, protein, Options(top=1), threads), None
    for part, _ in divider.parts():
        hit = engine.hit(part.ranking, 0, protein, part.positions, end_to_end=end_to_end)
        if end_to_end and len(part.positions) == len(divider.searched):
            return hit
        if found is None or (
            hit.score > found.score and _right_pairs(hit) > 0.9 * _right_pairs(found)
        ):
            found = hit
    if found is None:
        raise FoldsearchError(f"{protein.name}: {_TOO_SHORT}")
    return found


def _matches_a_structure(hit: Hit) -> bool:
    return hit.features["letter_match"] > 0 and hit.alignment.template.atoms is not None


def _right_pairs(hit: Hit) -> float:
    return hit.probability * float(hit.alignment.confidence.sum())


def _best(regions: list[Region], of_whole: list[Hit], count: int) -> list[Hit]:
    """The best hits of the regions and of the whole, with each region's first if it is likely."""
    by_template: dict[str, list[Hit]] = {}
    for hit in sorted(
        [*(h for r in regions for h in r.hits), *of_whole], key=lambda hit: -hit.score
    ):
        kept = by_template.setdefault(hit.template, [])
        if not any(hit.repeats(other) for other in kept):
            kept.append(hit)
    firsts = [region.hits[0] for region in regions if region.hits[0].probability >= LIKELY]
    distinct = [hit for hits in by_template.values() for hit in hits]
    distinct.sort(key=lambda hit: (not any(map(hit.repeats, firsts)), -hit.score))
    return sorted(distinct[:count], key=lambda hit: -hit.score)


def _joined(flags: list[Flag]) -> list[Flag]:
    """The whole and its regions flag the same stretches; each is given once."""
    joined: list[Flag] = []
    for flag in sorted(flags, key=lambda flag: (flag.start, -flag.end)):
        if joined and flag.start <= joined[-1].end and flag.kind == joined[-1].kind:
            joined[-1] = replace(joined[-1], end=max(flag.end, joined[-1].end))
        elif not joined or flag.end > joined[-1].end:
            joined.append(flag)
    return joined
