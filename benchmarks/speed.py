"""A batch of queries against SCOPe40, by the command line, beside HHsearch on the same cores."""

import os
import subprocess
import sys
import time
from pathlib import Path

import typer

from benchmarks.hhsuite import hhsearch_batch, make_database
from foldsearch.library.inputs import read_proteins


def timed(*arguments: object) -> tuple[float, float]:
    """Seconds, and peak memory in GB, of a foldsearch command."""
    start = time.perf_counter()
    process = subprocess.Popen(
        [sys.executable, "-m", "foldsearch", *map(str, arguments)], stdout=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    return time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e9


def main(data: Path, library: Path, work: Path, every: int = 15) -> None:
    templates = {
        p.name: f">{p.name}\n{p.sequence}\n"
        for p in read_proteins(data / "scope40" / "sequences.fasta")
    }
    database = make_database(work / "hhsuite" / "scope40", templates)
    queries = list(read_proteins(data / "scope40" / "queries-test.fasta"))[::every]
    (batch := work / "batch.fasta").write_text("".join(templates[query.name] for query in queries))
    print(
        f"{len(queries)} queries of {sum(map(len, queries)) / len(queries):.0f} residues on average"
    )

    start = time.perf_counter()
    hhsearch_batch(
        {query.name: templates[query.name] for query in queries}, database, work / "batch"
    )
    theirs = time.perf_counter() - start
    print(f"hhsearch_omp: {theirs:.1f} s")
    for options in ((), ("--top", 1000, "--format", "m8")):
        ours, memory = timed("query", batch, "--library", library, *options)
        print(
            "foldsearch",
            *options,
            f"{ours:.1f} s, {memory:.2f} GB: {theirs / ours:.1f} times as fast",
        )


if __name__ == "__main__":
    typer.run(main)
