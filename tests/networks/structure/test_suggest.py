import networkx as nx
import numpy as np
import pandas as pd
import polars as pl
import pytest

import graphlearn as gl
from graphlearn import kernels
from graphlearn.relations import parse_graph


def relations(graph):
    return {"".join(sorted(relation)) for relation in parse_graph(graph).relations}


def noise(count, n=600, seed=0):
    return np.random.default_rng(seed).standard_normal((count, n))


def walk(n=600):
    return dict(zip("abcd", noise(4, n).cumsum(axis=0), strict=True))


def holed(records, share=0.2):
    rng = np.random.default_rng(1)
    return {k: [None if rng.random() < share else x for x in v] for k, v in records.items()}


def test_a_curved_chain_of_mixed_classes_with_gaps_has_no_indirect_edge():
    a, e1, e2, e3 = noise(4, 800)
    b = a**2 + e1 / 2
    c = np.digitize(b + e2 / 2, [0.3, 1.2])
    d = np.outer(c == 1, np.ones(5)) + noise(800, 5, seed=2) / 2
    e = [{"x", "y"} if value > 0.3 else {"y", "z"} for value in d.mean(axis=1) + e3 / 3]
    records = holed({"a": a, "b": b, "c": np.array(list("pqr"))[c], "d": d, "e": e})
    assert relations(gl.suggest_graph(records)) == {"ab", "bc", "cd", "de"}


@pytest.mark.parametrize("combine", [np.multiply, lambda a, b: np.sign(a * b)])
def test_an_interaction_is_a_hyperedge_without_edges(combine):
    a, b, e1, e2 = noise(4)
    found = gl.suggest_graph(holed({"a": a, "b": b, "c": combine(a, b) + e1 / 2, "d": a + e2}))
    assert relations(found) == {"abc", "ad"}
    assert found.nodes["a*b*c"]["strength"] > 0.1


def test_a_member_with_an_effect_of_its_own_keeps_its_edge():
    a, b, e = noise(3)
    assert relations(gl.suggest_graph({"a": a, "b": b, "c": a * b + a + e / 2})) == {"abc", "ac"}


@pytest.mark.parametrize("seen_as", [np.asarray, lambda total: total > 0])
def test_a_sum_is_no_hyperedge_but_relates_its_parts(seen_as):
    a, b, e = noise(3)
    found = gl.suggest_graph({"a": a, "b": b, "c": seen_as(a + b + e / 2)})
    assert relations(found) == {"ab", "ac", "bc"}


def test_a_strength_is_on_the_scale_of_the_networks_own():
    a, e = noise(2, 2000)
    records = {"a": a, "b": a + e}
    found, fitted = gl.suggest_graph(records), gl.GaussianNetwork().fit(records).graph_
    assert found["a"]["b"]["strength"] == pytest.approx(fitted["a"]["b"]["strength"], rel=0.1)


def test_noise_and_idle_columns_are_left_out_with_a_notice():
    rng = np.random.default_rng(3)
    idle = {
        "wide": rng.standard_normal((300, 200)),
        "levels": rng.integers(60, size=300).astype(str),
        "constant": [1.0] * 300,
        "empty": [None] * 300,
        "once": [2.0] + [None] * 299,
    }
    with pytest.warns(gl.DataWarning, match="'wide', 'levels', 'constant', 'empty', 'once'"):
        assert list(gl.suggest_graph(walk(300) | idle)) == list("abcd")
    with pytest.warns(gl.DataWarning, match="related to no other class"):
        assert not len(gl.suggest_graph(idle))


def test_classes_that_no_record_holds_together_are_joined_through_a_third():
    records = pd.DataFrame(walk())[["a", "b", "c"]]
    records.loc[:299, "a"], records.loc[300:, "c"] = np.nan, np.nan
    assert relations(gl.suggest_graph(records)) == {"ab", "bc"}


def test_a_copy_of_a_class_does_not_hide_its_relations():
    records = walk()
    found = gl.suggest_graph(records | {"e": 2 * records["b"]})
    assert nx.is_tree(found)
    assert found.has_edge("b", "e")


def test_pair_data_get_one_hyperedge_though_an_id_has_a_copy():
    rng = np.random.default_rng(0)
    (drug, protein), levels = rng.integers(40, size=(2, 2000)), rng.gamma(2, size=(2, 40))
    y = levels[0, drug] * levels[1, protein] + rng.standard_normal(2000)
    ids = {"d": drug.astype(str), "p": protein.astype(str), "n": (drug + 100).astype(str)}
    wide = [r for r in relations(gl.suggest_graph(ids | {"y": y})) if len(r) == 3]
    assert wide in (["dpy"], ["npy"])


def test_every_container_gives_the_same_graph():
    frame = pd.DataFrame(holed(walk(200)))
    others = [frame.convert_dtypes(), pl.DataFrame(frame.to_dict("list")), frame.to_dict("records")]
    expected = list(gl.suggest_graph(frame).edges(data="strength"))
    assert all(list(gl.suggest_graph(X).edges(data="strength")) == expected for X in others)
    assert list(gl.suggest_graph(frame.to_numpy()).edges) == [(0, 1), (1, 2), (2, 3)]


def test_a_large_dask_frame_is_sampled():
    dd = pytest.importorskip("dask.dataframe")
    frame = dd.from_pandas(pd.DataFrame(walk(10_000)), npartitions=3)
    assert relations(gl.suggest_graph(frame)) == {"ab", "bc", "cd"}


def test_a_graph_supplies_the_classes_and_the_result_can_be_written_and_fitted(tmp_path):
    records, classes = walk(), nx.Graph()
    classes.add_node("start", columns=["a", "b"])
    classes.add_node("c", kernel=kernels.Linear(), target=True)
    classes.add_node("d")
    gl.add_hyperedge(classes, list(classes))
    gl.write_graph(gl.suggest_graph(records, graph=classes), tmp_path / "graph.json")
    found = gl.read_graph(tmp_path / "graph.json")
    assert isinstance(found.nodes["c"]["kernel"], kernels.Linear)
    assert found.nodes["c"]["target"]
    assert gl.GaussianNetwork(found).fit(records).relations_ == [("start", "c"), ("c", "d")]
    assert len(classes) == 4


@pytest.mark.parametrize(
    ("X", "graph", "message"),
    [
        (walk(19), None, "19 record.*at least 20"),
        ({"a": [], "b": []}, None, "0 record"),
        ({"a": range(50)}, None, "two or more classes"),
        (np.zeros((30, 101)), None, "101 classes.*vector classes"),
        (walk(), nx.empty_graph(["a", "z"]), "column 'z'"),
        (walk(), ["a", "b"], "empty_graph"),
    ],
)
def test_what_cannot_be_searched_is_refused(X, graph, message):
    with pytest.raises((ValueError, TypeError), match=message):
        gl.suggest_graph(X, graph=graph)
