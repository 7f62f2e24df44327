import numpy as np
import pytest

from foldsearch import Protein, align, search
from foldsearch.guards import vouched_for
from foldsearch.ranking import DEFAULT, Ranker
from tests.conftest import THIOREDOXIN

RIBONUCLEASE = (  # PDB 4X09
    "MWPKRLTKAHWFEIQHIQPSPLQCNRAMSGINNYTQHCKHQNTFLHDSFQNVAAVCDLLSIVCKNRRHNCHQSSKPVNMTDCRLTSGKYPQCRY"
    "SAAAQYKFFIVACDPPQKSDPPYKLVPVHLDSIL"
)
STAT = (  # PDB 3WWT
    "MSQWYELQQLDSKFLEQVHQLYDDSFPMEIRQYLAQWLEKQDWEHAANDVSFATIRFHDLLSQLDDQYSRFSLENNFLLQHNIRKSKRNLQDNF"
    "QEDPIQMSMIIYSCLKEERKILENAQRFN"
)


@pytest.mark.parametrize(
    ("sequence", "template"),
    [(RIBONUCLEASE, "1GQV_A_1-135"), (STAT, "1BGF_A_1-124")],
    ids=["taken for disordered", "taken for a coiled coil"],
)
def test_a_relative_that_esm_cannot_see_is_found(sequence, template):
    (alone,), (in_a_chain,) = search(sequence), search(THIOREDOXIN + sequence)
    for hit in (alone.hits[0], in_a_chain.regions[-1].hits[0]):
        assert hit.template == template and hit.probability > 0.95
        assert 0.4 < hit.alignment.identity < 0.6 and len(hit.alignment.pairs) > 110
    assert alone.flags == in_a_chain.flags == []


def test_it_is_found_from_an_alignment_too(tmp_path):
    (alignment := tmp_path / "q.a3m").write_text(f">a\n{RIBONUCLEASE}\n>b\n-{RIBONUCLEASE[1:]}\n")
    (result,) = search(alignment)
    assert result.query.profile is not None and result.hits[0].template == "1GQV_A_1-135"


@pytest.mark.parametrize("letters", ["PEVKAPEKSG", "SGQNYPRGSD", "CGNDCTRYKW"])
def test_a_shared_composition_is_no_match(letters):
    ours, theirs = map("".join, np.random.default_rng(0).choice(list(letters), (2, 250)))
    assert align(ours, Protein("t", theirs)).features["letter_match"] == 0


def test_a_match_only_raises_and_a_closer_one_raises_more(bundled):
    calibration = Ranker.from_arrays(bundled.bundle.ranker, DEFAULT).calibration
    matches = np.array([0, 21, 25, 40, 400.0])
    raised = vouched_for(np.full(5, -9.0), matches, calibration)
    assert raised[0] == -9 and (np.diff(raised) > 0).all()
    assert (calibration.to_bits(raised[1:]) < matches[1:]).all()
    assert (vouched_for(np.full(5, 99.0), matches, calibration) == 99).all()
