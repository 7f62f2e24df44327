"""PDB and mmCIF files."""

import re
from dataclasses import replace
from functools import cache

import gemmi
import numpy as np
from numpy.typing import NDArray

from foldsearch.library.errors import FoldsearchError
from foldsearch.library.formats.fasta import LONGEST_SEQUENCE
from foldsearch.library.protein import Atoms, Protein

# A line's start is written as a line feed, which is found many times as fast as `^` is.
_MMCIF = re.compile(r"\n[^\S\n]*(?i:data_)")
_PDB = re.compile(r"\n *(?:ATOM  |HETATM|HEADER |CRYST1 ).*\d")
_LIGAND_WITHOUT_POSITION = re.compile(rb"\nHETATM.{0,24}(?=\n)")
_INDENTED_ATOM = re.compile(rb"\n[ \t]+ATOM  +\d")
_PREDICTED = re.compile(r"\n(?:_ma_qa_metric|(?:TITLE|REMARK).*(?:ALPHAFOLD|ESMFOLD|PLDDT))")
_EXPERIMENTAL = re.compile(
    r"\n(?:EXPDTA|_exptl\.method|REMARK   2 RESOLUTION\.) +(?!.?THEORETICAL|NOT APPL)\S"
)
_ASTRAL_CLASS = re.compile(r"\nREMARK  99 ASTRAL SCOPe?-sccs: ([a-l](?:\.\d+){3})")
_LOWEST_PLDDT = 70
_HEAVY_ELEMENTS = tuple("CNOS")
_RENAMED = {"SE": "SD", "OT1": "O", "OC1": "O", "O1": "O", "OT2": "OXT", "OC2": "OXT", "O2": "OXT"}
# Force fields name protonation states, and the PDB has given some of those names to ligands.
_STATES = {"H": "HID HIE HIP HSD HSE HSP", "C": "CYX CYM", "D": "ASH", "E": "GLH", "K": "LYN"}
_STATE_LETTERS = {name: letter for letter, names in _STATES.items() for name in names.split()}


def is_structure(text: str) -> bool:
    if text.lstrip().startswith(">"):
        return False
    return any(kind.search("\n" + text) for kind in (_PDB, _MMCIF))


def read_structure(text: str, name: str, only: str | None = None) -> list[Protein]:
    """Each distinct protein chain. A lone one gets the name, and several get `name_chain`."""
    chains = _chains(text, name)
    if only is not None:
        if picked := [replace(c, name=f"{name}_{only}") for c, _ in chains if c.chain == only]:
            return picked
        names = ", ".join(chain.chain or "one without a name" for chain, _ in chains)
        raise FoldsearchError(f"has no protein chain {only}, only {names}")
    fullest: dict[str, Protein] = {}
    for chain, declared in chains:
        # Copies of a chain often differ in which of their residues were seen.
        same = declared or chain.sequence
        if same not in fullest or len(chain) > len(fullest[same]):
            fullest[same] = chain
    if len(fullest) == 1:
        return list(fullest.values())
    return [replace(chain, name=f"{name}_{chain.chain}") for chain in fullest.values()]


def read_chains(text: str, name: str) -> list[Protein]:
    """Every protein chain of the first model, equal ones too."""
    return [chain for chain, _ in _chains(text, name)]


def _chains(text: str, name: str) -> list[tuple[Protein, str]]:
    """The chains, each with the full sequence that the file declares for it, if any."""
    structure, text = _parse(text), "\n" + text
    says_predicted = bool(_PREDICTED.search(text))
    may_be_predicted = not _EXPERIMENTAL.search(text) and (
        says_predicted or not structure.cell.is_crystal()
    )
    code, chains = _ASTRAL_CLASS.search(text), []
    for chain in structure[0] if len(structure) else ():
        polymer = chain.get_polymer()
        residues = [residue for residue in polymer if _is_amino_acid(residue)]
        if len(residues) > LONGEST_SEQUENCE:
            raise FoldsearchError(f"chain {chain.name} is over {LONGEST_SEQUENCE:,} residues")
        if residues:
            entity = structure.get_entity_of(polymer)
            declared = " ".join(entity.full_sequence) if entity else ""
            protein = replace(_protein(name, chain.name, residues), sccs=code[1] if code else "")
            if may_be_predicted:
                protein = _without_doubtful_atoms(protein, residues, says_predicted)
            chains.append((protein, declared))
    if not chains:
        raise FoldsearchError("the structure has no protein chain")
    return chains


def _parse(text: str) -> gemmi.Structure:
    data = text.encode("ascii", "replace") + b"\n"
    try:
        if _MMCIF.search("\n" + text):
            structure = gemmi.make_structure_from_block(gemmi.cif.read_string(data)[0])
        else:
            # Old files number their lines in columns 73 to 80, where new ones put the element.
            if _INDENTED_ATOM.search(data := b"\n" + data):
                raise ValueError("an ATOM record doesn't start its line")
            data = _LIGAND_WITHOUT_POSITION.sub(b"\n", data)[1:]
            structure = gemmi.read_pdb_string(data, max_line_length=72)
    except (ValueError, RuntimeError) as error:
        raise FoldsearchError(f"not a valid structure ({' '.join(str(error).split())})") from error
    del structure[1:]
    structure.merge_chain_parts()
    structure.setup_entities()
    structure.remove_alternative_conformations()
    return structure


def _is_amino_acid(residue: gemmi.Residue) -> bool:
    if not residue.find_atom("CA", "*"):
        return False
    return (
        _letter(residue.name) != "X" or residue.name == "UNK" or bool(residue.find_atom("N", "*"))
    )


@cache
def _letter(residue_name: str) -> str:
    known = gemmi.find_tabulated_residue(residue_name)
    parent = known.one_letter_code.upper().strip() if known.is_amino_acid() else ""
    return _STATE_LETTERS.get(residue_name) or parent or "X"


def _without_doubtful_atoms(
    protein: Protein, residues: list[gemmi.Residue], says_predicted: bool
) -> Protein:
    """A predicted model's residues of low pLDDT keep their letters and lose their atoms."""
    assert protein.atoms is not None
    plddt = np.array([residue["CA"][0].b_iso for residue in residues])
    if np.ptp(plddt) == 0 or plddt.max() > 100:
        return protein
    if not (says_predicted or _looks_predicted(protein, residues, plddt)):
        return protein
    trusted = plddt * (100 if plddt.max() <= 1 else 1) >= _LOWEST_PLDDT
    return replace(
        protein,
        atoms=protein.atoms.select(trusted[protein.atoms.residue]) if trusted.any() else None,
    )


def _looks_predicted(
    protein: Protein, residues: list[gemmi.Residue], values: NDArray[np.float64]
) -> bool:
    """Many predictors write no header. They give all of a residue's atoms one value, as few
    experiments do, and it falls towards the surface, where a B-factor rises.
    """
    assert protein.atoms is not None
    if len(protein.atoms.name) <= 3 * len(protein) or any(
        len({a.b_iso for a in r}) > 1 for r in residues
    ):
        return False
    from_centre = np.linalg.norm(protein.trace - protein.trace.mean(axis=0), axis=1)
    return bool(from_centre @ (values - values.mean()) < 0)


def _protein(name: str, chain: str, residues: list[gemmi.Residue]) -> Protein:
    sizes = list(map(len, residues))
    every = [residue[k] for residue, size in zip(residues, sizes, strict=True) for k in range(size)]
    names = [atom.name for atom in every]
    heavy = [k for k, each in enumerate(names) if each.startswith(_HEAVY_ELEMENTS)]
    atoms = Atoms(
        np.arange(len(residues), dtype=np.int32).repeat(sizes)[heavy],
        np.array([_RENAMED.get(names[k], names[k]) for k in heavy]),
        np.array([x for k in heavy for x in every[k].pos.tolist()], np.float32).reshape(-1, 3),
    )
    if not (np.abs(atoms.position) < 1e6).all():
        raise FoldsearchError(f"chain {chain} has an atom without proper coordinates")
    return Protein(
        name,
        "".join(_letter(residue.name) for residue in residues),
        atoms=atoms,
        chain=chain,
        numbers=np.array([residue.seqid.num or 0 for residue in residues], np.int32),
        insertions="".join(residue.seqid.icode for residue in residues),
    )
