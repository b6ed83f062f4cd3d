"""``--groups``, ``--time`` and ``--links``: the nodes that relate a table's rows."""

import shlex
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import networkx as nx
import polars as pl

from graphlearn.cli._data import head, open_files
from graphlearn.io.tables import (
    Options,
    TableFile,
    find_column,
    match_names,
    spell,
    unnamed,
    with_settings,
)
from graphlearn.relations import Relating

_SEPARATORS = "|;, "


@dataclass(frozen=True)
class Related:
    """The flags as typed. Each of the ``links`` is a column and its key, as in ``cites=paper``."""

    groups: Sequence[str] = ()
    time: Sequence[str] = ()
    links: Sequence[str] = ()

    @classmethod
    def take(cls, flags: dict[str, Any]) -> "Related":
        """Remove them from a command's ``flags``."""
        return cls(flags.pop("groups"), flags.pop("time"), flags.pop("links"))

    @property
    def flag(self) -> str:
        """One that was given, if any was."""
        return next((f"--{name}" for name, given in vars(self).items() if given), "")

    @property
    def named(self) -> list[str]:
        """The columns, as typed."""
        return [*self.groups, *self.time, *(n for each in self.links for n in each.split("=", 1))]

    def reading(self, files: Sequence[str], options: Options) -> Options:
        """Options under which links such as ``12,345`` are not read as one number."""
        if not self.links:
            return options
        with warnings.catch_warnings(action="ignore"):  # The command reads the files again.
            columns = open_files(files, replace(options, known={})).columns
        return replace(options, sets=(*self._keys(columns), *options.sets))

    def _keys(self, columns: Sequence[str]) -> dict[str, str]:
        keys = with_settings(self.links, columns, "--links")
        for name in (name for name, key in keys.items() if not key):
            example = shlex.quote(f"{name}={columns[columns[0] == name]}")
            raise ValueError(
                "--links takes a column and the column whose values it lists, as in "
                f"--links {example}."
            )
        return {name: find_column(key, columns, "--links") for name, key in keys.items()}

    def nodes(self, table: TableFile, options: Options) -> list[Relating]:
        columns, nodes = table.columns, []
        for kind, flag, names in (
            ("group", "--groups", self.groups),
            ("time", "--time", self.time),
        ):
            found = dict.fromkeys(find_column(name, columns, flag) for name in names)
            nodes += [Relating(name, kind, name) for name in found]
        stated = with_settings(options.sets, columns, "--sets")
        for name, key in self._keys(columns).items():
            separator = stated.get(name) or _separator(head(table).values, name, key)
            nodes.append(Relating(name, "links", name, key, separator))
        ignored = set(match_names(options.ignore, columns).values())
        for at, node in enumerate(nodes):
            if node.name in (each.name for each in nodes[:at]) or ignored & set(node.columns):
                raise ValueError(
                    f"{as_flags([node])} names a column that also goes to --groups, --time or "
                    "--ignore. Drop one."
                )
        return nodes


def _separator(values: pl.DataFrame, name: str, key: str) -> str | None:
    """The first that the links hold and no key does; None if they are lists already."""
    cells, keys = unnamed(values[name]), spell(unnamed(values[key]))
    if cells.dtype != pl.String:
        return None
    free = [mark for mark in _SEPARATORS if not keys.str.contains(mark, literal=True).any()]
    held = [mark for mark in free if cells.str.contains(mark, literal=True).any()]
    return next(iter(held + free), None)


def declare(graph: nx.Graph, nodes: Iterable[Relating]) -> None:
    """Add the nodes to a graph, in place of what it said of their columns."""
    for node in nodes:
        graph.add_node(node.name)
        graph.nodes[node.name].clear()
        graph.nodes[node.name].update(node.attributes)


def as_flags(nodes: Iterable[Relating]) -> str:
    """The flags that declare some nodes."""
    flags = {"group": "--groups", "time": "--time", "links": "--links"}
    return " ".join(
        f"{flags[node.kind]} {shlex.quote('='.join(map(str, node.columns)))}" for node in nodes
    )


def in_words(nodes: Iterable[Relating]) -> str:
    return " and ".join(f"the {node.kind} {node.column!r}" for node in nodes)
