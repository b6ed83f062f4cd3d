"""Objects in cells, as JSON or as Python prints them: node-link graphs, vectors, sets and bags."""

import ast
import json
import re
import uuid
import warnings
from typing import Any

import polars as pl

from graphlearn.io._documents import Fault, parse
from graphlearn.io.tables._limits import check_nesting
from graphlearn.io.tables._source import Cells, Traits

UUID_BYTES = 16
DTYPES: dict[str, pl.DataType] = {
    "graphs": pl.Object(),
    "vectors": pl.List(pl.Float64),
    "sets": pl.List(pl.String),
    "bags": pl.Object(),
    # Arrays that mix text, numbers and null. Only a declared set or sequence is read as these.
    "lists": pl.Object(),
}
_JSON = r'^\{\s*"|^\[\s*(["\[\]{]|-?[0-9.]+([eE][+-]?[0-9]+)?\s*[,\]]|null|NaN)'
# A list, a tuple, a set or an array of strings, as Python prints it.
_STRING = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_PRINTED = rf"^(?:[\[({{]\s*(?:(?:{_STRING}),?\s*)+[\])}}]|set\(\)|\(\))$"
MAY_BE_OBJECT = f"{_JSON}|{_PRINTED}"


def _edges_key(data: dict[str, Any]) -> str:
    return "links" if data.get("links") is not None else "edges"


def _is_graph(data: dict[str, Any]) -> bool:
    """networkx would invent the nodes that only an edge names, so they are checked here."""
    try:
        ids = {json.dumps(node["id"]) for node in data["nodes"] if not isinstance(node["id"], dict)}
        edges = data.get(_edges_key(data)) or []
        ends = {json.dumps(edge[end]) for edge in edges for end in ("source", "target")}
        return ends <= ids and len(ids) == len(data["nodes"]) and "null" not in ids
    except (KeyError, TypeError):
        return False


def _parsed(cell: str) -> Any:
    if ("'" in cell or cell.endswith(")")) and re.match(_PRINTED, cell):
        with warnings.catch_warnings(action="ignore"):  # Of escapes that Python does not know.
            return [ast.literal_eval(member) for member in re.findall(_STRING, cell)]
    return parse(cell, finite=False)


def _sort_of(cell: str, place: str) -> str:
    check_nesting(cell, place)
    try:
        data = _parsed(cell)
    except (Fault, SyntaxError, ValueError):
        return "other"
    if isinstance(data, dict):
        return "graphs" if _is_graph(data) else "other"
    if all(isinstance(item, str) for item in data):
        return "sets" if data else "empty"
    if all(isinstance(item, dict) for item in data):
        return "bags"
    if all(item is None or type(item) in (int, float) for item in data):
        return "vectors"
    return "other" if any(isinstance(item, list | dict) for item in data) else "lists"


def object_traits(found: Cells) -> Traits:
    """A cell that lists ``nodes`` is meant as a graph, even if it is none."""
    text = found.frame["text"]
    sorts = pl.Series(map(_sort_of, text, map(found.place, found.lines)))
    traits = {sort: sorts == sort for sort in (*DTYPES, "empty")}
    return traits | {"object": sorts != "other", "nodes": text.str.contains(r'"nodes"\s*:\s*\[')}


def _graph(cell: str) -> Any:
    import networkx as nx

    data = json.loads(cell)
    key = _edges_key(data)
    data = {**data, key: data.get(key) or [], "graph": {}}
    return nx.node_link_graph(data, directed=False, multigraph=False, edges=key)


def read_objects(text: pl.Series, sort: str) -> pl.Series:
    load = _graph if sort == "graphs" else _parsed
    values = [None if cell is None else load(cell) for cell in text]
    if sort == "vectors":
        values = [[x if x is None else float(x) for x in row] if row else None for row in values]
    return pl.Series(text.name, values, DTYPES[sort])


def spell_object(value: Any) -> str | None:
    """An object as the text of a cell, which `read_objects` reads back."""
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, bytes):
        if (text := value.decode(errors="replace")).isprintable() and "\ufffd" not in text:
            return text
        return str(uuid.UUID(bytes=value)) if len(value) == UUID_BYTES else value.hex()
    if hasattr(value, "adj"):
        import networkx as nx

        value = nx.node_link_data(value, edges="edges")
    elif isinstance(value, set | frozenset):
        value = sorted(value, key=str)
    return json.dumps(value, ensure_ascii=False, default=_plain)


def _plain(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else str(value)
