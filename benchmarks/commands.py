"""The time and peak memory of each command and Python entry point, on a small and a large input.

`download` is `index` after a transfer, and `train` takes an hour, so neither is here.
"""

import sys
import tempfile
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import typer

from benchmarks.speed import held_out, unpack_structures, write_fasta
from benchmarks.timing import Cost, cost, timed
from foldsearch.library.formats.files import walk
from foldsearch.library.inputs import read_proteins
from foldsearch.outputs.text import aligned_table


def costs(data: Path, folder: Path, times: int) -> Iterator[tuple[str, Cost]]:
    """Most inputs have `4 * times` proteins."""
    labels, count = data / "scope40" / "labels.tsv", 4 * times
    proteins = held_out(data)[3 :: 880 // count][:count]
    queries, library = write_fasta(folder / "queries.fasta", proteins), folder / "library.h5"
    structures = unpack_structures(
        data / "homstrad-library" / "structures.tar.xz", 1010 // count, folder / "structures"
    )
    template = max(structures.iterdir(), key=lambda path: path.stat().st_size)
    query = write_fasta(folder / "query.fasta", list(read_proteins(template))[:1])
    (classes := folder / "classes.tsv").write_text(
        "".join(f"{p.name}\t{'ab'[k % 2]}\n" for k, p in enumerate(proteins))
    )
    families, wanted = folder / "families", {}
    for name, read in walk(data / "homstrad" / "families.tar.xz", (".ali", ".atm")):
        wanted.setdefault(Path(name).parent.name, []).append((Path(name).name, read().text()))
    for family, files in islice(wanted.items(), 2 * times):
        (families / family).mkdir(parents=True)
        for name, text in files:
            (families / family / name).write_text(text)

    labelled, classifier, trees = (queries, "--labels", classes), folder / "c.h5", folder / "t.json"
    for name, arguments in {
        "query": (queries,),
        "query --html --models": (queries, "--html", folder / "r.html", "--models", folder / "m"),
        "query --all-features": (queries, "--all-features"),
        "align": (query, template),
        "index": (structures, "-o", library),
        "index --append": (queries, "--labels", labels, "-o", library, "--append"),
        "info": (library,),
        "library merge": (library, "bundled", "-o", folder / "merged.h5"),
        "library remove": (library, proteins[0].name, "-o", folder / "less.h5"),
        "library export": (library, "-o", folder / "export"),
        "benchmark": (library, "--queries", queries),
        "trees train": (families, "-o", trees),
        "trees show": (trees,),
        "trees evaluate": (families, "--trees", trees),
        "motifs": labelled,
        "classify train": (*labelled, "-o", classifier),
        "classify predict": (classifier, queries),
        "classify evaluate": (*labelled, "--folds", 2),
    }.items():
        yield name, timed(*name.partition(" --")[0].split(), *arguments)
    for name, call in {
        "search()": f"list(search({str(queries)!r}))",
        "align()": f"align({str(query)!r}, {str(template)!r})",
        "index()": f"index({str(structures)!r}, {str(library)!r}, force=True)",
        "Library()": f"list(Library({str(library)!r}))",
    }.items():
        yield name, cost(sys.executable, "-c", f"from foldsearch import {name[:-2]}; {call}")


def main(data: Path) -> None:
    columns = []
    for times in (1, 10):
        with tempfile.TemporaryDirectory() as folder:
            columns.append(dict(costs(data, Path(folder), times)))
    rows = [[name, *(column[name] for column in columns)] for name in columns[0]]
    print(aligned_table([["", "4 proteins", "40 proteins"], *rows]))


if __name__ == "__main__":
    typer.run(main)
