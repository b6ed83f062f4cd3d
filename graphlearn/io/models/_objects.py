"""Graphs, molecules and frames, as they stand in cells, to plain values and back."""

from typing import Any

import narwhals.stable.v2 as nw
import networkx as nx

from graphlearn.io._documents import Fault
from graphlearn.kernels.protocol import import_rdkit, rows_of

_GRAPHS = {
    (False, False): nx.Graph,
    (True, False): nx.DiGraph,
    (False, True): nx.MultiGraph,
    (True, True): nx.MultiDiGraph,
}


def graph_fields(graph: nx.Graph) -> dict[str, Any]:
    """All but the nodes. An edge is its ends' positions, any key, and any attributes."""
    place = {node: index for index, node in enumerate(graph)}
    edges = graph.edges(keys=True, data=True) if graph.is_multigraph() else graph.edges(data=True)
    return {
        "directed": graph.is_directed(),
        "multigraph": graph.is_multigraph(),
        "attributes": graph.graph,
        "edges": [[place[u], place[v], *(r if r[-1] else r[:-1])] for u, v, *r in edges],
    }


def graph_of(fields: dict[str, Any]) -> nx.Graph:
    graph = _GRAPHS[fields["directed"], fields["multigraph"]]()
    graph.graph.update(fields["attributes"])
    names = [name for name, _ in fields["nodes"]]
    graph.add_nodes_from((name, dict(data)) for name, data in fields["nodes"])
    for u, v, *rest in fields["edges"]:
        key = rest[:1] if fields["multigraph"] else []
        data = rest[len(key)] if len(rest) > len(key) else {}
        graph.add_edges_from([(names[u], names[v], *key, dict(data))])
    return graph


def frame_fields(frame: Any) -> dict[str, Any]:
    """A bag's library, and its cells by column."""
    wrapped, rows = nw.from_native(frame), rows_of(frame)
    columns = {name: [row[name] for row in rows] for name in wrapped.columns}
    return {"library": wrapped.implementation.value, "columns": columns}


def frame_of(fields: dict[str, Any]) -> Any:
    if (library := fields["library"]) not in ("pandas", "polars", "pyarrow"):
        raise ValueError("its library is unknown")
    try:
        return nw.from_dict(fields["columns"], backend=library).to_native()
    except ImportError:
        raise Fault(f"it holds frames of {library}. Install that to open it.") from None


def is_molecule(value: Any) -> bool:
    kind = type(value)
    return kind.__module__.startswith("rdkit.") and kind.__name__ in ("Mol", "RWMol")


def molecule_fields(molecule: Any) -> dict[str, Any]:
    """As extended SMILES: RDKit's binary form is not safe to read from a stranger."""
    names = molecule.GetPropNames(includePrivate=True)
    properties = {
        name: molecule.GetProp(name) for name in names if name[0] != "_" or name == "_Name"
    }
    chem = import_rdkit().Chem
    return {"smiles": chem.MolToCXSmiles(chem.Mol(molecule)), "properties": properties}


def molecule_of(fields: dict[str, Any]) -> Any:
    try:
        rdkit = import_rdkit()
    except ImportError as error:
        raise Fault(f"the model holds molecules, and {error}") from None
    options = rdkit.Chem.SmilesParserParams()
    options.removeHs = False
    with rdkit.rdBase.BlockLogs():
        if (molecule := rdkit.Chem.MolFromSmiles(fields["smiles"], options)) is None:
            options.sanitize = False
            molecule = rdkit.Chem.MolFromSmiles(fields["smiles"], options)
    if molecule is None:
        raise ValueError("its SMILES cannot be read")
    for name, value in fields["properties"].items():
        molecule.SetProp(name, value)
    return molecule
