import networkx as nx
import numpy as np
import polars as pl
import pytest

import graphlearn as gl


@pytest.fixture
def visits(cli):
    rng, patient = np.random.default_rng(0), np.arange(300) // 3
    dose = rng.uniform(0, 3, 300).round(2)
    table = pl.DataFrame(
        {
            "patient": patient,
            "dose": dose,
            "score": rng.normal(size=300).round(2),
            "w": rng.integers(1, 4, 300),
            "cost": rng.gamma(2, np.exp(dose + np.sin(4 * dose))).round(1) + 0.1,
        }
    )
    table.write_csv("visits.csv")
    return table


FLAGS = ["--target", "cost", "--groups", "Patient", "--weights", "w", "--loss", "gamma"]


def test_fit_is_the_librarys_with_those_arguments(cli, visits):
    cli("fit", "visits.csv", *FLAGS, "--monotone", "dose=up", "-o", "m")
    X, own = visits[["dose", "score"]], gl.AdditiveRegressor(loss="gamma", monotone={"dose": 1})
    own.fit(X, visits["cost"], visits["w"], groups=visits["patient"])
    np.testing.assert_allclose(gl.load("m").predict(X), own.predict(X))


def test_weights_are_streamed(cli, visits, streamed):
    cli("fit", "visits.csv", "--target", "cost", "--weights", "w", "-o", "m")
    assert gl.load("m").intercept_ == pytest.approx(np.average(visits["cost"], weights=visits["w"]))


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--target", "cost", "--weights", "score"], "weights of 0 or more, but row"),
        (["--target", "cost", "--monotone", "dose"], "--monotone dose=up"),
        (["--target", "cost", "--monotone", "doze=up"], "Did you mean 'dose'"),
        (["--target", "score", "--loss", "poisson"], "use --loss squared_error"),
        (["--target", "w", "--loss", "poisson"], "--loss is for --method additive"),
        (["--target", "w", "--monotone", "dose=up"], "--monotone is for a number or two classes"),
        (["--weights", "w"], "--weights is for --method additive"),
    ],
)
def test_flags_that_do_not_suit_are_refused(cli, visits, flags, cause):
    assert cause in cli("fit", "visits.csv", *flags, "-o", "m", status=2).stderr


@pytest.mark.parametrize("model", ["state.model", "network.model"])
def test_of_two_levels_a_contribution_has_one_sign_in_every_row(cli, saved, patients, model):
    command = ["predict", saved / model, saved / "patients.csv", "--target", "state", "--explain"]
    own, toward = cli(*command), cli(*command, "--toward", "ILL")
    assert "+ speaks for the level 'well'" in own.stderr
    assert "speaks for" not in toward.stderr
    effects = [r.table["contribution_age"].cast(pl.Float64).to_numpy() for r in (own, toward)]
    np.testing.assert_allclose(effects[1], -effects[0], rtol=1e-4, atol=1e-9)
    age = patients["age"].to_numpy()
    assert effects[0][(age > 52) & (age < 60)].max() < 0 < effects[0][(age > 40) & (age < 48)].min()
    assert "Did you mean 'ill'" in cli(*command, "--toward", "il", status=2).stderr


def test_the_effect_of_a_blank_is_called_that(cli):
    rng = np.random.default_rng(0)
    ill, x = rng.random(400) < 0.5, rng.normal(size=400)
    tested = rng.random(400) < np.where(ill, 0.85, 0.2)
    columns = {"test": np.where(tested, rng.normal(size=400), np.nan), "x": x + ill, "ill": ill}
    pl.DataFrame(columns).fill_nan(None).write_csv("a.csv")
    cli("fit", "a.csv", "--target", "ill", "-o", "m")
    reasons = cli("predict", "m", "a.csv", "--explain").table["reasons"]
    assert (reasons.str.contains(r"test \S+ \(being blank\)").to_numpy() == ~tested).all()
    figure = gl.plot.explanation(gl.load("m"), [{"x": 0.0}])
    assert "test: being blank" in [label.get_text() for label in figure.axes[0].get_yticklabels()]


def test_weights_that_a_graph_learns_from_get_a_notice(cli, visits):
    gl.write_graph(nx.star_graph(["cost", "dose", "w"]), "graph.json")
    flags = ["--graph", "graph.json", "--target", "cost", "--weights", "w", "--method", "additive"]
    assert "'w' weighs the rows" in cli("fit", "visits.csv", *flags, "-o", "m").stderr
