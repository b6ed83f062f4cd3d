import numpy as np
import pandas as pd
import polars as pl
import pytest

import graphlearn as gl
from graphlearn.networks import filled_copy


def rmse(errors):
    return float(np.sqrt(np.mean(np.square(errors))))


@pytest.fixture(scope="module")
def outages(stations, relating):
    truth = stations()
    hidden = np.repeat(np.random.default_rng(1).random(60) < 0.25, 10)
    X = truth.assign(level=truth["level"].mask(hidden))
    return truth, hidden, X, gl.GaussianNetwork(relating(place="group", when="time")).fit(X)


def test_outages_are_filled_better_than_by_a_line(outages):
    truth, hidden, X, network = outages
    filled = network.impute(X)
    line = X.groupby("place")["level"].transform(pd.Series.interpolate, limit_direction="both")
    level = truth["level"][hidden]
    assert rmse(filled["level"][hidden] - level) < 0.75 * rmse(line[hidden] - level)


@pytest.mark.parametrize("run", [1, 10])
def test_intervals_cover_single_gaps_and_runs(stations, relating, run):
    truth = stations(900, seed=run)
    hidden = np.repeat(np.random.default_rng(1).random(2700 // run) < 0.25, run)
    X = truth.assign(level=truth["level"].mask(hidden)).drop(columns="noise")
    network = gl.GaussianNetwork(relating(place="group", when="time")).fit(X)
    low, high = filled_copy(network, X, None, 0.9)[1].intervals["level"].T
    assert 0.85 < np.mean(((low <= truth["level"]) & (truth["level"] <= high))[hidden]) < 0.95


def test_intervals_cover_outages_of_all_stations_at_once(stations, relating):
    covered = []
    for seed in range(8):
        truth = stations(900, seed).drop(columns="noise")
        hidden = np.tile(np.repeat(np.random.default_rng(seed).random(75) < 0.2, 12), 3)
        X = truth.assign(level=truth["level"].mask(hidden))
        network = gl.GaussianNetwork(relating(place="group", when="time")).fit(X)
        low, high = filled_copy(network, X, None, 0.9)[1].intervals["level"].T
        covered.append(np.mean(((low <= truth["level"]) & (truth["level"] <= high))[hidden]))
    assert np.mean(covered) == pytest.approx(0.9, abs=0.04)


def test_an_interval_widens_into_an_outage_of_all_stations(outages):
    truth, _, _, network = outages
    hours = np.arange(600) % 200
    X = truth.assign(level=truth["level"].mask((hours >= 90) & (hours < 110)))
    widths = np.diff(network.predict_interval(X, "level"))[:, 0]
    assert widths[100] > 1.3 * widths[90]


def test_rows_come_in_any_order_and_any_container(outages):
    *_, X, network = outages
    order = np.random.default_rng(0).permutation(len(X))
    shuffled = pl.from_pandas(X.iloc[order])
    np.testing.assert_allclose(
        network.predict(shuffled, "level"), network.predict(X, "level")[order], atol=1e-6
    )


def test_a_record_does_not_see_its_own_cell_but_its_neighbours_do(outages):
    truth, *_, network = outages
    changed = truth.assign(level=truth["level"] + 3 * (truth.index == 50))
    before, after = (network.predict(X, "level") for X in (truth, changed))
    assert after[50] == pytest.approx(before[50], abs=1e-9)
    assert after[51] > before[51] + 0.3


def test_score_hides_the_target_in_every_record(outages):
    truth, *_, network = outages
    blind = network.predict(truth.drop(columns="level"), "level")
    expected = 1 - rmse(blind - truth["level"]) ** 2 / truth["level"].var(ddof=0)
    assert network.score(truth, "level") == pytest.approx(expected)


def test_audit_finds_a_spike_of_an_ordinary_size_and_spares_its_neighbours(outages):
    truth, *_, network = outages
    row = int(truth["level"][20:180].idxmin())
    spiked = truth.assign(level=truth["level"].mask(truth.index == row, truth["level"].max()))
    scores = network.audit(spiked)["level"]
    assert scores.argmax() == row
    assert scores[row] > 4 > max(scores[row - 1], scores[row + 1])


def test_a_contribution_is_the_answer_less_that_without_the_column(outages):
    *_, X, network = outages
    found, answer = network.contributions(X[:150], "level"), network.predict(X[:150], "level")
    assert set(found) == {"place", "when", "noise"}
    without = network.predict(X[:150].drop(columns="when"), "level")
    np.testing.assert_allclose(found["when"], answer - without, atol=1e-9)
    assert np.abs(found["when"]).mean() > 5 * np.abs(found["noise"]).mean()


def test_a_record_without_a_time_or_a_group_is_still_filled(outages):
    truth, hidden, X, network = outages
    lost = np.arange(len(X)) % 50 == 0
    filled = network.impute(X.assign(when=X["when"].mask(lost), place=X["place"].mask(lost)))
    assert filled["level"].notna().all()
    assert rmse((filled["level"] - truth["level"])[hidden & ~lost]) < 0.5 * truth["level"].std()


def test_a_saved_model_answers_the_same(outages, tmp_path):
    *_, X, network = outages
    gl.save(gl.GaussianNetwork(network.graph).fit(X), tmp_path / "fresh")
    expected = network.impute(X)
    gl.save(network, tmp_path / "used")
    for name in ("fresh", "used"):
        pd.testing.assert_frame_equal(gl.load(tmp_path / name).impute(X), expected)


def test_threads_change_nothing(outages):
    *_, X, network = outages
    threaded = gl.GaussianNetwork(network.graph, n_jobs=3).fit(X)
    pd.testing.assert_frame_equal(threaded.impute(X), network.impute(X), check_exact=True)


def test_fills_follow_a_series_out_of_its_training_range(relating):
    rng = np.random.default_rng(0)
    walk, hidden = rng.normal(0.3, 1, 800).cumsum(), rng.random(800) < 0.2
    X = pd.DataFrame({"step": np.arange(800), "walk": np.where(hidden, np.nan, walk)})
    filled = gl.GaussianNetwork(relating(step="time")).fit(X[:400]).impute(X[400:])
    assert rmse((filled["walk"] - walk[400:])[hidden[400:]]) < 1.1


def test_a_daily_cycle_carries_over_a_gap_of_days():
    rng, hours = np.random.default_rng(0), np.arange(24 * 30)
    load = rng.normal(size=24)[hours % 24] + 0.1 * rng.normal(size=len(hours))
    hidden = (hours // 48) % 5 == 2
    date = pd.date_range("2024", periods=len(hours), freq="h")
    X = pd.DataFrame({"date": date, "load": np.where(hidden, np.nan, load)})
    assert rmse((gl.GaussianNetwork().fit(X).impute(X)["load"] - load)[hidden]) < 0.2


def test_a_date_and_what_tells_its_series_apart_are_inferred_but_not_for_predict(outages):
    truth, hidden, X, _ = outages
    network = gl.GaussianNetwork().fit(X)
    nodes = network.graph_.nodes
    assert [nodes[name]["kind"] for name in X] == ["group", "time", "number", "number"]
    assert rmse((network.impute(X)["level"] - truth["level"])[hidden]) < 0.4 * truth["level"].std()
    for each in (network, gl.GaussianNetwork(network.graph_).fit(X)):
        alone = each.predict(X[7:8], "level")
        assert each.predict(X, "level")[7] == pytest.approx(alone[0])


def test_an_adapter_infers_nothing(outages):
    *_, X, _ = outages
    for graph in (None, gl.GaussianNetwork().fit(X).graph_):
        imputer = gl.NetworkImputer(gl.GaussianNetwork(graph)).fit(X)
        assert imputer.network_.graph_.nodes["when"]["kind"] == "number"


def test_a_long_series_is_learned_from_stretches_of_it(relating):
    rng = np.random.default_rng(0)
    time = rng.permutation(np.sort(rng.random(12_000)) * 3000)
    hidden, wave = rng.random(len(time)) < 0.2, np.sin(time) + np.sin(time / 7)
    X = pd.DataFrame({"at": time, "wave": np.where(hidden, np.nan, wave)})
    filled = gl.GaussianNetwork(relating(at="time")).fit(X).impute(X)
    assert rmse((filled["wave"] - wave)[hidden]) < 0.1


def test_cells_are_not_left_out_in_step_with_the_series(relating):
    rng, (gauge, day) = np.random.default_rng(0), np.divmod(np.arange(8 * 31), 31)
    level = rng.normal(size=31)[day] + rng.normal(0, 0.1, len(day))
    X = {"gauge": gauge, "day": day, "level": level}
    network = gl.GaussianNetwork(relating(gauge="group", day="time")).fit(X)
    assert rmse(network.predict(X, "level") - level) < 0.15


def test_a_missing_time_is_filled_from_its_own_record(relating):
    step = np.arange(60)
    X = {
        "step": np.where(step % 7 == 3, np.nan, step),
        "odometer": 30.0 * step,
        "b": np.sin(step / 3),
    }
    filled = gl.GaussianNetwork(relating(step="time")).fit(X).impute(X)
    assert np.abs(filled["step"] - step).max() <= 1


def test_an_interval_does_not_narrow_with_records_far_from_it(stations, relating):
    def with_outage(hours):
        X = stations(6000).drop(columns="noise")
        X = X.assign(level=X["level"] + np.repeat([0, 2, 5], 6000))
        return X.assign(level=X["level"].mask(X.index.isin(range(100, 130))))[
            X.index % 6000 < hours
        ]

    network = gl.GaussianNetwork(relating(place="group", when="time")).fit(with_outage(250))
    short, long = (
        np.diff(filled_copy(network, with_outage(hours), None, 0.9)[1].intervals["level"])[100:130]
        for hours in (250, 6000)
    )
    assert long.mean() == pytest.approx(short.mean(), rel=0.02)
