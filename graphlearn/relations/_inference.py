"""Choosing a kernel for a column that has none declared.

Strings are labels if the distinct ones are at most 80% of the cells, or 50% if they are long, or if
they are made like serial numbers. Integers past 2⁵³ are numbers if they look like epoch
nanoseconds, and otherwise exact labels. A column that mixes families of objects is refused.
"""

import numbers
import re
from collections import Counter
from collections.abc import Callable, Hashable
from itertools import pairwise
from typing import Any

import networkx as nx
import numpy as np

from graphlearn import kernels
from graphlearn.core import Array, warn
from graphlearn.records import Column
from graphlearn.relations._ids import LOOK, are_codes, are_times

# So many items at the start of each list show whether order matters.
_LOOK_ITEMS = 50
_KERNEL_OF_KIND: dict[str | None, Callable[[], kernels.Kernel]] = {
    "label": kernels.Categorical,
    "number": kernels.Numeric,
    "vector": kernels.RBF,
    "set": kernels.Jaccard,
    "sequence": kernels.Positional,
}
_NUMBER = re.compile(r"\s*[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?\s*")
# So many different strings of so many words are texts, unless each recurs ten times.
_MANY_TEXTS, _SENTENCE = 100, 12


def infer_kernel(column: Column, kind: str | None) -> kernels.Kernel:
    """The kernel for a column's objects, and for its kind if that is declared."""
    if kind in (None, "label") and column.order is not None and len(column.order):
        return kernels.Ordinal(column.order.tolist())
    if kind is None and are_times(column):
        column = column.quantified()
    if kind in _KERNEL_OF_KIND:
        return _KERNEL_OF_KIND[kind]()
    if column.is_vectors:
        return kernels.RBF()
    if column.is_numbers:
        return kernels.Categorical() if _has_two_values(column.objects()) else kernels.Numeric()
    objects, codes = column.distinct()
    if all(isinstance(cell, str) for cell in objects) and len(objects):
        if kind is None and (column.dtype == "category" or _are_levels(column, objects, codes)):
            return kernels.Categorical()
        words = np.mean([len(text.split()) for text in objects[:LOOK]])
        return kernels.Text() if words >= 2.5 else kernels.Spectrum(k=(2, 4))
    if column.dtype != "object" or not len(objects):
        return kernels.Categorical()
    return _for_objects(column, objects, codes)


def _has_two_values(values: Array) -> bool:
    if not len(values):
        return False
    low, high = values.min(), values.max()
    return bool(low < high and np.all((values == low) | (values == high)))


def _are_levels(column: Column, strings: Array, codes: Array) -> bool:
    _check_numbers_as_text(column, strings, codes)
    distinct, n = len(strings), int(column.observed.sum())
    short = np.mean([len(text) for text in strings[:LOOK]]) <= 12
    words = np.median([len(text.split()) for text in strings[:LOOK]])
    are_sentences = distinct >= _MANY_TEXTS and words >= _SENTENCE
    repeating = distinct <= (0.1 if are_sentences else 0.8 if short else 0.5) * n
    return bool(distinct <= 2 or repeating or are_codes(strings))


def _check_numbers_as_text(column: Column, strings: Array, codes: Array) -> None:
    """Measurements must not become a hundred levels because one cell is not a number."""
    numeric = np.array([_NUMBER.fullmatch(text) is not None for text in strings])
    if numeric.sum() <= 10 or numeric.mean() < 0.85:
        return
    remedy = "If they are codes, declare them as labels (kind='label' in Python)."
    if not numeric.all():
        raise column.complaint(
            np.append(~numeric, False)[codes],
            "holds numbers",
            f"Correct such cells or make them missing, and convert the column. {remedy}",
        )
    if any("." in text for text in strings):
        warn(
            f"column {column.name!r} holds numbers written as text, and is not read as numbers. "
            f"Convert it if they are measurements. {remedy}"
        )


def _family(cell: Any) -> str:
    if isinstance(cell, nx.Graph):
        return "graphs"
    if type(cell).__module__.startswith("rdkit."):
        return "molecules"
    if isinstance(cell, set | frozenset):
        return "sets"
    if isinstance(cell, list | tuple | np.ndarray):
        if len(cell) == 0:
            return "empty"
        return "sets" if any(isinstance(item, str) for item in cell) else "vectors"
    if isinstance(cell, str):
        return "text"
    if isinstance(cell, numbers.Number):
        return "numbers"
    return f"{type(cell).__name__} objects"


def _order_varies(objects: Array) -> bool:
    """Whether lists say more than sets would: no one order of all their members fits them all."""
    lists = (cell for cell in objects[:LOOK] if not isinstance(cell, set | frozenset))
    words = ([item for item in cell[:_LOOK_ITEMS] if isinstance(item, str)] for cell in lists)
    steps = {step for each in words for step in pairwise(each)}
    return not nx.is_directed_acyclic_graph(nx.DiGraph(list(steps)))


def _for_objects(column: Column, objects: Array, codes: Array) -> kernels.Kernel:
    families = np.array([_family(cell) for cell in objects], dtype=object)
    counts = Counter(family for family in families if family != "empty")
    family = counts.most_common(1)[0][0] if counts else "sets"
    if set(counts) == {"numbers", "text"} and counts["numbers"] <= 10:
        return kernels.Categorical()
    if (strays := (families != family) & (families != "empty")).any():
        remedy = "Correct such cells or make them missing."
        if all(isinstance(cell, Hashable) for cell in objects):
            remedy += " If they are mixed labels, declare that (kind='label' in Python)."
        raise column.complaint(np.append(strays, False)[codes], f"holds {family}", remedy)
    known = {
        "graphs": kernels.WeisfeilerLehman,
        "molecules": kernels.Molecule,
        "sets": kernels.Jaccard,
        "vectors": kernels.RBF,
    }
    if family == "sets" and _order_varies(objects):
        warn(
            f"column {column.name!r} holds lists, which are compared as sets, without their order "
            "or repeats. If those matter, declare it a sequence (kind='sequence' in Python), and "
            "if not, a set (kind='set' in Python)."
        )
    if family in known:
        return known[family]()
    if type(objects[0]).__hash__ not in (None, object.__hash__):
        return kernels.Categorical()
    raise TypeError(
        f"column {column.name!r} holds {family}, for which there is no default kernel. "
        "Declare one, such as kernels.Embedding(function) or kernels.Custom(function)."
    )
