"""``graphlearn evaluate``."""

import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import polars as pl

import graphlearn as gl
from graphlearn.cli._data import beside, carried
from graphlearn.cli._terminal import say, show
from graphlearn.cli.planning._plan import FitPlan
from graphlearn.cli.planning._prepare import prepare
from graphlearn.cli.planning._study import Study
from graphlearn.io import check_output
from graphlearn.io.tables import Batch, Carrier, Options, check_table_output, spell, write_table
from graphlearn.relations.screening.leaks import LEAK_NOTICE


def _write_predictions(
    answers: pl.DataFrame,
    files: Sequence[str],
    plan: FitPlan,
    whole: Batch,
    path: str,
    inputs: Sequence[str],
) -> None:
    """The rows as they were typed, so that each answer stands beside its truth."""
    carrier, names = Carrier(files, plan.table, path), carried(plan.table)
    ours = [spell(c).alias(c.name) if c.dtype == pl.Object else c for c in answers]
    frame = beside(carrier.columns(whole, names), ours)
    write_table([frame], path, inputs, marks=carrier.marks(names))


def run(
    files: Sequence[str],
    options: Options,
    target: str,
    report: str | None,
    predictions: str | None,
    graph: str | None,
    method: str | None,
    output: str | None,
    no_groups: bool = False,
    **study: Any,
) -> None:
    inputs = [*files, *filter(None, [graph])]
    check_table_output(output, inputs)
    check_table_output(predictions, [*inputs, *filter(None, [output])])
    if report is not None:
        check_output(report, [*inputs, *filter(None, [output, predictions])])
    plan = prepare(files, options, target, graph, method, Study.take(study))
    # A network also relates its rows by the group, however they are dealt.
    if no_groups and plan.y and plan.study.related.groups:
        raise ValueError("--groups and --no-groups contradict each other. Give one.")
    whole = plan.whole()
    X, y = (
        plan.follow_up(whole) if plan.event else (plan.rows(whole).table(), plan.y or plan.target)
    )
    groups, weight = plan.groups(whole), plan.study.read_weights(whole)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", LEAK_NOTICE)  # The verdict has it.
        result = gl.evaluate(
            plan.estimator,
            X,
            y,
            groups=False if no_groups else groups and groups.cells(),
            sample_weight=weight,
        )
    if report is not None:
        from graphlearn.plot.report import write_report

        write_report(
            result, report, title=", ".join(Path(name).name for name in files), inputs=inputs
        )
    if predictions is not None:
        _write_predictions(result.predictions, files, plan, whole, predictions, inputs)
    show(result.scores.with_columns(pl.col(pl.Float64).round_sig_figs(5)), output, inputs)
    say(result.verdict)
    if written := list(filter(None, [report, predictions])):
        say(f"Wrote {' and '.join(written)}.")
