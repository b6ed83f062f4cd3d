import pickle
from collections import Counter
from pathlib import Path

import networkx as nx
import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.preprocessing import scale

import graphlearn as gl
from graphlearn import kernels
from graphlearn.kernels.encoders import _memory
from graphlearn.records import object_array

NETWORKS = [gl.GaussianNetwork, gl.MarginNetwork, gl.PerceptronNetwork]


class Reader:
    """An encoder of files of numbers, which jitters and counts what it is shown."""

    def __init__(self):
        self.seen, self.rng = Counter(), np.random.default_rng(0)

    def __call__(self, paths):
        self.seen.update(paths)
        rows = np.array([np.fromfile(path) for path in paths])
        return rows + 0.002 * self.rng.normal(size=rows.shape)


def write_files(folder, seed, n=60):
    rng = np.random.default_rng(seed)
    kinds = rng.integers(2, size=n)
    folder.mkdir(exist_ok=True)
    for name, kind in enumerate(kinds):
        (rng.normal(size=6) + 3 * kind).tofile(folder / f"{name}.raw")
    return {"file": [f"{name}.raw" for name in range(n)], "kind": np.array(["a", "b"])[kinds]}


@pytest.fixture
def X(tmp_path, monkeypatch):
    X = write_files(tmp_path / "train", 0)
    monkeypatch.chdir(tmp_path / "train")
    return X


@pytest.mark.parametrize("form", [np.array, scipy.sparse.csr_matrix])
def test_embedding_multiplies_dense_or_sparse_vectors(form):
    def embed(words):
        assert isinstance(words, list)
        return form([[len(word), 1] for word in words])

    assert_allclose(kernels.Embedding(embed)(object_array(["a", "abc"])), [[2, 4], [4, 10]])


def test_embedding_needs_a_vector_for_each_object():
    with pytest.raises(ValueError, match="one vector for each"):
        kernels.Embedding(lambda words: np.ones((1, 3)))(["a", "b"])


def test_cloning_does_not_copy_the_encoder():
    class Encoder:
        def __call__(self, objects):
            return np.ones(len(objects))

    encoder = Encoder()
    assert clone(2 * kernels.Embedding(encoder)).kernel.function is encoder


@pytest.mark.parametrize("kind", NETWORKS)
def test_fits_folds_and_questions_encode_each_object_once(X, kind):
    model = kind(kernels={"file": kernels.Embedding(reader := Reader())})
    model.fit({name: cells[:40] for name, cells in X.items()})
    assert model.score(X, "kind") > 0.9
    model.rank(X, "file", candidates=X["file"])
    gl.evaluate(model, X, "kind", folds=2)
    assert reader.seen == Counter(X["file"])


@pytest.mark.parametrize("kind", [gl.AdditiveClassifier, gl.AdditiveSVC])
def test_an_additive_model_encodes_each_object_once(X, kind):
    star = nx.star_graph(["y", "file"])
    star.add_node("y", target=True)
    star.add_node("file", kernel=kernels.Embedding(reader := Reader()))
    files = {"file": X["file"]}
    assert kind(star).fit(files, X["kind"]).score(files, X["kind"]) > 0.9
    assert reader.seen == Counter(X["file"])


def test_equal_objects_that_were_made_apart_are_one_object():
    seen = []
    kernel = kernels.Embedding(lambda cells: seen.extend(cells) or np.ones(len(cells)))
    for _ in range(2):
        kernel([np.eye(2), nx.path_graph(3), {"size": 3}, np.eye(3), nx.path_graph(4), b"x"])
    assert len(seen) == 6


def test_an_object_that_changes_in_place_is_encoded_again():
    kernel, cell = kernels.Embedding(lambda cells: [np.sum(c) for c in cells]), np.ones((2, 2))
    assert kernel.fit([cell]).transform([cell]) == 4
    cell += 1
    assert kernel.transform([cell]) == 8


def test_objects_that_cannot_be_pickled_are_told_apart():
    kernel = kernels.Embedding(lambda calls: [call() for call in calls])
    assert_allclose(kernel.transform([lambda: 1, lambda: 2]), [[1], [2]])


def test_another_function_does_not_get_the_old_vectors():
    kernel = kernels.Embedding(lambda words: [len(word) for word in words]).fit(["abc"])
    assert kernel.set_params(function=lambda words: [7] * len(words)).transform(["abc"]) == 7


def test_the_memory_is_bounded_and_training_objects_outlast_it(monkeypatch):
    monkeypatch.setattr(_memory, "MOST_BYTES", 5000)
    seen = Counter()
    kernel = kernels.Embedding(lambda words: seen.update(words) or np.ones(len(words)))
    kernel.fit(["kept"]).transform([str(number) for number in range(100)])
    kernel.transform(["kept", "0", "99"])
    assert (seen["kept"], seen["0"], seen["99"]) == (1, 2, 1)


@pytest.mark.parametrize(
    "function",
    [
        lambda texts: scale([[len(text), text.count("a")] for text in texts]),
        lambda texts: CountVectorizer().fit_transform(texts),
    ],
)
def test_a_function_that_learns_from_its_batch_is_refused(function):
    X = {"text": ["an ant", "a bee flies", "one cat", "aardvark"] * 3, "y": list("abab") * 3}
    with pytest.raises(ValueError, match="class 'text'.* on the batch"):
        gl.GaussianNetwork(kernels={"text": kernels.Embedding(function)}).fit(X)


def test_check_kernel_allows_jitter_and_no_more(X):
    kernels.check_kernel(kernels.Embedding(Reader()), X["file"])
    with pytest.raises(ValueError, match="depends on the batch"):
        kernels.check_kernel(kernels.Embedding(lambda x: x / x.max()), np.arange(1.0, 9.0))


@pytest.mark.parametrize("kind", NETWORKS)
def test_a_saved_model_answers_without_the_training_files(X, tmp_path, kind):
    model = kind(kernels={"file": kernels.Embedding(Reader())}).fit(X)
    gl.save(model, tmp_path / "saved")
    expected = model.predict_proba(X, "kind")
    for name in X["file"]:
        Path(name).unlink()
    loaded = gl.load(tmp_path / "saved", kernels={"file": kernels.Embedding(reader := Reader())})
    assert_array_equal(loaded.predict_proba(X, "kind"), expected)
    assert loaded.predict([{"kind": "b"}], "file")[0] in X["file"]
    assert not reader.seen


def test_a_stream_saves_the_vectors_of_its_later_batches(X, tmp_path):
    model = gl.PerceptronNetwork(kernels={"file": kernels.Embedding(Reader())})
    for rows in (slice(30), slice(30, 60)):
        model.partial_fit({name: cells[rows] for name, cells in X.items()})
    gl.save(model, tmp_path / "saved")
    loaded = gl.load(tmp_path / "saved", kernels={"file": kernels.Embedding(reader := Reader())})
    reader.seen.clear()
    assert loaded.score(X, "kind") > 0.9
    assert not reader.seen


def test_load_allows_jitter_but_refuses_another_encoder(X, tmp_path):
    model = gl.GaussianNetwork(kernels={"file": kernels.Embedding(Reader())}).fit(X)
    gl.save(model, tmp_path / "saved")
    gl.load(tmp_path / "saved", kernels={"file": kernels.Embedding(Reader())})
    reverse = kernels.Embedding(lambda paths: Reader()(paths)[:, ::-1])
    with pytest.raises(ValueError, match="does not give the values"):
        gl.load(tmp_path / "saved", kernels={"file": reverse})


def test_other_files_under_the_training_names_are_read_as_new_objects(X, tmp_path, monkeypatch):
    own = {"file": kernels.Embedding(Reader())}
    model = gl.GaussianNetwork(kernels=own).fit(X)
    gl.save(model, tmp_path / "saved")
    new = write_files(tmp_path / "test", 1)
    monkeypatch.chdir(tmp_path / "test")
    for each in (model, gl.load(tmp_path / "saved", kernels=own)):
        assert each.score(new, "kind") > 0.9


def test_a_pickle_holds_the_training_vectors(X):
    kernel = kernels.Embedding(Reader()).fit(X["file"])
    copy = pickle.loads(pickle.dumps(kernel))
    assert_array_equal(copy.transform(X["file"]), kernel.transform(X["file"]))
