import zipfile

import networkx as nx
import numpy as np
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer

import graphlearn as gl
from graphlearn import kernels


class Bump(kernels.Kernel):
    def __init__(self, width=1.0, token="hunter2"):
        self.width, self.token, self.headers = width, token, {"key": token}

    def fit(self, objects, sample_weight=None):
        self.scale_ = np.std(objects)
        return self

    def __call__(self, A, B=None):
        gaps = np.subtract.outer(A, A if B is None else B)
        return np.exp(-np.square(gaps / (self.width * self.scale_)))


class Words(kernels.Kernel):
    """It learns a scikit-learn object, which a file cannot hold."""

    def fit(self, objects, sample_weight=None):
        self.vectorizer_ = TfidfVectorizer().fit(objects)
        return self

    def __call__(self, A, B=None):
        a, b = (self.vectorizer_.transform(texts) for texts in (A, A if B is None else B))
        return (a @ b.T).toarray()


class WordFeatures(Words):
    def transform(self, objects):
        return self.vectorizer_.transform(objects)


class Careless(Bump):
    """It keeps its argument under another name, so scikit-learn cannot clone it."""

    def __init__(self, radius):
        self.width = radius


def lengths(texts):
    return [[len(text), text.count("o")] for text in texts]


@pytest.fixture
def X(records):
    return {name: records[name] for name in ("z", "note")}


@pytest.mark.parametrize("kind", [gl.GaussianNetwork, gl.MarginNetwork, gl.PerceptronNetwork])
def test_own_kernels_are_passed_again_as_they_were_declared(kind, records, again, path):
    own = {"z": Bump(2.0), "note": kernels.Text() + 2 * kernels.Embedding(lengths)}
    graph = nx.star_graph(["kind", "z", "note"])
    graph.add_node("z", kernel=own["z"])
    model = kind(graph, kernels={"note": own["note"]}, max_rank=8).fit(records)
    loaded = again(model, kernels=own)
    np.testing.assert_equal(*(m.predict_proba(records, "kind") for m in (loaded, model)))
    assert loaded.graph.nodes["z"]["kernel"].width == 2.0
    assert not hasattr(own["z"], "scale_")
    with zipfile.ZipFile(path) as archive:
        assert b"hunter2" not in archive.read("manifest.json")


def test_a_kernel_outside_scikit_learns_conventions_is_restored_too(X, again):
    model = gl.GaussianNetwork(kernels={"z": Careless(2.0)}, max_rank=4).fit(X)
    loaded = again(model, kernels={"z": Careless(2.0)})
    np.testing.assert_equal(loaded.predict(X, "z"), model.predict(X, "z"))


def test_a_default_kernel_is_passed_for_each_class_that_took_it(X, records, again):
    model = gl.AdditiveLSSVC(kernel=Bump()).fit(X, records["kind"])
    loaded = again(model, kernels={"z": Bump()})
    assert isinstance(loaded.kernel, Bump)
    np.testing.assert_equal(loaded.decision_function(X), model.decision_function(X))


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (None, r"own kernel for 'z'.*kernels=\{'z': kernel\}"),
        ({"z": Bump(3.0)}, r"kernels\['z'\] does not give the values"),
        ({"z": kernels.RBF()}, "lacks the Bump"),
        ({"z": Bump(), "nots": Bump()}, "'nots', which is no class. Did you mean 'note'"),
        ({"z": lengths}, "Wrap a function"),
    ],
)
def test_an_absent_or_different_kernel_is_refused(X, again, given, message):
    model = gl.GaussianNetwork(kernels={"z": Bump()}, max_rank=4).fit(X)
    with pytest.raises((ValueError, TypeError), match=message) as caught:
        again(model, kernels=given)
    assert "damaged" not in str(caught.value)


def test_a_network_refits_a_kernel_whose_state_cannot_be_stored(X, again):
    model = gl.GaussianNetwork(kernels={"note": Words()}, max_rank=4).fit(X)
    loaded = again(model, kernels={"note": Words()})
    np.testing.assert_equal(loaded.predict(X, "z"), model.predict(X, "z"))


@pytest.mark.parametrize("kind", [Words, WordFeatures])
def test_a_table_estimator_asks_for_such_a_kernel_fitted(X, records, again, kind):
    star = nx.star_graph(["y", "note"])
    nx.set_node_attributes(star, {"y": {"target": True}, "note": {"kernel": kind()}})
    model = gl.AdditiveClassifier(star).fit(X, records["kind"])
    with pytest.raises(ValueError, match=r"pass it fitted.*graph_\.nodes\['note'\]"):
        again(model, kernels={"note": kind()})
    loaded = again(model, kernels={"note": model.graph_.nodes["note"]["kernel"]})
    np.testing.assert_equal(loaded.predict_proba(X), model.predict_proba(X))


class Tags(kernels.Jaccard):
    pass


def tagged_ratings():
    rng = np.random.default_rng(0)
    tags = rng.permutation(np.arange(1, 64))[:20, None] >> np.arange(6) & 1
    tastes = rng.normal(size=(20, 6))
    user, film = np.divmod(rng.permutation(400)[:330], 20)
    X = {"user": [f"u{u}" for u in user], "film": [set(np.flatnonzero(tags[f])) for f in film]}
    star = nx.star_graph(["rating", *X])
    star.add_node("rating", target=True)
    return star, X, np.sum(tastes[user] * tags[film], axis=1)


def test_a_pair_model_of_sets_needs_no_kernel_to_be_passed(again):
    star, X, y = tagged_ratings()
    gl.add_hyperedge(star, list(star))
    model = gl.AdditiveRegressor(star).fit(X, y)
    new = {"user": ["u0", "u1"], "film": [{0}, {0, 1, 2, 3, 4, 5}]}
    np.testing.assert_array_equal(again(model).predict(new), model.predict(new))


def test_a_subclass_of_a_kernel_of_sets_is_saved(again):
    star, X, y = tagged_ratings()
    star.add_node("film", kernel=Tags())
    model = gl.AdditiveRegressor(star).fit(X, y)
    opened = again(model, kernels={"film": Tags()})
    np.testing.assert_array_equal(opened.predict(X), model.predict(X))
