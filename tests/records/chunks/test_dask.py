"""The estimators on Dask's threads, and on a cluster of two processes."""

import datetime
import itertools
from functools import partial

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.metrics import roc_auc_score

import graphlearn as gl
from graphlearn.records import as_chunks

dask = pytest.importorskip("dask")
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
    np.testing.assert_allclose(network.embed(lazy).compute(), network.embed(rows), atol=1e-9)
    np.testing.assert_allclose(
        network.contributions(lazy, "y")["a"].compute(),
        network.contributions(rows, "y")["a"],
        atol=1e-9,
    )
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


@pytest.fixture(params=["threads", "cluster"])
def scheduler(request, client):
    on_threads = {"scheduler": "threads", "dataframe.shuffle.method": "disk"}
    with dask.config.set(on_threads if request.param == "threads" else {}):
        yield


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    """The same rows from Parquet and from CSV. ``y``, ``z`` and ``w`` are functions of ``a``."""
    rng, folder = np.random.default_rng(0), tmp_path_factory.mktemp("frames")
    a = rng.choice([-1, 1], 480) * rng.uniform(1, 2, 480)
    rows = pd.DataFrame({"id": range(480), "key": rng.integers(12, size=480), "a": a})
    rows = dd.from_pandas(rows.assign(b=rng.random(480), y=a > 0, z=3 * a, w=a * a), 4)
    rows.to_parquet(folder / "parquet", compute_kwargs={"scheduler": "sync"})
    rows.to_csv(folder / "*.csv", index=False, compute_kwargs={"scheduler": "sync"})
    return {"parquet": dd.read_parquet(folder / "parquet"), "csv": dd.read_csv(folder / "*.csv")}


KEYS = pd.DataFrame({"key": range(12), "more": 1})


def merged(frame):
    return frame.merge(dd.from_pandas(KEYS, 3), on="key")


IN_ORDER = {
    "read": lambda f: f,
    "filtered": lambda f: f[f["b"] > 0.3],
    "extended": lambda f: f.merge(KEYS),
    "emptied": lambda f: f[(f["id"] > 130) & (f["id"] < 350)],
}
SHUFFLED = {
    "merged": merged,
    "looked up": lambda f: dd.from_pandas(KEYS[::-1], 1, sort=False).merge(f),
    "indexed": lambda f: f.set_index("key"),
    "shuffled": lambda f: f.shuffle("y"),
    "grouped": lambda f: f.groupby("b")[["id", "a", "z", "w"]].mean().reset_index(),
    "sorted": lambda f: f.sort_values("key").reset_index(drop=True),
}
STEPS = IN_ORDER | SHUFFLED


@pytest.mark.parametrize(
    ("source", "step"),
    [("parquet", step) for step in STEPS] + [("csv", step) for step in (*IN_ORDER, "merged")],
)
def test_targets_and_weights_stay_with_their_rows(scheduler, sources, source, step):
    frame = STEPS[step](sources[source])
    rows, n = as_chunks(frame[["a", "b"]], frame["z"], frame["w"]).sample(["a"], 1000, 0)
    assert len(rows) == n == len(frame.compute())
    np.testing.assert_allclose(rows.y.values, 3 * rows["a"].values)
    np.testing.assert_allclose(rows.weight, rows["a"].values ** 2)


@pytest.mark.parametrize(
    ("model", "target"),
    [
        (gl.NetworkClassifier(), "y"),
        (gl.NetworkClassifier(gl.PerceptronNetwork()), "y"),
        (gl.NetworkRegressor(), "z"),
        (gl.AdditiveClassifier(), "y"),
        (gl.AdditiveLSSVC(), "y"),
        (gl.AdditiveRegressor(), "z"),
    ],
    ids=lambda value: str(value).replace("\n", ""),
)
@pytest.mark.parametrize("step", ["emptied", "merged"])
def test_estimators_fit_and_score_frames_as_users_make_them(sources, model, target, step):
    with dask.config.set({"scheduler": "threads", "dataframe.shuffle.method": "disk"}):
        frame = STEPS[step](sources["parquet"])
        X, rows = frame[["a", "b"]], frame.compute()
        fitted = clone(model).fit(X, frame[target])
        expected = fitted.score(rows[["a", "b"]], rows[target], rows["w"])
        assert expected > 0.97
        assert fitted.score(X, frame[target], frame["w"]) == pytest.approx(expected)


def test_dates_are_scored_as_in_memory():
    days = np.arange(60)
    rows = pd.DataFrame({"a": days + days % 5, "when": days.astype("datetime64[D]")})
    model, lazy = gl.AdditiveRegressor().fit(rows[["a"]], rows["when"]), dd.from_pandas(rows, 2)
    with dask.config.set(scheduler="threads"):
        found = model.score(lazy[["a"]], lazy["when"])
    assert found == pytest.approx(model.score(rows[["a"]], rows["when"]))


@pytest.fixture(scope="module")
def line():
    a = np.linspace(-2, 2, 100)
    return gl.NetworkRegressor().fit({"a": a}, 3 * a)


@pytest.mark.parametrize("step", STEPS)
def test_answers_line_up_with_the_rows(scheduler, sources, line, step):
    frame = STEPS[step](sources["parquet"])
    if step in SHUFFLED:
        with pytest.raises(ValueError, match=r"frame\.persist\(\)"):
            line.predict(frame[["a"]])
        inside = frame.map_partitions(lambda rows: rows.assign(p=line.predict(rows[["a"]])))
        np.testing.assert_allclose((rows := inside.compute())["p"], line.predict(rows[["a"]]))
        frame = frame.persist()
    answers = line.predict(frame[["a"]])
    assert answers.npartitions == frame.npartitions
    np.testing.assert_allclose(answers.compute(), line.predict(frame.compute()[["a"]]))


def test_every_answer_by_position_is_refused_after_a_shuffle(sources):
    frame, rows = merged(sources["csv"]), sources["csv"].compute(scheduler="sync")[::4]
    X, network = frame[["a", "b"]], gl.MarginNetwork().fit(rows[["a", "b", "y"]])
    asked = [lambda: network.embed(X), lambda: network.audit(X), lambda: network.edge_scores(X)]
    asked += [
        partial(getattr(network, name), X, "y")
        for name in ("predict_proba", "rank", "confidence", "contributions")
    ]
    asked.append(lambda: network.predict_interval(X, "b"))
    asked.append(lambda: network.predict(network.impute(X), "y"))
    for model in (gl.AdditiveClassifier(), gl.AdditiveLSSVC(), gl.AdditiveRegressor()):
        model.fit(rows[["a", "b"]], rows["y"] * 1)
        asked += [partial(model.predict, X), partial(model.contributions, X)]
    for ask in asked:
        with pytest.raises(ValueError, match="land on other rows"):
            ask()


@pytest.mark.parametrize("step", ["merged", "indexed"])
def test_fills_stay_with_their_rows_after_a_shuffle(scheduler, sources, step):
    frame = STEPS[step](sources["parquet"])
    imputer = gl.NetworkImputer().fit(frame[["a", "z"]].compute())
    filled = imputer.transform(frame.assign(z=frame["z"].mask(frame["b"] < 0.3))[["a", "z"]])
    rows = frame.assign(filled=filled["z"]).compute()
    np.testing.assert_allclose(rows["filled"], rows["z"], atol=0.1)
    paired, _ = as_chunks(filled, frame["w"]).sample(["a"], 1000, 0)
    np.testing.assert_allclose(paired.y.values, paired["a"].values ** 2)


@pytest.mark.parametrize(
    "apart",
    [
        lambda f: (merged(f[["a", "key"]])[["a"]], merged(f[["y", "key"]])["y"]),
        lambda f: (f[["a", "key"]].set_index("key"), f[["y", "key"]].set_index("key")["y"]),
        lambda f: (f[["a"]].shuffle("a"), f["y"]),
        lambda f: (f[f["b"] > 0.5][["a"]], f["y"]),
        lambda f: (f[["a"]].map_partitions(lambda rows: rows[::-1]), f["y"]),
    ],
)
def test_rows_that_were_ordered_apart_are_refused(scheduler, sources, apart):
    with pytest.raises(ValueError, match="cannot be paired.*one Dask frame"):
        gl.NetworkClassifier().fit(*apart(sources["csv"]))


def test_a_unique_index_pairs_rows_that_were_sorted_apart(sources):
    X, z = (sources["csv"][["id", name]].set_index("id") for name in "az")
    rows, _ = as_chunks(X, z).sample(["a"], 1000, 0)
    np.testing.assert_allclose(rows.y.values, 3 * rows["a"].values)


def test_a_dask_target_needs_a_dask_frame(sources):
    with pytest.raises(TypeError, match="Compute the Dask frame once"):
        gl.AdditiveClassifier().fit(sources["csv"][["a"]].compute(), sources["csv"]["y"])


def with_gaps(cell):
    y = np.arange(60) % 2
    return pd.DataFrame(
        {"x": [cell(v) if i % 7 else None for i, v in enumerate(y.tolist())], "y": y}
    )


@pytest.mark.parametrize(
    "cell",
    [
        lambda y: [y, 1.0],
        lambda y: np.array([y, 1.0]),
        lambda y: {"x", f"is {y}"},
        lambda y: ("x", "ab"[y]),
    ],
    ids=["list", "array", "set", "tuple"],
)
def test_objects_that_dask_made_text_are_refused_with_advice_that_works(scheduler, cell):
    rows = with_gaps(cell)
    with pytest.raises(ValueError, match="'x' is text.*convert-string"):
        gl.GaussianNetwork().fit(dd.from_pandas(rows, 2))
    with dask.config.set({"dataframe.convert-string": False}):
        lazy = dd.from_pandas(rows, 2)
    network = gl.GaussianNetwork().fit(lazy)
    assert network.score(rows.dropna(), "y") == 1
    filled = network.impute(lazy).compute()["x"]
    assert not any(isinstance(value, str) for value in filled)
    with pytest.raises(ValueError, match="'x' is text.*convert-string"):
        network.predict(dd.from_pandas(rows, 2), "y").compute()


@pytest.mark.parametrize(
    "cell",
    [
        bool,
        lambda y, days=itertools.count(): datetime.date(2020 + y, 1, 1 + next(days) % 28),  # noqa: B008
        lambda y: ["(none)", "[18-25]"][y],
    ],
    ids=["boolean", "date", "brackets"],
)
def test_what_text_can_hold_is_read_as_in_memory(cell):
    rows = with_gaps(cell).assign(unused=[[1, 2]] * 60)
    lazy, graph = dd.from_pandas(rows, 2), nx.Graph([("x", "y")])
    with dask.config.set(scheduler="threads"):
        assert gl.GaussianNetwork(graph).fit(lazy).score(rows.dropna(), "y") == 1
        assert gl.GaussianNetwork(graph).fit(rows).score(lazy.dropna(), "y") == 1


def test_text_that_looks_like_objects_can_be_kept():
    lazy = dd.from_pandas(with_gaps(lambda y: f"[{y}, 5]"), 2).astype({"x": object})
    with dask.config.set(scheduler="threads"):
        assert gl.GaussianNetwork().fit(lazy).score(lazy.dropna(), "y") == 1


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
