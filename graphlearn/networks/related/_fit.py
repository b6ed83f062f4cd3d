"""Fitting the relations between records, and dropping those that do not help.

A score test first screens each way cheaply, so that a useless group or time costs little. What is
left is fitted, and kept if it lowers the error of hidden cells.
"""

from dataclasses import replace

import numpy as np

from graphlearn.core import Array, generator, track
from graphlearn.networks.encoding import PreparedRecords
from graphlearn.networks.related._features import RecordFeatures
from graphlearn.networks.related._hiding import like_real_gaps
from graphlearn.networks.related._layout import Layout
from graphlearn.networks.related._model import RelatedRecords
from graphlearn.networks.related._screening import screened
from graphlearn.networks.related._ways import ByLinks, ByTime, Way, ways_of
from graphlearn.networks.related._window import window
from graphlearn.numerics.gaussian import Structure
from graphlearn.numerics.related import (
    Coregionalisation,
    RecordKernel,
    fit_coregionalisation,
)
from graphlearn.records import Column, Table, concat_tables, is_date

# Some class must lose this share of its hidden cells' error, by so many standard errors.
_LEAST_GAIN, _CONFIRMED = 0.02, 2.0
# The passes of hidden cells that judge that: as many as hold so many records, within a range.
_JUDGED_RECORDS, _JUDGING_PASSES = 5000, (1, 5)
# After a few updates, a way goes if it explains less than this share of every feature.
_FIRST_UPDATES, _LEAST_SHARE, _LAST_UPDATES = 5, 0.01, 7
# The fewest records that are related, and the fewest that can show a group or a time to be noise.
_FEWEST_RECORDS, _RECORDS_TO_TELL = 10, 200


def relate(
    prepared: PreparedRecords, table: Table, seed: int
) -> tuple[RelatedRecords | None, set[int]]:
    """How the records are related, if they are; and the groups or time that are only noise.

    The schema loses each inferred node that does not help, so it lists only those that stand.
    """
    schema, rng = prepared.schema, generator(seed, "related records")
    sample, layout = _sample(prepared, table, rng)
    features = RecordFeatures.fit(schema, sample)
    values, observed = features(schema, sample)
    groups, times = schema.of_kind("group"), schema.of_kind("time")
    is_dated = any(is_date(schema.encoders[index].source.dtypes[0]) for index in times)
    ways = ways_of(layout, is_dated, rng) if len(values) >= _FEWEST_RECORDS and values.any() else []

    def used_by(some: list[Way]) -> set[int]:
        within = {groups[at] for way in some if not isinstance(way, ByLinks) for at in way.groups}
        return within.union(times if any(isinstance(way, ByTime) for way in some) else ())

    found, has_trend = screened(ways, layout, values, features.spread_out(observed), rng)
    idle = used_by(ways) - used_by(found) - set(times if has_trend else ())
    related: RelatedRecords | None = None
    if found:
        related = RelatedRecords(
            features, found, features.panels(schema, values), [], sample, layout
        )
        related = related if _fit(related, values, observed, rng) else None
    standing = used_by([] if related is None else related.ways)
    schema.relating = tuple(
        node
        for node in schema.relating
        if not node.inferred or schema.names.index(node.name) in standing
    )
    if related is not None:
        _keep_groups(related, [at for at, q in enumerate(groups) if q in schema.of_kind("group")])
    return related, idle if len(values) >= _RECORDS_TO_TELL else set()


def _keep_groups(related: RelatedRecords, kept: list[int]) -> None:
    related.layout = replace(related.layout, groups=[related.layout.groups[at] for at in kept])
    related.ways = [
        way if isinstance(way, ByLinks) else replace(way, groups=tuple(map(kept.index, way.groups)))
        for way in related.ways
    ]


def _sample(
    prepared: PreparedRecords, table: Table, rng: np.random.Generator
) -> tuple[list[Column], Layout]:
    schema = prepared.schema
    # The first partitions of a Dask frame may lack a class, which the network's sample holds.
    lacking = [name for name in schema.columns if not table[name].observed.any()]
    if (extra := np.any([prepared.table[name].observed for name in lacking], axis=0)).any():
        table = concat_tables([table, prepared.table.take(extra)])
    layout = Layout.read(schema, table, fitting=True)
    columns = schema.read(table)
    rows = window(layout, np.column_stack([column.observed for column in columns]), rng)
    if len(rows) == len(prepared.table) == prepared.n:
        return prepared.sample, layout
    return [column.take(rows).owned() for column in columns], layout.take(rows)


def _fit(related: RelatedRecords, values: Array, observed: Array, rng: np.random.Generator) -> bool:
    """Give it its covariances, and say whether any way stands."""
    features, held = related.features, related.features.spread_out(observed)
    for panel in related.panels:
        structure = Structure(np.arange(len(panel) + 1), np.ones((len(panel),) * 2, dtype=bool))
        alone = structure.fit(values[:, panel], held[:, panel], ridge=0.3, steps=8)
        # Under gaps that are not by chance alone, this is a better mean than the observed one.
        features.centre[panel] += alone.mean * features.scale[panel]
        values[:, panel] -= alone.mean * held[:, panel]
        part = alone.covariance / (1 + len(related.ways))
        related.models.append(Coregionalisation(part, np.array([part] * len(related.ways))))
    _update(related, values, held, _FIRST_UPDATES, rng)
    _prune(related)
    if related.ways:
        _update(related, values, held, _LAST_UPDATES, rng)
    return bool(related.ways) and _is_confirmed(related, values, observed, rng)


def _update(
    related: RelatedRecords, values: Array, held: Array, updates: int, rng: np.random.Generator
) -> None:
    kernels = related.kernels(related.layout)
    for at, panel in enumerate(track(related.panels, "Relating records")):
        own = np.ascontiguousarray(values[:, panel]), np.ascontiguousarray(held[:, panel])
        related.models[at] = fit_coregionalisation(kernels, *own, related.models[at], rng, updates)


def _prune(related: RelatedRecords) -> None:
    """Drop the ways that explain next to nothing, beside what a record has to itself."""
    shares = [m.shared.diagonal(axis1=1, axis2=2) / m.total.diagonal() for m in related.models]
    kept = np.hstack(shares).max(axis=1) > _LEAST_SHARE
    related.ways = [way for way, keep in zip(related.ways, kept, strict=True) if keep]
    related.models = [Coregionalisation(model.own, model.shared[kept]) for model in related.models]


def _is_confirmed(
    related: RelatedRecords, values: Array, observed: Array, rng: np.random.Generator
) -> bool:
    """Whether hidden cells of some class are filled better than by their own records alone."""
    order, dealt = related.layout.order(rng.random(len(values))), np.empty(observed.shape, int)
    dealt[order] = like_real_gaps(observed[order], rng)
    none = [Coregionalisation(model.total, model.shared[:0]) for model in related.models]
    rivals: list[tuple[RelatedRecords, list[RecordKernel]]] = [
        (replace(related, models=none), []),
        (related, related.kernels(related.layout)),
    ]
    errors = np.zeros((2, *values.shape))
    for number in range(int(np.clip(_JUDGED_RECORDS // len(values), *_JUDGING_PASSES))):
        for error, (model, kernels) in zip(errors, rivals, strict=True):
            expected, _ = model.condition(kernels, values, observed & (dealt != number), {})
            error += (expected - values) ** 2 * related.features.spread_out(
                observed & (dealt == number)
            )
    starts = np.unique(related.features.bounds)[:-1]
    alone, together = np.add.reduceat(errors, starts, axis=2)
    gain, doubt = np.sum(alone - together, axis=0), np.linalg.norm(alone - together, axis=0)
    return bool(np.any(gain > np.maximum(_LEAST_GAIN * alone.sum(axis=0), _CONFIRMED * doubt)))
