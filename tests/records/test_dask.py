"""The estimators on a cluster of two processes, with partitions sorted by label."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.metrics import roc_auc_score

import graphlearn as gl

dd = pytest.importorskip("dask.dataframe")
distributed = pytest.importorskip("distributed")

STAR = nx.star_graph(["y", "a", "b", "c"])


def records(n, seed):
    rng = np.random.default_rng(seed)
    y = np.sort(rng.integers(2, size=n))
    frame = pd.DataFrame(
        {"a": rng.normal(y), "b": rng.normal(0, 1 + y), "c": rng.poisson(1 + y).astype(str)}
    )
    return frame.mask(rng.random(frame.shape) < 0.2).assign(y=y)


@pytest.fixture(scope="module")
def client():
    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": "127.0.0.1:0"}
    with (
        distributed.LocalCluster(host="127.0.0.1", **options) as cluster,
        cluster.get_client() as client,
    ):
        yield client


@pytest.fixture(scope="module")
def train():
    return records(30_000, 0)


@pytest.fixture(scope="module")
def test():
    return records(8000, 1)


def auc(model, X, test):
    fitted = clone(model).fit(X.drop(columns="y"), X["y"])
    return roc_auc_score(test["y"], fitted.predict_proba(test.drop(columns="y"))[:, 1])


@pytest.mark.parametrize(
    "model",
    [gl.NetworkClassifier(), gl.NetworkClassifier(gl.PerceptronNetwork()), gl.AdditiveClassifier()],
    ids=["gaussian", "perceptron", "additive"],
)
def test_a_dask_fit_matches_one_in_memory(client, train, test, model):
    assert auc(model, dd.from_pandas(train, 6), test) == pytest.approx(
        auc(model, train, test), abs=0.002
    )


def test_answers_are_lazy_and_equal_those_in_memory(client, test):
    network, rows = gl.MarginNetwork(STAR).fit(test[::20]), test[::40]
    lazy = dd.from_pandas(rows, 3)
    np.testing.assert_allclose(
        network.predict_proba(lazy, "y").compute(), network.predict_proba(rows, "y")
    )
    np.testing.assert_array_equal(network.predict(lazy, "c").compute(), network.predict(rows, "c"))
    np.testing.assert_array_equal(
        network.rank(lazy, "c", k=2).indices.compute(), network.rank(rows, "c", k=2).indices
    )
    np.testing.assert_allclose(network.audit(lazy)["a"].compute(), network.audit(rows)["a"])
    pd.testing.assert_frame_equal(
        network.impute(lazy).compute(), network.impute(rows), check_dtype=False
    )
    assert network.score(lazy, "y") == network.score(rows, "y")
    assert network.score(lazy, "a") == pytest.approx(network.score(rows, "a"))


def test_a_bad_cell_is_named_with_its_partition(client, test):
    bad = test.assign(a=test["a"].mask(test.index == 4005, np.inf))
    with pytest.raises(ValueError, match="partition 1.*'a'.*row 5"):
        gl.GaussianNetwork().fit(dd.from_pandas(bad, 2))


def test_what_cannot_take_dask_says_what_can(test):
    with pytest.raises(TypeError, match="PerceptronNetwork"):
        gl.MarginNetwork().fit(dd.from_pandas(test, 2))
    with pytest.raises(TypeError, match="Dask series"):
        gl.NetworkClassifier().fit(dd.from_pandas(test, 2), test["y"])


def test_a_network_survives_the_loss_of_a_worker(client, train, test):
    lazy = dd.from_pandas(train, 6)
    expected = auc(gl.NetworkClassifier(), lazy, test)

    def stop_a_worker(task, done, total):
        if task == "Passes over all records" and done == 1:
            # Unlike retiring it, this gives the worker no chance to hand over its partitions.
            client.sync(next(iter(client.cluster.workers.values())).close)

    with gl.progress(stop_a_worker):
        assert auc(gl.NetworkClassifier(), lazy, test) == pytest.approx(expected, abs=1e-9)
    assert len(client.nthreads()) == 1
