import pytest
from hypothesis import given
from hypothesis import strategies as st

from foldsearch import Protein, align, search
from foldsearch.features.flags import Flag, Kind
from foldsearch.features.tags import untagged
from tests.conftest import INTERLEUKIN, SUMO, THIOREDOXIN, UBIQUITIN, only

LONG_TAG = "MHHHHHHSSGLVPRGSGMKETAAAKFERQHMDSPDLGTDDDDK"


@pytest.mark.parametrize(
    "before", ["", "MGSSHHHHHHSSGLVPRGS", "MHHHHHHSSGVDLGTENLYFQ", "MDYKDDDDK", LONG_TAG]
)
@pytest.mark.parametrize("after", ["", "HHHHHH", "EQKLISEEDLNSAVDHHHHHH"])
def test_tags_are_cut_from_either_end(before, after):
    kept = untagged(before + SUMO + after)
    assert (before + SUMO + after)[kept.start : kept.stop] == SUMO


def test_a_motif_inside_a_protein_stays():
    fusion = THIOREDOXIN + "HHHHHHSSGLVPRGS" + SUMO
    assert untagged(fusion) == range(len(fusion))


@given(st.lists(st.sampled_from(["HHHHHH", "H", "DDDDK", "GS", "ACDEFGIKLMNPQ"])).map("".join))
def test_what_is_left_lies_within_the_sequence(sequence):
    kept = untagged(sequence)
    assert 0 <= kept.start <= kept.stop <= len(sequence)


def test_a_tag_changes_no_score(small):
    clean, tagged = search([UBIQUITIN, LONG_TAG + UBIQUITIN + "HHHHHH"], small)
    assert [(h.template, h.score) for h in tagged] == [(h.template, h.score) for h in clean]
    assert tagged.hits[0].alignment.query_start == len(LONG_TAG) + 1
    assert tagged.flags == [Flag(Kind.TAG, 1, 43), Flag(Kind.TAG, 120, 125)]


@pytest.mark.parametrize("end_to_end", [False, True])
def test_a_shared_tag_is_no_likeness(end_to_end):
    template = Protein("t", LONG_TAG + only(INTERLEUKIN).sequence)
    assert align(LONG_TAG + THIOREDOXIN, template, end_to_end=end_to_end).probability < 0.5


def test_nor_is_one_between_a_protein_and_its_fusion_partner():
    fusion, template = THIOREDOXIN + LONG_TAG + SUMO, LONG_TAG + only(INTERLEUKIN).sequence
    assert align(fusion, Protein("t", template)).probability < 0.5
    assert Flag(Kind.TAG, 111, 152) in next(search(fusion)).flags


@pytest.mark.parametrize("format", ["table", "json", "summary"])
def test_a_tag_alone_is_too_short(run, small, tmp_path, format):
    (query := tmp_path / "q.fasta").write_text(f">tag\n{LONG_TAG}\n")
    options = ("--library", small.path, "--format", format, "--html", tmp_path / "r.html")
    assert "too short" in run("query", query, *options).out
