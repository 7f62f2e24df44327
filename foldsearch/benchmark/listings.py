"""Where ranked hits come from: our own search, or another tool's table."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from foldsearch.benchmark.measures import Listing
from foldsearch.engine import Engine, Options, Ranking
from foldsearch.library.formats.files import StrPath, read_file
from foldsearch.library.parallel import in_order
from foldsearch.library.protein import Protein
from foldsearch.progress import progress
from foldsearch.regions import Divider

_M8_COLUMNS = 12


def our_listings(
    queries: Sequence[Protein],
    engine: Engine,
    names: Sequence[str],
    options: Options,
    threads: int | None,
) -> Iterator[Listing]:
    """What `query --format m8` would list, without the time that its alignments take."""

    def listing(protein: Protein, threads: int) -> Listing:
        rankings = [part.ranking for part, _ in Divider(engine, protein, options, threads).parts()]
        return _listing(protein.name, rankings, names, options.top)

    return iter(progress(in_order(listing, queries, threads), "searching", "queries", len(queries)))


def _listing(query: str, rankings: Sequence[Ranking], names: Sequence[str], top: int) -> Listing:
    if not rankings:
        return Listing(query, [], np.empty(0), np.empty(0), np.empty(0), np.empty(0))
    order = np.argsort(
        -np.concatenate([ranking.scores[:top] for ranking in rankings]), kind="stable"
    )

    def merged(column: str) -> NDArray[Any]:
        return np.concatenate([getattr(ranking, column)[:top] for ranking in rankings])[order]

    features = {
        name: np.concatenate([r.features[name][:top] for r in rankings], dtype=np.float32)[order]
        for name in rankings[0].features
    }
    templates = [names[index] for index in merged("templates").tolist()]
    return Listing(
        query,
        templates,
        merged("scores"),
        merged("evalues"),
        merged("probabilities"),
        merged("superfamily_probabilities"),
        features,
    )


def read_listings(path: StrPath) -> dict[str, Listing]:
    """BLAST's twelve columns, or only a query and a template; each query's best hit first."""
    file = read_file(path)
    rows: dict[str, list[tuple[str, float, float]]] = defaultdict(list)
    for number, line in enumerate(file.text().splitlines(), 1):
        if not (cells := line.split()) or line.startswith("#"):
            continue
        try:
            rank = len(rows[cells[0]])
            evalue, score = map(float, cells[10:12]) if len(cells) >= _M8_COLUMNS else (rank, -rank)
            rows[cells[0]].append((cells[1], score, evalue))
        except (ValueError, IndexError):
            if number > 1:  # The first may be a header.
                raise file.error(f"line {number} is not in BLAST's tabular format") from None
    return {
        query: Listing(
            query, [hit[0] for hit in hits], *np.array([hit[1:] for hit in hits], float).T
        )
        for query, hits in rows.items()
        if hits
    }
