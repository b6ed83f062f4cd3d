"""Learn from incomplete data: predict any missing object of a record from what it has.

The public interface is this module, ``graphlearn.kernels`` and ``graphlearn.plot``. Names load
on first use, so that the command line starts at once.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from graphlearn import kernels, plot
    from graphlearn.additive import (
        AdditiveClassifier,
        AdditiveLSSVC,
        AdditiveRegressor,
        AdditiveSurvival,
        AdditiveSVC,
    )
    from graphlearn.core import DataWarning, progress
    from graphlearn.evaluation import evaluate, explain_gaps
    from graphlearn.imputation import pool
    from graphlearn.io import load, read_graph, read_table, save, write_graph
    from graphlearn.networks import (
        GaussianNetwork,
        MarginNetwork,
        NetworkClassifier,
        NetworkImputer,
        NetworkRegressor,
        PerceptronNetwork,
        Ranking,
        suggest_graph,
    )
    from graphlearn.relations import add_hyperedge

__all__ = [
    "AdditiveClassifier",
    "AdditiveLSSVC",
    "AdditiveRegressor",
    "AdditiveSVC",
    "AdditiveSurvival",
    "DataWarning",
    "GaussianNetwork",
    "MarginNetwork",
    "NetworkClassifier",
    "NetworkImputer",
    "NetworkRegressor",
    "PerceptronNetwork",
    "Ranking",
    "add_hyperedge",
    "evaluate",
    "explain_gaps",
    "kernels",
    "load",
    "plot",
    "pool",
    "progress",
    "read_graph",
    "read_table",
    "save",
    "suggest_graph",
    "write_graph",
]

_LAYERS = {
    "additive": [name for name in __all__ if name.startswith("Additive")],
    "core": ["DataWarning", "progress"],
    "evaluation": ["evaluate", "explain_gaps"],
    "imputation": ["pool"],
    "io": ["load", "read_graph", "read_table", "save", "write_graph"],
    "networks": [name for name in __all__ if "Network" in name] + ["Ranking", "suggest_graph"],
    "relations": ["add_hyperedge"],
}


def _layer(name: str) -> Any:
    return import_module("graphlearn.core").imported(f"graphlearn.{name}")


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version("graphlearn")
    if name in ("kernels", "plot"):
        return _layer(name)
    for layer, names in _LAYERS.items():
        if name in names:
            return getattr(_layer(layer), name)
    raise AttributeError(f"module 'graphlearn' has no attribute {name!r}")


def __dir__() -> list[str]:
    return list(__all__)
