"""Each estimator as a part of a model file: its parameters, and what it learned."""

import copy
from dataclasses import dataclass
from typing import Any

import numpy as np

from graphlearn import additive, networks
from graphlearn.core import Part, as_seed, named

_NETWORK = named(state="_state")
_ADAPTER = named(network="network_", columns="_columns")
_STAR = named(star="_layout", intercept="intercept_", importances="importances_")
_CLASSIFIER = _STAR | named(levels="classes_")

ESTIMATORS = {
    "margin-network": Part(networks.MarginNetwork, _NETWORK),
    "perceptron-network": Part(networks.PerceptronNetwork, _NETWORK),
    "gaussian-network": Part(networks.GaussianNetwork, _NETWORK),
    "network-classifier": Part(networks.NetworkClassifier, _ADAPTER),
    "network-regressor": Part(networks.NetworkRegressor, _ADAPTER),
    "network-imputer": Part(networks.NetworkImputer, _ADAPTER),
    "additive-classifier": Part(
        additive.AdditiveClassifier, _CLASSIFIER | named(predictor="_predictor")
    ),
    "additive-regressor": Part(
        additive.AdditiveRegressor,
        _STAR
        | named(predictor="_predictor", intervals="_intervals", support="_support", loss="_loss"),
    ),
    "additive-survival": Part(
        additive.AdditiveSurvival, _STAR | named(predictor="_predictor", baseline="_baseline")
    ),
    "additive-svc": Part(additive.AdditiveSVC, _CLASSIFIER | named(machine="_svm")),
    "additive-lssvc": Part(additive.AdditiveLSSVC, _CLASSIFIER | named(machine="_svm", cost="C_")),
}
# Where scikit-learn's ``set_output`` keeps its choice.
_OUTPUT = "_sklearn_output_config"


@dataclass
class Saved:
    """``learned`` is by the format's field names, and None for a network that an adapter copies."""

    parameters: dict[str, Any]
    learned: dict[str, Any] | None
    output: dict[str, str] | None


def take_apart(estimator: Any, part: Part, *, fitted: bool) -> Saved:
    parameters = estimator.get_params(deep=False)
    if isinstance(parameters["random_state"], np.random.RandomState | np.random.Generator):
        parameters["random_state"] = as_seed(copy.deepcopy(parameters["random_state"]))
    learned = {field: getattr(estimator, name) for field, name in part.fields.items() if fitted}
    return Saved(parameters, learned or None, getattr(estimator, _OUTPUT, None))


def put_together(saved: Saved, part: Part) -> Any:
    estimator = part.kind(**saved.parameters)
    if saved.output is not None:
        setattr(estimator, _OUTPUT, saved.output)
    if saved.learned is not None:
        for field, name in part.fields.items():
            setattr(estimator, name, saved.learned[field])
        if isinstance(estimator, additive.AdditiveModel):
            star, intercept, importances = map(saved.learned.__getitem__, _STAR)
            levels = saved.learned.get("levels")
            additive.restore(estimator, star, levels, np.atleast_1d(intercept), importances)
    return estimator
