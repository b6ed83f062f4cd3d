"""One copy's analysis as `pool` needs it, from statsmodels, lifelines or plain numbers."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from graphlearn.core import Array, listing


@dataclass(frozen=True)
class Analysis:
    """The ``estimates`` of some ``terms``, and their standard ``errors``.

    Attributes
    ----------
    covariance : callable or None
        Gives that of the estimates, which only a joint test needs.
    freedom : float
        The complete-data degrees of freedom; infinite if the fit refers to the normal law.
    outcome : object
        What the fit calls the thing that it models, with its levels in their order.
    """

    terms: list[Any]
    estimates: Array
    errors: Array
    covariance: Callable[[], Any] | None = None
    freedom: float = np.inf
    outcome: Any = None

    def places(self, terms: list[Any]) -> list[int]:
        place = {term: index for index, term in enumerate(self.terms)}
        return [place[term] for term in terms]

    def covariance_of(self, terms: list[Any]) -> Array:
        if self.covariance is None and len(terms) > 1:
            raise ValueError(
                "joint needs the covariance of the estimates. Pass each fit as a pair of "
                "estimates and their covariance matrix."
            )
        matrix = np.diag(self.errors**2) if self.covariance is None else self.covariance()
        return np.asarray(matrix, dtype=float)[np.ix_(*[self.places(terms)] * 2)]


def read_analysis(fit: Any) -> Analysis:
    if hasattr(fit, "params") and hasattr(fit, "bse"):
        return _of_statsmodels(fit)
    if hasattr(fit, "params_") and hasattr(fit, "standard_errors_"):
        outcome = [getattr(fit, name, None) for name in ("duration_col", "event_col")]
        found = _of_pair(fit.params_, fit.standard_errors_)
        return replace(found, covariance=lambda: fit.variance_matrix_, outcome=outcome)
    if not isinstance(fit, tuple | list | np.ndarray) or len(fit) != 2:
        raise TypeError(
            "a fit must be a statsmodels result, a fitted lifelines regression, or a pair of "
            f"estimates and standard errors; got {fit!r:.60}."
        )
    estimates, spread = fit
    terms, flat = _named(estimates, None)
    # A 1 × 1 matrix is a covariance too, unless the estimate itself has that shape.
    if np.shape(spread) != (len(flat), len(flat)) or np.shape(spread) == np.shape(estimates):
        return _of_pair(estimates, spread)
    if hasattr(estimates, "keys") and hasattr(spread, "loc") and set(spread.index) == set(terms):
        spread = spread.loc[terms, terms]
    with np.errstate(invalid="ignore"):
        found = _of_pair(estimates, np.sqrt(np.diag(np.asarray(spread, dtype=float))))
    return replace(found, covariance=lambda: spread)


def _of_statsmodels(fit: Any) -> Analysis:
    model = getattr(fit, "model", None)
    # A mixed model's variances are stored in other units, and are far from normal.
    pair = [fit.fe_params, fit.bse_fe] if hasattr(fit, "fe_params") else [fit.params, fit.bse]
    levels = list(getattr(model, "_ynames_map", {}).values())
    # The covariance lists a multinomial model's terms outcome by outcome, but an array does not.
    order = np.arange(np.size(pair[0]))
    if isinstance(pair[0], np.ndarray):
        order = order.reshape(pair[0].shape, order="F").ravel()
    elif hasattr(pair[0], "columns") and levels:
        # A multinomial model numbers its outcomes from the one after the reference.
        pair = [part.set_axis(levels[1:], axis=1) for part in pair]
    # Errors that are robust to clusters have the degrees of freedom of those.
    freedom = getattr(fit, "df_resid_inference", None) or getattr(fit, "df_resid", None)
    return replace(
        _of_pair(*pair, names=getattr(model, "exog_names", None)),
        covariance=lambda: np.asarray(fit.cov_params())[np.ix_(order, order)],
        freedom=float(freedom) if freedom and getattr(fit, "use_t", True) else np.inf,
        outcome=levels or getattr(model, "endog_names", None),
    )


def _of_pair(values: Any, spread: Any, *, names: list[Any] | None = None) -> Analysis:
    (terms, estimates), (others, errors) = _named(values, names), _named(spread, names)
    if len(estimates) != len(errors) or (errors < 0).any() or len(set(terms)) < len(terms):
        raise ValueError(
            "a fit needs one standard error, of 0 or more, for each estimate, and no term twice."
        )
    if set(others) == set(terms):
        errors = errors[[others.index(term) for term in terms]]
    elif [*range(len(terms))] not in (terms, others):
        differing = listing(set(terms) ^ set(others))
        raise ValueError(
            f"a fit's estimates and standard errors differ in the term(s) {differing}."
        )
    return Analysis(terms, estimates, errors)


def _named(values: Any, names: list[Any] | None) -> tuple[list[Any], Array]:
    if hasattr(values, "columns") and hasattr(values, "index"):
        # A multinomial model has a column of terms for each outcome.
        values = {(c, t): values.at[t, c] for c in values.columns for t in values.index}
    if hasattr(values, "keys"):
        # A lifelines model with several parameters has a term for each of them and each column.
        names = [_joined(key) for key, _ in values.items()]
        values = [value for _, value in values.items()]
    flat = np.asarray(values, dtype=float).ravel()
    return names if names is not None and len(names) == len(flat) else [*range(len(flat))], flat


def _joined(key: Any) -> Any:
    return f"{key[1]} [{key[0]}]" if isinstance(key, tuple) and len(key) == 2 else key
