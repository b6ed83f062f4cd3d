"""The model that the margin and perceptron networks share: relations vote on the target.

It follows (11) to (13) of Szedmak, Ni and Gunn. A vote is W_e contracted with the features of the
relation's other classes. A candidate's score is the dot product of its features, at unit length if
they are scaled, with the combined votes. If no relation can vote, each missing class that does get
votes is imputed as their direction, and votes in turn.
"""

from dataclasses import dataclass, replace

import numpy as np

from graphlearn.core import Array, stored
from graphlearn.networks.beliefs import (
    Belief,
    Estimate,
    Model,
    TrainingSet,
    by_logistic_regression,
    by_regression,
    by_score,
)
from graphlearn.networks.encoding import FeatureBatch, Members, observers
from graphlearn.networks.margin._operators import Operator
from graphlearn.networks.margin.solver import weigh_votes
from graphlearn.numerics.calibration import FEW_LEVELS

# A belief's spread falls by the first share when every relation votes, and by the second share of
# that if the votes come from imputed classes. Spreads only rank records; calibration scales them.
_FULL_TURNOUT, _INDIRECT = 0.9, 0.5


@dataclass
class Vote(Belief):
    """Combined votes. They score a candidate by its features or, ``by_angle``, direction."""

    by_angle: bool

    def _directions(self, features: Array) -> Array:
        if not self.by_angle:
            return features
        return features / np.maximum(np.linalg.norm(features, axis=1, keepdims=True), 1e-12)

    def score(self, candidates: Array) -> Array:
        return self.mean @ self._directions(candidates).T

    def score_own(self, features: Array) -> Array:
        return np.einsum("ij,ij->i", self.mean, self._directions(features))


@stored("votes", records="n")
@dataclass
class VotingModel(Model):
    """The operators W_e of the max-margin problem.

    Attributes
    ----------
    relations : list of tuple of int
    operators : list
        Each relation's W_e, or None if no record observed it.
    norms : (relations,)
        ‖W_e‖.
    duals : (sampled records, relations)
        α, by which a fold is taken out of W.
    n : int
        The number of training records.
    vote_cap : float
        D; at 0 the votes are averaged.
    scaled : bool
        Whether the features are centred and whitened.
    """

    relations: list[Members]
    operators: list[Operator | None]
    norms: Array
    duals: Array
    n: int
    vote_cap: float
    scaled: bool

    @property
    def is_final(self) -> bool:
        """Features that are not scaled are the paper's, and so is the order that they give."""
        return not self.scaled

    def strengths(self, sample: FeatureBatch) -> Array:
        return self.norms

    def _factors(self, batch: FeatureBatch, edge: int, rows: Array) -> list[Array]:
        operator = self.operators[edge]
        assert operator is not None
        widths = zip(self.relations[edge], operator.shape, strict=True)
        return [batch.block(member)[rows, :width] for member, width in widths]

    def edge_scores(self, batch: FeatureBatch) -> Array:
        """Ψ, ``(n, relations)``, NaN where a relation is not observed."""
        scores = np.full((len(batch), len(self.relations)), np.nan)
        for edge, rows in enumerate(observers(batch.observed, self.relations)):
            scores[rows, edge] = 0.0
            if (operator := self.operators[edge]) is not None:
                first, *others = self._factors(batch, edge, rows)
                scores[rows, edge] = np.einsum("ij,ij->i", operator.vote(0, others), first)
        return scores

    def without(self, sample: FeatureBatch, rows: Array) -> "VotingModel":
        gain = self.n / max(self.n - rows.sum(), 1)
        operators = list(self.operators)
        for edge, operator in enumerate(self.operators):
            if operator is not None:
                own = rows & (self.duals[:, edge] != 0)
                factors = self._factors(sample, edge, own)
                operators[edge] = operator.less(self.duals[own, edge], factors, gain)
        return replace(self, operators=operators)

    def _edges(self, target: int) -> list[int]:
        return [
            edge
            for edge, members in enumerate(self.relations)
            if target in members and self.operators[edge] is not None
        ]

    def _count(self, batch: FeatureBatch, target: int) -> tuple[Array, Array]:
        """The weighted vote for a class, and which of its relations cast one."""
        edges, width = self._edges(target), batch.block(target).shape[1]
        others = [[m for m in self.relations[edge] if m != target] for edge in edges]
        cast = np.zeros((len(batch), len(edges)), dtype=bool)
        # The mean needs only the sum of the votes.
        votes = np.zeros((len(batch), len(edges) if self.vote_cap else 1, width))
        for slot, rows in enumerate(observers(batch.observed, others)):
            operator, place = self.operators[edges[slot]], self.relations[edges[slot]].index(target)
            assert operator is not None
            factors = self._factors(batch, edges[slot], rows)
            del factors[place]
            cast[:, slot] = rows
            votes[rows, slot if self.vote_cap else 0, : operator.shape[place]] += operator.vote(
                place, factors
            )
        if self.vote_cap:
            return np.einsum("ie,ied->id", weigh_votes(votes, cast, self.vote_cap), votes), cast
        return votes[:, 0] / np.maximum(cast.sum(axis=1, keepdims=True), 1), cast

    def _pass_along(self, batch: FeatureBatch, target: int) -> bool:
        """Impute, in place, each missing class that gets a vote, as that vote at unit length.

        Returns whether any was imputed.
        """
        found = []
        for index in range(batch.observed.shape[1]):
            if index != target and not batch.observed[:, index].all():
                vote, cast = self._count(batch, index)
                found.append((index, vote, cast.any(axis=1) & ~batch.observed[:, index]))
        for index, vote, rows in found:
            lengths = np.maximum(np.linalg.norm(vote[rows], axis=1, keepdims=True), 1e-300)
            batch.block(index)[rows], batch.observed[rows, index] = vote[rows] / lengths, True
        return any(rows.any() for _, _, rows in found)

    def belief(self, batch: FeatureBatch, target: int) -> Belief:
        mean, cast = self._count(batch, target)
        indirect = (cast.sum(axis=1) == 0) & batch.observed.any(axis=1)
        rows = np.flatnonzero(indirect)
        rest = batch.take(rows)
        while len(rows) and cast.shape[1] and self._pass_along(rest, target):
            mean[rows], cast[rows] = self._count(rest, target)
            waiting = cast[rows].sum(axis=1) == 0
            rows, rest = rows[waiting], rest.take(waiting)
        power = self.norms[self._edges(target)] ** 2
        share = cast @ power / (power.sum() or 1.0)
        turnout = cast.sum(axis=1) / max(cast.shape[1], 1)
        # With these factors, a linear base learner can weigh many votes, or strong ones, more.
        # It also sees which relations did not vote.
        factors = (1.0, turnout[:, None], (turnout * share)[:, None], indirect[:, None])
        context = np.hstack([*(mean * factor for factor in factors), ~cast])
        spread = 1 - _FULL_TURNOUT * share * np.where(indirect, _INDIRECT, 1.0)
        return Vote(mean, spread, turnout > 0, context, self.scaled)

    def estimates(self, training: TrainingSet) -> list[Estimate]:
        if training.levels is None:
            return [by_regression(training)]
        if self.scaled and len(training.levels) <= FEW_LEVELS:
            return [by_logistic_regression(training)]
        return [replace(by_score(training), is_final=self.is_final)]
