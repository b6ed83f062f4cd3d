"""What the paper's estimators share: the fitted machine, its scores and its probabilities."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import softmax

from graphlearn.additive._base import AdditiveClassification, Training
from graphlearn.additive._curves import profile
from graphlearn.additive.svm._features import Basis, fit_basis, read_whole
from graphlearn.calibration import fit_temperature
from graphlearn.core import Array, blocks, check_choice, parallel_map
from graphlearn.records import Table
from graphlearn.relations import ObjectClass

BLOCK_ROWS = 2048


@dataclass
class Machine:
    """Scores are the basis's features times ``coef`` ``(width, outputs)``, plus the intercept.

    ``doubts`` is the variance that each term adds to a difference of two classes' scores when it
    is unknown, and ``usual_doubt`` their mean sum in training. ``prior`` is the classes' shares.
    """

    basis: Basis
    coef: Array
    temperature: float
    doubts: Array
    usual_doubt: float
    prior: Array


def signs_of(codes: Array, classes: int) -> Array:
    """±1 targets: one column for the second of two classes, else each class against the rest."""
    signs = np.where(codes[:, None] == np.arange(classes), 1.0, -1.0)
    return signs[:, -1:] if classes <= 2 else signs


def weights_of(table: Table) -> Array:
    return np.ones(len(table)) if table.weight is None else table.weight


def weighted_rows(table: Table) -> Table:
    """The rows whose weight is not zero."""
    return table if table.weight is None or table.weight.all() else table.take(table.weight > 0)


def in_blocks(table: Table) -> list[Table]:
    return [table.take(rows) for rows in blocks(len(table), BLOCK_ROWS)]


def _by_class(scores: Array) -> Array:
    return np.hstack([-scores / 2, scores / 2]) if scores.shape[1] == 1 else scores


def _evaluate(basis: Basis, coef: Array, table: Table) -> tuple[Array, Array]:
    """The contributions ``(rows, terms, outputs)``, and which of them are known."""
    leaves, observed = basis.encode(table)
    terms = [basis.term(t, leaves) @ coef[span] for t, span in enumerate(basis.spans)]
    return np.stack(terms, axis=1), basis.known(observed)


class KernelMachine(AdditiveClassification):
    """A linear classifier on the terms' features, in which a missing term contributes its mean."""

    kernel: Any
    scale_features: bool

    def _fit_basis(
        self, training: Training, leaves: list[ObjectClass], table: Table, seed: int
    ) -> Basis:
        check_choice("scale_features", self.scale_features, [True, False, np.True_, np.False_])
        scale, terms = bool(self.scale_features), training.star.terms
        return fit_basis(leaves, terms, table, max_rank=self.max_rank, scale=scale, seed=seed)

    def _finish(
        self,
        training: Training,
        basis: Basis,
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
        doubts = min(coef.shape[1], 2) * variances / np.where(known > 0, known, np.inf)
        temperature, prior = 1.0, training.targets.mean
        if len(prior) > 1:
            # A record is held out whole, so its weight is not a number of repeats here: large
            # weights, such as a survey's, would otherwise pass for certainty.
            labels = training.targets.read(table)
            temperature = fit_temperature(_by_class(held_out), labels, weight / weight.mean())
        self._machine = Machine(
            basis, coef, temperature, doubts, float(doubts @ (1 - known)), prior
        )
        leaves = [encoder.source for encoder in basis.encoders]
        self._publish(
            training,
            leaves,
            training.star.terms,
            [profile(leaf, read_whole(leaf, table), table.weight) for leaf in leaves],
            intercept=bias,
            importances=np.sqrt(variances),
        )

    def _contributions(self, table: Table) -> Array:
        return _evaluate(self._machine.basis, self._machine.coef, table)[0]

    def _probabilities(self, table: Table) -> Array:
        machine = self._machine
        terms, known = _evaluate(machine.basis, machine.coef, table)
        scores = _by_class(terms.sum(axis=1) + self.intercept_)
        # The probit approximation to a logistic averaged over what is missing. It only scales a
        # row's scores, so the likeliest class stays that of the highest score.
        rate = np.pi / 8 * machine.temperature**2
        ratio = (1 + rate * machine.usual_doubt) / (1 + rate * (~known @ machine.doubts))
        probabilities = softmax(scores * (machine.temperature * np.sqrt(ratio))[:, None], axis=1)
        informative = np.array([span.stop > span.start for span in machine.basis.spans])
        probabilities[~known[:, informative].any(axis=1)] = machine.prior
        return probabilities
