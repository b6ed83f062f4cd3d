"""An estimator that is ready to fit, with the rows that it learns from."""

import inspect
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from graphlearn import records
from graphlearn.cli._data import FileRows, Recoded, column_of
from graphlearn.cli._terminal import count
from graphlearn.cli.planning._event import Event
from graphlearn.cli.planning._study import Study
from graphlearn.core import cached_property, warn
from graphlearn.io.tables import Batch, TableFile, unnamed


@dataclass(frozen=True)
class FitPlan:
    """An estimator and the columns that it learns from.

    ``y`` is an additive model's target, and with an ``event`` it is the time of a follow-up. For a
    network, that is the event of its survival class. ``group`` is the column that deals the folds.
    Rows that are declared to be ``related`` are fitted together.
    """

    table: TableFile
    estimator: Any
    columns: list[str]
    target: str | None
    y: str | None
    study: Study
    event: Event | None
    group: str | None
    recoded: Recoded
    related: bool

    @property
    def outcome(self) -> list[str]:
        """The columns that a row needs, to teach an additive model."""
        return [] if self.y is None else [self.y, self.event.column] if self.event else [self.y]

    @cached_property
    def n_rows(self) -> int:
        if not any(self.table.gaps[name] for name in self.outcome):
            return self.table.n_rows
        return sum(self.labelled(batch).values.height for batch in self.table.batches())

    def labelled(self, batch: Batch) -> Batch:
        """The rows that the estimator can learn from."""
        for name in self.outcome:
            batch = batch.filter(unnamed(batch.values[name]).is_not_null())
        return batch

    def whole(self) -> Batch:
        """All the rows that it can learn from."""
        return Batch.concat(list(map(self.labelled, self.table.batches())))

    def rows(self, batch: Batch) -> FileRows:
        columns = {name: batch.values[name] for name in [*self.columns, *self.outcome]}
        columns |= {name: recode(batch) for name, recode in self.recoded.items()}
        return FileRows.of(columns, batch.cells.lines, self.table.units)

    def follow_up(self, batch: Batch) -> tuple[records.Table, records.Table]:
        """``X`` and ``y`` for a model of survival, whose columns keep their names in messages."""
        table = self.rows(batch).table()
        outcome = dict(zip(("time", "event"), map(table.__getitem__, self.outcome), strict=True))
        X = replace(table, names=tuple(name for name in table.names if name not in self.outcome))
        return X, records.Table(tuple(outcome), table.rows, outcome.__getitem__)

    def groups(self, batch: Batch) -> records.Column | None:
        return None if self.group is None else column_of(batch, self.group)

    def fit(self, remote: bool = False) -> Any:
        def tables(batches: Iterable[Batch]) -> Iterator[records.Table]:
            for batch in map(self.labelled, batches):
                if batch.values.height:
                    table = self.rows(batch).table(self.y)
                    yield replace(table, weight=self.study.read_weights(batch))

        taken = inspect.signature(self.estimator.fit).parameters
        if self.study.weights is not None and "sample_weight" not in taken:
            raise ValueError("--weights is for --method additive, svc or lssvc, with a --target.")
        needs_memory = "--event" if self.study.event else self.study.related.flag
        if needs_memory and remote:
            raise ValueError(
                f"{needs_memory} needs the rows on this machine. Leave --scheduler out."
            )
        if self.study.event:
            whole = self.whole()
            weight = self.study.read_weights(whole)
            return self.estimator.fit(*self.follow_up(whole), weight, self.groups(whole))
        if self.group and self.y and "groups" in taken:
            whole = self.whole()
            return self.estimator.fit(next(tables([whole])), None, groups=self.groups(whole))
        if self.table.in_memory or self.related:
            chunks = records.as_chunks(next(tables([self.whole()])))
        else:
            chunks = records.stream_chunks(lambda: tables(self.table.batches()))
        chunks = records.on_cluster(chunks) if remote else chunks
        return self.estimator.fit(chunks, None) if self.y else self.estimator.fit(chunks)

    def notice_of_idle_rows(self) -> None:
        """Count the rows that teach the estimator nothing."""
        table, lacking = self.table, self.table.n_rows - self.n_rows
        if lacking and self.event:
            either = " or ".join(map(repr, self.outcome))
            warn(f"left out {count(lacking, 'row')} where {either} is missing.")
        elif lacking:
            warn(
                f"left out {count(lacking, 'row')} where the target {self.y!r} is missing. "
                "A network (--method gaussian) learns from such rows too."
            )
        elif all(table.gaps[name] for name in self.columns):

            def blank(batch: Batch) -> int:
                gaps = [unnamed(batch.values[name]).is_null() for name in self.columns]
                return pl.select(pl.all_horizontal(gaps).sum()).item()

            if empty := sum(map(blank, table.batches())):
                warn(f"{table.name}: {count(empty, 'empty row')} had nothing to teach.")
