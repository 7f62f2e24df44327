"""The HOMSTRAD training folder: families of aligned structures, by split."""

from dataclasses import replace
from pathlib import Path

from foldsearch.library.evdtree.families import Family, read_families
from foldsearch.library.inputs import read_proteins
from foldsearch.training.scope import read_table

_WORD = 12


def homstrad_split(folder: Path, split: str) -> list[Family]:
    names = {row["family"] for row in read_table(folder / "families.tsv") if row["split"] == split}
    return read_families(folder / "families.tar.xz", wanted=names.__contains__)


def without_proteins_of(benchmark: Path, families: list[Family]) -> list[Family]:
    """The families, less each member that shares a dozen residues in a row with a FASTA file."""
    words = {word for protein in read_proteins(benchmark) for word in _words(protein.sequence)}
    kept = (
        replace(f, members=[m for m in f.members if words.isdisjoint(_words(m.protein.sequence))])
        for f in families
    )
    return [family for family in kept if len(family.members) > 1]


def _words(sequence: str) -> set[str]:
    return {sequence[start : start + _WORD] for start in range(len(sequence) - _WORD + 1)}
