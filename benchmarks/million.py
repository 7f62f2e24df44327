"""A library of a million templates: its timing on copies, and the prefilter's loss on real ones."""

import time
from dataclasses import replace
from itertools import cycle, islice
from pathlib import Path

import numpy as np
import typer

from benchmarks.speed import held_out, write_fasta
from benchmarks.timing import timed
from foldsearch import Library
from foldsearch.engine import Engine, Options
from foldsearch.library.model import Model
from foldsearch.library.parallel import in_order, usable_cores
from foldsearch.library.protein import Protein
from foldsearch.library.signatures import agreement
from foldsearch.library.store_writer import write_library
from foldsearch.results import CONFIDENT
from foldsearch.shortlist import PASSED, Scanner, highest

MILLION = 10**6
app = typer.Typer(help=__doc__)


@app.command()
def timing(data: Path, library: Path, work: Path, every: int = 90) -> None:
    """Copies of the library's templates under new names. They take 11 GB, and are kept."""
    if not (path := work / "million.h5").exists():
        source = Library(library)
        copies = (
            replace(template, protein=replace(template.protein, name=f"copy{number}"))
            for number, template in enumerate(islice(cycle(source), MILLION))
        )
        write_library(path, copies, source.class_names, source.bundle)
    begun, opened = time.perf_counter(), Library(path)
    print(f"opens in {time.perf_counter() - begun:.2f} s")

    proteins, model = held_out(data)[::every], Model(opened.bundle)
    batch, scanner = write_fasta(work / "few.fasta", proteins), Scanner(opened, model)
    queries = [model.query(protein) for protein in proteins]
    print(f"{len(queries)} queries of {np.mean(list(map(len, queries))):.0f} residues on average")
    for prefilter, option in ((False, "--no-prefilter"), (True, "--prefilter")):
        scanner.shortlist(queries[0], 1, usable_cores(), prefilter=prefilter)
        begun = time.perf_counter()
        list(in_order(lambda q, _, on=prefilter: scanner.shortlist(q, 1, prefilter=on), queries))
        each = (time.perf_counter() - begun) / len(queries)
        whole = timed("query", batch, "--library", path, option)
        print(f"{option}: first stage {each:.3f} s a query; whole command {whole}", flush=True)


@app.command()
def recall(data: Path, library: Path, every: int = 1, cache: Path | None = None) -> None:
    """How many confident top-five hits pass, at the share that passes of a million."""
    opened = Library(library)
    engine = Engine(opened, Model(opened.bundle, cache))
    count = PASSED * len(opened) // MILLION

    def kept(protein: Protein, _: int) -> np.ndarray:
        ranking = engine.rank(query := engine.model.query(protein), Options())
        others = np.flatnonzero(ranking.templates != opened.find(protein.name))[:5]
        confident = ranking.templates[others[ranking.probabilities[others] >= CONFIDENT]]
        return np.isin(confident, highest(agreement(query.signature, *opened.signatures), count))

    found = np.concatenate(list(in_order(kept, held_out(data)[::every])))
    print(f"passing {count} of {len(opened)} keeps {found.mean():.1%} of {len(found)} hits")


if __name__ == "__main__":
    app()
