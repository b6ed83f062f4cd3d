"""The held-out evidence for an edge or a hyperedge, given some other classes."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import combinations

import numpy as np
from scipy.special import softmax
from scipy.stats import rankdata

from graphlearn.core import Array, pulse
from graphlearn.features import Encoder
from graphlearn.kernels import Numeric
from graphlearn.networks.encoding import Members
from graphlearn.numerics.dependence import Dependence, dependence, residuals
from graphlearn.records import Column

# The most products of two classes' features, and the most coordinates of a vector's value.
_PRODUCTS, _COORDINATES = 64, 16
# How many of an object's leading features get curves, and how many each.
_CURVED, _WAVES = 2, 4
# A class that is conditioned on must be present, unless that leaves under the first share of the
# rows so far, or the second of them all. Too few rows would explain any relation away.
_STEP_SHARE, _LEAST_SHARE = 0.35, 0.15
# From this many repeating objects, a class's leading features no longer stand for it in a product.
_MANY = 16
# With fewer rows for each of its members' features, a few near-repeated records make a hyperedge.
_ROWS_A_FEATURE = 2
# How steeply a label's probabilities may follow their additive fit.
_SLOPES = (3, 10)
# The screen for hyperedges looks at about this many features in all.
_SCREENED = 240

Pairs = tuple[Members, ...]


@dataclass
class EncodedClass:
    """A class in some records.

    Attributes
    ----------
    features : (n, width)
        Centred, with variances that fall and sum to one. Zero where the object is missing.
    value : (n, coordinates)
        What a relation shifts: a number or a vector itself, and otherwise the features.
    observed : (n,) of bool
    ids : (n,) of int, or None
        Each object's number, for a class of many objects that repeat, such as users or drugs.
    is_label : bool
    columns : frozenset
    """

    features: Array
    value: Array
    observed: Array
    ids: Array | None
    is_label: bool
    columns: frozenset[object]

    @classmethod
    def of(cls, encoder: Encoder, column: Column) -> "EncodedClass":
        features, observed = encoder.encode(column)
        value, source = features, encoder.source
        if features.size and source.kind in ("number", "vector") and column.codes is None:
            objects = encoder.distinct(column)[0].reshape(observed.sum(), -1)
            value = np.zeros((len(observed), min(*objects.shape, _COORDINATES)))
            value[observed] = _principal(objects)[:, :_COORDINATES]
        if features.size and source.kind != "label" and not isinstance(source.kernel, Numeric):
            features = _with_curves(features, observed)
        features, value = (_unit(block, observed) for block in (features, value))
        ids = column.codes if are_recurring(column.without(~observed)) else None
        return cls(
            features, value, observed, ids, source.kind == "label", frozenset(source.columns)
        )


def are_recurring(column: Column) -> bool:
    """Whether a column holds many objects that repeat, such as users or drugs."""
    count = 0 if column.codes is None else len(column.distinct()[0])
    return bool(_MANY <= count <= column.observed.sum() / 2)


def _principal(vectors: Array) -> Array:
    vectors = vectors.clip(*np.quantile(vectors, [0.005, 0.995], axis=0))
    vectors = vectors - vectors.mean(axis=0)
    left, values, _ = np.linalg.svd(vectors / (vectors.std(axis=0) + 1e-300), full_matrices=False)
    return np.asarray(left * values)


def _with_curves(features: Array, observed: Array) -> Array:
    """Add cosines of the leading features' ranks, as many kernels have no bends of their own."""
    leading = features[observed, :_CURVED]
    angles = np.pi * (rankdata(leading, axis=0) - 0.5) / len(leading)
    waves = np.arange(2, 2 + _WAVES)
    curves = np.cos(angles[:, :, None] * waves) / waves * leading.std(axis=0)[:, None] * 2
    added = np.zeros((len(features), curves[0].size))
    added[observed] = (curves - curves.mean(axis=0)).reshape(len(curves), -1)
    joined = np.hstack([features, added])
    return joined[:, np.argsort(-joined.var(axis=0), kind="stable")]


def _unit(block: Array, observed: Array) -> Array:
    return np.asarray(block / (np.linalg.norm(block) or 1.0) * np.sqrt(observed.sum()))


@dataclass
class RelationTests:
    """Tests among classes, which are known by their positions. Each uses the rows that it can.

    ``groups`` has a code for each row, if rows are not independent.
    """

    classes: list[EncodedClass]
    groups: Array | None = None
    _edges: dict[tuple[int, int, Members, Pairs], Dependence] = field(default_factory=dict)

    def are_apart(self, members: Members) -> bool:
        """Whether no two classes share a column. Those that do are never shown to each other."""
        columns = [self.classes[member].columns for member in members]
        return all(a.isdisjoint(b) for a, b in combinations(columns, 2))

    def edge(self, a: int, b: int, given: Members = (), known: Pairs = ()) -> Dependence:
        """The dependence of two classes given some others, and some ``known`` products."""
        key = (min(a, b), max(a, b), given, known)
        if key not in self._edges:
            rows = self._rows((a, b), given)
            blocks = [self._features([side], rows) for side in key[:2]]
            blocks.append(self._features(given, rows, known))
            self._edges[key] = self._test(rows, *blocks) if self.are_apart((a, b)) else Dependence()
        return self._edges[key]

    def interaction(
        self,
        head: int,
        a: int,
        b: int,
        given: Members,
        known: Pairs = (),
        *,
        whole: bool = False,
    ) -> Dependence:
        """What the product of two classes adds to their separate effects on a third: on its
        ``whole`` distribution, or only on its value. Some ``known`` products are given too."""
        rows, own = self._rows((head, a, b), given), self.classes[head]
        if len(rows) < 2:
            return Dependence()
        pulse()
        outputs = (own.features if whole else own.value)[rows]
        inputs = self._features((a, b, *given), rows, known)
        if own.is_label and not whole and outputs.size:
            inputs = np.hstack([inputs, _saturated(outputs, inputs)])
        return self._test(rows, outputs, self._product(a, b, rows), inputs)

    def are_paired(self, head: int, a: int, b: int) -> bool:
        """Whether these are pair data: an outcome for two classes of many repeating objects."""
        return [self.classes[member].ids is None for member in (head, a, b)] == [True, False, False]

    def paired_interaction(self, head: int, a: int, b: int, given: Members) -> Dependence:
        """Tukey's test for pair data: does the product of two objects' mean outcomes add to them?

        Half of the rows give those means, and the other half test their product.
        """
        known, rows = np.array_split(self._rows((head, a, b), given), 2)
        own, means = self.classes[head], []
        if not own.value[rows].size:
            return Dependence()
        for ids in (self.classes[a].ids, self.classes[b].ids):
            assert ids is not None
            sums, counts = (
                np.bincount(ids[known], w, ids.max() + 1) for w in (own.value[known, 0], None)
            )
            mean = (sums / (counts + 1))[ids[rows], None]
            means.append((mean - mean.mean()) / (mean.std() or 1.0))
        inputs = np.hstack([*means, *np.square(means), self._features(given, rows)])
        if own.is_label:
            inputs = np.hstack([inputs, _saturated(own.value[rows], inputs)])
        return self._test(rows, own.value[rows, :1], means[0] * means[1], inputs)

    def main_effect(self, head: int, a: int, b: int, given: Members, *, alone: bool) -> Dependence:
        """What ``a`` adds to the value of ``head`` beyond ``b`` and, unless it is taken ``alone``,
        beyond their product."""
        rows = self._rows((head, a, b), given)
        inputs = self._features((b, *given), rows, [] if alone else [(a, b)])
        return self._test(rows, self.classes[head].value[rows], self._features([a], rows), inputs)

    def promising_triples(self, neighbours: Sequence[Members], count: int) -> list[Members]:
        """The triples in which a product best follows what a class's neighbours leave of it."""
        m = len(self.classes)
        width = int(np.clip(_SCREENED // m, 2, 6))
        leading = np.zeros((len(self.classes[0].observed), m, width), np.float32)
        for index, own in enumerate(self.classes):
            leading[:, index, : own.features.shape[1]] = own.features[:, :width]
        flat, scores = leading.reshape(len(leading), -1), np.zeros((m, m, m))
        squares = np.square(flat)
        for head, own in enumerate(self.classes):
            rows = np.flatnonzero(own.observed)
            if not own.value[rows].size:
                continue
            left = np.zeros((len(flat), min(own.value.shape[1], width)), np.float32)
            left[rows] = residuals(own.value[rows, :width], self._features(neighbours[head], rows))
            for column in left.T[:, :, None]:
                z2 = np.square((flat * column).T @ flat) / (
                    (squares * column**2).T @ squares + 1e-12
                )
                scores[head] = np.maximum(scores[head], z2.reshape(m, width, m, width).max((1, 3)))
        # In a true hyperedge each member follows the others' product, so the weakest counts most.
        triples = np.array(list(combinations(range(m), 3)), int).reshape(-1, 3)
        a, b, c = triples.T
        merit = np.log1p([scores[a, b, c], scores[b, a, c], scores[c, a, b]]).sum(axis=0)
        best = triples[np.argsort(-merit, kind="stable")[:count]].tolist()
        return [t for t in map(tuple, best) if self.are_apart(t) and self._have_rows(t)]

    def _test(self, rows: Array, first: Array, second: Array, given: Array) -> Dependence:
        return dependence(first, second, given, None if self.groups is None else self.groups[rows])

    def _have_rows(self, members: Members) -> bool:
        """Whether enough rows hold some classes to tell their separate effects from a joint one."""
        widths = sum(self.classes[member].features.shape[1] for member in members)
        return len(self._rows(members, ())) >= _ROWS_A_FEATURE * widths

    def _rows(self, members: Members, given: Members) -> Array:
        held = np.logical_and.reduce([self.classes[member].observed for member in members])
        least = _LEAST_SHARE * held.sum()
        for other in given:
            if (fewer := held & self.classes[other].observed).sum() >= max(
                least, _STEP_SHARE * held.sum()
            ):
                held = fewer
        return np.flatnonzero(held)

    def _features(
        self, members: Sequence[int], rows: Array, products: Sequence[Members] = ()
    ) -> Array:
        blocks = (self.classes[member].features[rows] for member in members)
        return np.hstack(
            [np.zeros((len(rows), 0)), *blocks, *(self._product(a, b, rows) for a, b in products)]
        )

    def _product(self, a: int, b: int, rows: Array) -> Array:
        first, second = (self.classes[member].features[rows] for member in (a, b))
        variances = np.outer(np.square(first).sum(axis=0), np.square(second).sum(axis=0))
        kept = np.argsort(-variances.ravel(), kind="stable")[:_PRODUCTS]
        left, right = np.unravel_index(kept, variances.shape)
        return np.asarray(first[:, left] * second[:, right])


def _saturated(outputs: Array, inputs: Array) -> Array:
    """Softmaxes of a label's additive fit, to be conditioned on.

    Probabilities bend near 0 and 1, which would otherwise be taken for an interaction.
    """
    fitted = outputs - residuals(outputs, inputs)
    levels = np.unique(outputs, axis=0)[:_COORDINATES]
    logits = fitted @ np.linalg.pinv(levels - levels.mean(axis=0))
    return np.hstack([softmax(slope * logits, axis=1) for slope in _SLOPES])
