"""An estimator that is ready to fit, with the rows that it learns from."""

import inspect
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from graphlearn import records
from graphlearn.cli._data import FileRows, head
from graphlearn.cli._terminal import count
from graphlearn.cli.planning._event import Event
from graphlearn.cli.planning._study import Study
from graphlearn.core import cached_property, warn
from graphlearn.io.tables import Batch, TableFile, unnamed


@dataclass(frozen=True)
class FitPlan:
    """An estimator and the columns that it learns from.

    ``y`` is an additive model's target, and with an ``event`` it is the time of a follow-up.
    """

    table: TableFile
    estimator: Any
    columns: list[str]
    target: str | None
    y: str | None
    study: Study
    event: Event | None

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

    def follow_up(self, batch: Batch) -> tuple[records.Table, records.Table]:
        """``X`` and ``y`` for a model of survival, whose columns keep their names in messages."""
        assert self.event is not None
        columns = batch.values[self.columns].to_dict()
        columns[self.event.column] = self.event.happened(batch)
        table = FileRows.of(columns, batch.cells.lines, self.table.units).table()
        outcome = {"time": table[self.y], "event": table[self.event.column]}
        X = replace(table, names=tuple(name for name in self.columns if name != self.y))
        return X, records.Table(tuple(outcome), table.rows, outcome.__getitem__)

    def fit(self, remote: bool = False) -> Any:
        def tables(batches: Iterator[Batch]) -> Iterator[records.Table]:
            for batch in map(self.labelled, batches):
                if batch.values.height:
                    rows = FileRows.of(
                        batch.values[self.columns], batch.cells.lines, self.table.units
                    )
                    yield replace(rows.table(self.y), weight=self.study.read_weights(batch))

        taken = inspect.signature(self.estimator.fit).parameters
        for flag, argument in (("groups", "groups"), ("weights", "sample_weight")):
            if getattr(self.study, flag) is not None and argument not in taken:
                methods = "additive" if flag == "groups" else "additive, svc or lssvc"
                raise ValueError(f"--{flag} is for --method {methods}, with a --target.")
        if flag := "--event" if self.event else "--groups" if self.study.groups else "":
            if remote:
                raise ValueError(f"{flag} needs the rows on this machine. Leave --scheduler out.")
            whole = self.whole()
            groups, weight = self.study.read_groups(whole), self.study.read_weights(whole)
            if self.event:
                return self.estimator.fit(*self.follow_up(whole), weight, groups)
            return self.estimator.fit(next(tables(iter([whole]))), None, groups=groups)
        if self.table.in_memory:
            chunks = records.as_chunks(next(tables(iter([head(self.table)]))))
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
