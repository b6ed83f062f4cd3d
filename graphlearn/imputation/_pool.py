"""Rubin's rules: one estimate and interval from the analyses of several completed copies."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import polars as pl
from scipy.stats import t as student

from graphlearn.core import Array, check_number, listing


def pool(fits: Iterable[Any], *, level: float = 0.95) -> pl.DataFrame:
    """Combine the same analysis of each copy that ``sample`` drew.

    The variance is the mean of the copies' own, plus (1 + 1/m) times that between their m
    estimates. The degrees of freedom are Barnard and Rubin's.

    Parameters
    ----------
    fits : list
        Two or more statsmodels results, or pairs of estimates and standard errors. A pair's terms
        are named by its index, or else by position, and its sample counts as large. Of a mixed
        model, the fixed effects are pooled. Pool a ratio, such as an odds ratio, as its log.
    level : float
        That of the intervals.

    Returns
    -------
    polars.DataFrame
        ``term``, ``estimate``, ``standard_error``, ``low``, ``high``, the ``p_value`` against 0,
        and ``missing_information``: Rubin's fraction of what is unknown because of the gaps.

    Examples
    --------
    >>> import graphlearn as gl
    >>> pooled = gl.pool([([1.9], [0.5]), ([2.0], [0.5]), ([2.1], [0.5])])
    >>> [round(value, 2) for value in pooled.row(0)[1:5]]
    [2.0, 0.51, 0.99, 3.01]
    """
    check_number("level", level, above=0, below=1)
    read = list(map(_read, fits)) if isinstance(fits, Iterable) else []
    if (m := len(read)) < 2:
        raise ValueError("fits must list the analyses of two or more copies, as from sample(X).")
    terms = list(read[0][0])
    for number, (found, _) in enumerate(read):
        if differing := found.keys() ^ set(terms):
            raise ValueError(
                f"fits 0 and {number} differ in the term(s) {listing(differing)}. Fit the same "
                "model to every copy; if a rare level comes and goes, merge it with another."
            )
    estimates, errors = np.array([[found[term] for term in terms] for found, _ in read]).T
    estimate, complete = estimates.mean(axis=1), min(freedom for _, freedom in read)
    between = (1 + 1 / m) * estimates.var(axis=1, ddof=1)
    total = np.square(errors).mean(axis=1) + between
    with np.errstate(divide="ignore", invalid="ignore"):
        share = np.where(total == 0, 0.0, between / total)
        observed = (1 - share) * complete / (1 + 2 / (complete + 1))
        freedom = 1 / (np.square(share) / (m - 1) + (np.isfinite(complete) and 1 / observed))
        half = student.ppf((1 + level) / 2, freedom) * np.sqrt(total)
        p_value = 2 * student.sf(np.abs(estimate) / np.sqrt(total), freedom)
    return pl.DataFrame(
        {
            "term": pl.Series(terms, strict=False),
            "estimate": estimate,
            "standard_error": np.sqrt(total),
            "low": estimate - half,
            "high": estimate + half,
            "p_value": p_value,
            "missing_information": share + (1 - share) * 2 / (freedom + 3),
        }
    )


def _read(fit: Any) -> tuple[dict[Any, tuple[float, float]], float]:
    """Each term's estimate and standard error, and the complete-data degrees of freedom."""
    names, freedom = None, np.inf
    if hasattr(fit, "params") and hasattr(fit, "bse"):
        model = getattr(fit, "model", None)
        names = getattr(model, "exog_names", None)
        # Errors that are robust to clusters have the degrees of freedom of those.
        freedom = (
            getattr(fit, "df_resid_inference", None) or getattr(fit, "df_resid", None) or np.inf
        )
        # A mixed model's variances are stored in other units, and are far from normal.
        fit = (fit.fe_params, fit.bse_fe) if hasattr(fit, "fe_params") else (fit.params, fit.bse)
        if hasattr(fit[0], "columns") and (outcomes := getattr(model, "_ynames_map", None)):
            # A multinomial model numbers its outcomes from the one after the reference.
            fit = [part.set_axis([*outcomes.values()][1:], axis=1) for part in fit]
    elif not isinstance(fit, tuple | list | np.ndarray) or len(fit) != 2:
        raise TypeError(
            "a fit must be a statsmodels result, or a pair of estimates and standard errors; "
            f"got {fit!r:.60}."
        )
    (terms, estimates), (others, errors) = (_named(part, names) for part in fit)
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
    return dict(zip(terms, zip(estimates, errors, strict=True), strict=True)), freedom


def _named(values: Any, names: list[Any] | None) -> tuple[list[Any], Array]:
    if hasattr(values, "columns") and hasattr(values, "index"):
        # A multinomial model has a column of terms for each outcome.
        values = {f"{t} [{c}]": values.at[t, c] for c in values.columns for t in values.index}
    if hasattr(values, "keys"):
        names, values = list(values.keys()), [value for _, value in values.items()]
    flat = np.asarray(values, dtype=float).ravel()
    return names if names is not None and len(names) == len(flat) else [*range(len(flat))], flat
