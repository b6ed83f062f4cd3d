"""Choosing a kernel for a column that has none declared.

Strings are labels if the distinct ones are at most 80% of the cells, or 50% if they are long, or if
they are made like serial numbers. Integers past 2⁵³ are numbers if they look like epoch
nanoseconds, and otherwise exact labels. A column that mixes families of objects is refused.
"""

import numbers
import re
from collections import Counter
from collections.abc import Callable, Hashable, Set
from importlib.util import find_spec
from itertools import pairwise
from typing import Any

import networkx as nx
import numpy as np

from graphlearn import kernels
from graphlearn.core import Array, Remedy, as_flag
from graphlearn.kernels.protocol import are_images, is_bag
from graphlearn.records import Column
from graphlearn.relations._graph import way_to_declare
from graphlearn.relations._ids import LOOK, are_codes, are_times, is_named_as_id

# So many items at the start of each list show whether order matters.
_LOOK_ITEMS = 50
_KERNEL_OF_KIND: dict[str | None, Callable[[], kernels.Kernel]] = {
    "label": kernels.Categorical,
    "number": kernels.Numeric,
    "vector": kernels.RBF,
    "set": kernels.Jaccard,
    "sequence": kernels.Positional,
}
_ATOM = r"Cl|Br|[BCNOPSFIbcnops*]|\[[^]]+]"
_SMILES = re.compile(rf"({_ATOM})({_ATOM}|[-\d()=#$%/\\.:])*")
# A column that is not named smiles needs this many branched SMILES to be taken as molecules.
_BRANCHED = 10
# Every member of a set that is built gets a probability for every record.
MAX_MEMBERS = 50_000
# Each member that a sample shows once stands for this many more in the whole data.
_UNSEEN = 4
# With this many distinct strings of this many words, a column is text and not labels, unless each
# string occurs ten times on average.
_MANY_TEXTS, _SENTENCE = 100, 12


class NoKernel(ValueError):
    """The objects are recognised, but need an encoder, or a library that is not installed."""


def infer_kernel(column: Column, kind: str | None) -> kernels.Kernel:
    """The kernel for a column's objects, and for its kind if that is declared."""
    if kind in (None, "label") and column.order is not None and len(column.order):
        return kernels.Ordinal(column.order.tolist())
    if kind is None and column.dtype != "text" and are_times(column):
        column = column.quantified()
    if kind in _KERNEL_OF_KIND:
        return _KERNEL_OF_KIND[kind]()
    if column.is_vectors:
        return kernels.RBF()
    if column.is_numbers:
        named = kind is None and is_named_as_id(column)
        labels = named or _has_two_values(column.objects())
        return kernels.Categorical() if labels else kernels.Numeric()
    objects, codes = column.distinct()
    if are_images(objects):
        raise NoKernel(_images_need_an_encoder(column.name))
    if all(isinstance(cell, str) for cell in objects) and len(objects):
        if _are_molecules(column, objects):
            return kernels.Molecule()
        if kind is None and (column.dtype == "category" or _are_levels(column, objects)):
            return kernels.Categorical()
        words = np.mean([len(text.split()) for text in objects[:LOOK]])
        return kernels.Text() if words >= 2.5 else kernels.Spectrum(k=(2, 4))
    if column.dtype != "object" or not len(objects):
        return kernels.Categorical()
    return _for_objects(column, objects, codes)


def _images_need_an_encoder(name: Hashable) -> str:
    model = "facebook/dinov2-small"
    return f"column {name!r} holds images, which need an encoder. " + Remedy(
        f"Give it one, such as kernels.Pretrained({model!r}), or leave the column out. If only "
        "the files' names matter, declare kind='label' in the graph.",
        f"Name one, as in {as_flag('pretrained', f'{name}={model}')}, or add "
        f"{as_flag('ignore', name)}. If only the files' names matter, add "
        f"{as_flag('labels', name)}.",
    )


def are_built_sets(column: Column) -> bool:
    """Whether the cells are sets, with few enough members to predict each member separately."""
    cells = column.distinct()[0]
    if column.dtype != "object" or not all(
        isinstance(c, Set | list | tuple | np.ndarray) for c in cells
    ):
        return False
    members = [member for cell in cells for member in cell]
    if not all(type(member).__hash__ for member in members):
        return False
    counts = list(Counter(members).values())
    return 0 < len(counts) + _UNSEEN * counts.count(1) <= MAX_MEMBERS


def _are_molecules(column: Column, strings: Array) -> bool:
    """Whether most strings are SMILES, in a column that is named so or that can be nothing else."""
    cells = [text.split()[0] for text in strings[:LOOK] if text.strip()]
    spelled = list(filter(_SMILES.fullmatch, cells))
    if re.search(r"(?i)smiles|(^|[\W_])smi$", str(column.name)):
        found = 2 * sum(len(text) > 1 for text in spelled) > len(cells)
    else:
        found = len(spelled) == len(cells) and sum("C(" in text for text in spelled) >= _BRANCHED
    if not found:
        return False
    if find_spec("rdkit") is None:
        raise NoKernel(
            f"column {column.name!r} holds molecules, which need RDKit. In the clone of "
            'graphlearn, run: pip install ".[chem]". To go without it, '
            + way_to_declare(column.name, "label")
            + ", or give them the kernel Spectrum in a graph."
        )
    return True


def _has_two_values(values: Array) -> bool:
    if not len(values):
        return False
    low, high = values.min(), values.max()
    return bool(low < high and np.all((values == low) | (values == high)))


def _are_levels(column: Column, strings: Array) -> bool:
    distinct, n = len(strings), int(column.observed.sum())
    short = np.mean([len(text) for text in strings[:LOOK]]) <= 12
    words = np.median([len(text.split()) for text in strings[:LOOK]])
    are_sentences = distinct >= _MANY_TEXTS and words >= _SENTENCE
    repeating = distinct <= (0.1 if are_sentences else 0.8 if short else 0.5) * n
    return bool(distinct <= 2 or repeating or are_codes(strings))


def _family(cell: Any) -> str:
    if isinstance(cell, nx.Graph):
        return "graphs"
    if type(cell).__module__.startswith("rdkit."):
        return "molecules"
    if isinstance(cell, set | frozenset):
        return "sets"
    if isinstance(cell, list | tuple | np.ndarray) and len(cell) == 0:
        return "empty"
    if is_bag(cell):
        return "child rows"
    if isinstance(cell, list | tuple | np.ndarray):
        return "sets" if any(isinstance(item, str) for item in cell) else "vectors"
    if isinstance(cell, str):
        return "text"
    if isinstance(cell, numbers.Number):
        return "numbers"
    return f"{type(cell).__name__} objects"


def _order_varies(objects: Array) -> bool:
    """Whether the order in the lists carries information: no one order of members fits all."""
    if any(isinstance(cell, Set) for cell in objects):
        return False
    lists = objects[:LOOK]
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
        faulty = np.append(strays, False)[codes]
        remedy = "Correct such cells, or " + column.way_to_hide(faulty) + "."
        if all(isinstance(cell, Hashable) for cell in objects):
            remedy += " If they are mixed labels, " + way_to_declare(column.name, "label") + "."
        raise column.complaint(faulty, f"holds {family}", remedy)
    known = {
        "child rows": kernels.Bag,
        "graphs": kernels.WeisfeilerLehman,
        "molecules": kernels.Molecule,
        "sets": kernels.Jaccard,
        "vectors": kernels.RBF,
    }
    if family == "sets" and _order_varies(objects):
        # They may be tags in any order, or events or ranks, so members, steps and places all count.
        return kernels.Jaccard() + kernels.Spectrum(k=(1, 2)) + kernels.Positional(k=1)
    if family in known:
        return known[family]()
    if type(objects[0]).__hash__ not in (None, object.__hash__):
        return kernels.Categorical()
    raise TypeError(
        f"column {column.name!r} holds {family}, for which there is no default kernel. "
        + Remedy(
            "Declare one, such as kernels.Embedding(function) or kernels.Custom(function).",
            f"Leave it out with {as_flag('ignore', column.name)}.",
        )
    )
