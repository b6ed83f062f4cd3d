"""Which rows hold the same object, by keys that stay the same when a model is saved."""

import numbers
import pickle
from hashlib import blake2b
from typing import Any

import networkx as nx
import numpy as np

from graphlearn.core import Array
from graphlearn.kernels.protocol import jaccard_in, members_in
from graphlearn.records import Column
from graphlearn.relations import ObjectClass


def _content(cell: Any) -> Any:
    """Plain values whose ``repr`` is the same for equal objects."""
    if isinstance(cell, str):
        return str(cell)
    if isinstance(cell, numbers.Real | np.bool_):
        return int(cell) if float(cell).is_integer() else float(cell)  # type: ignore[arg-type]
    if isinstance(cell, np.ndarray) and cell.dtype.kind == "f":
        return np.where(np.isnan(cell), np.nan, cell + 0.0).astype(float).tobytes()
    if isinstance(cell, list | tuple | np.ndarray):
        return list(map(_content, cell))
    if isinstance(cell, set | frozenset | dict):
        members = cell.items() if isinstance(cell, dict) else cell
        return sorted(repr(_content(member)) for member in members)
    if isinstance(cell, nx.Graph):
        ends = tuple if cell.is_directed() else frozenset
        edges = sorted(repr(_content([ends(edge), data])) for *edge, data in cell.edges(data=True))
        return [_content(dict(cell.nodes(data=True))), edges]
    # The default repr is an address, which says nothing of the object.
    return pickle.dumps(cell) if " at 0x" in repr(cell) else cell


def _digest(cell: Any) -> bytes:
    content = str(cell) if isinstance(cell, str) else _content(cell)
    if not isinstance(content, bytes):
        content = repr(content).encode("utf-8", "surrogatepass")
    return blake2b(content, digest_size=8).digest()


def identify(column: Column, source: ObjectClass | None = None) -> tuple[Array, Array]:
    """The sorted keys of a column's objects, and each row's index among them (-1 if missing).

    The members of a ``source`` that is a set may come in any order.
    """
    objects, codes = column.distinct()
    cells, divider = list(objects), None
    if source is not None and source.kind == "set":
        divider = jaccard_in(source.kernel)

    def digest(cell: Any) -> bytes:
        return _digest(cell if divider is None else set(members_in(divider, cell)))

    if column.dtype == "object":
        # A joined table holds one graph or list in many rows.
        once = {place: digest(cell) for place, cell in {id(c): c for c in cells}.items()}
        digests = [once[id(cell)] for cell in cells]
    else:
        digests = list(map(digest, cells))
    keys, index = np.unique(np.frombuffer(b"".join(digests), "<i8"), return_inverse=True)
    return keys, np.append(index, -1)[codes]


def find(keys: Array, known: Array) -> Array:
    """Each key's position among sorted ones, or -1; and a last -1, for a missing object."""
    places = np.searchsorted(known, keys).clip(max=len(known) - 1)
    return np.append(np.where(known[places] == keys, places, -1), -1)


def examples(codes: Array, held: Array, count: int) -> Array:
    """For each of ``count`` objects, one of its rows: if possible, one of the mask ``held``."""
    rows = np.zeros(count + 1, dtype=np.int64)
    rows[codes] = np.arange(len(codes))
    rows[codes[held]] = np.flatnonzero(held)
    return rows[:-1]
