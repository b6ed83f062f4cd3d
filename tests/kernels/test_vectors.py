import networkx as nx
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist
from sklearn.metrics import pairwise
from sklearn.preprocessing import StandardScaler

import graphlearn as gl
from graphlearn import kernels

A, B = np.random.default_rng(0).normal([0, 5, -3], [1, 10, 0.1], size=(2, 20, 3))
KINDS = [kernels.Linear, kernels.RBF, kernels.Polynomial]


@pytest.mark.parametrize("standardize", [True, False])
@pytest.mark.parametrize(
    ("kind", "arguments", "reference"),
    [
        (kernels.Linear, {}, pairwise.linear_kernel),
        (kernels.RBF, {"gamma": 0.3}, pairwise.rbf_kernel),
        (kernels.Polynomial, {"degree": 3}, pairwise.polynomial_kernel),
    ],
)
def test_are_scikit_learns(kind, arguments, reference, standardize):
    scale = StandardScaler(with_mean=standardize, with_std=standardize).fit(A).transform
    expected = reference(scale(B), scale(A), **arguments)
    assert_allclose(kind(**arguments, standardize=standardize).fit(A)(B, A), expected, atol=1e-12)


def test_default_gamma_is_one_over_twice_the_mean_squared_distance():
    gamma = kernels.RBF(standardize=False).fit(A).gamma_
    assert gamma == pytest.approx(0.5 / cdist(A, A, "sqeuclidean").mean())


def test_default_gamma_is_sharper_in_many_dimensions():
    wide = np.random.default_rng(0).standard_normal((200, 100))
    gamma = kernels.RBF(standardize=False).fit(wide).gamma_
    assert gamma == pytest.approx(1 / cdist(wide, wide, "sqeuclidean").mean())


def test_a_pixel_that_is_hardly_ever_on_is_not_magnified():
    pixels = np.random.default_rng(0).integers(17, size=(200, 12)) * (np.arange(12) > 0)
    pixels[0, 0] = 1
    twin = pixels[:1] * (np.arange(12) > 0)
    assert kernels.RBF().fit(pixels)(pixels[:1], twin) > 0.99


def test_rbf_keeps_its_digits_far_from_the_origin():
    kernel = kernels.RBF(gamma=0.3, standardize=False)
    assert_allclose(kernel(A + 1.7e9), kernel(A), atol=1e-5)


@pytest.mark.parametrize("kind", KINDS)
def test_weights_are_repeats(kind):
    weight = np.arange(len(A)) % 3
    assert_allclose(kind().fit(A, weight)(B), kind().fit(A.repeat(weight, axis=0))(B))


@pytest.mark.parametrize("kind", KINDS)
def test_units_do_not_matter(kind):
    units = np.array([1e12, 1e-12, 1.0])
    assert_allclose(kind().fit(A * units)(B * units), kind().fit(A)(B))


def test_a_constant_coordinate_drops_out():
    padded = np.column_stack([A, np.full(len(A), 0.1)])
    assert_allclose(kernels.Linear().fit(padded)(padded), kernels.Linear().fit(A)(A))


@pytest.mark.parametrize(
    ("objects", "fault"),
    [([[1, 2, 3], [1, 2]], "one length"), ([[1, 2]], "length 3"), ([[1, 2, np.nan]], "finite")],
)
def test_bad_vectors_are_refused(objects, fault):
    with pytest.raises(ValueError, match=fault):
        kernels.RBF().fit(A)(objects)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    "network", [None, gl.GaussianNetwork, gl.MarginNetwork, gl.PerceptronNetwork]
)
def test_one_wild_coordinate_does_no_harm_in_training_or_in_a_question(kind, network):
    rng = np.random.default_rng(0)
    vectors = rng.normal(size=(600, 1)) + 0.5 * rng.normal(size=(600, 4))
    y = vectors @ [2, -1, 1, 0]
    vectors[rng.random(600) < 0.1, 0] = np.nan
    star = nx.Graph([("target", "v")])
    star.add_node("target", target=True)
    star.add_node("v", kernel=kind())
    model = gl.AdditiveRegressor(star) if network is None else gl.NetworkRegressor(network(star))
    clean = model.fit({"v": vectors[:400]}, y[:400]).score({"v": vectors[400:]}, y[400:])
    vectors[7, 0] = 9999
    model.fit({"v": vectors[:400]}, y[:400])
    assert model.score({"v": vectors[400:]}, y[400:]) > clean - 0.02
    wild = np.array([[9999, 0, 0, 0], [np.nan, -9999, 0, 0]])
    assert np.abs(model.predict({"v": wild})).max() < 2 * np.abs(y).max()


def test_a_wild_coordinate_does_not_set_the_bandwidth():
    clean = np.random.default_rng(0).normal(size=(400, 12))
    wild = np.vstack([clean, np.eye(1, 12) * 9999])
    gammas = [kernels.RBF(standardize=False).fit(v).gamma_ for v in (clean, wild)]
    assert gammas[1] == pytest.approx(gammas[0], rel=0.05)
