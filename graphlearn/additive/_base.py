"""What the table estimators share: their input, their star and their explanations.

A subclass's ``fit`` calls `_begin`, fits, and calls `_publish`. It answers for a block of rows
in `_contributions` and, if it is a classifier, in `_probabilities`.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import accuracy_score
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from graphlearn.additive._components import DeclaredStar, Term, as_star, column_named
from graphlearn.additive._curves import Curve, Marginal
from graphlearn.additive._targets import Targets, class_codes, flattened, survey_targets
from graphlearn.additive._weights import reweighted
from graphlearn.core import Array, blocks, listing, nearest, parallel_map, stored, threaded, warn
from graphlearn.features import check_max_rank
from graphlearn.kernels import Categorical, Numeric, Ordinal
from graphlearn.records import (
    Chunks,
    Column,
    Table,
    as_chunks,
    as_column,
    as_table,
    check_width,
    dask_score,
    is_dask,
    object_array,
    rowwise,
    with_groups,
)
from graphlearn.relations import (
    ObjectClass,
    check_names,
    check_only_groups,
    find_subjects,
    find_traits,
    fitted_graph,
    screen,
    with_group_columns,
)


@stored("star", profiles="marginals")
@dataclass
class FittedStar:
    """The training columns, and the leaves and terms that were fitted to them.

    Attributes
    ----------
    columns : (columns,)
        The names of all the columns of ``X``, used or not.
    naming : str
        How they were named; see `Table`.
    target : hashable
        The name of the centre.
    leaves : (leaves,)
        The classes, with their fitted kernels.
    terms : (terms,)
        One for each leaf, in order, and then the interactions.
    marginals : (leaves,)
        Where each curve is drawn; None for a leaf that is not one number or label.
    order : list or None
        The levels of an ordered target.
    """

    columns: tuple[Hashable, ...]
    naming: str
    target: Hashable
    leaves: list[ObjectClass]
    terms: list[Term]
    marginals: list[Marginal | None]
    order: list[Any] | None

    @property
    def used(self) -> list[Hashable]:
        return list(dict.fromkeys(column for leaf in self.leaves for column in leaf.columns))


@dataclass(frozen=True)
class TrainingData:
    """Checked training data, not yet read."""

    chunks: Chunks
    star: DeclaredStar
    targets: Targets

    def subjects_in(self, sample: Table, leaves: Sequence[ObjectClass]) -> ObjectClass | None:
        """The leaf that identifies subjects, such as a patient id; None if groups were given."""
        if sample.groups is not None:
            return None
        return find_subjects(
            sample,
            leaves,
            sample.y,
            labels=self.targets.classes is not None,
            together=[[leaves[q].name for q in term.members] for term in self.star.interactions],
            records=self.targets.rows,
        )

    def traits_in(self, sample: Table) -> list[Hashable]:
        """The columns that together mark subjects who have no id; none for groups or pairs."""
        if sample.groups is not None or sample.y is None or self.star.interactions:
            return []
        labels = self.targets.classes is not None
        return find_traits(sample, self.star.columns, sample.y, labels=labels)


class AdditiveModel(BaseEstimator, ABC):
    """An intercept plus a sum of terms, each a function of one or a few leaves of a star."""

    components: Any
    max_rank: Any
    n_jobs: int | None

    _block_rows = 8192

    @abstractmethod
    def _contributions(self, table: Table) -> Array:
        """``(rows, terms, outputs)``, with one output unless there are over two classes."""

    def _scores(self, table: Table) -> Array:
        """``(rows, outputs)``: the contributions' sum, with the intercept."""
        return self._contributions(table).sum(axis=1) + self.intercept_

    def _measured(self, table: Table) -> Array:
        """``(rows, leaves)``: whether the model takes each leaf as observed."""
        held: list[Any] = []
        for leaf in self._layout.leaves:
            column = leaf.read(table)
            if (levels := leaf.known_levels) is not None:
                held.append(column.index_in(levels) >= 0)
            elif column.is_vectors:
                held.append(~np.isnan(column.values).any(axis=1))
            else:
                held.append(column.observed)
        return np.column_stack(held)

    def _error(self, leaf: int) -> Array | None:
        """The standard error of a leaf's term at the values of its whole marginal, if any."""
        return None

    def _whole_marginal(self, leaf: int) -> Marginal | None:
        """A label's marginal over all its levels, if its curve shows only the commonest."""
        return None

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.string = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_layout")

    def _begin(self, X: Any, y: Any, sample_weight: Any, groups: Any = None) -> TrainingData:
        """Check the arguments that they all take, the targets and the star."""
        check_max_rank(self.max_rank)
        chunks = with_groups(as_chunks(X, flattened(y), sample_weight), groups)
        whole = chunks.whole()
        if not chunks.names and (whole is None or len(whole)):
            raise ValueError(
                f"X has 0 feature(s) (shape=({len(whole or ())}, 0)) while a minimum of 1 is "
                "required."
            )
        labels = isinstance(self, ClassifierMixin)
        targets = survey_targets(chunks, labels=labels)
        star = as_star(self.components, chunks.names, lenient=chunks.naming == "keys")
        check_only_groups(star.relating, type(self).__name__)
        if star.relating and groups is None:
            chunks = with_group_columns(chunks, [node.column for node in star.relating])
        screened, used = screen(chunks, star.columns, named_columns(self, chunks.names))
        if len(used) < len(star.columns):
            star = replace(as_star(self.components, used), target=star.target)
        if (screened := reweighted(screened, targets, used)) is not chunks:
            targets = survey_targets(screened, labels=labels)
        return TrainingData(screened, star, targets)

    def _publish(
        self,
        training: TrainingData,
        leaves: Sequence[ObjectClass],
        terms: Sequence[Term],
        marginals: Sequence[Marginal | None],
        *,
        intercept: Array,
        importances: Array,
    ) -> None:
        """Set the fitted attributes from ``(outputs,)`` intercepts and ``(terms,)`` importances."""
        chunks, target = training.chunks, training.star.target
        layout = FittedStar(
            chunks.names,
            chunks.naming,
            target,
            [*leaves],
            [*terms],
            [*marginals],
            training.targets.order,
        )
        self._adopt(layout, training.targets.classes, intercept, importances)

    def _adopt(
        self, layout: FittedStar, classes: Array | None, intercept: Array, importances: Array
    ) -> None:
        """Derive every public attribute from the state that a model file holds."""
        self._layout = layout
        self.n_features_in_ = len(layout.columns)
        self.__dict__.pop("feature_names_in_", None)
        if all(isinstance(name, str) for name in layout.columns):
            self.feature_names_in_ = object_array(layout.columns)
        if classes is not None:
            self.classes_ = classes
        self.term_names_ = [str(term.name) for term in layout.terms]
        self.intercept_: Any = float(intercept[0]) if len(intercept) == 1 else intercept
        self.importances_ = importances

        kernel, kind = (Numeric(), "number") if classes is None else (Categorical(), "label")
        own = kernel if layout.order is None else Ordinal(layout.order)
        centre = ObjectClass(layout.target, (layout.target,), False, own, kind, ())
        strengths: dict[tuple[Hashable, ...], float] = {}
        hyperedges: dict[tuple[Hashable, ...], Hashable] = {}
        for term, importance in zip(layout.terms, importances, strict=True):
            relation = (layout.target, *(layout.leaves[q].name for q in term.members))
            # The joint term may span the same leaves as a pair, and a relation counts once.
            strengths[relation] = float(np.hypot(strengths.get(relation, 0.0), importance))
            hyperedges.setdefault(relation, term.name)
        self.graph_ = fitted_graph([centre, *layout.leaves], strengths, hyperedges)
        self.graph_.nodes[layout.target]["target"] = True

    def _table(self, X: Any) -> Table:
        """New records under the training names: by name if both have names, else by position."""
        check_is_fitted(self)
        table, layout = as_table(X), self._layout
        present = set(table.names)
        absent = [name for name in layout.used if name not in present]
        unnamed = table.naming == "position" or (layout.naming == "position" and absent)
        if not unnamed:
            check_names(layout.used, table, [*layout.columns, layout.target])
        if table.naming == "keys" and not (unnamed and len(table)):
            return table
        if not unnamed:
            if absent:
                raise ValueError(
                    f"X lacks columns that the model was fitted with: {listing(absent)}. Add "
                    "them, with None or NaN where their values are unknown."
                )
            return table
        check_width(len(table.names), len(layout.columns), type(self).__name__)
        if table.names == layout.columns:
            return table
        had = "X has feature names, but {} was fitted without feature names"
        lacks = "X does not have valid feature names, but {} was fitted with feature names"
        message = (lacks if table.naming == "position" else had).format(type(self).__name__)
        warn(f"{message}. Its columns are taken in the training order.", UserWarning)
        given = dict(zip(layout.columns, table.names, strict=True))
        return replace(
            table, names=layout.columns, load=lambda name: replace(table[given[name]], name=name)
        )

    def _answer(self, X: Any, question: Callable[[Table], Array]) -> Array:
        """``question`` for each block of rows, on the estimator's threads."""
        table = self._table(X)
        if len(table) <= self._block_rows:
            return question(table)
        parts = map(table.prepare(self._layout.used).take, blocks(len(table), self._block_rows))
        return np.concatenate(list(parallel_map(question, parts)))

    @rowwise
    @threaded
    def contributions(self, X: Any) -> Array:
        """What each term adds to each record's score.

        Parameters
        ----------
        X : records
            With the training columns; any cell may be missing.

        Returns
        -------
        ndarray of shape (n, terms), or (n, terms, classes) for over two classes
            In the order of ``term_names_``. Summed over the terms, plus ``intercept_``, it is
            ``decision_function(X)``, or under squared error a regressor's ``predict(X)`` before it
            stops at an end where the training targets pile up.

        Examples
        --------
        >>> import graphlearn as gl
        >>> X = {"dose": [1, 2, 3, 4, 5, None], "sex": ["f", "m", "f", "m", None, "m"]}
        >>> model = gl.AdditiveRegressor().fit(X, [2, 4, 6, 8, 10, 7])
        >>> model.term_names_, model.contributions(X).shape
        (['dose', 'sex'], (6, 2))
        """
        return _squeezed(self._answer(X, self._contributions))

    def effects(self, term: Hashable) -> Any:
        """The numbers behind the plot of one column's term.

        Parameters
        ----------
        term : hashable
            One of ``term_names_`` that stands for a single number or label.

        Returns
        -------
        polars.DataFrame
            ``value`` runs over the training range, or the levels. ``effect`` is on the scale of
            the score, and averages 0 over the training rows that hold the column. The SVMs give the
            128 commonest levels, and a null ``standard_error``. For over two classes each value
            has a row for each ``class``.

        Examples
        --------
        >>> import graphlearn as gl
        >>> model = gl.AdditiveRegressor().fit({"dose": [1, 2, 3] * 20}, [10, 20, 60] * 20)
        >>> model.effects("dose")["effect"].round().to_list()
        [-20.0, -10.0, 30.0]
        """
        check_is_fitted(self)
        if str(term) not in self.term_names_:
            raise ValueError(f"there is no term {term!r}. {nearest(term, self.term_names_)}")
        if (curve := self._curve(self.term_names_.index(str(term)), whole=True)) is None:
            raise ValueError(
                f"effects is for a term of one number or label that training showed, and {term!r} "
                "is not. Use contributions(X) for its value in some records."
            )
        return curve.frame(getattr(self, "classes_", None))

    @rowwise
    @threaded
    def _inferred(self, X: Any) -> Array:
        """``(n, terms)``: which contributions rest on a missing cell or an unknown level."""
        held = self._answer(X, self._measured)
        return ~np.column_stack([held[:, term.members].all(axis=1) for term in self._layout.terms])

    @threaded
    def _curve(self, term: int, whole: bool = False) -> Curve | None:
        """The curve of a term of one number or label; None for any other term."""
        layout = self._layout
        if term >= len(layout.leaves) or (marginal := layout.marginals[term]) is None:
            return None
        marginal = (whole and self._whole_marginal(term)) or marginal
        leaf, rows, error = layout.leaves[term], range(len(marginal.values)), self._error(term)
        codes = np.arange(len(rows)) if marginal.values.dtype == object else None
        column = Column(leaf.columns[0], leaf.dtypes[0], marginal.values, codes, rows)
        values = self._contributions(Table(leaf.columns, rows, lambda _: column))[:, term]
        return Curve(
            leaf.name,
            leaf.kind,
            column.dtype,
            marginal.values,
            marginal.share,
            values,
            None if error is None else error[: len(rows)],
            leaf.order is not None,
        )


class AdditiveClassification(ClassifierMixin, AdditiveModel):
    """The questions of a classifier. Two classes share one output, which favours the second."""

    @abstractmethod
    def _probabilities(self, table: Table) -> Array:
        """``(rows, classes)``, for two or more classes."""

    @rowwise
    @threaded
    def decision_function(self, X: Any) -> Array:
        """Each record's score: ``(n,)`` for two classes, else ``(n, classes)``."""
        return _squeezed(self._answer(X, self._scores))

    @rowwise
    @threaded
    def predict_proba(self, X: Any) -> Array:
        """The probability of each of ``classes_``, with shape ``(n, classes)``."""
        check_is_fitted(self)
        if len(self.classes_) == 1:
            return np.ones((len(self._table(X)), 1))
        return self._answer(X, self._probabilities)

    @rowwise
    def predict(self, X: Any) -> Array:
        """The likeliest class of each record."""
        likeliest = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likeliest]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of the records whose class is predicted rightly."""
        check_is_fitted(self)
        if is_dask(X):
            return dask_score(self, X, y, sample_weight)
        if self.classes_.dtype.kind in "biuU" or all(isinstance(c, str) for c in self.classes_):
            return float(super().score(X, y, sample_weight))
        # scikit-learn's accuracy refuses classes such as 0.5 and 1.5, or intervals.
        found, truth = (as_column(np.ravel(cells), "y") for cells in (self.predict(X), y))
        if not truth.observed.all():
            raise truth.complaint(~truth.observed, "must hold labels", "Leave those rows out.")
        codes = (class_codes(column, self.classes_) for column in (truth, found))
        return float(accuracy_score(*codes, sample_weight=sample_weight))


def named_columns(model: AdditiveModel, names: Sequence[Hashable]) -> list[Hashable]:
    """Those of some columns that the user named, which are used even if they look like ids."""
    if not isinstance(model.components, str | None):
        return as_star(model.components, names, lenient=True).columns
    pairs, directions = (getattr(model, option, None) for option in ("interactions", "monotone"))
    listed = [*(pairs if isinstance(pairs, list | tuple | np.ndarray) else ()), directions]
    named = (name for some in listed if np.iterable(some) for name in some)
    return [column_named(name, names) for name in named if name in names or type(name) is int]


def importances(contributions: Array, weight: Array | None = None) -> Array:
    """Each term's standard deviation over ``(rows, terms, outputs)``, pooled over the outputs."""
    centred = contributions - np.average(contributions, axis=0, weights=weight)
    return np.sqrt(np.average(np.square(centred), axis=0, weights=weight).mean(axis=1))


def _squeezed(answers: Array) -> Array:
    return answers[..., 0] if answers.shape[-1] == 1 else answers
