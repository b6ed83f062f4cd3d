"""The features of the SVMs' terms, when a missing leaf is a draw from its observed objects.

A hyperedge is a term with the product of its members' kernels. The members are still drawn
independently, so the expected loss stays exact. Centring keeps a constant, which the bias could
carry, out of the worst case's M.
"""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from graphlearn.additive._components import Term
from graphlearn.additive._unused import coarsened, without_unused_levels
from graphlearn.core import (
    Array,
    Remedy,
    cached_property,
    listing,
    parallel_map,
    stored,
    track,
    warn,
)
from graphlearn.features import Encoder, SideBySide, fit_encoder, tensor_product, warn_of_empty
from graphlearn.records import Column, Table
from graphlearn.relations import ObjectClass

# The solvers factor a square matrix of this side.
MAX_WIDTH = 6000
# Under max_rank="auto" the terms share this many features, and none takes more than the second.
_AUTO_WIDTH = 2048
_AUTO_RANK = 512


def read_whole(leaf: ObjectClass, table: Table) -> Column:
    """A leaf's objects. As in the paper, a vector that lacks any coordinate is missing."""
    column = leaf.read(table)
    if not column.is_vectors:
        return column
    return column.without(np.isnan(column.values).sum(axis=1) > 0)


@stored("basis")
@dataclass
class TermFeatures:
    """The features of each term: the tensor product of the leading features of its leaves.

    Attributes
    ----------
    encoders : (leaves,)
    means : (leaves,) of (width,)
        A leaf's mean features, which stand for it where it is missing.
    members : (terms,) of tuple
        The leaves of each term.
    ranks : (terms,) of tuple
        How many features the term takes of each of them.
    """

    encoders: list[Encoder]
    means: list[Array]
    members: list[tuple[int, ...]]
    ranks: list[tuple[int, ...]]

    @cached_property
    def spans(self) -> list[slice]:
        """Each term's place among all the features."""
        ends = np.cumsum([0, *map(math.prod, self.ranks)]).tolist()
        return list(map(slice, ends[:-1], ends[1:]))

    @property
    def width(self) -> int:
        return self.spans[-1].stop

    @cached_property
    def _side_by_side(self) -> SideBySide:
        return SideBySide(self.encoders)

    def encode(self, table: Table) -> tuple[list[Array], Array]:
        """Each leaf's expected features, and the mask ``(rows, leaves)`` of the observed ones."""
        columns = [read_whole(encoder.source, table) for encoder in self.encoders]
        features, observed = self._side_by_side.encode(columns)
        bounds = self._side_by_side.bounds
        features += np.repeat(~observed, np.diff(bounds), axis=1) * np.concatenate(self.means)
        return [features[:, a:b] for a, b in itertools.pairwise(bounds.tolist())], observed

    def term(self, t: int, leaves: Sequence[Array]) -> Array:
        """A term's features. Leaves are drawn independently, so expectations multiply."""
        if t < len(leaves):
            return leaves[t][:, : self.ranks[t][0]]
        factors = zip(self.members[t], self.ranks[t], strict=True)
        return tensor_product([leaves[q][:, :rank] for q, rank in factors])

    def rows(self, leaves: Sequence[Array]) -> Array:
        """The features of all the terms, side by side."""
        return np.hstack([self.term(t, leaves) for t in range(len(self.members))])

    def known(self, observed: Array) -> Array:
        """``(rows, terms)``: where all of a term's leaves are observed."""
        interactions = self.members[len(self.encoders) :]
        return np.column_stack([observed, *(observed[:, own].all(axis=1) for own in interactions)])

    def moments(self, table: Table) -> tuple[tuple[float, Array, Array], ...]:
        """For each leaf, the sums of 1, φ and φφᵀ over its observed rows, by weight."""
        sums = []
        for encoder in self.encoders:
            features, observed = encoder.encode(read_whole(encoder.source, table))
            weight = observed * (1.0 if table.weight is None else table.weight)
            sums.append((float(weight.sum()), weight @ features, features.T * weight @ features))
        return tuple(sums)

    def covariance(
        self, leaves: Sequence[Array], observed: Array, weight: Array, squares: Sequence[Array]
    ) -> Array:
        """The weighted sum of the rows' covariances over their completions, given each E φφᵀ.

        Two terms vary together only through the missing leaves that they share.
        """
        total = np.zeros((self.width, self.width))
        gappy = set(np.flatnonzero(~observed.all(axis=0)).tolist())
        interactions = range(len(self.encoders), len(self.members))
        for s, members in enumerate(self.members):
            for t in {s, *(t for t in interactions if t > s)}:
                shared = [q for q in members if q in self.members[t] and q in gappy]
                patterns = ~observed[:, shared] @ (1 << np.arange(len(shared)))
                for pattern in np.unique(patterns[patterns > 0]):
                    missing = [q for k, q in enumerate(shared) if pattern >> k & 1]
                    share = weight * (patterns == pattern)
                    block = self._together(s, t, missing, leaves, share, squares)
                    total[self.spans[s], self.spans[t]] += block
                    if s != t:
                        total[self.spans[t], self.spans[s]] += block.T
        return total

    def _together(
        self,
        s: int,
        t: int,
        missing: list[int],
        leaves: Sequence[Array],
        weight: Array,
        squares: Sequence[Array],
    ) -> Array:
        """The covariance of two terms, summed over rows that lack the same shared leaves."""
        left, right = (dict(zip(self.members[u], self.ranks[u], strict=True)) for u in (s, t))
        axes = [(0, q) for q in left] + [(1, q) for q in right]
        others = [axis for axis in axes if axis[1] not in missing]
        products = [
            tensor_product(
                [start, *(leaves[q][:, :r] for q, r in side.items() if q not in missing)]
            )
            for start, side in [(weight[:, None], left), (np.ones((len(weight), 1)), right)]
        ]
        rest = (products[0].T @ products[1]).reshape([(left, right)[i][q] for i, q in others])

        def joined(moments: list[Array]) -> Array:
            operands: list[Any] = [rest, list(map(axes.index, others))]
            for q, moment in zip(missing, moments, strict=True):
                operands += [moment[: left[q], : right[q]], [axes.index((i, q)) for i in (0, 1)]]
            return np.einsum(*operands, list(range(len(axes))))

        block = joined([squares[q] for q in missing])
        block = block - joined([np.outer(self.means[q], self.means[q]) for q in missing])
        return block.reshape(math.prod(left.values()), math.prod(right.values()))


def fit_basis(
    leaves: Sequence[ObjectClass],
    terms: Sequence[Term],
    table: Table,
    *,
    max_rank: int | str | None,
    scale: bool,
    seed: int,
) -> TermFeatures:
    """Fit the leaves' kernels; with ``scale``, centre each leaf and give it unit variance."""
    auto = int(np.clip(_AUTO_WIDTH // len(terms), 1, _AUTO_RANK))
    rank = auto if isinstance(max_rank, str) else max_rank

    def fit(leaf: ObjectClass) -> Encoder:
        column = read_whole(leaf, table)
        column = coarsened(column) if leaf.kind == "number" else column
        encoder = fit_encoder(
            leaf, column, max_rank=rank, seed=seed, weight=table.weight, centre=scale
        )
        encoder = without_unused_levels(encoder)
        factor = 1 / np.sqrt(encoder.map.variances.sum()) if scale and encoder.width else 1.0
        return replace(encoder, completion=None, map=encoder.map.scaled(factor))

    vectors = [leaf for leaf in leaves if leaf.seen and leaf.width]
    encoders = []
    for encoder in track(parallel_map(fit, leaves), "Fitting kernels", len(leaves)):
        encoders.append(encoder)
        _check_width(sum(fitted.width for fitted in encoders))
    partial = [leaf.name for leaf in vectors if not leaf.seen]
    warn_of_empty(leaf for leaf in leaves if leaf.name not in partial)
    if partial:
        warn(
            f"{listing(partial)}: never complete in training, and so of no use to the model. A "
            "component with any cell missing is missing; split it, or use "
            + Remedy("AdditiveClassifier.", "--method additive.")
        )
    ranks = [_shared_out([encoders[q].width for q in term.members], rank) for term in terms]
    _check_width(sum(map(math.prod, ranks)))
    return TermFeatures(encoders, [e.map.mean for e in encoders], [t.members for t in terms], ranks)


def _shared_out(widths: list[int], most: int | None) -> tuple[int, ...]:
    """How many leading features each member gives, so that their product is at most ``most``."""
    if most is None or not all(widths):
        return tuple(widths)
    ranks = list(widths)
    for done, k in enumerate(np.argsort(widths, kind="stable")):
        ranks[k] = min(widths[k], int(most ** (1 / (len(widths) - done)) + 1e-9))
        most //= ranks[k]
    return tuple(ranks)


def _check_width(width: int) -> None:
    if width > MAX_WIDTH:
        raise ValueError(
            f"the components have {width:,} features or more, and the limit is {MAX_WIDTH:,}. "
            + Remedy(
                "Give max_rank a smaller number, or use AdditiveClassifier", "Use --method additive"
            )
            + ", which takes wide tables."
        )
