"""Data sets as records of several views, and the scores that the network benchmarks share."""

from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
from sklearn.datasets import load_digits

from benchmarks._common import load
from graphlearn import kernels

PROPERTIES = [
    "minimum_degree",
    "molecular_weight",
    "h_bond_donors",
    "rings",
    "rotatable_bonds",
    "polar_surface_area",
]


def views_of(data: Path, name: str) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """The four quadrants of scikit-learn's digits, or the six views of ``mfeat``, and the label."""
    if name == "digits":
        digits = load_digits()
        halves = {"top": slice(4), "bottom": slice(4, 8)}, {"left": slice(4), "right": slice(4, 8)}
        views = {
            f"{row} {column}": digits.images[:, halves[0][row], halves[1][column]].reshape(-1, 16)
            for row in halves[0]
            for column in halves[1]
        }
        return views, digits.target.astype(str)
    table = load(data, "mfeat")
    prefixes = ["fou", "fac", "kar", "pix", "zer", "mor"]
    views = {p: table.filter(regex=f"^{p}_").to_numpy(float) for p in prefixes}
    return views, table["digit"].to_numpy().astype(str)


def halves(n: int, rng: np.random.Generator) -> list[np.ndarray]:
    return np.array_split(rng.permutation(n), 2)


def rows_of(views: dict, rows: np.ndarray) -> dict:
    return {name: values[rows] for name, values in views.items()}


def hide_views(views: dict, chance: float, rng: np.random.Generator) -> dict:
    return {k: np.where(rng.random((len(v), 1)) < chance, np.nan, v) for k, v in views.items()}


def hide_cells(frame: pd.DataFrame, chance: float, rng: np.random.Generator) -> pd.DataFrame:
    return frame.mask(rng.random(frame.shape) < chance)


def mean_reciprocal_rank(indices: np.ndarray) -> float:
    """From a full ranking in which record i's own object is candidate i."""
    return float(np.mean(1 / (1 + np.argmax(indices == np.arange(len(indices))[:, None], axis=1))))


def rank_of_scores(scores: np.ndarray) -> float:
    return mean_reciprocal_rank(np.argsort(-scores, axis=1, kind="stable"))


def chance_rank(candidates: int) -> float:
    return float(np.mean(1 / np.arange(1, candidates + 1)))


def esol_graph() -> nx.Graph:
    graph = nx.complete_graph(["molecule", "name", "properties", "log_solubility"])
    graph.add_node("molecule", kernel=kernels.Molecule(), columns="smiles")
    graph.add_node("name", kernel=kernels.Spectrum(k=(2, 4)))
    graph.add_node("properties", kernel=kernels.RBF(), columns=PROPERTIES)
    return graph


def esol_split(data: Path, seed: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    table = load(data, "esol").sample(frac=1, random_state=seed)
    return table[:902], table[902:]


def star_records(n: int, leaves: int, *, missing: float, seed: int = 0) -> pd.DataFrame:
    """A binary label, and numbers that each lean towards it by their own amount."""
    rng = np.random.default_rng(seed)
    label = rng.integers(2, size=n)
    values = rng.standard_normal((leaves, n)) + np.outer(np.linspace(0.2, 1.0, leaves), label - 0.5)
    values[rng.random(values.shape) < missing] = np.nan
    return pd.DataFrame({"label": label} | {f"x{j}": column for j, column in enumerate(values)})
