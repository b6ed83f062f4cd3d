"""``graphlearn fit``."""

from collections.abc import Sequence

import graphlearn as gl
from graphlearn.cli._data import cluster
from graphlearn.cli._plan import prepare
from graphlearn.cli._terminal import count, say
from graphlearn.io import check_output
from graphlearn.io.tables import Options
from graphlearn.networks import Network, fit_decoder


def run(
    files: Sequence[str],
    options: Options,
    output: str,
    target: str | None,
    graph: str | None,
    method: str | None,
    scheduler: str | None,
) -> None:
    check_output(output, [*files, *filter(None, [graph])])
    with cluster(scheduler):
        plan = prepare(files, options, target, graph, method)
        model = plan.fit(remote=scheduler is not None)
    if plan.target is not None and isinstance(model, Network):
        fit_decoder(model, plan.target)
    gl.save(model, output)
    size = f"{count(plan.n_rows, 'row')} and {count(len(plan.columns), 'column')}"
    say(f"Fitted {type(model).__name__} to {size}, and saved it as {output}.")
