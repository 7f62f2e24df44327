"""homstrad-library's test queries, with and without alignments, beside HHsearch with them."""

import subprocess
import sys
from pathlib import Path

import typer

from benchmarks.hhsuite import hhsearch_batch, make_database
from foldsearch import index
from foldsearch.library.formats import msa
from foldsearch.library.formats.files import stem, walk
from foldsearch.training.scope import read_table


def main(data: Path, work: Path, cache: Path | None = None) -> None:
    folder, queries = data / "homstrad-library", work / "homstrad-queries"
    alignments = {
        stem(name): read().text() for name, read in walk(folder / "alignments.tar.xz", msa.ENDINGS)
    }
    tested = [row["id"] for row in read_table(folder / "labels.tsv") if row["split"] == "test"]
    queries.mkdir(parents=True, exist_ok=True)
    for name in tested:
        (queries / f"{name}.a3m").write_text(alignments[name])
    (single := work / "homstrad-queries.fasta").write_text(
        "".join(">" + alignments[name].split(">")[1] for name in tested)
    )

    def benchmark(title: str, *options: object) -> None:
        print(f"== {title}", flush=True)
        subprocess.run(
            [sys.executable, "-m", "foldsearch", "benchmark", library, *map(str, options)],
            check=True,
        )

    # Alignments change nothing but profiles, which a search from one sequence doesn't read.
    library = work / "homstrad.h5"
    if not library.exists():
        inputs = [folder / "sequences.fasta", folder / "structures.tar.xz"]
        index(
            inputs,
            library,
            labels=folder / "labels.tsv",
            alignments=folder / "alignments.tar.xz",
            cache=cache,
        )
    cached = ("--top", 200, *(("--cache", cache) if cache else ()))
    benchmark("ours, from one sequence", "--queries", single, *cached)
    benchmark("ours, with alignments", "--queries", queries, *cached)

    database, hits = (
        make_database(work / "hhsuite" / "homstrad", alignments),
        work / "homstrad-hhsearch.m8",
    )
    everything = ("-p", 0, "-Z", 1000, "-z", 1000, "-B", 0, "-b", 0, "-norealign")
    if not hits.exists():
        reports = hhsearch_batch(
            {name: alignments[name] for name in tested},
            database,
            work / "homstrad-batch",
            *everything,
        )
        lines = (
            f"{name}\t{line.split()[1]}\n"
            for name, report in reports.items()
            for line in report.partition(" No Hit")[2].split("\n\n")[0].splitlines()[1:]
        )
        hits.write_text("".join(lines))
    benchmark("HHsearch, with alignments", "--queries", single, "--hits", hits)


if __name__ == "__main__":
    typer.run(main)
