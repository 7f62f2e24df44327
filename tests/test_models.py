import gemmi
import numpy as np
import pytest

from foldsearch import search
from tests.conftest import DATA, HORSE, YEAST, fasta, only

ELASTASE = only(DATA / "trypsins" / "1BRU_P.pdb.gz").sequence


def pir_entries(path):
    """The fields of each entry's second line, and its row."""
    entries = [entry.split("\n") for entry in path.read_text().split(">P1;")[1:]]
    assert all(lines[1].count(":") == 9 and "".join(lines[2:]).endswith("*") for lines in entries)
    return [(lines[1].split(":"), "".join(lines[2:])[:-1]) for lines in entries]


def check_against_its_file(folder, fields, row):
    """As MODELLER reads a template: the named chain, from the first residue to the last."""
    kind, file, first, chain, last, last_chain = fields[:6]
    residues = list(gemmi.read_structure(str(folder / f"{file}.pdb"))[0][chain])
    numbers = [f"{residue.seqid.num}{residue.seqid.icode}".strip() for residue in residues]
    segment = residues[numbers.index(first) : numbers.index(last) + 1]
    assert (kind, last_chain) == ("structureX", chain)
    assert gemmi.one_letter_code([residue.name for residue in segment]) == row.replace("-", "")


@pytest.mark.parametrize(("model_format", "ending"), [("pdb", "pdb"), ("mmcif", "cif")])
def test_a_model_is_the_query_on_the_templates_backbone(
    run, small, horse, tmp_path, model_format, ending
):
    run(
        "query",
        horse,
        "--library",
        small.path,
        "--models",
        tmp_path / "out",
        "--model-format",
        model_format,
    )
    alignment = next(search(horse, small)).hits[0].alignment
    model = list(
        gemmi.read_structure(str(tmp_path / "out" / "horse" / f"1_yeast-cytochrome.{ending}"))[0][
            "A"
        ]
    )
    ours, theirs = alignment.pairs.T
    assert [residue.seqid.num - 1 for residue in model] == ours.tolist()
    assert gemmi.one_letter_code([residue.name for residue in model]) == "".join(
        only(HORSE).sequence[k] for k in ours
    )
    assert {atom.name for residue in model for atom in residue} == {"N", "CA", "C", "O"}
    np.testing.assert_allclose(
        [r["CA"][0].pos.tolist() for r in model], only(YEAST).trace[theirs], atol=1e-3
    )
    np.testing.assert_allclose(
        [r["CA"][0].b_iso for r in model], 100 * alignment.confidence, atol=0.01
    )


def test_pir_files_fit_their_templates(run, small, tmp_path):
    sequence = ELASTASE + only(HORSE).sequence
    run(
        "query",
        fasta(tmp_path / "q.fasta", **{"../a:b": sequence}),
        "--library",
        small.path,
        "--models",
        tmp_path / "out",
    )
    (folder,) = (tmp_path / "out").iterdir()
    assert folder.name == "_._a_b" and (folder / "region2_1_yeast-cytochrome.pdb").exists()
    for path in folder.glob("*.pir"):
        *templates, (fields, query) = pir_entries(path)
        assert (fields[0], query.replace("-", "")) == ("sequence", sequence)
        assert len(templates) == (2 if path.name == "all_regions.pir" else 1)
        for fields, row in templates:
            assert len(row) == len(query)
            check_against_its_file(folder, fields, row)

    *templates, (_, query) = pir_entries(folder / "all_regions.pir")
    for region, (_, row) in zip(next(search(sequence, small)).regions, templates, strict=True):
        assert (
            sum(a == b != "-" for a, b in zip(query, row, strict=True))
            == region.hits[0].alignment.matches
        )
