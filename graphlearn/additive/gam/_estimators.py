"""`AdditiveClassifier` and `AdditiveRegressor`: the table estimators that tune themselves."""

from collections.abc import Hashable
from dataclasses import replace
from functools import partial
from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from graphlearn.additive._base import AdditiveClassification, AdditiveModel, TrainingData
from graphlearn.additive._components import column_named, with_pairs
from graphlearn.additive._curves import Marginal
from graphlearn.additive._targets import Targets, as_numbers
from graphlearn.additive.gam._fit import FitResult, SearchSettings, fit_additive
from graphlearn.additive.gam._intervals import fit_noise, fit_support, interval_ends
from graphlearn.additive.gam._measurement import measurement_values
from graphlearn.additive.gam._monotone import read_directions
from graphlearn.additive.gam.likelihoods._likelihood import LIKELIHOODS, Likelihood
from graphlearn.core import (
    Array,
    Remedy,
    as_seed,
    check_choice,
    check_number,
    threaded,
)
from graphlearn.records import Table, as_column, dask_score, is_dask, object_array, rowwise
from graphlearn.relations import without_blanks

# The most interactions of two columns that the search may add.
_MOST_INTERACTIONS = 20
# When each choice of interactions adds the deep term.
_DEEP: dict[str, Any] = {"smooth": "never", "auto": "if it pays", "deep": "always"}
# A label's curve holds its commonest levels.
_SHOWN_LEVELS = 128


class SelfTuning(AdditiveModel):
    """The fitted state is ``_predictor``, beside the base's ``_layout``."""

    _block_rows = 32_768

    def __init__(
        self,
        components: Any = None,
        *,
        interactions: Any = "auto",
        monotone: Any = None,
        max_rank: int | str | None = "auto",
        n_jobs: int | None = None,
        random_state: Any = 0,
    ) -> None:
        self.components = components
        self.monotone = monotone
        self.interactions = interactions
        self.max_rank = max_rank
        self.n_jobs = n_jobs
        self.random_state = random_state

    @threaded
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None, groups: Any = None) -> Self:
        """Fit to records as they are, with their gaps.

        Parameters
        ----------
        X : records
            A data frame, an Arrow table, a dict of columns, a list of dicts, a 2-D array or a
            Dask frame.
        y : array-like of shape (n,)
            The targets, none of them missing.
        sample_weight : array-like of shape (n,), optional
            The rows' relative weights: multiplying them all by one factor changes nothing.
            Uneven weights count as fewer rows.
        groups : array-like of shape (n,), optional
            The patient or site of each row, where rows are not independent. The model is then for
            new groups. It needs the records in memory.

        Returns
        -------
        self
        """
        training, settings = self._plan(self._begin(X, y, sample_weight, groups))
        fit = fit_additive(training, settings)
        self._calibrate(fit)
        self._predictor = predictor = fit.draft.predictor
        self._publish(
            training,
            predictor.encoder.leaves,
            fit.draft.terms,
            self._marginals(),
            intercept=predictor.intercept,
            importances=fit.importances,
        )
        return self

    def _plan(self, training: TrainingData) -> tuple[TrainingData, SearchSettings]:
        """The star with any interactions that were listed, and the checked arguments."""
        seed, asked = as_seed(self.random_state), self.interactions
        if isinstance(asked, list | tuple | np.ndarray):
            training = replace(
                training, star=with_pairs(training.star, asked, training.chunks.names)
            )
            asked = 0
        elif asked is True or not (
            asked in _DEEP
            if isinstance(asked, str)
            else isinstance(asked, Integral) and int(asked) >= 0
        ):
            raise ValueError(
                "interactions must be 'auto', 'smooth', 'deep', the most pairs to look for (0 for "
                f"none), or a list of column pairs; got {asked!r}."
            )
        auto = isinstance(asked, str)
        return training, SearchSettings(
            _MOST_INTERACTIONS if auto else asked,
            auto,
            _DEEP.get(asked, "never"),
            self._likelihood(training.targets),
            read_directions(self.monotone, training.star, training.chunks.names),
            self.max_rank,
            seed,
        )

    def _marginals(self) -> list[Marginal | None]:
        predictor = self._predictor
        marginals: list[Marginal | None] = [None] * len(predictor.encoder.leaves)
        for grid in predictor.encoder.grids:
            shown = slice(_SHOWN_LEVELS if grid.is_label else None)
            points = grid.points[shown]
            if (order := predictor.encoder.leaves[grid.leaf].order) is not None:
                points = object_array(order)[points.astype(int)]
            marginals[grid.leaf] = Marginal(points, grid.share[shown])
        return marginals

    def _likelihood(self, targets: Targets) -> Likelihood:
        """The likelihood of a numeric target; a classifier's follows from its classes."""
        if self.monotone and targets.classes is not None and len(targets.classes) > 2:
            raise ValueError(
                Remedy("monotone", "--monotone")
                + f" is for a number or two classes, but the target has {len(targets.classes)}. "
                "Leave it out, or fit one class against the rest."
            )
        return LIKELIHOODS["squared_error"]

    def _calibrate(self, fit: FitResult) -> None:
        """Fit whatever the estimator derives from held-out residuals, such as its intervals."""

    def _contributions(self, table: Table) -> Array:
        return self._predictor.contributions(self._predictor.encoder.read(table))

    def _scores(self, table: Table) -> Array:
        return self._predictor.scores(self._predictor.encoder.read(table))[0]

    def _measured(self, table: Table) -> Array:
        return self._predictor.encoder.measured(self._predictor.encoder.read(table))

    def _error(self, leaf: int) -> Array | None:
        return self._predictor.errors[self._predictor.slots.tables.index(leaf)]

    def _whole_marginal(self, leaf: int) -> Marginal | None:
        grid = self._predictor.encoder.grids[self._predictor.slots.tables.index(leaf)]
        return Marginal(grid.points, grid.share) if grid.is_label else None


class AdditiveClassifier(SelfTuning, AdditiveClassification):
    """A classifier for tables with missing cells that needs no preprocessing and no tuning.

    Its score is a sum of terms: a curve or a set of levels for each column, the pairs of columns
    that interact, and one joint term for what is left. Each chooses its own smoothness. A missing
    cell contributes what is expected of it, given the rest of its row.

    Parameters
    ----------
    components : None, "joint", list of column lists, or networkx.Graph
        The leaves of the star: by default one for each column. A graph must be a star whose
        centre has ``target=True``; its leaves may declare kernels, and its hyperedges are
        interactions.
    interactions : "auto", "smooth", "deep", int, or list of column pairs
        ``"smooth"`` looks for pairs and adds the joint term. ``"auto"`` also adds the deep term
        where held-out rows show that it pays, and ``"deep"`` always does. A number is the most
        pairs to look for, so 0 keeps the model purely additive. A list fixes the pairs.
    monotone : dict, optional
        Column to 1 or -1. The probability of the last of two classes, in their declared or sorted
        order, never falls, or never rises, as that number grows. Such a column joins no
        interaction, and no missing cell is inferred from it.
    max_rank : int, "auto" or None
        The most features of one leaf. ``None`` makes every kernel exact.
    n_jobs : int, optional
        The number of threads; by default every core. The result does not depend on it.
    random_state : int or None
        Seeds the samples and landmarks.

    Attributes
    ----------
    classes_ : ndarray
        The sorted labels.
    term_names_ : list of str
        The leaves, then the interactions (``"a*b"``), then ``"joint"`` and ``"deep"`` if the model
        has those terms.
    importances_ : ndarray of shape (terms,)
        The standard deviation of each term's contribution over the training rows.
    intercept_ : float, or ndarray of shape (classes,)
        The mean score of the training rows.
    graph_ : networkx.Graph
        The fitted star, with each leaf's kernel and each relation's ``strength``.
    n_features_in_, feature_names_in_
        The training columns, as in scikit-learn.

    Notes
    -----
    Two fractions, such as 0.5 and 1.5, are classes; more are refused as continuous. A target with
    one class gets a warning. Leaves other than numbers and labels, and those whose kernel is a
    subclass that computes something else, take their mean when missing.

    The deep term does not read a ``monotone`` column, a number whose kernel fixes its ``terms``, or
    the members of a pair model. It takes undeclared groups for local structure, and learns them.

    A pair model's term is what it adds to the terms of its members and their companions. Those join
    no found interaction, and the model gets a deep term only if that is forced. Several pair models
    are each fitted to what the last leaves.

    Examples
    --------
    >>> import graphlearn as gl
    >>> X = {"age": [25, 31, None, 38, 52, 60, 67, None], "smokes": [*"nnnyy", None, *"yy"]}
    >>> model = gl.AdditiveClassifier().fit(X, ["well"] * 4 + ["ill"] * 4)
    >>> model.predict({"age": [70, 20], "smokes": [None, "n"]}).tolist()
    ['ill', 'well']
    """

    def _probabilities(self, table: Table) -> Array:
        return self._predictor.probabilities(self._predictor.encoder.read(table))

    @rowwise
    @threaded
    def measurement_value(self, X: Any, *, groups: Any = None) -> Array:
        """How much each missing cell, or panel of cells, is worth measuring.

        Parameters
        ----------
        X : records
            With the training columns.
        groups : list of column lists, or dict of name to column list, optional
            Panels that are measured together. By default each training column is one.

        Returns
        -------
        ndarray of shape (n, columns) or (n, groups)
            The expected drop in Brier loss, summed over the classes; 0 where nothing is missing.

        Examples
        --------
        >>> import graphlearn as gl
        >>> X = {"test": [0, 0, 0, 1, 1, 1] * 5, "noise": [1, 2, 3, 4, 5] * 6}
        >>> model = gl.AdditiveClassifier().fit(X, X["test"])
        >>> model.measurement_value({"test": [None], "noise": [None]}).argmax(axis=1)
        array([0])
        """
        check_is_fitted(self)
        columns, leaves = self._layout.columns, self._layout.leaves
        panels = [[column] for column in columns] if groups is None else _panels(groups, columns)
        members = [
            [q for q, leaf in enumerate(leaves) if not set(panel).isdisjoint(leaf.columns)]
            for panel in panels
        ]

        def values(table: Table) -> Array:
            if len(self.classes_) == 1:
                return np.zeros((len(table), len(panels)))
            worth = measurement_values(
                self._predictor, self._predictor.encoder.read(table), members
            )
            # A leaf may count as missing although its cell is there: an unknown level, or a part.
            for index, panel in enumerate(panels):
                held = [without_blanks(table[name]).observed for name in panel]
                worth[np.all(held, axis=0), index] = 0.0
            return worth

        return self._answer(X, values)


def _panels(groups: Any, columns: tuple[Hashable, ...]) -> list[list[Hashable]]:
    listed = list(groups.values()) if isinstance(groups, dict) else groups
    if not isinstance(listed, list | tuple | np.ndarray):
        raise TypeError(f"groups must be a list of column lists; got {groups!r}.")
    panels = [p if isinstance(p, list | tuple | set | range | np.ndarray) else [p] for p in listed]
    return [[column_named(column, columns) for column in panel] for panel in panels]


class AdditiveRegressor(RegressorMixin, SelfTuning):
    """A regressor for tables with missing cells that needs no preprocessing and no tuning.

    It is the model of `AdditiveClassifier`, for a number.

    Parameters
    ----------
    loss : "squared_error", "poisson" or "gamma"
        The last two are for counts and costs that are never negative, and for amounts above 0.
        Their terms add up to the log of the prediction, which ``decision_function`` returns.
    components, interactions, monotone, max_rank, n_jobs, random_state
        As for `AdditiveClassifier`.

    Attributes
    ----------
    intercept_ : float
        The training mean, which a row with nothing in it gets; under a log link, its log.
    term_names_, importances_, graph_, n_features_in_, feature_names_in_
        As for `AdditiveClassifier`.

    Notes
    -----
    The dispersion is estimated, so a Poisson target need not be whole numbers. A time is predicted
    as a number of days. A wild number among the targets is moved to the edge of the others, with a
    warning that names its row.

    Predictions stop at an end where the training targets pile up, as ratings and counts do. The
    contributions add up to the score before it is clipped.

    Examples
    --------
    >>> import graphlearn as gl
    >>> X = {"rooms": [1, 2, 3, 4, 5] * 8, "garden": [True, False] * 20}
    >>> y = [100 * rooms + 40 * garden for rooms, garden in zip(*X.values())]
    >>> gl.AdditiveRegressor().fit(X, y).predict({"rooms": [3], "garden": [None]}).round(-1)
    array([320.])
    """

    def __init__(
        self,
        components: Any = None,
        *,
        loss: str = "squared_error",
        interactions: Any = "auto",
        monotone: Any = None,
        max_rank: int | str | None = "auto",
        n_jobs: int | None = None,
        random_state: Any = 0,
    ) -> None:
        super().__init__(
            components,
            interactions=interactions,
            monotone=monotone,
            max_rank=max_rank,
            n_jobs=n_jobs,
            random_state=random_state,
        )
        self.loss = loss

    def _likelihood(self, targets: Targets) -> Likelihood:
        check_choice("loss", self.loss, list(LIKELIHOODS))
        LIKELIHOODS[self.loss].check(self.loss, targets)
        return LIKELIHOODS[self.loss]

    def _calibrate(self, fit: FitResult) -> None:
        self._intervals = fit_noise(fit.draft, fit.checked)
        self._support = fit_support(fit.draft)
        self._loss = self.loss

    @rowwise
    @threaded
    def predict(self, X: Any) -> Array:
        """The expected target of each record. It stops at an end where training values pile up."""
        scores = self._answer(X, self._scores)[:, 0]
        return LIKELIHOODS[self._loss].mean(scores).clip(*self._support.stops)

    @available_if(lambda self: self.loss != "squared_error")
    @rowwise
    @threaded
    def decision_function(self, X: Any) -> Array:
        """The log of each prediction before any clipping, to which the contributions add up."""
        return self._answer(X, self._scores)[:, 0]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R², with times taken as days."""
        if is_dask(X):
            return dask_score(self, X, y, sample_weight)
        if not is_dask(y) and np.ndim(y) == 1:
            y = as_numbers(as_column(y, "y"))
        return float(super().score(X, y, sample_weight))

    @rowwise
    @threaded
    def predict_interval(self, X: Any, *, level: float = 0.9) -> Array:
        """Intervals that follow the noise, and widen with what each record leaves unknown.

        They stay within the range of the training targets, unless the prediction itself lies beyond
        it. For a number beyond its training range, they widen to hold what its trend would give.

        Parameters
        ----------
        X : records
            With the training columns.
        level : float
            The share of targets that the intervals should hold.

        Returns
        -------
        ndarray of shape (n, 2)
            The lower and upper ends.

        Examples
        --------
        >>> import numpy as np
        >>> import graphlearn as gl
        >>> x, noise = np.random.default_rng(0).normal(size=(2, 300))
        >>> model = gl.AdditiveRegressor().fit({"x": x}, 3 * x + noise)
        >>> known, unknown = np.diff(model.predict_interval({"x": [0.5, None]}))
        >>> bool(unknown > 2 * known)
        True
        """
        check_number("level", level, above=0, below=1)
        check_is_fitted(self)
        parts = self._predictor, LIKELIHOODS[self._loss], self._intervals, self._support
        return self._answer(X, partial(interval_ends, *parts, level))
