"""The Gaussian network's model: beliefs by conditioning, and scores by mutual information.

Each class has a total variance of 1 and is not whitened, so that the ridge shrinks its minor
components most. A candidate scores the log density of its features given the record, less their
marginal log density. Unlike a distance to the conditional mean, that weighs each direction by how
much the record says about it.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from typing import ClassVar, cast

import numpy as np
from scipy.sparse import block_diag, csr_array
from scipy.sparse.csgraph import connected_components

from graphlearn.core import Array, blocks, cached_property, parallel_map, stored
from graphlearn.learners import Laplace, RandomForest
from graphlearn.networks.beliefs import (
    Belief,
    Beliefs,
    Estimate,
    KeptRecords,
    Model,
    TrainingSet,
    by_decoding,
)
from graphlearn.networks.encoding import FeatureBatch, Members
from graphlearn.networks.gaussian._hyperedges import ProductBlock, extended
from graphlearn.networks.gaussian._many_levels import CooccurrenceCounts, LevelTally, centred_fills
from graphlearn.networks.gaussian._objects import by_objects
from graphlearn.networks.gaussian._pairs import NetworkPair
from graphlearn.networks.gaussian._strengths import strengths
from graphlearn.numerics.gaussian import BlockGaussian, LeftOut, Structure, patterns_of

# With this many records for each feature, a model fits its own records no better than new ones.
_AMPLE = 40
# The most EM steps of a fold's model, which stops sooner once they move it by less than this.
_FOLD_STEPS, _FOLD_SETTLED = 3, 0.035
_TASK_ROWS = 1024
# The base learners' default weights, from which a blend starts and towards which it is shrunk.
_KERNEL_WEIGHT, _FOREST_WEIGHT = 1.2, 0.4
# The square of a neighbour's scale in the kernel learner, when it explains nothing.
_LEAST_EMPHASIS = 0.4
# A kernel ridge on more levels than these takes minutes, and adds little to co-occurrence counts.
_KERNEL_LEVELS = 2000
# The kernel learner may be fitted for every class, so its budgets are small.
_LAPLACE = Laplace(rows=4000, cell_rows=2500, metric_rows=250)
# The most features that it reads, and that the forest does.
_INPUTS, _FOREST_INPUTS = 128, 16
# A target of up to so many features gets a forest, and has its mean at the end of its context.
_FOREST_WIDTH = 10


def _information_and_spread(
    gaussian: BlockGaussian, target: int, log_det: Array
) -> tuple[Array, Array]:
    """The information in nats and the spread, from the log determinant of Σ given the record.

        information = (log det Σ_marginal − log det Σ) / 2
        spread = exp(−2 information / the target's effective dimensions)

    For one feature, the spread is the share of its variance that is left.
    """
    marginal = -2 * np.log(gaussian.marginal_whitener(target).diagonal()).sum()
    information = np.maximum(marginal - log_det, 0.0) / 2
    variances = gaussian.covariance.diagonal()[gaussian.block(target)]
    dimensions = variances.sum() ** 2 / np.sum(variances**2) if len(variances) else 1.0
    return information, np.exp(-2 * information / dimensions)


@dataclass
class _Conditional(Belief):
    """Scores are log N(φ; conditional mean and covariance) − log N(φ; marginal)."""

    gaussian: BlockGaussian
    target: int
    observed: Array
    information: Array

    def _marginal(self, features: Array) -> Array:
        centred = features - self.gaussian.mean[self.gaussian.block(self.target)]
        return np.square(centred @ self.gaussian.marginal_whitener(self.target)).sum(axis=1) / 2

    def _by_pattern(self) -> Iterator[tuple[Array, Array]]:
        """The rows of each pattern that has evidence, with its whitener."""
        rows = np.flatnonzero(self.evidence)
        if len(rows):
            patterns, index = patterns_of(self.observed[rows])
            order = np.argsort(index, kind="stable")
            groups = np.split(rows[order], np.flatnonzero(np.diff(index[order])) + 1)
            for pattern, whitener in self.gaussian.whiteners(patterns, self.target):
                yield groups[pattern], whitener

    def score(self, candidates: Array) -> Array:
        scores = np.zeros((len(self.mean), len(candidates)))
        marginal = self._marginal(candidates)
        for rows, whitener in self._by_pattern():
            means, white = self.mean[rows] @ whitener, candidates @ whitener
            part = means @ white.T
            part += marginal - np.einsum("ij,ij->i", white, white) / 2
            part += (self.information[rows] - np.einsum("ij,ij->i", means, means) / 2)[:, None]
            scores[rows] = part
        return scores

    def score_own(self, features: Array) -> Array:
        scores = (self._marginal(features) + self.information) * self.evidence
        for rows, whitener in self._by_pattern():
            scores[rows] -= np.square((features[rows] - self.mean[rows]) @ whitener).sum(axis=1) / 2
        return scores


@stored("gaussian-model", records="n", meetings="cooccurrences")
@dataclass
class GaussianModel(Model):
    """One Gaussian over the features of all the classes.

    Attributes
    ----------
    gaussian : BlockGaussian
        It has a block for each class, and then one for each of the ``products``.
    linked : (blocks, blocks) of bool
        Which blocks may depend on each other directly.
    products : list of ProductBlock
    relations : list of tuple of int
    ridge : float
    n : int
        The number of training records.
    kept : KeptRecords or None
        Those past the sample too, if a class has sparse features.
    tallies : list of LevelTally
    cooccurrences : list of CooccurrenceCounts
        Totals over all the records, for the labels with more levels than features.
    pairs : list of NetworkPair
        The pair models, each of which answers for its target.
    """

    has_costly_learners: ClassVar = True

    gaussian: BlockGaussian
    linked: Array
    products: list[ProductBlock]
    relations: list[Members]
    ridge: float
    n: int
    kept: KeptRecords | None = None
    tallies: list[LevelTally] = field(default_factory=list)
    cooccurrences: list[CooccurrenceCounts] = field(default_factory=list)
    pairs: list[NetworkPair] = field(default_factory=list)

    @cached_property
    def _components(self) -> Array:
        return np.asarray(connected_components(self.linked, directed=False)[1])

    @cached_property
    def _within(self) -> csr_array:
        """The covariance within each block, and zero between blocks."""
        parts = map(self.gaussian.block, range(len(self.linked)))
        return csr_array(block_diag([self.gaussian.covariance[part, part] for part in parts]))

    @property
    def _classes(self) -> int:
        return len(self.linked) - len(self.products)

    def neighbours(self, target: int) -> Array:
        """The blocks linked to a class, but for the products that it is a factor of."""
        apart = [True] * self._classes + [target not in p.members for p in self.products]
        return self.linked[target] & apart & (np.arange(len(self.linked)) != target)

    def _evidence(self, target: int, observed: Array) -> Array:
        return np.asarray(observed @ (self._components == self._components[target]))

    def _belief(
        self, target: int, filled: Array, observed: Array, information: Array, spread: Array
    ) -> Belief:
        gaussian = self.gaussian
        mean = filled[:, gaussian.block(target)].copy()
        near = filled.compress(np.repeat(self.neighbours(target), np.diff(gaussian.bounds)), 1)
        return _Conditional(
            mean=mean,
            spread=spread,
            evidence=self._evidence(target, observed),
            context=np.hstack([near, mean]) if mean.shape[1] <= _FOREST_WIDTH else near,
            gaussian=gaussian,
            target=target,
            observed=observed,
            information=information,
        )

    def belief(self, batch: FeatureBatch, target: int) -> Belief:
        features, observed = extended(batch, self.products)
        result = self.gaussian.condition(features, observed, target)
        known = _information_and_spread(self.gaussian, target, result.log_det)
        belief = self._belief(target, result.filled, observed, *known)
        if target in self.predictors and not belief.evidence.all():
            belief.evidence |= self.predictors[target].informed(batch)
        return belief

    def _served(self) -> list[int]:
        """The narrow classes. Tallies and pair models read more of a record than its belief."""
        apart = {*self.predictors, *(tally.target for tally in self.tallies)}
        return [q for q in self.gaussian.narrow.tolist() if q < self._classes and q not in apart]

    def beliefs(self, batch: FeatureBatch, whole: Model, asked: Array) -> Beliefs:
        features, observed = extended(batch, self.products)
        spreading = cast(GaussianModel, whole).gaussian
        asked = np.pad(asked, [(0, 0), (0, len(self.products))])
        filled, log_dets = np.empty(features.shape), np.empty(observed.shape)
        # The rows of one record differ only in the gaps that are asked about, and share their work.
        order = np.argsort(patterns_of(observed | asked)[1], kind="stable")

        def condition(block: slice) -> None:
            shown, late = observed[rows := order[block]], asked[rows]
            filled[rows] = self.gaussian.condition(features[rows], shown, late=late).filled
            log_dets[rows] = spreading.log_dets(shown, late)

        list(parallel_map(condition, blocks(len(order), _TASK_ROWS)))

        def belief(target: int, rows: Array) -> Belief:
            known = _information_and_spread(spreading, target, log_dets[rows, target])
            return self._belief(target, filled[rows], observed[rows], *known)

        return {target: partial(belief, target) for target in self._served()}

    def left_out(self, batch: FeatureBatch) -> Beliefs:
        if self.products:
            # Hiding a class would hide its products too.
            return {}
        gaussian, law = self.gaussian, LeftOut.of(self.gaussian, batch.features, batch.observed)

        def belief(target: int, rows: Array) -> Belief:
            rest = batch.observed[rows] & (np.arange(self._classes) != target)
            information, spread = _information_and_spread(
                gaussian, target, law.log_dets[rows, target]
            )
            mean, evidence = law.means[rows, gaussian.block(target)], self._evidence(target, rest)
            none = np.zeros((len(rows), 0))
            return _Conditional(mean, spread, evidence, none, gaussian, target, rest, information)

        return {target: partial(belief, target) for target in self._served()}

    @property
    def predictors(self) -> dict[int, NetworkPair]:
        return {pair.target: pair for pair in self.pairs}

    def expectations(self, batch: FeatureBatch) -> Array:
        return self.gaussian.condition(*extended(batch, self.products)).filled

    def without(self, sample: FeatureBatch, rows: Array) -> "GaussianModel":
        # Taking the rows out of the moments would not do: they live on in the other rows' fills.
        if self.n > max(len(sample), _AMPLE * len(self.gaussian.mean)) or rows.all():
            return self
        structure = Structure(self.gaussian.bounds, self.linked)
        features, observed = extended(sample.take(~rows), self.products)
        fitted = structure.fit(features, observed, self.ridge, _FOLD_STEPS, None, _FOLD_SETTLED)
        return replace(self, gaussian=fitted)

    def _emphasis(self, target: int) -> Array:
        """The kernel learner's scale for each of the neighbours' features.

            √(least + the variance that its block explains / the mean of that over the neighbours)

        So many irrelevant columns do not swamp a few informative ones.
        """
        gaussian, near = self.gaussian, np.flatnonzero(self.neighbours(target))
        own, widths = gaussian.block(target), np.diff(gaussian.bounds)
        slopes = np.linalg.solve(gaussian.precision[own, own], gaussian.precision[own])
        parts = np.sum((self._within @ slopes.T) * slopes.T, axis=1)
        power = np.bincount(np.repeat(np.arange(len(widths)), widths), parts, len(widths))[near]
        return np.repeat(
            np.sqrt(_LEAST_EMPHASIS + power * len(near) / (power.sum() or 1.0)), widths[near]
        )

    def _nonlinear(self, training: TrainingSet, unit: float) -> list[Estimate]:
        """A kernel ridge on the neighbours, and a forest on the best of them and the mean."""
        if not len(emphasis := self._emphasis(training.target)):
            return []
        width = training.inputs.features.shape[1]
        own = np.arange(len(emphasis), width)
        laplace = replace(
            _LAPLACE, emphasis=np.pad(emphasis, (0, len(own))), features=min(len(emphasis), _INPUTS)
        )
        estimates = training.learn(laplace, _KERNEL_WEIGHT * unit)
        if len(own) and training.outputs.shape[1] <= _FOREST_WIDTH:
            sizes = emphasis * training.inputs.features[:, : len(emphasis)].std(axis=0)
            chief = np.argsort(-sizes, kind="stable")[:_FOREST_INPUTS]
            estimates += training.learn(RandomForest(np.append(chief, own)), _FOREST_WEIGHT * unit)
        return estimates

    def estimates(self, training: TrainingSet) -> list[Estimate]:
        target, is_label = training.target, training.levels is not None
        # One-hot outputs become logits at a larger weight than standardised values keep.
        unit = 2 + np.log(training.outputs.shape[1]) if is_label else 0.5
        estimates = [by_decoding(training, 2 * unit if training.quick else unit / 2)]
        if tallies := [tally for tally in self.tallies if tally.target == target]:
            centred = centred_fills(
                self.gaussian, self.products, training.sample.take(training.rows)
            )
            estimates += [
                e for tally in tallies for e in tally.estimates(training, centred, 2 * unit)
            ]
        counted = [counts for counts in self.cooccurrences if target in counts.labels]
        if training.quick:
            return estimates
        estimates += [estimate for counts in counted for estimate in counts.estimates(training)]
        if counted and training.outputs.shape[1] > _KERNEL_LEVELS:
            return estimates
        regressions = self._nonlinear(training.within_budget(), unit)
        regressions += by_objects(training, self.kept, unit)
        return estimates + [replace(each, is_probability=is_label) for each in regressions]

    def strengths(self, sample: FeatureBatch) -> Array:
        return strengths(self.gaussian, self.linked, self.products, self.relations, sample)
