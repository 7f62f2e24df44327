import resource
import signal
import subprocess
import sys
import time

import h5py
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from foldsearch import FoldsearchError, Library, index, search
from foldsearch.classify.classifier import Classifier
from foldsearch.library.model import Model
from foldsearch.library.store import BUNDLED_LIBRARY
from tests.conftest import DATA, HORSE, SUMO, THIOREDOXIN, TRYPSIN, UBIQUITIN, YEAST, fasta, only


def contents(library):
    return {
        t.protein.name: (
            t.protein.digest(),
            t.protein.sccs,
            t.protein.author_range(1, len(t.protein)),
            t.profile,
            vars(t.residues),
            t.signatures,
        )
        for t in library
    }


@pytest.fixture
def copy(small, tmp_path):
    (path := tmp_path / "copy.h5").write_bytes(small.path.read_bytes())
    return path


def test_a_library_keeps_what_it_was_made_from(small):
    given, kept = only(TRYPSIN), small.protein(small.find("1A0J_A"))
    assert (kept.digest(), kept.chain, kept.insertions, kept.sccs) == (
        given.digest(),
        "A",
        given.insertions,
        "b.47.1.2",
    )
    np.testing.assert_array_equal(kept.numbers, given.numbers)


def test_info(run, small):
    assert "5 (made from: 4 all atoms, 1 sequence only)" in run("info", small.path).out
    assert "inferred" in run("info").out
    assert BUNDLED_LIBRARY.stat().st_size <= 30e6


def test_released_formats_still_open():
    library = Library(DATA / "format-1" / "library.h5")
    library.verify()
    assert library.protein(0).digest() == only(YEAST).digest()
    assert next(search(only(HORSE).sequence, library)).hits[0].probability > 0.95
    assert Classifier.load(DATA / "format-1" / "classifier.h5").predict([only(HORSE).sequence]) == [
        "cytochrome"
    ]


def test_nothing_is_replaced_without_force(run, copy, horse):
    before = copy.read_bytes()
    run("index", horse, "-o", copy, status=1).refused(copy, "--force")
    run("index", horse, "-o", horse, "--force", status=1).refused("also an input")
    run("index", horse.parent, "-o", horse, "--force", status=1).refused("also an input")
    run("library", "remove", copy, "ubiquitin", "-o", copy, "--force", status=1).refused(
        "also an input"
    )
    assert copy.read_bytes() == before
    run("index", horse, "-o", copy, "--force")
    assert list(Library(copy).names) == ["horse"]


def test_append_merge_remove_and_export(run, small, copy, tmp_path):
    run("index", HORSE, YEAST, "-o", copy, "--append")
    assert list(Library(copy).names) == [*small.names, "horse-cytochrome"]
    run("library", "remove", copy, "horse-cytochrome", "-o", tmp_path / "less.h5")
    np.testing.assert_equal(contents(Library(tmp_path / "less.h5")), contents(small))
    run("library", "merge", small.path, copy, "-o", tmp_path / "both.h5")
    np.testing.assert_equal(contents(Library(tmp_path / "both.h5")), contents(Library(copy)))

    run("library", "export", small.path, "-o", out := tmp_path / "out")
    again = index(out, tmp_path / "again.h5", labels=out / "labels.tsv", names=out / "names.tsv")
    np.testing.assert_equal(contents(again), contents(small))
    assert again.class_names == small.class_names


def test_unused_labels_and_bad_files_are_reported(run, tmp_path, horse):
    (labels := tmp_path / "labels.csv").write_text("HORSE,a.3.1.1\nzebra,a.3.1.1\n")
    (broken := tmp_path / "broken.pdb").write_text("ATOM      1  CA  ALA A   1")
    outcome = run("index", broken, horse, "--labels", labels, "-o", tmp_path / "l.h5", status=1)
    assert "1 of the labels match no template: zebra" in outcome.err and "broken.pdb" in outcome.err
    assert list(Library(tmp_path / "l.h5").codes) == ["a.3.1.1"]


def test_an_interrupted_index_resumes(tmp_path, monkeypatch):
    inputs, made, template = (
        fasta(tmp_path / "t.fasta", a=SUMO, b=UBIQUITIN, c=THIOREDOXIN),
        [],
        Model.templates,
    )

    def interrupted_once(self, forms, threads):
        made.append(forms[0].name)
        if made == ["a", "b", "c"]:
            raise KeyboardInterrupt
        return template(self, forms, threads)

    monkeypatch.setattr(Model, "templates", interrupted_once)
    with pytest.raises(KeyboardInterrupt):
        index(inputs, tmp_path / "l.h5", threads=1)
    assert not (tmp_path / "l.h5").exists()
    resumed = index(inputs, tmp_path / "l.h5", threads=1)
    assert made == ["a", "b", "c", "c"]
    np.testing.assert_equal(contents(resumed), contents(index(inputs, tmp_path / "whole.h5")))
    assert not list(tmp_path.glob(".*.unfinished"))


def appending(library, sequences, **options):
    command = [sys.executable, "-m", "foldsearch", "index", sequences, "-o", library, "--append"]
    return subprocess.Popen(command, stderr=subprocess.PIPE, text=True, **options)


@pytest.mark.parametrize("moment", ["unfinished", "partial"])
def test_a_kill_leaves_the_old_library_whole(copy, tmp_path, moment):
    before, more = copy.read_bytes(), fasta(tmp_path / "more.fasta", sumo=SUMO)
    with appending(copy, more) as writer:
        while not list(tmp_path.glob(f".copy.h5*.{moment}")):
            assert writer.poll() is None
            time.sleep(0.001)
        writer.send_signal(signal.SIGKILL)
    assert copy.read_bytes() == before
    assert index(more, copy, append=True).names[5] == "sumo"
    assert not list(tmp_path.glob(".*.partial"))


def test_a_full_disk_leaves_the_old_library_whole(copy, tmp_path):
    before = copy.read_bytes()
    limit = (resource.RLIMIT_FSIZE, (len(before) // 2,) * 2)
    with appending(
        copy,
        fasta(tmp_path / "more.fasta", sumo=SUMO),
        preexec_fn=lambda: resource.setrlimit(*limit),
    ) as writer:
        assert writer.stderr.read() == f"foldsearch: {copy}: file too large\n"
    assert writer.returncode == 1 and copy.read_bytes() == before


def test_two_writers_and_a_reader(copy, tmp_path):
    opened = Library(copy)
    writers = [
        appending(copy, fasta(tmp_path / f"{n}.fasta", **{n: s}))
        for n, s in (("a", SUMO), ("b", THIOREDOXIN))
    ]
    for writer in writers:
        writer.communicate()
    assert [writer.returncode for writer in writers] == [0, 0]
    assert sorted(list(Library(copy).names)[5:]) == ["a", "b"]
    assert next(search(SUMO, opened)).hits[0].template == "ubiquitin"


@settings(max_examples=40)
@given(st.floats(0, 0.999), st.integers(0, 7), st.booleans(), st.booleans())
def test_damage_is_refused_or_harmless(small, tmp_path_factory, where, bit, near_start, cut):
    data = bytearray(small.path.read_bytes())
    place = int(where * (8000 if near_start else len(data)))
    data[place] ^= 1 << bit
    (path := tmp_path_factory.mktemp("damage") / "l.h5").write_bytes(data[:place] if cut else data)
    try:
        library = Library(path)
        library.verify()
    except FoldsearchError as error:
        assert str(error).startswith(f"{path}: ")
    else:
        np.testing.assert_equal(contents(library), contents(small))
        assert library.bundle.template_digest == small.bundle.template_digest


def external_link(file):
    file["residues/more"] = h5py.ExternalLink("other.h5", "/")


def external_storage(file):
    file.create_dataset("more", (4,), "u1", external=[("other.bin", 0, 4)])


def virtual_dataset(file):
    layout = h5py.VirtualLayout((4,), "u1")
    layout[:] = h5py.VirtualSource("other.h5", "x", (4,))
    file.create_virtual_dataset("more", layout)


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (external_link, "another file"),
        (external_storage, "another file"),
        (virtual_dataset, "another file"),
        (lambda file: file.attrs.modify("version", 99), "newer foldsearch"),
        (lambda file: file.attrs.pop("format"), "not a foldsearch library"),
        (lambda file: file.pop("residues/vectors"), "damaged"),
    ],
)
def test_foreign_and_newer_libraries_are_refused(copy, edit, cause):
    with h5py.File(copy, "r+") as file:
        edit(file)
    with pytest.raises(FoldsearchError, match=cause):
        list(search(SUMO, copy))
