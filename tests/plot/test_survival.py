import io

import numpy as np
import pytest
from matplotlib.text import Text

import graphlearn as gl
from graphlearn.plot.report import render

ARM = r"$\arm$"


def texts(figure):
    figure.savefig(io.BytesIO(), format="png", dpi=30)
    return [text.get_text().strip() for text in figure.findobj(Text)]


@pytest.fixture(scope="module")
def trial():
    rng = np.random.default_rng(0)
    arm, age = rng.choice(["_drug", "surgery"], 300), rng.normal(size=300)
    time = rng.weibull(np.where(arm == "surgery", 0.6, 2)) * np.exp(-age / 2)
    X, y = {ARM: arm, "age": age}, {"time": time.clip(max=2), "event": time < 2}
    return gl.AdditiveSurvival(interactions=[(ARM, "time")]).fit(X, y), X, y


def test_a_few_subjects_get_their_own_curves(trial):
    model, new = trial[0], [{ARM: "surgery", "age": 1.0}, {"age": -1.0}]
    *lines, _ = gl.plot.survival(model, new).axes[0].lines
    expected = model.predict_survival(new, lines[0].get_xdata())
    np.testing.assert_allclose([line.get_ydata() for line in lines], expected)


def test_many_subjects_get_the_mean_curves_of_their_groups(trial):
    model, X, _ = trial
    assert "fifth 5: highest risk" in texts(gl.plot.survival(model, X))
    figure = gl.plot.survival(model, X, by=ARM)
    names = [text.get_text().strip() for text in figure.axes[0].get_legend().get_texts()]
    line = figure.axes[0].lines[names.index(f"{ARM} = _drug") - 3]
    curves = model.predict_survival(X, line.get_xdata())
    np.testing.assert_allclose(line.get_ydata(), curves[X[ARM] == "_drug"].mean(axis=0))
    assert f"{ARM} = surgery" in texts(figure)


def test_what_has_no_curves_is_refused(trial, regressor):
    model, X, _ = trial
    with pytest.raises(ValueError, match="300 values"):
        gl.plot.survival(model, X, by="age")
    with pytest.raises(TypeError, match="needs an AdditiveSurvival"):
        gl.plot.survival(regressor, X)


def test_the_other_figures_speak_of_the_hazard(trial):
    model, X, y = trial
    assert {"What each term adds to the log hazard", "time"} <= set(
        texts(gl.plot.components(model))
    )
    ratio = np.exp(model.predict(X)[3])
    assert any(f"Hazard: {ratio:.2f}" in text for text in texts(gl.plot.explanation(model, X, 3)))
    steps, stated = gl.plot.calibration(model, X, y).axes[0].lines[-2:]
    observed = np.interp(stated.get_xdata(), *steps.get_data())
    np.testing.assert_allclose(stated.get_ydata(), observed, atol=0.15)


def test_the_report_has_the_rivals_and_every_section(trial):
    model, X, y = trial
    page = render(gl.evaluate(model, X, y, folds=2))
    assert all(word in page for word in ("Cox model", "follow-up", "Calibration", "Components"))
