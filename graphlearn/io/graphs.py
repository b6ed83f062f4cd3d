"""A declared graph as JSON: the node-link form of networkx, with kernels by name."""

import difflib
import json
import os
from collections.abc import Hashable, Iterable, Mapping
from pathlib import Path
from typing import Any

import networkx as nx
import numpy as np

from graphlearn.core import Remedy, message_of, nearest
from graphlearn.io._atomic import PathLike, atomic_write
from graphlearn.io._documents import Fault, check_header, check_schema, inside, parse, shown
from graphlearn.io._kernel_names import KERNELS, Spec, from_spec, name_of, to_spec
from graphlearn.io._values import Unstorable, ValueReader, ValueWriter
from graphlearn.kernels import Kernel

FORMAT, VERSION = "graphlearn-graph", 2
MAX_BYTES = 32 * 2**20
MAX_DEPTH = 32
_FIELDS = ("columns", "kernel", "kind", "hyperedge", "target")


def write_graph(graph: nx.Graph, path: PathLike) -> None:
    """Save a declaration as JSON, with its hyperedges, kernels and any other attributes.

    Parameters
    ----------
    graph : networkx.Graph
        A declaration, or a model's ``graph_``. Kernels are written by their parameters, unfitted.
        A kernel that runs your own code cannot be written.
    path : str or path
        It is replaced whole or not at all.

    Examples
    --------
    >>> import tempfile
    >>> import networkx as nx
    >>> import graphlearn as gl
    >>> graph = nx.star_graph(["label", "name", "weight"])
    >>> graph.add_node("name", kernel=gl.kernels.Spectrum(k=(2, 4)))
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     gl.write_graph(graph, f"{folder}/graph.json")
    ...     gl.read_graph(f"{folder}/graph.json").nodes["name"]
    {'kernel': Spectrum(k=(2, 4))}
    """
    write_found_graph(graph, path, ())


def write_found_graph(graph: nx.Graph, path: PathLike, inputs: Iterable[PathLike]) -> None:
    """`write_graph` for a graph that was found in files: it is no more open than they are."""
    if not isinstance(graph, nx.Graph):
        raise TypeError(
            f"graph must be a networkx.Graph; got {type(graph).__name__}. "
            "The call is write_graph(graph, path); a fitted model has its graph in graph_."
        )
    if graph.is_directed() or graph.is_multigraph():
        raise ValueError("graph must be undirected, and no multigraph. Pass nx.Graph(graph).")
    data = _laid_out(_to_document(graph)).encode(errors="backslashreplace")
    try:
        _from_bytes(data)
    except Fault as fault:
        raise ValueError(f"graph cannot be written to {path}: {fault}") from None
    with atomic_write(path, inputs) as file:
        file.write(data)


def read_graph(path: PathLike) -> nx.Graph:
    """Read a declaration from JSON, written by `write_graph` or by hand.

    It also reads what ``nx.node_link_data`` writes. Only ``nodes`` and ``edges`` (or ``links``) are
    required. Other fields of a node or an edge are kept as attributes, unless they look like a slip
    for a known one. Composed kernels are ``{"type": "Sum", "parts": [a, b]}``, the same with
    ``"Product"``, and ``{"type": "Scaled", "factor": 2, "kernel": a}``.

    Parameters
    ----------
    path : str or path

    Returns
    -------
    networkx.Graph
        With the nodes in the file's order, and kernels as objects.

    Raises
    ------
    ValueError
        With the path of the wrong field, such as ``nodes[2].kernel.k``.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> import graphlearn as gl
    >>> text = '''{"nodes": [{"id": "a", "kernel": "Text"}, {"id": "b"}],
    ...            "edges": [{"source": "a", "target": "b"}]}'''
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     _ = pathlib.Path(folder, "graph.json").write_text(text)
    ...     dict(gl.read_graph(f"{folder}/graph.json").nodes)
    {'a': {'kernel': Text()}, 'b': {}}
    """
    try:
        with Path(path).expanduser().open("rb") as file:
            return _from_bytes(file.read(MAX_BYTES + 1))
    except OSError as error:
        raise ValueError(f"{path} cannot be read: {error.strerror}.") from error
    except Fault as fault:
        raise ValueError(f"{path}: " + message_of(fault)) from None


def _to_document(graph: nx.Graph) -> dict[str, Any]:
    nodes = []
    for name, data in graph.nodes(data=True):
        owner = f"class {name!r}"
        node = {"id": _written_name(name, owner)} | _attributes(data, owner, "id")
        nodes.append(node)
    ids = {name: node["id"] for name, node in zip(graph, nodes, strict=True)}
    edges = [
        {"source": ids[u], "target": ids[v]} | _attributes(data, f"edge {u, v}", "source", "target")
        for u, v, data in graph.edges(data=True)
    ]
    header = {"format": FORMAT, "version": VERSION, "directed": False, "multigraph": False}
    return header | {"graph": _written(graph.graph, "the graph"), "nodes": nodes, "edges": edges}


def _attributes(data: Mapping[Any, Any], owner: str, *reserved: str) -> dict[str, Any]:
    fields, of_node = {}, "id" in reserved
    for key, value in data.items():
        if not isinstance(key, str) or key in reserved:
            raise ValueError(f"{owner} has the attribute {key!r}, which a graph file cannot hold.")
        if of_node and key == "kernel" and value is not None:
            fields[key] = to_spec(value, lambda kernel: _written_kernel(kernel, owner))
        elif of_node and key == "columns" and not isinstance(value, set | frozenset):
            listed = np.iterable(value) and not isinstance(value, str)
            fields[key] = _written_name(tuple(value) if listed else value, owner)
        else:
            fields[key] = _written(value, f"the attribute {key!r} of {owner}")
    return fields


def _written_kernel(kernel: Kernel, owner: str) -> Spec:
    if (name := name_of(kernel)) is None:
        raise ValueError(
            f"the kernel of {owner} is {shown(kernel)}, and a graph file holds only the kernels "
            "that need none of your code. Leave it off the graph, and pass it to the estimator "
            "as kernels={class: kernel}."
        )
    return {"type": name} | {
        key: os.fspath(value) if isinstance(value, os.PathLike) else _written_name(value, owner)
        for key, value in kernel.get_params().items()
    }


def _written_name(name: Any, owner: str) -> Any:
    """Names are never lists, so a list can stand for a tuple, as it does in networkx."""
    if isinstance(name, tuple):
        return [_written_name(part, owner) for part in name]
    return _written(name, owner)


def _written(value: Any, owner: str) -> Any:
    try:
        return ValueWriter()(value)
    except Unstorable as what:
        raise ValueError(
            f"{owner} holds {what}, which a graph file cannot. Use text or numbers."
        ) from None


def _laid_out(document: dict[str, Any]) -> str:
    """A line for each node and each edge, which is easy to edit and to compare."""

    def text(value: Any) -> str:
        if isinstance(value, list) and value:
            return "[\n" + ",\n".join(f"    {text(item)}" for item in value) + "\n  ]"
        return json.dumps(value, ensure_ascii=False, allow_nan=False)

    return "{\n" + ",\n".join(f'  "{key}": {text(v)}' for key, v in document.items()) + "\n}\n"


def _from_bytes(data: bytes) -> nx.Graph:
    if len(data) > MAX_BYTES:
        raise Fault(f"it is larger than {MAX_BYTES >> 20} MB, the limit for a graph file.")
    if data.startswith(b"PK\x03\x04"):
        use = Remedy("is opened with load.", "is what predict takes.")
        raise Fault("it is a zip, not a graph file. A model file " + use)
    document = parse(data)
    check_header(document, FORMAT, VERSION)
    _check_depth(document)
    # A complete graph has very many edges, over which the schema would take minutes.
    plain = [key for key in ("edges", "links") if _are_plain_edges(document.get(key))]
    check_schema(document | {key: [] for key in plain}, "graph")
    if "edges" in document and "links" in document:
        raise Fault("the file has edges already. List them all there.", "links")
    if document.get("version") == 1:
        document["nodes"] = list(map(_from_version_1, document["nodes"]))
    graph = nx.Graph()
    with inside("graph"):
        if not isinstance(attributes := ValueReader()(document.get("graph", {})), dict):
            raise Fault("must be an object of attributes.")
        graph.graph.update(attributes)
    for place, node in enumerate(document["nodes"]):
        with inside("nodes", place):
            _add_node(graph, node)
    key = "links" if "links" in document else "edges"
    for place, edge in enumerate(document[key]):
        with inside(key, place):
            _add_edge(graph, edge)
    _check_hyperedges(graph)
    return graph


def _from_version_1(spec: Any) -> Any:
    """A node or a kernel in which `Molecule` ignores stereo marks, as it then did by default."""
    if spec == "Molecule":
        return {"type": spec, "stereo": False}
    if not isinstance(spec, dict):
        return spec
    if "kernel" in spec:
        return spec | {"kernel": _from_version_1(spec["kernel"])}
    if "id" in spec:
        return spec
    if "parts" in spec:
        return spec | {"parts": list(map(_from_version_1, spec["parts"]))}
    return {"stereo": False} | spec if spec["type"] == "Molecule" else spec


def _are_plain_edges(edges: Any) -> bool:
    return isinstance(edges, list) and all(
        isinstance(edge, dict)
        and None not in (edge.get("source"), edge.get("target"))
        and type(edge.get("strength", 0)) in (int, float)
        for edge in edges
    )


def _check_depth(document: Any) -> None:
    level = [document]
    for _ in range(MAX_DEPTH):
        inner = (node.values() if isinstance(node, dict) else node for node in level)
        level = [item for items in inner for item in items if isinstance(item, dict | list)]
    if level:
        raise Fault(f"it is nested more than {MAX_DEPTH} levels deep.")


def _name(node: Any, *path: str | int) -> Any:
    if isinstance(node, str):
        return node
    with inside(*path):
        if isinstance(node, list):
            return tuple(_name(part, place) for place, part in enumerate(node))
        name = ValueReader()(node)
        try:
            hash(name)
        except TypeError:
            raise Fault(f"{shown(node)} cannot be a name. Use text or a number.") from None
        return name


def _add_node(graph: nx.Graph, node: dict[str, Any]) -> None:
    if (name := _name(node["id"], "id")) in graph:
        raise Fault(f"the node {shown(name)} is listed twice.", "id")
    graph.add_node(name)
    for key, value in node.items():
        if key != "id":
            with inside(key):
                is_name = key == "key" and node.get("kind") == "links"
                graph.nodes[name][key] = _name(value) if is_name else _attribute(key, value)


def _attribute(key: str, value: Any) -> Any:
    if key not in _FIELDS:
        for meant in difflib.get_close_matches(key[:100].strip().lower(), _FIELDS, 1, cutoff=0.8):
            raise Fault(f"there is no such field. Did you mean {meant!r}?")
    elif key == "kernel" and value is not None:
        return from_spec(value, _kernel)
    elif key == "columns":
        columns = _name(value)
        if isinstance(columns, tuple) and len(set(columns)) < len(columns):
            raise Fault("a column is listed twice.")
        return list(columns) if isinstance(value, list) else columns
    return ValueReader()(value)


def _kernel(spec: Spec) -> Kernel:
    parameters = {key: _name(value, key) for key, value in spec.items() if key != "type"}
    # JSON does not tell 3.0 from 3, and the schema has found these to be whole.
    for key in parameters.keys() & {"k", "degree", "iterations", "radius", "terms"}:
        if isinstance(ends := parameters[key], tuple):
            parameters[key] = tuple(map(int, ends))
            if ends[0] > ends[1]:
                raise Fault(f"must be [low, high]; got {list(ends)}.", key)
        elif isinstance(ends, float):
            parameters[key] = int(ends)
    return KERNELS[spec["type"]](**parameters)


def _add_edge(graph: nx.Graph, edge: dict[str, Any]) -> None:
    ends = {key: _name(edge[key], key) for key in ("source", "target")}
    for key, name in ends.items():
        if name not in graph:
            raise Fault(f"{shown(name)} is not among the nodes. {nearest(name, graph)}", key)
    source, target = ends.values()
    if source == target:
        raise Fault(f"it joins {shown(source)} to itself. Remove it.")
    if graph.nodes[source].get("hyperedge") and graph.nodes[target].get("hyperedge"):
        raise Fault("it joins two hyperedges. Join each to its classes.")
    graph.add_edge(source, target)
    for key, value in edge.items():
        if key not in ends:
            with inside(key):
                graph.edges[source, target][key] = ValueReader()(value)


def _check_hyperedges(graph: nx.Graph) -> None:
    seen: dict[frozenset[Hashable], Hashable] = {}
    for place, (name, is_hyperedge) in enumerate(graph.nodes(data="hyperedge")):
        if is_hyperedge and len(graph[name]) < 3:
            problem = f"the hyperedge {shown(name)} needs edges to three classes or more."
            raise Fault(problem, "nodes", place)
        if is_hyperedge and (twin := seen.setdefault(frozenset(graph[name]), name)) != name:
            problem = f"{shown(name)} joins the same classes as {shown(twin)}. Remove one."
            raise Fault(problem, "nodes", place)
