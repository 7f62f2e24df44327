"""How often the bundled library names a query's fold, without templates over 40% identical."""

from pathlib import Path

import numpy as np
import typer

from foldsearch import Library, search
from foldsearch.library.formats.labels import read_codes
from foldsearch.training.pairs import group


def main(data: Path) -> None:
    codes, library = read_codes(data / "scope40" / "labels.tsv"), Library()
    outcomes = []
    for result in search(data / "scope40" / "queries-test.fasta", library, top=12):
        remote = [hit.sccs or "" for hit in result.hits if hit.alignment.identity <= 0.4] or [""]
        firsts = remote[0], next(filter(None, remote), "")
        own = codes[result.query.name]
        outcomes.append(
            [not firsts[0], *(group(code, d) == group(own, d) for code in firsts for d in (2, 3))]
        )
    unnamed, *shares = np.mean(outcomes, axis=0)
    print(f"{len(outcomes)} queries; {unnamed:.1%} have an unclassified template first")
    print("first hit: fold {:.1%}, superfamily {:.1%}".format(*shares[:2]))
    print("first classified hit: fold {:.1%}, superfamily {:.1%}".format(*shares[2:]))


if __name__ == "__main__":
    typer.run(main)
