"""Tables, graph files and model files.

Names load on first use, so that reading a table does not import the estimators.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from graphlearn.io._atomic import PathLike, atomic_write, check_output

if TYPE_CHECKING:
    from graphlearn.io.graphs import read_graph, write_graph
    from graphlearn.io.models import load, save
    from graphlearn.io.tables import read_table

__all__ = [
    "PathLike",
    "atomic_write",
    "check_output",
    "load",
    "read_graph",
    "read_table",
    "save",
    "write_graph",
]

_MODULES = {
    "load": "models",
    "read_graph": "graphs",
    "read_table": "tables",
    "save": "models",
    "write_graph": "graphs",
}


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
