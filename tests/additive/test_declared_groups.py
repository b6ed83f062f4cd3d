"""Nodes that relate records, in an additive model's ``components``."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import graphlearn as gl

CLASSIFIERS = [gl.AdditiveClassifier, gl.AdditiveSVC, gl.AdditiveLSSVC]


def visits(seed=0):
    """Each ward has its own measurements, and a coin for an outcome."""
    rng, ward = np.random.default_rng(seed), np.arange(400) // 20
    cells = rng.normal(size=(20, 8))[ward] + rng.normal(0, 0.1, (400, 8))
    return pd.DataFrame(cells, columns=[*"abcdefgh"]).assign(ward=ward), ward % 2


def star(kind=None):
    graph = nx.star_graph(["y", *"abcdefgh"])
    graph.add_node("y", target=True)
    graph.add_nodes_from(["ward"] if kind else [], kind=kind)
    return graph


def test_a_declared_group_does_what_the_argument_does():
    X, y = visits()
    declared = gl.AdditiveClassifier(star("group")).fit(X, y)
    given = gl.AdditiveClassifier(star()).fit(X, y, groups=X["ward"])
    assert np.array_equal(declared.predict_proba(X), given.predict_proba(X))
    assert declared.predict(X.drop(columns="ward")).shape == y.shape


@pytest.mark.parametrize("make", CLASSIFIERS[1:])
def test_an_svm_is_calibrated_on_new_groups(make):
    found = make(star("group")).fit(*visits()).predict_proba(visits(1)[0])
    assert found.max(axis=1).mean() < 0.7


@pytest.mark.parametrize("make", CLASSIFIERS)
def test_a_time_is_refused_by_name(make):
    with pytest.raises(ValueError, match=f"'ward' is of kind 'time', by which {make.__name__}"):
        make(star("time")).fit(*visits())
