"""The network that ``fill`` and ``audit`` ask."""

from collections.abc import Sequence

from graphlearn.cli._model import FittedModel, Questions
from graphlearn.cli.planning._prepare import prepare
from graphlearn.io.tables import Options


def network_for(
    model: str | None, files: Sequence[str], options: Options, remote: bool
) -> Questions:
    """The files as questions for a saved network, or for one that is fitted to them."""
    if model is not None:
        return Questions.open(FittedModel.load(model, needs_network="this command"), files, options)
    plan = prepare(files, options)
    return Questions.about(FittedModel.of(plan.fit(remote)), plan.table, options)
