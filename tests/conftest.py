import sys
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import settings

from foldsearch import Library, index
from foldsearch.cli import main
from foldsearch.library.inputs import read_proteins

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")

ROOT = Path(__file__).parents[1]
DATA = ROOT / "tests" / "data"
SHARED = ROOT.parent / "shared"
needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="the benchmark data isn't here")

YEAST, HORSE = DATA / "yeast-cytochrome.pdb.gz", DATA / "horse-cytochrome.pdb.gz"
PROTEASE, INTERLEUKIN = DATA / "protease-dimer.pdb.gz", DATA / "interleukin-with-hydrogens.pdb.gz"
TRYPSIN = DATA / "trypsins" / "1A0J_A.pdb.gz"
UBIQUITIN = "MQIFVKTLTGKTITLEVEPSDTIENVKAKIQDKEGIPPDQQRLIFAGKQLEDGRTLSDYNIQKESTLHLVLRLRGG"
SUMO = (
    "MSDQEAKPSTEDLGDKKEGEYIKLKVIGQDSSEIHFKVKMTTHLKKLKESYCQRQGVPMNSLRFLFEGQRIADNHTPKELGMEE"
    "EDVIEVYQEQTGG"
)
THIOREDOXIN = (
    "MSDKIIHLTDDSFDTDVLKADGAILVDFWAEWCGPCKMIAPILDEIADEYQGKLTVAKLNIDQNPGTAPKYGIRGIPTLLLFKNGEVAATKVGALSKGQL"
    "KEFLDANLA"
)
LABELS = {
    "yeast-cytochrome": "a.3.1.1",
    "interleukin-with-hydrogens": "a.26.1.2",
    "protease-dimer": "b.50.1.1",
    "1A0J_A": "b.47.1.2",
    "ubiquitin": "d.15.1.1",
}


def only(path):
    (protein,) = read_proteins(path)
    return protein


def fasta(path, **sequences):
    path.write_text("".join(f">{name}\n{sequence}\n" for name, sequence in sequences.items()))
    return path


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    def refused(self, *words):
        """One line that has all the words, and nothing else."""
        assert (self.status, self.out, self.err.count("\n")) == (1, "", 1), self
        assert all(str(word) in self.err for word in words), self.err


@pytest.fixture
def run(monkeypatch, capsys):
    """Runs the command line in this process, where the model stays loaded."""

    def run(*arguments, status=0):
        monkeypatch.setattr(sys, "argv", ["foldsearch", *map(str, arguments)])
        with pytest.raises(SystemExit) as exit:
            main()
        outcome = Outcome(exit.value.code or 0, *capsys.readouterr())
        assert outcome.status == status, outcome
        return outcome

    return run


@pytest.fixture(autouse=True)
def own_settings(monkeypatch, tmp_path):
    monkeypatch.delenv("FOLDSEARCH_LIBRARY", raising=False)
    monkeypatch.setenv("FOLDSEARCH_DATA", str(tmp_path / "downloads"))


@pytest.fixture(scope="session")
def small(tmp_path_factory):
    """Four structures and one bare sequence."""
    folder = tmp_path_factory.mktemp("small")
    (folder / "labels.tsv").write_text("".join(f"{n}\t{code}\n" for n, code in LABELS.items()))
    (folder / "names.tsv").write_text("a\thelical\na.3\tcytochrome fold\n")
    inputs = [YEAST, INTERLEUKIN, PROTEASE, TRYPSIN, fasta(folder / "u.fasta", ubiquitin=UBIQUITIN)]
    return index(
        inputs, folder / "small.h5", labels=folder / "labels.tsv", names=folder / "names.tsv"
    )


@pytest.fixture(scope="session")
def bundled():
    return Library()


@pytest.fixture
def horse(tmp_path):
    return fasta(tmp_path / "horse.fasta", horse=only(HORSE).sequence)
