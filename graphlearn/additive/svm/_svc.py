"""The SVM for tables with missing cells.

Without gaps, SVM&mv is the ordinary SVM (Corollary 2 of Pelckmans et al.).
"""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from graphlearn.additive.svm._base import (
    ComponentwiseSVM,
    held_out_together,
    in_blocks,
    signs_of,
    weighted_rows,
    weights_of,
)
from graphlearn.additive.svm._completions import as_they_are, complete, distinct_rows
from graphlearn.additive.svm._features import TermFeatures, read_whole
from graphlearn.additive.svm.solver import Examples, HingeProblem, solve_hinges
from graphlearn.core import (
    Array,
    Remedy,
    as_seed,
    check_choice,
    check_number,
    deal,
    generator,
    parallel_map,
    subsample,
    threaded,
    warn,
)
from graphlearn.features import tensor_product
from graphlearn.kernels import Kernel
from graphlearn.records import Table

_FOLDS = 4
# Scores for a temperature need not be exact.
_FOLD_TOL = 1e-2
# With this many records for each feature, training scores are as good as held-out ones.
_AMPLE = 50
_CALIBRATION_ROWS = 20_000
_MAX_CVXPY_ENTRIES = 5_000_000


class AdditiveSVC(ComponentwiseSVM):
    """The componentwise SVM with missing values, of Pelckmans et al.

    It minimises ½Σ‖w_q‖² + C Σ E(1 − y·f)₊, where f is a sum of one function for each
    component, and each missing component is drawn from its observed values. With over two
    classes, each is fitted against the rest.

    Parameters
    ----------
    components : None, "joint", list of lists, or networkx.Graph
        One for each column; all columns as one (the paper's SVM&mv); lists of columns; or a
        star whose centre has ``target=True``. A component with any cell missing is missing.
    C : float
        The weight of the loss, as in scikit-learn's ``SVC``.
    kernel : Kernel, optional
        For the components of numbers that declare none. By default it is inferred.
    missing : {"expected", "worst_case"}
        Whether training pays a record's expected loss (cSVM&mv), or the loss when each missing
        component does its worst (cSVM&M, solved by cvxpy).
    max_completions : int, "auto" or None
        A record with more ways to fill its gaps gets a stratified sample of this many. ``None``
        lists them all, and ``"auto"`` does if they are few.
    scale_features : bool
        Centre each component's features and give them a total variance of 1. If false, the
        kernels are used as they are.
    solver : {"auto", "coordinate", "cvxpy"}
        ``"coordinate"`` is dual coordinate ascent, finished by Newton steps; ``"auto"`` leaves
        out the ascent where Newton steps alone are quicker. ``"cvxpy"`` is the slow reference.
    tol : float
        The relative duality gap to reach.
    max_rank : int, "auto" or None
        The most features of one term; by default 512, of 2,048 that all share. ``None`` is exact.
    n_jobs : int, optional
        Threads; by default one for each core. The result does not depend on it.
    random_state : int or None
        Seeds the completions, the kernels' samples and the folds that calibrate.

    Attributes
    ----------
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
    >>> model = gl.AdditiveSVC().fit(X, ["ill"] * 4 + ["well"] * 4)
    >>> model.predict({"dose": [1.5, 8.5], "sex": ["f", None]}).tolist()
    ['ill', 'well']
    """

    def __init__(
        self,
        components: Any = None,
        *,
        C: float = 1.0,
        kernel: Kernel | None = None,
        missing: str = "expected",
        max_completions: int | str | None = "auto",
        scale_features: bool = True,
        solver: str = "auto",
        tol: float = 1e-6,
        max_rank: int | str | None = "auto",
        n_jobs: int | None = None,
        random_state: Any = 0,
    ) -> None:
        self.components = components
        self.C = C
        self.kernel = kernel
        self.missing = missing
        self.max_completions = max_completions
        self.scale_features = scale_features
        self.solver = solver
        self.tol = tol
        self.max_rank = max_rank
        self.n_jobs = n_jobs
        self.random_state = random_state

    def _check_arguments(self) -> None:
        check_number("C", self.C, above=0)
        check_number("tol", self.tol, above=0, below=1)
        check_number(
            "max_completions", self.max_completions, least=1, whole=True, also=["auto", None]
        )
        check_choice("missing", self.missing, ["expected", "worst_case"])
        check_choice("solver", self.solver, ["auto", "coordinate", "cvxpy"])
        if self.missing == "worst_case" and self.solver == "coordinate":
            raise ValueError("missing='worst_case' is solved by cvxpy. Use solver='auto'.")

    @threaded
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to records with any cells missing, their labels and, optionally, their weights."""
        self._check_arguments()
        training, seed = self._begin(X, y, sample_weight), as_seed(self.random_state)
        if (table := training.chunks.whole()) is None:
            raise TypeError(
                Remedy(
                    "AdditiveSVC needs X in memory. Use AdditiveLSSVC or AdditiveClassifier",
                    "the file is too large for svc. Use --method lssvc or --method additive",
                )
                + ", which fit in chunks."
            )
        table = weighted_rows(table)
        labels, weight = training.targets.read(table), weights_of(table)
        leaves = training.star.resolve(table, self.kernel)
        columns = [read_whole(leaf, table) for leaf in leaves]
        codes = np.column_stack([column.distinct()[1].astype(np.int32) for column in columns])

        # Before the kernels are fitted, so that too large a request is refused at once.
        worst_case = self.missing == "worst_case"
        if worst_case:
            completions = as_they_are(codes, labels)
        else:
            ordered, rng = [column.is_numbers for column in columns], generator(seed, "completions")
            completions = complete(codes, ordered, labels, weight, self.max_completions, rng)
        basis = self._fit_basis(training, leaves, table, seed)
        basis, objects = _distinct_objects(basis, table, codes)
        examples = _examples(basis, objects, completions.index)
        solver = "cvxpy" if worst_case else self.solver
        if solver == "cvxpy":
            _check_size_for_cvxpy(examples)

        groups = held_out_together(training, table, leaves, seed)
        folds = _folds(labels, groups, generator(seed, "folds"))
        if groups.max() + 1 >= _AMPLE * (basis.width + 1):
            folds[:] = -1
        kept = [weight, *(weight * (folds != fold) for fold in range(folds.max() + 1))]
        signs = signs_of(completions.labels, len(training.targets.mean)).T.copy()
        caps = [self.C * completions.weights(part) for part in kept]
        problems = [HingeProblem(examples, row, part) for part in caps for row in signs]
        tols = [self.tol] * len(signs) + [max(self.tol, _FOLD_TOL)] * (len(problems) - len(signs))
        coef, bias, gaps = solve_hinges(problems, tols, solver, seed)
        if (gap := gaps[: len(signs)].max()) > self.tol:
            remedy = "Lower C, or raise tol." if self.scale_features else "Use scale_features=True."
            warn(
                f"AdditiveSVC stopped at a duality gap of {gap:.1e}, above "
                + Remedy(f"tol={self.tol}. {remedy}", f"{self.tol}. Try --method lssvc."),
                ConvergenceWarning,
            )
        coef, bias = coef.reshape(len(kept), len(signs), -1), bias.reshape(len(kept), -1)

        chosen = subsample(len(table), _CALIBRATION_ROWS, generator(seed, "calibration"))
        sample = table.take(chosen)

        def scores(block: Table) -> Array:
            return np.tensordot(basis.rows(basis.encode(block)[0]), coef, axes=(1, 2)) + bias

        by_fit = np.concatenate(list(parallel_map(scores, in_blocks(sample))))
        held_out = by_fit[np.arange(len(chosen)), folds[chosen] + 1]
        self._finish(training, basis, coef[0].T.copy(), bias[0], sample, held_out)
        return self


def _distinct_objects(
    basis: TermFeatures, table: Table, codes: Array
) -> tuple[TermFeatures, list[Array]]:
    """The basis with its means over all the rows, and the features of each leaf's codes."""
    objects, means = [], []
    for encoder, column in zip(basis.encoders, codes.T, strict=True):
        found, first, kinds = np.unique(column, return_index=True, return_inverse=True)
        totals = np.bincount(kinds, table.weight)[found >= 0]
        objects.append(encoder.encode(read_whole(encoder.source, table).take(first[found >= 0]))[0])
        means.append(totals @ objects[-1] / (totals.sum() or 1))
    return replace(basis, means=means), objects


def _examples(basis: TermFeatures, objects: list[Array], index: Array) -> Examples:
    """A table for each term that has features; its index is -1 where any member's is."""
    tables, columns = [], []
    for members, ranks in zip(basis.members, basis.ranks, strict=True):
        if not all(ranks):
            continue
        column = index[:, members[0]].copy()
        factors = [objects[members[0]]]
        if len(members) > 1:
            known = (index[:, members] >= 0).all(axis=1)
            tuples = index[known][:, members]
            first, column[known] = distinct_rows(tuples.T)
            column[~known] = -1
            chosen = zip(members, tuples[first].T, ranks, strict=True)
            factors = [objects[q][rows, :rank] for q, rows, rank in chosen]
        tables.append(tensor_product(factors))
        columns.append(column)
    if not tables:
        return Examples([np.zeros((1, 0))], np.zeros((len(index), 1), dtype=np.int32))
    return Examples(tables, np.column_stack(columns))


def _folds(labels: Array, groups: Array, rng: np.random.Generator) -> Array:
    """Each row's fold, with every class dealt out evenly; -1 for a class that one fold holds."""
    folds = deal(groups, _FOLDS, rng, labels)
    holders = np.bincount(np.unique(labels * _FOLDS + folds) // _FOLDS)
    return np.where(holders[labels] > 1, folds, -1)


def _check_size_for_cvxpy(examples: Examples) -> None:
    entries = examples.index.size + sum(table.size for table in examples.tables)
    if entries > _MAX_CVXPY_ENTRIES:
        raise ValueError(
            f"cvxpy would get a programme of {entries:,} entries, and the limit is "
            f"{_MAX_CVXPY_ENTRIES:,}. Use missing='expected' with solver='auto'."
        )
