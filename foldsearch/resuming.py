"""Lets an interrupted batch of searches go on where it stopped."""

import hashlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import tee
from pathlib import Path
from typing import Any

from foldsearch.features.flags import Flag, Kind
from foldsearch.journal import journal_for
from foldsearch.library.protein import Protein
from foldsearch.library.store import Library
from foldsearch.results import Alignment, Hit, Region, Result

Batch = Callable[[Iterable[Protein | None]], Iterator[Result | None]]
"""Searches with each protein in order, and gives None for None."""


def resuming(
    batch: Batch, proteins: Iterable[Protein], library: Library, settings: str, output: Path
) -> Iterator[Result]:
    """A result is reused only for the same protein, library and settings."""
    run = hashlib.sha256(f"{library.fingerprint} {settings}".encode()).digest()
    with journal_for(output) as journal:
        ours, theirs = tee((p, journal.get(run + p.digest())) for p in proteins)
        found = batch(None if record else protein for protein, record in theirs)
        for result, (protein, record) in zip(found, ours, strict=True):
            if result is None:
                yield _result(record, protein, library)
            else:
                journal.put(run + protein.digest(), _record(result))
                yield result


def _record(result: Result) -> dict[str, Any]:
    """Less what the query's file and the library hold."""
    distinct = dict.fromkeys([*result.hits, *(h for r in result.regions for h in r.hits)])
    places = {hit: place for place, hit in enumerate(distinct)}

    def with_places(holder: Result | Region) -> dict[str, Any]:
        return vars(holder) | {"hits": [places[hit] for hit in holder.hits]}

    return with_places(result) | {
        "query": result.query.profile,
        "regions": list(map(with_places, result.regions)),
        "flags": list(map(vars, result.flags)),
        "distinct": [
            vars(hit) | {"alignment": vars(hit.alignment) | {"query": None, "template": None}}
            for hit in distinct
        ],
    }


def _result(record: dict[str, Any], query: Protein, library: Library) -> Result:
    query, hits = replace(query, profile=record["query"]), []
    for hit in record.pop("distinct"):
        template = library.protein(library.find(hit["template"]), all_atoms=False)
        alignment = Alignment(**hit["alignment"] | {"query": query, "template": template})
        hits.append(Hit(**hit | {"alignment": alignment}))

    def with_hits(holder: dict[str, Any]) -> dict[str, Any]:
        return holder | {"hits": [hits[place] for place in holder["hits"]]}

    parts: dict[str, Any] = {
        "query": query,
        "regions": [Region(**with_hits(region)) for region in record["regions"]],
        "flags": [Flag(**flag | {"kind": Kind(flag["kind"])}) for flag in record["flags"]],
    }
    return Result(**with_hits(record) | parts)
