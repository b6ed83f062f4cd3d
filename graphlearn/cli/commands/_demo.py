"""``graphlearn demo``: the whole idea, on the digits that come with scikit-learn."""

from pathlib import Path

import networkx as nx
import numpy as np
from matplotlib.figure import Figure
from rich.console import Console
from rich.table import Table
from sklearn.datasets import load_digits
from sklearn.metrics.pairwise import euclidean_distances, nan_euclidean_distances

from graphlearn.cli.commands._demo_series import fill_series
from graphlearn.core import Array
from graphlearn.io import atomic_write
from graphlearn.networks import GaussianNetwork, MarginNetwork, PerceptronNetwork

_QUADRANTS = ["top left", "top right", "bottom left", "bottom right"]
_HIDDEN = 0.4
_PICTURE, _SERIES = Path("graphlearn-demo.png"), Path("graphlearn-series.png")
_SHOWN = 12

Records = dict[str, Array]


def _quadrants(images: Array) -> Array:
    """Images ``(n, 8, 8)`` as ``(n, 4, 16)``."""
    return images.reshape(-1, 2, 4, 2, 4).swapaxes(2, 3).reshape(-1, 4, 16)


def _images(quadrants: Array) -> Array:
    return quadrants.reshape(-1, 2, 2, 4, 4).swapaxes(2, 3).reshape(-1, 8, 8)


def _records(quadrants: Array) -> Records:
    return dict(zip(_QUADRANTS, quadrants.swapaxes(0, 1), strict=True))


def _reciprocal_rank(order: Array) -> float:
    """Record i's own quadrant is candidate i."""
    return float(np.mean(1 / (1 + np.argmax(order == np.arange(len(order))[:, None], axis=1))))


def _nearest(train: Array, test: Array) -> Array:
    distances = nan_euclidean_distances(test.reshape(len(test), -1), train.reshape(len(train), -1))
    return np.asarray(np.nan_to_num(distances, nan=np.inf).argmin(axis=1))


def run() -> None:
    """Fit the three networks on one declared graph, print their scores and draw some digits."""
    console, digits, rng = Console(highlight=False), load_digits(), np.random.default_rng(0)
    order = rng.permutation(len(digits.target))
    whole, label = _quadrants(digits.images[order]), digits.target[order]
    seen = np.where(rng.random((len(whole), 4, 1)) < _HIDDEN, np.nan, whole)
    train, test = slice(len(whole) // 2), slice(len(whole) // 2, None)

    graph = nx.complete_graph(["digit", *_QUADRANTS])
    graph.add_node("digit", kind="label")
    console.print(
        f"Each of {len(whole):,} handwritten digits is a record of four quadrants and a label.\n"
        f"{_HIDDEN:.0%} of the quadrants are hidden. Half the records train, on this graph:\n\n"
        f"    graph = nx.complete_graph({list(graph)})\n"
        "    graph.add_node('digit', kind='label')\n",
        markup=False,
        soft_wrap=True,
    )
    scores = Table("held out", "digit:\naccuracy", "top left quadrant:\nmean reciprocal rank")
    asked, candidates = _records(seen[test]), whole[test, 0]
    networks = [GaussianNetwork(graph), MarginNetwork(graph), PerceptronNetwork(graph)]
    for network in networks:
        with console.status(f"Fitting {type(network).__name__}"):
            network.fit(_records(seen[train]) | {"digit": label[train]})
            accuracy = np.mean(network.predict(asked, "digit") == label[test])
            ranking = network.rank(asked, "top left", candidates=candidates, k=len(candidates))
        found = _reciprocal_rank(ranking.indices)
        scores.add_row(type(network).__name__, f"{accuracy:.3f}", f"{found:.3f}")

    accuracy = np.mean(label[train][_nearest(seen[train], seen[test])] == label[test])
    donors = seen[train][~np.isnan(seen[train, 0, 0])]
    borrowed = donors[_nearest(donors[:, 1:], seen[test, 1:]), 0]
    found = _reciprocal_rank(np.argsort(euclidean_distances(borrowed, candidates), axis=1))
    scores.add_row("nearest neighbour", f"{accuracy:.3f}", f"{found:.3f}", style="dim")
    chance = np.mean(1 / np.arange(1, len(candidates) + 1))
    scores.add_row("chance", f"{1 / 10:.3f}", f"{chance:.3f}", style="dim")
    console.print(scores)
    console.print(f"The true quadrant is ranked among those of all {len(candidates)} test digits.")

    gaps = np.isnan(seen[test, :, 0]).sum(axis=1)
    rows = np.flatnonzero((gaps == 1) | (gaps == 2))[:_SHOWN]
    with console.status("Predicting the hidden quadrants"):
        filled = networks[0].impute(_records(seen[test][rows]))
    figure = _draw(seen[test][rows], filled, whole[test][rows], label[test][rows])
    with atomic_write(_PICTURE) as file:
        figure.savefig(file, format="png", dpi=110)
    console.print(f"Saved {_PICTURE}: digits with their predicted quadrants.")

    figure = fill_series(console)
    with atomic_write(_SERIES) as file:
        figure.savefig(file, format="png")
    console.print(f"Saved {_SERIES}: the series with their fills and intervals.")


def _draw(seen: Array, filled: Records, whole: Array, label: Array) -> Figure:
    figure = Figure(figsize=(10, 3.5), layout="constrained")
    grid = figure.subplots(3, len(seen), subplot_kw={"xticks": [], "yticks": []})
    predicted = _images(np.stack([filled[name] for name in _QUADRANTS], axis=1))
    for column, given in enumerate(_images(seen)):
        hidden = np.isnan(given)
        layers = [
            (given, np.where(hidden, 2.0, np.nan)),
            (given, np.where(hidden, predicted[column], np.nan)),
            (_images(whole)[column], np.full((8, 8), np.nan)),
        ]
        for axes, (ink, guess) in zip(grid[:, column], layers, strict=True):
            axes.imshow(ink, cmap="Greys", vmin=0, vmax=16)
            axes.imshow(guess, cmap="Oranges", vmin=-1, vmax=16)
        grid[1, column].set_xlabel(str(filled["digit"][column]), color="#b34700")
        grid[2, column].set_xlabel(str(label[column]))
    for axes, name in zip(grid[:, 0], ["given", "predicted", "true"], strict=True):
        axes.set_ylabel(name)
    figure.suptitle("GaussianNetwork predicts the hidden quadrants (orange) and the digit")
    return figure
