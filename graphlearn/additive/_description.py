"""What the layers above may know of a table estimator, beyond its public questions."""

from collections.abc import Hashable, Sequence
from typing import Any

from graphlearn.additive._base import AdditiveModel
from graphlearn.additive._components import as_star
from graphlearn.core import Array
from graphlearn.relations import Description


def describe(model: AdditiveModel) -> Description:
    """The leaves of a fitted model, and what can be asked of its target."""
    layout = model._layout
    asked = tuple(name for name in ("predict_proba", "predict_interval") if hasattr(model, name))
    leaves = {leaf.name: leaf for leaf in layout.leaves}
    return Description(leaves, layout.target, {layout.target: asked}, {layout.target: layout.order})


def declared_columns(model: AdditiveModel, names: Sequence[Hashable]) -> list[Hashable]:
    """Which of some columns the model's ``components`` would use."""
    return list(as_star(model.components, names, lenient=True).columns)


def training_columns(model: AdditiveModel) -> tuple[Hashable, ...]:
    """The columns of ``X`` in training, which ``measurement_value`` follows."""
    return model._layout.columns


def inferred_terms(model: AdditiveModel, X: Any) -> Array:
    """``(n, terms)``: which contributions rest on a missing cell or an unknown level."""
    return model._inferred(X)
