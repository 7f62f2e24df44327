"""The speed of searching and indexing: beside peers, beside the hardware, and as inputs grow."""

import sys
import tempfile
import time
import timeit
from collections.abc import Sequence
from pathlib import Path
from statistics import median
from unittest.mock import patch

import numpy as np
import typer
from threadpoolctl import threadpool_limits

from benchmarks.hhsuite import hhsearch_batch, make_database
from benchmarks.timing import cost, timed
from foldsearch import Library, Protein, index
from foldsearch.library.esm import LanguageModel
from foldsearch.library.formats.files import stem, walk
from foldsearch.library.inputs import read_proteins
from foldsearch.library.model import Model
from foldsearch.library.parallel import usable_cores
from foldsearch.library.store_writer import write_library
from foldsearch.shortlist import Scanner

app = typer.Typer(help=__doc__)


def record(protein: Protein) -> str:
    return f">{protein.name}\n{protein.sequence}\n"


def write_fasta(path: Path, proteins: Sequence[Protein]) -> Path:
    path.write_text("".join(map(record, proteins)))
    return path


def held_out(data: Path) -> list[Protein]:
    return list(read_proteins(data / "scope40" / "queries-test.fasta"))


def unpack_structures(archive: Path, every: int, folder: Path) -> Path:
    folder.mkdir()
    for number, (name, read) in enumerate(walk(archive, (".pdb",))):
        if number % every == 0:
            (folder / f"{stem(name)}.pdb").write_text(read().text())
    return folder


@app.command()
def peers(data: Path, library: Path, work: Path, every: int = 9) -> None:
    """A batch against SCOPe40, start-up included. Each peer's database is made beforehand."""
    everything, cores = data / "scope40" / "sequences.fasta", usable_cores()
    database = make_database(
        work / "hhsuite" / "scope40", {p.name: record(p) for p in read_proteins(everything)}
    )
    batch = write_fasta(work / "batch.fasta", queries := held_out(data)[::every])
    print(f"{len(queries)} queries of {np.mean(list(map(len, queries))):.0f} residues on average")
    timed("query", write_fasta(work / "one.fasta", queries[:1]), "--library", library)

    start = time.perf_counter()
    hhsearch_batch({query.name: record(query) for query in queries}, database, work / "batch")
    print(f"hhsearch_omp: {(theirs := time.perf_counter() - start):.2f} s", flush=True)
    with tempfile.TemporaryDirectory() as folder:
        cost("mmseqs", "createdb", everything, target := Path(folder, "target"))
        mmseqs = ("easy-search", batch, target, f"{folder}/hits", folder, "-s", 7.5)
        ours = ("query", batch, "--library", library)
        for name, taken in {
            "foldsearch": timed(*ours),
            "foldsearch --top 1000": timed(*ours, "--top", 1000, "--format", "m8"),
            "ssearch36": cost("ssearch36", "-m", 8, "-T", cores, batch, everything),
            "mmseqs -s 7.5": cost("mmseqs", *mmseqs, "--threads", cores),
        }.items():
            print(f"{name}: {taken}; {theirs / taken.seconds:.1f} times as fast")


@app.command()
def scan(data: Path, library: Path) -> None:
    """Cells of the scan beside a float32 matrix product, on one core."""
    opened, square = Library(library), np.ones((3000, 3000), np.float32)
    scanner = Scanner(opened, model := Model(opened.bundle))
    queries = [model.query(protein) for protein in held_out(data)[::90]]
    with threadpool_limits(1):
        product, scans = (
            min(timeit.repeat(work, number=1, repeat=3))
            for work in (
                lambda: square @ square,
                lambda: [scanner.shortlist(q, 1) for q in queries],
            )
        )
    flops, cells = (
        2 * len(square) ** 3 / product,
        sum(map(len, queries)) * opened.offsets[-1] / scans,
    )
    print(
        f"{cells / 1e9:.1f} G cells/s, {flops / 1e9:.0f} GFLOP/s: {flops / cells:.0f} FLOP a cell"
    )


@app.command()
def start(data: Path, work: Path) -> None:
    """One query of 200 residues against the bundled library, and `--help`."""
    query = min(held_out(data), key=lambda protein: abs(len(protein) - 200))
    one, many = (write_fasta(work / f"copies-{n}.fasta", [query] * n) for n in (1, 41))
    alone = median(timed("query", one).seconds for _ in range(7))
    in_batch = (timed("query", many).seconds - alone) / 40
    print(f"{len(query)} residues: {alone:.2f} s alone, {in_batch:.3f} s each in a batch")
    bare = median(cost(sys.executable, "-c", "pass").seconds for _ in range(21))
    helping = median(timed("--help").seconds for _ in range(21))
    print(f"--help: {1000 * helping:.0f} ms, {helping / bare:.1f} times a bare Python")


@app.command()
def indexing(data: Path) -> None:
    """ESM-2's share of the time that `index` takes on one thread, once it is loaded."""
    spent, read = [], LanguageModel.read

    def timed_read(*arguments: object) -> object:
        begun, reading = time.perf_counter(), read(*arguments)
        spent.append(time.perf_counter() - begun)
        return reading

    with tempfile.TemporaryDirectory() as name, patch.object(LanguageModel, "read", timed_read):
        folder = Path(name)
        for kind, (archive, every) in {
            "C-alpha": ("scope40", 150),
            "all atoms": ("homstrad-library", 4),
            "sequences": ("", 0),
        }.items():
            if archive:
                given = unpack_structures(
                    data / archive / "structures.tar.xz", every, folder / kind
                )
                first = next(given.iterdir())
            else:
                given = write_fasta(folder / "all.fasta", held_out(data)[::4])
                first = write_fasta(folder / "first.fasta", held_out(data)[1:2])
            index(first, folder / "library.h5", force=True, threads=1)
            spent.clear()
            begun = time.perf_counter()
            made = index(given, folder / "library.h5", force=True, threads=1)
            seconds = time.perf_counter() - begun
            print(f"{kind}: {made.offsets[-1] / seconds:.0f} residues/s,", end=" ")
            print(f"{sum(spent) / seconds:.1%} in ESM-2", flush=True)


@app.command()
def growth(data: Path, library: Path, work: Path) -> None:
    """The same queries ten times over, and the same templates."""
    queries, opened = held_out(data)[::45], Library(library)
    few, many = (write_fasta(work / f"times-{n}.fasta", queries * n) for n in (1, 10))
    print(f"{len(queries)} queries: {timed('query', few, '--library', library)}")
    print(f"{10 * len(queries)} queries: {timed('query', many, '--library', library)}")
    with tempfile.TemporaryDirectory(dir=work) as folder:
        copies = (template for _ in range(10) for template in opened)
        write_library(larger := Path(folder, "library.h5"), copies, {}, opened.bundle)
        taken = timed("query", few, "--library", larger, "--no-prefilter")
    print(f"{len(queries)} queries, {10 * len(opened)} templates: {taken}")


if __name__ == "__main__":
    app()
