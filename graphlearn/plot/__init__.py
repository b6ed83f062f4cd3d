"""Figures of graphs, gaps, series, draws, terms, embeddings, survival and calibration.

Each function returns a `matplotlib.figure.Figure` that needs no screen. Keep it with
``figure.savefig(path)``.
"""

from graphlearn.plot._calibration import calibration
from graphlearn.plot._components import components
from graphlearn.plot._draws import draws
from graphlearn.plot._embedding import embedding
from graphlearn.plot._explanation import explanation
from graphlearn.plot._graph import graph
from graphlearn.plot._missingness import missingness
from graphlearn.plot._series import series
from graphlearn.plot._survival import survival

__all__ = [
    "calibration",
    "components",
    "draws",
    "embedding",
    "explanation",
    "graph",
    "missingness",
    "series",
    "survival",
]
