"""What the figures of a table estimator's terms have in common."""

from typing import Any

from sklearn.utils.validation import check_is_fitted

from graphlearn.additive import AdditiveModel, AdditiveSurvival, class_order
from graphlearn.core import Array, nearest
from graphlearn.plot._quoting import Quoting
from graphlearn.records import in_order


def check_additive(model: Any, figure: str) -> None:
    if not isinstance(model, AdditiveModel):
        raise TypeError(
            f"plot.{figure} needs a model that is a sum of terms, such as AdditiveClassifier or "
            f"AdditiveRegressor; got {type(model).__name__}. For a network, see plot.graph."
        )
    check_is_fitted(model)


def level_index(model: Any, level: Any) -> int:
    """The position of a level among a classifier's ``classes_``."""
    if not hasattr(model, "classes_"):
        raise ValueError("level is for a classifier, and this model predicts a number.")
    return level_among(model.classes_, level, class_order(model))


def level_among(levels: Array, level: Any, order: list[Any] | None) -> int:
    for index, known in enumerate(levels):
        if known == level:
            return index
    known = levels[in_order(levels, order)].tolist()
    raise ValueError(f"level {level!r} is not among the model's classes. {nearest(level, known)}")


def towards(model: Any, index: int | None, quoting: Quoting) -> str:
    """What a positive contribution favours."""
    if isinstance(model, AdditiveSurvival):
        return "the log hazard"
    if index is None:
        return (
            "the log of the prediction" if hasattr(model, "decision_function") else "the prediction"
        )
    return f"the score of {quoting.level(model.classes_, index, 20)}"
