import networkx as nx
import numpy as np
import pandas as pd
import pytest

import graphlearn as gl
from graphlearn.features import fit_encoder
from graphlearn.learners import ColumnInputs, Response
from graphlearn.learners.objects import ObjectRidge, kernel_shares, whole_kernel
from graphlearn.records import as_table
from graphlearn.relations import parse_graph, resolve_class

DUAL, PRIMAL = {}, {"covariates": np.zeros((300, 0))}
FORMS = pytest.mark.parametrize("form", [DUAL, PRIMAL], ids=["dual", "primal"])


def records(seed, n=300, vocabulary=30):
    """Two texts and a number, and the sum of the number and of the first text's words."""
    effects = np.random.default_rng(0).standard_normal(vocabulary)
    rng = np.random.default_rng(seed)
    words, size = rng.integers(vocabulary, size=(2, n, 4)), rng.standard_normal(n)
    text, other = ([" ".join(f"w{word}" for word in row) for row in part] for part in words)
    table = pd.DataFrame({"text": text, "other": other, "size": size})
    return table, effects[words].sum(axis=2).T + np.column_stack([size, np.zeros(n)])


def encoders_of(frame, kernel=gl.kernels.Text):
    table, encoders = as_table(frame), {}
    kernels = {name: kernel() for name in frame if name != "size"}
    for c, node in enumerate(parse_graph(nx.complete_graph(list(frame)), kernels).nodes):
        source = resolve_class(node, table)
        encoder = fit_encoder(source, source.read(table), max_rank=4, seed=0)
        encoders[c] = encoder if node.name == "size" else whole_kernel(source, source.kernel)
    return encoders


def inputs_of(encoders, frame):
    columns = [encoder.source.read(as_table(frame)) for encoder in encoders.values()]
    return ColumnInputs(columns)


def fitted(encoders, frame, target, groups=None, **options):
    groups = np.arange(len(frame)) if groups is None else groups
    response = Response(target - target.mean(axis=0), np.ones(len(frame)), groups)
    learner = ObjectRidge(encoders, **options)
    return learner.fit(inputs_of(encoders, frame), response, np.random.default_rng(0))


def squared_text():
    return gl.kernels.Text() * gl.kernels.Text() + gl.kernels.Text()


@FORMS
@pytest.mark.parametrize("kernel", [gl.kernels.Text, squared_text])
def test_it_learns_what_four_features_lose(form, kernel):
    (train, y), (test, truth) = records(1), records(2)
    encoders = encoders_of(train, kernel)
    fit = fitted(encoders, train, y[:, :1], **form)
    predicted = fit.predictor(inputs_of(encoders, test))[:, 0] + y[:, 0].mean()
    error = np.mean((predicted - truth[:, 0]) ** 2)
    assert error < 0.15 * truth[:, 0].var()
    held_out = fit.held_out(inputs_of(encoders, train), np.arange(300))[:, 0] + y[:, 0].mean()
    assert np.mean((held_out - y[:, 0]) ** 2) == pytest.approx(error, rel=0.5)


def test_an_idle_text_gets_a_small_share():
    train, y = records(1)
    encoders, target = encoders_of(train), y[:, :1] - y[:, 0].mean()
    shares = kernel_shares(encoders, inputs_of(encoders, train), target, np.random.default_rng(0))
    assert shares[1] < 0.1 * shares[0]


@pytest.mark.parametrize("form", [DUAL, {"dual_rows": 200, "entries": 0}, PRIMAL])
def test_a_held_out_answer_ignores_its_whole_group(form):
    groups = np.arange(300) // 3
    frame = records(1)[0].assign(text=[f"a{g} b{g} row{row}" for row, g in enumerate(groups)])
    target = np.random.default_rng(3).standard_normal((100, 20))[groups]
    encoders = encoders_of(frame)
    fit = fitted(encoders, frame, target, groups, **form)
    answers = fit.held_out(inputs_of(encoders, frame), np.arange(300))
    assert np.corrcoef(answers.ravel(), target.ravel())[0, 1] < 0.1


def test_the_dual_is_kernel_ridge_regression_with_and_without_a_record():
    frame, y = records(1)
    encoders, target = encoders_of(frame), y[:, :1] - y[:, 0].mean()
    fit, inputs = fitted(encoders, frame, target, shares={0: 1.0}), inputs_of(encoders, frame)
    centring = np.eye(300) - 1 / 300
    gram = centring @ encoders[0].source.kernel(frame["text"]) @ centring
    gram = gram / gram.diagonal().mean() + 1
    # With residuals λα, the fitted values are K·residuals / λ.
    own = fit.predictor(inputs)
    ridge = np.median(gram @ (target - own) / own)
    np.testing.assert_allclose(gram @ np.linalg.solve(gram + ridge * np.eye(300), target), own)
    answers = fit.held_out(inputs, np.arange(300))
    for row in range(0, 300, 60):
        rest = np.arange(300) != row
        duals = np.linalg.solve(gram[rest][:, rest] + ridge * np.eye(299), target[rest])
        np.testing.assert_allclose(answers[row], gram[row, rest] @ duals, atol=1e-6)


@FORMS
@pytest.mark.parametrize("name", ["text", "size"])
def test_a_missing_class_stands_at_its_expectation(form, name):
    frame, y = records(1)
    frame[name] = frame[name].mask(np.arange(300) % 10 == 1)
    encoders, values = encoders_of(frame), frame[name].dropna().to_numpy()
    predict = fitted(encoders, frame, y[:, :1], **form).predictor
    every = frame.iloc[[0] * len(values)].assign(**{name: values})
    lacking = predict(inputs_of(encoders, every.drop(columns=name)[:1]))[0, 0]
    assert lacking == pytest.approx(predict(inputs_of(encoders, every)).mean(), abs=1e-4)


def test_two_texts_share_what_they_learn_of_a_word():
    (train, y), (test, truth) = records(1, vocabulary=200), records(2, vocabulary=200)
    encoders, errors = encoders_of(train), []
    for form in (PRIMAL, DUAL):
        fit = fitted(encoders, train, y.sum(axis=1, keepdims=True), **form)
        errors.append(np.var(fit.predictor(inputs_of(encoders, test))[:, 0] - truth.sum(axis=1)))
    assert errors[0] < 0.8 * errors[1]


def test_without_a_class_there_is_nothing_to_learn():
    frame, y = records(1)
    assert fitted(encoders_of(frame), frame, y, shares={}) is None
