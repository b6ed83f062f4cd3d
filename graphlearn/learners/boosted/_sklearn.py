"""scikit-learn's boosted trees, copied into `Trees`.

Boosting has no public view of its trees, so this is the one place that reads its private state.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from graphlearn.core import Array
from graphlearn.learners.boosted._trees import Trees


def from_boosting(model: Any, rounds: int | None = None) -> Trees:
    """The first ``rounds`` of a ``HistGradientBoosting`` model, by default all.

    The sums are its raw scores: logits, or a number before any inverse link.
    """
    if model.is_categorical_ is not None:
        raise ValueError("Trees split only numbers; give the model no categorical_features.")
    grown = [tree for trees in model._predictors[:rounds] for tree in trees]
    nodes = np.concatenate([model._predictors[0][0].nodes[:0], *(tree.nodes for tree in grown)])
    sizes, leaf = [len(tree.nodes) for tree in grown], nodes["is_leaf"] == 1
    roots, links = _links(sizes, leaf, nodes["left"], nodes["right"], nodes["missing_go_to_left"])
    splits, base = nodes[~leaf], model._baseline_prediction.ravel()
    return Trees(
        int(model.n_features_in_),
        base.astype(float),
        roots,
        np.arange(len(grown), dtype=np.int32) % len(base),
        splits["feature_idx"].astype(np.int32),
        splits["num_threshold"].astype(float),
        links,
        nodes["value"][leaf].astype(float),
    )


def _links(
    sizes: Sequence[int], leaf: Array, left: Array, right: Array, gap_goes_left: Array
) -> tuple[Array, Array]:
    """`Trees.roots` and `Trees.links`, from children that are numbered within each tree."""
    starts = np.cumsum([0, *sizes])[:-1]
    link = np.where(leaf, -np.cumsum(leaf), np.cumsum(~leaf) - 1).astype(np.int32)
    children = np.column_stack([left, right, np.where(gap_goes_left, left, right)])
    return link[starts], link[(children + np.repeat(starts, sizes)[:, None])[~leaf]]
