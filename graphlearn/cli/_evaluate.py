"""``graphlearn evaluate``."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import polars as pl

import graphlearn as gl
from graphlearn.cli._data import FileRows
from graphlearn.cli._plan import prepare
from graphlearn.cli._study import Study
from graphlearn.cli._terminal import say, show
from graphlearn.io import check_output
from graphlearn.io.tables import Batch, Options, check_table_output


def run(
    files: Sequence[str],
    options: Options,
    target: str,
    report: str | None,
    graph: str | None,
    method: str | None,
    output: str | None,
    **study: Any,
) -> None:
    inputs = [*files, *filter(None, [graph])]
    check_table_output(output, inputs)
    if report is not None:
        check_output(report, [*inputs, *filter(None, [output])])
    plan = prepare(files, options, target, graph, method, Study(**study))
    whole = Batch.concat(list(map(plan.labelled, plan.table.batches())))
    X = FileRows.of(whole.values[plan.columns], whole.cells.lines).table()
    groups, weight = plan.study.read_groups(whole), plan.study.read_weights(whole)
    result = gl.evaluate(
        plan.estimator,
        X,
        plan.y or plan.target,
        groups=groups and groups.cells(),
        sample_weight=weight,
    )
    if report is not None:
        from graphlearn.plot.report import write_report

        write_report(result, report, title=", ".join(Path(name).name for name in files))
    show(result.scores.with_columns(pl.col(pl.Float64).round_sig_figs(4)), output)
    say(result.verdict)
    if report is not None:
        say(f"Wrote {report}.")
