import subprocess
import sys

import numpy as np
import pytest

from foldsearch.benchmark.measures import Judge, Listing, Sample, sensitivity, top
from foldsearch.ranking import evidence
from foldsearch.training.evidence import evidence_weights
from tests.conftest import SHARED, fasta, needs_shared

CODES = {
    "q": "a.1.1.1",
    "family": "a.1.1.1",
    "superfamily": "a.1.1.2",
    "fold": "a.1.2.1",
    "fold2": "a.1.2.1",
    "other": "b.1.1.1",
}


def judged(names, scores=None, codes=CODES):
    scores = (
        -np.arange(len(names.split()), dtype=float) if scores is None else np.array(scores, float)
    )
    return Judge(codes).judge(Listing("q", names.split(), scores, -scores), codes["q"])


def test_measures_by_hand():
    found = judged("q unlabelled superfamily family family fold other fold2")
    assert [found.first_rank(level) for level in (3, 2, 1)] == [2, 1, 1]
    assert [found.sensitivity(level) for level in (3, 2, 1)] == [1, 1 / 2, 1 / 3]
    assert (
        top([found], 3, 1).mean(),
        top([found], 3, 5).mean(),
        sensitivity([judged("")], 1).mean(),
    ) == (0, 100, 0)


def test_ties_never_flatter():
    found = judged("family other", [5, 5])
    assert (found.first_rank(3), found.sensitivity(3)) == (2, 0)


def test_cath_levels():
    codes = {
        "q": "3.40.50.300",
        "same": "3.40.50.300",
        "topology": "3.40.50.720",
        "architecture": "3.40.30.10",
    }
    assert Judge(codes).levels == ["fold", "superfamily"]
    assert judged("same topology architecture", codes=codes).kinship.tolist() == [2, 1, 0]


def test_the_bootstrap_draws_whole_folds():
    sample = Sample.of([(1.0, "big")] * 99 + [(0.0, "small")])
    assert (sample.mean(), sample.mean(by_fold=True), sample.interval()) == (0.99, 0.5, (0, 1))


def levels(report):
    return [
        line.split()
        for line in report.splitlines()
        if line.startswith(("family", "superfamily ", "superfamily\t", "fold"))
    ][:3]


@pytest.fixture
def labelled_set(bundled, tmp_path):
    """Small domains of three folds, with relatives at every level once half of them are cut
    short.
    """
    chosen = [
        k
        for k, code in enumerate(bundled.codes)
        if code.startswith(("a.2.", "b.34.", "d.15.")) and bundled.lengths[k] < 90
    ]
    proteins = [bundled.protein(k) for k in chosen[::4]]
    sequences = {p.name: p.sequence for p in proteins} | {
        f"{p.name}x": p.sequence[4:] for p in proteins[::2]
    }
    rows = [
        f"{name}\t{bundled.codes[bundled.find(name.removesuffix('x'))]}\n" for name in sequences
    ]
    (tmp_path / "labels.tsv").write_text("id\tsccs\n" + "".join(rows))
    return fasta(tmp_path / "set.fasta", **sequences), tmp_path / "labels.tsv"


def test_benchmark_scores_what_query_lists(run, labelled_set, tmp_path):
    sequences, labels = labelled_set
    run("index", sequences, "--labels", labels, "-o", library := tmp_path / "set.h5")
    report = run(
        "benchmark", library, "--features", "--cross-validate", "--plots", tmp_path / "plots"
    ).out
    run(
        "query",
        sequences,
        "--library",
        library,
        "--format",
        "m8",
        "--top",
        1000,
        "-o",
        hits := tmp_path / "hits.m8",
    )
    assert levels(run("benchmark", sequences, "--labels", labels, "--hits", hits).out) == levels(
        report
    )
    assert (
        levels(report)[0][2] == "100.0"
        and "information gain" in report
        and "cross-validation" in report
    )
    assert len(list((tmp_path / "plots").glob("*.png"))) == 2


@needs_shared
def test_measures_agree_with_the_reference_script(run, tmp_path):
    folder, rng = SHARED / "data" / "scope40", np.random.default_rng(0)
    names, codes = np.array(
        [line.split("\t")[:2] for line in (folder / "labels.tsv").read_text().splitlines()[1:]]
    ).T
    folds = np.array([".".join(code.split(".")[:2]) for code in codes])
    with (tmp_path / "hits").open("w") as hits:
        for query in (
            line[1:]
            for line in (folder / "queries-validation.fasta").read_text().split()
            if line[0] == ">"
        ):
            noisy = (
                4 * (folds == folds[names == query])
                + (codes == codes[names == query])
                + rng.normal(size=len(names))
            )
            hits.writelines(f"{query}\t{name}\n" for name in names[np.argsort(-noisy)[:100]])
    script = [
        sys.executable,
        SHARED / "tools" / "score_hits.py",
        folder / "labels.tsv",
        hits.name,
        "--split",
        "validation",
    ]
    options = (
        "--labels",
        folder / "labels.tsv",
        "--queries",
        folder / "queries-validation.fasta",
        "--hits",
        hits.name,
    )
    assert levels(run("benchmark", folder / "sequences.fasta", *options).out) == levels(
        subprocess.check_output(script, text=True)
    )


def test_each_kind_of_relative_is_found_by_its_own_feature():
    rng = np.random.default_rng(0)
    kinship = np.tile([3, 2, 1, *[0] * 27], 100)
    x = rng.normal(size=(len(kinship), 4))
    x[:, :3] += 4 * (kinship[:, None] == [1, 2, 3])
    x[:, 3] -= 2 * (kinship > 0)
    weights = evidence_weights(x, [False] * 4, kinship, np.arange(len(x)) // 30, np.ones(len(x)))
    assert weights[:3].argmax(axis=0).tolist() == [0, 1, 2]
    assert (weights[3] == 0).all(), "evidence never counts against a pair"
    first_three = np.argsort(-evidence(x, weights).reshape(100, 30))[:, :3]
    assert (first_three < 3).mean() > 0.85
