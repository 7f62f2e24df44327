"""The classifiers on an encoded table. scikit-learn fits them, and they are kept as arrays."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from sklearn.metrics import euclidean_distances
from sklearn.naive_bayes import BernoulliNB, GaussianNB
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier

from foldsearch.classify.settings import Method

Arrays = dict[str, NDArray[Any]]
Classes = NDArray[np.int64]
"""Each row's class, numbered from 0 with none missing."""
Scores = NDArray[np.floating]
"""(rows, classes): the highest in a row wins."""

_ROWS_AT_ONCE = 512


def fit(method: Method, table: csr_array, classes: Classes) -> Arrays:
    if not table.shape[1] or not classes.any():
        method = Method.LARGEST_CLASS
    return _FITTERS[method](table, classes)


def decide(arrays: Arrays, table: csr_array) -> Scores:
    decider = _walk if "left" in arrays else _nearest if "rows" in arrays else _polynomial
    starts = range(0, table.shape[0], _ROWS_AT_ONCE)
    return np.concatenate(
        [decider(arrays, table[start : start + _ROWS_AT_ONCE]) for start in starts]
    )


def _is_binary(table: csr_array) -> bool:
    return bool((table.data == 1).all())


def _fit_largest(table: csr_array, classes: Classes) -> Arrays:
    return {"bias": np.bincount(classes) / len(classes)}


def _fit_svm(table: csr_array, classes: Classes) -> Arrays:
    """Linear, as WEKA's is. Measurements are standardised, and scaled so that a row's length is
    about 1.
    """
    centre, spread, rows = np.zeros(table.shape[1]), np.ones(table.shape[1]), table
    if not _is_binary(table):
        dense = table.toarray()
        centre, spread = dense.mean(axis=0), (dense.std(axis=0) + 1e-6) * table.shape[1] ** 0.5
        rows = (dense - centre) / spread
    svm = LinearSVC(C=1.0, dual=True, max_iter=10_000, tol=1e-3, random_state=0).fit(rows, classes)
    weights, bias = svm.coef_ / spread, svm.intercept_ - svm.coef_ @ (centre / spread)
    if len(weights) == 1:
        weights, bias = np.vstack([-weights, weights]), np.append(-bias, bias)
    return {"weights": weights.T.astype(np.float32), "bias": bias}


def _fit_bayes(table: csr_array, classes: Classes) -> Arrays:
    if _is_binary(table):
        bayes = BernoulliNB().fit(table, classes)
        absent = np.log1p(-np.exp(bayes.feature_log_prob_))
        weights = (bayes.feature_log_prob_ - absent).T.astype(np.float32)
        return {
            "weights": weights,
            "bias": bayes.class_log_prior_ + absent.sum(axis=1),
            "logarithmic": np.ones(()),
        }
    normal = GaussianNB(var_smoothing=1e-3).fit(table.toarray().astype(float), classes)
    mean, variance = normal.theta_, normal.var_ + 1e-12
    bias = np.log(normal.class_prior_) - (np.log(variance) + mean**2 / variance).sum(axis=1) / 2
    return {
        "weights": (mean / variance).T,
        "squares": -0.5 / variance.T,
        "bias": bias,
        "logarithmic": np.ones(()),
    }


def _polynomial(arrays: Arrays, table: csr_array) -> Scores:
    scores, table = np.tile(arrays["bias"], (table.shape[0], 1)), table.astype(float)
    for name, power in (("weights", 1), ("squares", 2)):
        if name in arrays:
            scores += table.power(power) @ arrays[name]
    if "logarithmic" in arrays:  # Likelihoods compare between rows only as shares.
        scores -= np.logaddexp.reduce(scores, axis=1, keepdims=True)
    return scores


def _fit_tree(table: csr_array, classes: Classes) -> Arrays:
    """Information gain and at least two rows a leaf, as in C4.5."""
    tree = (
        DecisionTreeClassifier(criterion="entropy", min_samples_leaf=2, random_state=0)
        .fit(table, classes)
        .tree_
    )
    return {
        "left": tree.children_left,
        "right": tree.children_right,
        "feature": tree.feature,
        "threshold": tree.threshold,
        "shares": tree.value[:, 0],
    }


def _walk(tree: Arrays, table: csr_array) -> Scores:
    node = np.zeros(table.shape[0], np.int64)
    for _ in tree["left"]:
        if not len(rows := np.flatnonzero(tree["left"][node] >= 0)):
            break
        at = node[rows]
        below = table[rows, tree["feature"][at]] <= tree["threshold"][at]
        node[rows] = np.where(below, tree["left"][at], tree["right"][at])
    return tree["shares"][node]


def _fit_nearest(table: csr_array, classes: Classes) -> Arrays:
    return {
        "values": table.data,
        "columns": table.indices,
        "rows": table.indptr,
        "classes": classes,
    }


def _nearest(arrays: Arrays, table: csr_array) -> Scores:
    known = csr_array(
        (arrays["values"], arrays["columns"], arrays["rows"]),
        (len(arrays["classes"]), table.shape[1]),
    )
    known.check_format()
    is_full = known.nnz > known.shape[0] * known.shape[1] / 10
    distances = euclidean_distances(
        *(each.toarray() if is_full else each for each in (table, known))
    )
    closeness = best_by_class(-distances, arrays["classes"])
    return closeness - closeness.mean(axis=1, keepdims=True)


def best_by_class(similarities: Scores, classes: Classes) -> Scores:
    """From (rows, training rows), each class's highest."""
    return np.column_stack(
        [similarities[:, classes == k].max(axis=1) for k in range(classes.max() + 1)]
    )


_FITTERS: dict[Method, Callable[[csr_array, Classes], Arrays]] = {
    Method.SVM: _fit_svm,
    Method.TREE: _fit_tree,
    Method.NAIVE_BAYES: _fit_bayes,
    Method.NEAREST_NEIGHBOUR: _fit_nearest,
    Method.LARGEST_CLASS: _fit_largest,
}
