"""The three networks and the questions that they share."""

from graphlearn.networks._adapters import (
    Adapter,
    NetworkClassifier,
    NetworkImputer,
    NetworkRegressor,
)
from graphlearn.networks._base import Network
from graphlearn.networks._description import (
    contributions_toward,
    describe,
    drawn_copies,
    filled_copy,
    fit_decoder,
    network_of,
    records_for,
    sampled_objects,
    with_evidence,
)
from graphlearn.networks.decoders import DECODERS, Ranking, check_question, is_built
from graphlearn.networks.filling import Reason, Withheld, why_withheld
from graphlearn.networks.gaussian._estimator import MAX_FEATURES, GaussianNetwork
from graphlearn.networks.margin._estimator import MarginNetwork
from graphlearn.networks.perceptron._estimator import PerceptronNetwork
from graphlearn.networks.structure._suggest import MAX_CLASSES, suggest_graph

__all__ = [
    "DECODERS",
    "MAX_CLASSES",
    "MAX_FEATURES",
    "Adapter",
    "GaussianNetwork",
    "MarginNetwork",
    "Network",
    "NetworkClassifier",
    "NetworkImputer",
    "NetworkRegressor",
    "PerceptronNetwork",
    "Ranking",
    "Reason",
    "Withheld",
    "check_question",
    "contributions_toward",
    "describe",
    "drawn_copies",
    "filled_copy",
    "fit_decoder",
    "is_built",
    "network_of",
    "records_for",
    "sampled_objects",
    "suggest_graph",
    "why_withheld",
    "with_evidence",
]
