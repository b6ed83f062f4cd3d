"""What every estimator asks of a target, and tells the user about it."""

from collections.abc import Hashable, Sequence
from typing import Any

import networkx as nx
import numpy as np

from graphlearn.core import Array, message_of, warn
from graphlearn.records import Column, are_wild, fit_fence


def check_labels(y: Column, regressor: str) -> None:
    """Refuse a classifier's target that holds no labels. Two fractions may name two classes."""
    if y.is_vectors or (y.codes is not None and not all(type(v).__hash__ for v in y.values)):
        raise ValueError(
            "Unknown label type: y must hold one label for each record, such as a text, a whole "
            "number or a boolean."
        )
    if y.dtype == "float" and len(values := y.distinct()[0]) > 2 and (values % 1).any():
        raise ValueError(
            f"Unknown label type: y is continuous, with values such as "
            f"{values[values % 1 > 0][0]:g}. Use {regressor}, or convert y to strings if these "
            "numbers name classes."
        )


def warn_of_one_class(name: Hashable, levels: Sequence[Any]) -> None:
    """A notice if training showed only one of a target's levels."""
    if len(levels) == 1:
        warn(
            f"the target {name!r} has one class in training, {levels[0]!r}, and so is always "
            "predicted as that."
        )


def warn_of_wild(target: Column, fence: Array | None = None) -> None:
    """A notice with the row if a target's numbers or vectors hold a wild value."""
    if target.codes is not None or not len(target):
        return
    values = target.values.reshape(len(target), -1)
    wild: Array = np.any(are_wild(values, fit_fence(values) if fence is None else fence), axis=1)
    if wild.any():
        remedy = "The fit takes it as the nearest of the others. If it is a mistake, correct it."
        expected = "is a target whose values lie close together"
        warn(message_of(target.complaint(wild, expected, remedy)))


def with_target(graph: nx.Graph, name: Hashable) -> nx.Graph:
    """A copy of a graph that has the target; if it was lacking, it is joined to every class."""
    joined = graph.copy()
    if name not in graph:
        classes = (node for node, wide in graph.nodes(data="hyperedge") if not wide)
        joined.add_edges_from((name, node) for node in classes)
    return joined
