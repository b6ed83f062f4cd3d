import numpy as np
import pytest
from sklearn.datasets import load_digits, load_wine

from graphlearn.features import VectorCompletion


def factor_model(n, width, factors, noise, seed=0):
    rng = np.random.default_rng(seed)
    signal = rng.standard_normal((n, factors)) @ rng.standard_normal((factors, width))
    return signal / np.sqrt(factors) + noise * rng.standard_normal((n, width))


def error(truth, rows=slice(None), new=slice(None)):
    hidden = np.random.default_rng(1).random(truth.shape) < 0.2
    holed = np.where(hidden, np.nan, truth)
    completion = VectorCompletion.fit(holed[rows])
    return np.sqrt(np.mean((completion(holed) - truth)[new][hidden[new]] ** 2)), completion


@pytest.mark.parametrize(("n", "width", "factors"), [(60, 500, 1), (80, 300, 4)])
def test_few_factors_are_found_and_fill_nearly_to_the_noise(n, width, factors):
    found, completion = error(factor_model(n, width, factors, 0.5))
    assert found < 0.55
    assert completion.loadings.shape[1] <= factors + 2


def test_new_rows_are_filled_as_well_as_the_training_ones():
    assert error(factor_model(90, 400, 2, 0.5), slice(60), slice(60, None))[0] < 0.54


def test_more_factors_than_the_usual_number_are_used():
    found, completion = error(factor_model(300, 120, 40, 0.1))
    assert completion.loadings.shape[1] >= 40
    assert found < 0.25


def test_noise_is_filled_with_its_mean():
    assert error(np.random.default_rng(0).standard_normal((60, 300)))[0] < 1.03


@pytest.mark.parametrize("truth", [load_digits().data[:200], np.log(load_wine().data)])
def test_choosing_is_no_worse_than_the_usual_fit(truth, monkeypatch):
    chosen = error(truth)[0]
    monkeypatch.setattr(VectorCompletion, "_tuned", lambda *_: None)
    assert chosen <= 1.01 * error(truth)[0]


def test_complete_vectors_are_not_tuned(monkeypatch):
    monkeypatch.delattr(VectorCompletion, "_tuned")
    assert VectorCompletion.fit(factor_model(60, 100, 2, 0.5)).loadings.shape == (100, 32)


@pytest.mark.parametrize("shape", [(1, 2000), (2, 2000), (500, 2), (40, 60)])
def test_any_shape_with_constant_and_empty_coordinates_is_filled(shape):
    rng = np.random.default_rng(0)
    vectors = np.where(rng.random(shape) < 0.2, np.nan, rng.standard_normal(shape))
    vectors[:, 0], vectors[:, 2:3] = 7.0, np.nan
    filled = VectorCompletion.fit(vectors)(vectors)
    assert np.isfinite(filled).all()
    np.testing.assert_array_equal(filled[~np.isnan(vectors)], vectors[~np.isnan(vectors)])
