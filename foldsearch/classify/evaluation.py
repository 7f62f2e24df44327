"""Cross-validation of a classifier, and its pictures."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import auc, confusion_matrix, roc_curve

from foldsearch.classify.classifier import Classifier
from foldsearch.outputs.figures import figure
from foldsearch.outputs.text import aligned_table
from foldsearch.progress import progress


@dataclass(frozen=True)
class Evaluation:
    classes: list[str]
    truth: NDArray[np.int64]
    scores: NDArray[np.float64]
    """(sequences, classes): each row from the classifier that didn't see it."""
    folds: int
    features: float
    """The mean over the folds."""

    @property
    def confusion(self) -> NDArray[np.int64]:
        """Rows are true classes, and columns predicted ones."""
        return confusion_matrix(
            self.truth, self.scores.argmax(axis=1), labels=range(len(self.classes))
        )

    @property
    def accuracy(self) -> float:
        return float(self.confusion.trace() / len(self.truth))

    def roc(self, number: int) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        false, true, _ = roc_curve(self.truth == number, self.scores[:, number])
        return false, true

    def record(self) -> dict[str, Any]:
        return {
            "accuracy": self.accuracy,
            "largest_class": float(np.bincount(self.truth).max() / len(self.truth)),
            "sequences": len(self.truth),
            "folds": self.folds,
            "features": round(self.features),
            "classes": self.classes,
            "confusion": self.confusion.tolist(),
            "auc": [round(float(auc(*self.roc(k))), 4) for k in range(len(self.classes))],
        }

    def text(self) -> str:
        record = self.record()
        rows = zip(self.classes, record["confusion"], record["auc"], strict=True)
        return (
            f"accuracy {self.accuracy:.1%} (the largest class is "
            f"{record['largest_class']:.1%}), over "
            f"{len(self.truth):,} sequences in {self.folds} folds, with {record['features']:,} "
            "features\n\n"
        ) + aligned_table(
            [
                ["true \\ predicted", *self.classes, "AUC"],
                *([n, *r, f"{a:.3f}"] for n, r, a in rows),
            ]
        )

    def draw(self, folder: Path) -> None:
        count, places = len(self.classes), range(len(self.classes))
        side = min(24, 4 + count / 4)
        with figure(folder / "confusion.png", (side + 1, side)) as drawing:
            axes = drawing.subplots(subplot_kw={"xlabel": "predicted", "ylabel": "true"})
            drawing.colorbar(axes.imshow(self.confusion, cmap="Blues"), label="sequences")
            axes.set_xticks(places, self.classes, rotation=90)
            axes.set_yticks(places, self.classes)
        with figure(folder / "roc.png", (5.5, 5)) as drawing:
            axes = drawing.subplots(
                subplot_kw={"xlabel": "false positive rate", "ylabel": "true positive rate"}
            )
            lines = [axes.plot(*self.roc(number))[0] for number in places]
            if count <= 12:
                axes.legend(
                    lines,
                    [f"{name} ({auc(*self.roc(k)):.2f})" for k, name in enumerate(self.classes)],
                )


def assign_folds(
    sequences: Sequence[str], truth: NDArray[np.int64], folds: int | None, seed: int
) -> NDArray[np.int64]:
    """Deals each class out evenly. Equal sequences stay together, or one would give the other
    away.
    """
    _, firsts, copies = np.unique(
        np.array(sequences, object), return_index=True, return_inverse=True
    )
    shuffled = np.random.default_rng(seed).permutation(len(firsts))
    dealt = shuffled[np.argsort(truth[firsts][shuffled], kind="stable")]
    return (np.argsort(dealt) % (folds or len(firsts)))[copies]


def cross_validate(
    classifier: Classifier,
    sequences: Sequence[str],
    classes: Sequence[str],
    folds: int | None = 10,
    seed: int = 0,
) -> Evaluation:
    """Stratified k-fold; with `folds` None, leave-one-out."""
    names, truth = np.unique(classes, return_inverse=True)
    fold_of, texts = assign_folds(sequences, truth, folds, seed), np.array(sequences, object)
    scores, features = np.full((len(truth), len(names)), np.nan), []
    for fold in progress(np.unique(fold_of), "testing", "folds"):
        tested = fold_of == fold
        classifier.fit(texts[~tested].tolist(), names[truth[~tested]].tolist())
        seen = np.searchsorted(names, classifier.classes)
        scores[np.ix_(tested, seen)] = classifier.scores(texts[tested].tolist())
        features.append(len(classifier.encoding.features_))
    scores[np.isnan(scores)] = np.nanmin(scores) - 1
    return Evaluation(names.tolist(), truth, scores, len(features), float(np.mean(features)))
