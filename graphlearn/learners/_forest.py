"""The forest learner: the mean of deep regression trees, each grown on a share of the groups.

A row's held-out answer is out of bag, from the trees without its group, so it costs no second fit.
Trees find the steps and thresholds that a kernel blurs, as between the grades of a label.
"""

from dataclasses import dataclass

import numpy as np

from graphlearn.core import Array, cached
from graphlearn.learners._protocol import Fit, Inputs, Learner, Predictor, Response
from graphlearn.numerics.forest import TREES, grow_trees, leaves_of

# The share of the groups that a tree sees.
_SHARE = 0.6


@cached
@dataclass
class ForestMean(Predictor[Inputs]):
    """The mean of a row's leaves, over sets of trees as `grow_trees` gives them.

    Attributes
    ----------
    features : (dims,) of int
        The columns of the features that the trees read.
    sets : list of (splits, thresholds, means)
        The last is each leaf's mean target, ``(nodes, outputs)``.
    """

    features: Array
    sets: list[tuple[Array, Array, Array]]

    def __post_init__(self) -> None:
        # The compiled walk checks nothing, and a model file may hold anything.
        for splits, thresholds, _ in self.sets:
            (columns, children), nodes = splits.T, np.arange(len(thresholds))
            is_split = (children > nodes) & (children < len(nodes) - 1)
            is_valid = is_split | (children == nodes) & (thresholds == np.inf)
            is_valid &= (columns >= 0) & (columns < len(self.features))
            if len(nodes) < TREES or len(splits) != len(nodes) or not is_valid.all():
                raise ValueError("a forest's nodes do not form trees.")

    def by_tree(self, inputs: Inputs) -> Array:
        """``(n, trees, outputs)``."""
        cells = _cells(inputs, self.features)
        return np.hstack([means[leaves_of(cells, *trees)] for *trees, means in self.sets])

    def __call__(self, inputs: Inputs) -> Array:
        return np.asarray(self.by_tree(inputs).mean(axis=1, dtype=float))


@dataclass(frozen=True)
class RandomForest(Learner):
    """So many ``sets`` of trees on some ``features``, for a standardised, unweighted target."""

    features: Array
    sets: int = 2

    def fit(self, inputs: Inputs, response: Response, rng: np.random.Generator) -> Fit | None:
        if not len(self.features) or len(response.groups) < 2:
            return None
        cells, target = _cells(inputs, self.features), response.target.astype(np.float32)
        groups = np.unique(response.groups, return_inverse=True)[1]
        # Each group is seen by the same number of trees, so that some always remain for it.
        shares = np.arange(self.sets * TREES) < _SHARE * self.sets * TREES
        seen = rng.permuted(np.tile(shares, (groups.max() + 1, 1)), axis=1)[groups]
        sets = []
        for own in np.split(seen, self.sets, axis=1):
            splits, thresholds = grow_trees(cells, target, np.ascontiguousarray(own.T), rng)
            leaves, rows = leaves_of(cells, splits, thresholds)[own], np.nonzero(own)[0]
            sums = [np.bincount(leaves, output[rows], len(splits)) for output in target.T]
            means = sums / np.bincount(leaves, minlength=len(splits)).clip(1)
            sets.append((splits, thresholds, np.ascontiguousarray(means.T, np.float32)))
        forest = ForestMean(self.features, sets)

        def held_out(shown: Inputs, rows: Array) -> Array:
            answers = forest.by_tree(shown)
            return np.asarray(answers.mean(axis=1, dtype=float, where=~seen[rows, :, None]))

        return Fit(forest, held_out)


def _cells(inputs: Inputs, features: Array) -> Array:
    return np.ascontiguousarray(inputs.features[:, features], np.float32)
