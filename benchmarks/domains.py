"""Whether domains in longer chains keep the hits that they get alone."""

from collections import defaultdict
from pathlib import Path

import numpy as np
import typer

from foldsearch import Library, Protein
from foldsearch.benchmark.measures import Judge, Listing
from foldsearch.engine import SHORTLIST, Engine, Options
from foldsearch.library.inputs import read_proteins
from foldsearch.library.model import Model
from foldsearch.library.network import softmax
from foldsearch.library.parallel import in_order
from foldsearch.library.protein import COIL
from foldsearch.regions import Divider
from foldsearch.training.bundled import find_matches
from foldsearch.training.promod3 import read_chains

LINKERS = ("GGGGSGGGGS", "GSTSGSGKPGSGEGSTKG", "PAPAP", "EAAAKEAAAK", "SPEQTDKSAPEETKPSAEDS")
app = typer.Typer(help=__doc__)

Chain = tuple[str, list[tuple[str, np.ndarray]]]
"""A sequence, and each domain's name and positions in it."""


class Scorer:
    def __init__(self, library: Path) -> None:
        self.library = Library(library)
        self.engine = Engine(self.library, Model(self.library.bundle))
        self.codes = dict(zip(self.library.names, self.library.codes, strict=True))
        self.judge = Judge(self.codes)

    def score(self, chain: Chain, _: int = 1) -> list[tuple[bool, float]]:
        """For each domain: whether the region that holds most of it has the superfamily first,
        the family aside; and how much the two overlap.
        """
        sequence, domains = chain
        regions = [
            p
            for p, is_region in Divider(
                self.engine, Protein("q", sequence), Options(SHORTLIST)
            ).parts()
            if is_region
        ]
        outcomes = []
        for name, positions in domains:
            shared = [np.isin(region.positions, positions).sum() for region in regions]
            region = regions[np.argmax(shared)]
            ranking = region.ranking
            listing = Listing(
                name,
                [self.library.names[int(k)] for k in ranking.templates],
                ranking.scores,
                ranking.evalues,
            )
            overlap = max(shared) / (len(region.positions) + len(positions) - max(shared))
            outcomes.append(
                (self.judge.judge(listing, self.codes[name]).first_rank(2) == 1, overlap)
            )
        return outcomes

    def compare(self, kinds: dict[str, list[Chain]]) -> None:
        pieces = {
            (name, "".join(s[k] for k in at))
            for chains in kinds.values()
            for s, ds in chains
            for name, at in ds
        }
        singles = [
            (sequence, [(name, np.arange(len(sequence)))]) for name, sequence in sorted(pieces)
        ]
        alone = {
            ds[0][0]: found[0]
            for (_, ds), found in zip(singles, in_order(self.score, singles), strict=True)
        }
        print(
            f"alone: {len(alone)} domains, "
            f"{np.mean([overlap > 0.8 for _, overlap in alone.values()]):.0%} left whole"
        )
        for kind, chains in kinds.items():
            right, overlap = np.transpose(
                [outcome for found in in_order(self.score, chains) for outcome in found]
            )
            expected = sum(alone[name][0] for _, domains in chains for name, _ in domains)
            print(
                f"{kind}: {len(right)} domains; first in {right.sum():.0f}, against {expected} "
                "alone: "
                f"{right.sum() / expected:.1%}; median overlap {np.median(overlap):.2f}",
                flush=True,
            )


@app.command()
def joined(queries: Path, library: Path, count: int = 72, seed: int = 0) -> None:
    """Domains drawn at random, in twos and threes with and without linkers, and one in another."""
    scorer, rng = Scorer(library), np.random.default_rng(seed)
    domains = list(read_proteins(queries))
    domains = [domains[k] for k in rng.permutation(len(domains))[:count]]

    def end_to_end(group: list[Protein], linked: bool) -> Chain:
        sequence, placed = "", []
        for domain in group:
            sequence += rng.choice(LINKERS) if linked and sequence else ""
            placed.append((domain.name, len(sequence) + np.arange(len(domain))))
            sequence += domain.sequence
        return sequence, placed

    def inserted(host: Protein, guest: Protein) -> Chain:
        """Into a loop of the host's middle half, as nature does it."""
        coil = softmax(scorer.engine.model.query(host).encoding.secondary)[:, COIL]
        at = len(host) // 4 + int(
            np.convolve(coil, np.ones(3), "same")[len(host) // 4 : -len(host) // 4].argmax()
        )
        inside = np.arange(at, at + len(guest))
        outside = np.delete(np.arange(len(host) + len(guest)), inside)
        return host.sequence[:at] + guest.sequence + host.sequence[at:], [
            (host.name, outside),
            (guest.name, inside),
        ]

    def groups(size: int) -> list[list[Protein]]:
        return [[domains[k] for k in group] for group in rng.permutation(count).reshape(-1, size)]

    kinds = {
        f"{size}, {'linked' if linked else 'fused'}": [
            end_to_end(group, linked) for group in groups(size)
        ]
        for size in (2, 3)
        for linked in (False, True)
    }
    scorer.compare(kinds | {"inserted": [inserted(*group) for group in groups(2)]})


@app.command()
def real(queries: Path, library: Path, chains: Path, count: int = 60) -> None:
    """Chains from ProMod3's structure_db.dat that hold a query's close match, and 60 residues
    more.
    """
    read, by_chain = read_chains(chains), defaultdict(list)
    best = {}
    for match in find_matches(list(read_proteins(queries)), read):
        if match.is_close and len(match.residues) + 60 <= len(read[match.chain]) <= 700:
            best.setdefault(match.domain.name, match)
    for name, match in best.items():
        by_chain[match.chain].append((name, match.residues))
    found = [(read[index].sequence, domains) for index, domains in sorted(by_chain.items())]
    Scorer(library).compare({"real chains": found[:: max(1, len(found) // count)]})


if __name__ == "__main__":
    app()
