import io

import matplotlib
import networkx as nx
import numpy as np
import pytest
from matplotlib.text import Text
from sklearn.exceptions import NotFittedError

import graphlearn as gl
from graphlearn import plot

DOSE, WARD = r"$\dose$", "<b>ward</b>"


def texts(figure):
    """Its words, once it has been drawn: TeX would fail on the unknown commands in them."""
    figure.savefig(io.BytesIO(), format="png", dpi=30)
    return [text.get_text() for text in figure.findobj(Text)]


def test_a_fitted_graph_has_wider_lines_for_stronger_relations(regressor):
    figure = plot.graph(regressor)
    assert {DOSE, WARD, "Text"} <= set(texts(figure))
    widths = [line.get_linewidth() for line in figure.axes[0].lines if len(line.get_xdata()) > 1]
    strengths = np.sort(regressor.importances_)
    np.testing.assert_allclose(widths, 0.3 + 5 * np.sqrt(strengths / strengths[-1]))


@pytest.mark.parametrize(
    "graph", [nx.path_graph(5), nx.complete_graph(8), nx.empty_graph(3), nx.star_graph(70)], ids=str
)
def test_a_declared_graph_shows_its_hyperedge_as_a_diamond(graph):
    gl.add_hyperedge(graph := graph.copy(), [0, 1, 2])
    figure = plot.graph(graph)
    assert any("1 hyperedge" in text for text in texts(figure))
    markers = [line.get_marker() for line in figure.axes[0].lines]
    assert (markers.count("D"), markers.count("o")) == (1, min(len(graph) - 1, 60))


def test_missingness_sorts_columns_by_gaps_and_records_by_pattern():
    figure = plot.missingness({"a": [1, 2, 3, None], DOSE: [None, 2, None, None], 3: list("wxyz")})
    assert "33% of the cells are missing" in texts(figure)
    assert [label.get_text() for label in figure.axes[0].get_yticklabels()] == [DOSE, "a", "3"]
    image = figure.axes[0].images[0].get_array()
    np.testing.assert_equal(image.tolist(), [[1, 1, 1, 0], [1, 0, 0, 0], [0, 0, 0, 0]])


def test_missingness_shows_the_gaps_that_a_model_finds_in_text():
    X = {"dose": ["1.5", "2.5", "3.5", "NA"], "region": ["EU", "NA", "AS", " "]}
    assert "25% of the cells are missing" in texts(plot.missingness(X))


def test_a_components_curve_is_the_models_contribution(regressor, patients):
    figure = plot.components(regressor, terms=[DOSE])
    assert DOSE in texts(figure)
    x, y = figure.axes[0].lines[-1].get_data()
    asked = [{DOSE: value} for value in x]
    np.testing.assert_allclose(y, regressor.contributions(asked)[:, 0], atol=1e-5)
    assert figure.axes[0].collections, "the band"


def test_components_draw_levels_dates_pairs_and_with_records_the_rest(classifier, patients):
    found = set(texts(plot.components(classifier)))
    assert {r"$\a$", " _b", "day", f"{DOSE}*{WARD}"} <= found
    assert "note" not in found
    assert "note" in texts(plot.components(classifier, patients[0]))


def test_the_other_of_two_levels_turns_a_curve_over(classifier):
    one, other = (plot.components(classifier, terms=[DOSE], level=c) for c in classifier.classes_)
    np.testing.assert_allclose(
        *(s * f.axes[0].lines[-1].get_ydata() for s, f in [(1, one), (-1, other)])
    )


def test_several_classes_get_a_curve_each_and_one_explanation(patients):
    X, _, score = patients
    model = gl.AdditiveLSSVC([DOSE, WARD]).fit(X, np.digitize(score, [-1, 1]))
    assert len(plot.components(model).axes[0].lines) == 1 + 3
    widths = [bar.get_width() for bar in plot.explanation(model, X, 1, level=2).axes[0].patches]
    assert sum(widths) + model.intercept_[2] == pytest.approx(model.decision_function(X)[1, 2])


def test_an_explanation_adds_up_and_marks_what_was_inferred(classifier, patients):
    record = [{name: cells[0] for name, cells in patients[0].items()} | {DOSE: None}]
    figure = plot.explanation(classifier, record, level=classifier.classes_[1])
    assert f"{DOSE}: missing (inferred)" in texts(figure)
    bars, labels = figure.axes[0].patches, figure.axes[0].get_yticklabels()
    assert [bool(bar.get_hatch()) for bar in bars] == ["inferred" in t.get_text() for t in labels]
    total = sum(bar.get_width() for bar in bars) + classifier.intercept_
    assert total == pytest.approx(classifier.decision_function(record)[0])


def test_calibration_compares_probabilities_with_outcomes(classifier, patients):
    X, y, _ = patients
    figure = plot.calibration(classifier, X, y)
    assert r"share that was “$\ill$”" in texts(figure)
    stated, outcome = figure.axes[0].containers[0].lines[0].get_data()
    assert np.abs(stated - outcome).mean() < 0.1
    flipped = np.where(y == y[0], *classifier.classes_[np.argsort(classifier.classes_ == y[0])])
    stated, outcome = (
        plot.calibration(classifier, X, flipped).axes[0].containers[0].lines[0].get_data()
    )
    assert np.abs(stated - outcome).mean() > 0.4


def test_calibration_of_a_networks_number_shows_the_coverage_of_its_intervals(patients):
    X = {"dose": patients[0][DOSE], "score": patients[2]}
    network = gl.GaussianNetwork().fit(X)
    figure = plot.calibration(network, X, "score")
    assert "level of the interval" in texts(figure)
    levels, covered = figure.axes[1].containers[0].lines[0].get_data()
    low, high = network.predict_interval(X, "score", level=levels[0]).T
    assert covered[0] == pytest.approx(np.mean((low <= X["score"]) & (X["score"] <= high)))


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda m, X: plot.graph(X), "networkx.Graph or a fitted model"),
        (lambda m, X: plot.missingness([]), "no records"),
        (lambda m, X: plot.components(gl.GaussianNetwork()), "sum of terms"),
        (lambda m, X: plot.components(m, terms=["days"]), "Did you mean 'day'"),
        (lambda m, X: plot.components(m, terms=["note"]), "Pass X"),
        (lambda m, X: plot.explanation(m, X, 300), "row must be"),
        (lambda m, X: plot.explanation(m, X, level="well"), "level 'well'"),
        (lambda m, X: plot.calibration(m), "held-out records"),
        (lambda m, X: plot.calibration(m, X, [0] * 300), "none of the model's levels"),
    ],
)
def test_bad_arguments_are_named(classifier, patients, draw, message):
    with pytest.raises((ValueError, TypeError), match=message):
        draw(classifier, patients[0])


def test_an_unfitted_model_is_refused():
    with pytest.raises(NotFittedError):
        plot.graph(gl.GaussianNetwork())


@pytest.mark.parametrize("setting", ["axes.formatter.use_mathtext", "text.usetex"])
def test_ticks_show_no_markup_whatever_the_users_settings(setting):
    X = {"dose": np.arange(60) * 1e7, "day": np.arange(60).astype("datetime64[D]")}
    model = gl.AdditiveRegressor().fit(X, y := np.arange(60.0))
    network = gl.GaussianNetwork().fit(X)
    with matplotlib.rc_context({setting: True}):
        for figure in (
            gl.plot.components(model),
            gl.plot.calibration(model, X, y),
            gl.plot.explanation(model, X),
            gl.plot.embedding(network, X, color="dose"),
        ):
            figure.draw_without_rendering()
            assert not [text for text in figure.findobj(Text) if "$" in text.get_text()]
