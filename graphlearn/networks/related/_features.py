"""The features by which records are related: a few for each class, standardised.

A solve costs the square of its features, so many are cut into *panels* that are solved apart.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.cluster.hierarchy import leaves_list, linkage

from graphlearn.core import Array, blocks, parallel_map, stored
from graphlearn.features import Encoder
from graphlearn.networks.encoding import Schema
from graphlearn.records import Column, fenced, fit_fence

_PANEL = 24
# The most features of a label; and for other classes, the most and the fewest that they share.
_LABEL_RANK, _RANKS = 12, (72, 8)
_BLOCK_ROWS = 4096


@stored("record-features")
@dataclass
class RecordFeatures:
    """A number or a short vector stands as it is, and any other class by its leading features.

    Attributes
    ----------
    bounds : (classes + 1,)
        Where each class's features start. A group or a time has none.
    by_value : (classes,) of bool
    fence : (2, D)
        A wild value is pulled in, or it would spoil the fills of the records near it.
    centre, scale : (D,)
    """

    bounds: Array
    by_value: Array
    fence: Array
    centre: Array
    scale: Array

    @classmethod
    def fit(cls, schema: Schema, columns: Sequence[Column]) -> "RecordFeatures":
        sources, relating = [e.source for e in schema.encoders], {n.name for n in schema.relating}
        wide = sum(source.kind not in ("number", "label") for source in sources)
        rank = max(_RANKS[0] // max(wide, 1), _RANKS[1])
        by_value = np.array([_is_plain(source.kind, source.width, rank) for source in sources])
        widths = [
            max(source.width, 1)
            if plain
            else min(encoder.width, _LABEL_RANK if source.kind == "label" else rank)
            for encoder, source, plain in zip(schema.encoders, sources, by_value, strict=True)
        ]
        used = [e.width > 0 and e.source.name not in relating for e in schema.encoders]
        bounds = np.append(0, np.cumsum(np.multiply(widths, used)))
        zeros = np.zeros(bounds[-1])
        features = cls(bounds, by_value, np.array([zeros, zeros + np.inf]), zeros, zeros + 1)
        values, observed = features(schema, columns)
        held = np.ma.array(values, mask=~features.spread_out(observed))
        plain = features.spread_out(by_value)
        features.fence[:, plain] = fit_fence(held.filled(np.nan)[:, plain])
        held = np.ma.array(fenced(values, features.fence), mask=held.mask)
        size = np.abs(held - held.mean(axis=0)).max(axis=0).filled(0.0)
        deviations = (held / np.where(size > 0, size, 1.0)).std(axis=0).filled(0.0) * size
        for block in (
            features.block(q) for q in np.flatnonzero(np.diff(bounds) * ~by_value).tolist()
        ):
            deviations[block] = np.sqrt(np.mean(deviations[block] ** 2))
        features.centre = held.mean(axis=0).filled(0.0)
        features.scale = np.where(deviations > 0, deviations, 1.0)
        return features

    def panels(self, schema: Schema, values: Array) -> list[Array]:
        """Objects stay apart from the rest: a few labels could not pin down so many covariances."""
        is_label = np.array([encoder.source.kind == "label" for encoder in schema.encoders])
        is_plain = self.spread_out(self.by_value | is_label)
        kinds = (np.flatnonzero(is_plain), np.flatnonzero(~is_plain))
        return [own[panel] for own in kinds if len(own) for panel in panels_of(values[:, own])]

    def block(self, index: int) -> slice:
        return slice(self.bounds[index], self.bounds[index + 1])

    def spread_out(self, by_class: Array) -> Array:
        """From a value for each class, on the last axis, to one for each feature."""
        return np.repeat(by_class, np.diff(self.bounds), axis=-1)

    def __call__(self, schema: Schema, columns: Sequence[Column]) -> tuple[Array, Array]:
        """The features ``(n, D)``, 0 at the gaps, and a mask ``(n, classes)`` of the rest."""
        values = np.zeros((len(columns[0]), self.bounds[-1]))
        observed = np.zeros((len(values), len(columns)), dtype=bool)

        def read(rows: slice) -> None:
            for q in np.flatnonzero(np.diff(self.bounds)).tolist():
                own = values[rows, self.block(q)]
                encode = _values if self.by_value[q] else Encoder.encode
                found, observed[rows, q] = encode(schema.encoders[q], columns[q].take(rows))
                own[:] = found[:, : own.shape[1]]

        list(parallel_map(read, blocks(len(values), _BLOCK_ROWS)))
        standard = (fenced(values, self.fence) - self.centre) / self.scale
        return standard * self.spread_out(observed), observed


def _is_plain(kind: str, width: int, rank: int) -> bool:
    return kind == "number" or (kind == "vector" and width <= rank)


def _values(encoder: Encoder, column: Column) -> tuple[Array, Array]:
    """As `Encoder.encode`, but the numbers themselves, with the gaps inside vectors completed."""
    objects, codes = encoder.distinct(column)
    table = np.zeros((len(objects) + 1, max(encoder.source.width, 1)))
    table[:-1] = objects.reshape(table[:-1].shape)
    return table[codes], codes >= 0


def panels_of(values: Array) -> list[Array]:
    """The columns of standardised ``values`` in panels, with correlated ones together."""
    if (count := -(-values.shape[1] // _PANEL)) == 1:
        return [np.arange(values.shape[1])]
    unit = values / (np.linalg.norm(values, axis=0) + 1e-12)
    distances = 1 - np.abs(unit.T @ unit)[np.triu_indices(values.shape[1], 1)]
    order = leaves_list(linkage(distances.clip(0), "average"))
    return [np.sort(panel) for panel in np.array_split(order, count)]
