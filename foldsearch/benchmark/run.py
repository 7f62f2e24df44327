"""`foldsearch benchmark`: runs the search or reads another tool's, and reports the measures."""

import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from foldsearch.api import open_library
from foldsearch.benchmark import trust
from foldsearch.benchmark.listings import our_listings, read_listings
from foldsearch.benchmark.measures import (
    Judge,
    Judged,
    Listing,
    Sample,
    advantage,
    sensitivity,
    top,
)
from foldsearch.catalogue import locate
from foldsearch.engine import Engine, Options
from foldsearch.indexing import build
from foldsearch.library.bundle import Bundle, fingerprint
from foldsearch.library.errors import FoldsearchError
from foldsearch.library.formats import table
from foldsearch.library.formats.files import is_hdf5, naming, read_file
from foldsearch.library.formats.labels import read_codes
from foldsearch.library.inputs import read_templates
from foldsearch.library.labels import labelled
from foldsearch.library.model import Model
from foldsearch.library.protein import Protein
from foldsearch.library.store import Library
from foldsearch.outputs.text import aligned_table


@dataclass(frozen=True)
class Benchmark:
    """The fields are the command's arguments."""

    templates: str
    queries: Path | None = None
    labels: Path | None = None
    hits: Path | None = None
    peers: Sequence[Path] = ()
    plots: Path | None = None
    study_features: bool = False
    cross_validate: bool = False
    options: Options = field(default_factory=lambda: Options(top=1000))
    cache: Path | None = None
    threads: int | None = None

    def report(self) -> Iterator[str]:
        path = locate(self.templates)
        library = open_library(path) if is_hdf5(path) else None
        templates = _sequences_of(library) if library else read_templates([path])
        given = read_codes(self.labels) if self.labels else {}
        templates, _ = labelled(templates, given)
        codes = {template.name: template.sccs for template in templates if template.sccs}
        judge = Judge(codes)
        if not len(judge):
            raise FoldsearchError(f"{self.templates}: no template has a class code: give --labels")
        queries, _ = labelled(
            read_templates([self.queries]) if self.queries else templates, given | codes
        )
        queries = [query for query in queries if judge.is_complete(query.sccs)]
        if not queries:
            raise FoldsearchError(
                f"{self.queries}: no query has a template's name or a class code: give --labels"
            )
        peers = {peer.name: _read_peer(peer, judge.levels) for peer in self.peers}

        yield f"{len(queries):,} queries against {len(judge):,} labelled templates"
        yield (
            f" and {len(templates) - len(judge):,} others\n"
            if len(judge) < len(templates)
            else "\n"
        )
        if self.hits:
            listings = self._their_listings(queries, self.hits)
        else:
            bundle = library.bundle if library else Bundle.load()
            seen = np.isin(
                np.array([fingerprint(q.sequence) for q in queries], np.uint64), bundle.seen
            )
            yield f"{seen.sum():,} of the queries were in the model's training set\n"
            listings = self._our_listings(queries, templates, library, Model(bundle, self.cache))
        judged = [
            judge.judge(listing, query.sccs)
            for listing, query in zip(listings, queries, strict=True)
        ]
        yield "\n" + measures_table(judged, judge.levels)
        for name, peer in peers.items():
            yield f"\nSensitivity, less that of {name}\n" + _advantages(judged, judge.levels, peer)
        yield from self._studies(judged, judge)

    def _studies(self, judged: list[Judged], judge: Judge) -> Iterator[str]:
        yield "\n" + trust.evalue_report(judged)
        if not self.hits:
            yield "\n" + trust.probability_report(judged)
        if self.plots:
            with naming(str(self.plots)):
                self.plots.mkdir(parents=True, exist_ok=True)
            trust.draw_plots(judged, judge.levels, self.plots)
        if self.study_features or self.cross_validate:
            from foldsearch.benchmark import features  # Needs scikit-learn.

            if self.study_features:
                yield "\n" + features.information_gains(judged)
            if self.cross_validate:
                yield "\nWith SVMs fitted on this set, by ten-fold cross-validation\n"
                yield measures_table(features.cross_validated(judged), judge.levels)

    def _their_listings(self, queries: list[Protein], hits: Path) -> list[Listing]:
        found = read_listings(hits)
        if found.keys().isdisjoint(query.name for query in queries):
            raise FoldsearchError(f"{hits}: its first column names none of the queries")
        return [found.get(q.name) or Listing(q.name, [], np.empty(0), np.empty(0)) for q in queries]

    def _our_listings(
        self,
        queries: list[Protein],
        templates: list[Protein],
        library: Library | None,
        model: Model,
    ) -> list[Listing]:
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            if library is None:
                build(
                    path := Path(folder) / "library.h5", templates, model, {}, threads=self.threads
                )
                library = Library(path)
            if not self.queries:
                queries = [Protein(query.name, query.sequence) for query in queries]
            return list(
                our_listings(
                    queries, Engine(library, model), list(library.names), self.options, self.threads
                )
            )


def measures_table(judged: Sequence[Judged], levels: Sequence[str]) -> str:
    """Finest level first. Intervals are the middle 95% of a bootstrap over folds."""
    rows, intervals = [], []
    for level, name in reversed(list(enumerate(levels, 1))):
        first, five, found = (
            top(judged, level, 1),
            top(judged, level, 5),
            sensitivity(judged, level),
        )
        shown: list[tuple[Sample, bool, int]] = [
            (first, False, 1),
            (five, False, 1),
            (found, False, 3),
            (found, True, 3),
        ]
        rows.append(
            [name, len(first.values), *(_number(s.mean(by_fold=b), d) for s, b, d in shown)]
        )
        intervals.append(
            [name, *("-".join(_number(x, d) for x in s.interval(by_fold=b)) for s, b, d in shown)]
        )
    header = ("top1", "top5", "sensitivity", "by_fold")
    return (
        aligned_table([("level", "queries", *header), *rows])
        + "\n"
        + aligned_table(
            [("95% over folds", *header), *(["of " + row[0], *row[1:]] for row in intervals)]
        )
    )


def _advantages(
    judged: Sequence[Judged], levels: Sequence[str], peer: dict[str, dict[str, float]]
) -> str:
    rows = []
    for level, name in reversed(list(enumerate(levels, 1))):
        lead = advantage(judged, level, peer[name])
        row = [f"at {name}", len(lead.values)]
        for by_fold in (False, True):
            row += [
                f"{lead.mean(by_fold=by_fold):+.3f}",
                "{:+.3f} to {:+.3f}".format(*lead.interval(by_fold=by_fold)),
            ]
        rows.append(row)
    return aligned_table([("", "queries", "mean", "95%", "by_fold", "95%"), *rows])


def _read_peer(path: Path, levels: Sequence[str]) -> dict[str, dict[str, float]]:
    """A table of each query's sensitivity, with a column named after each level."""
    file = read_file(path)
    try:
        header, *rows = (row for _, row in table.rows(file))
        return {
            level: {row[0]: float(row[header.index(level)]) for row in rows} for level in levels
        }
    except (ValueError, IndexError):
        raise file.error(
            f"not a table with the columns query, {', '.join(reversed(levels))}"
        ) from None


def _sequences_of(library: Library) -> list[Protein]:
    letters = library.residues.letters
    return [
        Protein(name, letters[library.span(index)].tobytes().decode(), sccs=code)
        for index, (name, code) in enumerate(zip(library.names, library.codes, strict=True))
    ]


def _number(value: float, digits: int) -> str:
    return "-" if np.isnan(value) else f"{value:.{digits}f}"
