import cvxpy as cp
import numpy as np
import pytest

from graphlearn.numerics.gaussian import BlockGaussian, LeftOut, Structure
from graphlearn.numerics.gaussian._block_solves import inverse_root
from graphlearn.numerics.gaussian._em import _leave_one_block_out

BOUNDS = np.array([0, 2, 2, 5, 6, 10])
FULL = np.ones((5, 5), bool)


@pytest.fixture
def case():
    rng = np.random.default_rng(0)
    root = rng.standard_normal((10, 14))
    model = BlockGaussian(rng.standard_normal(10), root @ root.T / 14, BOUNDS)
    return (
        model,
        rng.multivariate_normal(model.mean, model.covariance, 60),
        rng.random((60, 5)) < 0.5,
    )


def by_hand(model, row, blocks):
    held = np.repeat(blocks, np.diff(model.bounds))
    gain = model.covariance[:, held] @ np.linalg.inv(model.covariance[np.ix_(held, held)])
    return model.mean + gain @ (row - model.mean)[held], model.covariance - gain @ model.covariance[
        held
    ]


def test_conditioning_equals_the_textbook_formula(case):
    model, rows, observed = case
    observed[:, 2] = False
    means, covariances = map(
        np.array, zip(*map(lambda *a: by_hand(model, *a), rows, observed), strict=True)
    )
    result = model.condition(rows, observed, 2, spread=True)
    np.testing.assert_allclose(result.filled, means, atol=1e-10)
    np.testing.assert_allclose(result.log_det, np.linalg.slogdet(covariances[:, 2:5, 2:5])[1])
    np.testing.assert_allclose(
        model.condition(rows, observed, spread=True).covariance, covariances.sum(axis=0), atol=1e-9
    )
    for index, whitener in model.whiteners(observed, 2):
        np.testing.assert_allclose(
            whitener @ whitener.T, np.linalg.inv(covariances[index, 2:5, 2:5])
        )


def test_a_block_with_most_of_the_features_is_conditioned_and_judged_like_any_other():
    rng, bounds = np.random.default_rng(0), np.array([0, 2, 42, 45, 46])
    root = rng.standard_normal((46, 60))
    model = BlockGaussian(rng.standard_normal(46), root @ root.T / 60, bounds)
    rows, observed = rng.standard_normal((30, 46)), rng.random((30, 4)) < 0.6
    assert model.vast == 1
    errors = [
        (by_hand(model, row, held & (np.arange(4) != block))[0] - row)[model.block(block)]
        for row, held in zip(rows, observed, strict=True)
        for block in np.flatnonzero(held)
    ]
    score = _leave_one_block_out(model, rows, observed, 4)
    assert score == pytest.approx(np.sum(np.concatenate(errors) ** 2))
    observed[:, 1] = False
    result = model.condition(rows, observed, 1)
    for at, (row, held) in enumerate(zip(rows, observed, strict=True)):
        mean, covariance = by_hand(model, row, held)
        np.testing.assert_allclose(result.filled[at], mean, atol=1e-9)
        assert result.log_det[at] == pytest.approx(np.linalg.slogdet(covariance[2:42, 2:42])[1])


def test_asking_for_some_blocks_changes_none_of_their_log_determinants(case):
    model, _, observed = case
    asked = np.random.default_rng(1).random(observed.shape) < 0.5
    np.testing.assert_allclose(model.log_dets(observed, asked), model.log_dets(observed) * asked)


def test_rows_that_share_their_first_gaps_are_conditioned_as_if_alone(case):
    model, rows, _ = case
    rng = np.random.default_rng(1)
    held = np.repeat(rng.random((6, 5)) < 0.8, 10, axis=0)
    observed = held & (rng.random(held.shape) < 0.7)
    result, log_dets = model.condition(rows, observed, late=held), model.log_dets(observed, held)
    for at, (row, shown) in enumerate(zip(rows, observed, strict=True)):
        mean, covariance = by_hand(model, row, shown)
        np.testing.assert_allclose(result.filled[at], mean, atol=1e-9)
        for block in np.flatnonzero(held[at] & ~shown):
            own = model.block(block)
            assert log_dets[at, block] == pytest.approx(np.linalg.slogdet(covariance[own, own])[1])


def test_the_tuning_score_equals_hiding_each_block_in_turn(case):
    model, rows, observed = case
    errors = [
        (by_hand(model, row, held & (np.arange(5) != block))[0] - row)[model.block(block)]
        for row, held in zip(rows, observed, strict=True)
        for block in np.flatnonzero(held)
    ]
    assert _leave_one_block_out(model, rows, observed, 5) == pytest.approx(
        np.sum(np.concatenate(errors) ** 2)
    )


def test_every_block_at_once_equals_hiding_each_in_turn(case):
    model, rows, observed = case
    observed[0], observed[1] = True, False
    law = LeftOut.of(model, rows, observed)
    assert model.narrow.tolist() == [0, 2, 3, 4]
    log_dets = model.log_dets(observed)
    for at, (row, held, means) in enumerate(zip(rows, observed, law.means, strict=True)):
        for block in model.narrow:
            own = model.block(block)
            mean, covariance = by_hand(model, row, held & (np.arange(5) != block))
            np.testing.assert_allclose(means[own], mean[own], atol=1e-9)
            log_det = np.linalg.slogdet(covariance[own, own])[1]
            assert law.log_dets[at, block] == pytest.approx(log_det)
            assert held[block] or log_dets[at, block] == pytest.approx(log_det)


def test_em_stops_early_only_near_where_it_would_end(case):
    rows, observed = case[1], np.random.default_rng(1).random((60, 5)) < 0.9
    rows, structure = rows * np.repeat(observed, np.diff(BOUNDS), axis=1), Structure(BOUNDS, FULL)
    early, late = (structure.fit(rows, observed, 0.3, 99, **o) for o in ({}, {"tolerance": 0}))
    assert 0 < np.abs(early.covariance - late.covariance).max() < 0.01


def test_em_reaches_the_known_estimate_for_one_partly_missing_block():
    rows = np.random.default_rng(0).multivariate_normal([1, 2], [[1, 0.7], [0.7, 1]], 300)
    observed = np.column_stack([np.full(300, True), rows[:, 0] < 1.5])
    model = Structure(np.arange(3), np.ones((2, 2), bool)).fit(
        rows * observed, observed, 0.0, 200, tolerance=0
    )
    slope, intercept = np.polyfit(*rows[observed[:, 1]].T, 1)
    assert model.mean[1] == pytest.approx(intercept + slope * rows[:, 0].mean())
    assert model.covariance[0, 1] == pytest.approx(slope * rows[:, 0].var())


def test_a_cycle_gets_the_constrained_maximum_likelihood(case):
    rows, linked = case[1][:, :4], ~np.roll(np.eye(4, dtype=bool), 2, axis=0)
    model = Structure(np.arange(5), linked).fit(rows, np.ones((60, 4), bool), 0.0, 1)
    precision = cp.Variable((4, 4), symmetric=True)
    likelihood = cp.log_det(precision) - cp.trace(np.cov(rows.T, bias=True) @ precision)
    cp.Problem(cp.Maximize(likelihood), [precision[0, 2] == 0, precision[1, 3] == 0]).solve(
        cp.CLARABEL
    )
    np.testing.assert_allclose(model.precision, precision.value, atol=2e-3)


@pytest.mark.parametrize("count", [0, 1, 24, 25, 70])
def test_a_root_of_any_number_of_strips_inverts_its_submatrix(count):
    rng = np.random.default_rng(0)
    matrix, side = np.cov(rng.standard_normal((80, 200))), np.sort(rng.permutation(80)[:count])
    root = inverse_root(matrix, side)
    np.testing.assert_allclose(root @ root.T, np.linalg.inv(matrix[np.ix_(side, side)]), atol=1e-10)
