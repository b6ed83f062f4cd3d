"""A class of objects: where its objects are in the records, and what they must be."""

import numbers
from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from sklearn.base import clone

from graphlearn.core import Array, Remedy, as_flag, stored
from graphlearn.kernels import Categorical, Jaccard, Kernel, Molecule, Numeric, Ordinal
from graphlearn.kernels.protocol import (
    Notation,
    UnsuitableObject,
    UnsuitableObjects,
    implied_kind,
    order_of,
    parts_of,
    respelled,
    screen,
    set_notation,
    takes_tokens,
)
from graphlearn.records import (
    Column,
    Table,
    as_column,
    checked_finite,
    is_missing,
    is_time,
    object_array,
    quantity_of,
    sorted_levels,
)
from graphlearn.relations._graph import Node
from graphlearn.relations._ids import are_times
from graphlearn.relations.classes._inference import are_built_sets, infer_kernel
from graphlearn.relations.classes._text import (
    as_digits,
    as_learned,
    as_meant,
    is_blank,
    without_blanks,
)

# The tokens of a sequence that can be built. Each place has its own outputs.
MAX_TOKENS = 10_000


@stored("class", holds="dtypes")
@dataclass
class ObjectClass:
    """A node with everything decided.

    Attributes
    ----------
    name, columns, kernel, kind
        As on the node.
    stacked : bool
        Whether its columns are put together as one vector.
    dtypes : (columns,)
        Their types in training.
    width : int
        The length of its vectors, or 0 if its objects are not read as vectors.
    seen : bool
        False if it had no object in training; it then reads as missing.
    dummies : dict
        The levels of any label column inside a vector.
    separator, gap
        A set's or a sequence's. Its cells stay as the user spelled them, and its kernel is told
        how to read them.
    units : dict or None
        The unit of each column whose numbers showed one in training; None if that is not known.
    survival : bool
        Whether the vector is a follow-up time and its event, as ``kind="survival"`` declares.
    """

    name: Hashable
    columns: tuple[Hashable, ...]
    stacked: bool
    kernel: Kernel
    kind: str
    dtypes: tuple[str, ...]
    width: int = 0
    seen: bool = True
    dummies: dict[Hashable, Array] = field(default_factory=dict)
    separator: str | None = None
    gap: Hashable = None
    units: dict[Hashable, str] | None = field(default_factory=dict)
    survival: bool = False

    def __post_init__(self) -> None:
        if self.kind == "sequence":
            set_notation(self.kernel, self.notation)

    @property
    def notation(self) -> Notation:
        """How a sequence's cells are read as tokens."""
        return Notation(self.separator, self.gap)

    @property
    def order(self) -> list[Any] | None:
        """An ordered label's levels, in the order in which to show them to a person."""
        return order_of(self.kernel)

    @property
    def known_levels(self) -> Array | None:
        """The levels that a fitted kernel for labels knows; any other counts as missing."""
        labels = self.seen and isinstance(self.kernel, Categorical | Ordinal)
        return getattr(self.kernel, "levels_", None) if labels else None

    def read(self, table: Table) -> Column:
        """The class's objects in some records, checked against its kernel."""
        if not self.seen:
            return Column.empty(self.name, table.rows)
        if self.stacked:
            return self.accept(_stack(self.name, self.given(table), self.dummies))
        return self.accept(table[self.columns[0]])

    def given(self, table: Table) -> list[Column]:
        """Its columns with any text read as in training, but not yet checked against the kernel."""
        return [self._as_learned(table[name], at) for at, name in enumerate(self.columns)]

    def has_gaps(self, table: Table) -> Array:
        """A mask of the records whose sequence has a gap. Other kinds have none."""
        if self.kind != "sequence":
            return np.zeros(len(table), dtype=bool)
        cells, codes = self.read(table).distinct()
        return np.array([*(None in self.notation.tokens(cell) for cell in cells), False])[codes]

    def accept(self, column: Column) -> Column:
        """A column of such objects, from records or a list of candidates, in the kernel's form."""
        numeric = self.kind == "number" or implied_kind(self.kernel) == "numeric"
        column = column if self.stacked else self._as_learned(column, 0)
        column = column.quantified() if numeric else column
        self._check_type(column)
        if self.width:
            column = _as_vectors(column, self.width)
        elif numeric:
            column = _as_numbers(column)
        elif column.is_vectors and (self.kind == "sequence" or takes_tokens(self.kernel)):
            column = _as_lists(column)
        if self.kind == "sequence":
            self._check_sequences(column)
        if column.codes is None and implied_kind(self.kernel) != "object":
            return column
        objects, codes = column.distinct()
        try:
            unusable = screen(self.kernel, objects)
        except UnsuitableObject as fault:
            expected = f"must hold {fault.expected} for its kernel"
            positions, remedy = [fault.position], fault.remedy
            if isinstance(fault, UnsuitableObjects):
                positions, remedy = fault.positions, fault.remedy_in(column.name)
            raise column.complaint(np.isin(codes, positions), expected, remedy) from None
        if (spelled := respelled(self.kernel, objects)) is not None:
            cells = object_array([*spelled, None])[codes]
            column = replace(as_column(cells, column.name), rows=column.rows)
        return column if unusable is None else column.without(np.append(unusable, False)[codes])

    def _as_learned(self, column: Column, at: int) -> Column:
        name, dtype = self.columns[at], self.dtypes[at]
        levels = self.dummies.get(name, getattr(self.kernel, "levels_", np.zeros(0)))
        if dtype == "category" and len(levels) and isinstance(levels[-1], numbers.Real):
            dtype = "bool" if isinstance(levels[-1], bool) else "float"
        if dtype == "text" and column.dtype in ("int", "float") and len(levels):
            return as_digits(column, levels)
        column = as_learned(column, dtype, (self.units or {}).get(name, ""))
        named = self.kind == "label" or name in self.dummies or isinstance(self.kernel, Molecule)
        # An empty text is missing, unless the model has it as a level, as a category may.
        return without_blanks(column) if named and not any(map(is_blank, levels[:1])) else column

    def _check_sequences(self, column: Column) -> None:
        cells, codes = column.distinct()
        try:
            self.notation.screen(cells)
        except UnsuitableObjects as fault:
            faulty = np.isin(codes, fault.positions)
            raise column.complaint(faulty, f"must hold {fault.expected}", fault.remedy) from None
        for place, cell in enumerate(cells):
            if len(cell) > MAX_TOKENS and len(self.notation.tokens(cell)) > MAX_TOKENS:
                raise column.complaint(
                    codes == place,
                    f"holds sequences to be built, whose limit is {MAX_TOKENS:,} tokens",
                    "Cut them into several columns, or do not declare them as sequences.",
                )

    def _check_type(self, column: Column) -> None:
        """Text where there were numbers, or the reverse, would be misread as unseen levels."""
        if self.width:
            return
        families = [_family(self.dtypes[0]), _family(column.dtype)]
        comparable = {"numbers", "dates", "times of day", "text"}.issuperset(families)
        comparable |= set(families) == {"text", "bool"}
        if comparable and families[0] != families[1] and column.observed.any():
            remedy = "Convert the column to the type that it had in training."
            raise column.complaint(column.observed, f"held {families[0]} in training", remedy)


def _family(dtype: str) -> str:
    named = {"int": "numbers", "float": "numbers", "time": "times of day"}
    return named.get(dtype, "dates" if is_time(dtype) else dtype)


def resolve_class(node: Node, table: Table, *, mixed: bool = False) -> ObjectClass:
    """Decide what a node leaves open, from a sample. Its kernel is a copy, not yet fitted.

    With ``mixed``, a vector may take in label columns as dummies.
    """
    if node.kind == "survival":
        return replace(resolve_class(replace(node, kind="vector"), table), survival=True)
    parts = [table[name] for name in node.columns]
    if len(parts) > 1 or (node.kind is None and node.kernel is None):
        parts = [as_meant(part, table) for part in parts]
    stacked = node.stacked and (len(parts) > 1 or parts[0].is_numbers)
    dummies = {
        part.name: sorted_levels(without_blanks(part).distinct()[0])
        for part in parts
        if stacked and mixed and part.dtype in ("text", "category", "long") and not _are_times(part)
    }
    column = _stack(node.name, parts, dummies) if stacked else parts[0]
    kernel = infer_kernel(column, node.kind) if node.kernel is None else clone(node.kernel)
    implied = implied_kind(kernel)
    if node.kind == "sequence" and (stacked or implied in ("numeric", "label")):
        raise ValueError(
            f"class {node.name!r} is a sequence, which needs one column of strings or lists, and "
            "a kernel for those, such as Positional."
        )
    if node.separator is not None:
        _share_separator(node, kernel)
    width = 0
    if node.kind == "vector" or implied == "numeric" or (implied is None and node.kind is None):
        width = _vector_length(column, strict=implied is not None or node.kind is not None)
    if node.kind == "vector":
        width = max(width, 1)
    if node.kind is not None:
        kind = node.kind
    elif isinstance(kernel, Jaccard) and are_built_sets(column):
        kind = "set"
    elif implied in ("label", "object"):
        kind = implied
    elif width:
        kind = "vector"
    else:
        kind = "number" if implied == "numeric" or column.is_numbers else "object"
    if kind in ("label", "number") and (column.is_vectors or (width > 1 and node.kind)):
        raise ValueError(
            f"class {node.name!r} holds vectors, which cannot be a {kind}. Declare no kind or "
            "kernel for it, or give it a column of single values."
        )
    if width > 1 and any(isinstance(part, Numeric) for part in parts_of(kernel)):
        raise ValueError(
            f"class {node.name!r} holds vectors, but Numeric is for single numbers. "
            + Remedy("Declare kernels.RBF() or kernels.Linear().", "Declare RBF or Linear.")
        )
    if stacked or kind == "number" or implied == "numeric":
        parts = [part if part.name in dummies else part.quantified() for part in parts]
    dtypes = tuple(part.dtype for part in parts)
    units = {part.name: part.unit for part in parts if part.unit}
    resolved = ObjectClass(
        node.name, node.columns, stacked, kernel, kind, dtypes, width, True, dummies,
        node.separator, node.gap, units,
    )  # fmt: skip
    resolved.seen = bool(resolved.accept(column).observed.any())
    return resolved


def _are_times(column: Column) -> bool:
    return column.dtype != "text" and are_times(column)


def _share_separator(node: Node, kernel: Kernel) -> None:
    for part in parts_of(kernel):
        if isinstance(part, Jaccard):
            if part.separator not in (None, node.separator):
                raise ValueError(
                    f"class {node.name!r} has the separator {node.separator!r}, but its kernel "
                    f"has {part.separator!r}. Give just one."
                )
            part.separator = node.separator


def _as_lists(column: Column) -> Column:
    """The rows of a numeric array as lists of tokens."""
    vectors, codes = column.distinct()
    lists = ([int(x) if x.is_integer() else x for x in vector] for vector in vectors.tolist())
    return Column(column.name, "object", object_array(lists), codes, column.rows)


def _is_sequence(cell: Any) -> bool:
    return isinstance(cell, list | tuple | np.ndarray)


def _vector_length(column: Column, *, strict: bool) -> int:
    """The length of a column's vectors: the first one's if ``strict``, else 0 unless all agree."""
    if column.codes is None:
        return column.values.shape[1] if column.is_vectors else 0
    cells = column.objects()
    if not len(cells) or not _is_sequence(cells[0]):
        return 0
    if strict:
        return max(1, np.size(np.asarray(cells[0], dtype=object)))
    flat = all(
        _is_sequence(cell) and len(cell) == len(cells[0]) and _is_flat_numbers(cell)
        for cell in cells
    )
    return len(cells[0]) if flat else 0


def _is_flat_numbers(cell: Any) -> bool:
    if isinstance(cell, np.ndarray):
        return cell.ndim == 1 and cell.dtype.kind in "fiu"
    return all(isinstance(item, numbers.Real) for item in cell)


def _as_numbers(column: Column, remedy: str = "") -> Column:
    def refusal(faulty: Array, expected: str) -> ValueError:
        usual = (
            "Correct such cells, or "
            + column.way_to_hide(faulty)
            + ". If the column holds no numbers, declare no kind or kernel for it."
        )
        return column.complaint(faulty, expected, remedy or usual)

    if (column := column.quantified()).is_numbers:
        return column
    if column.is_vectors:
        if column.values.shape[1] == 1:
            return replace(column, dtype="float", values=column.values[:, 0])
        raise refusal(column.observed, "must hold single numbers")
    objects, codes = column.distinct()
    numeric = np.array([isinstance(cell, numbers.Real) for cell in objects], dtype=bool)
    if not numeric.all():
        strays = np.array([quantity_of(cell) is None for cell in objects])
        faulty = np.append(strays if strays.any() else ~numeric, False)[codes]
        raise refusal(faulty, "must hold numbers")
    values = np.append(objects.astype(float), np.nan)[codes]
    return checked_finite(Column(column.name, "float", values, None, column.rows))


def _as_vectors(column: Column, width: int) -> Column:
    if column.is_vectors and column.values.shape[1] == width:
        return column
    if column.is_numbers and width == 1:
        return replace(column, values=column.values[:, None])
    objects, codes = column.distinct()
    vectors = np.full((len(objects) + 1, width), np.nan)
    for position, cell in enumerate(objects):
        try:
            if isinstance(cell, np.ndarray) and cell.dtype != object:
                cell = np.ma.filled(cell.astype(float), np.nan)
            elif _is_sequence(cell):
                cell = [np.nan if is_missing(item) else item for item in cell]
            vectors[position] = np.asarray(cell, dtype=float).reshape(width)
        except (TypeError, ValueError):
            raise column.complaint(
                codes == position,
                f"must hold vectors of length {width}",
                "Make the lengths equal, with NaN for a missing coordinate; for sets of "
                "numbers "
                + Remedy(
                    "declare kernels.Jaccard(), and no kind.",
                    f"add {as_flag('sets', column.name)}.",
                ),
            ) from None
    return checked_finite(Column(column.name, "vector", vectors[codes], None, column.rows))


def _stack(name: Hashable, parts: list[Column], dummies: dict[Hashable, Array]) -> Column:
    remedy = f"The columns of class {name!r} make a vector; give any other column its own class."
    coordinates = []
    for column in parts:
        if column.name in dummies:
            levels = dummies[column.name]
            one_hot = np.vstack([np.eye(len(levels)), np.full(len(levels), np.nan)])
            coordinates.append(one_hot[column.index_in(levels)])
        else:
            coordinates.append(_as_numbers(column, remedy).values)
    return Column(name, "vector", np.column_stack(coordinates), None, parts[0].rows)
