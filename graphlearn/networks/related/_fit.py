"""Fitting the relations between records, and dropping those that do not help.

A score test first screens each way cheaply, so that a useless group or time costs little. What is
left is fitted, and kept if it lowers the error of hidden cells.
"""

from dataclasses import replace

import numpy as np

from graphlearn.core import Array, generator, track
from graphlearn.networks.encoding import PreparedRecords, Schema
from graphlearn.networks.related._features import RecordFeatures
from graphlearn.networks.related._hiding import like_real_gaps
from graphlearn.networks.related._layout import Layout
from graphlearn.networks.related._model import RelatedRecords
from graphlearn.networks.related._screening import is_noise, screened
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
# After a few updates, a way goes if it explains less than this share of what each feature has to
# itself, counted with a little of its whole variance.
_FIRST_UPDATES, _LAST_UPDATES = 5, 7
_LEAST_SHARE, _FLOOR_SHARE = 0.02, 0.05
# The fewest records that are related, and the fewest that can show a group or a time to be noise.
_FEWEST_RECORDS, _RECORDS_TO_TELL = 10, 200
# That tests each pair of features. Beside more than these, one useless column does no harm.
_NARROW = 16


def relate(
    prepared: PreparedRecords, table: Table, seed: int
) -> tuple[RelatedRecords | None, set[int]]:
    """How the records are related, if they are; and the ids or the date that are only noise.

    The schema loses each inferred node that does not help, so it lists only those that stand.
    """
    schema, rng = prepared.schema, generator(seed, "related records")
    sample, layout = _sample(prepared, table, rng)
    features = RecordFeatures.fit(schema, sample)
    values, observed = features(schema, sample)
    related, idle = RelatedRecords(features, [], [], [], sample, layout), set()
    if len(values) >= _FEWEST_RECORDS and values.any():
        related.panels, held = features.panels(schema, values), features.spread_out(observed)
        covariances, unexplained = _fit_alone(related, values, held)
        tested = layout, np.hstack([values, unexplained]), np.hstack([held, held])
        is_dated = any(_is_dated(schema, index) for index in schema.of_kind("time"))
        related.ways = screened(ways_of(layout, is_dated, rng), *tested, rng)
        if related.ways:
            _fit_together(related, covariances, values, held, rng)
        if related.ways and not _is_confirmed(related, values, observed, rng):
            related.ways = []
        if len(values) >= _RECORDS_TO_TELL and values.shape[1] <= _NARROW:
            idle = {q for at, q in _suspects(schema, related.ways) if is_noise(at, *tested, rng)}
    _drop_unused(schema, related)
    return related if related.ways else None, idle


def _is_dated(schema: Schema, index: int) -> bool:
    return is_date(schema.encoders[index].source.dtypes[0])


def _used(schema: Schema, ways: list[Way]) -> set[int]:
    """The classes that some ways read as a group or as the time."""
    groups = schema.of_kind("group")
    within = {groups[at] for way in ways if not isinstance(way, ByLinks) for at in way.groups}
    return within.union(schema.of_kind("time") if any(isinstance(w, ByTime) for w in ways) else ())


def _suspects(schema: Schema, ways: list[Way]) -> list[tuple[int | None, int]]:
    """The unused groups, each with its place among them, and the time with None.

    A number that was only guessed to be one may be a measurement, which the learners must judge.
    """
    guessed = {schema.names.index(node.name) for node in schema.relating if node.inferred}
    measured = {q for q in guessed if schema.encoders[q].source.kind == "number"}
    spared = _used(schema, ways) | {q for q in measured if not _is_dated(schema, q)}
    nodes = [*enumerate(schema.of_kind("group")), *((None, q) for q in schema.of_kind("time"))]
    return [(at, index) for at, index in nodes if index not in spared]


def _drop_unused(schema: Schema, related: RelatedRecords) -> None:
    """Take the inferred nodes that no way reads out of the schema, and out of the layout."""
    groups, used = schema.of_kind("group"), _used(schema, related.ways)
    schema.relating = tuple(
        node
        for node in schema.relating
        if not node.inferred or schema.names.index(node.name) in used
    )
    kept = [groups.index(index) for index in schema.of_kind("group")]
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


def _fit_alone(related: RelatedRecords, values: Array, held: Array) -> tuple[list[Array], Array]:
    """Each panel's covariance among unrelated records, and what the rest of a record leaves open.

    The features and the ``values`` are centred anew. Unless gaps fall by chance alone, this fit's
    mean is better than the observed one.
    """
    covariances, unexplained = [], np.zeros(values.shape)
    for panel in related.panels:
        structure = Structure(np.arange(len(panel) + 1), np.ones((len(panel),) * 2, dtype=bool))
        own = values[:, panel], held[:, panel]
        alone = structure.fit(*own, ridge=0.3, steps=8)
        slopes = (alone.condition(*own).filled - alone.mean) @ alone.precision
        unexplained[:, panel] = slopes / np.sqrt(alone.precision.diagonal()) * own[1]
        related.features.centre[panel] += alone.mean * related.features.scale[panel]
        values[:, panel] -= alone.mean * own[1]
        covariances.append(alone.covariance)
    return covariances, unexplained


def _fit_together(
    related: RelatedRecords,
    covariances: list[Array],
    values: Array,
    held: Array,
    rng: np.random.Generator,
) -> None:
    """Share each panel's covariance out between the ways."""
    parts = (covariance / (1 + len(related.ways)) for covariance in covariances)
    related.models = [Coregionalisation(p, np.array([p] * len(related.ways))) for p in parts]
    _update(related, values, held, _FIRST_UPDATES, rng)
    _prune(related)
    if related.ways:
        _update(related, values, held, _LAST_UPDATES, rng)


def _update(
    related: RelatedRecords, values: Array, held: Array, updates: int, rng: np.random.Generator
) -> None:
    kernels = related.kernels(related.layout)
    for at, panel in enumerate(track(related.panels, "Relating records")):
        own = np.ascontiguousarray(values[:, panel]), np.ascontiguousarray(held[:, panel])
        related.models[at] = fit_coregionalisation(kernels, *own, related.models[at], rng, updates)


def _prune(related: RelatedRecords) -> None:
    """Drop the ways that explain next to nothing, beside what a record has to itself."""
    shares = [
        model.shared.diagonal(axis1=1, axis2=2) / (model.own.diagonal() + _FLOOR_SHARE)
        for model in related.models
    ]
    kept = np.hstack(shares).max(axis=1) > _LEAST_SHARE
    related.ways = [way for way, keep in zip(related.ways, kept, strict=True) if keep]
    related.models = [Coregionalisation(model.own, model.shared[kept]) for model in related.models]


def _is_confirmed(
    related: RelatedRecords, values: Array, observed: Array, rng: np.random.Generator
) -> bool:
    """Whether hidden cells of some class are filled better than by their own records alone."""
    dealt = like_real_gaps(observed, related.layout, rng)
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
