"""Chooses the bundled library's templates among public PDB chains, and infers their classes."""

import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import typer
from numpy.typing import NDArray
from scipy.sparse import csr_array

from foldsearch.features.aligner import Gaps, align
from foldsearch.features.matrices import substitution_matrix
from foldsearch.features.scan import ScanQuery, ScanTemplates, length_scale, scan
from foldsearch.indexing import build
from foldsearch.library.alphabet import LETTERS
from foldsearch.library.bundle import Bundle
from foldsearch.library.formats.labels import read_codes, read_names
from foldsearch.library.inputs import read_proteins
from foldsearch.library.model import Model
from foldsearch.library.parallel import in_order
from foldsearch.library.protein import Protein
from foldsearch.library.store import Library
from foldsearch.library.vectors import expand
from foldsearch.training.promod3 import read_chains

FOLD_NAMES = Path(__file__).with_name("fold_names.tsv")
_WORD = 5
_TRIED = 6
_CLOSE_IDENTITY, _CLOSE_COVERAGE = 0.4, 0.8
_RELATED_SCORE = 90
"""A BLOSUM62 score that unrelated chains very seldom reach."""
_LONGEST_LOOP = 30
"""A longer insertion is taken for another domain, and left out."""
_CANDIDATES, _UNMATCHED, _UNMATCHED_LENGTHS = 3800, 2000, range(60, 351)


@dataclass(frozen=True)
class Match:
    domain: Protein
    chain: int
    residues: NDArray[np.int64]
    score: float
    identity: float
    coverage: float

    @property
    def is_close(self) -> bool:
        return self.identity >= _CLOSE_IDENTITY and self.coverage >= _CLOSE_COVERAGE


def choose_templates(
    chains: Sequence[Protein], domains: Sequence[Protein], sccs: Mapping[str, str]
) -> list[Protein]:
    """A domain cut from the chains for each family that they closely match, then diverse
    chains that match no domain.
    """
    matches = list(find_matches(domains, chains))
    by_family: dict[str, Protein] = {}
    claimed: dict[int, set[int]] = defaultdict(set)
    for match in sorted((m for m in matches if m.is_close), key=lambda m: -m.identity * m.coverage):
        family, residues = sccs[match.domain.name], set(match.residues.tolist())
        if family not in by_family and len(residues & claimed[match.chain]) < len(residues) / 4:
            claimed[match.chain] |= residues
            by_family[family] = _cut(chains[match.chain], match.residues)

    related = {chains[m.chain].name for m in matches if m.score >= _RELATED_SCORE}
    related |= {template.name.rpartition("_")[0] for template in by_family.values()}
    pieces = Counter(chain.name for chain in chains)
    unmatched = [
        chain
        for chain in chains
        if chain.name not in related
        and pieces[chain.name] == 1
        and len(chain) in _UNMATCHED_LENGTHS
    ]
    classified = [replace(cut, sccs=family, inferred=True) for family, cut in by_family.items()]
    return sorted([*classified, *_diverse(unmatched, domains)], key=lambda p: p.name)


def _cut(chain: Protein, residues: NDArray[np.int64]) -> Protein:
    assert chain.numbers is not None
    first, last = chain.numbers[residues[[0, -1]]]
    return replace(chain.part(residues), name=f"{chain.name}_{first}-{last}")


def _diverse(chains: Sequence[Protein], domains: Sequence[Protein]) -> list[Protein]:
    """Seeded draws, each unrelated to the domains and to those drawn before."""
    relatives = defaultdict(set)
    for match in find_matches(chains, [*chains, *domains]):
        if match.score >= _RELATED_SCORE:
            relatives[match.domain].add(match.chain)
    chosen: list[int] = []
    taken = set(range(len(chains), len(chains) + len(domains)))
    for index in np.random.default_rng(0).permutation(len(chains)).tolist():
        if (
            len(chosen) < _CANDIDATES
            and index not in taken
            and taken.isdisjoint(relatives[chains[index]])
        ):
            chosen.append(index)
            taken.add(index)
    return [chains[index] for index in chosen]


def find_matches(domains: Sequence[Protein], chains: Sequence[Protein]) -> Iterator[Match]:
    """Each domain's alignments to the chains that share the most words with it."""
    shared = _words(domains) @ _words(chains).T
    blosum = substitution_matrix("BLOSUM62")
    for number, domain in enumerate(domains):
        row, rows = slice(*shared.indptr[number : number + 2]), blosum[domain.codes]
        for index in shared.indices[row][np.argsort(-shared.data[row], kind="stable")[:_TRIED]]:
            codes = chains[index].codes
            score, pairs = align(rows.take(codes, axis=1), Gaps.uniform(12, 1))
            i, j = pairs.T
            runs = np.split(j, np.flatnonzero(np.diff(j) > _LONGEST_LOOP) + 1)
            residues = np.concatenate([np.arange(run[0], run[-1] + 1) for run in runs])
            identity = float((domain.codes[i] == codes[j]).mean())
            yield Match(domain, int(index), residues, score, identity, len(i) / len(domain))


def _words(proteins: Sequence[Protein]) -> csr_array:
    """(proteins, words): which words each has, but for those that tags and repeats make common."""
    place_values = len(LETTERS) ** np.arange(_WORD)
    words = [np.unique(np.convolve(p.codes, place_values, "valid")) for p in proteins]
    rows, columns = np.repeat(np.arange(len(words)), [len(w) for w in words]), np.concatenate(words)
    rare = np.bincount(columns)[columns] < 100
    ones = np.ones(rare.sum(), np.int32)
    return csr_array((ones, (rows[rare], columns[rare])), (len(words), len(LETTERS) ** _WORD))


def _most_novel(library: Library) -> list[int]:
    """The classified templates, and the others that score least against those.

    Many chains that match no domain by sequence are plain relatives of one, and as hits
    without a name they would hide it.
    """
    classified = [index for index, code in enumerate(library.codes) if code]
    others = [index for index, code in enumerate(library.codes) if not code]
    lengths = library.lengths[classified]
    rows = library.residues[library.rows(np.array(classified))]
    no_letters = np.zeros((1, len(LETTERS)), np.float32)
    targets = ScanTemplates(
        np.cumsum([0, *lengths]), rows.vectors, 0 * rows.environments, no_letters
    )

    def closest(index: int, _: int) -> float:
        own = library.residues_of(index)
        scores = scan(ScanQuery(expand(own.vectors), 0 * own.letters), targets)
        return float((scores / length_scale(len(own.letters), lengths)).max())

    novel = np.array(others)[
        np.argsort(list(in_order(closest, others)), kind="stable")[:_UNMATCHED]
    ]
    return sorted([*classified, *novel.tolist()])


def main(chains: Path, scope: Path, cache: Path, output: Path) -> None:
    """Build the bundled library from ProMod3's structure_db.dat and the SCOPe40 folder."""
    domains = list(read_proteins(scope / "sequences.fasta"))
    templates = choose_templates(read_chains(chains), domains, read_codes(scope / "labels.tsv"))
    model, names = Model(Bundle.load(), cache), read_names(FOLD_NAMES)
    with tempfile.TemporaryDirectory() as folder:
        build(path := Path(folder) / "candidates.h5", templates, model, names)
        candidates = Library(path)
        kept = [candidates.protein(index) for index in _most_novel(candidates)]
        build(output, kept, model, names, sources=[candidates], compact=True)


if __name__ == "__main__":
    typer.run(main)
