"""The model of a hyperedge that joins a target to two classes whose objects repeat."""

from graphlearn.learners.pairs._fit import PairLearner
from graphlearn.learners.pairs._layout import Member, find_members, may_pair, most_pairs
from graphlearn.learners.pairs._model import PairModel, PairScores

__all__ = [
    "Member",
    "PairLearner",
    "PairModel",
    "PairScores",
    "find_members",
    "may_pair",
    "most_pairs",
]
