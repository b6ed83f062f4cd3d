import datetime
import pickle

import networkx as nx
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import stats

import graphlearn as gl
from graphlearn.networks.draws._joint import _rows


def holed(truth, columns, share=0.3, seed=0):
    hidden = np.random.default_rng(seed).random(truth.shape) < share
    return truth.mask(hidden & truth.columns.isin(columns))


def line(n=300, seed=0):
    x, noise = np.random.default_rng(seed).standard_normal((2, n))
    return pd.DataFrame({"x": x, "y": x + noise})


def patients(n=120):
    rng = np.random.default_rng(0)
    age = rng.integers(20, 80, n)
    truth = pd.DataFrame(
        {
            "age": age,
            "group": np.where(age + 10 * rng.standard_normal(n) > 50, "old", "young"),
            "cost": rng.gamma(2, age) * (rng.random(n) < 0.5),
            "day": [datetime.date(2020, 1, 1) + datetime.timedelta(int(a)) for a in age * 3 % 70],
        }
    )
    return truth, holed(truth.astype(object), truth.columns, 0.2)


def records(frame):
    return [{k: v for k, v in row.items() if pd.notna(v)} for row in frame.to_dict("records")]


CONTAINERS = {
    "pandas": (pd.DataFrame, lambda copy: copy),
    "nullable": (lambda rows: pd.DataFrame(rows).convert_dtypes(), lambda copy: copy),
    "polars": (pl.DataFrame, lambda copy: pd.DataFrame(copy.to_dicts())),
    "arrow": (lambda rows: pl.DataFrame(rows).to_arrow(), pa.Table.to_pandas),
    "dict": (lambda rows: pl.DataFrame(rows).to_dict(as_series=False), pd.DataFrame),
    "list": (list, pd.DataFrame),
}


@pytest.mark.parametrize("container", CONTAINERS)
def test_copies_are_complete_and_valid_and_keep_what_was_observed(container):
    (truth, gappy), (make, read) = patients(), CONTAINERS[container]
    X = make(records(gappy))
    copies = gl.GaussianNetwork().fit(X).sample(X, n_draws=2)
    assert [type(copy) for copy in copies] == [type(X)] * 2
    first, second = (read(copy)[truth.columns].astype(object) for copy in copies)
    assert ((first == truth) | gappy.isna()).all(axis=None)
    assert first.group.isin(["old", "young"]).all()
    assert (first.age % 1 == 0).all()
    assert (first.cost >= 0).all()
    assert {type(day) for day in first.day} <= {datetime.date, pd.Timestamp}
    assert not first.equals(second)


@pytest.mark.parametrize("network", [gl.GaussianNetwork, gl.MarginNetwork, gl.PerceptronNetwork])
def test_draws_follow_the_true_conditional_distribution(network):
    copies = network(max_rank=4).fit(line(400)).sample({"y": np.ones(400)}, n_draws=4)
    drawn = np.concatenate([copy["x"] for copy in copies])
    assert drawn.mean() == pytest.approx(0.5, abs=0.12)
    assert drawn.std() == pytest.approx(0.5**0.5, abs=0.1)


def test_the_seed_alone_decides_the_draws():
    X = holed(line(100), ["x", "y"]).to_numpy()
    network = gl.GaussianNetwork(n_jobs=1, random_state=3).fit(X)
    draws = network.sample(X, n_draws=3)
    again = pickle.loads(pickle.dumps(network)).set_params(n_jobs=2)
    np.testing.assert_array_equal(again.sample(X, n_draws=2, random_state=3), draws[:2])
    assert (network.sample(X, n_draws=1, random_state=4)[0] != draws[0]).any()


def test_copies_differ_by_the_uncertainty_of_the_model():
    # However many gaps there are, their mean is no surer than the 40 values behind them.
    train = line(40)
    copies = gl.GaussianNetwork().fit(train).sample({"x": [None] * 1000}, n_draws=30)
    spread = np.std([np.mean(copy["x"]) for copy in copies]) / train.x.sem()
    assert 0.7 < spread < 1.7


def test_a_record_in_both_the_table_and_the_sample_counts_once():
    asked, sample = [1, 2, 2, np.nan], [2, 2, 2, np.nan, 3, 1]
    rows, counted, _ = _rows([np.array([*asked, *sample])[:, None]], np.zeros(4, bool))
    assert rows.tolist() == [0, 1, 2, 3, 6, 8]
    assert counted.all()


def test_an_interaction_survives():
    x, z, noise = np.random.default_rng(0).standard_normal((3, 1000))
    X = holed(pd.DataFrame({"x": x, "z": z, "y": x + z + x * z + noise}), ["x", "z"])
    slopes = [
        np.linalg.lstsq(np.column_stack([x * 0 + 1, c.x, c.z, c.x * c.z]), c.y)[0][3]
        for c in gl.GaussianNetwork().fit(X).sample(X, n_draws=3)
    ]
    assert np.mean(slopes) == pytest.approx(1, abs=0.1)


def test_a_label_that_two_others_settle_together_is_drawn_right():
    a, b = np.random.default_rng(0).integers(0, 2, (2, 400))
    truth = pd.DataFrame({"a": a, "b": b, "c": a ^ b}).map("ny".__getitem__)
    X = holed(truth, truth.columns, 0.2)
    for copy in gl.GaussianNetwork().fit(X).sample(X, n_draws=3):
        assert ((copy.a != copy.b) == (copy.c == "y"))[X.isna().any(axis=1)].mean() > 0.95


def test_a_saved_network_draws_the_same(tmp_path):
    X = holed(line(60), ["x"])
    network = gl.GaussianNetwork().fit(X)
    (copy,) = network.sample(X, n_draws=1)
    gl.save(network, tmp_path / "model")
    assert gl.load(tmp_path / "model").sample(X, n_draws=1)[0].equals(copy)


def test_a_dask_frame_is_refused():
    frame = pytest.importorskip("dask.dataframe").from_pandas(line(20), npartitions=2)
    with pytest.raises(TypeError, match="in memory"):
        gl.GaussianNetwork().fit(line(20)).sample(frame)


def test_gaps_that_hang_together_are_drawn_together():
    x, noise = np.random.default_rng(0).standard_normal((2, 400))
    X = pd.DataFrame({"a": x, "b": x + 0.1 * noise})
    X[300:] = np.nan
    first, second = (c[300:] for c in gl.GaussianNetwork().fit(X).sample(X, n_draws=2))
    assert first.a.corr(first.b) > 0.95
    assert abs(first.a.corr(second.a)) < 0.3


def test_a_total_stays_the_sum_of_its_parts():
    truth = line().assign(total=lambda t: t.x + t.y)
    X = holed(truth, truth.columns, 0.2)
    (copy,) = gl.GaussianNetwork().fit(X).sample(X, n_draws=1)
    np.testing.assert_allclose(copy.x + copy.y, copy.total, atol=1e-8)


def test_where_and_bounds_within_the_range_are_kept():
    X = holed(line(), ["x"])
    rules = {"where": {"x": X.y > 0}, "lower": {"x": -0.5}, "upper": {"x": X.y.abs()}}
    (copy,) = gl.GaussianNetwork().fit(X).sample(X, n_draws=1, **rules)
    assert copy.x.isna().equals(X.x.isna() & (X.y <= 0))
    drawn = copy[X.x.isna() & (X.y > 0)]
    assert ((drawn.x > -0.5) & (drawn.x < drawn.y)).all()


@pytest.mark.parametrize(
    ("side", "sign", "scale"), [("upper", 1, np.exp), ("lower", -1, np.negative)]
)
def test_values_beyond_a_detection_limit_get_their_true_distribution(side, sign, scale):
    truth = line(800).assign(x=lambda t: scale(t.x))
    limit = scale(-0.5)
    censored = sign * truth.x < sign * limit
    X = holed(truth.assign(x=truth.x.mask(censored)), ["x"], 0.1)
    rules = {side: {"x": np.where(censored, limit, np.nan)}}
    (copy,) = gl.GaussianNetwork().fit(X).sample(X, n_draws=1, **rules)
    assert (sign * copy.x[censored] < sign * limit).all()
    assert stats.ks_2samp(copy.x[censored], truth.x[censored]).statistic < 0.15
    assert copy.x.corr(copy.y) == pytest.approx(truth.x.corr(truth.y), abs=0.05)
    assert (sign * copy.x[X.x.isna() & ~censored] < sign * limit).any()


OBJECTS = {
    "string": ({"kernel": gl.kernels.Spectrum()}, lambda side, n: "ab"[side] * n + "c"),
    "set": ({"kind": "set"}, lambda side, n: {f"side{side}", f"tag{n}"}),
    "sequence": ({"kind": "sequence"}, lambda side, n: "AC"[side] * n),
    "graph": ({}, lambda side, n: [nx.path_graph, nx.complete_graph][side](n + 1)),
    "vector": ({}, lambda side, n: [side + n / 100, side - n / 50]),
    "wide": ({}, lambda side, n: [side + np.sin(n * k) / 10 for k in range(40)]),
}


@pytest.mark.parametrize("kind", OBJECTS)
def test_objects_come_from_donors_that_suit_the_record(kind):
    (options, make), rng = OBJECTS[kind], np.random.default_rng(0)
    sides, sizes = np.arange(120) % 2, rng.integers(3, 9, 120)
    objects = list(map(make, sides.tolist(), sizes.tolist()))
    graph = nx.Graph([("side", "thing")])
    graph.add_node("thing", **options)
    X = {"side": sides, "thing": [None] * 30 + objects[30:]}
    (copy,) = gl.GaussianNetwork(graph).fit(X).sample(X, n_draws=1)

    def suits(thing, side):
        if kind in ("vector", "wide"):
            return abs(np.mean(thing) - side) < 0.3
        return any(thing is own or thing == own for own in objects[side::2])

    assert np.mean(list(map(suits, copy["thing"][:30], sides))) > 0.85


@pytest.mark.parametrize("width", [4, 40])
def test_gaps_inside_vectors_are_drawn_with_the_right_spread(width):
    rng = np.random.default_rng(0)
    truth = rng.standard_normal((300, 1)) + 0.3 * rng.standard_normal((300, width))
    gaps = rng.random(truth.shape) < 0.15
    X = {"v": np.where(gaps, np.nan, truth), "other": rng.standard_normal(300)}
    first, second = (c["v"] for c in gl.GaussianNetwork().fit(X).sample(X, n_draws=2))
    np.testing.assert_array_equal(first[~gaps], truth[~gaps])
    # The truth should be as far from a draw as another draw is.
    error, spread = np.std((first - truth)[gaps]), np.std((first - second)[gaps])
    assert error < 0.65
    assert spread == pytest.approx(error, rel=0.2)


def test_gaps_inside_sequences_are_drawn_jointly():
    graph = nx.Graph([("n", "dna")])
    graph.add_node("dna", kind="sequence", gap="N")
    train = {"n": np.arange(80) % 3, "dna": ["ACCA", "AGGA"] * 38 + ["ANNA"] * 4}
    asked = {"n": [0] * 80, "dna": ["ANNA"] * 40 + [None] * 39 + ["TTTT"]}
    drawn = gl.GaussianNetwork(graph).fit(train).sample(asked, n_draws=1)[0]["dna"]
    assert min(drawn[:40].count("ACCA"), drawn[:40].count("AGGA")) > 10
    assert "N" not in "".join(drawn)
    assert drawn[-1] == "TTTT"


def test_times_booleans_and_coordinates_keep_their_types_and_bounds():
    rng, late = np.random.default_rng(0), pd.Timestamp("2021-06-01", tz="UTC")
    hours = pd.to_timedelta(rng.integers(0, 5000, 150), "h")
    truth = pd.DataFrame(rng.standard_normal((150, 30))).add_prefix("v")
    graph = nx.complete_graph(["v", "seen", "wait", "flag", "grade"])
    graph.add_node("v", columns=list(truth))
    truth = truth.assign(
        seen=pd.Timestamp("2020-01-01", tz="UTC") + hours,
        wait=hours[::-1],
        flag=pd.array(truth.v0 > 0, "boolean"),
        grade=pd.cut(truth.v1, 3, labels=["low", "middle", "high"]),
    )
    X = holed(truth, truth.columns, 0.2)
    rules = {"lower": {"seen": late, "v3": 1.0}, "upper": {"v4": -5.0}}
    (copy,) = gl.GaussianNetwork(graph).fit(X).sample(X, n_draws=1, **rules)
    assert copy.notna().all(axis=None)
    assert copy.dtypes.equals(X.dtypes)
    assert (copy.seen[X.seen.isna()] > late).all()
    assert (copy.v3[X.v3.isna()] > 1).all()
    assert (copy.v4[X.v4.isna()] < -5).all()


def test_a_column_that_two_classes_share_is_drawn_once():
    X = holed(line(80).assign(z=lambda t: t.x**2), ["x", "y", "z"], 0.2)
    graph = nx.complete_graph(["x", "pair", "z", "again"])
    graph.add_node("pair", columns=["x", "y"])
    graph.add_node("again", columns=["z"], kind="object")
    (copy,) = gl.GaussianNetwork(graph).fit(X).sample(X, n_draws=1)
    assert copy.notna().all(axis=None)
    assert copy.where(X.notna()).equals(X)


def test_awkward_tables():
    X = holed(
        line(30).assign(same=1.5, id=[f"p{k}" for k in range(30)], none=np.nan), ["x", "same"]
    )
    X["label"], X["once"] = ["a", "b", None] * 10, [2.0] + [np.nan] * 29
    with pytest.warns(UserWarning, match="training|id"):
        network = gl.GaussianNetwork().fit(X)
    assert [len(copy) for copy in network.sample(X[:0], n_draws=2)] == [0, 0]
    for asked in (X, X[2:3], X.assign(label="unseen")):
        (copy,) = network.sample(asked, n_draws=1)
        assert copy.drop(columns="none").notna().all(axis=None)
        assert (copy.same == 1.5).all()
    assert (copy.label == "unseen").all()
    with pytest.raises(ValueError, match="n_draws"):
        network.sample(X, n_draws=0)


def test_records_that_lack_a_whole_class_still_teach():
    network, X = gl.GaussianNetwork().fit(line(40).assign(z=line(40, 2).x)), line(seed=1)
    X = holed(X.assign(y=-X.y), ["y"])
    drawn = network.sample(X, n_draws=1)[0][X.y.isna()]
    assert drawn.x.corr(drawn.y) < -0.3
