"""How often sequences that have no fold get a hit of probability 0.5 or more."""

from pathlib import Path

import numpy as np
import typer

from foldsearch import Protein, search
from foldsearch.library.alphabet import AMINO_ACIDS
from foldsearch.library.inputs import read_proteins


def kinds(real: list[str], count: int, rng: np.random.Generator) -> dict[str, list[str]]:
    def drawn(letters: str, length: int) -> str:
        return "".join(rng.choice(list(letters), length))

    def size(low: int, high: int) -> int:
        return int(rng.integers(low, high))

    def plain() -> str:
        unit = rng.choice(
            [
                "Q",
                "GS",
                "GGGGS",
                "GGS",
                "H",
                "EAAAK",
                "PA",
                "QP",
                "N",
                "KE",
                "RS",
                drawn(AMINO_ACIDS, size(1, 5)),
            ]
        )
        return (
            rng.choice(["", "M", "MGSSHHHHHHSSGLVPRGSH"])
            + (unit * 200)[: size(20, 200)]
            + rng.choice(["", "LEHHHHHH"])
        )

    def heptads() -> str:
        polar = "EEEKKKQQRADSN"
        return "".join(
            drawn("LIVN", 1) + drawn(polar, 2) + "L" + drawn(polar, 3) for _ in range(size(5, 25))
        )

    makers = {
        "shuffled": lambda: "".join(rng.permutation(list(rng.choice(real)))),
        "random": lambda: drawn(AMINO_ACIDS, size(40, 300)),
        "low complexity": plain,
        "signal peptide": lambda: (
            "M"
            + drawn("KRKS", size(1, 4))
            + drawn("LLLLAAVFIC", size(10, 15))
            + drawn("SGPT", 3)
            + "AQA"
            + drawn("DEQSTP", size(0, 10))
        ),
        "coiled coil": heptads,
        "membrane helix": lambda: (
            drawn("SDEPTGNQ", size(3, 15))
            + drawn("LLLIIVVAFGW", size(19, 25))
            + drawn("KRRSQEGP", size(3, 15))
        ),
        "disordered": lambda: drawn("PPPSSSEEEKKGGQQAATDRN", size(50, 250)),
    }
    return {name: [make() for _ in range(count)] for name, make in makers.items()}


def main(queries: Path, library: str, count: int = 100, seed: int = 1) -> None:
    real = [protein.sequence for protein in read_proteins(queries)]
    for number, (name, sequences) in enumerate(
        kinds(real, count, np.random.default_rng(seed)).items()
    ):
        proteins = [
            Protein(name, sequence) for sequence in sequences[: count if number < 3 else count // 3]
        ]
        results = list(search(proteins, library, top=1))
        best = np.array([max((h.probability for h in r.hits), default=0) for r in results])
        flagged = sum(bool(result.flags) for result in results)
        print(
            f"{name}: {(best >= 0.5).sum()} of {len(best)} get a hit (highest "
            f"{best.max():.2f}); {flagged} flagged",
            flush=True,
        )


if __name__ == "__main__":
    typer.run(main)
