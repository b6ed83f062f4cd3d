"""What the layers above may know of a fitted network, beyond its public questions."""

from collections.abc import Hashable, Iterator
from typing import Any

import networkx as nx

from graphlearn.core import Array, threads
from graphlearn.features import Encoder
from graphlearn.networks._adapters import Adapter
from graphlearn.networks._base import Network
from graphlearn.networks.filling import Imputation, Withheld
from graphlearn.networks.questions import contributions
from graphlearn.records import Column, Table
from graphlearn.relations import Description


def network_of(estimator: Any) -> Network:
    """A fitted network itself, or the one inside an adapter."""
    return estimator._network if isinstance(estimator, Adapter) else estimator


def describe(estimator: Network | Adapter) -> Description:
    """The classes of a fitted network or adapter, and what can be asked of each."""
    network, target = network_of(estimator), getattr(estimator, "target", None)
    if target is None and isinstance(network.graph, nx.Graph):
        target = next((name for name, marked in network.graph.nodes(data="target") if marked), None)
    classes = network._fitted.targets()
    return Description(
        classes={each.source.name: each.source for _, each in classes},
        target=target,
        questions={each.source.name: decoder.questions for decoder, each in classes},
        orders={each.source.name: each.source.order for _, each in classes},
        unused=network._fitted.schema.unused,
        relating=network._fitted.schema.relating,
        compared={
            network._fitted.schema.names[index]
            for predictor in network._fitted.model.predictors.values()
            for index in predictor.compared
        },
    )


def fit_decoder(network: Network, name: Hashable) -> None:
    """Do now what the first prediction of a class would, so that a saved model need not."""
    fitted = network._fitted
    is_related = fitted.related is not None and not all(n.inferred for n in fitted.schema.relating)
    with threads(network.n_jobs):
        for each in (fitted, fitted.together) if is_related else (fitted,):
            decoder, target = each.target(name)
            decoder.fit(target)


def with_evidence(network: Network, X: Any) -> Table:
    """Records with what they say of each other. Any rows of it may then be asked about alone.

    Every cell is evidence, so hide the target in the rows that will be asked.
    """
    with threads(network.n_jobs):
        return network._fitted.among(records_for(network, X))[1]


def filled_copy(
    network: Network, X: Any, min_confidence: float | None, level: float | None, **rules: Any
) -> tuple[Any, Imputation]:
    """What ``impute`` returns, and in place of its notices all that it found on the way.

    With a ``level``, the numbers' fills come with intervals.
    """
    return network._filled(X, min_confidence, level, **rules)


def drawn_copies(
    network: Network, X: Any, n_draws: int, random_state: Any = None, **rules: Any
) -> list[tuple[Any, list[Withheld]]]:
    """Each copy that ``sample`` returns, and in place of its notices the gaps that it leaves."""
    return network._drawn(X, n_draws, random_state, **rules)


def sampled_objects(network: Network) -> Iterator[tuple[Encoder, Column]]:
    """Each class's encoder, with the training objects that the network keeps."""
    return zip(network._fitted.schema.encoders, network._fitted.sample, strict=True)


def records_for(estimator: Network | Adapter, X: Any) -> Table:
    """New records as a table, under the names that the network knows."""
    return network_of(estimator)._fitted.schema.table(X)


def contributions_toward(
    network: Network, X: Table, name: Hashable, level: int | None
) -> dict[Hashable, Array]:
    """``contributions`` to the probability of one level, by its place in ``levels_``."""
    with threads(network.n_jobs):
        return contributions(network._fitted, X, name, level)
