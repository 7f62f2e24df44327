"""Writing a protein's atoms as PDB or mmCIF."""

import re

import gemmi
import numpy as np
from numpy.typing import NDArray

from foldsearch.library.errors import FoldsearchError
from foldsearch.library.protein import Protein


def as_pdb(protein: Protein, plddt: NDArray[np.floating] | None = None) -> str:
    """`plddt` has a confidence from 0 to 100 for each residue, for the B-factor column."""
    options = gemmi.PdbWriteOptions(minimal=True)
    options.cryst1_record, options.end_record = False, True
    try:
        return _structure(protein, plddt).make_pdb_string(options)
    except RuntimeError as error:
        raise FoldsearchError(f"{protein.name} doesn't fit the PDB format: use mmCIF") from error


def as_mmcif(protein: Protein, plddt: NDArray[np.floating] | None = None) -> str:
    groups = gemmi.MmcifOutputGroups(True, cell=False, symmetry=False, group_pdb=True)
    return _structure(protein, plddt).make_mmcif_document(groups).as_string()


def _structure(protein: Protein, plddt: NDArray[np.floating] | None) -> gemmi.Structure:
    atoms, numbers = protein.atoms, protein.numbers
    assert atoms is not None and numbers is not None
    residues: dict[int, gemmi.Residue] = {}
    for index, name, position in zip(
        atoms.residue.tolist(), atoms.name.tolist(), atoms.position.tolist(), strict=True
    ):
        if index not in residues:
            residues[index] = residue = gemmi.Residue()
            residue.name = (
                gemmi.expand_one_letter(protein.sequence[index], gemmi.ResidueKind.AA) or "UNK"
            )
            residue.seqid = gemmi.SeqId(int(numbers[index]), protein.insertions[index])
            residue.het_flag, residue.entity_type = "A", gemmi.EntityType.Polymer
        atom = gemmi.Atom()
        atom.name, atom.element, atom.pos = name, gemmi.Element(name[0]), gemmi.Position(*position)
        atom.b_iso = 0.0 if plddt is None else float(plddt[index])
        residues[index].add_atom(atom)
    structure = gemmi.Structure()
    structure.name = re.sub(r"[^\w.-]", "_", protein.name, flags=re.ASCII)[:70]
    structure.add_model(gemmi.Model(1)).add_chain(
        gemmi.Chain(protein.chain or "A")
    ).append_residues(list(residues.values()))
    structure.setup_entities()
    return structure
