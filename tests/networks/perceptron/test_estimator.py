import pickle

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import graphlearn as gl


def star(n, seed=0, levels=3):
    rng = np.random.default_rng(seed)
    code = rng.integers(levels, size=n)
    values = rng.standard_normal((n, 5)) + np.cos(np.outer(code, np.arange(1, 6)))
    frame = pd.DataFrame(np.where(rng.random((n, 5)) < 0.3, np.nan, values)).add_prefix("x")
    return frame.assign(y=np.array(list("abcdef"))[code])


def network(**options):
    return gl.PerceptronNetwork(nx.star_graph(["y", *(f"x{j}" for j in range(5))]), **options)


def streamed(model, records, size):
    for start in range(0, len(records), size):
        model.partial_fit(records[start : start + size])
    return model


@pytest.mark.parametrize("options", [{}, {"C_edge": 0.05, "C_record": 0.004, "nugget": 80.0}])
def test_more_epochs_approach_the_exact_solution(options):
    records, graph = star(500), network().graph
    gl.add_hyperedge(graph, ["y", "x0", "x1"])

    def scores(model):
        return np.nan_to_num(list(model.fit(records).edge_scores(records).values()))

    exact = scores(gl.MarginNetwork(graph, **options))
    apart = [
        np.linalg.norm(scores(gl.PerceptronNetwork(graph, epochs=n, **options)) - exact)
        for n in (1, 8, 64)
    ]
    assert apart[0] > apart[1] > apart[2]
    assert apart[2] < 0.03 * np.linalg.norm(exact)


def test_vectors_beside_a_label_approach_the_exact_solution():
    rng = np.random.default_rng(0)
    label = rng.integers(3, size=600)
    before, after = label[:, None] / 2 + rng.normal(size=(2, 600, 3))
    before[::3], after[::4] = np.nan, np.nan
    records = {"before": before, "y": [*"abc", None] * 5 + [*np.array([*"abc"])[label[20:]]]}
    records["after"] = after
    graph, linear = nx.path_graph(records), dict.fromkeys(["before", "after"], gl.kernels.Linear())
    exact, online = (
        np.nan_to_num(list(model.fit(records).edge_scores(records).values()))
        for model in (
            gl.MarginNetwork(graph, kernels=linear),
            gl.PerceptronNetwork(graph, kernels=linear, epochs=64),
        )
    )
    assert np.linalg.norm(online - exact) < 0.03 * np.linalg.norm(exact)


def test_binned_numbers_are_as_good_as_the_exact_solution():
    train, test = star(20_000), star(5000, seed=1)
    for frame in (train, test):
        frame["x0"], frame["x1"] = np.exp(3 * frame["x0"]), frame["x1"].round() + 1e9
    exact = gl.MarginNetwork(network().graph).fit(train).score(test, "y")
    assert network().fit(train).score(test, "y") == pytest.approx(exact, abs=0.01)


def test_a_stream_sorted_by_label_ends_near_a_shuffled_one():
    train, test = star(6000, levels=4), star(4000, seed=1, levels=4)
    shuffled = network().fit(train).score(test, "y")
    assert network().fit(train.sort_values("y")).score(test, "y") > shuffled - 0.015
    assert streamed(network(), train.sort_values("y"), 300).score(test, "y") > shuffled - 0.025


def test_features_follow_a_stream_that_leaves_their_range():
    code = np.repeat(np.arange(3), 2500)
    points = 8.0 * np.eye(3)[code] + np.random.default_rng(0).standard_normal((7500, 3))
    model = gl.PerceptronNetwork(max_rank=8)
    for rows in np.split(np.arange(7500), 15):
        model.partial_fit({"y": code[rows].astype(str), "v": points[rows]})
    assert model.score({"y": code.astype(str), "v": points}, "y") > 0.99


def test_one_record_at_a_time():
    train = star(120, levels=2)
    model = streamed(network(), train.assign(y=(train["y"] == "a").astype(int)), 1)
    test = star(500, seed=1, levels=2)
    assert model.levels_["y"].tolist() == [0, 1]
    assert model.score(test.assign(y=(test["y"] == "a").astype(int)), "y") > 0.8


@pytest.mark.parametrize("declared", [True, False])
def test_a_class_and_a_level_first_seen_late_are_learned(declared):
    records = star(1500)
    early, late = records[records["y"] != "c"][:500].drop(columns="x2"), records[900:]
    model = (network() if declared else gl.PerceptronNetwork()).partial_fit(early).partial_fit(late)
    assert model.levels_["y"].tolist() == ["a", "b", "c"]
    assert model.score(records[["x2", "y"]].dropna(), "y") > 0.55


def test_partial_fit_goes_on_from_fit():
    records = star(900)
    model = network().fit(records[records["y"] != "c"]).partial_fit(records[records["y"] == "c"])
    assert model.score(records, "y") > network().fit(records).score(records, "y") - 0.03


def test_words_and_members_first_seen_late_are_learned():
    def batch(topic):
        texts = [f"a note on {topic} number {i}" for i in range(100)]
        return {
            "y": [topic] * 100,
            "text": texts,
            "tags": [{topic, f"t{i % 7}"} for i in range(100)],
        }

    model = gl.PerceptronNetwork()
    for topic in ("bees", "boats", "bread"):
        model.partial_fit(batch(topic))
    assert model.predict([{"text": "more bread"}, {"tags": {"boats"}}], "y").tolist() == [
        "bread",
        "boats",
    ]


@pytest.mark.parametrize("cell", [np.inf, "high"])
def test_a_bad_batch_is_refused_whole(cell):
    model, bad = network().partial_fit(star(200)), star(50, seed=1, levels=5).astype({"x4": object})
    before = pickle.dumps(model)
    bad.loc[31, "x4"] = cell
    with pytest.raises(ValueError, match="'x4'.*row 31"):
        model.partial_fit(bad)
    assert pickle.dumps(model) == before


def test_the_state_does_not_grow_with_the_stream():
    model, sizes = network(), []
    for seed in range(6):
        sizes.append(len(pickle.dumps(model.partial_fit(star(10_000, seed)))))
    assert sizes[-1] < 1.02 * sizes[1]


@pytest.mark.parametrize("make", [network, gl.PerceptronNetwork])
@pytest.mark.parametrize("batch", [{"p": [1.0, 2.0], "q": ["u", "v"]}, {"x0": [None] * 50}])
def test_a_batch_with_nothing_of_the_models_changes_nothing(make, batch):
    records = star(200)
    model = make().partial_fit(records)
    before = model.predict_proba(records, "y")
    with pytest.warns(gl.DataWarning, match="holds nothing in the model's columns"):
        model.partial_fit(batch)
    np.testing.assert_array_equal(model.predict_proba(records, "y"), before)
