"""The least-squares SVM for tables with missing cells.

One pass gives each component's mean and covariance, and a second the normal equations. One
eigendecomposition then gives the fit and the leave-one-out scores at every C. The risk is at least
that of putting the mean output in each gap (Lemma 1 of Pelckmans et al.), and so for a linear model
at least that after mean imputation (Corollary 1).
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial, reduce
from typing import Any, Self

import numpy as np

from graphlearn.additive._targets import Targets
from graphlearn.additive.svm._base import (
    ComponentwiseSVM,
    held_out_together,
    in_blocks,
    signs_of,
    weighted_rows,
    weights_of,
)
from graphlearn.additive.svm._features import TermFeatures
from graphlearn.core import Array, as_seed, check_number, parallel_map, threaded, track
from graphlearn.kernels import Kernel
from graphlearn.numerics.ridge import RidgePath, Sums, ridge_sums
from graphlearn.records import Table, add, as_chunks

_SAMPLE_ROWS = 20_000
_RARE_ROWS = 200
_LARGEST_GROUP = 32


class AdditiveLSSVC(ComponentwiseSVM):
    """The componentwise least-squares SVM with missing values, of Pelckmans et al.

    It minimises ½Σ‖w_q‖² + (C/2) Σ E(y − f)², where f is a sum of one function for each
    component, and each missing component is drawn from its observed values. The expectation is
    exact, and time is linear in the records, which may be a Dask frame.

    Parameters
    ----------
    components : None, "joint", list of lists, or networkx.Graph
        One for each column; all columns as one (the paper's LS-SVM&mv); lists of columns; or a
        star whose centre has ``target=True``. A component with any cell missing is missing.
    C : float or "auto"
        The weight of the loss, the paper's γ. By default it has the least leave-one-out error.
    kernel : Kernel, optional
        For the components of numbers that declare none. By default it is inferred.
    scale_features : bool
        Centre each component's features and give them a total variance of 1. If false, the
        kernels are used as they are.
    max_rank : int, "auto" or None
        The most features of one term; by default 512, of 2,048 that all share. ``None`` is exact.
    n_jobs : int, optional
        Threads; by default one for each core. The result does not depend on it.
    random_state : int or None
        Seeds the samples that kernels are fitted on.

    Attributes
    ----------
    C_ : float
        The C in use.
    classes_ : ndarray
        The sorted labels.
    term_names_ : list of str
        The components, then the interactions.
    intercept_ : float, or ndarray for over two classes
        What `contributions` leaves of `decision_function`.
    importances_ : ndarray
        The standard deviation of each term's contribution in training.
    graph_ : networkx.Graph
        The star, with each component's kernel.

    Examples
    --------
    >>> import graphlearn as gl
    >>> X = {"dose": [1, 2, None, 4, 7, 8, 9, None], "sex": list("fmfmfmfm")}
    >>> model = gl.AdditiveLSSVC().fit(X, ["ill"] * 4 + ["well"] * 4)
    >>> model.predict({"dose": [1.5, 8.5], "sex": ["f", None]}).tolist()
    ['ill', 'well']
    """

    def __init__(
        self,
        components: Any = None,
        *,
        C: float | str = "auto",
        kernel: Kernel | None = None,
        scale_features: bool = True,
        max_rank: int | str | None = "auto",
        n_jobs: int | None = None,
        random_state: Any = 0,
    ) -> None:
        self.components = components
        self.C = C
        self.kernel = kernel
        self.scale_features = scale_features
        self.max_rank = max_rank
        self.n_jobs = n_jobs
        self.random_state = random_state

    @threaded
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to records with any cells missing, their labels and, optionally, their weights."""
        check_number("C", self.C, above=0, also=["auto"])
        training, seed = self._begin(X, y, sample_weight), as_seed(self.random_state)
        chunks, targets = training.chunks, training.targets
        exact = self.max_rank is None
        if (whole := chunks.whole()) is not None:
            chunks = as_chunks(weighted_rows(whole))
        size = targets.rows if exact and whole is not None else _SAMPLE_ROWS
        sample, n = chunks.sample(training.star.columns, size, seed, floor=_RARE_ROWS)
        if exact and n > size:
            raise ValueError(
                f"max_rank=None needs all {n:,} records in memory at once. Give max_rank a "
                "number, or 'auto'."
            )
        sample = weighted_rows(sample)
        leaves = training.star.resolve(sample, self.kernel)
        basis = self._fit_basis(training, leaves, sample, seed)
        groups = held_out_together(training, sample, leaves, seed)
        sample = replace(sample, groups=groups).take(np.argsort(groups, kind="stable"))

        moments = chunks.total(partial(_summed, basis.moments), "Averaging components")
        basis = replace(basis, means=[first / (count or 1) for count, first, _ in moments])
        squares = [second / (count or 1) for count, _, second in moments]
        # Sums of squares keep their digits only near the origin.
        origin = basis.rows([mean[None] for mean in basis.means])[0]
        sums = partial(_sums, basis, squares, origin, targets)
        path = RidgePath.of(chunks.total(partial(_summed, sums), "Summing records"))

        def left_out(costs: Array, block: Table) -> tuple[Array, Array]:
            rows, weight = basis.rows(basis.encode(block)[0]) - origin, weights_of(block)
            signs = signs_of(targets.read(block), len(targets.mean))
            # The time grows with the cube of a group's size, so a large one goes in parts.
            place = np.arange(len(block)) - np.searchsorted(block.units, block.units)
            parts = block.units * len(block) + place // _LARGEST_GROUP
            scores = path.left_out(rows, signs, weight, costs, parts)
            return scores, weight @ np.square(scores - signs[:, None]).sum(axis=2)

        costs = path.costs(targets.rows) if isinstance(self.C, str) else np.array([float(self.C)])
        parts = in_blocks(sample)
        judged = list(
            track(parallel_map(partial(left_out, costs), parts), "Leaving out", len(parts))
        )
        best = int(np.argmin(sum(errors for _, errors in judged)))
        coef, bias = path.solve(costs[best])
        held_out = np.vstack([scores[:, best] for scores, _ in judged])
        self._finish(training, basis, coef, bias - origin @ coef, sample, held_out)
        self.C_ = float(costs[best])
        return self


def _summed(statistic: Callable[[Table], Any], chunk: Table) -> Any:
    """A chunk's statistic, a block at a time, which bounds the memory of wide features."""
    return reduce(add, parallel_map(statistic, in_blocks(chunk)))


def _sums(
    basis: TermFeatures, squares: Sequence[Array], origin: Array, targets: Targets, table: Table
) -> Sums:
    (leaves, observed), weight = basis.encode(table), weights_of(table)
    signs = signs_of(targets.read(table), len(targets.mean))
    covariance = basis.covariance(leaves, observed, weight, squares)
    return ridge_sums(basis.rows(leaves) - origin, signs, weight, covariance)
