import itertools
import pickle

import networkx as nx
import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.metrics import f1_score
from sklearn.preprocessing import MultiLabelBinarizer

import graphlearn as gl
from graphlearn.networks.decoders import best_set, best_sets

NETWORKS = [gl.GaussianNetwork, gl.MarginNetwork, gl.PerceptronNetwork]
TAGS = list("abcde")


def tagged(n, seed=0):
    """Each tag follows one coordinate; "e" mostly comes with "d"."""
    rng = np.random.default_rng(seed)
    x = rng.standard_normal((n, 4))
    flags = x + 0.4 * rng.standard_normal((n, 4)) > 0.2
    flags = np.column_stack([flags, flags[:, 3] ^ (rng.random(n) < 0.03)])
    return {"x": x, "tags": [set(itertools.compress(TAGS, row)) for row in flags]}


def graph(*others, **node):
    found = nx.star_graph(["tags", *others])
    found.add_node("tags", kind="set", **node)
    return found


def flags_of(sets):
    return MultiLabelBinarizer(classes=TAGS).fit_transform(sets)


@pytest.fixture(scope="module", params=NETWORKS)
def network(request):
    return request.param(graph("x")).fit(tagged(300))


@pytest.fixture(scope="module")
def gaussian():
    return gl.GaussianNetwork(graph("x")).fit(tagged(300))


def test_score_is_mean_f1_and_probabilities_come_true(network):
    test = tagged(1500, seed=1)
    truth, built = flags_of(test["tags"]), flags_of(network.predict(test, "tags"))
    f1 = f1_score(truth, built, average="samples", zero_division=1)
    assert network.score(test, "tags") == pytest.approx(f1)
    assert f1 > 0.72
    assert network.levels_["tags"].tolist() == TAGS
    proba = network.predict_proba(test, "tags")
    for rows in (proba < 0.2, (proba > 0.2) & (proba < 0.8), proba > 0.8):
        assert proba[rows].mean() == pytest.approx(truth[rows].mean(), abs=0.05)
    right = (truth == built).all(axis=1)
    assert network.confidence(test, "tags").mean() == pytest.approx(right.mean(), abs=0.08)


def test_a_set_that_training_lacked_is_built():
    pairs, wanted = list(itertools.product("abcd", "wxyz"))[1:] * 8, {"a", "w"}
    train = [{"u": u, "v": v, "tags": {u, v}} for u, v in pairs]
    network = gl.GaussianNetwork(graph("u", "v")).fit(train)
    ranking = network.rank([{"u": "a", "v": "w"}], "tags", k=3)
    assert (ranking.objects[0, 0], ranking.indices[0, 0]) == (wanted, -1)


def test_ranking_starts_with_the_prediction(network):
    test = tagged(20, seed=1)
    ranking = network.rank(test, "tags", k=100)
    assert ranking.objects[:, 0].tolist() == network.predict(test, "tags").tolist()
    assert len(set(map(frozenset, ranking.objects[0]))) == ranking.objects.shape[1] == 32
    assert (np.diff(ranking.scores) <= 0).all()


def test_best_sets_match_brute_force():
    rng = np.random.default_rng(0)
    proba, known = rng.random((30, 7)) ** 2, rng.random((30, 6)) < 0.15
    proba[:, :-1][known], proba[known.any(axis=1), -1] = 1.0, 0.0
    masks = np.array(list(itertools.product([False, True], repeat=6)))
    found = zip(proba, known, best_set(proba, known), best_sets(proba, known, 8), strict=True)
    for p, given, best, ranked in found:
        allowed = masks[(masks >= given).all(axis=1)]
        size = max(p[:-1].sum() / (1 - p[-1]), 1)
        worth = np.where(allowed.any(1), 2 * allowed @ p[:-1] / (allowed.sum(1) + size), p[-1])
        worth -= allowed.sum(1) > np.ceil(size + np.sqrt(p[:-1] @ (1 - p[:-1])))
        assert best.tolist() == allowed[worth.argmax()].tolist()
        assert [value for value, _ in ranked] == pytest.approx(np.sort(worth)[::-1][:8], abs=1e-6)


def test_baskets_that_nothing_predicts_get_a_likely_size(make):
    rng = np.random.default_rng(0)
    baskets = [{f"item{k}" for k in rng.choice(100, 10, replace=False)} for _ in range(150)]
    graph = nx.Graph([("basket", "age")])
    graph.nodes["basket"]["kind"] = "set"
    network = make(graph).fit({"basket": baskets, "age": rng.normal(size=150)})
    asked = {"basket": [None] * 3, "age": [0.5, -1.0, None]}
    for built in (*network.impute(asked)["basket"], *network.predict(asked, "basket")):
        assert 5 <= len(built) <= 10


def test_known_members_stay_and_tell_of_others(network):
    asked = {"tags": [{"d"}, {"a", "new"}, None]}
    proba = network.predict_proba(asked, "tags", partial=True)
    assert proba[0, 3] == proba[1, 0] == 1
    assert proba[0, 4] > 0.7 > 0.3 > proba[1, 4]
    assert proba[2] == pytest.approx(flags_of(tagged(300)["tags"]).mean(axis=0))
    built = network.predict(asked, "tags", partial=True)
    assert built[0] >= {"d", "e"}
    assert built[1] >= {"a", "new"}


def test_candidates_are_chosen_among(network):
    asked, options = {"x": np.array([[2.0, -2, -2, -2]]), "tags": [{"b"}]}, [{"b", "c"}, {"a"}]
    assert network.predict(asked, "tags", candidates=options)[0] == {"a"}
    assert network.predict(asked, "tags", candidates=options, partial=True)[0] == {"b", "c"}


def test_many_members_are_completed_and_predicted_through_few_directions(monkeypatch):
    monkeypatch.setattr("graphlearn.numerics.ridge._members._RANK", 16)
    rng = np.random.default_rng(0)
    taste = rng.integers(6, size=300)
    likes = [set((20 * t + rng.choice(20, 6, replace=False)).tolist()) for t in taste]
    records = {"taste": taste.astype(str), "tags": likes}
    network = gl.GaussianNetwork(graph("taste")).fit(records)
    proba = network.predict_proba({"taste": ["2"]}, "tags")[0]
    assert proba[40:60].mean() == pytest.approx(0.3, abs=0.06)
    proba = network.predict_proba({"tags": [{0, 1, 2}]}, "tags", partial=True)[0]
    assert proba[3:20].min() > proba[20:].max()
    assert proba[3:20].mean() > 10 * proba[20:].mean()


def test_sets_that_trained_with_gaps_get_the_chances_of_their_lacking_members():
    rng = np.random.default_rng(0)
    whole = np.arange(240) // 40 == rng.integers(6, size=(200, 1))
    known = whole & (rng.random(whole.shape) < 0.8)
    records = {"tags": [set(np.flatnonzero(row).tolist()) for row in known]}
    proba = gl.GaussianNetwork(graph()).fit(records).predict_proba(records, "tags", partial=True)
    # To take the training sets as whole would give a half.
    assert proba[whole & ~known].mean() > 0.7
    assert proba[~whole].mean() < 0.01


def test_an_audit_of_training_flags_few_sets_that_nothing_explains():
    records = tagged(150) | {"x": np.random.default_rng(1).standard_normal((150, 60))}
    records["tags"] = [set(row) for row in np.random.default_rng(2).integers(60, size=(150, 8))]
    assert gl.MarginNetwork(graph("x")).fit(records).audit(records)["tags"].max() < 3


def test_evidence_reaches_a_set_through_a_missing_class():
    records = tagged(400)
    records["far"] = records["x"] + 0.2 * np.random.default_rng(1).standard_normal((400, 4))
    chain = graph("x")
    chain.add_edge("x", "far")
    test = tagged(200, seed=2)
    network = gl.GaussianNetwork(chain).fit(records)
    assert network.score({"far": test["x"], "tags": test["tags"]}, "tags") > 0.7


def test_impute_audit_and_saving(network, tmp_path):
    test = {"x": np.array([[2.0, -2, -2, -2]] * 3), "tags": [None, {"a"}, set("bcde")]}
    assert list(network.impute(test)["tags"]) == [{"a"}, {"a"}, set("bcde")]
    assert network.impute(test, min_confidence=1.0)["tags"][0] is None
    misfits = network.audit(test)["tags"]
    assert np.isnan(misfits[0])
    assert misfits[1] < 0
    assert misfits[2] > 5
    gl.save(network, tmp_path / "model")
    for copy in (gl.load(tmp_path / "model"), pickle.loads(pickle.dumps(network))):
        for partial in (False, True):
            expected = network.predict_proba(test, "tags", partial=partial)
            assert copy.predict_proba(test, "tags", partial=partial) == pytest.approx(expected)


def test_answers_do_not_depend_on_the_batch(gaussian):
    test = tagged(9, seed=3)
    first = {name: values[:1] for name, values in test.items()}
    whole = gaussian.predict_proba(test, "tags", partial=True)
    assert gaussian.predict_proba(first, "tags", partial=True) == pytest.approx(whole[:1])
    nothing = {name: values[:0] for name, values in test.items()}
    assert gaussian.predict_proba(nothing, "tags").shape == (0, 5)
    assert gaussian.rank(nothing, "tags", k=2).objects.shape == (0, 2)


def sides(form):
    return {"side": ["l", "r"] * 15, "tags": [form(["a", "b"]), form(["c"])] * 14 + [None] * 2}


@pytest.mark.parametrize("form", [set, frozenset, list, tuple, "|".join, "| ".join])
def test_sets_keep_their_form(form):
    network = gl.GaussianNetwork(graph("side", separator="|")).fit(sides(form))
    (built,) = network.predict({"side": ["l"]}, "tags")
    assert (built, type(built)) == (form(["a", "b"]), type(form(["a"])))


@pytest.mark.parametrize("form", [list, "|".join])
@pytest.mark.parametrize(
    "container",
    [
        pl.DataFrame,
        pd.DataFrame,
        lambda records: pd.DataFrame(records).convert_dtypes(),
        lambda records: pl.DataFrame(records).to_arrow(),
        lambda records: pl.DataFrame(records).to_dicts(),
    ],
)
def test_every_container_is_filled_in_its_own_type(container, form):
    pytest.importorskip("pyarrow")
    records = container(sides(form))
    filled = gl.GaussianNetwork(graph("side", separator="|")).fit(records).impute(records)
    assert type(filled) is type(records)
    assert pl.DataFrame(filled)["tags"].to_list()[-2:] == [form(["a", "b"]), form(["c"])]


@pytest.mark.parametrize("kind", [gl.GaussianNetwork, gl.PerceptronNetwork])
def test_dask_counts_members_in_every_partition(kind):
    dd = pytest.importorskip("dask.dataframe")
    frame = pd.DataFrame(sides("|".join))
    frame.loc[27, "tags"] = "c|z"
    parts = dd.from_pandas(frame, npartitions=3)
    network = kind(graph("side", separator="|")).fit(parts)
    assert network.levels_["tags"].tolist() == ["a", "b", "c", "z"]
    assert network.predict(parts, "tags").compute().tolist() == ["a|b", "c"] * 15
    proba = network.predict_proba(parts, "tags", partial=True).compute()
    assert np.asarray(proba) == pytest.approx(network.predict_proba(frame, "tags", partial=True))
    assert network.impute(parts).compute()["tags"].tolist()[-2:] == ["a|b", "c"]
    assert network.score(parts, "tags") == pytest.approx(network.score(frame, "tags"))


def test_a_stream_learns_members_that_come_late():
    network = gl.PerceptronNetwork(graph("side"))
    network.partial_fit({"side": ["l", "r"] * 3, "tags": [None] * 6}).partial_fit(sides(set))
    assert network.predict({"side": ["r"]}, "tags")[0] == {"c"}
    network.partial_fit({"side": ["m"] * 40, "tags": [{"z"}] * 40})
    assert network.levels_["tags"].tolist() == ["a", "b", "c", "z"]
    assert network.predict({"side": ["m"]}, "tags")[0] == {"z"}


@pytest.mark.filterwarnings("ignore::graphlearn.DataWarning")
@pytest.mark.parametrize("kind", NETWORKS)
@pytest.mark.parametrize(
    ("tags", "expected"),
    [([{"a"}], {"a"}), ([{"a"}] * 6, {"a"}), ([set()] * 6, set()), ([{1, "a"}] * 2, {1, "a"})],
)
def test_sets_that_never_vary_are_predicted(kind, tags, expected):
    network = kind(graph("x")).fit({"x": np.arange(len(tags)) / 2, "tags": tags})
    assert network.predict({"x": [1.0, None]}, "tags").tolist() == [expected] * 2
    assert network.predict({"tags": [{"b"}]}, "tags", partial=True)[0] == expected | {"b"}


def test_absurd_sizes_are_refused_with_the_limit():
    with pytest.raises(ValueError, match=r"'tags' have 60,001 .* limit .* is 50,000"):
        gl.GaussianNetwork(graph()).fit({"tags": [set(range(60_000)), {-1}]})
    network = gl.GaussianNetwork(graph()).fit({"tags": [{at, at + 1} for at in range(20)]})
    with pytest.raises(ValueError, match="at most 1,000 sets"):
        network.rank({"tags": [None]}, "tags", k=10**6)


def test_strings_need_a_separator():
    with pytest.raises(ValueError, match="separator"):
        gl.GaussianNetwork(graph("side")).fit(sides("|".join))
