"""The query threaded on each hit's backbone, and the alignments that MODELLER builds on."""

import textwrap
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from foldsearch.library.alphabet import LETTERS, UNKNOWN
from foldsearch.library.formats.files import StrPath, naming
from foldsearch.library.formats.structure_writer import as_mmcif, as_pdb
from foldsearch.library.outputs import check_output
from foldsearch.library.protein import BACKBONE, Atoms, Protein
from foldsearch.library.store import Library
from foldsearch.outputs.names import FileNames
from foldsearch.results import Hit, Result

_FORMATS = {"pdb": (as_pdb, "pdb"), "mmcif": (as_mmcif, "cif")}


def threaded(hit: Hit, template: Protein) -> tuple[Protein, NDArray[np.float32]] | None:
    """The query with the backbone atoms of the residues that it is aligned to, numbered by
    position, and each residue's confidence from 0 to 100. None if the template has no atoms there.
    """
    query, (ours, theirs) = hit.alignment.query, hit.alignment.pairs.T
    if template.atoms is None:
        return None
    kept = template.atoms.select(
        np.isin(template.atoms.residue, theirs) & np.isin(template.atoms.name, BACKBONE)
    )
    if not len(kept.name):
        return None
    atoms = Atoms(ours[np.searchsorted(theirs, kept.residue)], kept.name, kept.position)
    confidence = np.zeros(len(query), np.float32)
    confidence[ours] = 100 * hit.alignment.confidence
    numbers = np.arange(1, len(query) + 1, dtype=np.int32)
    return replace(
        query, atoms=atoms, chain="A", numbers=numbers, insertions=" " * len(query)
    ), confidence


def writing_models(
    results: Iterable[Result],
    library: Library,
    folder: Path,
    model_format: str,
    inputs: Sequence[StrPath],
) -> Iterator[Result]:
    """Passes the results on, once each has its files in a folder of its own."""
    folders = FileNames()
    for result in results:
        name = folders.new(result.query.name)
        for file, text in _files(result, name, library, model_format):
            with naming(str(path := folder / name / file)):
                path.parent.mkdir(parents=True, exist_ok=True)
                check_output(path, inputs)
                path.write_text(text)
        yield result


def _files(
    result: Result, code: str, library: Library, model_format: str
) -> Iterator[tuple[str, str]]:
    write, ending = _FORMATS[model_format]
    names, several = FileNames(), len(result.regions) > 1
    best_of_regions = []
    for number, hits in enumerate(
        [r.hits for r in result.regions] if several else [result.hits], 1
    ):
        entries = []
        for rank, hit in enumerate(hits, 1):
            template = library.protein(library.find(hit.template))
            if (model := threaded(hit, template)) is None:
                continue
            stem = names.new(f"region{number}_" * several + f"{rank}_{hit.template}")
            yield f"{stem}.{ending}", write(*model)
            piece, pairs = _aligned_piece(hit, template)
            if len(pairs):
                entries.append((f"{stem}_template", piece, pairs))
                yield f"{stem}_template.pdb", as_pdb(piece)
                yield f"{stem}.pir", as_pir(code, result.query, entries[-1:])
        best_of_regions += entries[:1]
    if several and best_of_regions:
        yield "all_regions.pir", as_pir(code, result.query, best_of_regions)


def _aligned_piece(hit: Hit, template: Protein) -> tuple[Protein, NDArray[np.int64]]:
    """The aligned range, less what MODELLER can't read from it, and the pairs that are left."""
    ours, theirs = hit.alignment.pairs.T
    usable = np.isfinite(template.trace[:, 0]) & (template.codes != UNKNOWN)
    kept = theirs[0] + np.flatnonzero(usable[theirs[0] : theirs[-1] + 1])
    piece = template.part(kept)
    piece = replace(
        piece,
        sequence=_standard(piece),
        chain=piece.chain if piece.chain.isalnum() and len(piece.chain) == 1 else "A",
    )
    return piece, np.column_stack([ours, np.searchsorted(kept, theirs)])[usable[theirs]]


def as_pir(
    code: str, query: Protein, templates: Sequence[tuple[str, Protein, NDArray[np.int64]]]
) -> str:
    """Each template comes with its file's name and its aligned pairs, and is given whole."""
    # Every residue gets a key: the query position that it follows or faces, then, for a template's
    # unaligned residues, which template and which residue. The sorted keys are the columns.
    rows = [{(i, 0, 0): letter for i, letter in enumerate(_standard(query))}]
    headers = [f">P1;{code}\nsequence:{code}::::::::"]
    for number, (name, template, pairs) in enumerate(templates, 1):
        facing, last, row = dict(pairs[:, ::-1].tolist()), int(pairs[0, 0]) - 1, {}
        for j, letter in enumerate(template.sequence):
            last = facing.get(j, last)
            row[(last, 0, 0) if j in facing else (last, number, j)] = letter
        first, final = template.author_range(1, len(template)) or ("", "")
        headers.insert(
            -1,
            f">P1;{name}\nstructureX:{name}:{first}:{template.chain}:{final}:{template.chain}::::",
        )
        rows.insert(-1, row)
    columns = sorted(set().union(*rows))
    lines = ("".join(row.get(key, "-") for key in columns) + "*" for row in rows)
    wrapped = (textwrap.fill(line, 75, break_on_hyphens=False) for line in lines)
    return "\n".join(f"{header}\n{text}\n" for header, text in zip(headers, wrapped, strict=True))


def _standard(protein: Protein) -> str:
    return "".join(LETTERS[code] for code in protein.codes)
