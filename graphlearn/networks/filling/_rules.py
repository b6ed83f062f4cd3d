"""The user's rules for filling: which cells may be filled, and between which bounds."""

from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from graphlearn.core import Array, nearest
from graphlearn.networks.encoding import Schema
from graphlearn.records import (
    Column,
    Fills,
    Table,
    as_column,
    is_dask,
    is_date,
    is_time,
)
from graphlearn.relations import ObjectClass

# A bound that leaves less than this share of the training range points beyond that range, as a
# detection limit does, which the smallest measured value may undercut by a little.
_SLIVER = 0.02
_NO_BOUNDS = (-np.inf, np.inf)


@dataclass(frozen=True)
class Rules:
    """``where``, ``lower`` and ``upper``, checked against a network and ``n`` records.

    Attributes
    ----------
    schema : Schema
    n : int
    where : dict
        From a column to the mask ``(n,)`` of the rows that may be filled.
    bounds : dict
        From a column to its lower and upper bounds, which are inclusive, and infinite where there
        is none. Each is ``(n,)``, or ``(n, d)`` for a column of vectors. Times count in days.
    """

    schema: Schema
    n: int
    where: dict[Hashable, Array]
    bounds: dict[Hashable, tuple[Array, Array]]

    @classmethod
    def read(
        cls,
        schema: Schema,
        X: Any,
        table: Table,
        where: Any = None,
        lower: Any = None,
        upper: Any = None,
    ) -> "Rules":
        """The rules for ``X``, which ``table`` holds."""
        rules = cls(schema, len(table), {}, {})
        for name, given in rule_entries("where", where, schema, X):
            rules.where[name] = read_mask(f"where[{name!r}]", given, len(table))
        for side, (option, entries) in enumerate([("lower", lower), ("upper", upper)]):
            for name, given in rule_entries(option, entries, schema, X):
                source = schema.encoders[rules._place(name)[0]].source
                given = _without(_NO_BOUNDS[side], given)
                bound = _bound(f"{option}[{name!r}]", given, source, name, len(table))
                both = [*rules.bounds.get(name, (np.full(bound.shape, e) for e in _NO_BOUNDS))]
                both[side] = np.where(np.isnan(bound), _NO_BOUNDS[side], bound)
                rules.bounds[name] = both[0], both[1]
        for name in rules.bounds:
            rules._check_room(name, table)
        return rules

    def _place(self, name: Hashable) -> tuple[int, int | slice]:
        """The class that fills a column, and the column's coordinates in it."""
        sources = [encoder.source for encoder in self.schema.encoders]
        index = next(at for at, source in enumerate(sources) if name in source.columns)
        source = sources[index]
        return index, slice(None) if _holds_vectors(source) else source.columns.index(name)

    def dtype(self, name: Hashable) -> str:
        """The type that a column had in training."""
        source = self.schema.encoders[self._place(name)[0]].source
        return source.dtypes[source.columns.index(name)]

    def _check_room(self, name: Hashable, table: Table) -> None:
        low, high = self.bounds[name]
        faults = {"lower is above upper": low > high}
        if self.dtype(name) in ("int", "date"):
            faults["no whole number or day lies between them"] = np.ceil(low) > np.floor(high)
        for why, faulty in faults.items():
            if faulty.any():
                raise ValueError(
                    f"no value of column {name!r} meets its bounds in row "
                    f"{table.rows[np.argwhere(faulty)[0, 0]]}: {why}. Correct them, or use NaN "
                    "for no bound."
                )

    def take(self, rows: Array | slice) -> "Rules":
        """The rules of some of the records."""
        return replace(
            self,
            n=len(np.arange(self.n)[rows]),
            where={name: mask[rows] for name, mask in self.where.items()},
            bounds={name: (low[rows], high[rows]) for name, (low, high) in self.bounds.items()},
        )

    def allowed(self, fills: Fills) -> Fills:
        """The fills without those that ``where`` forbids."""
        kept = {name: self.where[name][fills[name][0]] for name in self.where if name in fills}
        return {
            name: (rows[kept[name]], values[kept[name]]) if name in kept else (rows, values)
            for name, (rows, values) in fills.items()
        }

    def seen(self, name: Hashable) -> tuple[Array, Array, Array]:
        """The training range of a column of numbers or vectors, and whether it was all whole."""
        index, at = self._place(name)
        domain = self.schema.domains[index]
        return domain.low[at], domain.high[at], domain.whole[at]

    def is_positive(self, name: Hashable) -> Array:
        """Whether a column was never negative. The zero of a date means nothing."""
        return np.asarray((self.seen(name)[0] >= 0) & (not is_date(self.dtype(name))))

    def informative_bounds(self, name: Hashable) -> tuple[Array, Array]:
        """The bounds that cut into the training range, with the others made infinite.

        A whole number stands for all that rounds to it, so its bounds are half a unit wider.
        """
        (least, most, whole), (low, high) = self.seen(name), self.widest(name)
        low, high = np.where(low > least, low, -np.inf), np.where(high < most, high, np.inf)
        first, last = np.ceil(low), np.floor(high)
        whole = whole & (first <= last)
        return np.where(whole, first - 0.5, low), np.where(whole, last + 0.5, high)

    def widest(self, name: Hashable) -> tuple[Array, Array]:
        """Each row's bounds, and zero below a column that was never negative, if they allow it."""
        least = self.seen(name)[0]
        low, high = self.bounds.get(
            name, [np.full((self.n, *least.shape), end) for end in _NO_BOUNDS]
        )
        return np.where(self.is_positive(name) & (high >= 0), low.clip(min=0), low), high

    def limits(self, name: Hashable) -> tuple[Array, Array]:
        """The range of each row's fill: the training range, cut by the bounds.

        Where those leave next to nothing of it, it is the `widest`, which may have an open end.
        """
        (least, most, whole), (floor, ceiling) = self.seen(name), self.widest(name)
        low, high = np.fmax(floor, least), np.fmin(ceiling, most)
        beyond = (high < low) | (high - low + whole < _SLIVER * (most - least))
        return (
            np.where(beyond & (ceiling < most), floor, low),
            np.where(beyond & (floor > least), ceiling, high),
        )

    def valid(self, name: Hashable, rows: Array, values: Array, *, wide: bool = False) -> Array:
        """Some rows' numbers within their `limits` or `widest`; whole if all were and one fits."""
        low, high = (end[rows] for end in (self.widest if wide else self.limits)(name))
        first, last = np.ceil(low), np.floor(high)
        whole = self.seen(name)[2] & (first <= last)
        return np.where(whole, np.round(values).clip(first, last), np.clip(values, low, high))


def check_rules_for(X: Any, **rules: Any) -> None:
    """Refuse a rule by rows for a Dask frame, whose partitions are filled one at a time."""
    for option, entries in rules.items():
        for name, given in entries.items() if is_dask(X) and isinstance(entries, Mapping) else ():
            if not _is_single(given):
                raise ValueError(
                    f"{option}[{name!r}] has a value for each row, which needs X in memory. Pass "
                    "X.compute(), or give one value for all rows."
                )


def _holds_vectors(source: ObjectClass) -> bool:
    return bool(source.width) and not source.stacked and source.dtypes[0] in ("vector", "object")


def _is_single(given: Any) -> bool:
    return isinstance(given, str) or not hasattr(given, "__len__") or not getattr(given, "ndim", 1)


def rule_entries(option: str, rule: Any, schema: Schema, X: Any) -> Iterator[tuple[Hashable, Any]]:
    """The columns that a rule names, each with what was given for it."""
    if rule is not None and not isinstance(rule, Mapping):
        raise TypeError(
            f"{option} must be a dict, such as {{{schema.columns[0]!r}: ...}}, from a column to "
            f"its rule; got {type(rule).__name__}."
        )
    for name, given in (rule or {}).items():
        if name not in schema.columns:
            advice = "It is a class: name its columns." if name in schema.names else ""
            raise ValueError(
                f"{option} names {name!r}, which is not one of the network's columns. "
                + (advice or nearest(name, schema.columns))
            )
        check_index(f"{option}[{name!r}]", getattr(X, "index", None), getattr(given, "index", None))
        yield name, given


def check_index(label: str, ours: Any, theirs: Any) -> None:
    """Rows go by position, which a pandas user may not expect."""
    indexed = hasattr(ours, "equals") and hasattr(theirs, "equals")
    if indexed and len(ours) == len(theirs) and not ours.equals(theirs) and theirs.isin(ours).all():
        raise ValueError(
            f"{label} has the index of X in another order. Pass it with .reindex(X.index) to "
            "match rows by index, or with .to_numpy() to match them by position."
        )


def read_by_row(label: str, given: Any, n: int) -> Column:
    """One value or a value for each record, as a column of one row or of ``n``."""
    if _is_single(given):
        numpy = isinstance(given, np.ndarray | np.generic)
        return as_column(given.reshape(1) if numpy else [given], label)
    column = as_column(given, label)
    if len(column) != n and not (column.is_vectors and len(column) == 1):
        raise ValueError(
            f"{label} has {len(column)} values, but X has {n} rows. Give one for each row, or a "
            "single value for all."
        )
    return column


def read_mask(label: str, given: Any, n: int) -> Array:
    """A condition that is itself missing does not hold."""
    column = read_by_row(label, given, n)
    if column.dtype != "bool" and column.observed.any():
        raise ValueError(
            f"{label} must hold True or False for each row, such as X['smoker'] == 'yes', but it "
            f"has {column.cells()[column.observed][0]!r}."
        )
    return np.broadcast_to(column.index_in([True]) == 0, n)


def _without(end: float, given: Any) -> Any:
    """Bounds with NaN for the infinity that binds nothing, since a column takes no infinity."""
    try:
        values = np.asarray(given, dtype=float)
    except (TypeError, ValueError):
        return given
    return np.where(values == end, np.nan, values) if (values == end).any() else given


def _family(dtype: str) -> str:
    if is_time(dtype):
        return "dates" if is_date(dtype) else {"time": "times of day"}.get(dtype, "durations")
    return "numbers" if dtype in ("int", "float", "vector") else dtype


def _bound(label: str, given: Any, source: ObjectClass, name: Hashable, n: int) -> Array:
    """One side of a column's bounds, NaN for none."""
    if source.kind not in ("number", "vector"):
        advice = " Declare it with kind='number', if it is one." if source.kind == "label" else ""
        raise ValueError(
            f"{label} bounds a column of kind {source.kind!r}, but only numbers, times and "
            f"vectors take bounds.{advice}"
        )
    if not source.seen:
        raise ValueError(f"{label} bounds a column that was wholly missing in training.")
    vectors = _holds_vectors(source)
    shape = (n, source.width) if vectors else (n,)
    column = read_by_row(label, given, n)
    if not column.observed.any():
        return np.full(shape, np.nan)
    # A text might be in another unit than the column.
    column = column if column.dtype == "text" else column.quantified()
    if vectors and column.dtype == "object":
        column = source.accept(column)
    family = "numbers" if vectors else _family(source.dtypes[source.columns.index(name)])
    if _family(column.dtype) != family:
        raise ValueError(
            f"{label} must hold {family}, as its column does, but it has "
            f"{column.cells()[column.observed][0]!r}."
        )
    if column.is_vectors and column.values.shape[1:] != shape[1:]:
        raise ValueError(f"{label} must have the shape {shape}; got {column.values.shape}.")
    return np.broadcast_to(column.values.T, shape[::-1]).T
