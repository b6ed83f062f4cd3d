"""``graphlearn fit``."""

from collections.abc import Sequence

import graphlearn as gl
from graphlearn.cli._data import cluster
from graphlearn.cli._recipe import prepare
from graphlearn.cli._terminal import count, say
from graphlearn.io import check_output
from graphlearn.io.tables import Options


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
        recipe = prepare(files, options, target, graph, method)
        model = recipe.fit(remote=scheduler is not None)
    gl.save(model, output)
    size = f"{count(recipe.n_rows, 'row')} and {count(len(recipe.columns), 'column')}"
    say(f"Fitted {type(model).__name__} to {size}, and saved it as {output}.")
