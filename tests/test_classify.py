import json
from collections import Counter

import numpy as np
import pyhmmer
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.base import clone
from sklearn.model_selection import cross_val_score
from sklearn.naive_bayes import BernoulliNB, GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier

from foldsearch.classify import methods
from foldsearch.classify.classifier import Classifier
from foldsearch.classify.evaluation import assign_folds, cross_validate
from foldsearch.classify.motif_encodings import (
    DDSM,
    ActiveMotifs,
    DiscriminativeDescriptors,
    NGrams,
)
from foldsearch.classify.profile_encodings import Composition, FunctionalDomains
from foldsearch.classify.settings import EncodingName, Method, Settings
from foldsearch.features.matrices import substitution_matrix
from foldsearch.features.motifs.substitution import Substitution
from foldsearch.library.alphabet import AMINO_ACIDS
from foldsearch.library.homologs import digitised
from tests.conftest import HORSE, SUMO, THIOREDOXIN, UBIQUITIN, fasta, only

labelled = st.lists(
    st.tuples(st.text("ILVMKRX", min_size=1, max_size=14), st.integers(0, 2)),
    min_size=2,
    max_size=7,
)
shares = st.sampled_from([0, 0.3, 0.5, 1])


def test_table_1_of_the_paper():
    motifs = ["LLK", "IMK", "VMK", "GGP", "RI", "RV", "RF", "RA", "PP"]
    rule = Substitution(threshold=0.55)
    assert [motifs[k] for k in rule.main_motifs(motifs)] == [
        "LLK",
        "LLK",
        "LLK",
        "GGP",
        "RI",
        "RI",
        "RI",
        "RV",
        "PP",
    ]
    # The paper prints 0.72 for RF, as for RV; its own formula gives 1 - 5/8 x 6/10.
    np.testing.assert_allclose(
        rule.mutability(motifs), [0.89, 0.87, 0.86, 0, 0.75, 0.72, 0.625, 0.5, 0], atol=0.007
    )


def substrings(sequence):
    every = (sequence[i:j] for i in range(len(sequence)) for j in range(i + 1, len(sequence) + 1))
    return [word for word in every if "X" not in word]


def brute_force_dd(sequences, classes, alpha, beta):
    def tells(word):
        having = {
            c: np.mean([word in s for s, k in zip(sequences, classes, strict=True) if k == c])
            for c in classes
        }
        return any(
            share > 0
            and share >= alpha
            and all(other <= beta for k, other in having.items() if k != c)
            for c, share in having.items()
        )

    counts = Counter(word for sequence in sequences for word in substrings(sequence))
    telling = {word for word, count in counts.items() if count > 1 and tells(word)}
    return sorted(word for word in telling if telling.intersection(substrings(word)) == {word})


@given(labelled, shares, shares)
def test_dd_equals_brute_force(rows, alpha, beta):
    sequences, classes = zip(*rows, strict=True)
    expected, dd = (
        brute_force_dd(sequences, classes, alpha, beta),
        DiscriminativeDescriptors(alpha, beta),
    )
    table = dd.fit_transform(sequences, classes).toarray()
    assert dd.features_ == expected
    assert table.tolist() == [[word in sequence for word in expected] for sequence in sequences]


@given(
    labelled,
    shares,
    st.sampled_from(["BLOSUM62", "PAM250", "GONNET1992", "RISLER"]),
    st.sampled_from([0, 0.5, 0.7, 0.9, 1]),
)
def test_ddsm_equals_brute_force(rows, beta, matrix, threshold):
    sequences, classes = zip(*rows, strict=True)
    scores = substitution_matrix(matrix, AMINO_ACIDS).astype(float)

    def letter_scores(motif, other):
        return [
            scores[AMINO_ACIDS.index(a), AMINO_ACIDS.index(b)]
            for a, b in zip(motif, other, strict=True)
        ]

    def stands_for(motif, other):
        if len(motif) != len(other):
            return False
        found = letter_scores(motif, other)
        return min(found) >= 0 and sum(found) >= threshold * sum(letter_scores(motif, motif)) - 1e-5

    def mutability(motif):
        rows = (scores[AMINO_ACIDS.index(a)] for a in motif)
        return round(
            1
            - np.prod(
                [
                    own / row[row > 0].sum()
                    for own, row in zip(letter_scores(motif, motif), rows, strict=True)
                ]
            ),
            9,
        )

    repeats = brute_force_dd(sequences, classes, 0, beta)
    mains = sorted(
        {max((m for m in repeats if stands_for(m, word)), key=mutability) for word in repeats}
    )
    ddsm = DDSM(0, beta, matrix, threshold)
    table = ddsm.fit_transform(sequences, classes).toarray()
    assert ddsm.features_ == mains
    assert table.tolist() == [
        [any(stands_for(m, word) for word in substrings(s)) for m in mains] for s in sequences
    ]


@given(labelled, st.integers(0, 1))
def test_ngrams_and_active_motifs_equal_brute_force(rows, mutations):
    sequences = [sequence for sequence, _ in rows]
    words = sorted({word for sequence in sequences for word in substrings(sequence)})
    assert NGrams(3).fit(sequences).features_ == [word for word in words if len(word) == 3]

    def has(sequence, motif):
        return any(
            len(w) == len(motif) and sum(map(str.__ne__, w, motif)) <= mutations
            for w in substrings(sequence)
        )

    active = [
        word
        for word in words
        if len(word) >= 2 and np.mean([has(s, word) for s in sequences]) >= 0.5
    ]
    assert ActiveMotifs(2, 0.5, mutations).fit(sequences).features_ == active


def mutants(sequence, count, rng, rate=0.15):
    return [
        "".join(rng.choice(list(AMINO_ACIDS)) if rng.random() < rate else a for a in sequence)
        for _ in range(count)
    ]


@pytest.fixture(scope="module")
def families():
    rng = np.random.default_rng(0)
    parents = {
        "=ubiquitin": UBIQUITIN,
        "thioredoxin's": THIOREDOXIN,
        "cytochrome": only(HORSE).sequence,
    }
    rows = [
        (mutant, name) for name, parent in parents.items() for mutant in mutants(parent, 5, rng)
    ]
    return [sequence for sequence, _ in rows], [name for _, name in rows]


@pytest.mark.parametrize(
    ("method", "theirs", "encoding"),
    [
        (Method.NAIVE_BAYES, BernoulliNB(), NGrams(2)),
        (Method.NAIVE_BAYES, GaussianNB(var_smoothing=1e-3), Composition()),
        (Method.NEAREST_NEIGHBOUR, KNeighborsClassifier(1), Composition()),
        (
            Method.TREE,
            DecisionTreeClassifier(criterion="entropy", min_samples_leaf=2, random_state=0),
            NGrams(2),
        ),
    ],
)
def test_saved_arrays_decide_as_scikit_learn_does(method, theirs, encoding):
    rng = np.random.default_rng(1)
    table, classes = encoding.fit_transform(mutants(SUMO, 120, rng, 0.6)), rng.integers(3, size=60)
    ours = methods.decide(methods.fit(method, table[:60], classes), table[60:]).argmax(axis=1)
    given = table if method is Method.TREE else table.toarray()
    np.testing.assert_array_equal(ours, theirs.fit(given[:60], classes).predict(given[60:]))


@pytest.mark.parametrize(
    "settings",
    [Settings(encoding) for encoding in EncodingName if encoding is not EncodingName.DOMAINS]
    + [
        Settings(EncodingName.NGRAMS, method)
        for method in Method
        if method is not Method.LARGEST_CLASS
    ],
    ids=lambda settings: f"{settings.encoding} {settings.method}",
)
def test_a_saved_classifier_recognises_the_parents(families, settings, tmp_path):
    fitted, parents = Classifier(settings).fit(*families), [UBIQUITIN, THIOREDOXIN]
    fitted.save(tmp_path / "classifier.h5")
    loaded = Classifier.load(tmp_path / "classifier.h5")
    np.testing.assert_array_equal(loaded.scores(parents), fitted.scores(parents))
    assert loaded.predict(parents) == ["=ubiquitin", "thioredoxin's"]


def test_domains_come_from_hmms_or_from_a_library(small, tmp_path):
    alphabet = pyhmmer.easel.Alphabet.amino()
    hmm, *_ = pyhmmer.plan7.Builder(alphabet).build(
        digitised([UBIQUITIN])[0], pyhmmer.plan7.Background(alphabet)
    )
    with (tmp_path / "one.hmm").open("wb") as file:
        hmm.write(file)
    sequences = [THIOREDOXIN, "GSHM" + UBIQUITIN]
    for encoding in (
        FunctionalDomains(hmms=(tmp_path / "one.hmm").read_text()),
        FunctionalDomains(library=str(small.path)),
    ):
        assert encoding.fit_transform(sequences).toarray().tolist() == [[0], [1]]


def test_encodings_work_in_scikit_learn_pipelines(families):
    assert (
        cross_val_score(
            make_pipeline(clone(DDSM(threshold=0.8)), BernoulliNB()), *families, cv=5
        ).mean()
        > 0.9
    )


def test_motifs_are_chosen_inside_each_fold():
    """On random labels, motifs chosen from all the sequences would still seem to work."""
    rng = np.random.default_rng(2)
    sequences, classes = mutants(SUMO, 120, rng, 1), rng.choice(["a", "b"], 120)
    assert cross_validate(Classifier(Settings(EncodingName.DD)), sequences, classes).accuracy < 0.62
    assert (
        cross_val_score(
            BernoulliNB(), DiscriminativeDescriptors().fit_transform(sequences, classes), classes
        ).mean()
        > 0.9
    )


def test_folds_are_even_and_keep_copies_together():
    folds = assign_folds([*"abcdefgh", "a"], np.array([0, 0, 0, 0, 1, 1, 1, 1, 0]), 4, seed=3)
    assert sorted(folds[:4]) == sorted(folds[4:8]) == [0, 1, 2, 3] and folds[0] == folds[8]


def test_commands(run, families, tmp_path):
    sequences, classes = families
    given = fasta(
        tmp_path / "all.fasta", **{f"sp|P{k}|X": sequence for k, sequence in enumerate(sequences)}
    )
    (labels := tmp_path / "labels.csv").write_text(
        "id,class\n" + "".join(f"P{k},{c}\n" for k, c in enumerate(classes))
    )
    common = (given, "--labels", labels)

    evaluate = ("classify", "evaluate", *common, "--format", "json")
    record = json.loads(
        run(*evaluate, "--encoding", "ddsm", "--leave-one-out", "--plots", tmp_path).out
    )
    assert (record["accuracy"], record["folds"], record["confusion"]) == (
        1,
        15,
        (5 * np.eye(3)).tolist(),
    )
    assert {path.name for path in tmp_path.glob("*.png")} == {"confusion.png", "roc.png"}
    assert json.loads(run(*evaluate, "--classifier", "largest-class", "--folds", 5).out)[
        "accuracy"
    ] == pytest.approx(1 / 3)

    label, motif, support, size, elsewhere, _ = (
        run("motifs", *common, "--format", "tsv").out.splitlines()[1].split("\t")
    )
    assert (label, support, size, elsewhere) == (
        "'=ubiquitin",
        "5",
        "5",
        "0",
    ) and motif in UBIQUITIN
    assert motif in run("motifs", *common, "--top", 1).out
    arff, context = (run("motifs", *common, "--format", kind).out for kind in ("arff", "context"))
    assert "'thioredoxin\\'s'" in arff and arff.count(" 1,") == sum(
        row.split("\t").count("1") for row in context.splitlines()
    )

    files = [
        fasta(
            tmp_path / f"{name}.fasta", **{f"s{k}": sequences[k] for k in range(start, start + 5)}
        )
        for name, start in (("u", 0), ("t", 5))
    ]
    run("classify", "train", *files, "--encoding", "ngrams", "-o", tmp_path / "model.h5")
    assert run(
        "classify", "predict", tmp_path / "model.h5", fasta(tmp_path / "new.fasta", x=THIOREDOXIN)
    ).out.split()[3:5] == ["x", "t"]
    run("classify", "evaluate", given, status=1).refused("at least two classes")
    run("motifs", *common, "--matrix", "nothing", status=1).refused("no matrix is called nothing")
