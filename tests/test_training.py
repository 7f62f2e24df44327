import gzip
import shutil
from itertools import pairwise

import numpy as np
import pytest

from foldsearch import index, search
from foldsearch.library.bundle import Bundle
from foldsearch.library.distance_map import predict_outline, predict_pairs
from foldsearch.library.encoder import encode_residues, pack
from foldsearch.library.formats.structure_writer import as_pdb
from foldsearch.library.geometry import neighbour_graph
from foldsearch.library.network import Layers
from tests.conftest import DATA, HORSE, SUMO, UBIQUITIN, YEAST, fasta, only
from tests.test_readers import archive

torch = pytest.importorskip("torch")
from foldsearch.training.autograd import TorchLayers, with_tensors  # noqa: E402


def in_torch(weights):
    net = TorchLayers()
    net.weights, net.training = {name: torch.tensor(w) for name, w in weights.items()}, False
    return net


def test_a_training_batch_encodes_as_a_search_does():
    weights, proteins, rng = (
        Bundle.load().encoder,
        [only(HORSE), only(YEAST)],
        np.random.default_rng(0),
    )
    inputs = [
        (p.codes, rng.normal(size=(len(p), 1280)).astype("f4"), neighbour_graph(p.trace))
        for p in proteins
    ]
    together = encode_residues(in_torch(weights), with_tensors(pack(*zip(*inputs, strict=True))))
    alone = [encode_residues(Layers(weights), pack(*zip(each, strict=True))) for each in inputs]
    for name, values in vars(together).items():
        np.testing.assert_allclose(
            values, np.concatenate([getattr(each, name) for each in alone]), atol=2e-3
        )


@pytest.mark.parametrize(
    "part, predict", [("distance_map", predict_pairs), ("outline", predict_outline)]
)
def test_distances_are_the_same_in_numpy_and_torch(part, predict):
    weights, rng = getattr(Bundle.load(), part), np.random.default_rng(0)
    inputs = (
        rng.uniform(0, 60, (1, 72, 72, 48)).astype("f4"),
        rng.normal(size=(1, 72, 1280)).astype("f4"),
    )
    np.testing.assert_allclose(
        predict(in_torch(weights), *map(torch.tensor, inputs)),
        predict(Layers(weights), *inputs),
        atol=5e-3,
    )


def table(path, header, rows):
    text = "".join("\t".join(map(str, row)) + "\n" for row in [header.split(), *rows])
    path.write_bytes(gzip.compress(text.encode()) if path.suffix == ".gz" else text.encode())


@pytest.fixture
def data(bundled, tmp_path):
    """Folders of the real layout, from small domains of the bundled library. The made-up
    alignments and areas teach nothing, but take every path that real ones do.
    """
    splits = {
        "a.2": "train",
        "d.15": "train",
        "a.4": "train",
        "b.1": "train",
        "b.34": "validation",
        "a.60": "validation",
        "d.58": "validation",
        "b.40": "test",
    }
    domains, rows = [], []
    for fold, split in splits.items():
        chosen = [
            k
            for k, code in enumerate(bundled.codes)
            if code.startswith(f"{fold}.") and 80 <= bundled.lengths[k] <= 100
        ]
        domains += [bundled.template(k) for k in chosen[:4]]
        rows += [(bundled.names[k], bundled.codes[k], split, "no") for k in chosen[:4]]
    scope, homstrad = tmp_path / "scope", tmp_path / "homstrad"
    scope.mkdir(), homstrad.mkdir()
    proteins = [template.protein for template in domains]
    fasta(scope / "sequences.fasta", **{p.name: p.sequence for p in proteins})
    shutil.move(
        archive(tmp_path / "s.tar", {f"{p.name}.pdb": as_pdb(p).encode() for p in proteins}),
        scope / "structures.tar.xz",
    )
    table(scope / "labels.tsv", "id sccs split near_lindahl", rows)
    table(
        scope / "tmalign.tsv.gz",
        "a b cigar",
        [(a.name, b.name, "2D30P3I2M30P") for a, b in pairwise(proteins)],
    )
    truths = [
        (
            t.protein.name,
            t.protein.sequence,
            "".join("HEC"[s] for s in t.residues.secondary),
            ",".join(map(str, t.residues.accessibility)),
            "3-20",
        )
        for t in domains
    ]
    table(scope / "dssp.tsv.gz", "id sequence states area bridges", truths)
    files = {
        f"{name}/{p.name.replace('trypsins', name)}": p.read_bytes()
        for name in "ab"
        for p in (DATA / "trypsins").iterdir()
    }
    shutil.move(archive(tmp_path / "h.tar", files), homstrad / "families.tar.xz")
    table(homstrad / "families.tsv", "family split", [("a", "train"), ("b", "validation")])
    return scope, homstrad


def test_train_makes_a_bundle_that_searches_and_resumes_to_the_same(run, data, tmp_path):
    scope, homstrad = data
    command = (
        "train",
        "--scope",
        scope,
        "--homstrad",
        homstrad,
        "--work",
        tmp_path / "work",
        "--effort",
        0.01,
    )
    run(*command, "-o", tmp_path / "bundle.h5")
    queries = fasta(tmp_path / "t.fasta", ubiquitin=UBIQUITIN, horse=only(HORSE).sequence)
    library = index(queries, tmp_path / "library.h5", bundle=tmp_path / "bundle.h5")
    assert next(search(SUMO, library)).hits[0].template == "ubiquitin"
    assert len(library.bundle.seen) == 7 * 4 + 4, "the test fold must stay unseen"

    next((tmp_path / "work").glob("stages-*/encoder.npz")).unlink()
    run(*command, "-o", tmp_path / "again.h5")
    again = Bundle.load(tmp_path / "again.h5")
    assert again.template_digest == library.bundle.template_digest
    np.testing.assert_equal(again.ranker, library.bundle.ranker)
