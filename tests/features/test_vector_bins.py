"""Bins of short vectors, against the vectors' exact features."""

import networkx as nx
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import graphlearn as gl
from graphlearn.features import fit_encoder
from graphlearn.features.vector_bins import bin_vectors, rough_features
from graphlearn.records import as_table
from graphlearn.relations import Node, resolve_class

RNG = np.random.default_rng(0)
POINTS = RNG.standard_normal((120_000, 3))
POINTS[::11] = np.nan


def binned(vectors, kernel):
    table = as_table({"x": vectors})
    source = resolve_class(Node("x", ("x",), kernel=kernel), table)
    column = source.read(table)
    encoder = fit_encoder(source, column.take(slice(None, None, 100)), max_rank=32, seed=0)
    return bin_vectors(encoder, column), encoder.encode(column.take(slice(None, None, 37)))[0]


@pytest.mark.parametrize(
    "vectors",
    [
        POINTS,
        POINTS * [1e-9, 1e200, 0] + [0, 0, 7],
        np.sort(POINTS, axis=0),
        np.where(RNG.random(POINTS.shape) < 0.1, np.nan, POINTS),
        np.where(RNG.random(POINTS.shape) < 1e-5, 1e30, POINTS),
    ],
    ids=["normal", "units", "sorted", "gaps inside", "wild"],
)
def test_bins_keep_the_features(vectors):
    (table, codes), exact = binned(vectors, gl.kernels.RBF())
    assert_array_equal(codes == len(table), np.isnan(vectors).all(axis=1))
    found = np.vstack([table, 0 * table[:1]])[codes[::37]]
    assert np.mean((found - exact) ** 2) < 0.04 * np.mean(exact**2)


@pytest.mark.parametrize(
    ("vectors", "kernel"),
    [
        (POINTS, gl.kernels.RBF(gamma=30)),
        (POINTS, gl.kernels.Linear()),
        (POINTS[:50_000], gl.kernels.RBF()),
    ],
    ids=["too sharp", "cheap", "few"],
)
def test_no_bins_where_they_do_not_pay(vectors, kernel):
    assert binned(vectors, kernel)[0] is None


@pytest.mark.parametrize("method", ["fit", "partial_fit"])
def test_the_perceptron_learns_from_bins_what_it_learns_from_the_vectors(method):
    records = {"inside": np.square(POINTS).sum(axis=1) < 2.4, "x": POINTS}
    new = {"x": RNG.standard_normal((2000, 3))}
    coarse, exact = (
        getattr(gl.PerceptronNetwork(nx.Graph([("inside", "x")]), max_rank=rank), method)(records)
        for rank in ("auto", 64)
    )
    assert np.mean(coarse.predict(new, "inside") == exact.predict(new, "inside")) > 0.99
    strengths = [network.graph_.edges["inside", "x"]["strength"] for network in (coarse, exact)]
    assert_allclose(*strengths, rtol=0.05)
    assert strengths[0] != strengths[1]


@pytest.mark.parametrize("wild", [0.0, 1e30])
def test_single_precision_keeps_the_features_of_longer_vectors(wild):
    vectors = 1e9 + np.random.default_rng(1).standard_normal((3000, 9))
    vectors[5, 0] += wild
    table = as_table({"x": vectors})
    source = resolve_class(Node("x", ("x",)), table)
    encoder = fit_encoder(source, source.read(table), max_rank=64, seed=0)
    rough = np.matmul(*rough_features(encoder, vectors))
    assert_array_equal(rough[:, 0], 1)
    assert_allclose(rough[:, 1:], encoder.map(vectors), atol=1e-4)


def test_the_perceptron_learns_a_curved_rule_of_many_longer_vectors():
    x, new = np.split(np.random.default_rng(1).standard_normal((62_000, 6)), [60_000])
    records = {"inside": np.square(x).sum(axis=1) < 5.3, "x": x}
    rough, exact = (
        gl.PerceptronNetwork(max_rank=rank)
        .fit(records)
        .score({"inside": np.square(new).sum(axis=1) < 5.3, "x": new}, "inside")
        for rank in ("auto", 64)
    )
    assert rough > max(exact - 0.01, 0.93)
