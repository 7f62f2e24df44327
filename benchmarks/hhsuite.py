"""Runs Debian's HH-suite, our peer."""

import subprocess
from collections.abc import Mapping
from pathlib import Path

from foldsearch.library.parallel import in_order, usable_cores


def run(program: str, *arguments: object, given: str = "") -> str:
    # Debian's commands are shell scripts that pick a build, which takes longer than hhmake does.
    build = Path(f"/usr/libexec/hhsuite/{program}-avx2")
    command = [
        build if build.exists() and "avx2" in Path("/proc/cpuinfo").read_text() else program,
        *arguments,
    ]
    return subprocess.run(
        list(map(str, command)), input=given, text=True, capture_output=True, check=True
    ).stdout


def make_database(prefix: Path, alignments: Mapping[str, str]) -> Path:
    """With its HMMs made beforehand, which is HHsearch's fastest case. Kept if it is there."""
    if Path(f"{prefix}_cs219.ffindex").exists():
        return prefix
    prefix.parent.mkdir(parents=True, exist_ok=True)
    names = sorted(alignments)

    def hmm(name: str, _: int) -> str:
        options = ("-i", "stdin", "-o", "stdout", "-name", name, "-nocontxt", "-v", 0)
        return run("hhmake", *options, given=alignments[name])

    write_ffindex(f"{prefix}_hhm", names, list(in_order(hmm, names)))
    write_ffindex(f"{prefix}_a3m", names, [alignments[name] for name in names])
    # HHsearch has no prefilter, and takes only names and lengths from this one.
    write_ffindex(f"{prefix}_cs219", names, [alignments[name].split("\n")[1] for name in names])
    return prefix


def write_ffindex(prefix: str, names: list[str], entries: list[str]) -> None:
    with open(f"{prefix}.ffdata", "wb") as data, open(f"{prefix}.ffindex", "w") as index:
        for name, entry in zip(names, entries, strict=True):
            index.write(f"{name}\t{data.tell()}\t{data.write(entry.encode() + bytes(1))}\n")


def hhsearch_batch(
    alignments: Mapping[str, str], database: Path, prefix: Path, *options: object
) -> dict[str, str]:
    """Each query's report. This form of HHsearch starts up once, and gives each core a query."""
    write_ffindex(
        str(prefix), sorted(alignments), [alignments[name] for name in sorted(alignments)]
    )
    run(
        "hhsearch_omp",
        "-i",
        prefix,
        "-d",
        database,
        "-o",
        f"{prefix}-hits",
        "-cpu",
        usable_cores(),
        "-v",
        0,
        *options,
    )
    data = Path(f"{prefix}-hits.ffdata").read_bytes()
    index = map(str.split, Path(f"{prefix}-hits.ffindex").read_text().splitlines())
    reports = {
        name: data[int(start) : int(start) + int(size) - 1].decode() for name, start, size in index
    }
    assert reports.keys() == alignments.keys()
    return reports


def ranked(report: str) -> list[tuple[str, list[tuple[int, int]]]]:
    """Each alignment in a report: its template, and its pairs of positions from 0."""
    hits = []
    for text in report.split("\n>")[1:]:
        rows: dict[str, list[list[str]]] = {"Q": [], "T": []}
        for cells in map(str.split, text.splitlines()):
            if (
                len(cells) == 6
                and cells[0] in rows
                and cells[1] != "Consensus"
                and cells[2].isdigit()
            ):
                rows[cells[0]].append(cells)
        i, j = (int(rows[side][0][2]) - 1 if rows[side] else 0 for side in "QT")
        pairs = []
        for ours, theirs in zip(
            *("".join(cells[3] for cells in rows[side]) for side in "QT"), strict=True
        ):
            pairs += [(i, j)] * ("-" not in (ours, theirs))
            i, j = i + (ours != "-"), j + (theirs != "-")
        hits.append((text.split()[0], pairs))
    return hits
