"""Where the nodes of a relation graph go."""

from collections.abc import Hashable
from dataclasses import dataclass

import networkx as nx
import numpy as np
from scipy.cluster import hierarchy
from scipy.spatial.distance import squareform

from graphlearn.core import Array

Relations = dict[tuple[Hashable, ...], float]
_FREE_NODES = 24


@dataclass
class Placement:
    """Each class's point within the unit circle. The ``ring`` lies on it, around any ``hub``."""

    points: dict[Hashable, Array]
    ring: list[Hashable]
    hub: Hashable | None = None


def place(classes: list[Hashable], relations: Relations) -> Placement:
    """A star around its centre, a small sparse graph by its distances, and the rest on a ring."""
    pairs = [relation for relation in relations if len(relation) == 2]
    hubs = [name for name in classes if all(name in pair for pair in pairs)]
    if len(pairs) >= 3 and hubs:
        ring = _on_ring(_by_kinship([name for name in classes if name != hubs[0]], relations))
        return Placement(ring | {hubs[0]: np.zeros(2)}, list(ring), hubs[0])
    skeleton = nx.empty_graph(classes)
    skeleton.add_edges_from(pairs)
    for relation in relations.keys() - set(pairs):
        nx.add_star(skeleton, [frozenset(relation), *relation])
    sparse = 3 < len(classes) <= _FREE_NODES and len(relations) <= 1.5 * len(classes)
    if sparse and nx.is_connected(skeleton) and nx.density(skeleton) < 0.9:
        found = nx.kamada_kawai_layout(skeleton)
        points = np.array([found[name] for name in classes])
        points -= points.mean(axis=0)
        # The longest extent goes across the page.
        points = points @ np.linalg.svd(points, full_matrices=False)[2].T
        points *= np.where(points[0] > 0, -1, 1) / np.abs(points).max()
        return Placement(dict(zip(classes, points, strict=True)), [])
    ring = _on_ring(_by_kinship(classes, relations))
    return Placement(ring, list(ring))


def _on_ring(names: list[Hashable]) -> dict[Hashable, Array]:
    angles = np.pi / 2 - 2 * np.pi * (np.arange(len(names)) + 0.5) / max(len(names), 1)
    return dict(zip(names, np.column_stack([np.cos(angles), np.sin(angles)]), strict=True))


def _by_kinship(names: list[Hashable], relations: Relations) -> list[Hashable]:
    """Strongly related classes side by side; without such ties, in the graph's own order."""
    place = {name: index for index, name in enumerate(names)}
    closeness = np.zeros((len(names), len(names)))
    for relation, strength in relations.items():
        members = [place[name] for name in relation if name in place]
        if 1 < len(members) <= 4:
            closeness[np.ix_(members, members)] += strength
    between = squareform(closeness, checks=False)
    if len(names) < 4 or np.ptp(between) == 0:
        return names
    tree = hierarchy.linkage(between.max() - between, "average", optimal_ordering=True)
    return [names[index] for index in hierarchy.leaves_list(tree)]
