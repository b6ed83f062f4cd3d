"""Dyadic prediction: a target of two objects that repeat, such as a user's rating of a film.

The two classes are the hyperedge's *members*. A *companion* is a class that is constant given a
member, such as a film's year, and a member with its companions is a *side*. `solver` fits three
stages to the pairs. Held-out pairs and objects then weigh the stages and size the intervals.
"""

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
