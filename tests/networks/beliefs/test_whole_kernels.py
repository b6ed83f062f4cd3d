import pickle

import numpy as np
import pandas as pd
import pytest

import graphlearn as gl
from graphlearn.networks.beliefs import Evidence, by_whole_kernels

NETWORKS = [gl.GaussianNetwork, gl.MarginNetwork, gl.PerceptronNetwork]
N = 150


def records(seed, n=N):
    """A value that is the sum of a text's words and of a number, beside three idle classes."""
    rng, effects = np.random.default_rng(seed), np.random.default_rng(0).standard_normal(30)
    words, size = rng.integers(30, size=(2, n, 4)), rng.standard_normal(n)
    text, noise = ([" ".join(f"w{word}" for word in row) for row in part] for part in words)
    table = pd.DataFrame(
        {
            "text": text,
            "noise": noise,
            "size": size,
            "coin": rng.choice(["heads", "tails"], n),
            "point": list(rng.standard_normal((n, 3))),
            "value": effects[words[0]].sum(axis=1) + size,
        }
    )
    for name in ("text", "size"):
        table[name] = table[name].mask(rng.random(n) < 0.1)
    return table


def fit(network, outputs):
    _, target = network._fitted.target("value")
    training = target.training_set(np.arange(N), outputs)
    return target, training, by_whole_kernels(training)


def answers(target, table, predictor):
    return target.ask(target.schema.table(table), lambda *asked: predictor(Evidence(*asked)))


@pytest.mark.parametrize("kind", NETWORKS)
def test_any_network_learns_what_its_features_lose(kind):
    train, test = records(1), records(2).dropna()
    centre = train["value"].mean()
    outputs = train[["value"]].to_numpy() - centre
    target, _, estimate = fit(kind(max_rank=4).fit(train), outputs)
    predictor = pickle.loads(pickle.dumps(estimate.predictor))
    predicted = answers(target, test, predictor)[:, 0] + centre
    assert np.mean((predicted - test["value"]) ** 2) < 0.2 * test["value"].var()


def test_without_a_neighbour_every_answer_is_zero():
    table = records(1)[["text", "value"]]
    table.loc[2:, "text"] = None
    target, _, estimate = fit(gl.GaussianNetwork().fit(table), np.ones((N, 2)))
    assert not estimate.held_out.any()
    assert not answers(target, table, estimate.predictor).any()
