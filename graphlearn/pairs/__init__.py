"""The model of a hyperedge that joins a target to two classes whose objects repeat."""

from graphlearn.pairs._fit import PairTarget, fit_pair_model
from graphlearn.pairs._layout import MAX_PAIRS, Member, find_members, may_pair
from graphlearn.pairs._model import PairModel, PairScores

__all__ = [
    "MAX_PAIRS",
    "Member",
    "PairModel",
    "PairScores",
    "PairTarget",
    "find_members",
    "fit_pair_model",
    "may_pair",
]
