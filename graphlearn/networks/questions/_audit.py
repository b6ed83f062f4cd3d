"""How badly each object fits the rest of its record.

People audit the table that they trained on, and a model half believes a wrong entry that it has
learned. So a record that is in the sample is judged by the model of the fold that left it out.
"""

from collections.abc import Callable, Hashable

import numpy as np

from graphlearn.core import Array, track
from graphlearn.networks.beliefs._protocol import Belief
from graphlearn.networks.decoders._values import UNSEEN_LEVEL
from graphlearn.networks.encoding._schema import Batch
from graphlearn.networks.questions._fitted_network import Fitted
from graphlearn.records import Table

Judge = Callable[[Batch, Belief, Batch], Array]


def audit(fitted: Fitted, table: Table) -> dict[Hashable, Array]:
    schema = fitted.schema
    targets = range(len(schema.encoders))
    judges = [_judge(fitted, target) for target in track(targets, "Calibrating the audit")]
    models = [model for _, model in fitted.folds] + [fitted.model]
    fold_of = _recogniser(fitted)

    def one(block: Table) -> Array:
        whole = schema.encode(block)
        misfit, fold = np.full(whole.observed.shape, np.nan), fold_of(whole)
        for index, model in enumerate(models):
            for target, judge in enumerate(judges):
                rows = np.flatnonzero((fold == index) & whole.observed[:, target])
                if len(rows):
                    shown = (full := whole.take(rows)).showing(schema.apart_from(target))
                    belief = model.belief(shown, target)
                    misfit[rows, target] = np.where(
                        belief.evidence, judge(shown, belief, full), np.nan
                    )
        for target, (column, domain) in enumerate(zip(whole.columns, schema.domains, strict=True)):
            if len(domain.values) and not schema.is_identifier(target):
                misfit[column.observed & (column.index_in(domain.levels) < 0), target] = (
                    UNSEEN_LEVEL
                )
        return misfit

    misfit = fitted.each_block(schema.blocks(table), one)
    return {name: misfit[:, target].copy() for target, name in enumerate(schema.names)}


def _judge(fitted: Fitted, target: int) -> Judge:
    """The misfit in nats, from the record without the target, the belief, and the whole record."""
    kind, domain = fitted.schema.kind(target), fitted.schema.domains[target]
    if not fitted.schema.encoders[target].width:
        return lambda shown, belief, full: np.full(len(shown), np.nan)
    if kind == "label":
        labels = fitted.labels(target, thorough=False)
        return lambda shown, belief, full: labels.misfit(
            shown, belief, full.columns[target].index_in(domain.levels)
        )
    if kind == "number":
        values = fitted.values(target, thorough=False)
        return lambda shown, belief, full: values.misfit(shown, belief, full.columns[target].values)
    temperature = fitted.objects(target).temperature
    return lambda shown, belief, full: -temperature * belief.score_own(full.block(target))


def _recogniser(fitted: Fitted) -> Callable[[Batch], Array]:
    """A function to each record's fold, or to the number of folds if the sample lacks it."""
    mix = np.random.default_rng(0).standard_normal((fitted.schema.bounds[-1], 2))
    keys = fitted.batch.features @ mix
    order = np.argsort(keys[:, 0].round(7), kind="stable")
    keys, folds = keys[order], np.argmax([mask for mask, _ in fitted.folds], axis=0)[order]

    def fold_of(batch: Batch) -> Array:
        own = batch.features @ mix
        place = np.searchsorted(keys[:, 0].round(7), own[:, 0].round(7)).clip(max=len(keys) - 1)
        same = np.abs(keys[place] - own).max(axis=1, initial=0) < 1e-7
        return np.where(same, folds[place], len(fitted.folds))

    return fold_of
