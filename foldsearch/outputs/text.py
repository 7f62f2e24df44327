"""Outputs for people at a terminal."""

import textwrap
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from foldsearch.library.protein import Protein
from foldsearch.results import Alignment, Hit, Result

_WIDTH = 60
_LONGEST_DESCRIPTION = 44


def aligned_table(rows: Sequence[Sequence[Any]], left: Sequence[int] = (0,)) -> str:
    """Columns flush right, but for those numbered in `left`."""
    cells = [["".join(c for c in str(cell) if c.isprintable()) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    lines = (
        "  ".join(
            c.ljust(widths[k]) if k in left else c.rjust(widths[k]) for k, c in enumerate(row)
        )
        for row in cells
    )
    return "".join(line.rstrip() + "\n" for line in lines)


def ranges(segments: Iterable[tuple[int, int]]) -> str:
    return ",".join(f"{start}-{end}" for start, end in segments)


def numbered_range(protein: Protein, start: int, end: int) -> str:
    """Positions in the sequence, then the author's numbers where those differ."""
    author = protein.author_range(start, end)
    if author is None or author == (str(start), str(end)):
        return f"{start}-{end}"
    return f"{start}-{end} ({protein.chain}{':' * bool(protein.chain)}{'-'.join(author)})"


def as_table(results: Iterable[Result], *, explain: bool = False) -> Iterator[str]:
    inferred = False
    for number, result in enumerate(results):
        query = result.query
        text = (
            "\n" * (number > 0)
            + f"{query.name} {query.description}".rstrip()
            + f" ({len(query)} residues)\n"
        )
        if len(result.regions) > 1:
            for count, region in enumerate(result.regions, 1):
                text += (
                    f"\nregion {count}: {ranges(region.segments)}\n{_hits(region.hits, explain)}"
                )
        elif result.regions:
            text += _hits(result.hits, explain)
        if result.flags:
            text += (
                "flagged: " + ", ".join(f"{f.start}-{f.end} {f.kind}" for f in result.flags) + "\n"
            )
        inferred |= any(hit.inferred for hit in result.every_hit)
        yield text + (f"{result.note}\n" if result.note else "")
    if inferred:
        yield "~ class inferred from a close match in SCOPe\n"


def as_alignment(hit: Hit) -> str:
    a = hit.alignment
    text = (
        f"{a.query.name} {numbered_range(a.query, a.query_start, a.query_end)} on "
        f"{hit.template} {numbered_range(a.template, a.template_start, a.template_end)}\n"
        f"probability {hit.probability:.2f}, E-value {hit.evalue:.2g}, score {hit.score:.1f}, "
        f"identity {a.identity:.0%} of {len(a.pairs)} pairs\n"
    )
    for block in alignment_blocks(a):
        text += "\n" + "".join(
            f"{name:<10} {start:>5} {row} {end}".rstrip() + "\n" for name, start, row, end in block
        )
    return text


def alignment_blocks(a: Alignment) -> Iterator[list[tuple[str, str, str, str]]]:
    """Lines of a name, a first position, a stretch of columns and a last position."""
    same = "".join(
        "|" if x == y else " " for x, y in zip(a.query_aligned, a.template_aligned, strict=True)
    )
    rows = {
        "confidence": a.confidence_aligned.replace("-", " "),
        "query": a.query_aligned,
        "": same,
        "template": a.template_aligned,
        "secondary": a.secondary_aligned.replace("-", " "),
        "burial": a.burial_aligned.replace("-", " "),
    }
    numbers = dict(zip(("query", "template"), (a.columns + 1).tolist(), strict=True))
    for start in range(0, a.length, _WIDTH):
        span = slice(start, start + _WIDTH)
        shown = {name: [str(n) for n in numbers.get(name, [])[span] if n] or [""] for name in rows}
        yield [(name, shown[name][0], row[span], shown[name][-1]) for name, row in rows.items()]


def _hits(hits: Sequence[Hit], explain: bool) -> str:
    if not hits:
        return "no hit passes the filters\n"
    header = (
        "rank",
        "template",
        "class",
        "description",
        "probability",
        "E-value",
        "score",
        "identity",
        "query",
        "on template",
    )
    rows = [
        (
            rank,
            hit.template,
            "~" * hit.inferred + (hit.sccs or "-"),
            textwrap.shorten(hit.description, _LONGEST_DESCRIPTION, placeholder="...") or "-",
            f"{hit.probability:.2f}",
            f"{hit.evalue:.2g}",
            f"{hit.score:.1f}",
            f"{a.identity:.0%}",
            numbered_range(a.query, a.query_start, a.query_end),
            numbered_range(a.template, a.template_start, a.template_end),
        )
        for rank, (hit, a) in enumerate(((hit, hit.alignment) for hit in hits), 1)
    ]
    text = aligned_table([header, *rows], left=(1, 2, 3, 8, 9))
    if explain:
        features = [
            [name, *(f"{hit.features[name]:.3f}" for hit in hits)] for name in hits[0].features
        ]
        text += "\n" + aligned_table([["feature", *(hit.template for hit in hits)], *features])
    return text
