"""The model of a hyperedge that joins a target to two classes whose objects repeat."""

from graphlearn.pairs._fit import PairLearner
from graphlearn.pairs._layout import Member, find_members, may_pair, most_pairs
from graphlearn.pairs._model import PairColumns, PairModel, PairScores

__all__ = [
    "Member",
    "PairColumns",
    "PairLearner",
    "PairModel",
    "PairScores",
    "find_members",
    "may_pair",
    "most_pairs",
]
