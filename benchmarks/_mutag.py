"""The MUTAG compounds, from the TU text format."""

from pathlib import Path

import networkx as nx
import numpy as np


def load_mutag(folder: Path) -> tuple[list[nx.Graph], np.ndarray]:
    """The graphs, with each atom as its node's ``label``, and their classes.

    ``folder`` is the MUTAG folder, or the data folder that holds it.
    """
    folder = folder / "MUTAG" if (folder / "MUTAG").is_dir() else folder

    def read(name: str) -> np.ndarray:
        return np.loadtxt(folder / f"MUTAG_{name}.txt", dtype=int, delimiter=",")

    classes, owners = read("graph_labels"), read("graph_indicator") - 1
    graphs = [nx.Graph() for _ in classes]
    for node, atom in enumerate(read("node_labels").tolist()):
        graphs[owners[node]].add_node(node, label=atom)
    for first, second in (read("A") - 1).tolist():
        graphs[owners[first]].add_edge(first, second)
    return graphs, classes
