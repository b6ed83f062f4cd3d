"""The perceptron keeps the words of texts and the members of sets apart, in bounded memory."""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.feature_extraction.text import CountVectorizer, HashingVectorizer
from sklearn.linear_model import SGDClassifier

import graphlearn as gl
from graphlearn import kernels
from graphlearn.kernels.protocol import counted
from graphlearn.networks.perceptron import _sparse_sums


def posts(n, seed=0, topics=3):
    """Of a post's twelve words, about four are among the 500 of its topic."""
    rng = np.random.default_rng(seed)
    topic = rng.integers(topics, size=n)
    owner = np.where(rng.random((n, 12)) < 0.35, topic[:, None], 9)
    words = np.char.add("w", (500 * owner + rng.integers(500, size=(n, 12))).astype(str))
    return pd.DataFrame({"topic": np.array([*"abcd"])[topic], "text": map(" ".join, words)})


def streamed(records, size):
    model = gl.PerceptronNetwork()
    for start in range(0, len(records), size):
        model.partial_fit(records[start : start + size])
    return model


def test_a_stream_of_texts_is_learned_as_well_as_by_hashing_and_sgd():
    train, test, hashed = posts(1200), posts(1500, 1), HashingVectorizer().transform
    peer = SGDClassifier(random_state=0).fit(hashed(train["text"]), train["topic"])
    model = streamed(train, 300)
    accuracy = model.score(test, "topic")
    assert accuracy > peer.score(hashed(test["text"]), test["topic"]) - 0.02
    assert model.confidence(test, "topic").mean() == pytest.approx(accuracy, abs=0.04)


def test_the_order_and_the_batches_do_not_matter():
    train, test = posts(900), posts(600, 1)
    whole = gl.PerceptronNetwork(epochs=2).fit(train).predict(test, "topic")
    in_order = train.sort_values("topic")
    model = gl.PerceptronNetwork().partial_fit(in_order[:1]).partial_fit(in_order[1:200])
    model.partial_fit(in_order[200:])
    assert np.mean(model.predict(test, "topic") == whole) > 0.93


def test_the_members_of_a_set_predict_a_number():
    rng = np.random.default_rng(0)
    prices, baskets = rng.standard_normal(400), rng.integers(400, size=(2500, 4))
    records = pd.DataFrame({"basket": map(set, baskets.tolist()), "total": prices[baskets].sum(1)})
    assert streamed(records[:2000], 400).score(records[2000:], "total") > 0.85


def test_labels_that_words_cannot_tell_get_no_confidence_and_a_wrong_one_is_found():
    train = posts(900)
    train["coin"] = np.random.default_rng(1).choice(["heads", "tails"], 900)
    train.loc[:19, "topic"] = train["topic"][:20].map({"a": "b", "b": "c", "c": "a"})
    model = streamed(train, 450)
    assert model.confidence(posts(300, 1), "coin").mean() < 0.56
    assert np.mean(np.argsort(-model.audit(train)["topic"])[:20] < 20) > 0.4


def test_ever_new_words_take_no_more_room_and_leave_the_common_ones(monkeypatch):
    monkeypatch.setattr(_sparse_sums, "_MOST_WORDS", 4000)
    monkeypatch.setattr("graphlearn.networks.perceptron._estimator.SAMPLE_ROWS", 600)
    model, sizes = gl.PerceptronNetwork(), []
    for seed in range(6):
        batch = posts(1500, seed)
        batch["text"] += [f" u{seed}x{i} v{seed}x{i} z{seed}x{i}" for i in range(1500)]
        sizes.append(len(pickle.dumps(model.partial_fit(batch))))
    assert sizes[-1] < 1.02 * sizes[1]
    # The 600 records of the reservoir alone give 0.8.
    assert model.score(posts(1000, 9), "topic") > 0.95


def test_a_saved_stream_goes_on_as_if_it_had_not_stopped(tmp_path):
    model, test = streamed(posts(300), 150), posts(50, 2)
    before = model.predict_proba(test, "topic")
    gl.save(model, tmp_path / "m")
    opened = gl.load(tmp_path / "m")
    np.testing.assert_allclose(opened.predict_proba(test, "topic"), before)
    later = [m.partial_fit(posts(200, 1, 4)).predict_proba(test, "topic") for m in (model, opened)]
    np.testing.assert_allclose(*later)


def test_words_are_counted_alike_in_any_script():
    texts = ["Tea for two, two_for TEA.", "", "thé for TWO", "?!", "x" * 70_000 + " tea", "茶 for"]
    counts = counted(kernels.Text(), texts)
    found = counts.over(np.unique(counts.keys))
    expected = CountVectorizer(token_pattern=r"\w+").fit_transform(texts)
    np.testing.assert_array_equal((found @ found.T).toarray(), (expected @ expected.T).toarray())


@pytest.mark.parametrize("version", ["v1", "v2"])
def test_an_older_file_keeps_its_words_and_learns_new_ones(version):
    model = gl.load(Path(__file__).parents[2] / "io/models" / version / "perceptron-network.model")
    notes = [f"{word} sky {i}" for i in range(20) for word in ("bright", "dull")]
    model.partial_fit({"kind": ["high", "low"] * 20, "note": notes})
    asked = {"note": ["bright", "dull", "oil high", "oil low"]}
    assert model.predict(asked, "kind").tolist() == ["high", "low"] * 2
