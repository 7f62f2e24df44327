"""What a library holds: in a few lines, or all of it as plain files."""

from pathlib import Path

import numpy as np

from foldsearch.library.errors import FoldsearchError
from foldsearch.library.evdtree.environment import Detail
from foldsearch.library.formats.files import naming
from foldsearch.library.formats.structure_writer import as_mmcif
from foldsearch.library.labels import level_depths
from foldsearch.library.store import Library
from foldsearch.outputs.names import FileNames
from foldsearch.outputs.tables import tsv_lines
from foldsearch.outputs.text import aligned_table

_KINDS = {
    Detail.ATOMS: "all atoms",
    Detail.BACKBONE: "backbone",
    Detail.TRACE: "C-alpha",
    Detail.SEQUENCE: "sequence only",
}


def summary(library: Library) -> str:
    library.verify()
    details = np.maximum.reduceat(library.residues.detail[:], library.offsets[:-1])
    kinds = (f"{count:,} {name}" for d, name in _KINDS.items() if (count := (details == d).sum()))
    codes = [code for code in library.codes if code]
    classes = [
        f"{len({tuple(code.split('.')[:depth]) for code in codes}):,} at {level} level"
        for level, depth in level_depths(codes).items()
    ]
    inferred = int(library.inferred.sum())
    checkpoint = library.bundle.checkpoint
    rows = [
        ("library", library.path),
        ("format", library.version),
        ("size", f"{library.path.stat().st_size / 1e6:.1f} MB"),
        ("templates", f"{len(library):,} (made from: {', '.join(kinds)})"),
        ("residues", f"{library.offsets[-1]:,}"),
        ("labelled", f"{len(codes):,}" + (f" ({inferred:,} inferred)" if inferred else "")),
        ("classes", ", ".join(classes) if codes else "none"),
        ("profiles", "no" if library.profiles is None else "yes"),
        ("language model", f"{checkpoint.name} at {checkpoint.revision[:8]}"),
        ("environments", f"{len(library.bundle.trees.profiles):,}"),
    ]
    return aligned_table(rows, left=(0, 1))


def export(library: Library, folder: Path) -> None:
    """Files from which `index` makes the library again, but for the profiles of any alignments."""
    with naming(str(folder)):
        if folder.exists() and any(folder.iterdir()):
            raise FoldsearchError(f"{folder}: is not empty: name a new folder")
        (folder / "structures").mkdir(parents=True)
        with (folder / "sequences.fasta").open("w", encoding="utf-8") as fasta:
            for index, name in enumerate(map(FileNames().new, library.names)):
                protein = library.protein(index)
                fasta.write(
                    f">{protein.name} {protein.description}".rstrip() + f"\n{protein.sequence}\n"
                )
                if protein.atoms is not None:
                    (folder / "structures" / f"{name}.cif").write_text(as_mmcif(protein), "utf-8")
        labels = [pair for pair in zip(library.names, library.codes, strict=True) if pair[1]]
        for file, header, rows in (
            ("labels.tsv", ("id", "sccs"), labels),
            ("names.tsv", ("sccs", "name"), list(library.class_names.items())),
        ):
            if rows:
                (folder / file).write_text(tsv_lines([header, *rows]), "utf-8")
        (folder / "trees.json").write_text(library.bundle.trees.to_json())
