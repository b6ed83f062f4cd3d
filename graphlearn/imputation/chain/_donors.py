"""The conditional distribution of one variable given the others, as a distribution over its donors.

Three kinds of base learner give log odds, or *votes*, for each candidate: a ridge regression, a
random forest (out of bag), and the likelihood of each outcome. Their weights are fitted, so a
linear table gets the regression and an irregular one the trees. Within the candidate that is
drawn, donors that share the row's leaves are the likeliest.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from graphlearn.core import Array, blocks, subsample
from graphlearn.imputation.chain._choice import fit_votes, scores_of
from graphlearn.imputation.chain._forest import Forest
from graphlearn.imputation.chain._regression import Outcome, TermRegression, design
from graphlearn.imputation.chain._variables import Variable

# Leaves are small, so a number's histogram is smoothed over this many bins, and has a floor.
_SMOOTHING, _FLOOR = 0.7, 0.02
# Beside those that share its leaves, a row gives a candidate's other donors this much weight.
_OTHER_DONORS = 0.02
# The most donors that are fitted on, which differ from fit to fit.
_TRAINING_DONORS = 20_000
_BLOCK_ROWS = 4096


@dataclass
class Neighbours:
    """A variable with a forest that predicts it, which no weight of a row affects.

    Attributes
    ----------
    variable : Variable
    own : slice
        The variable's columns in the table.
    inputs : (m, 1) of int
        The columns that the trees split on.
    training : (rows,) of int
        The donors that are fitted on, as places among the variable's.
    codes : (rows,) of int
        Their candidates.
    forest : Forest
    """

    variable: Variable
    own: slice
    inputs: Array
    training: Array
    codes: Array
    forest: Forest

    @classmethod
    def find(
        cls, variable: Variable, table: Array, own: slice, inputs: Array, rng: np.random.Generator
    ) -> "Neighbours":
        training, inputs = subsample(len(variable.donors), _TRAINING_DONORS, rng), inputs[:, None]
        rows = variable.donors[training]
        codes = np.searchsorted(variable.starts, training, "right") - 1
        forest = Forest.grow(
            design(table, rows, inputs), table[rows, own], codes, len(variable.centres), rng
        )
        return cls(variable, own, inputs, training, codes, forest)


@dataclass
class DonorModel:
    """The distribution of a variable's gaps over its donors.

    Attributes
    ----------
    neighbours, regression, outcomes
        The base learners.
    weight : (donors,)
    parameters : (votes + candidates,)
        The weights of the votes, and the candidates' offsets.
    """

    neighbours: Neighbours
    regression: TermRegression
    outcomes: Sequence[Outcome]
    weight: Array
    parameters: Array

    @classmethod
    def fit(
        cls,
        neighbours: Neighbours,
        table: Array,
        terms: Array,
        outcomes: Sequence[Outcome],
        weight: Array,
        start: Array | None,
    ) -> "DonorModel":
        """Fit under a ``weight`` for each row of the table, from the parameters of another fit."""
        variable, training = neighbours.variable, neighbours.training
        rows = variable.donors[training]
        # Weights that vary as much on a part of the donors would claim to know only that part.
        weight = 1 + (weight[variable.donors] - 1) * np.sqrt(len(training) / len(variable.donors))
        features = table[rows, neighbours.own]
        regression = TermRegression.fit(table, rows, terms, features, weight[training])
        model = cls(neighbours, regression, outcomes, weight, np.zeros(0))
        votes = model._votes(table, rows, neighbours.forest.held_out)
        # Bayes' rule would take the regression and the outcomes at their word, and nothing else.
        expected = np.arange(len(votes)) <= len(outcomes)
        mass = np.add.reduceat(weight, variable.starts[:-1])
        model.parameters = fit_votes(
            votes, mass, neighbours.codes, weight[training], expected, start
        )
        return model

    def log_chances(self, table: Array) -> Array:
        """Of each candidate in the rows that were fitted on, but for a constant in each row."""
        variable, neighbours = self.neighbours.variable, self.neighbours
        votes = self._votes(table, variable.donors[neighbours.training], neighbours.forest.held_out)
        mass = np.add.reduceat(self.weight, variable.starts[:-1])
        return np.asarray(scores_of(votes, self.parameters) + np.log(mass))

    def _votes(self, table: Array, rows: Array, histograms: Array) -> Array:
        """Each vote's log odds of each candidate in some rows, ``(votes, rows, candidates)``."""
        variable, regression = self.neighbours.variable, self.regression
        noise = regression.noise
        centres, predicted = regression.canonical(variable.centres), regression.predict(table, rows)
        cost = np.square(centres) * (1 / noise - 1) / 2
        distances = np.square(centres[:, 0] - predicted[:, :1]) / noise[0]
        votes = [(np.square(centres[:, 0]) - distances) / 2]
        votes += [outcome(table, rows, variable.centres) for outcome in self.outcomes]
        if len(noise) > 1:
            votes.append((predicted / noise)[:, 1:] @ centres[:, 1:].T - cost[:, 1:].sum(axis=1))
        share = (np.diff(variable.starts) / len(variable.donors)).astype(np.float32)
        if variable.bounds is not None and len(share) > 2:
            line = variable.centres[:, 0]
            mean = histograms @ line
            votes += [-np.log1p(distances), mean[:, None] * line]
            places = np.arange(len(share), dtype=np.float32)
            blur = np.exp(-np.square((places - places[:, None]) / _SMOOTHING).clip(0, 40) / 2)
            histograms, share = histograms @ blur, share @ blur
        return np.array([*votes, np.log(histograms / share + _FLOOR)], dtype=np.float32)

    def draw(self, table: Array, rng: np.random.Generator) -> Array:
        """A donor's row for each gap."""
        variable, forest = self.neighbours.variable, self.neighbours.forest
        totals, picks = np.append(0, np.cumsum(self.weight)), []
        for block in blocks(len(variable.gaps), _BLOCK_ROWS):
            rows, (first, beyond) = variable.gaps[block], variable.allowed[:, block]
            leaves = forest.leaves(design(table, rows, self.neighbours.inputs))
            scores = scores_of(self._votes(table, rows, forest.histograms(leaves)), self.parameters)
            ends = variable.starts.clip(first[:, None], beyond[:, None])
            mass = np.diff(totals[ends])
            scores = np.where(mass > 0, scores, -np.inf)
            odds = np.cumsum(mass * np.exp(scores - scores.max(axis=1, keepdims=True)), axis=1)
            chosen = (odds <= rng.random((len(rows), 1)) * odds[:, -1:]).sum(axis=1)
            ranges = np.take_along_axis(ends, chosen[:, None] + [0, 1], axis=1)
            picks.append(self._pick(ranges, leaves, totals, rng))
        return np.asarray(variable.donors[np.concatenate(picks)])

    def _pick(self, ranges: Array, leaves: Array, totals: Array, rng: np.random.Generator) -> Array:
        """A donor in each row's range, by its weight and its share of the row's leaves.

        A tree's leaf is chosen first, so that a large one costs no more than a small one.
        """
        forest, training, (low, high) = self.neighbours.forest, self.neighbours.training, ranges.T
        spans = forest.places(leaves, np.searchsorted(training, ranges.T))
        shares = (spans[1] - spans[0]) / forest.sizes[leaves].clip(1)
        others = _OTHER_DONORS * leaves.shape[1] * (high - low) / len(totals)
        odds = np.column_stack([others, shares]).cumsum(1)
        which, where = rng.random((len(low), 2)).T
        tree = (odds <= (which * odds[:, -1])[:, None]).sum(axis=1) - 1
        point = totals[low] + where * (totals[high] - totals[low])
        picks = np.minimum(np.searchsorted(totals, point, side="right"), high) - 1
        rows = np.flatnonzero(tree >= 0)
        start, end = spans[:, rows, tree[rows]]
        picks[rows] = training[forest.rows(start + (where[rows] * (end - start)).astype(int))]
        return np.asarray(picks)
