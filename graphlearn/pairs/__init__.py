"""The model of a hyperedge that joins a target to two classes whose objects repeat."""

from graphlearn.pairs._fit import PairTarget, fit_pair_model
from graphlearn.pairs._layout import Member, find_members, may_pair, most_pairs
from graphlearn.pairs._model import PairModel, PairScores

__all__ = [
    "Member",
    "PairModel",
    "PairScores",
    "PairTarget",
    "find_members",
    "fit_pair_model",
    "may_pair",
    "most_pairs",
]
