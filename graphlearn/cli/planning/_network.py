"""The network that ``fill`` and ``audit`` ask."""

from collections.abc import Sequence

from graphlearn.cli._model import FittedModel, Questions
from graphlearn.cli._terminal import say
from graphlearn.cli.planning._prepare import prepare
from graphlearn.cli.planning._related import in_words
from graphlearn.cli.planning._study import Study
from graphlearn.io.tables import Options


def network_for(
    model: str | None, files: Sequence[str], options: Options, study: Study, remote: bool = False
) -> Questions:
    """The files as questions for a saved network, or for one that is fitted to them."""
    if model is not None:
        if flag := study.declaring_flag:
            raise ValueError(f"{flag} shapes a fit, and {model} is fitted already. Drop one.")
        return Questions.open(FittedModel.load(model, needs_network="this command"), files, options)
    plan = prepare(files, options, study=study)
    asked = Questions.about(FittedModel.of(plan.fit(remote)), plan.table, options, plan.recoded)
    if found := [node for node in asked.model.relating if node.inferred]:
        say(f"Rows are related by {in_words(found)}, which helped with held-out cells.")
    return asked
