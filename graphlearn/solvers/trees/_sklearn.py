"""scikit-learn's fitted ensembles, copied into `Trees`.

Boosting has no public view of its trees, so this is the one place that reads its private state.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from graphlearn.core import Array
from graphlearn.solvers.trees._ensemble import LEVELS, Trees


def from_boosting(model: Any, rounds: int | None = None) -> Trees:
    """The first ``rounds`` of a ``HistGradientBoosting`` model, by default all.

    The sums are its raw scores: logits, or a number before any inverse link. Its categorical
    columns must have held whole codes below `LEVELS`.
    """
    grown = [tree for trees in model._predictors[:rounds] for tree in trees]
    nodes = np.concatenate([model._predictors[0][0].nodes[:0], *(tree.nodes for tree in grown)])
    sizes, leaf = [len(tree.nodes) for tree in grown], nodes["is_leaf"] == 1
    roots, links = _links(sizes, leaf, nodes["left"], nodes["right"], nodes["missing_go_to_left"])
    splits, base = nodes[~leaf], model._baseline_prediction.ravel()
    columns, of_label = splits["feature_idx"], splits["is_categorical"] == 1
    levels = np.full((of_label.sum(), LEVELS), 2, np.int8)
    if of_label.any():
        owners = np.repeat(np.arange(len(grown)), sizes)[~leaf][of_label]
        known = model._preprocessor.named_transformers_["encoder"].categories_
        for ways, owner, split in zip(levels, owners, splits[of_label], strict=True):
            codes = known[split["feature_idx"]]
            codes = codes[~np.isnan(codes)].astype(int)
            words, ranks = grown[owner].raw_left_cat_bitsets, np.arange(len(codes))
            ways[codes] = 1 - (words[split["bitset_idx"], ranks // 32] >> ranks % 32 & 1)
    if model.is_categorical_ is not None:
        # The model moves its categorical columns to the front.
        columns = np.argsort(~model.is_categorical_, kind="stable")[columns]
    return Trees(
        int(model.n_features_in_),
        base.astype(float),
        roots,
        np.arange(len(grown), dtype=np.int32) % len(base),
        columns.astype(np.int32),
        splits["num_threshold"].astype(float),
        np.where(of_label, np.cumsum(of_label) - 1, -1).astype(np.int32),
        links,
        levels,
        nodes["value"][leaf, None].astype(float),
    )


def from_forest(model: Any) -> Trees:
    """A random forest, or extra trees.

    The sums are a regressor's ``predict``, with a column for each target, or the ``predict_proba``
    of a classifier of one target.
    """
    grown = [tree.tree_ for tree in model.estimators_]

    def joined(name: str) -> Array:
        return np.concatenate([getattr(tree, name) for tree in grown])

    left, right = joined("children_left"), joined("children_right")
    sizes, leaf = [tree.node_count for tree in grown], left < 0
    roots, links = _links(sizes, leaf, left, right, joined("missing_go_to_left"))
    values = joined("value")[leaf].reshape(leaf.sum(), -1) / len(grown)
    # A forest compares cells in single precision, where rounding down changes no comparison.
    exact = joined("threshold")[~leaf]
    rounded = exact.astype(np.float32)
    return Trees(
        int(model.n_features_in_),
        np.zeros(values.shape[1]),
        roots,
        np.zeros(len(grown), np.int32),
        joined("feature")[~leaf].astype(np.int32),
        np.where(rounded > exact, np.nextafter(rounded, np.float32(-np.inf)), rounded),
        np.full(len(links), -1, np.int32),
        links,
        np.zeros((0, LEVELS), np.int8),
        values,
    )


def _links(
    sizes: Sequence[int], leaf: Array, left: Array, right: Array, gap_goes_left: Array
) -> tuple[Array, Array]:
    """`Trees.roots` and `Trees.links`, from children that are numbered within each tree."""
    starts = np.cumsum([0, *sizes])[:-1]
    link = np.where(leaf, -np.cumsum(leaf), np.cumsum(~leaf) - 1).astype(np.int32)
    children = np.column_stack([left, right, np.where(gap_goes_left, left, right)])
    return link[starts], link[(children + np.repeat(starts, sizes)[:, None])[~leaf]]
