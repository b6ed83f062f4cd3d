"""`AdditiveSurvival`: the self-tuning model, fitted to the periods of a follow-up."""

from collections.abc import Hashable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from graphlearn.additive._base import TrainingData, importances, named_columns
from graphlearn.additive._components import Term, unused_name
from graphlearn.additive._curves import Curve
from graphlearn.additive._targets import Targets
from graphlearn.additive.gam._estimators import SelfTuning
from graphlearn.additive.gam._fit import fit_additive
from graphlearn.additive.gam._groups import groups_of, with_subject_groups
from graphlearn.additive.gam._sampling import draw_sample
from graphlearn.additive.gam.columns._encoder import CompletedCells, EncodedCells
from graphlearn.additive.gam.likelihoods._likelihood import LIKELIHOODS, Likelihood
from graphlearn.additive.gam.terms._draft import Draft
from graphlearn.additive.survival._baseline import fit_baseline, pair_shares
from graphlearn.additive.survival._estimates import concordance
from graphlearn.additive.survival._periods import (
    cut_follow_up,
    in_any_period,
    period_of,
    person_periods,
)
from graphlearn.additive.survival._risk import add_risk_term
from graphlearn.core import Array, blocks, check_number, listing, parallel_map, threaded, warn
from graphlearn.kernels import Numeric
from graphlearn.numerics import CLogLog
from graphlearn.records import (
    Chunks,
    Column,
    Table,
    as_chunks,
    as_column,
    as_table,
    is_dask,
    rowwise,
)
from graphlearn.records.outcomes import (
    Outcome,
    as_times,
    check_events,
    is_in,
    outcome_columns,
    read_outcome,
)
from graphlearn.relations import Node
from graphlearn.relations.screening.leaks import warn_of_leak

_HAZARD = replace(LIKELIHOODS["squared_error"], binary=CLogLog())
# With fewer events than this, held-out subjects cannot show that the deep term pays.
_DEEP_EVENTS = 1000
# The terms are centred on at most this many subjects, with at most so many contributions.
_CENTRING_ROWS, _CENTRING_CELLS = 3000, 2**22


class AdditiveSurvival(SelfTuning):
    """A model of the time to an event, for censored follow-ups and tables with missing cells.

    The log hazard is a baseline plus the terms of `AdditiveClassifier`: a curve or a set of levels
    for each column, and the interactions that the data supports. Time is one more column in those,
    so hazards need not be proportional.

    Parameters
    ----------
    components, max_rank, n_jobs, random_state
        As for `AdditiveClassifier`.
    interactions : "auto", "smooth", "deep", int, or list of column pairs
        As for `AdditiveClassifier`. With 0 the hazards are proportional, and a pair such as
        ``("age", "time")`` lets that effect change with time.
    monotone : dict, optional
        Column to 1 or -1. The hazard never falls, or never rises, as that number grows.

    Attributes
    ----------
    term_names_ : list of str
        The leaves, and then the other terms. One that changes with time ends in ``*time``.
    importances_ : ndarray of shape (terms,)
        The standard deviation of each term, over the training subjects and the follow-up.
    intercept_ : float
        Always 0, which is the mean risk of the training subjects.
    follow_up_ : float
        The longest time in training.
    cuts_ : ndarray of shape (periods,)
        The ends of the periods, at most six, within each of which an effect is constant. The last
        period's effects hold until ``follow_up_``.
    graph_, n_features_in_, feature_names_in_
        As for `AdditiveClassifier`.

    Notes
    -----
    Censoring must not depend on a subject's outlook, beyond what the columns tell. Every subject is
    at risk from time 0, with the columns as they were then. Durations count as days.

    Examples
    --------
    >>> import numpy as np
    >>> import graphlearn as gl
    >>> rng = np.random.default_rng(0)
    >>> stage = rng.integers(1, 4, 400)
    >>> years = rng.exponential(12 / stage**2)
    >>> y = {"time": np.minimum(years, 5), "event": years < 5}
    >>> model = gl.AdditiveSurvival().fit({"stage": stage}, y)
    >>> model.predict_survival({"stage": [1, 3, None]}, [1, 5, 9]).round(1)
    array([[0.9, 0.7, nan],
           [0.5, 0. , nan],
           [0.7, 0.3, nan]])
    """

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags

    @threaded
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None, groups: Any = None) -> Self:
        """Fit to subjects as they are, with their gaps.

        Parameters
        ----------
        X : records
            One for each subject, in memory.
        y : table or structured array
            The columns ``time`` and ``event``, or scikit-survival's array. An event is True or 1,
            and a censored time has False or 0. Neither may be missing.
        sample_weight, groups : array-like of shape (n,), optional
            As for `AdditiveClassifier`.

        Returns
        -------
        self
        """
        subjects, outcomes = self._subjects(X, y, sample_weight, groups)
        table, sample = _whole(subjects.chunks), draw_sample(subjects, 0)[0]
        outcome = _outcome_of(table, outcomes)
        cuts, star = cut_follow_up(outcome), subjects.star
        name = unused_name("time", [*star.columns, *(term.name for term in star.terms)])
        timed = replace(star, leaves=(*star.leaves, Node(name, (name,), kernel=Numeric())))
        training, settings = self._plan(
            person_periods(replace(subjects, star=timed), outcome, cuts)
        )
        if len(star.leaves) in settings.directions:
            raise ValueError(f"monotone names {name!r}, which is no column of X. Leave it out.")
        event = _outcome_of(sample, outcomes).event
        sample = in_any_period(sample, event, name, len(cuts), settings.seed)
        if settings.deep == "if it pays" and outcome.event.sum() < _DEEP_EVENTS:
            settings = replace(settings, deep="never")
        draft = fit_additive(training, replace(settings, subjects=sample)).draft
        # Beside a pair model, the sample has no held-out scores.
        if settings.joint and not draft.predictor.paired:
            add_risk_term(draft, len(cuts))

        self._predictor = predictor = draft.predictor
        strengths = self._centre(draft, sample, pair_shares(outcome, cuts))
        parts = map(table.take, blocks(len(table), self._block_rows))
        scores = parallel_map(lambda part: self._log_hazards(draft.read(part), len(cuts))[0], parts)
        self._baseline = fit_baseline(outcome, cuts, np.vstack(list(scores)))
        self._publish(
            subjects,
            predictor.encoder.leaves[:-1],
            _without_period(draft.terms, len(star.leaves)),
            self._marginals()[:-1],
            intercept=np.zeros(1),
            importances=np.delete(strengths, len(star.leaves)),
        )
        return self

    def _subjects(
        self, X: Any, y: Any, sample_weight: Any, groups: Any
    ) -> tuple[TrainingData, Array]:
        """The screened subjects, and the distinct (time, event) pairs that their targets index."""
        table = _whole(X)
        columns = outcome_columns(y)
        time, event, _ = read_outcome(*columns)
        times, codes = np.unique(time, return_inverse=True)
        outcomes = np.column_stack([np.repeat(times, 2), np.tile([0, 1], len(times))])
        named = named_columns(self, table.names)
        if own := [c.name for c in columns if c.name not in named and is_in(table, c)]:
            warn(f"left out {listing(own)}: the outcome cannot be known before it happens.")
        kept = replace(table, names=tuple(name for name in table.names if name not in own))
        training = self._begin(kept, 2.0 * codes + event, sample_weight, groups)
        whole = _whole(training.chunks)
        check_events(_outcome_of(whole, outcomes), columns[1].name)
        if whole.weight is not None:
            whole = whole.take(whole.weight > 0)
        whole = replace(whole, names=tuple(training.star.columns)).prepare(training.star.columns)
        ordered = Column("y", "float", _outcome_of(whole, outcomes).time, None, whole.rows)
        warn_of_leak(whole, whole.names, ordered, labels=False)
        whole = with_subject_groups(training, whole, training.star.resolve(whole))
        chunks = as_chunks(replace(whole, groups=groups_of(whole)))
        chunks.names = table.names
        return replace(training, chunks=chunks), outcomes

    def _likelihood(self, targets: Targets) -> Likelihood:
        return _HAZARD

    def _centre(self, draft: Draft, sample: Table, shares: Array) -> Array:
        """Centre the terms on subjects, and not on their periods, and return the importances."""
        predictor = self._predictor
        count = min(_CENTRING_ROWS, _CENTRING_CELLS // (len(shares) * len(draft.terms)) + 1)
        some = sample.take(slice(None, None, -(-len(sample) // count)))
        periods = self._periods(draft.read(some), len(shares))
        parts = np.vstack(list(map(predictor.raw_contributions, periods)))
        weight = np.outer(shares, draft.response.weight(some)).ravel()
        predictor.centres = np.average(parts, axis=0, weights=weight)
        return importances(parts, weight)

    def _periods(self, cells: EncodedCells, count: int) -> Iterator[CompletedCells]:
        """The subjects in each period in turn. No gap is inferred from the period."""
        encoder = self._predictor.encoder
        completed = encoder.complete(replace(cells, positions=_in_period(cells.positions, 0)))
        for period in range(count):
            positions = _in_period(completed.positions, period)
            tensors = [tensor(positions, cells.features) for tensor in encoder.tensors]
            yield replace(completed, positions=positions, dense=(*cells.features, *tensors))

    def _log_hazards(self, cells: EncodedCells, count: int) -> tuple[Array, Array]:
        """``(rows, periods)`` scores, and the variance that each row's gaps leave in them."""
        predictor = self._predictor
        scores, variances = zip(
            *map(predictor.raw_scores, self._periods(cells, count)), strict=True
        )
        return np.hstack(scores) - predictor.intercept, variances[0]

    def _read(self, table: Table) -> tuple[EncodedCells, Array]:
        """The cells of new subjects, and the rows with nothing in them."""
        encoder = self._predictor.encoder
        # A column of the user's that is not used may have the period's name.
        names = tuple(name for name in table.names if name != encoder.leaves[-1].name)
        cells = encoder.read(replace(table, names=names))
        return cells, self._predictor.empty(cells)

    def _contributions(self, table: Table, shares: Array | None = None) -> Array:
        shares = self._baseline.shares if shares is None else shares
        predictor, (cells, empty) = self._predictor, self._read(table)
        periods = zip(shares, self._periods(cells, len(shares)), strict=True)
        parts = sum(share * predictor.raw_contributions(rows) for share, rows in periods if share)
        parts = np.delete(parts - predictor.centres, len(predictor.encoder.leaves) - 1, axis=1)
        parts[empty] = 0.0
        return parts

    def _scores(self, table: Table) -> Array:
        (cells, empty), shares = self._read(table), self._baseline.shares
        risk = np.sum(self._log_hazards(cells, len(shares))[0] * shares, axis=1, keepdims=True)
        risk[empty] = 0.0
        return risk

    def _measured(self, table: Table) -> Array:
        return self._predictor.encoder.measured(self._read(table)[0])[:, :-1]

    def _survival(self, times: Array, table: Table) -> Array:
        baseline, (cells, empty) = self._baseline, self._read(table)
        scores, variance = self._log_hazards(cells, len(baseline.cuts))
        # The fit has absorbed the variance that gaps typically left in training.
        excess = np.maximum(variance - self._predictor.typical_variance, 0)
        survival = baseline.survival(scores, excess, times)
        survival[empty] = baseline.kaplan_meier(times)
        return survival

    @property
    def follow_up_(self) -> float:
        return float(self._baseline.knots[-1])

    @property
    def cuts_(self) -> Array:
        return self._baseline.cuts.copy()

    @rowwise
    @threaded
    def predict(self, X: Any) -> Array:
        """Each subject's risk, which is higher for an earlier event.

        It is the log hazard ratio to the average training subject. Where that changes with time,
        it is averaged over the follow-up, with most weight where most subjects can be compared.
        """
        return self._answer(X, self._scores)[:, 0]

    @rowwise
    @threaded
    def predict_survival(self, X: Any, times: Any) -> Array:
        """Each subject's chance of no event by each of some times.

        Parameters
        ----------
        X : records
            With the training columns; any cell may be missing.
        times : array-like of shape (times,)
            In the unit of the training times, or durations.

        Returns
        -------
        ndarray of shape (n, times)
            It never rises with time, and is NaN after ``follow_up_``. A subject of whom nothing is
            known gets the Kaplan-Meier curve of the training subjects.
        """
        return self._answer(X, partial(self._survival, _read_times(times, "times")))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Harrell's concordance: the share of comparable pairs that the risks put in order.

        A pair is comparable if one subject had the event while the other was still followed.
        """
        time, event = outcome_columns(y)
        table = as_table(_whole(X), time, sample_weight)
        found = concordance(read_outcome(time, event, table.weight), self.predict(table))
        if np.isnan(found):
            raise ValueError("no event in y comes before another time, so no pair can be compared.")
        return found

    @rowwise
    @threaded
    def contributions(self, X: Any, *, time: Any = None) -> Array:
        """What each term adds to each subject's log hazard.

        Parameters
        ----------
        X : records
            With the training columns; any cell may be missing.
        time : number or duration, optional
            The time at which to take the terms that change. By default they are averaged over the
            follow-up, so that the contributions add up to ``predict(X)``.

        Returns
        -------
        ndarray of shape (n, terms)
            In the order of ``term_names_``.
        """
        check_is_fitted(self)
        shares, cuts = None, self._baseline.cuts
        if time is not None:
            (time,) = _read_times([time], "time")
            check_number("time", float(time), most=self.follow_up_)
            shares = np.eye(len(cuts))[period_of(cuts, time)]
        return self._answer(X, partial(self._contributions, shares=shares))[..., 0]

    def effects(self, term: Hashable) -> Any:
        """The numbers behind the plot of one column's term, in log hazards.

        Parameters
        ----------
        term : hashable
            One of ``term_names_`` that stands for a single number or label, such as ``"age"``, or
            for how its effect changes, such as ``"age*time"``.

        Returns
        -------
        polars.DataFrame
            ``value``, ``effect`` and ``standard_error``, as for `AdditiveClassifier`. The
            difference of two effects is a log hazard ratio. A term that changes has those rows for
            each period, with the time ``until`` which it lasts; it adds to the column's own effect.
        """
        import polars as pl

        check_is_fitted(self)
        names = self.term_names_
        if str(term) not in names or (curve := self._over_time(names.index(str(term)))) is None:
            return super().effects(term)
        ends = [*self._baseline.cuts[:-1], self.follow_up_]
        return pl.concat(
            replace(curve, values=values[:, None])
            .frame(None)
            .insert_column(1, pl.lit(end).alias("until"))
            for end, values in zip(ends, curve.values.T, strict=True)
        )

    @threaded
    def _over_time(self, term: int) -> Curve | None:
        """The curve of one column's interaction with time, with an output for each period."""
        leaves, members = self._layout.leaves, self._layout.terms[term].members
        if term < len(leaves) or len(members) != 1 or (curve := self._curve(members[0])) is None:
            return None
        leaf, rows = leaves[members[0]], range(len(curve.grid))
        codes = np.arange(len(rows)) if curve.grid.dtype == object else None
        column = Column(leaf.columns[0], leaf.dtypes[0], curve.grid, codes, rows)
        table, periods = Table(leaf.columns, rows, lambda _: column), len(self._baseline.cuts)
        values = [self._contributions(table, shares)[:, term] for shares in np.eye(periods)]
        return replace(curve, values=np.hstack(values), error=None)


def _whole(X: Any) -> Table:
    table = None if is_dask(X) else X.whole() if isinstance(X, Chunks) else as_table(X)
    if table is None:
        raise TypeError(
            "AdditiveSurvival needs the subjects in memory. Pass X.compute(), and y likewise."
        )
    return table


def _outcome_of(table: Table, outcomes: Array) -> Outcome:
    assert table.y is not None
    time, event = outcomes[table.y.values.astype(int)].T
    return Outcome(time, event > 0, np.ones(len(table)) if table.weight is None else table.weight)


def _in_period(positions: Array, period: int) -> Array:
    """The period is the last grid, and its points are 0, 1, 2 and so on."""
    positions = positions.copy()
    positions[:, -1] = period
    return positions


def _without_period(terms: list[Term], period: int) -> list[Term]:
    """The terms but for the period's own, which is part of the baseline."""
    time, public = str(terms[period].name), []
    for term in terms[:period] + terms[period + 1 :]:
        name = term.name
        if period in term.members and not str(name).endswith(f"*{time}"):
            name = unused_name(f"{name}*{time}", [other.name for other in terms])
        public.append(Term(name, tuple(q for q in term.members if q != period)))
    return public


def _read_times(times: Any, name: str) -> Array:
    return as_times(as_column(times if np.ndim(times) else [times], name))
