"""Time and memory for a chain built like titin, of immunoglobulin and fibronectin domains."""

import json
import tempfile
from itertools import cycle
from pathlib import Path

import typer

from benchmarks.timing import timed
from foldsearch.library.formats.labels import read_codes
from foldsearch.library.inputs import read_proteins


def main(data: Path, lengths: list[int]) -> None:
    codes = read_codes(data / "scope40" / "labels.tsv")
    domains = read_proteins(data / "scope40" / "sequences.fasta")
    stock = [p.sequence for p in domains if codes[p.name].startswith(("b.1.1.4", "b.1.2.1"))]
    for length in lengths:
        chain, count = "", 0
        for domain in cycle(stock):
            if len(chain) >= length:
                break
            chain, count = chain + domain, count + 1
        with tempfile.TemporaryDirectory() as folder:
            (query := Path(folder, "chain.fasta")).write_text(f">chain\n{chain}\n")
            seconds, memory = timed(
                "query", query, "--format", "json", "-o", output := Path(folder, "out")
            )
            regions = json.loads(output.read_text())[0]["regions"]
        right = sum(
            any((hit["sccs"] or "").startswith("b.1.") for hit in r["hits"]) for r in regions
        )
        print(f"{len(chain)} residues, {count} domains: {seconds:.0f} s, {memory:.2f} GB;", end=" ")
        print(f"{len(regions)} regions, {right} with the fold among their hits", flush=True)


if __name__ == "__main__":
    typer.run(main)
