"""``graphlearn fit``."""

from collections.abc import Sequence
from typing import Any

import graphlearn as gl
from graphlearn.cli._data import cluster, head
from graphlearn.cli._terminal import count, say
from graphlearn.cli.planning._prepare import prepare
from graphlearn.cli.planning._related import as_flags, in_words
from graphlearn.cli.planning._study import Study
from graphlearn.io import check_output
from graphlearn.io.tables import Options
from graphlearn.networks import Network, describe, fit_decoder
from graphlearn.relations.screening.leaks import warn_of_leak


def run(
    files: Sequence[str],
    options: Options,
    output: str,
    target: str | None,
    graph: str | None,
    method: str | None,
    scheduler: str | None,
    **study: Any,
) -> None:
    check_output(output, [*files, *filter(None, [graph])])
    with cluster(scheduler):
        plan = prepare(files, options, target, graph, method, Study.take(study))
        model = plan.fit(remote=scheduler is not None)
    if plan.target is not None and isinstance(model, Network):
        fit_decoder(model, plan.target)
        first, classes = head(plan.table), describe(model).classes
        rows = plan.rows(first).table()
        names = [c.columns[0] for c in classes.values() if c.name != plan.target and not c.stacked]
        if (asked := classes[plan.target]).kind in ("label", "number"):
            warn_of_leak(rows, names, asked.read(rows), labels=asked.kind == "label")
    if isinstance(model, Network) and (
        found := [n for n in describe(model).relating if n.inferred]
    ):
        say(
            f"For fill and audit, rows are related by {in_words(found)}. For predict to use that "
            f"too, add {as_flags(found)}."
        )
    gl.save(model, output)
    size = f"{count(plan.n_rows, 'row')} and {count(len(plan.columns), 'column')}"
    say(f"Fitted {type(model).__name__} to {size}, and saved it as {output}.")
