"""How badly each object fits the rest of its record.

People audit the table that they trained on, and a model half believes a wrong entry that it has
learned. So a record that is in the sample is judged by the model of the fold that left it out.
"""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from graphlearn.core import Array, parallel_map, track
from graphlearn.networks.beliefs import Belief, Model, each_block
from graphlearn.networks.decoders import UNSEEN_MISFIT
from graphlearn.networks.encoding import FeatureBatch, RelatedTable
from graphlearn.networks.questions._fitted_network import FittedNetwork
from graphlearn.networks.questions._folds import SampleFolds
from graphlearn.records import Table

# A cell whose score passes this is no evidence about the records related to it.
_SUSPECT = 4.0


def audit(fitted: FittedNetwork, table: Table) -> dict[Hashable, Array]:
    """A wrong cell makes related records look wrong too, so they are judged again without it."""
    if (layout := fitted.layout(table, inferred=True)) is None:
        misfits = _misfits(fitted, table)
    else:
        columns = fitted.schema.read(table)

        def judged(ignored: Array | bool) -> Array:
            evidence = fitted.relator.left_out(columns, layout, ignored)
            return _misfits(fitted.together, RelatedTable.of(table, evidence))

        if (suspects := (misfits := judged(False)) > _SUSPECT).any():
            misfits = judged(suspects)
    return {name: misfits[:, index].copy() for index, name in enumerate(fitted.schema.names)}


def _misfits(fitted: FittedNetwork, table: Table) -> Array:
    schema, targets = fitted.schema, fitted.targets()
    judges = [
        (target, decoder.misfit(target))
        for decoder, target in track(targets, "Calibrating the audit")
        if target.encoder.width
    ]
    folds = fitted.cache.fill(fitted, "folds", lambda: SampleFolds.of(fitted))
    scalars = {index for index in fitted.sharing if fitted.decoders[index].is_scalar}
    models = [*folds.models, fitted.model]

    def judge(block: Table) -> Array:
        batch = schema.encode(block)
        misfits, fold_of = np.full(batch.observed.shape, np.nan), folds.find(batch)
        beliefs = _LeftOutBeliefs(batch, models, fold_of, scalars)
        for target, misfit in judges:
            for rows, shown, belief, whole in beliefs.about(target.index, target.shown):
                found = misfit(target.marked(shown), belief, whole)
                misfits[rows, target.index] = np.where(belief.evidence, found, np.nan)
        for (decoder, target), column in zip(targets, batch.columns, strict=True):
            misfits[decoder.unseen(target, column), target.index] = UNSEEN_MISFIT
        return misfits

    return np.asarray(each_block(schema.blocks(table), judge))


@dataclass
class _Joined(Belief):
    """The beliefs of several models, each about its own run of the records."""

    parts: list[Belief]

    @classmethod
    def of(cls, parts: list[Belief]) -> "_Joined":
        fields = zip(*((p.mean, p.spread, p.evidence, p.context) for p in parts), strict=True)
        mean, spread, evidence, context = map(np.concatenate, fields)
        return cls(mean, spread, evidence, context, parts)

    def score(self, candidates: Array) -> Array:
        return np.concatenate([part.score(candidates) for part in self.parts])

    def score_own(self, features: Array) -> Array:
        runs = np.split(features, np.cumsum([len(part.mean) for part in self.parts])[:-1])
        return np.concatenate([p.score_own(run) for p, run in zip(self.parts, runs, strict=True)])


class _LeftOutBeliefs:
    """The belief about each class given the rest of its record, from ``models[fold_of]``.

    The ``shared`` classes take one pass over the batch between them.
    """

    def __init__(
        self, batch: FeatureBatch, models: list[Model], fold_of: Array, shared: set[int]
    ) -> None:
        groups = ((model, np.flatnonzero(fold_of == fold)) for fold, model in enumerate(models))
        self.batch, self.folds = batch, [(model, rows) for model, rows in groups if len(rows)]
        found = parallel_map(lambda f: f[0].left_out(batch.take(f[1])), self.folds)
        self.found = list(found) if shared else []
        self.shared = shared.intersection(*self.found)

    def about(
        self, index: int, shown: Array
    ) -> Iterator[tuple[Array, FeatureBatch, Belief, FeatureBatch]]:
        """Groups of the rows that hold a class: (rows, batch without it, belief, whole batch)."""
        batch, held = self.batch, self.batch.observed[:, index]
        if index in self.shared and held.any():
            pairs = zip(self.folds, self.found, strict=True)
            parts = [found[index](np.flatnonzero(held[own])) for (_, own), found in pairs]
            rows = np.concatenate([own[held[own]] for _, own in self.folds])
            # An audit's learners read the belief, so the features need not be copied.
            whole = replace(batch, features=batch.features[:, :0]).take(rows)
            yield rows, replace(whole, observed=whole.observed & shown), _Joined.of(parts), whole
            return
        for model, rows in self.folds:
            if len(rows := rows[held[rows]]):
                hidden = (whole := batch.take(rows)).showing(shown)
                yield rows, hidden, model.belief(hidden, index), whole
