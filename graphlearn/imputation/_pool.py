"""Rubin's rules: one estimate and interval from the analyses of several completed copies."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import polars as pl
from scipy.stats import f as fisher
from scipy.stats import t as student

from graphlearn.core import Array, check_number, listing, nearest
from graphlearn.imputation._analysis import Analysis, read_analysis


def pool(
    fits: Iterable[Any],
    *,
    level: float = 0.95,
    complete_df: float | None = None,
    joint: Mapping[Any, Iterable[Any]] | None = None,
) -> pl.DataFrame:
    """Combine the same analysis of each copy that ``sample`` drew.

    The variance is the mean of the copies' own, plus (1 + 1/m) times that between their m
    estimates. The degrees of freedom are Barnard and Rubin's.

    Parameters
    ----------
    fits : list
        Two or more statsmodels results, fitted lifelines regressions, or pairs of estimates and
        their standard errors or covariance matrix. A pair's terms are named by its index, or else
        by position. Of a mixed model, the fixed effects are pooled. Pool a ratio, such as an odds
        ratio, as its log.
    level : float
        That of the intervals.
    complete_df : float, optional
        The degrees of freedom that the analysis would have without gaps. By default they are those
        of a fit that uses Student's t, and infinite for any other.
    joint : dict of name to list of terms, optional
        Each adds a row with the D1 test that all those terms are 0, such as the levels of a label.

    Returns
    -------
    polars.DataFrame
        ``term``, ``estimate``, ``standard_error``, ``low``, ``high``, the ``p_value`` against 0,
        ``missing_information``, which is Rubin's fraction of what is unknown because of the gaps,
        and ``df``. A joint test has no estimate. Its F is in a further column ``statistic``, and
        is referred to as many degrees of freedom as it has terms, and ``df``.

    Examples
    --------
    >>> import graphlearn as gl
    >>> pooled = gl.pool([([1.9], [0.5]), ([2.0], [0.5]), ([2.1], [0.5])])
    >>> [round(value, 2) for value in pooled.row(0)[1:5]]
    [2.0, 0.51, 0.99, 3.01]
    """
    check_number("level", level, above=0, below=1)
    if complete_df != np.inf:
        check_number("complete_df", complete_df, above=0, also=[None])
    if not isinstance(joint, Mapping | None):
        raise TypeError(f"joint must be a dict such as {{'arm': [terms]}}; got {joint!r}.")
    analyses = list(map(read_analysis, fits)) if isinstance(fits, Iterable) else []
    _check_alike(analyses)
    terms, m = analyses[0].terms, len(analyses)
    complete = complete_df or min(analysis.freedom for analysis in analyses)
    estimates = np.array([each.estimates[each.places(terms)] for each in analyses])
    errors = np.array([each.errors[each.places(terms)] for each in analyses])
    estimate, between = estimates.mean(axis=0), (1 + 1 / m) * estimates.var(axis=0, ddof=1)
    total = np.square(errors).mean(axis=0) + between
    with np.errstate(divide="ignore", invalid="ignore"):
        share = np.where(total == 0, 0.0, between / total)
        freedom = _barnard_rubin((m - 1) / np.square(share), share, complete)
        half = student.ppf((1 + level) / 2, freedom) * np.sqrt(total)
        p_value = 2 * student.sf(np.abs(estimate) / np.sqrt(total), freedom)
    pooled = pl.DataFrame(
        {
            "term": pl.Series(terms, strict=False),
            "estimate": estimate,
            "standard_error": np.sqrt(total),
            "low": estimate - half,
            "high": estimate + half,
            "p_value": p_value,
            "missing_information": _missing_information(share, freedom),
            "df": freedom,
        }
    )
    tests = [_joint_test(analyses, name, some, complete) for name, some in (joint or {}).items()]
    return pl.concat([pooled, *map(pl.DataFrame, tests)], how="diagonal_relaxed")


def _check_alike(analyses: list[Analysis]) -> None:
    if len(analyses) < 2:
        raise ValueError("fits must list the analyses of two or more copies, as from sample(X).")
    first = analyses[0]
    for number, each in enumerate(analyses):
        if None not in (each.outcome, first.outcome) and each.outcome != first.outcome:
            raise ValueError(
                f"fits 0 and {number} model different outcomes: {first.outcome!r} and "
                f"{each.outcome!r}. Give every copy the same outcome, with its levels in one order."
            )
        if differing := set(each.terms) ^ set(first.terms):
            raise ValueError(
                f"fits 0 and {number} differ in the term(s) {listing(differing)}. Fit the same "
                "model to every copy; if a rare level comes and goes, merge it with another."
            )
        if len(faulty := np.flatnonzero(~np.isfinite([each.estimates, each.errors]).all(axis=0))):
            raise ValueError(
                f"fit {number} has no finite estimate or standard error (NaN or inf) for "
                f"{listing(each.terms[place] for place in faulty)}. Check that it converged, that "
                "the copy has no gap left, and that no term repeats or is separated by others."
            )


def _barnard_rubin(large: Any, share: Any, complete: float) -> Array:
    """The ``large``-sample degrees of freedom, combined with those of the observed data."""
    observed = (1 - share) * complete / (1 + 2 / (complete + 1))
    return np.asarray(1 / (1 / large + (np.isfinite(complete) and 1 / observed)))


def _missing_information(share: Any, freedom: Any) -> Any:
    return share + (1 - share) * 2 / (freedom + 3)


def _joint_test(
    analyses: list[Analysis], name: Any, listed: Iterable[Any], complete: float
) -> dict[str, Any]:
    """Li, Raghunathan and Rubin's D1, which takes the gaps to hide a like share of each term."""
    known, m = analyses[0].terms, len(analyses)
    terms = list(listed) if np.iterable(listed) and not isinstance(listed, str) else [listed]
    for term in (term for term in terms if term not in known):
        raise ValueError(
            f"joint[{name!r}] names {term!r}, which is no term. {nearest(term, known)}"
        )
    if not terms or len(set(terms)) < len(terms) or name in known:
        raise ValueError(
            f"joint[{name!r}] must list terms, each once, under a name that no term has."
        )
    estimates = np.array([each.estimates[each.places(terms)] for each in analyses])
    within = np.mean([each.covariance_of(terms) for each in analyses], axis=0)
    scale = np.sqrt(within.diagonal())
    if not scale.all() or np.linalg.eigvalsh(within / np.outer(scale, scale))[0] < 1e-10:
        raise ValueError(f"some terms of joint[{name!r}] follow from the others. Leave those out.")
    mean, count = estimates.mean(axis=0), len(terms)
    between = np.atleast_2d(np.cov(estimates.T))
    ratio = (1 + 1 / m) * np.trace(np.linalg.solve(within, between)) / count
    statistic = mean @ np.linalg.solve(within, mean) / (count * (1 + ratio))
    with np.errstate(divide="ignore", over="ignore"):
        freedom = _joint_freedom(ratio, count, m, complete)
    return {
        "term": str(name),
        "p_value": fisher.sf(statistic, count, min(freedom, 1e12)),
        "missing_information": _missing_information(ratio / (1 + ratio), freedom),
        "df": freedom,
        "statistic": statistic,
    }


def _joint_freedom(ratio: np.float64, count: int, m: int, complete: float) -> float:
    """Reiter's degrees of freedom; or, where those are not defined, Barnard and Rubin's."""
    t, share = count * (m - 1), ratio / (1 + ratio)
    if t <= 4:
        return float(_barnard_rubin(t * (1 + 1 / count) / share**2 / 2, share, complete))
    a, adjusted = ratio * t / (t - 2), complete / (1 + 2 / (complete + 1))
    c1, c2 = adjusted - 2 * (1 + a), adjusted - 4 * (1 + a)
    if not 0 < c2 < np.inf:
        return float(_barnard_rubin(4 + (t - 4) * (1 + 1 / a) ** 2, share, complete))
    series = c1 / (1 + a) ** 2 + (8 * c1 / c2 + 4) / (1 + a) + 4 / c1 + 16 * c1 / c2**2 + 8 / c2
    return float(4 + c2 / (1 + a**2 * series / (t - 4)))
