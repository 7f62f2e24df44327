"""Our descriptors beside mkdssp's, and the accuracy of what is estimated without all the atoms."""

import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import typer

from benchmarks.hhsuite import run
from foldsearch.library.bundle import Bundle
from foldsearch.library.descriptors.secondary import secondary_structure, three_states
from foldsearch.library.descriptors.side_chains import area_descriptors
from foldsearch.library.descriptors.surface import relative_area
from foldsearch.library.descriptors.table import describe
from foldsearch.library.formats.structure_writer import as_pdb
from foldsearch.library.inputs import read_proteins
from foldsearch.library.model import Model
from foldsearch.library.parallel import in_order
from foldsearch.library.protein import Protein
from foldsearch.training.scope import Scope

app = typer.Typer(help=__doc__)
HEADER = (
    "HEADER    PROTEIN\nCRYST1    1.000    1.000    1.000  90.00  90.00  90.00 P 1           1\n"
)


def run_dssp(protein: Protein) -> tuple[list[int], str, np.ndarray]:
    """The positions that mkdssp reports, with their states and areas."""
    numbered = replace(
        protein, chain="A", numbers=np.arange(1, len(protein) + 1), insertions=" " * len(protein)
    )
    with tempfile.NamedTemporaryFile("w", suffix=".pdb") as file:
        print(HEADER + as_pdb(numbered), file=file, flush=True)
        table = run("mkdssp", "--output-format", "dssp", file.name).partition("  #  RESIDUE")[2]
    lines = [line for line in table.splitlines()[1:] if line[13] != "!"]
    states = "".join(line[16] if line[16] in "HGIEBTS" else "C" for line in lines)
    return (
        [int(line[5:10]) - 1 for line in lines],
        states,
        np.array([float(line[34:38]) for line in lines]),
    )


@app.command()
def dssp(data: Path, every: int = 1) -> None:
    """On homstrad-library."""

    def compare(protein: Protein, _: int) -> np.ndarray:
        rows, states, areas = run_dssp(protein)
        ours = "".join(np.array(list(secondary_structure(protein)))[rows])
        same = np.equal(list(ours), list(states)), three_states(ours) == three_states(states)
        return np.array(
            [
                *same,
                area_descriptors(protein)["pac"][rows],
                relative_area(areas, protein.codes[rows]),
            ]
        )

    proteins = list(read_proteins(data / "homstrad-library" / "structures.tar.xz"))[::every]
    eight, three, *areas = np.hstack(list(in_order(compare, proteins)))
    print(
        f"{len(proteins)} chains, {len(three)} residues: 8 states {eight.mean():.2%}, 3 states "
        f"{three.mean():.2%},",
        end=" ",
    )
    print(f"accessibility r = {np.corrcoef(areas)[0, 1]:.4f}")


@app.command()
def speed(data: Path) -> None:
    """All 23 descriptors of chains of about 300 residues, beside their ESM-2 pass."""
    model = Model(Bundle.load())
    chains = [
        p
        for p in read_proteins(data / "homstrad-library" / "structures.tar.xz")
        if 295 <= len(p) <= 305
    ]
    times = []
    for protein in chains:
        encoding, start = model.query(protein, 2).encoding, time.perf_counter()
        describe(protein, encoding)
        middle = time.perf_counter()
        model.language_model.read(protein.sequence, (), 2)
        times.append((middle - start, time.perf_counter() - middle))
    print(
        "{} chains: descriptors {:.0f} ms, ESM-2 on two threads {:.0f} ms".format(
            len(chains), *1000 * np.median(times, 0)
        )
    )


@app.command()
def estimates(data: Path, cache: Path | None = None, every: int = 8) -> None:
    """On SCOPe40's test domains, against dssp.tsv.gz and their real distances."""
    scope, model = Scope(data / "scope40"), Model(Bundle.load(), cache)
    domains = [p for p in scope.split("test") if p.name in scope.truths and p.atoms is not None][
        ::every
    ]

    def compare(protein: Protein, _: int) -> tuple[np.ndarray, list[float]]:
        truth, bare = scope.truths[protein.name], Protein(protein.name, protein.sequence)
        known, columns = truth.secondary >= 0, [truth.accessibility]
        for found in model.environments([bare, protein]):
            columns += [found.secondary == truth.secondary, found.accessibility / 100]
        pairs, (i, j) = model.query(bare).pairs, np.triu_indices(len(protein), 6)
        distance = np.linalg.norm(protein.trace[i] - protein.trace[j], axis=1)
        bridged = (truth.bridges[i] == j[:, None]).any(axis=1)
        precisions = [
            real[np.argsort(-said[i, j])[: real.sum()]].mean() if real.any() else np.nan
            for said, real in (
                (pairs.within(8), distance < 8),
                (pairs.within(12), distance < 12),
                (pairs.bridges, bridged),
            )
        ]
        return np.array(columns)[:, known], precisions

    by_residue, precisions = zip(*in_order(compare, domains), strict=True)
    real, *said = np.hstack(by_residue)
    print(len(domains), "domains")
    for source, (right, area) in (("sequence", said[:2]), ("C-alpha atoms", said[2:])):
        print(
            f"from {source}: 3 states {right.mean():.1%}, accessibility r = "
            f"{np.corrcoef(area, real)[0, 1]:.3f},",
            end=" ",
        )
        print(f"buried or not {((area > 0.25) == (real > 0.25)).mean():.1%}")
    print(
        "precision of as many pairs as are real: 8 Å {:.1%}, 12 Å {:.1%}, bridges {:.1%}".format(
            *np.nanmean(precisions, 0)
        )
    )


if __name__ == "__main__":
    app()
