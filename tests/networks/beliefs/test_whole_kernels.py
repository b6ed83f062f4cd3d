import pickle

import numpy as np
import pandas as pd
import pytest

import graphlearn as gl
from graphlearn.networks.beliefs._whole_kernels import by_whole_kernels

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


def fit(network, outputs, **options):
    _, target = network._fitted.target("value")
    training = target.training_set(np.arange(N), outputs)
    return target, training, by_whole_kernels(training, **options)


@pytest.fixture(scope="module")
def gaussian():
    return gl.GaussianNetwork(max_rank=4).fit(records(1))


@pytest.mark.parametrize("kind", NETWORKS)
def test_any_network_learns_what_its_features_lose(kind):
    train, test = records(1), records(2).dropna()
    centre = train["value"].mean()
    outputs = train[["value"]].to_numpy() - centre
    target, _, estimate = fit(kind(max_rank=4).fit(train), outputs)
    readout = pickle.loads(pickle.dumps(estimate.readout))
    predicted = target.ask(target.schema.table(test), readout)[:, 0] + centre
    assert np.mean((predicted - test["value"]) ** 2) < 0.2 * test["value"].var()
    scales = {term.encoder.source.name: term.scale for term in readout.kernels}
    assert scales["noise"] < 0.1 * scales["text"]


@pytest.mark.parametrize("most", [N, 100])
def test_a_held_out_answer_ignores_its_own_record(gaussian, most):
    outputs = np.random.default_rng(3).standard_normal((N, 200))
    _, training, estimate = fit(gaussian, outputs, most=most)
    assert estimate.held_out.shape == training.answers.shape
    assert abs(np.corrcoef(estimate.held_out.ravel(), training.answers.ravel())[0, 1]) < 0.1


def test_held_out_answers_are_those_of_a_regression_without_the_record(gaussian):
    table = records(1)
    outputs = table[["value"]].to_numpy() - table["value"].mean()
    target, training, estimate = fit(gaussian, outputs, classes=[0])
    held = np.flatnonzero(table["text"].notna())
    centring = np.eye(len(held)) - 1 / len(held)
    gram = centring @ target.schema.encoders[0].source.kernel(table["text"][held]) @ centring
    gram = gram / gram.diagonal().mean() + 1
    duals = estimate.readout.ridge.coefficients
    ridge = np.median((outputs[held] - gram @ duals) / duals)
    shown = training.held_out.collect(lambda batch, _: batch.observed[:, 0])
    for question in np.flatnonzero(shown)[::40]:
        own = held == training.held_out.rows[question]
        rest = gram[~own][:, ~own] + ridge * np.eye(len(held) - 1)
        expected = gram[own][:, ~own] @ np.linalg.solve(rest, outputs[held[~own]])
        np.testing.assert_allclose(estimate.held_out[question], expected[0], atol=1e-6)


def test_a_missing_class_stands_at_its_expectation(gaussian):
    table = records(1)
    target, _, estimate = fit(gaussian, table[["value"]].to_numpy() - table["value"].mean())
    for name in ("text", "size"):
        values = table[name].dropna().to_numpy()
        every = table.dropna().iloc[[0] * len(values)].assign(**{name: values})
        mean = target.ask(target.schema.table(every), estimate.readout).mean()
        lacking = target.schema.table(every.drop(columns=name)[:1])
        assert target.ask(lacking, estimate.readout)[0, 0] == pytest.approx(mean)


def test_without_a_class_every_answer_is_zero(gaussian):
    target, _, estimate = fit(gaussian, np.ones((N, 2)), classes=[])
    assert not estimate.held_out.any()
    answers = target.ask(target.schema.table(records(2, 5)), estimate.readout)
    np.testing.assert_array_equal(answers, np.zeros((5, 2)))
