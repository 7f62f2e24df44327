import gzip
import io
import tarfile

import gemmi
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from foldsearch import FoldsearchError
from foldsearch.library.alphabet import AMINO_ACIDS
from foldsearch.library.formats import files
from foldsearch.library.formats.files import File
from foldsearch.library.formats.labels import read_classes, read_codes, read_names
from foldsearch.library.formats.structure_writer import as_mmcif, as_pdb
from foldsearch.library.inputs import parse, read_proteins, read_templates
from tests.conftest import (
    HORSE,
    INTERLEUKIN,
    PROTEASE,
    SHARED,
    SUMO,
    UBIQUITIN,
    YEAST,
    fasta,
    needs_shared,
    only,
)

PDB = gzip.decompress(HORSE.read_bytes()).decode()
ATOMS = [line for line in PDB.splitlines() if line.startswith("ATOM")]


def parsed(text, name="given.txt", **options):
    return list(parse(File(name, text if isinstance(text, bytes) else text.encode()), **options))


@given(
    st.lists(
        st.text(AMINO_ACIDS + "XBZUOJ", min_size=1, max_size=150).map("MEL{}".format),
        min_size=1,
        max_size=3,
    ),
    st.sampled_from(["\n", "\r\n", "\r", "\n\n", " \n", "\n;note\n", "\n# note\n"]),
    st.sampled_from(["", "\ufeff", "\n", "Proteins from Tuesday's run:\n"]),
    st.integers(5, 80),
    st.booleans(),
    st.booleans(),
    st.booleans(),
)
def test_fasta_as_people_save_it(sequences, newline, opening, width, lower, numbered, stop):
    lines = []
    for number, sequence in enumerate(sequences):
        typed = (sequence.lower() if lower else sequence) + "*" * stop
        lines.append(f">sp|P{number}|é_HUMAN a protein OS=Homo sapiens")
        for start in range(0, len(typed), width):
            row = typed[start : start + width]
            lines.append(f"{start + 1:>6} {row[:3]} {row[3:]}" if numbered else row)
    found = parsed(opening + newline.join(lines))
    assert [(p.name, p.sequence) for p in found] == [
        (f"sp|P{k}|é_HUMAN", s) for k, s in enumerate(sequences)
    ]


@given(
    st.one_of(
        st.binary(max_size=200),
        st.text(">ATOM data_#LOCUS\n\t 1.*-acdE", max_size=200).map(str.encode),
    ),
    st.booleans(),
)
def test_any_bytes_give_proteins_or_our_error(data, aligned):
    errors = []
    found = list(parse(File("odd", data), errors.append, aligned=aligned))
    assert found or errors
    assert all(protein.sequence.isalpha() for protein in found)
    assert all(str(error).startswith("odd: ") and "\n" not in str(error) for error in errors)


@given(
    st.integers(0, 3000),
    st.integers(0, 40),
    st.text("0123456789 .-ANaO\n", max_size=6),
    st.booleans(),
)
def test_any_edit_of_a_structure_gives_proteins_or_our_error(place, dropped, typed, is_mmcif):
    text = as_mmcif(only(HORSE).part(np.arange(6))) if is_mmcif else "\n".join(ATOMS[:40])
    errors = []
    found = list(
        parse(File("odd", (text[:place] + typed + text[place + dropped :]).encode()), errors.append)
    )
    assert found or errors
    assert all(p.atoms is None or np.isfinite(p.atoms.position).all() for p in found)


def test_sequence_without_a_header_is_named_after_its_file():
    assert [(p.name, p.sequence) for p in parsed(UBIQUITIN.lower(), "my protein.txt")] == [
        ("my_protein", UBIQUITIN)
    ]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b" \r\n", "empty"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "not plain text"),
        (b"Notes on our job for June about our boss", "not a FASTA file"),
        (b"id\tsccs\nd1abca_\ta.1.1.1\n", "not a FASTA file"),
        (f"{ATOMS[0]}\n {ATOMS[1]}".encode(), "doesn't start its line"),
        (b">a\n", "a has no sequence"),
        (b">a\nATGGCTAGCTAGGATCCGATTACA", "DNA or RNA"),
        (b">a\nAUGGCUAGCUAGGAUCCGAUUACA", "DNA or RNA"),
        (b">a\nMKV*LLE", "'*' at residue 4"),
        (b">a\n" + b"MKVLE" * 20_001, "over the limit"),
        (
            b"HEADER    DNA                                     01-JAN-00   1ABC\nEND\n",
            "no protein chain",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_is_named_with_its_cause(content, cause):
    with pytest.raises(FoldsearchError) as error:
        parsed(content)
    assert str(error.value).startswith("given.txt: ")
    assert cause in str(error.value)


def test_low_complexity_proteins_are_not_taken_for_dna():
    assert len(parsed(">a\n" + "A" * 40 + "\n>g\n" + "GGGGT" * 8)) == 2


def test_a_file_that_unpacks_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "LARGEST_FILE", 10_000)
    (path := tmp_path / "big.fasta.gz").write_bytes(gzip.compress(b">a\n" + b"M" * 20_000))
    with pytest.raises(FoldsearchError, match="over the limit"):
        only(path)


def test_genbank_gives_its_coding_sequences():
    entry = """LOCUS       MADE1                     18 bp    DNA     linear   SYN 01-JAN-2020
ACCESSION   MADE1
FEATURES             Location/Qualifiers
     CDS             1..18
                     /protein_id="P1.1"
                     /product="first"
                     /translation="MKVLE"
     CDS             complement(1..9)
                     /locus_tag="second"
ORIGIN
        1 atgaaagttc tggaataa
//
"""
    assert [(p.name, p.sequence) for p in parsed(entry)] == [("P1.1", "MKVLE"), ("second", "NFH")]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("plain.a3m", ">q\nMKVLE\n>h\nMRwwV-E\n"),
        ("hhblits.a3m", "#name\n>ss_pred\nCHHHC\n>ss_conf\n99999\n>q\nMKVLE\n>h\nMRwwV-E\n\0"),
        ("colabfold.a3m", "#5\t1\n>q\nMKVLE\n>h\t12\t0.5\nMRwV-E\n>q\nMKVLE\n"),
        (
            "blocks.txt",
            "# STOCKHOLM 1.0\n#=GF ID x\nq MK..\nh MRww\n#=GC RF xx..\n\nq VLE\nh V-E\n//\n",
        ),
        ("aligned.fasta", ">q\nMK--VLE\n>h\nmrwwv-e\n"),
    ],
)
def test_each_alignment_format_gives_the_same_profile(name, text):
    (protein,) = parsed(text, name, aligned=name.endswith("fasta"))
    assert (protein.name, protein.sequence) == ("q", "MKVLE")
    assert [AMINO_ACIDS[k] for k in np.flatnonzero(protein.profile[1] > 0.3)] == ["K", "R"]
    np.testing.assert_allclose(
        protein.profile[[0, 3], [AMINO_ACIDS.index(a) for a in "ML"]], 1, atol=1e-6
    )


def test_unaligned_sequences_are_not_an_alignment():
    with pytest.raises(FoldsearchError, match="not an alignment"):
        parsed(f">a\n{UBIQUITIN}\n>b\n{SUMO}\n", aligned=True)


def with_alternates(lines):
    return [
        line[:16] + place + line[17:]
        for line in lines
        for place in ("AB" if line[13:15] == "CB" else " ")
    ]


EDITS = {
    "crlf": lambda lines: [f"{line}\r" for line in lines],
    "pasted from a page": lambda lines: [line.replace(" ", "\u00a0") for line in lines],
    "no occupancy": lambda lines: [line[:54] for line in lines],
    "no chain name": lambda lines: [line[:21] + " " + line[22:] for line in lines],
    "two models": lambda lines: [
        "MODEL        1",
        *lines,
        "ENDMDL",
        "MODEL        2",
        *lines[:50],
        "ENDMDL",
    ],
    "alternate locations": with_alternates,
    "equal chains": lambda lines: [*lines, "TER", *(line[:21] + "Z" + line[22:] for line in lines)],
    "selenomethionine": lambda lines: [
        "HETATM" + line[6:].replace("MET", "MSE").replace(" SD  MSE", "SE   MSE")
        if "MET" in line
        else line
        for line in lines
    ],
    "force-field names": lambda lines: [line.replace("HIS", "HIE") for line in lines],
    "insertion codes": lambda lines: [
        line[:22] + "   9A" + line[27:] if line[22:26] == "  10" else line for line in lines
    ],
    "ligands": lambda lines: [
        *lines,
        "TER",
        "HETATM 9001 CA    CA B 201       1.000   1.000   1.000  1.00  0.00",
        "HETATM 9002  N   GLY B 202       5.000   1.000   1.000  1.00  0.00",
        "HETATM 9003  CA  GLY B 202       6.000   1.000   1.000  1.00  0.00",
    ],
}


@pytest.mark.parametrize("edit", EDITS)
def test_structures_as_they_come_give_the_same_template(edit):
    (protein,) = parsed("\n".join(EDITS[edit](ATOMS)), "horse.pdb")
    assert (protein.name, protein.digest()) == ("horse", only(HORSE).digest())


def test_hydrogens_and_old_columns_are_read():
    assert not np.char.startswith(only(INTERLEUKIN).atoms.name, "H").any()
    assert only(PROTEASE).sequence.startswith("PQITLWQRPL")


def test_a_chain_can_be_picked():
    assert [p.name for p in read_proteins(PROTEASE, chain="B")] == ["protease-dimer_B"]
    with pytest.raises(FoldsearchError, match="no protein chain C, only A, B"):
        list(read_proteins(PROTEASE, chain="C"))


@pytest.mark.parametrize("scale", [1, 0.01])
def test_doubtful_residues_of_a_predicted_model_lend_no_geometry(scale):
    horse = only(HORSE)
    plddt = np.where(np.isin(np.arange(len(horse)), [0, 1, 2, 3, 21, 22, 23, 103]), 40, 90) * scale
    (model,) = parsed(as_pdb(horse, plddt))
    assert model.sequence == horse.sequence
    assert np.isnan(model.trace[:, 0]).tolist() == (plddt < 70 * scale).tolist()
    (crystal,) = parsed("EXPDTA    X-RAY DIFFRACTION\n" + as_pdb(horse, plddt))
    (headerless,) = parsed(as_pdb(horse, 100 * scale - plddt))
    assert np.isfinite([crystal.trace, headerless.trace]).all()


def archive(path, members):
    with tarfile.open(path, "w:gz" if path.suffix == ".tgz" else "w") as tar:
        for name, data in members.items():
            info = tarfile.TarInfo(name)
            info.size = len(data)
            tar.addfile(info, io.BytesIO(data))
    return path


def test_an_archive_gives_each_template_once(tmp_path):
    structure = gemmi.read_pdb_string(PDB, max_line_length=72)
    structure.setup_entities()
    members = {
        "./a/horse.pdb": PDB.encode(),
        "b/horse.cif.gz": gzip.compress(structure.make_mmcif_document().as_string().encode()),
        "c/horse.pdb.gz": YEAST.read_bytes(),
        "dompdb/1abcA01": PDB.encode(),
        "a/._horse.pdb": b"\0\5",
        "README": b"About these files.",
    }
    found = read_templates([archive(tmp_path / "all.tgz", members)])
    assert [(p.name, len(p)) for p in found] == [("horse", 104), ("horse_2", 108), ("1abcA01", 104)]


@pytest.mark.parametrize("kept", [1024, 1100])
def test_a_cut_archive_is_refused(tmp_path, kept):
    path = archive(tmp_path / "all.tar", {f"{k}.fasta": b">a\nMKVLE" for k in range(3)})
    path.write_bytes(path.read_bytes()[:kept])
    with pytest.raises(FoldsearchError, match="cut short"):
        read_templates([path])


def test_a_sequence_and_its_structure_become_one_template(tmp_path):
    solved = only(HORSE)
    given = fasta(tmp_path / "full.fasta", **{solved.name: f"MHHHHHH{solved.sequence}"})
    (merged,) = read_templates([HORSE, given])
    assert np.isnan(merged.trace[:7]).all()
    np.testing.assert_array_equal(merged.trace[7:], solved.trace)
    assert merged.author_range(1, len(merged)) == ("1", "104")


@pytest.mark.parametrize(
    "text",
    [
        "one\ta.1.1.1\ntwo\tb.2.1.3\n",
        "\ufeffid,sccs\r\none,a.1.1.1\r\n\r\ntwo,b.2.1.3\r\n,\r\n",
        'My labels, 2024;;\n;;\n"Name";"Note";"Class"\n'
        '"one";"x, y";"a.1.1.1"\ntwo;;B.2.1.3\nthree;;\n',
        "sccs\tid\na.1.1.1\tone\nb.2.1.3\ttwo\n",
        "one   a.1.1.1\ntwo b.2.1.3",
        "# "
        "dir.cla\none\t1abc\tA:\ta.1.1.1\t14982\tcl=46456,cf=46457\ntwo\t2abc\tB:1-90\tb.2.1.3\t1\tcl=1\n",
        ">one a.1.1.1 (A:) Globin\nmkv\n>two b.2.1.3 (B:) Other\nmkv\n",
    ],
)
def test_label_files(tmp_path, text):
    (path := tmp_path / "labels").write_text(text, newline="")
    assert read_codes(path) == {"one": "a.1.1.1", "two": "b.2.1.3"}


def test_published_class_lists(tmp_path):
    path = tmp_path / "list"
    path.write_text(
        "# CATH\n1oaiA00     1    10     8    10     1     1     1     1     1    59 1.000\n"
    )
    assert read_codes(path) == {"1oaiA00": "1.10.8.10.1"}
    path.write_text("# names\n1.10.8    1oaiA00    :Helicase, Ruva Protein\n")
    assert read_names(path) == {"1.10.8": "Helicase, Ruva Protein"}
    path.write_text("46457\tcf\ta.1\t-\tA fold\n46460\tdm\ta.1.1.1\t-\tA protein\n")
    assert read_names(path) == {"a.1": "A fold"}
    for text in ("name;sccs;note\nA fold;a.1;checked\n", "a.1  A fold\n", "a.1,A fold,checked\n"):
        path.write_text(text)
        assert read_names(path) == {"a.1": "A fold"}


@pytest.mark.parametrize(
    ("text", "cause"),
    [("one,a.1.1\none,b.1.1", "line 2 gives one"), ("one,a.1.1\ntwo,oops", "line 2 has 'oops'")],
)
def test_doubtful_labels_are_refused(tmp_path, text, cause):
    (path := tmp_path / "labels.csv").write_text(text)
    with pytest.raises(FoldsearchError, match=cause):
        read_codes(path)


@pytest.mark.parametrize(
    "text",
    [
        "one,wild type\ntwo,mutant\n",
        "Run 5;;\nid;length;Class\none;9;wild type\ntwo;8;mutant\n",
        "wild type\tone\nmutant\ttwo\n",
    ],
)
def test_classes_in_words(tmp_path, text):
    (path := tmp_path / "classes.csv").write_text(text)
    assert read_classes(path, {"one", "two"}) == ({"one": "wild type", "two": "mutant"}, [])


@needs_shared
def test_real_files():
    inputs = SHARED / "data" / "inputs"
    found = {path.name: list(read_proteins(path)) for path in inputs.iterdir()}
    assert {name for name, proteins in found.items() if len(proteins) != 1} == set()
    assert (
        found["selenomethionine-1a8o.pdb"][0].digest()
        == found["selenomethionine-1a8o.cif"][0].digest()
    )
    assert found["selenomethionine-1a8o.pdb"][0].sequence.startswith("MDIRQ")
    assert found["insertion-codes-1gbt.cif"][0].insertions.strip()
    assert found["hhblits.a3m"][0].profile is not None
