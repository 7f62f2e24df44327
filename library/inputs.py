"""From users' files to proteins."""

import itertools
import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from foldsearch.library.errors import FoldsearchError
from foldsearch.library.formats import fasta, flat_file, msa, structure
from foldsearch.library.formats.files import PROTEIN_ENDINGS, File, StrPath, ending, stem, walk
from foldsearch.library.protein import NO_NUMBER, Protein

OnError = Callable[[FoldsearchError], None]
"""Is told of each bad file or record. If it returns, reading goes on with the next."""

_SAME_PROTEIN = 0.9
"""The share of a structure's residues that must match a sequence of the same name."""


def stop(error: FoldsearchError) -> None:
    raise error


def read_proteins(
    path: StrPath, on_error: OnError = stop, *, chain: str | None = None, aligned: bool = False
) -> Iterator[Protein]:
    """The proteins of a sequence or structure file, or of a folder or tar archive of those."""
    found = False
    # CATH's structures have no ending, but nor has a README.
    for name, read in walk(path, PROTEIN_ENDINGS | {""}):
        try:
            file = read()
        except FoldsearchError as error:
            found = True
            on_error(error)
            continue
        if ending(name) or name == os.fspath(path) or b"\nATOM  " in file.data:
            found = True
            yield from parse(file, on_error, chain=chain, aligned=aligned)
    if not found:
        on_error(FoldsearchError(f"{path}: holds no FASTA, PDB or mmCIF file"))


def parse(
    file: File, on_error: OnError = stop, *, chain: str | None = None, aligned: bool = False
) -> Iterator[Protein]:
    """A file's proteins, whatever its name. `chain` picks one from a structure, and `aligned`
    says that a FASTA file is one protein's alignment.
    """
    records: list[fasta.Record] = []
    with _reported(file, on_error):
        text = file.text()
        if structure.is_structure(text):
            yield from structure.read_structure(text, file.stem, chain)
        elif chain is not None:
            raise FoldsearchError(f"not a structure, so it has no chain {chain}")
        elif aligned or msa.is_alignment(file, text):
            yield msa.read_profile(file)
        else:
            is_flat = flat_file.is_flat_file(text)
            records = list(flat_file.records(text) if is_flat else fasta.records(text, file.stem))
            if not records:
                raise FoldsearchError("the file has no protein sequence")
    for record in records:
        with _reported(file, on_error):
            yield fasta.to_protein(record)


@contextmanager
def _reported(file: File, on_error: OnError) -> Iterator[None]:
    try:
        with file.blamed():
            yield
    except FoldsearchError as error:
        on_error(error)


def distinctly_named(
    proteins: Iterable[Protein], reserved: Iterable[str] = ()
) -> Iterator[Protein]:
    """A name's second protein becomes `name_2`, and so on, passing over the reserved names."""
    uses: dict[str, int] = {}
    reserved = set(reserved)
    for protein in proteins:
        name = protein.name
        while name in uses or (name in reserved and name != protein.name):
            uses[protein.name] += 1
            name = f"{protein.name}_{uses[protein.name]}"
        uses[name] = 1
        yield protein if name == protein.name else replace(protein, name=name)


def read_templates(
    paths: Iterable[StrPath], on_error: OnError = stop, earlier: Iterable[Protein] = ()
) -> list[Protein]:
    """The earlier proteins and those of the inputs, combined."""
    return combined(itertools.chain(earlier, *(read_proteins(path, on_error) for path in paths)))


def combined(proteins: Iterable[Protein]) -> list[Protein]:
    """Each protein once, under a name of its own.

    A sequence and a structure of one name become one template.
    """
    by_name: dict[str, list[Protein]] = defaultdict(list)
    for protein in proteins:
        namesakes = by_name[protein.name]
        for place, namesake in enumerate(namesakes):
            if merged := _merged(namesake, protein):
                namesakes[place] = merged
                break
        else:
            namesakes.append(protein)
    return list(distinctly_named(itertools.chain.from_iterable(by_name.values()), reserved=by_name))


def _merged(earlier: Protein, later: Protein) -> Protein | None:
    """The one template that two proteins of one name describe, if they do."""
    if (earlier.atoms is None) != (later.atoms is None):
        bare, solved = (earlier, later) if earlier.atoms is None else (later, earlier)
        return placed_on(bare, solved)
    if earlier.atoms is None:
        if earlier.sequence != later.sequence:
            return None
        return earlier if later.profile is None else replace(earlier, profile=later.profile)
    first, second = (p.trace[np.isfinite(p.trace[:, 0])] for p in (earlier, later))
    same_place = first.shape == second.shape and np.allclose(first, second, atol=0.1)
    return (
        earlier
        if same_place and (earlier.sequence == later.sequence or placed_on(earlier, later))
        else None
    )


def placed_on(bare: Protein, solved: Protein) -> Protein | None:
    """The sequence with the structure's atoms on it, or None if they are different proteins."""
    assert solved.atoms is not None and solved.numbers is not None
    places = match_residues(bare, solved)
    matched = places >= 0
    ours, theirs = (
        np.array(list(bare.sequence))[places[matched]],
        np.array(list(solved.sequence))[matched],
    )
    agreeing = (ours == theirs) | (ours == "X") | (theirs == "X")
    if agreeing.sum() < _SAME_PROTEIN * min(len(bare), len(solved)):
        return None
    numbers, insertions = np.full(len(bare), NO_NUMBER, np.int32), np.full(len(bare), " ")
    numbers[places[matched]] = solved.numbers[matched]
    insertions[places[matched]] = np.array(list(solved.insertions))[matched]
    atoms = solved.atoms.select(matched[solved.atoms.residue])
    return replace(
        bare,
        atoms=replace(atoms, residue=places[atoms.residue].astype(np.int32)),
        sccs=bare.sccs or solved.sccs,
        chain=solved.chain,
        numbers=numbers,
        insertions="".join(insertions),
    )


def with_alignments(
    proteins: Sequence[Protein], folder: StrPath, on_error: OnError = stop
) -> list[Protein]:
    """The proteins, with profiles from the alignments that are named after them."""
    by_name = {protein.name: protein for protein in proteins}
    found = False
    for name, read in walk(folder, msa.ENDINGS):
        if protein := by_name.get(stem(name)):
            found = True
            try:
                by_name[protein.name] = _with_profile(protein, read())
            except FoldsearchError as error:
                on_error(error)
    if not found:
        raise FoldsearchError(f"{folder}: holds no alignment that is named after a template")
    return list(by_name.values())


def _with_profile(protein: Protein, file: File) -> Protein:
    aligned = msa.read_profile(file)
    assert aligned.profile is not None
    places = match_residues(aligned, protein)
    same = (places >= 0) & (aligned.codes[places] == protein.codes)
    if same.sum() < _SAME_PROTEIN * min(len(aligned), len(protein)):
        raise file.error(f"its first sequence is not that of the template {protein.name}")
    own = msa.frequencies(protein.codes[None])
    return replace(protein, profile=np.where(same[:, None], aligned.profile[places], own))


def match_residues(whole: Protein, seen: Protein) -> NDArray[np.int64]:
    """Where each residue of `seen` is in `whole`, a near-identical sequence; -1 if nowhere."""
    if whole.sequence == seen.sequence:
        return np.arange(len(seen))
    # Numbering, where it fits, settles which of two equal letters beside a gap was seen.
    if seen.numbers is not None and (np.diff(seen.numbers) > 0).all():
        places = seen.numbers.astype(np.int64) - 1
        if places[0] >= 0 and places[-1] < len(whole) and (whole.codes[places] == seen.codes).all():
            return places

    from Bio.Align import PairwiseAligner  # Slow to import, and seldom needed.

    aligner = PairwiseAligner(
        match_score=2, mismatch_score=-2, open_gap_score=-3, extend_gap_score=-0.1, end_gap_score=0
    )
    indices = aligner.align(whole.sequence, seen.sequence)[0].indices
    return np.asarray(indices[0, indices[1] >= 0], np.int64)
