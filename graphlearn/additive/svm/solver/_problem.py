"""The SVM with a cap for each example: (24) to (27), (34) and (35) of Pelckmans et al.

    primal  min ½‖w‖² + Σ_j c_j (1 − y_j(x_j·w + b))₊
    dual    max Σα − ½‖Σ_j α_j y_j x_j‖²   s.t. 0 ≤ α_j ≤ c_j,  Σ_j α_j y_j = 0

An example is one completion of a record, and its cap c_j is C times its probability.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse

from graphlearn.core import Array, cached_property


@dataclass(frozen=True)
class Examples:
    """Example j is the rows ``tables[t][index[j, t]]`` side by side.

    Completions repeat a few objects very often, so their features are not written out.
    """

    tables: list[Array]
    index: Array

    def __len__(self) -> int:
        return len(self.index)

    @cached_property
    def columns(self) -> Array:
        """Where each table's features start, and where the last ones end."""
        return np.cumsum([0, *(table.shape[1] for table in self.tables)])

    @property
    def width(self) -> int:
        return int(self.columns[-1])

    @cached_property
    def _objects(self) -> Array:
        return np.cumsum([0, *map(len, self.tables)])

    @cached_property
    def _selection(self) -> Any:
        """Which rows of the stacked tables each example takes."""
        taken = (self.index + self._objects[:-1]).ravel()
        starts = np.arange(len(self) + 1) * len(self.tables)
        parts = np.ones(len(taken)), taken.astype(np.int32), starts.astype(np.int32)
        return scipy.sparse.csr_array(parts, shape=(len(self), self._objects[-1]))

    @cached_property
    def squared_lengths(self) -> Array:
        return self._selection @ np.concatenate([np.square(t).sum(axis=1) for t in self.tables])

    def scores(self, coef: Array) -> Array:
        """X @ coef."""
        parts = np.split(coef, self.columns[1:-1])
        return self._selection @ np.concatenate(list(map(np.matmul, self.tables, parts)))

    def combine(self, factors: Array) -> Array:
        """factors @ X."""
        parts = np.split(self._selection.T @ factors, self._objects[1:-1])
        return np.concatenate(list(map(np.matmul, parts, self.tables)))

    def rows(self, chosen: Array) -> Array:
        """X[chosen]."""
        return np.hstack([table[self.index[chosen, t]] for t, table in enumerate(self.tables)])


@dataclass(frozen=True)
class HingeSolution:
    """w, b, the dual α, and the duality gap as a share of the objective."""

    coef: Array
    bias: float
    alpha: Array
    gap: float


@dataclass(frozen=True)
class HingeProblem:
    """Examples with their ``signs`` y and their ``caps`` c, of which some may be zero."""

    examples: Examples
    signs: Array
    caps: Array

    def start(self) -> HingeSolution:
        """The point α = 0, which is the optimum if all the examples have one sign."""
        balance = self.caps @ self.signs / self.caps.sum()
        gap = float(len(np.unique(self.signs[self.caps > 0])) > 1)
        zeros = np.zeros(self.examples.width), np.zeros(len(self.caps))
        return HingeSolution(zeros[0], float(balance), zeros[1], gap)

    def balanced(self, alpha: Array) -> Array:
        """α with its heavier side scaled down, so that Σ α y = 0."""
        positive = self.signs > 0
        sides = np.bincount(positive, alpha, 2)
        return alpha * (sides.min() / np.where(sides > 0, sides, 1.0))[positive.astype(int)]

    def certified(self, coef: Array, bias: float, alpha: Array, margins: Array) -> HingeSolution:
        """A point with its gap, given its margins y(x·w + b)."""
        primal = coef @ coef / 2 + self.caps @ np.maximum(1 - margins, 0)
        feasible = self.balanced(alpha)
        dual = feasible.sum() - np.square(self.examples.combine(feasible * self.signs)).sum() / 2
        return HingeSolution(coef, bias, alpha, float((primal - dual) / primal))

    def best_bias(self, coef: Array) -> float:
        """The b that minimises the loss; where a whole interval does, its middle, as in LIBSVM."""
        held = self.caps > 0
        kinks, caps = (self.signs - self.examples.scores(coef))[held], self.caps[held]
        order = np.argsort(kinks)
        slopes = np.cumsum(caps[order]) - caps[self.signs[held] > 0].sum()
        ends = np.searchsorted(slopes, np.array([-1e-11, 1e-11]) * caps.sum())
        return float(kinks[order[ends.clip(max=len(order) - 1)]].mean())
