"""Tables beyond the sample: in memory, streamed, and on a Dask cluster."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import log_loss, roc_auc_score

import graphlearn as gl
from graphlearn.additive.gam import _sampling
from graphlearn.records import stream_chunks
from graphlearn.records.chunks import _chunks


@pytest.fixture(autouse=True)
def _small_sample(monkeypatch):
    monkeypatch.setattr(_sampling, "SAMPLE_ROWS", 2500)
    monkeypatch.setattr(_chunks, "CHUNK_ROWS", 4096)


def records(n, seed=0):
    """A frame with gaps, and a noisy number that has a curve, a pair and many levels in it."""
    rng = np.random.default_rng(seed)
    x, shop = rng.normal(size=(4, n)), rng.integers(300, size=n)
    signal = np.sin(2 * x[0]) + x[1] * x[2] + np.cos(shop * 7.0) + rng.logistic(size=n) / 2
    frame = pd.DataFrame({"a": x[0], "b": x[1], "c": x[2], "d": x[3], "shop": shop})
    frame = frame.astype({"shop": "category"})
    return frame.mask(rng.random(frame.shape) < 0.1), signal


X, SIGNAL = records(16_000)
NEW, TRUTH = records(6000, 1)


@pytest.mark.parametrize("cuts", [None, [0], [-1, 1]])
def test_refining_on_all_rows_matches_growing_on_them(cuts, monkeypatch):
    def loss(rows):
        if cuts is None:
            model = gl.AdditiveRegressor().fit(X[:rows], SIGNAL[:rows])
            return 1 - model.score(NEW, TRUTH)
        model = gl.AdditiveClassifier().fit(X[:rows], np.digitize(SIGNAL[:rows], cuts))
        assert "b*c" in model.term_names_
        parts = model.contributions(NEW).sum(axis=1)
        assert_allclose(parts + model.intercept_, model.decision_function(NEW), atol=1e-10)
        return log_loss(np.digitize(TRUTH, cuts), model.predict_proba(NEW))

    sample, refined = loss(2500), loss(None)
    monkeypatch.setattr(_sampling, "SAMPLE_ROWS", len(X))
    assert refined < 0.98 * sample
    assert refined < 1.015 * loss(None)


def test_the_joint_term_stays_only_where_it_pays():
    x = np.random.default_rng(0).normal(size=(9000, 3))
    y = np.tanh(2 * x).prod(axis=1)
    model = gl.AdditiveRegressor().fit(x[:8000], y[:8000])
    assert model.score(x[8000:], y[8000:]) > 0.85
    assert "joint" not in gl.AdditiveRegressor().fit(x, x[:, 0] + SIGNAL[:9000]).term_names_


def test_a_class_that_the_sample_misses_keeps_its_place():
    y = np.append(np.digitize(SIGNAL[1:], [0]), 2)
    model = gl.AdditiveClassifier().fit(X, y)
    assert model.predict_proba(NEW).mean(axis=0) == pytest.approx([0.5, 0.5, 0], abs=0.03)


def test_the_number_of_threads_changes_no_digit():
    one, three = (gl.AdditiveClassifier(n_jobs=n).fit(X, SIGNAL > 0) for n in (1, 3))
    assert_array_equal(one.predict_proba(X), three.predict_proba(X))


def test_a_stream_sorted_by_label_ends_near_the_shuffled_table():
    order = np.argsort(SIGNAL)
    batches = [(X.iloc[rows], SIGNAL[rows] > 0) for rows in np.array_split(order, 5)]
    streamed = gl.AdditiveClassifier().fit(stream_chunks(lambda: batches))
    whole = gl.AdditiveClassifier().fit(X, SIGNAL > 0)
    aucs = [roc_auc_score(TRUTH > 0, m.decision_function(NEW)) for m in (streamed, whole)]
    assert abs(aucs[0] - aucs[1]) < 0.004


def test_progress_is_reported_and_an_interrupt_leaves_the_old_model():
    model = gl.AdditiveRegressor().fit(X[:200], SIGNAL[:200])
    before, tasks = model.predict(NEW), []

    def hook(task, done, total):
        tasks.append(task)
        if task.startswith("Refining"):
            raise KeyboardInterrupt

    with gl.progress(hook), pytest.raises(KeyboardInterrupt):
        model.fit(X, SIGNAL)
    assert {"Fitting main effects", "Preparing records"} < set(tasks)
    assert_array_equal(model.predict(NEW), before)


def test_dask_partitions_sorted_by_label_survive_the_loss_of_a_worker():
    dd = pytest.importorskip("dask.dataframe")
    distributed = pytest.importorskip("distributed")
    ordered = X.assign(y=SIGNAL > 0).sort_values("y").reset_index(drop=True)
    frame = dd.from_pandas(ordered, npartitions=4)
    settings = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": "127.0.0.1:0"}
    with (
        distributed.LocalCluster(host="127.0.0.1", **settings) as cluster,
        distributed.Client(cluster) as client,
    ):

        def stop_a_worker(task, done, total):
            if task.startswith("Refining") and done == 1 and len(client.nthreads()) == 2:
                cluster.sync(cluster.workers[0].close)

        with gl.progress(stop_a_worker):
            model = gl.AdditiveClassifier().fit(frame.drop(columns="y"), frame["y"])
        assert len(client.nthreads()) == 1
        lazy = model.predict_proba(dd.from_pandas(NEW, npartitions=2))
        assert not isinstance(lazy, np.ndarray)
        assert_allclose(lazy.compute(), model.predict_proba(NEW), atol=1e-12)
    whole = gl.AdditiveClassifier().fit(X, SIGNAL > 0)
    aucs = [roc_auc_score(TRUTH > 0, m.decision_function(NEW)) for m in (model, whole)]
    assert abs(aucs[0] - aucs[1]) < 0.004


@pytest.mark.filterwarnings("ignore:rows with the same")
@pytest.mark.parametrize("spell", [str, int])
def test_levels_that_the_sample_lacks_are_kept_and_shrunk_by_their_counts(spell):
    rng = np.random.default_rng(0)
    codes = rng.permutation(np.repeat(np.arange(4000), rng.integers(2, 9, 4000)))
    y = rng.normal(size=4000)[codes] + rng.normal(size=len(codes))
    graph = nx.star_graph(["y", "level"])
    graph.add_node("y", target=True)
    graph.add_node("level", kernel=gl.kernels.Categorical())
    model = gl.AdditiveRegressor(graph).fit({"level": list(map(spell, codes))}, y)
    shrunk = np.bincount(codes, y) / (np.bincount(codes) + 1)
    assert np.std(model.predict({"level": list(map(spell, range(4000)))}) - shrunk) < 0.05
