import numpy as np
import pytest
from sklearn.decomposition import KernelPCA
from sklearn.metrics.pairwise import rbf_kernel

from graphlearn import kernels
from graphlearn.features import VectorCompletion, fit_encoder, tensor_product
from graphlearn.features.number_bins import NumberBins
from graphlearn.records import as_table
from graphlearn.relations import Node, resolve_class

RNG = np.random.default_rng(0)
POINTS = RNG.standard_normal((3000, 3))
WORDS = ["".join(RNG.choice(list("abc"), 6)) for _ in range(40)]


def encoder(cells, kernel, **options):
    table = as_table({"x": cells})
    source = resolve_class(Node("x", ("x",), kernel=kernel), table)
    return fit_encoder(source, source.read(table), seed=0, **options)


def encode(fitted, cells):
    return fitted.encode(fitted.source.read(as_table({"x": cells})))[0]


@pytest.mark.parametrize(
    ("kernel", "cells"),
    [
        (kernels.RBF(), POINTS[:40]),
        (kernels.Linear(standardize=False), POINTS[:40] + 5),
        (kernels.Numeric(), POINTS[:40, 0]),
        (kernels.Spectrum(4), WORDS),
        (kernels.Subsequence(2) * kernels.Positional(2), WORDS),
        (kernels.Categorical(), [word[:2] for word in WORDS]),
    ],
)
def test_exact_features_reproduce_the_kernel_against_new_objects(kernel, cells):
    fitted = encoder(cells[:30], kernel, max_rank=None, centre=False)
    expected = fitted.source.kernel(cells, cells[:30])
    np.testing.assert_allclose(
        encode(fitted, cells) @ encode(fitted, cells[:30]).T, expected, atol=1e-6
    )


def test_truncated_features_are_those_of_kernel_pca():
    ours = encode(
        encoder(POINTS[:200], kernels.RBF(0.3, standardize=False), max_rank=8), POINTS[:300]
    )
    theirs = (
        KernelPCA(8, kernel="rbf", gamma=0.3, eigen_solver="dense")
        .fit(POINTS[:200])
        .transform(POINTS[:300])
    )
    np.testing.assert_allclose(ours @ ours.T, theirs @ theirs.T, atol=1e-4)


def test_landmarks_are_bounded_and_approximate_the_kernel():
    fitted = encoder(POINTS, kernels.RBF(0.1, standardize=False), max_rank=64, centre=False)
    features = encode(fitted, POINTS[:100])
    assert len(fitted.map.landmarks) <= 256
    np.testing.assert_allclose(
        features @ features.T, rbf_kernel(POINTS[:100], gamma=0.1), atol=0.01
    )


def test_weights_equal_repeated_rows():
    weight = np.arange(40) % 3
    weighted = encode(encoder(POINTS[:40, 0], None, max_rank=64, weight=weight), POINTS[:9, 0])
    repeated = encode(encoder(POINTS[:40, 0].repeat(weight), None, max_rank=64), POINTS[:9, 0])
    np.testing.assert_allclose(weighted @ weighted.T, repeated @ repeated.T, atol=1e-9)


def test_a_tensor_product_multiplies_the_gram_matrices():
    a, b = POINTS[:9], POINTS[9:18, :2]
    product = tensor_product([a, b])
    np.testing.assert_allclose(product @ product.T, (a @ a.T) * (b @ b.T))


def test_missing_coordinates_get_their_conditional_mean():
    covariance = 0.8 ** np.abs(np.subtract.outer(range(3), range(3)))
    vectors = POINTS @ np.linalg.cholesky(covariance).T
    completion = VectorCompletion.fit(np.where(RNG.random(vectors.shape) < 0.1, np.nan, vectors))
    np.testing.assert_allclose(
        completion(np.array([[1.0, np.nan, np.nan]]))[0], covariance[0], atol=0.1
    )


@pytest.mark.parametrize(
    "numbers", [POINTS[:, 0], np.exp(3 * POINTS[:, 0]), 1e9 + POINTS[:, 0].round().clip(0)]
)
def test_bins_keep_the_features_of_any_distribution(numbers):
    mapped = encoder(numbers, kernels.Numeric(), max_rank=64).map
    bins = NumberBins.fit(mapped, numbers)
    codes = bins(np.append(numbers, np.nan))
    assert codes[-1] == len(bins.table)
    assert np.mean((bins.table[codes[:-1]] - mapped(numbers)) ** 2) < 0.04 * np.mean(
        mapped(numbers) ** 2
    )
