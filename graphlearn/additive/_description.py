"""What the layers above may know of a table estimator, beyond its public questions."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from graphlearn.additive._base import AdditiveModel, FittedStar
from graphlearn.additive._components import as_star
from graphlearn.additive._curves import Curve
from graphlearn.additive.gam.terms._pairs import PairTerm
from graphlearn.additive.survival._estimator import AdditiveSurvival
from graphlearn.core import Array
from graphlearn.records import Table
from graphlearn.relations import Description, ObjectClass


def describe(model: AdditiveModel) -> Description:
    """The leaves of a fitted model, and what can be asked of its target."""
    layout = model._layout
    further_questions = ("predict_proba", "predict_interval", "predict_survival")
    asked = tuple(name for name in further_questions if hasattr(model, name))
    leaves = {leaf.name: leaf for leaf in layout.leaves}
    further = getattr(getattr(model, "_predictor", None), "further", ())
    pairs = [term.model for term in further if isinstance(term, PairTerm)]
    compared = {layout.leaves[leaf].name for pair in pairs for leaf in pair.compared}
    questions, orders = {layout.target: asked}, {layout.target: layout.order}
    used = set(layout.used)
    unused = tuple(name for name in layout.columns if name not in used)
    return Description(leaves, layout.target, questions, orders, compared, unused)


def declared_columns(model: AdditiveModel, names: Sequence[Hashable]) -> list[Hashable]:
    """Which of some columns the model's ``components`` would use."""
    return list(as_star(model.components, names, lenient=True).columns)


def training_columns(model: AdditiveModel) -> tuple[Hashable, ...]:
    """The columns of ``X`` in training, which ``measurement_value`` follows."""
    return model._layout.columns


def training_table(model: AdditiveModel, X: Any) -> Table:
    """New records as a table, under the names of the training columns."""
    return model._table(X)


def class_order(model: AdditiveModel) -> list[Any] | None:
    """The levels of an ordered target, lowest first; None for any other."""
    return model._layout.order


def term_leaves(model: AdditiveModel, term: int) -> list[ObjectClass]:
    """The leaves that a term is a function of."""
    return [model._layout.leaves[q] for q in model._layout.terms[term].members]


def term_curve(model: AdditiveModel, term: int) -> Curve | None:
    """The curve of a term of one number or label; None for any other term."""
    return model._curve(term)


def term_over_time(model: AdditiveModel, term: int) -> Curve | None:
    """How one column's effect on a hazard changes, with an output for each period; else None."""
    return model._over_time(term) if isinstance(model, AdditiveSurvival) else None


def training_curve(model: AdditiveSurvival, times: Array) -> Array:
    """The Kaplan-Meier curve of the training subjects."""
    return model._baseline.kaplan_meier(times)


def pair_margins(model: AdditiveModel, term: int) -> list[int]:
    """The main-effect terms of an interaction's two leaves, if both have a curve; else none."""
    members, marginals = model._layout.terms[term].members, model._layout.marginals
    return [*members] if len(members) == 2 and all(marginals[q] for q in members) else []


def term_values(model: AdditiveModel, term: int, table: Table) -> Array:
    """``(rows, outputs)``: one term, for a table that may hold only its columns."""
    return model._contributions(table)[:, term]


def restore(
    model: AdditiveModel,
    star: FittedStar,
    classes: Array | None,
    intercept: Array,
    importances: Array,
) -> None:
    """Set the public attributes of a model from what its file holds."""
    model._adopt(star, classes, intercept, importances)


def inferred_terms(model: AdditiveModel, X: Any) -> Array:
    """``(n, terms)``: which contributions rest on a missing cell or an unknown level."""
    return model._inferred(X)


def blank_terms(model: AdditiveModel, X: Any) -> Array:
    """``(n, terms)``: which inferred contributions come mostly from the missingness indicator.

    A missing cell's contribution is the effect of its being missing, plus the expected effect of
    its value given the row's other cells. This marks those where the first is the larger.
    """
    blank = np.zeros((len(table := model._table(X)), len(model.term_names_)), dtype=bool)
    if (predictor := getattr(model, "_predictor", None)) is None:
        return blank
    effects, gaps = model._answer(table, model._contributions), model._inferred(table)
    for q, grid in enumerate(predictor.encoder.grids):
        values, term = predictor.table(q), predictor.slots.tables[q]
        # Without an effect of its own, a gap of which nothing is known stands at the mean.
        alone = values[len(grid.points)]
        if np.abs(alone - grid.share @ values[: len(grid.points)]).max() > 1e-6 * np.ptp(values):
            own = alone - predictor.centres[term]
            implied = np.linalg.norm(effects[:, term] - own, axis=1)
            blank[:, term] = gaps[:, term] & (np.linalg.norm(own) > implied)
    return blank
