"""Large libraries, interrupted batches, clusters and PyTorch's devices."""

import json
import zlib
from dataclasses import replace

import h5py
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from foldsearch import FoldsearchError, Library, api, index, search, shortlist
from foldsearch.features.scan import ScanQuery, ScanTemplates, scan
from foldsearch.library import hdf5
from foldsearch.library.blocks import BlockArray
from foldsearch.library.esm import LanguageModel
from foldsearch.library.store_writer import write_library
from foldsearch.library.vectors import expand
from foldsearch.outputs.fields import result_record
from tests.conftest import HORSE, SUMO, THIOREDOXIN, UBIQUITIN, YEAST, fasta, only
from tests.test_library import contents

QUERIES = {"sumo": SUMO, "two": "MKKLLLLLLALLLAASAAQA" + UBIQUITIN + THIOREDOXIN, "short": "MKV"}


def records(results):
    return [json.dumps(result_record(result, explain=True)) for result in results]


@pytest.fixture(scope="module")
def twins(bundled, tmp_path_factory):
    """The same templates in an ordinary library, and written as a million would be."""
    folder, templates = tmp_path_factory.mktemp("twins"), list(bundled)[::3]
    write_library(folder / "ordinary.h5", templates, {}, bundled.bundle)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(hdf5, "MOST_ROWS", 5000)
        write_library(folder / "large.h5", templates, {}, bundled.bundle)
    return Library(folder / "ordinary.h5"), Library(folder / "large.h5")


def test_a_large_library_gives_the_same_hits(twins, monkeypatch):
    ordinary, large = twins
    assert isinstance(large.residues.vectors, BlockArray)
    large.verify()
    expected = records(search(QUERIES.values(), ordinary))
    monkeypatch.setattr(shortlist, "_RESIDUES_AT_ONCE", 30_000)
    monkeypatch.setattr(shortlist, "PASSED", 20)
    monkeypatch.setattr(shortlist, "_PASSED_FOR_A_HIT", 0)
    assert records(search(QUERIES.values(), large)) == expected, "too small for the prefilter"
    monkeypatch.setattr(shortlist, "PREFILTER_ABOVE", 1000)
    assert records(search(QUERIES.values(), large, prefilter=False)) == expected


def test_atoms_and_names_are_whole_in_blocks(small, tmp_path, monkeypatch):
    monkeypatch.setattr(hdf5, "MOST_ROWS", 20)
    write_library(tmp_path / "l.h5", small, small.class_names, small.bundle)
    (again := Library(tmp_path / "l.h5")).verify()
    np.testing.assert_equal(contents(again), contents(small))
    assert again.class_names == small.class_names


def test_the_prefilter_keeps_confident_hits_and_scans_few(twins, monkeypatch, run, tmp_path):
    scanned = []

    def counted(query, templates, *rest):
        scanned.append(len(templates.offsets) - 1)
        return scan(query, templates, *rest)

    expected = [hit.template for hit in next(search(SUMO, twins[0])) if hit.probability > 0.95]
    monkeypatch.setattr(shortlist, "scan", counted)
    monkeypatch.setattr(shortlist, "PREFILTER_ABOVE", 1000)
    monkeypatch.setattr(shortlist, "PASSED", 100)
    monkeypatch.setattr(shortlist, "_PASSED_FOR_A_HIT", 0)
    assert expected
    assert [hit.template for hit in next(search(SUMO, twins[1]))][: len(expected)] == expected
    assert sum(scanned) <= 100
    run("query", fasta(tmp_path / "q.fa", q=SUMO), "--library", twins[1].path, "--no-prefilter")
    assert scanned[-1] == len(twins[1])


@given(st.data())
def test_blocks_read_as_arrays_do(twins, data):
    ordinary, large = (library.residues.positions for library in twins)
    place = st.integers(0, len(ordinary) - 1)
    start, size = data.draw(place), data.draw(st.integers(0, 300))
    rows = np.array(data.draw(st.lists(place | st.integers(60, 70), min_size=1)))
    for chosen in (slice(start, start + size), slice(-size - 1, None), rows):
        np.testing.assert_array_equal(large[chosen], ordinary[chosen])


def test_damage_in_a_block_is_found_when_it_is_read(twins, tmp_path):
    (path := tmp_path / "l.h5").write_bytes(twins[1].path.read_bytes())
    with h5py.File(path, "r+") as file:
        file["residues/vectors"][twins[1].offsets[700], 3] ^= 1
    library = Library(path)
    np.testing.assert_array_equal(library.residues_of(5).vectors, twins[0].residues_of(5).vectors)
    for read in (lambda: library.residues_of(700), library.verify):
        with pytest.raises(FoldsearchError, match="damaged"):
            read()


def test_an_unknown_environment_is_refused(small, tmp_path):
    (path := tmp_path / "l.h5").write_bytes(small.path.read_bytes())
    with h5py.File(path, "r+") as file:
        (environments := file["residues/environments"])[0] = 60_000
        environments.attrs["crc32"] = zlib.crc32(environments[()])
    with pytest.raises(FoldsearchError, match="damaged"):
        list(search(SUMO, path))


def test_index_reads_each_sequence_once(tmp_path, monkeypatch):
    read, run = [], LanguageModel._run
    monkeypatch.setattr(
        LanguageModel, "_run", lambda self, *given: read.append(given[0]) or run(self, *given)
    )
    copies = fasta(tmp_path / "t.fasta", a=SUMO, b=SUMO, c=only(YEAST).sequence, d=SUMO)
    together = contents(index([copies, YEAST], tmp_path / "l.h5", threads=2))
    assert sorted(read) == sorted([SUMO, only(YEAST).sequence]) and len(together) == 5
    alone = contents(index(YEAST, tmp_path / "alone.h5"))
    np.testing.assert_equal(together["yeast-cytochrome"], alone["yeast-cytochrome"])


@pytest.mark.parametrize("changed", [(), ("--top", 2)])
def test_an_interrupted_batch_resumes(run, tmp_path, monkeypatch, changed):
    queries, hits = fasta(tmp_path / "q.fasta", **QUERIES, last=THIOREDOXIN), tmp_path / "hits"
    command = ("query", HORSE, queries, "--format", "json", "--explain", "--threads", 1)
    searched, search_protein = [], api.search_protein

    def interrupted_once(engine, protein, *rest):
        searched.append(protein.name)
        if searched.count("last") == 1 and protein.name == "last":
            raise KeyboardInterrupt
        return search_protein(engine, protein, *rest)

    monkeypatch.setattr(api, "search_protein", interrupted_once)
    run(*command, "-o", hits, status=130)
    run(*command, *changed, "-o", hits, "--html", tmp_path / "resumed.html")
    assert searched[5:] == (searched[:5] if changed else ["last"])
    assert hits.read_text() == run(*command, *changed, "--html", tmp_path / "whole.html").out
    assert (tmp_path / "resumed.html").read_text() == (tmp_path / "whole.html").read_text()
    assert not list(tmp_path.glob(".*"))


@pytest.fixture
def cluster():
    distributed = pytest.importorskip("distributed")
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "memory_limit": None}
    with distributed.LocalCluster(n_workers=2, threads_per_worker=1, **options) as started:
        yield started


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_a_cluster_gives_the_same_even_if_a_worker_is_killed(cluster, run, small, tmp_path):
    address = cluster.scheduler_address
    queries = [only(HORSE), *(THIOREDOXIN[k:] for k in range(8)), *QUERIES.values()]
    found = search(queries, scheduler=address)
    first = next(found)
    cluster.workers[0].process.process._process.kill()
    assert records([first, *found]) == records(search(queries))

    inputs = fasta(tmp_path / "t.fasta", a=SUMO, b=UBIQUITIN), YEAST
    run("index", *inputs, "-o", path := tmp_path / "l.h5", "--scheduler", address)
    np.testing.assert_equal(contents(Library(path)), contents(index(inputs, tmp_path / "here.h5")))
    command = ("query", HORSE, "--library", path, "--homologs", inputs[0])
    assert run(*command, "--scheduler", address).out == run(*command).out

    opened = Library(path)
    index(HORSE, path, force=True)
    with pytest.raises(FoldsearchError, match="another library"):
        list(search(SUMO, opened, scheduler=address))


def test_a_missing_device_or_scheduler_is_named(run, horse):
    run("query", horse, "--device", "cuda:99", status=1).refused("cuda:99")
    run("query", horse, "--scheduler", "nonsense://", status=1).refused("Dask")


@pytest.fixture(scope="module")
def device():
    """Without a GPU, the same code runs on the CPU under one of PyTorch's names for it."""
    return "cuda" if pytest.importorskip("torch").cuda.is_available() else "cpu:0"


@given(st.integers(0, 700_000), st.integers(1, 40), st.integers(1, 30))
def test_the_scan_in_torch_is_exact(bundled, device, start, length, count):
    residues, first = bundled.residues, start // 200
    start = bundled.offsets[first] + start % 20
    vectors = np.delete(expand(residues.vectors[start : start + length + 9]), slice(20, 29), 0)
    query = ScanQuery(vectors, residues.letters[: len(vectors)] % 21)
    templates = ScanTemplates(
        bundled.offsets[first : first + count + 1],
        residues.vectors,
        residues.environments,
        0.05 * bundled.bundle.trees.letter_scores,
    )
    np.testing.assert_array_equal(scan(query, templates, 1, device), scan(query, templates))


def test_torch_gives_the_same_hits(small, device, run, tmp_path):
    query = replace(only(HORSE), atoms=None)
    ours, theirs = (next(search(query, small, device=each)).hits[0] for each in ("cpu", device))
    assert (theirs.template, theirs.score) == (ours.template, pytest.approx(ours.score, rel=0.03))
    np.testing.assert_array_equal(theirs.alignment.pairs, ours.alignment.pairs)
    run("index", YEAST, "-o", tmp_path / "l.h5", "--device", device)
    vectors = (expand(each.residues_of(0).vectors) for each in (small, Library(tmp_path / "l.h5")))
    assert np.einsum("nk,nk->n", *vectors).mean() > 0.97
