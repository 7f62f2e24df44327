"""The named values of a hit. JSON, TSV and pandas tables all draw on them."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

from foldsearch.library.protein import Protein
from foldsearch.results import Hit, Result


def _author(protein: Protein, start: int, end: int, side: int) -> str | None:
    numbers = protein.author_range(start, end)
    return numbers and numbers[side]


def _of_alignment(name: str) -> Callable[[Hit], Any]:
    return lambda hit: getattr(hit.alignment, name)


def _of_hit(name: str) -> Callable[[Hit], Any]:
    return lambda hit: getattr(hit, name)


FIELDS: dict[str, Callable[[Hit], Any]] = {
    "query": lambda hit: hit.alignment.query.name,
    **{name: _of_hit(name) for name in ("template", "sccs", "inferred", "description")},
    "probability": lambda hit: round(hit.probability, 4),
    "superfamily_probability": lambda hit: round(hit.superfamily_probability, 4),
    "evalue": lambda hit: float(f"{hit.evalue:.3g}"),
    "score": lambda hit: round(hit.score, 4),
    "identity": lambda hit: round(hit.alignment.identity, 3),
    "query_length": lambda hit: len(hit.alignment.query),
    "template_length": lambda hit: len(hit.alignment.template),
    **{
        f"{side}_{end}": _of_alignment(f"{side}_{end}")
        for side in ("query", "template")
        for end in ("start", "end")
    },
    "query_author_start": lambda h: _author(
        h.alignment.query, h.alignment.query_start, h.alignment.query_end, 0
    ),
    "query_author_end": lambda h: _author(
        h.alignment.query, h.alignment.query_start, h.alignment.query_end, 1
    ),
    "template_chain": lambda hit: hit.alignment.template.chain or None,
    "template_author_start": lambda h: _author(
        h.alignment.template, h.alignment.template_start, h.alignment.template_end, 0
    ),
    "template_author_end": lambda h: _author(
        h.alignment.template, h.alignment.template_start, h.alignment.template_end, 1
    ),
    "query_aligned": _of_alignment("query_aligned"),
    "template_aligned": _of_alignment("template_aligned"),
    "template_secondary": _of_alignment("secondary_aligned"),
    "template_burial": _of_alignment("burial_aligned"),
    "confidence": _of_alignment("confidence_aligned"),
}


def hit_record(hit: Hit, *, explain: bool = False) -> dict[str, Any]:
    record = {name: value(hit) for name, value in FIELDS.items()}
    if explain:
        record["features"] = {name: round(value, 4) for name, value in hit.features.items()}
    return record


def result_record(result: Result, *, explain: bool = False) -> dict[str, Any]:
    record = cache(partial(hit_record, explain=explain))
    return {
        "query": result.query.name,
        "description": result.query.description,
        "length": len(result.query),
        "note": result.note,
        "hits": list(map(record, result.hits)),
        "regions": [
            {
                "start": region.start,
                "end": region.end,
                "segments": region.segments,
                "hits": list(map(record, region.hits)),
            }
            for region in result.regions
        ],
        "secondary": result.secondary,
        "flags": [vars(flag) for flag in result.flags],
    }
