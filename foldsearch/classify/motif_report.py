"""Each class's main motifs, and the table of which sequence has which."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from foldsearch.classify.dataset import Dataset
from foldsearch.classify.motif_encodings import DDSM
from foldsearch.outputs.tables import tsv_lines
from foldsearch.outputs.text import aligned_table


@dataclass(frozen=True)
class Motif:
    label: str
    """The class that it marks out."""
    letters: str
    substitutes: list[str]
    """The other discriminative repeats that it stands for."""
    support: int
    """The class's sequences that have it, or anything that it can stand for."""
    class_size: int
    elsewhere: int
    """The other classes' sequences that do."""


class MotifTable:
    def __init__(self, dataset: Dataset, ddsm: DDSM) -> None:
        self.dataset = dataset
        repeats = ddsm.repeats(dataset.sequences, dataset.classes)
        words, clusters = list(repeats), defaultdict(list)
        for word, main in zip(words, ddsm.substitution.main_motifs(words).tolist(), strict=True):
            clusters[words[main]].append(word)
        self._mains = sorted(clusters)
        self._table = ddsm.substitution.matcher(self._mains).match(dataset.sequences)

        names, numbers, sizes = np.unique(dataset.classes, return_inverse=True, return_counts=True)
        marks, cells = np.array([repeats[main] for main in self._mains], int), self._table.tocoo()
        own = numbers[cells.row] == marks[cells.col]
        support, elsewhere = (
            np.bincount(cells.col[side], minlength=len(marks)).tolist() for side in (own, ~own)
        )
        motifs = (
            Motif(
                str(names[k]),
                main,
                [w for w in clusters[main] if w != main],
                inside,
                int(sizes[k]),
                outside,
            )
            for main, k, inside, outside in zip(self._mains, marks, support, elsewhere, strict=True)
        )
        self.motifs = sorted(motifs, key=lambda m: (m.label, m.elsewhere - m.support, m.letters))

    def as_table(self, top: int) -> Iterator[str]:
        for number, label in enumerate(sorted(set(self.dataset.classes))):
            own = [motif for motif in self.motifs if motif.label == label]
            rows = [
                (
                    m.letters,
                    f"{m.support}/{m.class_size}",
                    m.elsewhere,
                    " ".join(m.substitutes) or "-",
                )
                for m in own[:top]
            ]
            yield "\n" * (number > 0) + aligned_table([[f"{label}: {len(own):,} main motifs"]])
            yield (
                aligned_table(
                    [("motif", "support", "elsewhere", "substitutes"), *rows], left=(0, 3)
                )
                if rows
                else ""
            )

    def as_tsv(self) -> Iterator[str]:
        yield tsv_lines([("class", "motif", "support", "class_size", "elsewhere", "substitutes")])
        yield tsv_lines(
            (m.label, m.letters, m.support, m.class_size, m.elsewhere, " ".join(m.substitutes))
            for m in self.motifs
        )

    def as_context(self) -> Iterator[str]:
        """The paper's learning context: a row for each sequence and a column for each motif."""
        yield tsv_lines([("id", *self._mains, "class")])
        for row, (name, label) in enumerate(
            zip(self.dataset.names, self.dataset.classes, strict=True)
        ):
            yield tsv_lines([(name, *self._table[[row]].toarray()[0].astype(int).tolist(), label)])

    def as_arff(self) -> Iterator[str]:
        """The same for WEKA, in its sparse form."""
        yield "@relation motifs\n\n" + "".join(
            f"@attribute {main} {{0,1}}\n" for main in self._mains
        )
        classes = ",".join(map(_quoted, sorted(set(self.dataset.classes))))
        yield f"@attribute class {{{classes}}}\n\n@data\n"
        for columns, label in zip(
            np.split(self._table.indices, self._table.indptr[1:-1]),
            self.dataset.classes,
            strict=True,
        ):
            yield (
                "{"
                + "".join(f"{column} 1," for column in columns)
                + f"{len(self._mains)} {_quoted(label)}}}\n"
            )


def _quoted(text: str) -> str:
    return "'" + "".join(f"\\{c}" if c in "\\'\"%" else c for c in text) + "'"
