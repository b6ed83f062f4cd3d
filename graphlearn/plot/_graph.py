"""The graph of classes, with its hyperedges and strengths."""

from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import networkx as nx
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from scipy.cluster import hierarchy
from scipy.spatial.distance import squareform
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from graphlearn.core import Array
from graphlearn.plot import _style
from graphlearn.plot._style import GREY, INK, counted, short

_KINDS = {"label": _style.BLUE, "number": _style.GREEN, "vector": "#56B4E9", "object": _style.PINK}
_KINDS |= {"set": _style.ORANGE, "sequence": "#7B5EA7", "survival": "#8C6D31"}
# The nodes that relate records are squares.
_RELATING = {"group": _style.BLUE, "time": _style.GREEN, "links": _style.ORANGE}
_HYPEREDGE = "#E69F00"
_MOST_CLASSES = 60
# Up to this many classes, names are upright and show their kernels.
_ROOMY = 16
_NUMBERED = 16
# A hyperedge of more members than this would hide the rest if it were drawn as boldly.
_WIDE = 5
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
        ring = _on_ring(_clustered([name for name in classes if name != hubs[0]], relations))
        return Placement(ring | {hubs[0]: np.zeros(2)}, list(ring), hubs[0])
    skeleton = nx.empty_graph(classes)
    skeleton.add_edges_from(pairs)
    for relation in relations:
        if len(relation) != 2:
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
    ring = _on_ring(_clustered(classes, relations))
    return Placement(ring, list(ring))


def _on_ring(names: list[Hashable]) -> dict[Hashable, Array]:
    angles = np.pi / 2 - 2 * np.pi * (np.arange(len(names)) + 0.5) / max(len(names), 1)
    return dict(zip(names, np.column_stack([np.cos(angles), np.sin(angles)]), strict=True))


def _clustered(names: list[Hashable], relations: Relations) -> list[Hashable]:
    """Order classes by hierarchical clustering on their strengths, or else as the graph does."""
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


def graph(source: Any) -> Figure:
    """Draw a declared graph, or the graph that a model has fitted.

    Classes are coloured by kind, and a diamond joins the members of a hyperedge. In a fitted
    graph a wider line is a stronger relation. Of a large graph, the strongest 60 classes are drawn.
    A group, a time and links bear on every class, and are listed below the graph as squares.

    Parameters
    ----------
    source : networkx.Graph or estimator
        A declaration, or any fitted estimator of this package.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> import networkx as nx
    >>> import graphlearn as gl
    >>> declared = nx.star_graph(["label", "a", "b", "c"])
    >>> _ = gl.add_hyperedge(declared, ["label", "a", "b"])
    >>> figure = gl.plot.graph(declared)
    """
    whole = _graph_of(source)
    everyone = [name for name, wide in whole.nodes(data="hyperedge") if not wide]
    relating = {name: data for name, data in whole.nodes.items() if data.get("kind") in _RELATING}
    idle = [n for n, data in relating.items() if data["kind"] == "links" or not whole.degree(n)]
    if len(idle) < len(everyone):
        whole = nx.restricted_view(whole, idle, [])
        everyone = [name for name in everyone if name in whole]
    every, weighted = _relations(whole)
    classes, relations = _strongest(everyone, every, weighted)
    placement = place(classes, relations)

    wide = sum(len(relation) > 2 for relation in every)
    title = f"{counted(len(everyone), 'class', 'classes')} and {counted(len(every), 'relation')}"
    title += f", with {counted(wide, 'hyperedge')}" if wide else ""
    notes = ["A wider line is a stronger relation."] if weighted else ["As declared."]
    if len(classes) < len(everyone):
        notes.append(f"Only {len(classes)} classes are drawn.")
    elif len(relations) < len(every):
        notes.append(f"Only the strongest {len(relations)} are drawn.")
    notes += ["Squares relate the records."] if relating else []
    points = np.array(list(placement.points.values()))
    roomy = len(classes) <= _ROOMY or not placement.ring
    reach = np.abs(points).max(axis=0) + ((0.85, 0.3) if roomy and placement.ring else (0.3, 0.3))
    if not roomy:
        longest = max(len(short(name, 24)) for name in placement.ring)
        reach = np.full(2, 1.12 + 0.025 * longest)
    width = 8.0 if len(classes) <= 30 else 9.0
    if len(classes) <= 10:
        reach[0] = max(reach[0], 1.6 * reach[1])
    figure = _style.new_figure(width, 0.4 + width * reach[1] / reach[0], title, " ".join(notes))
    axes = figure.subplots()
    axes.set(xlim=(-reach[0], reach[0]), ylim=(-reach[1], reach[1]), aspect="equal")
    axes.set_axis_off()

    _draw_relations(axes, placement, relations, weighted)
    for name in classes:
        _draw_class(axes, placement, name, whole.nodes[name], roomy)
    _draw_legend(figure, {whole.nodes[name].get("kind") for name in classes}, wide > 0, relating)
    return _style.finished(figure)


def _graph_of(source: Any) -> nx.Graph:
    if isinstance(source, BaseEstimator) and hasattr(source, "fit"):
        check_is_fitted(source)
    found = getattr(getattr(source, "network_", source), "graph_", source)
    if not isinstance(found, nx.Graph):
        raise TypeError(
            f"source must be a networkx.Graph or a fitted model; got {type(source).__name__}."
        )
    if all(wide for _, wide in found.nodes(data="hyperedge")):
        raise ValueError("the graph has no classes to draw.")
    return found


def _relations(whole: nx.Graph) -> tuple[Relations, bool]:
    """Each relation's strength, which is 1 if the graph has none; and whether it has any."""
    wide = [name for name, marked in whole.nodes(data="hyperedge") if marked]
    found = {
        (u, v): strength
        for u, v, strength in whole.edges(data="strength")
        if u not in wide and v not in wide and u != v
    }
    for name in wide:
        if members := tuple(member for member in whole[name] if member not in wide):
            found[members] = whole.nodes[name].get("strength")
    weighted = any(strength is not None for strength in found.values())
    return {
        r: float(np.nan_to_num(s or 0)) if weighted else 1.0 for r, s in found.items()
    }, weighted


def _strongest(
    classes: list[Hashable], relations: Relations, weighted: bool
) -> tuple[list[Hashable], Relations]:
    totals: Counter[Hashable] = Counter()
    for relation, strength in relations.items():
        totals.update(dict.fromkeys(relation if len(relation) <= _WIDE else (), strength))
    kept = set(sorted(classes, key=lambda name: -totals[name])[:_MOST_CLASSES])
    drawn = {}
    for relation, strength in sorted(relations.items(), key=lambda item: -item[1]):
        members = tuple(name for name in relation if name in kept)
        if len(members) == len(relation) or len(members) > _WIDE:
            drawn[members] = strength
    most = max(2 * len(kept), 28) if weighted else len(drawn)
    return [name for name in classes if name in kept], dict(list(drawn.items())[:most])


def _draw_relations(axes: Axes, placement: Placement, relations: Relations, weighted: bool) -> None:
    top = max(relations.values(), default=1.0) or 1.0
    crowd = min(1.0, (30 / max(len(relations), 1)) ** 0.5)
    bowed = placement.hub is None and len(placement.ring) > 6
    # In a regular polygon, the exact middle of some corners often lies on a diagonal.
    aside = np.array([0.11, -0.04]) * (2 < len(placement.ring) <= 6 and placement.hub is None)
    taken = list(placement.points.values())
    for relation, strength in reversed(relations.items()):
        ends, share = (
            np.array([placement.points[name] for name in relation]),
            np.sqrt(strength / top),
        )
        width, alpha = (0.3 + 5 * share, 0.25 + 0.65 * share) if weighted else (1.4 * crowd, 0.7)
        look: dict[str, Any] = {"lw": width, "alpha": alpha, "solid_capstyle": "round"}
        if len(relation) == 2:
            path = _chord(ends, bowed)
            axes.plot(*path.T, color=GREY, zorder=1, **look)
            # Off the middle, where the diagonals of a ring all cross.
            spot = path[len(path) * 2 // 5 if placement.ring else len(path) // 2]
            spot = 0.62 * ends.sum(axis=0) if placement.hub is not None else spot
        else:
            wanted = ends.mean(axis=0) + aside
            if placement.hub is not None and np.linalg.norm(wanted) < 0.3:
                # Straight up from the hub is always between two of its spokes.
                wanted = np.array([0, 0.36])
            taken.append(spot := _free_spot(wanted, taken))
            look |= {"lw": 0.8, "alpha": 0.8, "ls": (0, (1.5, 3))} if len(relation) > _WIDE else {}
            for end in ends:
                axes.plot(*np.array([spot, end]).T, color=_HYPEREDGE, zorder=0.5, **look)
            axes.plot(*spot, "D", color=_HYPEREDGE, ms=6 + 4 * share, mec="white", zorder=2)
            spot = spot + np.array([0, 0.085 if placement.ring else 0.055])
        if weighted and len(relations) <= _NUMBERED:
            box = {"boxstyle": "round,pad=0.15", "fc": "white", "ec": "none", "alpha": 0.9}
            text = f"{strength:,.0f}" if strength >= 100 else f"{strength:.2g}"
            axes.text(
                spot[0], spot[1], text, size=7.5, color=INK, ha="center", va="center", bbox=box
            )


def _chord(ends: Array, bowed: bool) -> Array:
    """Bowed inwards, a line between neighbours on a ring stays clear of those between them."""
    along = np.linspace(0, 1, 31)[:, None]
    control = ends.mean(axis=0) * (0.55 if bowed else 1.0)
    return (1 - along) ** 2 * ends[0] + 2 * along * (1 - along) * control + along**2 * ends[1]


def _free_spot(wanted: Array, taken: list[Array]) -> Array:
    """The point nearest to the wanted one, along a spiral, that is clear of all the others."""
    steps = np.arange(200)
    spiral = wanted + 0.04 * np.sqrt(steps)[:, None] * np.column_stack(
        [np.cos(2.4 * steps), np.sin(2.4 * steps)]
    )
    room = np.linalg.norm(spiral[:, None] - np.array(taken), axis=2).min(axis=1)
    return np.asarray(spiral[np.argmax(room >= min(0.24, room.max()))])


def _draw_class(
    axes: Axes, placement: Placement, name: Hashable, data: dict[str, Any], roomy: bool
) -> None:
    x, y = point = placement.points[name]
    size = 19 if name == placement.hub else 14 if roomy else 9
    colour = (_KINDS | _RELATING).get(kind := data.get("kind", ""), INK)
    axes.plot(
        x,
        y,
        "s" if kind in _RELATING else "o",
        ms=size,
        color=colour,
        mec="white",
        mew=1.5,
        zorder=3,
    )
    write: dict[str, Any] = {
        "xy": (x, y),
        "textcoords": "offset points",
        "annotation_clip": False,
        "zorder": 4,
    }
    label: dict[str, Any] = {"size": 9.5 if roomy else 8, "color": INK, "va": "center"}
    if name in placement.ring and not roomy:
        angle = np.degrees(np.arctan2(y, x)) + 180 * (x < 0)
        label |= {"rotation": angle, "rotation_mode": "anchor", "ha": "right" if x < 0 else "left"}
        axes.annotate(short(name, 24), xytext=tuple(8 * point), **write, **label).set_in_layout(
            False
        )
        return
    kernel = data.get("kernel") if roomy and name != placement.hub else None
    if name in placement.ring:
        shift = np.array([np.copysign(11, x), 12 * y + 5 * (kernel is not None)])
        shift[0], align = (
            (shift[0], "right" if x < 0 else "left") if abs(x) > 0.05 else (0, "center")
        )
        shift[1] *= 1 if abs(x) > 0.05 else 1.9
    else:
        shift, align = np.array([0, -size - 3]), "center"
        write["bbox"] = {"boxstyle": "round,pad=0.15", "fc": "white", "ec": "none", "alpha": 0.85}
    label |= {"ha": align, "weight": "bold" if name == placement.hub else "normal"}
    axes.annotate(short(name, 22), xytext=tuple(shift), **write, **label).set_in_layout(False)
    if kernel is not None:
        label |= {"size": 7.5, "color": GREY}
        named = short(type(kernel).__name__)
        axes.annotate(named, xytext=(shift[0], shift[1] - 11), **write, **label).set_in_layout(
            False
        )


def _draw_legend(
    figure: Figure, kinds: set[Any], hyperedges: bool, relating: dict[Hashable, dict[str, Any]]
) -> None:
    entries = [(kind, colour, "o") for kind, colour in _KINDS.items() if kind in kinds]
    entries += [("kind to be inferred", INK, "o")] if entries and None in kinds else []
    entries += [("hyperedge", _HYPEREDGE, "D")] if hyperedges else []
    for name, data in relating.items():
        text = f"{data['kind']}: {short(name, 18)}" + " (inferred)" * bool(data.get("inferred"))
        text += f" → {short(data.get('key'), 18)}" if data["kind"] == "links" else ""
        entries.append((text, _RELATING[data["kind"]], "s"))
    if entries:
        handles = [Line2D([], [], ls="", marker=m, color=c, label=text) for text, c, m in entries]
        figure.legend(
            handles=handles,
            loc="outside lower center",
            ncols=len(handles) if len(handles) <= 5 or not relating else 4,
            frameon=False,
            fontsize=8.5,
            handletextpad=0.1,
        )
