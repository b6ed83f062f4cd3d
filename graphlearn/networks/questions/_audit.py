"""How badly each object fits the rest of its record.

People audit the table that they trained on, and a model half believes a wrong entry that it has
learned. So a record that is in the sample is judged by the model of the fold that left it out.
"""

from collections.abc import Collection, Hashable

import numpy as np

from graphlearn.core import Array, listing, track, warn
from graphlearn.networks.beliefs._target import each_block
from graphlearn.networks.decoders._labels import UNSEEN_MISFIT
from graphlearn.networks.questions._fitted_network import FittedNetwork
from graphlearn.networks.questions._folds import SampleFolds
from graphlearn.networks.questions._shared import SharedBeliefs, SharedQuestions
from graphlearn.records import Table

# Training records are looked for among this many.
_LOOK = 1000


def audit(
    fitted: FittedNetwork, table: Table, paired: Collection[Hashable]
) -> dict[Hashable, Array]:
    """The ``paired`` classes are answered by pair models, which have no folds."""
    schema, targets, shared = fitted.schema, fitted.targets(), SharedQuestions(fitted)
    judges = [
        (target.index, target.shown, decoder, decoder.misfit(shared.target(target.index)))
        for decoder, target in track(targets, "Calibrating the audit")
        if target.encoder.width
    ]
    folds = fitted.cache.fill(fitted, "folds", lambda: SampleFolds.of(fitted))
    models = [*folds.models, fitted.model]
    if paired and _are_training_records(fitted, folds, table.take(slice(_LOOK))):
        warn(
            f"the pair model of {listing(paired)} has learned these records, wrong values too, so "
            "the audit misses many of those. Audit records that the fit left out."
        )

    def judge(block: Table) -> Array:
        batch = schema.encode(block)
        misfits, fold_of = np.full(batch.observed.shape, np.nan), folds.find(batch)
        beliefs = SharedBeliefs(batch, models, fold_of, shared.classes)
        for index, others, decoder, misfit in judges:
            for rows, shown, belief, whole in beliefs.about(index, others):
                found = misfit(shown, belief, whole)
                misfits[rows, index] = np.where(decoder.evidence(shown, belief), found, np.nan)
        for (decoder, target), column in zip(targets, batch.columns, strict=True):
            misfits[decoder.unseen(target, column), target.index] = UNSEEN_MISFIT
        return misfits

    misfits = each_block(schema.blocks(table), judge)
    return {name: misfits[:, index].copy() for index, name in enumerate(schema.names)}


def _are_training_records(fitted: FittedNetwork, folds: SampleFolds, table: Table) -> bool:
    """Whether the sample holds over half as many of the records as it would if all had taught."""
    found = np.sum(folds.find(fitted.schema.encode(table)) < len(folds.models))
    records = max(domain.held for domain in fitted.schema.domains)
    return bool(2 * found * records > len(table) * len(folds.folds))
