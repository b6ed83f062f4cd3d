import networkx as nx
import numpy as np
import pytest
from sklearn.decomposition import PCA
from sklearn.neighbors import KNeighborsClassifier

import graphlearn as gl
from graphlearn import kernels


def correlation(first, second):
    return abs(np.corrcoef(first, second)[0, 1])


def test_what_the_classes_share_comes_before_what_is_louder_in_one(make):
    rng = np.random.default_rng(0)
    shared, *own = rng.standard_normal((3, 400, 1))
    views = {
        name: np.hstack([shared.repeat(2, axis=1), private.repeat(10, axis=1)])
        + 0.3 * rng.standard_normal((400, 12))
        for name, private in zip("ab", own, strict=True)
    }
    network = make(kernels=dict.fromkeys(views, kernels.Linear())).fit(views)
    points = network.embed(views, dimensions=3)
    assert correlation(points[:, 0], shared[:, 0]) > 0.95
    assert correlation(network.embed({"b": views["b"]})[:, 0], shared[:, 0]) > 0.9
    for private in own:
        assert np.linalg.lstsq(points, private - private.mean())[1][0] < 0.05 * 400


def test_records_that_hold_different_classes_meet_in_one_space(make, flowers):
    train, new = flowers(), flowers(100, seed=1)
    kind, new_kind = train.pop("kind"), new.pop("kind")
    network = make(max_rank=16).fit(train)
    near = KNeighborsClassifier().fit(network.embed({"shape": train["shape"]}, dimensions=2), kind)
    for name in ("height", "name"):
        assert near.score(network.embed({name: new[name]}, dimensions=2), new_kind) > 0.85


def test_one_class_gives_its_principal_components():
    vectors = np.random.default_rng(0).standard_normal((200, 4)) * [4, 3, 2, 1]
    network = gl.GaussianNetwork(kernels={"v": kernels.Linear(standardize=False)})
    points = network.fit({"v": vectors}).embed({"v": vectors}, dimensions=4)
    for ours, theirs in zip(points.T, PCA().fit_transform(vectors).T, strict=True):
        assert correlation(ours, theirs) > 0.9999


def test_dimensions_are_nested_and_padded_and_an_empty_record_is_at_the_origin(make, flowers):
    X = {name: flowers(60)[name] for name in ("kind", "colour")}
    network = make().fit(X)
    few, many = network.embed(X, dimensions=2), network.embed(X)
    assert many.shape == (60, 10)
    np.testing.assert_allclose(many[:, :2], few, atol=1e-12)
    assert many[:, 3].any()
    assert not many[:, 4:].any()
    assert not network.embed([{"kind": None}, {"kind": "unseen"}]).any()
    assert network.embed({"kind": []}).shape == (0, 10)


def test_a_class_that_the_graph_leaves_out_does_not_count(make, flowers):
    X = flowers(60)
    network = make(nx.path_graph(["height", "shape"])).fit(X)
    np.testing.assert_array_equal(network.embed(X), network.embed(X | {"kind": X["kind"][::-1]}))


@pytest.mark.parametrize("dimensions", [0, 2.5, "2", 10**9])
def test_bad_dimensions_are_refused(dimensions, flowers):
    network = gl.GaussianNetwork(max_rank=2).fit(flowers(30))
    with pytest.raises((ValueError, TypeError), match="dimensions"):
        network.embed(flowers(3), dimensions=dimensions)
