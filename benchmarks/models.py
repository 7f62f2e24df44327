"""TM-scores of first models, with the query's family out of the library, beside HHsearch's."""

import re
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import typer

from benchmarks.hhsuite import hhsearch_batch, make_database, ranked, run
from foldsearch import Library, Protein
from foldsearch.engine import Engine, Options
from foldsearch.library.formats.structure_writer import as_pdb
from foldsearch.library.inputs import read_proteins
from foldsearch.library.model import Model
from foldsearch.library.parallel import in_order
from foldsearch.library.protein import Atoms
from foldsearch.regions import Divider


def tm_score(real: Protein, pairs: np.ndarray, template: Protein) -> float:
    """Of the query on the template's C-alpha atoms, over the real structure's length."""
    pairs = pairs[np.isfinite(template.trace[pairs[:, 1], 0])]
    if len(pairs) < 3:
        return 0.0
    model = Atoms(pairs[:, 0], np.full(len(pairs), "CA"), template.trace[pairs[:, 1]])
    numbered = replace(
        real, chain="A", numbers=np.arange(1, len(real) + 1), insertions=" " * len(real)
    )
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "model.pdb").write_text(as_pdb(replace(numbered, atoms=model)))
        Path(folder, "real.pdb").write_text(as_pdb(numbered))
        found = re.search(
            r"^TM-score *= *([\d.]+)",
            run("TMscore", f"{folder}/model.pdb", f"{folder}/real.pdb"),
            re.MULTILINE,
        )
    return float(found[1]) if found else 0.0


def their_reports(names: list[str], data: Path, work: Path) -> dict[str, str]:
    """HHsearch's, from single sequences. They take long, so they are kept."""
    templates = {
        p.name: f">{p.name}\n{p.sequence}\n"
        for p in read_proteins(data / "scope40" / "sequences.fasta")
    }
    database, kept = (
        make_database(work / "hhsuite" / "scope40", templates),
        work / "hhsearch-reports",
    )
    kept.mkdir(exist_ok=True)
    missing = [name for name in names if not (kept / name).exists()]
    for start in range(0, len(missing), 50):
        batch = {name: templates[name] for name in missing[start : start + 50]}
        for name, report in hhsearch_batch(
            batch, database, work / "model-queries", "-p", 0, "-b", 150, "-z", 150
        ).items():
            (kept / name).write_text(report)
    return {name: (kept / name).read_text() for name in names}


def main(data: Path, library: Path, work: Path, every: int = 1, cache: Path | None = None) -> None:
    """Scores don't depend on the rest of the library, so the family is dropped from the hits."""
    opened = Library(library)
    engine, codes = Engine(opened, Model(opened.bundle, cache)), np.array(list(opened.codes))
    queries = [
        opened.protein(opened.find(p.name))
        for p in read_proteins(data / "scope40" / "queries-test.fasta")
    ]
    queries = [query for query in queries if query.atoms is not None][::every]

    def ours(real: Protein, _: int) -> float:
        bare, best = Protein(real.name, real.sequence), None
        for part, _ in Divider(engine, bare, Options(200 + (codes == real.sccs).sum())).parts():
            place = int(np.argmax(codes[part.ranking.templates] != real.sccs))
            if best is None or part.ranking.scores[place] > best.score:
                best = engine.hit(part.ranking, place, bare, part.positions)
        return tm_score(real, best.alignment.pairs, best.alignment.template)

    def theirs(job: tuple[Protein, str], _: int) -> float:
        real, report = job
        for name, pairs in ranked(report):
            if (template := opened.protein(opened.find(name))).sccs != real.sccs:
                return tm_score(real, np.array(pairs), template)
        return 0.0

    reports = their_reports([query.name for query in queries], data, work)
    jobs = {
        "foldsearch": (ours, queries),
        "HHsearch": (theirs, [(q, reports[q.name]) for q in queries]),
    }
    for name, job in jobs.items():
        scores = np.array(list(in_order(*job)))
        print(
            f"{name}: {len(scores)} queries, median {np.median(scores):.3f}, mean "
            f"{scores.mean():.3f},",
            end=" ",
        )
        print(
            f"{(scores > 0.5).mean():.1%} above 0.5, {(scores == 0).mean():.1%} without a model",
            flush=True,
        )


if __name__ == "__main__":
    typer.run(main)
