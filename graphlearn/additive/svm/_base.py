"""What the paper's estimators share: the fitted SVM, its scores and its probabilities.

Probabilities are a softmax of the scores times one temperature, plus an offset for each class, as
in Platt scaling. Both are fitted to held-out scores, or to the SVM's training scores if records are
plentiful. Near the boundary the offsets give way, so that the likeliest class has the highest
score. A record that lacks more than was usual gets probabilities nearer to even.

A sample weight multiplies a record's loss and its chance of being drawn for a gap, so at a given C
whole weights act as frequencies. They do not for probabilities or ``C="auto"``, since a record is
held out whole.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import softmax

from graphlearn.additive._base import AdditiveClassification, TrainingData
from graphlearn.additive._curves import marginal
from graphlearn.additive.svm._features import TermFeatures, fit_basis, read_whole
from graphlearn.core import Array, blocks, check_choice, parallel_map, stored
from graphlearn.numerics.calibration import fit_platt, probit_inflation
from graphlearn.records import Table
from graphlearn.relations import ObjectClass, group_rows, half_held_whole, trait_key

BLOCK_ROWS = 2048
# The offsets leave the best class up to this lead in logits, which keeps the rows in their order.
_LEAD_KEPT = 0.01
# A model whose scores have under this share of the held-out scores' variance is constant. Theirs
# then vary only because the folds were solved loosely.
_FLAT = 1e-3


@stored("machine", doubts="gap_variances", usual_doubt="typical_variance", weights="coef")
@dataclass
class FittedSVM:
    """A linear function of the terms' features, and what turns it into probabilities.

    Attributes
    ----------
    basis : TermFeatures
    coef : (width, outputs)
        Scores are the features times these, plus the estimator's intercept.
    temperature : float
        The factor from scores to logits.
    gap_variances : (terms,)
        The variance that a term adds to a difference of two classes' scores when it is unknown.
    typical_variance : float
        Their sum over a record's unknown terms, on average in training.
    prior : (classes,)
        The classes' shares.
    offsets : (classes,)
        What is added to the logits.
    """

    basis: TermFeatures
    coef: Array
    temperature: float
    gap_variances: Array
    typical_variance: float
    prior: Array
    offsets: Array


def signs_of(codes: Array, classes: int) -> Array:
    """±1 targets: one column for the second of two classes, else each class against the rest."""
    signs = np.where(codes[:, None] == np.arange(classes), 1.0, -1.0)
    return signs[:, -1:] if classes <= 2 else signs


def weights_of(table: Table) -> Array:
    return np.ones(len(table)) if table.weight is None else table.weight


def weighted_rows(table: Table) -> Table:
    """The rows whose weight is not zero."""
    return table if table.weight is None or table.weight.all() else table.take(table.weight > 0)


def held_out_together(
    training: TrainingData, table: Table, leaves: list[ObjectClass], seed: int
) -> Array:
    """A code for each row, shared by the rows that are to be held out together."""
    if table.groups is not None:
        return table.groups
    copies = group_rows(table, training.star.columns, None)
    if (subjects := training.subjects_in(table, leaves)) is None:
        if traits := training.traits_in(table):
            copies = group_rows(table, training.star.columns, trait_key(table, traits))
        return table.units if copies is None else copies
    return half_held_whole(table[subjects.columns[0]], copies, seed)[0]


def in_blocks(table: Table) -> list[Table]:
    return [table.take(rows) for rows in blocks(len(table), BLOCK_ROWS)]


def _by_class(scores: Array) -> Array:
    return np.hstack([-scores / 2, scores / 2]) if scores.shape[1] == 1 else scores


def _shifted(logits: Array, offsets: Array) -> Array:
    """The logits plus as much of the offsets as leaves each row's best class ahead."""
    leads = logits.max(axis=1, keepdims=True) - logits
    gains = offsets - offsets[logits.argmax(axis=1), None]
    spare = leads - _LEAD_KEPT * leads / (1 + leads)
    room = np.divide(spare, gains, out=np.ones(leads.shape), where=gains > 0)
    return np.asarray(logits + room.min(axis=1, keepdims=True).clip(max=1) * offsets)


def _evaluate(basis: TermFeatures, coef: Array, table: Table) -> tuple[Array, Array]:
    """The contributions ``(rows, terms, outputs)``, and which of them are known."""
    leaves, observed = basis.encode(table)
    terms = [basis.term(t, leaves) @ coef[span] for t, span in enumerate(basis.spans)]
    return np.stack(terms, axis=1), basis.known(observed)


class ComponentwiseSVM(AdditiveClassification):
    """A linear classifier on the terms' features, in which a missing term contributes its mean."""

    kernel: Any
    scale_features: bool

    def _fit_basis(
        self, training: TrainingData, leaves: list[ObjectClass], table: Table, seed: int
    ) -> TermFeatures:
        check_choice("scale_features", self.scale_features, [True, False, np.True_, np.False_])
        scale, terms = bool(self.scale_features), training.star.terms
        return fit_basis(leaves, terms, table, max_rank=self.max_rank, scale=scale, seed=seed)

    def _finish(
        self,
        training: TrainingData,
        basis: TermFeatures,
        coef: Array,
        bias: Array,
        table: Table,
        held_out: Array,
    ) -> None:
        """Calibrate on the ``held_out`` scores of some training rows, and publish the model."""
        weight = weights_of(table)

        def sums(block: Table) -> Array:
            terms, known = _evaluate(basis, coef, block)
            terms, share = terms - centre, weights_of(block)
            first = np.square(terms).mean(axis=2).T @ share
            return np.column_stack([share @ known, first, np.tensordot(share, terms, axes=1)])

        typical = [mean[None] for mean in basis.means]
        centre = np.vstack([basis.term(t, typical) @ coef[at] for t, at in enumerate(basis.spans)])
        totals = np.sum(list(parallel_map(sums, in_blocks(table))), axis=0) / weight.sum()
        known = totals[:, 0]
        variances = (totals[:, 1] - np.square(totals[:, 2:]).mean(axis=1)).clip(0)
        gap_variances = min(coef.shape[1], 2) * variances / np.where(known > 0, known, np.inf)
        prior = training.targets.mean
        temperature, offsets = 1.0, np.zeros(len(prior))
        if len(prior) > 1:
            # A record is held out whole, so its weight is not a number of repeats here: large
            # weights, such as a survey's, would otherwise pass for certainty.
            labels = training.targets.read(table)
            # The folds' fits have intercepts of their own, which the offsets must not correct.
            mean = bias + np.sum(centre + totals[:, 2:], axis=0)
            held_out = held_out - np.average(held_out, axis=0, weights=weight)
            held_out = mean + held_out * (variances.sum() > _FLAT * held_out.var())
            temperature, offsets = fit_platt(_by_class(held_out), labels, weight / weight.mean())
        self._svm = FittedSVM(
            basis,
            coef,
            temperature,
            gap_variances,
            float(gap_variances @ (1 - known)),
            prior,
            offsets,
        )
        leaves = [encoder.source for encoder in basis.encoders]
        self._publish(
            training,
            leaves,
            training.star.terms,
            [marginal(leaf, read_whole(leaf, table), table.weight) for leaf in leaves],
            intercept=bias,
            importances=np.sqrt(variances),
        )

    def _contributions(self, table: Table) -> Array:
        return _evaluate(self._svm.basis, self._svm.coef, table)[0]

    def _probabilities(self, table: Table) -> Array:
        svm = self._svm
        leaves, observed = svm.basis.encode(table)
        known = svm.basis.known(observed)
        scores = _by_class(svm.basis.rows(leaves) @ svm.coef + self.intercept_)
        logits = _shifted(scores * svm.temperature, svm.offsets)
        # The probit approximation to a logistic averaged over what is missing. It only scales a
        # row's scores, so the likeliest class stays that of the highest score.
        typical = probit_inflation(svm.typical_variance, svm.temperature**2)
        ratio = typical / probit_inflation(~known @ svm.gap_variances, svm.temperature**2)
        probabilities = softmax(logits * np.sqrt(ratio)[:, None], axis=1)
        informative = np.array([span.stop > span.start for span in svm.basis.spans])
        probabilities[~known[:, informative].any(axis=1)] = svm.prior
        return probabilities
