"""What every network must answer."""

import re

import networkx as nx
import numpy as np
import pytest
from sklearn.exceptions import NotFittedError
from sklearn.metrics import roc_auc_score

import graphlearn as gl
from graphlearn import kernels


@pytest.fixture(scope="module", params=[gl.MarginNetwork, gl.PerceptronNetwork, gl.GaussianNetwork])
def network(request, flowers):
    return request.param(max_rank=24).fit(flowers(400))


@pytest.fixture(scope="module")
def new(flowers):
    return flowers(600, seed=1)


def test_each_kind_is_predicted_in_its_own_shape_and_type(network, new):
    predicted = {name: network.predict(new, name) for name in new}
    assert np.mean(predicted["kind"] == new["kind"]) == network.score(new, "kind") > 0.95
    assert predicted["height"].dtype == float
    assert network.score(new, "height") > 0.8
    assert predicted["petals"].dtype == np.int64
    assert predicted["shape"].shape == (600, 3)
    assert network.score(new, "shape") > 0.6
    assert set(predicted["name"]) <= set(network.candidates_["name"])
    assert (
        np.mean([a[:4] == b[:4] for a, b in zip(predicted["name"], new["name"], strict=True)]) > 0.9
    )


def test_what_a_record_holds_for_the_target_is_ignored(network, new):
    for name in ("kind", "height", "name"):
        without = {key: values for key, values in new.items() if key != name}
        spoiled = new | {name: [np.inf] * 600}
        np.testing.assert_array_equal(
            network.predict(spoiled, name), network.predict(without, name)
        )


@pytest.mark.parametrize("shown", [["colour"], ["petals"], ["petals", "shape"]])
def test_probabilities_are_calibrated_whatever_is_shown(network, new, shown):
    records = {name: new[name] for name in shown}
    proba, predicted = network.predict_proba(records, "kind"), network.predict(records, "kind")
    np.testing.assert_allclose(proba.sum(axis=1), 1)
    np.testing.assert_array_equal(network.levels_["kind"][proba.argmax(axis=1)], predicted)
    np.testing.assert_allclose(network.confidence(records, "kind"), proba.max(axis=1))
    assert proba.max(axis=1).mean() == pytest.approx(np.mean(predicted == new["kind"]), abs=0.1)


@pytest.mark.parametrize("shown", [["kind", "shape", "petals"], ["colour"], ["petals"], ["height"]])
def test_intervals_cover_whatever_is_shown(network, new, shown):
    low, high = network.predict_interval({name: new[name] for name in shown}, "height").T
    assert 0.84 < np.mean((low <= new["height"]) & (new["height"] <= high)) < 0.96


def test_a_ranking_is_sorted_clipped_and_breaks_ties_by_position(network, new):
    candidates = ["canina-xx", "stellatum-yz", "canina-xx", "germanica-zz"] * 3
    ranking = network.rank([{"kind": "rose"}], "name", candidates=candidates, k=50)
    assert ranking.indices.shape == ranking.scores.shape == ranking.objects.shape == (1, 12)
    assert ranking.indices[0, :6].tolist() == [0, 2, 4, 6, 8, 10]
    assert np.all(np.diff(ranking.scores) <= 0)
    assert ranking.objects[0].tolist() == [candidates[i] for i in ranking.indices[0]]
    assert network.predict([{"kind": "iris"}], "name", candidates=candidates) == "germanica-zz"


def test_ranking_in_blocks_agrees_with_sorting_everything(network, new):
    candidates, records = np.random.default_rng(0).normal(size=(9000, 3)), {"kind": new["kind"][:3]}
    few, every = (network.rank(records, "shape", candidates=candidates, k=k) for k in (7, 9000))
    np.testing.assert_array_equal(few.indices, every.indices[:, :7])
    np.testing.assert_array_equal(few.objects[1, 2], candidates[few.indices[1, 2]])


def test_the_score_of_an_object_is_its_mean_reciprocal_rank(network, flowers):
    records = flowers(40, seed=2)
    order = network.rank(records, "name", candidates=records["name"], k=40).indices
    places = 1 + np.argmax(order == np.arange(40)[:, None], axis=1)
    assert network.score(records, "name") == pytest.approx(np.mean(1 / places), abs=0.01)


def test_a_label_can_be_chosen_among_some_levels(network):
    chosen = network.predict([{"height": 16.0}], "kind", candidates=["tulip", "aster", "iris"])
    assert chosen.tolist() == ["iris"]


def test_an_object_that_never_repeats_is_predicted_with_little_confidence(network, new):
    assert np.nanmean(network.confidence(new, "name")) < 0.05


def test_impute_fills_gaps_with_valid_values_and_keeps_the_rest(network, new, flowers):
    rng, train = np.random.default_rng(0), flowers(400)
    whole = [{name: values[i] for name, values in new.items()} for i in range(80)]
    holed = [{k: v for k, v in record.items() if rng.random() < 0.6} for record in whole]
    filled = network.impute(holed, min_confidence=0)
    for before, after in zip(holed, filled, strict=True):
        assert set(after) == set(new)
        assert all(after[name] is cell for name, cell in before.items())
        if "petals" not in before:
            assert isinstance(after["petals"], int)
            assert train["petals"].min() <= after["petals"] <= train["petals"].max()
    assert np.mean([a["kind"] == b["kind"] for a, b in zip(filled, whole, strict=True)]) > 0.9


def test_impute_leaves_doubtful_labels_missing(network, new):
    records = {"petals": new["petals"], "kind": [None] * 600}
    filled = network.impute(records, min_confidence=0.8)
    sure = network.confidence(records, "kind") >= 0.8
    assert 0 < sure.sum() < 600
    assert [kind is not None for kind in filled["kind"]] == sure.tolist()
    assert not any(filled["name"])


@pytest.mark.parametrize("name", ["kind", "height", "shape", "name"])
def test_audit_finds_objects_from_other_records(network, new, name):
    donors = np.roll(np.arange(600), 1)
    swapped = (np.arange(600) % 5 == 0) & (new["kind"][donors] != new["kind"])
    records = new | {name: new[name][np.where(swapped, donors, np.arange(600))]}
    assert roc_auc_score(swapped, network.audit(records)[name]) > 0.9


def test_audit_flags_a_wild_number_and_cannot_judge_a_lone_or_missing_one(network):
    misfit = network.audit(
        [{"kind": "rose", "height": h} for h in (20, 2000, None)] + [{"height": 9}]
    )
    assert misfit["height"][0] < 0 < 10 < misfit["height"][1]
    assert np.isnan(misfit["height"][2:]).all()


@pytest.mark.parametrize(
    ("question", "target", "kind"),
    [
        ("predict_proba", "petals", "label"),
        ("predict_proba", "name", "label"),
        ("predict_interval", "tall", "number"),
        ("confidence", "petals", "label"),
        ("predict_interval", "kind", None),
        ("predict_interval", "shape", None),
        ("predict_proba", "shape", None),
    ],
)
def test_a_question_of_the_wrong_kind_gets_advice_that_works(make, flowers, question, target, kind):
    records = flowers(60)
    records["tall"] = (records["height"] > 14) * 1
    network = make(max_rank=4).fit(records)
    with pytest.raises(ValueError, match=f"{question} is for a class of kind") as refusal:
        getattr(network, question)(records, target)
    advice = str(refusal.value)
    for other in re.search(r"Use (.*?)\.", advice)[1].split(" or "):
        assert len(getattr(network, other)(records, target))
    assert re.findall(r"kind='(\w+)'", advice) == [kind] * bool(kind)
    if kind:
        graph = nx.complete_graph(list(records))
        graph.add_node(target, kind=kind)
        assert len(getattr(make(graph, max_rank=4).fit(records), question)(records, target)) == 60


def test_bad_targets_and_candidates_are_named(network, new):
    with pytest.raises(ValueError, match="Did you mean 'height'"):
        network.predict(new, "hieght")
    with pytest.raises(ValueError, match="candidates.*row 1"):
        network.rank(new, "name", candidates=["a", None])
    with pytest.raises(ValueError, match="candidates is empty"):
        network.rank(new, "name", candidates=[])
    with pytest.raises(NotFittedError):
        type(network)().predict(new, "kind")


def test_no_records_get_empty_answers(network, new):
    none = {name: values[:0] for name, values in new.items()}
    assert network.predict(none, "shape").shape == (0, 3)
    assert network.predict_proba(none, "kind").shape == (0, 3)
    assert network.rank(none, "name", k=4).indices.shape == (0, 4)
    assert network.audit(none)["kind"].shape == (0,)


def test_the_fitted_graph_shows_every_choice(network):
    chosen = {n: (type(d["kernel"]), d["kind"]) for n, d in network.graph_.nodes(data=True)}
    assert chosen["kind"] == (kernels.Categorical, "label")
    assert chosen["petals"] == (kernels.Numeric, "number")
    assert chosen["shape"] == (kernels.RBF, "vector")
    assert chosen["name"] == (kernels.Spectrum, "object")
    assert network.relations_[:2] == [("kind", "height"), ("kind", "petals")]
    assert min(strength for *_, strength in network.graph_.edges(data="strength")) >= 0
    assert max(strength for *_, strength in network.graph_.edges(data="strength")) > 0


def xor(n, seed):
    a, b = np.random.default_rng(seed).integers(2, size=(2, n))
    return {"a": a, "b": b, "y": a ^ b}


def test_xor_is_learned_through_a_hyperedge(make):
    graph = nx.Graph()
    gl.add_hyperedge(graph, ["a", "b", "y"])
    network = make(graph).fit(xor(300, 0))
    assert network.score(xor(200, 1), "y") == network.score(xor(200, 1), "a") == 1
    np.testing.assert_array_equal(
        network.impute(xor(50, 1) | {"y": [None] * 50})["y"], xor(50, 1)["y"]
    )


@pytest.mark.filterwarnings("ignore:MarginNetwork collapsed")
def test_xor_is_beyond_the_margin_network_without_a_hyperedge():
    network = gl.MarginNetwork(nx.star_graph(["y", "a", "b"])).fit(xor(300, 0))
    assert network.score(xor(200, 1), "y") < 0.8


def test_a_chain_predicts_across_ends_never_seen_together(make):
    def chain(n, seed):
        noise = np.random.default_rng(seed).standard_normal((4, n))
        return dict(zip("abcd", np.cumsum(noise * [[1], [0.3], [0.3], [0.3]], axis=0), strict=True))

    train, test = chain(800, 0), chain(300, 1)
    train["a"][:400] = train["d"][400:] = np.nan
    predicted = make(nx.path_graph("abcd")).fit(train).predict({"a": test["a"]}, "d")
    assert np.corrcoef(predicted, test["d"])[0, 1] > 0.75


def test_a_class_with_no_path_to_the_target_gives_the_prior(make, flowers):
    records = flowers()
    network = make(nx.Graph([("kind", "height"), ("colour", "petals")])).fit(records)
    rates = np.unique(records["kind"], return_counts=True)[1] / 240
    np.testing.assert_allclose(network.predict_proba([{"colour": "red"}], "kind")[0], rates)


def test_classes_that_share_a_column_do_not_give_each_other_away(make):
    rng = np.random.default_rng(0)
    records = {"x": rng.standard_normal(200), "z": rng.standard_normal(200)}
    graph = nx.complete_graph(["x", "twin", "z"])
    graph.add_node("twin", columns="x")
    assert make(graph).fit(records).score(records, "x") < 0.3


def test_a_relation_that_no_record_observes_warns_once_if_declared(make, flowers):
    records = {name: flowers()[name] for name in ("kind", "height", "colour")}
    records["height"][:120], records["colour"][120:] = np.nan, None
    with pytest.warns(gl.DataWarning, match="'height', 'colour'") as caught:
        network = make(nx.complete_graph(list(records))).fit(records)
    assert len(caught) == 1
    assert network.graph_.edges["height", "colour"]["strength"] == 0
    make().fit(records)


def test_graphs_and_sets_are_predicted_as_objects(make):
    sizes = np.arange(90) % 3
    records = {
        "shape": [[nx.path_graph, nx.cycle_graph, nx.complete_graph][s](5) for s in sizes],
        "tags": [
            {"thin", "open"} if s == 0 else {"closed", "dense" if s == 2 else "thin"} for s in sizes
        ],
    }
    network = make().fit(records)
    assert len(network.candidates_["shape"]) == 3
    assert network.predict([{"tags": {"closed", "dense"}}], "shape")[0].number_of_edges() == 10
    assert network.predict([{"shape": nx.path_graph(5)}], "tags")[0] == {"thin", "open"}
    assert network.confidence([{"shape": nx.path_graph(5)}], "tags")[0] > 0.8
