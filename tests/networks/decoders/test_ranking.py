"""Candidates are ranked by a blend of the model's score, direct kernels and reverse regressions."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from sklearn.kernel_ridge import KernelRidge
from sklearn.metrics import pairwise_distances

import graphlearn as gl
from graphlearn import kernels


def stories(n, seed):
    """A title repeats three words of its body. There are far more words than records."""
    words = np.char.add("w", np.random.default_rng(seed).integers(5000, size=(n, 12)).astype(str))
    return {
        "title": [" ".join(["on", *own[:3]]) for own in words],
        "body": [" ".join(["the", *own[::-1]]) for own in words],
    }


def meals(n, seed):
    """A meal's price and weight are sums over its dishes."""
    rng = np.random.default_rng(seed)
    menu, chosen = np.random.default_rng(9).random((90, 3)), rng.random((n, 90)) < 0.08
    frame = pd.DataFrame(chosen @ menu, columns=["price", "grams", "salt"])
    return frame.assign(
        meal=[" ".join(["a", *map("d{}".format, np.flatnonzero(c))]) for c in chosen]
    )


def reciprocal_rank(order):
    return np.mean(1 / (1 + np.argmax(order == np.arange(len(order))[:, None], axis=1)))


def test_a_title_is_found_by_words_that_training_never_showed(make):
    network, new = make(max_rank=16).fit(stories(150, 0)), stories(200, 1)
    assert np.mean(network.predict(new, "title", candidates=new["title"]) == new["title"]) > 0.97
    assert network.score(new, "title") > 0.97


def test_a_candidate_that_resembles_every_record_does_not_win_them():
    rng = np.random.default_rng(0)
    own, shared = rng.standard_normal((400, 300)), np.full(300, 0.5)
    asked = own + shared + 2 * rng.standard_normal((400, 300))
    offered = own + shared * rng.uniform(0, 4, (400, 1))
    plain = dict.fromkeys(["asked", "offered"], kernels.Linear(standardize=False))
    network = gl.MarginNetwork(kernels=plain).fit({"asked": asked[:200], "offered": offered[:200]})
    best = network.rank({"asked": asked[200:]}, "offered", candidates=offered[200:], k=1).indices
    alone = (asked[200:] @ offered[200:].T).argmax(axis=1)
    assert np.mean(best[:, 0] == np.arange(200)) > np.mean(alone == np.arange(200)) + 0.15


def test_vectors_of_one_kind_are_compared_directly():
    before = np.random.default_rng(0).standard_normal((260, 200))
    records = {"before": before, "after": before + np.random.default_rng(1).normal(size=(260, 200))}
    network = gl.GaussianNetwork().fit({name: own[:60] for name, own in records.items()})
    best = network.rank({"before": before[60:]}, "after", candidates=records["after"][60:], k=1)
    assert np.mean(best.indices[:, 0] == np.arange(200)) > 0.97


def test_properties_find_an_object_as_well_as_kernel_ridge_and_the_nearest_candidate(make):
    train, test = meals(300, 0), meals(100, 1)
    text, numbers = kernels.Text().fit(train["meal"]), ["price", "grams", "salt"]
    ridge = KernelRidge(alpha=0.01, kernel="precomputed").fit(
        text(train["meal"]) + 1, train[numbers]
    )
    distances = pairwise_distances(
        test[numbers], ridge.predict(text(test["meal"], train["meal"]) + 1)
    )
    network = make(max_rank=16).fit(train)
    order = network.rank(test, "meal", candidates=test["meal"], k=100).indices
    assert reciprocal_rank(order) > reciprocal_rank(distances.argsort(axis=1)) - 0.02
    assert network.score(test, "meal") == pytest.approx(reciprocal_rank(order))


def test_every_question_gives_the_same_answer_also_after_saving(make, tmp_path):
    kinds = meals(40, 0)
    rng = np.random.default_rng(0)
    records = kinds.sample(500, replace=True, random_state=0, ignore_index=True)
    records[["price", "grams", "salt"]] += rng.normal(0, 0.25, (500, 3))
    network = make(kernels={"meal": kernels.Text()}, max_rank=8).fit(records[:250])
    asked = records[250:].drop(columns="meal")
    asked = asked.assign(salt=asked["salt"].mask(rng.random(250) < 0.5))
    best, confidence = network.predict(asked, "meal"), network.confidence(asked, "meal")
    assert (network.rank(asked, "meal").objects[:, 0] == best).all()
    assert (network.impute(asked, min_confidence=0)["meal"] == best).all()
    assert confidence.mean() == pytest.approx(np.mean(best == records["meal"][250:]), abs=0.08)
    gl.save(network, tmp_path / "m")
    np.testing.assert_allclose(gl.load(tmp_path / "m").confidence(asked, "meal"), confidence)


def test_unscaled_features_rank_by_the_papers_score_alone():
    train, new = stories(60, 0), stories(6, 1)
    new["body"] = train["body"][:6]
    network = gl.MarginNetwork(scale_features=False, max_rank=None).fit(train)
    title, body = (network.graph_.nodes[name]["kernel"] for name in train)
    alpha = network.dual_coef_["title", "body"]
    expected = body(new["body"], train["body"]) * alpha @ title(train["title"], new["title"])
    scores = network.rank(new, "title", candidates=new["title"]).scores
    np.testing.assert_allclose(scores, -np.sort(-expected), rtol=1e-5)


class Catalogue(kernels.Kernel):
    """It knows only the keys of its own fit."""

    def fit(self, objects):
        self.letter_ = objects[0][0]
        return self

    def __call__(self, A, B=None):
        B = A if B is None else B
        if any(key[0] != self.letter_ for key in [*A, *B]):
            raise ValueError("not in this catalogue")
        return np.equal.outer(np.array(A, str), np.array(B, str)).astype(float)


def test_kernels_that_refuse_each_others_objects_are_not_compared():
    records = {"a": [f"a{i % 5}" for i in range(40)], "b": [f"b{i % 5}" for i in range(40)]}
    network = gl.MarginNetwork(kernels={"a": Catalogue(), "b": Catalogue()}).fit(records)
    assert network.predict(records, "b").tolist() == records["b"]


def test_a_wide_table_ranks_by_its_strongest_classes():
    noise = pd.DataFrame(np.random.default_rng(0).standard_normal((260, 20))).add_prefix("x")
    records = noise.join(meals(260, 0))
    network = gl.MarginNetwork(nx.star_graph(records.columns[::-1]), max_rank=16).fit(records[:200])
    assert network.score(records[200:], "meal") > 0.3
