import pickle

import networkx as nx
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import graphlearn as gl

PARTS = {
    "shape": ["ba", "ko", "mu", "ti"],
    "size": ["l", "n", "r", "s"],
    "tone": ["a", "e", "i", ""],
}


def names(n=300, seed=0, noise=0.0):
    """Each label spells one part of a name, and the last part may be empty."""
    rng = np.random.default_rng(seed)
    codes = rng.integers(4, size=(n, 3))
    spelled = np.where(rng.random((n, 3)) < noise, rng.integers(4, size=(n, 3)), codes)
    table = pd.DataFrame(
        {name: [f"{name}{c}" for c in codes[:, j]] for j, name in enumerate(PARTS)}
    )
    return table.assign(name=["".join(map(list.__getitem__, PARTS.values(), r)) for r in spelled])


def graph(target="name", others=PARTS, **attributes):
    found = nx.star_graph([target, *others])
    found.add_node(target, kind="sequence", **attributes)
    return found


def haplotypes(n, seed, length=40):
    founders = np.random.default_rng(9).choice(list("ACGT"), (5, length))
    rng = np.random.default_rng(seed)
    pieces = np.cumsum(rng.random((n, length)) < 0.04, axis=1)
    copied = np.take_along_axis(rng.integers(5, size=(n, length + 1)), pieces, axis=1)
    letters, hidden = founders[copied, np.arange(length)], rng.random((n, length)) < 0.3
    return letters, hidden, list(map("".join, np.where(hidden, "N", letters)))


@pytest.fixture(scope="module")
def model():
    return gl.GaussianNetwork(graph(gap="?")).fit(names(noise=0.1))


def test_every_network_builds_sequences_that_training_lacked(make):
    table = names()
    new = table["name"].isin(["bala", "kor", "tise"])
    fitted = make(graph()).fit(table[~new])
    assert fitted.predict(table[new], "name").tolist() == table["name"][new].tolist()
    assert fitted.score(table[new], "name") == 1


@pytest.mark.parametrize(
    ("spell", "attributes"),
    [
        (list, {}),
        (tuple, {}),
        (lambda name: [ord(letter) for letter in name], {}),
        (lambda name: " ".join(letter * 2 for letter in name), {"separator": " "}),
        (lambda name: ", ".join(name), {"separator": ","}),
    ],
)
def test_answers_are_spelled_as_in_training(spell, attributes):
    table = names(150)
    table["name"] = table["name"].map(spell)
    fitted = gl.GaussianNetwork(graph(**attributes)).fit(table)
    assert fitted.predict(table, "name").tolist() == table["name"].tolist()


def test_confidence_is_the_rate_of_being_exactly_right():
    def sparse(table, seed):
        hidden = np.random.default_rng(seed).random(table.shape) < [0.2, 0.2, 0.2, 0]
        return table.mask(hidden)

    fitted = gl.GaussianNetwork(graph()).fit(sparse(names(1000, noise=0.1), 0))
    test = sparse(names(3000, 1, noise=0.1), 1)
    confidence, right = (
        fitted.confidence(test, "name"),
        fitted.predict(test, "name") == test["name"],
    )
    assert np.array_equal(np.isnan(confidence), test[list(PARTS)].isna().all(axis=1))
    for rows in (confidence < 0.4, confidence >= 0.4):
        assert confidence[rows].mean() == pytest.approx(right[rows].mean(), abs=0.06)


def test_rank_builds_distinct_sequences_from_the_prediction_down(model):
    test = names(20, 1)
    for k in (5, 100):
        indices, scores, objects = model.rank(test, "name", k=k)
        assert objects[:, 0].tolist() == model.predict(test, "name").tolist()
        assert (np.diff(scores) <= 1e-8).all()
        assert all(len(set(row)) == k for row in objects)
    listed = model.candidates_["name"]
    assert np.array_equal(listed[indices[indices >= 0]], objects[indices >= 0])
    assert not set(objects[indices < 0]) & set(listed)


def test_candidates_are_chosen_among_and_must_agree_with_a_partial_sequence(model):
    asked = [{"shape": "shape0", "size": "size0", "tone": "tone0", "name": "k???"}]
    offered = ["kol", "bala", "kose", "kola", "kolaa"]
    assert model.predict(asked, "name", candidates=offered).tolist() == ["bala"]
    ranking = model.rank(asked, "name", candidates=offered, k=2, partial=True)
    assert ranking.objects.tolist() == [["kola", "kose"]]


def test_a_partial_sequence_keeps_its_tokens_and_its_length(model):
    given = ["??l?", "k??", "Z?la", "mure", None, "", "ba??????x", "?"]
    asked = {"shape": ["shape0"] * 8, "size": ["size0"] * 8, "tone": ["tone1"] * 8, "name": given}
    built = model.predict(asked, "name", partial=True).tolist()
    assert built[:6] == ["bale", "kol", "Zala", "mure", "bale", ""]
    assert (built[6][:4], built[6][-1], len(built[6]), built[7]) == ("bale", "x", 9, "b")
    assert "?" not in built[6]
    ranking = model.rank(asked, "name", k=3, partial=True)
    assert ranking.objects[:, 0].tolist() == built
    assert ranking.objects[3].tolist() == ["mure", None, None]
    assert set(model.predict(asked, "name")) == {"bale"}


@pytest.mark.parametrize("taught_with_gaps", [False, True])
def test_gaps_are_filled_from_the_sequence_alone(taught_with_gaps):
    train, _, holed = haplotypes(300, 0)
    test, hidden, asked = haplotypes(100, 1)
    fitted = gl.GaussianNetwork(graph("dna", ["batch"], gap="N")).fit(
        {"dna": holed if taught_with_gaps else list(map("".join, train)), "batch": ["a", "b"] * 150}
    )
    built = np.array(list(map(list, fitted.predict({"dna": asked}, "dna", partial=True))))
    nearest = train[((train == test[:, None]) & ~hidden[:, None]).sum(axis=2).argmax(axis=1)]
    assert np.array_equal(built[~hidden], test[~hidden])
    assert (built != test).sum() < 2 / 3 * (nearest != test)[hidden].sum()


@pytest.mark.parametrize("container", [dict, pd.DataFrame, pl.DataFrame, pa.table])
@pytest.mark.parametrize("listed", [False, True])
def test_impute_builds_missing_sequences_and_fills_gaps(model, container, listed):
    def spell(name):
        return [None if t == "?" else t for t in name] if listed and name else name

    asked = {"shape": ["shape0"] * 3, "size": ["size0"] * 3, "tone": ["tone0"] * 3}
    filled = model.impute(container({**asked, "name": list(map(spell, ["k??e", None, "mus"]))}))
    assert pl.DataFrame(filled)["name"].to_list() == list(map(spell, ["kole", "bala", "mus"]))


def test_a_doubtful_gap_is_left_as_it_is(model):
    filled = model.impute([{"name": "b?la"}, {"name": "ba?a"}], min_confidence=0.6)
    assert [record["name"] for record in filled] == ["bala", "ba?a"]


def test_what_is_learned_at_one_place_serves_at_another():
    rng, sounds = np.random.default_rng(0), dict(zip("abcdefgh", [*"ABKDEFG", "KS"], strict=True))
    words = ["".join(rng.choice(list(sounds), 4)) for _ in range(500)]
    table = pd.DataFrame({"word": words, "name": ["".join(map(sounds.get, w)) for w in words]})
    fitted = gl.GaussianNetwork(graph(others=["word"]), kernels={"word": gl.kernels.Positional()})
    shifted = table[200:][table["word"][200:].str[:3].str.contains("h")]
    assert fitted.fit(table[:200]).score(shifted, "name") > 0.95


def test_a_score_takes_any_token_where_the_truth_has_a_gap(model):
    asked = {"shape": ["shape0"] * 4, "size": ["size0"] * 4, "tone": ["tone0"] * 4}
    assert model.score({**asked, "name": ["bala", "b??a", "k??a", "ba?"]}, "name") == 0.5


def test_an_audit_finds_sequences_that_belong_to_other_records(make):
    table = names()
    table.loc[:9, "name"] = table["name"][10:20].tolist()
    swapped = (table["name"] != names()["name"]).to_numpy()
    misfit = make(graph()).fit(table).audit(table)["name"]
    assert np.mean(misfit[swapped, None] > misfit[~swapped]) > 0.9


def test_answers_survive_saving_and_do_not_depend_on_the_batch(model, tmp_path):
    test = names(30, 2)
    test["name"] = [None if i % 3 else f"?{name[1:]}" for i, name in enumerate(test["name"])]
    fresh = gl.GaussianNetwork(graph(gap="?"), n_jobs=2).fit(names(noise=0.1))
    fresh.predict(test, "name")
    gl.save(fresh, tmp_path / "early.model")
    expected = model.rank(test, "name", k=3, partial=True)
    gl.save(model, tmp_path / "late.model")
    copies = [gl.load(tmp_path / f"{name}.model") for name in ("early", "late")]
    for copy in [*copies, pickle.loads(pickle.dumps(model))]:
        found = copy.rank(test[5:12], "name", k=3, partial=True)
        assert np.array_equal(found.objects, expected.objects[5:12])
        assert found.scores == pytest.approx(expected.scores[5:12])
    assert model.predict(test[:0], "name", partial=True).shape == (0,)
    assert model.rank(test[:0], "name", k=3).objects.shape == (0, 3)


def test_a_stream_builds_from_what_it_has_seen_so_far():
    table, stream = names(), gl.PerceptronNetwork(graph())
    stream.partial_fit(table[table["shape"] != "shape3"])
    assert not any(name.startswith("ti") for name in stream.predict(table, "name"))
    assert stream.partial_fit(table).score(table, "name") == 1


def test_a_dask_frame_gives_the_answers_of_its_rows():
    frame = pytest.importorskip("dask.dataframe").from_pandas(table := names(), npartitions=2)
    fitted = gl.GaussianNetwork(graph()).fit(frame)
    assert list(fitted.predict(frame, "name").compute()) == table["name"].tolist()


@pytest.mark.filterwarnings("ignore::graphlearn.DataWarning")
@pytest.mark.parametrize(
    ("cells", "expected"),
    [(["ab"] * 6, "ab"), (["ab"] + [None] * 5, "ab"), ([[]] * 6, []), (["a?a"] * 6, "aaa")],
)
def test_degenerate_training_still_answers(make, cells, expected):
    table = {"name": cells, "x": ["p", "q"] * 3}
    fitted = make(graph(others=["x"], gap="?")).fit(table)
    assert fitted.predict(table, "name")[0] == expected
    assert fitted.predict(table, "name", partial=True)[0] == expected


def test_absurd_requests_are_refused_with_the_limit(model):
    with pytest.raises(ValueError, match="at most 1,000 sequences"):
        model.rank(names(2), "name", k=10**6)
    with pytest.raises(ValueError, match="limit is 10,000 tokens"):
        model.predict({"name": ["a" * 10**6]}, "name", partial=True)
    with pytest.raises(ValueError, match="predict_proba is for"):
        model.predict_proba(names(2), "name")
    wide = {"name": np.arange(120_000).reshape(40, -1).tolist(), "x": ["p", "q"] * 20}
    fitted = gl.GaussianNetwork(graph(others=["x"], kernel=gl.kernels.Positional(1))).fit(wide)
    with pytest.raises(ValueError, match="limit for sequences that are built is 100,000"):
        fitted.predict(wide, "name")


def test_one_very_long_sequence_changes_no_answer_and_can_still_be_finished():
    table, test = names(), names(30, 2)
    table.loc[3, "name"] = "bako" * 500
    network = gl.GaussianNetwork(graph(gap="?")).fit(table)
    assert network.score(test, "name") == 1
    assert max(map(len, network.rank(test, "name", k=50).objects.ravel())) <= 4
    (finished,) = network.predict([{"name": "bako" * 400 + "?"}], "name", partial=True)
    assert (finished[:-1], finished[-1] in "".join(table["name"])) == ("bako" * 400, True)
