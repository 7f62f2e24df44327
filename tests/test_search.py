import io
import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from Bio import SearchIO
from Bio.Seq import Seq
from Bio.SeqRecord import SeqRecord

from foldsearch import FoldsearchError, Protein, align, index, search, to_dataframe
from foldsearch.api import open_library
from foldsearch.engine import SHORTLIST, Engine, Options
from foldsearch.library.formats.structure_writer import as_pdb
from foldsearch.library.model import Model
from foldsearch.outputs.fields import hit_record, result_record
from tests.conftest import (
    HORSE,
    INTERLEUKIN,
    PROTEASE,
    SHARED,
    SUMO,
    THIOREDOXIN,
    TRYPSIN,
    UBIQUITIN,
    YEAST,
    fasta,
    needs_shared,
    only,
)  # fmt: skip

CYTOCHROME = only(HORSE).sequence


def fold(hit):
    return ".".join((hit.sccs or "").split(".")[:2])


def folds(hits):
    return {fold(hit) for hit in hits if hit.sccs}


def test_the_bundled_library_names_common_folds():
    results = list(search([SUMO, THIOREDOXIN, CYTOCHROME]))
    assert [folds(result.hits) for result in results] == [{"d.15"}, {"c.47"}, {"a.3"}]
    assert all(
        len(r.hits) == 5 and len(r.regions) == 1 and r.hits[0].probability > 0.95 for r in results
    )
    assert [result.query.name for result in results] == ["query", "query_2", "query_3"]


@needs_shared
def test_lysozyme_finds_a_lysozyme(run):
    first = run("query", SHARED / "data" / "inputs" / "comment-lines.fasta").out.splitlines()[2]
    assert "~d.2.1." in first and "lysozyme" in first


def test_hits_do_not_depend_on_other_queries_or_threads():
    proteins = [Protein("a", SUMO), Protein("b", THIOREDOXIN), Protein("c", CYTOCHROME)]

    def exact(results):
        return {r.query.name: (result_record(r), [hit.score for hit in r.hits]) for r in results}

    together = exact(search(proteins, threads=2))
    assert together == exact(search(proteins[::-1], threads=1))
    assert together["b"] == exact(search(proteins[1], threads=3))["b"]


def test_top_lengthens_the_shortlist_and_scores_fall():
    (result,) = search(UBIQUITIN, top=SHORTLIST + 30)
    assert len({hit.template for hit in result.hits}) == SHORTLIST + 30
    for name, sign in (("score", -1), ("probability", -1), ("evalue", 1)):
        assert (sign * np.diff([getattr(hit, name) for hit in result.hits]) >= 0).all()
    assert all(0 <= hit.superfamily_probability <= hit.probability <= 1 for hit in result.hits)


@pytest.mark.parametrize("kind", ["default", "full", "structure"])
def test_stronger_evidence_never_ranks_lower(bundled, kind):
    engine = Engine(bundled, Model(bundled.bundle))
    protein = only(HORSE) if kind == "structure" else Protein("q", CYTOCHROME)
    ranking = engine.rank(engine.model.query(protein), Options(all_features=kind == "full"))
    context = ("query_length", "template_length", "template_solved")
    svm, steps = ranking.ranker.svm, np.linspace(0, 20, 81)
    for place in range(0, SHORTLIST, 10):
        stronger = {
            name: ranking.features[name][place] + steps * spread * (name not in context)
            for name, spread in zip(svm.features.astype(str), svm.spread, strict=True)
        }
        assert (np.diff(ranking.ranker.calibration.to_bits(svm.decide(stronger))) > 0).all()


def test_evalues_count_poor_hits_too(bundled):
    """In a small library, a poor hit may be the best."""
    engine = Engine(bundled, Model(bundled.bundle))
    queries = [Protein("q", s) for s in (CYTOCHROME, UBIQUITIN, only(PROTEASE).sequence)]
    evalues = np.array(
        [engine.rank(engine.model.query(q), Options(exhaustive=True)).evalues for q in queries]
    )
    assert 1 / 3 < np.median(evalues) / (len(bundled) / 2) < 3


def test_json_keeps_its_contract(run, small, horse):
    (record,) = json.loads(
        run("query", horse, "--library", small.path, "--format", "json", "--top", 2).out
    )
    best = record["hits"][0]
    assert (record["query"], record["length"], len(record["hits"])) == ("horse", 104, 2)
    assert (best["template"], best["sccs"], best["description"]) == (
        "yeast-cytochrome",
        "a.3.1.1",
        "cytochrome fold",
    )
    assert best["probability"] > 0.95 and best["evalue"] < 1e-3
    assert best["template_start"] - best["query_start"] == 5
    assert best["template_author_start"] == str(best["query_start"])
    for hit in record["hits"]:
        template = small.protein(small.find(hit["template"])).sequence
        assert (
            hit["query_aligned"].replace("-", "")
            == CYTOCHROME[hit["query_start"] - 1 : hit["query_end"]]
        )
        assert (
            hit["template_aligned"].replace("-", "")
            == template[hit["template_start"] - 1 : hit["template_end"]]
        )
        assert (
            len(
                {
                    len(hit[key])
                    for key in (
                        "query_aligned",
                        "template_aligned",
                        "confidence",
                        "template_burial",
                    )
                }
            )
            == 1
        )


def test_biopython_reads_our_m8(run, small, horse):
    (theirs,) = SearchIO.parse(
        io.StringIO(run("query", horse, "--library", small.path, "--format", "m8").out), "blast-tab"
    )
    (ours,) = search(horse, small)
    assert [hit.id for hit in theirs] == [hit.template for hit in ours]
    for (hsp,), hit in zip(theirs, ours, strict=True):
        a, counts = hit.alignment, hit.alignment.to_biopython().counts()
        assert (hsp.query_range, hsp.hit_range) == (
            (a.query_start - 1, a.query_end),
            (a.template_start - 1, a.template_end),
        )
        assert (hsp.aln_span, hsp.mismatch_num) == (counts.aligned + counts.gaps, counts.mismatches)
        assert hsp.ident_pct == pytest.approx(100 * counts.identities / hsp.aln_span, abs=0.06)


def test_other_formats(run, small, tmp_path):
    queries = fasta(tmp_path / "q.fasta", **{"=1+1": CYTOCHROME, "peptide": "MKVLE"})

    def output(*options):
        return run(
            "query", queries, "--library", small.path, "--min-probability", 0.9, *options
        ).out

    assert (
        output("--format", "tsv", "--columns", "query,rank,template")
        == "query\trank\ttemplate\n'=1+1\t1\tyeast-cytochrome\n"
    )
    _, found, short = (line.split("\t") for line in output("--format", "summary").splitlines())
    assert (found[2], found[8]) == ("yeast-cytochrome", "1-104:a.3.1.1")
    assert short[:3] == ["peptide", "5", ""] and short[-1].startswith("too short")
    _, query, _, row, *_ = output("--format", "a3m").splitlines()
    assert len([letter for letter in row if not letter.islower()]) == len(query)
    assert "realigned" in output("--explain")
    assert output("--format", "m8", "--max-evalue", 0) == ""


def test_standard_input_and_a_closed_pipe(small):
    command = [
        sys.executable,
        "-m",
        "foldsearch",
        "query",
        "-",
        "--library",
        small.path,
        "--format",
        "m8",
    ]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(command, text=True, **pipes) as process:
        process.stdin.write(f">u\n{UBIQUITIN}\n" * 30)
        process.stdin.close()
        assert process.stdout.readline().startswith("u\tubiquitin\t100.0\t76\t0\t0\t1\t76\t1\t76\t")
        process.stdout.close()
        assert process.stderr.read() == ""


def test_a_search_imports_nothing_heavy(small, horse):
    heavy = "{'torch', 'sklearn', 'onnx', 'huggingface_hub', 'matplotlib', 'foldsearch.training'}"
    program = "import sys, foldsearch; list(foldsearch.search(*sys.argv[1:]))\n"
    program += f"print({heavy} & set(sys.modules))"
    assert (
        subprocess.check_output([sys.executable, "-c", program, horse, small.path], text=True)
        == "set()\n"
    )


def test_bad_files_get_one_line(run, small, horse, tmp_path):
    (empty := tmp_path / "empty.fasta").touch()
    run("query", tmp_path / "absent.fasta", status=1).refused("absent.fasta", "no such file")
    run("query", empty, "--format", "json", status=1).refused(empty, "empty")
    run("query", small.path, status=1).refused(small.path, "not plain text")
    run("query", horse, "--library", horse, status=1).refused(horse, "not a foldsearch library")
    run("query", horse, "--library", "scope40", status=1).refused("foldsearch download scope40")
    run("query", horse, "-o", horse, status=1).refused(horse, "also an input")
    run("query", horse, "-o", small.path, status=1).refused(small.path, "is a library")
    run("query", horse, "-o", tmp_path / "no" / "x", status=1).refused("no folder")
    run("index", empty.with_suffix(".x"), "-o", tmp_path / "new.h5", status=1).refused(
        "empty.x", "no such file"
    )
    run("info", empty, status=1).refused(empty, "empty")
    run("align", horse, "nothing", status=1).refused("nothing", "no such template")


def test_a_bad_record_is_named_and_the_rest_finish(run, small, tmp_path):
    queries = fasta(
        tmp_path / "q.fasta", first=SUMO, gene="ATGGCTAGCTAGGATCCGATTACA", last=CYTOCHROME
    )
    outcome = run(
        "query",
        queries,
        "--library",
        small.path,
        "--format",
        "json",
        "-o",
        tmp_path / "out",
        status=1,
    )
    assert "gene is DNA" in outcome.err
    assert [record["query"] for record in json.loads((tmp_path / "out").read_text())] == [
        "first",
        "last",
    ]
    with pytest.raises(FoldsearchError, match="gene is DNA"):
        list(search(queries, small))


def test_python_takes_many_kinds_of_query(small, horse, monkeypatch):
    monkeypatch.setenv("FOLDSEARCH_LIBRARY", str(small.path))
    sources = [
        horse,
        str(horse),
        CYTOCHROME,
        f">x\n{CYTOCHROME}",
        Seq(CYTOCHROME),
        SeqRecord(Seq(CYTOCHROME), "r"),
    ]
    table = to_dataframe(search(sources, top=1))
    assert list(table["query"]) == ["horse", "horse_2", "query", "x", "query_2", "r"]
    assert set(table.template) == {"yeast-cytochrome"} and table.score.nunique() == 1
    with pytest.raises(FoldsearchError, match="capital letters"):
        Protein("typed", "mkv le")
    assert open_library(None) is open_library(small.path)


@pytest.mark.parametrize("kept", [None, ("N", "CA", "C", "O"), ("CA",), ()])
def test_templates_of_any_detail_are_found(kept, tmp_path):
    yeast = only(YEAST)
    if kept == ():
        path = fasta(tmp_path / "yeast.fasta", yeast=yeast.sequence)
    else:
        atoms = yeast.atoms.select(np.isin(yeast.atoms.name, kept or yeast.atoms.name))
        (path := tmp_path / "yeast.pdb").write_text(as_pdb(replace(yeast, atoms=atoms)))
    library = index([path, PROTEASE], tmp_path / "library.h5")
    assert np.median(library.residues_of(0).detail) == {None: 3, ("CA",): 1, (): 0}.get(kept, 2)
    (result,) = search(CYTOCHROME, library)
    assert (
        result.hits[0].template == "yeast"
        and result.hits[0].probability > 0.95 > 0.5 > result.hits[1].probability
    )


def test_labels_play_no_part_in_ranking(small, tmp_path):
    (labels := tmp_path / "labels").write_text("".join(f"{name} g.1.1.1\n" for name in small.names))
    (copy := tmp_path / "copy.h5").write_bytes(small.path.read_bytes())
    relabelled = index([], copy, labels=labels, append=True)
    before, after = (next(search(SUMO, library)).hits for library in (small, relabelled))
    assert [(h.template, h.score) for h in before] == [(h.template, h.score) for h in after]
    assert {hit.sccs for hit in after} == {"g.1.1.1"}


def test_align_gives_the_alignment_of_a_search(run, small, horse):
    expected = hit_record(next(search(horse, small)).hits[0])
    assert (
        json.loads(
            run("align", horse, "yeast-cytochrome", "--library", small.path, "--format", "json").out
        )
        == expected
    )
    assert align(horse, YEAST).alignment.template_aligned == expected["template_aligned"]
    assert {"confidence", "secondary", "burial"} <= set(run("align", horse, YEAST).out.split())


def test_end_to_end_reaches_the_ends():
    lengths = [
        len(align(SUMO, INTERLEUKIN, end_to_end=whole).alignment.pairs) for whole in (False, True)
    ]
    assert lengths[0] < 40 < lengths[1]
    a = align(CYTOCHROME, YEAST, end_to_end=True).alignment
    assert (a.query_start, a.template_end) == (1, 108) and a.confidence.mean() > 0.9


def test_align_takes_in_every_domain_that_the_template_has():
    both = align(
        THIOREDOXIN + CYTOCHROME, Protein("t", THIOREDOXIN + only(YEAST).sequence)
    ).alignment
    assert both.query_start < 5 and len(both.pairs) > 200
    one = align(THIOREDOXIN + CYTOCHROME, YEAST)
    assert one.alignment.query_start > 100 and one.score > 0.85 * align(CYTOCHROME, YEAST).score


def test_a_structure_is_a_query(small):
    (result,) = search(TRYPSIN.with_name("1BRU_P.pdb.gz"), small)
    record = hit_record(result.hits[0])
    assert (record["template"], record["query_start"], record["query_author_start"]) == (
        "1A0J_A",
        1,
        "16",
    )


def test_alignments_give_profiles(small, tmp_path):
    (alignment := tmp_path / "ubiquitin.a3m").write_text(f">u\n{UBIQUITIN}\n>s\n{SUMO[21:]}\n")
    database = fasta(tmp_path / "db.fasta", yeast=only(YEAST).sequence, other=THIOREDOXIN)
    (given,), (built,) = search(alignment, small), search(CYTOCHROME, small, homologs=database)
    assert given.hits[0].template == "ubiquitin" and "coemission_local" in given.hits[0].features
    assert 0.3 < (built.query.profile.max(axis=1) < 0.9).mean() < 0.5
    library = index(
        fasta(tmp_path / "u.fasta", ubiquitin=UBIQUITIN), tmp_path / "l.h5", alignments=tmp_path
    )
    np.testing.assert_allclose(library.protein(0).profile, given.query.profile, atol=0.01)


@pytest.mark.parametrize(
    ("sequence", "flag"),
    [
        ("Q" * 60, "low complexity"),
        ("GGGGS" * 8 + "HHHHHH", "low complexity"),
        ("WIPG" * 46, "low complexity"),
        ("VPGKGE" * 15, "low complexity"),
        ("EEPSRKAEETKNTRESRGTE", "disordered"),
        (  # A piece of it is searched alone.
            "GETAPSTPPESDPGEAQEPESGSTPEQPGRPTEESSKEPSRKAEETKNTRESRGTEGGPSNAEESAEKPAPPKSPPERAPQRQKTEEEGQ",
            "disordered",
        ),
        ("MKWVTFISLLFLFSSAYSRGVFRR", "signal peptide"),
        ("RMKQLEDKVEELLSKNYHLENEVARLKKLVGERLEAEIEQLRAQNQELQRQ", "coiled coil or long helix"),
        ("SEPEITLIIFGVMAGVIGTILLISYGIRRLIKK", "membrane helix"),
        (
            "MEEPQSDPSVEPPLSQETFSDLWKLLPENNVLSPLPSQAMDDLMLSPDDIEQWFTEDPGPDEAPRMPEAAPPVAPAPAAPTPAAPAPAPSWPLSSS",
            "disordered",
        ),
    ],
)
def test_sequences_without_a_fold_are_flagged_and_not_confident(sequence, flag):
    (result,) = search(sequence)
    assert flag in {each.kind for each in result.flags}
    assert result.hits[0].probability < 0.5 and result.note == "no confident hit"


def test_shuffled_sequences_find_nothing():
    rng = np.random.default_rng(0)
    shuffled = ["".join(rng.permutation(list(s))) for s in (THIOREDOXIN, SUMO, CYTOCHROME) * 4]
    assert max(result.hits[0].probability for result in search(shuffled)) < 0.5


def test_a_flagged_sequence_still_finds_itself():
    helix = "RMKQLEDKVEELLSKNYHLENEVARLKKLVGERLEAEIEQLRAQNQELQRQ"
    assert align(helix, Protein("same", helix)).probability > 0.5


def architecture(sequence, library=None):
    (result,) = search(sequence, library)
    return [
        (region.segments, fold(next(hit for hit in region.hits if hit.sccs)))
        for region in result.regions
    ]


def assert_architecture(found, expected):
    assert [(len(segments), name) for segments, name in found] == [
        (len(s), name) for s, name in expected
    ]
    for (segments, _), (wanted, _) in zip(found, expected, strict=True):
        np.testing.assert_allclose(segments, wanted, atol=15)


def test_each_domain_gets_its_own_hits():
    found = architecture(THIOREDOXIN + "GGGGS" * 4 + UBIQUITIN + CYTOCHROME)
    assert_architecture(
        found, [([(1, 114)], "c.47"), ([(125, 205)], "d.15"), ([(206, 309)], "a.3")]
    )


def test_a_repeated_domain_is_found_each_time():
    assert_architecture(
        architecture(UBIQUITIN * 4), [([(76 * k + 1, 76 * k + 76)], "d.15") for k in range(4)]
    )


def test_an_inserted_domain_leaves_two_segments():
    host = only(TRYPSIN).sequence
    found = architecture(host[:130] + THIOREDOXIN + host[130:])
    assert_architecture(found, [([(1, 130), (240, 332)], "b.47"), ([(131, 239)], "c.47")])


def test_a_chain_longer_than_any_domain(small):
    found = architecture((only(TRYPSIN).sequence + CYTOCHROME) * 4, small)
    assert [name for _, name in found] == ["b.47", "a.3"] * 4


def test_a_long_template_does_not_dilute_a_hit(tmp_path):
    chain = only(TRYPSIN).sequence + UBIQUITIN + THIOREDOXIN
    library = index(fasta(tmp_path / "t.fasta", alone=UBIQUITIN, chain=chain), tmp_path / "l.h5")
    hits = {hit.template: hit for hit in next(search(SUMO[18:], library))}
    assert hits["chain"].probability > 0.95 and hits["chain"].score > 0.75 * hits["alone"].score
    assert (
        220 <= hits["chain"].alignment.template_start < hits["chain"].alignment.template_end <= 302
    )
