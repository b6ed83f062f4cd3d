"""The column that says whether a follow-up ended in the event, or was censored."""

import re
import shlex
from dataclasses import dataclass

import networkx as nx
import polars as pl

from graphlearn.cli._data import head
from graphlearn.core import nearest, warn
from graphlearn.io.tables import (
    Batch,
    TableFile,
    find_column,
    match_names,
    spell,
    unnamed,
    with_settings,
)

_NAMED_AS_TIME = re.compile(r"time|days|weeks|months|years|duration|tenure|surv|follow", re.I)
_NAMED_AS_EVENT = re.compile(r"event|status|cens|died|dea[dt]|churn", re.I)


@dataclass(frozen=True)
class Event:
    """The event happened where a ``column`` holds one of the ``codes``, or else 1 or true."""

    column: str
    codes: tuple[str, ...] = ()

    @classmethod
    def read(cls, text: str, table: TableFile, flag: str) -> "Event":
        """From ``status``, ``status=2`` or ``status=relapse,death``."""
        ((column, typed),) = with_settings([text], table.columns, flag).items()
        if not typed:
            return cls(column)
        found = (_as_text(batch.values[column]).drop_nulls().unique() for batch in table.batches())
        levels = pl.concat(found).unique().sort().to_list()
        wanted = [typed] if match_names([typed], levels) else [*map(str.strip, typed.split(","))]
        codes = match_names(wanted, levels)
        for code in (code for code in wanted if code not in codes):
            raise ValueError(f"{flag}: {column!r} is never {code!r}. {nearest(code, levels)}")
        return cls(column, tuple(codes.values()))

    def __call__(self, batch: Batch) -> pl.Series:
        """Whether each row holds one of the codes; null where it holds nothing."""
        return _as_text(batch.values[self.column]).is_in(self.codes)


def _as_text(column: pl.Series) -> pl.Series:
    text = spell(unnamed(column))
    return text.str.strip_suffix(".0") if column.dtype.is_float() else text


def add_survival(graph: nx.Graph, table: TableFile, text: str) -> Event:
    """Make one class of the two columns that ``--survival`` names, and return its event."""
    typed, _, rest = text.partition(",")
    if not rest:
        raise ValueError(
            "--survival takes a time and its event, as in --survival days,died or "
            f"--survival days,status=2; got {text!r}."
        )
    event = Event.read(rest.strip(), table, "--survival")
    columns = [find_column(typed.strip(), table.columns, "--survival"), event.column]
    if len(set(columns) & set(graph)) < 2:
        raise ValueError(f"--survival needs two columns that are not left out; got {text!r}.")
    graph.remove_nodes_from(columns)
    graph.add_node(",".join(columns), kind="survival", columns=columns)
    return event


def advise_on_event(table: TableFile, target: str) -> None:
    """A regression would take a time that was cut short for the time of the event."""
    if not _NAMED_AS_TIME.search(target):
        return
    for name in filter(_NAMED_AS_EVENT.search, table.columns):
        if name != target and unnamed(head(table).values[name]).drop_nulls().n_unique() in (2, 3):
            warn(
                f"if {name!r} says whether {target!r} ended in an event or was cut short, add "
                f"--event {shlex.quote(name)}, for a model of survival."
            )
            return
