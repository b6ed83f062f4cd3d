"""The cells that ``inspect`` points out: far numbers, placeholders and misspelled levels."""

import difflib
import shlex
from collections import Counter

import numpy as np
import polars as pl

from graphlearn.core import Array
from graphlearn.io.tables import spell

_PLACEHOLDERS = [-9999, -999, -99, 999, 9999, 99999]
# A number is doubtful this many times the width of the central 90% away from it, unless a tail
# leads up to it, as with rainfall or costs.
_FAR = 10


def _end_of_tail(distances: Array, least: float) -> float:
    """The last of the distances from ``least`` on before one that is over twice as far."""
    tail = np.sort(np.append(distances[distances > least], distances[distances <= least].max()))
    breaks = np.flatnonzero(tail[1:] > 2 * tail[:-1])
    return float(max(least, tail[breaks[0] if len(breaks) else -1]))


def _doubtful_numbers(name: str, column: pl.Series, lines: pl.Series) -> str | None:
    values = column.cast(pl.Float64).to_numpy()
    ordinary = values[~np.isnan(values) & ~np.isin(values, _PLACEHOLDERS)]
    if len(ordinary) < 10:
        return None
    low, high = np.quantile(ordinary, [0.05, 0.95], method="nearest")
    beyond = np.fmax(low - values, values - high)
    is_placeholder = np.isin(values, _PLACEHOLDERS)
    reach = _end_of_tail(beyond[~is_placeholder], _FAR * (high - low))
    far = np.flatnonzero(beyond > np.where(is_placeholder, high - low, reach))
    if high == low or not len(far):
        return None
    far = far[np.argsort(-beyond[far], kind="stable")]
    cell, more = spell(column.gather(far[:1]))[0], f" (and {len(far) - 1} more)" * (len(far) > 1)
    advice = f"; if it means missing, use --missing {shlex.quote(f'{name}={cell}')}"
    return f"row {lines[int(far[0])]} has {cell}{more}, far from the rest" + advice * (
        values[far[0]] in _PLACEHOLDERS
    )


def _doubtful_levels(column: pl.Series, lines: pl.Series) -> str | None:
    counts = Counter(column.drop_nulls())
    common = [level for level, n in counts.most_common(100) if n >= 10]
    for level in [level for level, n in counts.items() if n == 1][:200]:
        for meant in difflib.get_close_matches(level, common, n=1, cutoff=0.8):
            if (
                len(level) > 3
                and abs(len(level) - len(meant)) < 2
                and not any(map(str.isdigit, level))
            ):
                return f"row {lines.filter(column == level)[0]} has {level!r}, much like {meant!r}"
    return None


def doubt_of(name: str, column: pl.Series, kind: str, lines: pl.Series) -> str | None:
    if kind not in ("label", "number"):
        return None
    if column.drop_nulls().n_unique() == 1 and len(column) > 1:
        return "only one value"
    if column.dtype.is_numeric():
        return _doubtful_numbers(name, column, lines)
    return _doubtful_levels(column, lines) if column.dtype == pl.String else None
