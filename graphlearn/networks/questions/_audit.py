"""How badly each object fits the rest of its record.

People audit the table that they trained on, and a model half believes a wrong entry that it has
learned. So a record that is in the sample is judged by the model of the fold that left it out.
"""

from collections.abc import Hashable

import numpy as np

from graphlearn.core import Array, track
from graphlearn.networks.beliefs._target import each_block
from graphlearn.networks.decoders._labels import UNSEEN_MISFIT
from graphlearn.networks.questions._fitted_network import FittedNetwork
from graphlearn.networks.questions._folds import SampleFolds
from graphlearn.networks.questions._shared import SharedBeliefs, SharedQuestions
from graphlearn.records import Table


def audit(fitted: FittedNetwork, table: Table) -> dict[Hashable, Array]:
    schema, targets, shared = fitted.schema, fitted.targets(), SharedQuestions(fitted)
    judges = [
        (target.index, target.shown, decoder.misfit(shared.target(target.index)))
        for decoder, target in track(targets, "Calibrating the audit")
        if target.encoder.width
    ]
    folds = fitted.cache.fill(fitted, "folds", lambda: SampleFolds.of(fitted))
    models = [*folds.models, fitted.model]

    def judge(block: Table) -> Array:
        batch = schema.encode(block)
        misfits, fold_of = np.full(batch.observed.shape, np.nan), folds.find(batch)
        beliefs = SharedBeliefs(batch, models, fold_of, shared.classes)
        for index, others, misfit in judges:
            for rows, shown, belief, whole in beliefs.about(index, others):
                found = misfit(shown, belief, whole)
                misfits[rows, index] = np.where(belief.evidence, found, np.nan)
        for (decoder, target), column in zip(targets, batch.columns, strict=True):
            misfits[decoder.unseen(target, column), target.index] = UNSEEN_MISFIT
        return misfits

    misfits = each_block(schema.blocks(table), judge)
    return {name: misfits[:, index].copy() for index, name in enumerate(schema.names)}
