"""The self-tuning model on study data: repeated visits, weights, costs and bands of effects."""

import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, PoissonRegressor
from sklearn.metrics import log_loss, mean_poisson_deviance, r2_score
from sklearn.model_selection import GroupKFold, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import graphlearn as gl
from benchmarks._common import load, show, timed


def _linear(model: Any) -> Any:
    numbers = make_pipeline(SimpleImputer(strategy="median"), StandardScaler())
    columns = make_column_transformer(
        (numbers, make_column_selector(dtype_include="number")),
        remainder=OneHotEncoder(handle_unknown="ignore"),
    )
    return make_pipeline(columns, model)


def visits(data: Path) -> None:
    table = load(data, "pbc_visits")
    X, y, patient = table.drop(columns=["id", "died"]), table["died"], table["id"]
    losses: dict[str, list[float]] = {}
    for seed in range(3):
        for train, test in GroupKFold(5, shuffle=True, random_state=seed).split(X, y, patient):
            rows = X.iloc[train], y.iloc[train]
            with warnings.catch_warnings(action="ignore", category=gl.DataWarning):
                models = {
                    "With `groups`": gl.AdditiveClassifier().fit(*rows, groups=patient.iloc[train]),
                    "Without": gl.AdditiveClassifier().fit(*rows),
                    "Logistic regression": _linear(LogisticRegression(max_iter=1000)).fit(*rows),
                }
            for name, model in models.items():
                loss = log_loss(y.iloc[test], model.predict_proba(X.iloc[test]))
                losses.setdefault(name, []).append(loss)
    method = "Log loss on pbc_visits, in three rounds of five folds that keep each patient whole."
    show("Repeated visits", method, list(losses), [list(map(np.mean, losses.values()))])


def noise(data: Path) -> None:
    losses: dict[str, list[float]] = {}
    for seed in range(10):
        rng = np.random.default_rng(seed)
        X, y = rng.normal(size=(2300, 10)).round(3), rng.integers(2, size=2300)
        copies = np.repeat(np.arange(300), 6)
        models = {
            "Six copies, with `groups`": (X[copies], y[copies], None, copies),
            "Six copies, without": (X[copies], y[copies]),
            "Lognormal weights": (X[:300], y[:300], rng.lognormal(0, 1.5, 300)),
        }
        for name, arguments in models.items():
            proba = gl.AdditiveClassifier().fit(*arguments).predict_proba(X[300:])
            losses.setdefault(name, []).append(log_loss(y[300:], proba))
    method = """Log loss on new rows when the target is a coin flip, for which 0.693 is the best:
    the mean over ten tables of 300 by 10. The weights' logs have a deviation of 1.5."""
    show("Noise as the target", method, list(losses), [list(map(np.mean, losses.values()))])


def costs(data: Path) -> None:
    table = load(data, "medical_costs")
    rounds = [table.sample(frac=1, random_state=seed) for seed in range(3)]
    X, y = pd.concat(rounds).drop(columns="med"), pd.concat(rounds)["med"].to_numpy()
    starts, folds = range(0, len(y), len(table)), list(KFold(5).split(table))
    answers = np.zeros((2, len(y), 3))
    glm = np.zeros(len(y))
    for train, test in ((start + a, start + b) for start in starts for a, b in folds):
        peer = _linear(PoissonRegressor(alpha=1e-4, max_iter=1000)).fit(X.iloc[train], y[train])
        glm[test] = peer.predict(X.iloc[test])
        for found, loss in zip(answers, ["poisson", "squared_error"], strict=True):
            model = gl.AdditiveRegressor(loss=loss).fit(X.iloc[train], y[train])
            ends = model.predict_interval(X.iloc[test])
            found[test] = np.column_stack([model.predict(X.iloc[test]), ends])

    def rows() -> Iterator[list[Any]]:
        for name, (middle, low, high) in zip(
            ['`loss="poisson"`', "Squared error"], answers.transpose(0, 2, 1), strict=True
        ):
            covered = pd.Series((low <= y) & (y <= high)).groupby(pd.qcut(middle, 10, False)).mean()
            deviance = mean_poisson_deviance(y, np.maximum(middle, 1))
            yield [
                name,
                f"{deviance:.1f}",
                min(middle.min(), low.min()),
                covered.mean(),
                covered.min(),
            ]
        yield ["Poisson GLM", f"{mean_poisson_deviance(y, glm):.1f}", glm.min(), "", ""]

    method = """Three rounds of five folds of medical_costs. Coverage is that of the 90% intervals,
    overall and in the worst tenth of the predictions. The deviance takes a prediction under 1 as 1.
    """
    show("Costs", method, ["", "Deviance", "Least value", "Coverage", "Worst tenth"], rows())


def bands(data: Path) -> None:
    curves = {"line": lambda x: 0.5 * x, "wave": np.sin, "bend": np.abs, "none": np.zeros_like}
    curves |= {"arm": lambda x: 0.2 * x, "null arm": np.zeros_like}

    def rows() -> Iterator[list[Any]]:
        for name in ["Number", "Two classes", "Counts", "Number, 5 visits each"]:
            covered = []
            for seed in range(25):
                rng = np.random.default_rng(seed)
                X = pd.DataFrame(rng.uniform(-2.5, 2.5, (500, 6)), columns=list(curves))
                X[["arm", "null arm"]] = 1.0 * (X[["arm", "null arm"]] > 0)
                groups = np.arange(500) // 5 if "visits" in name else None
                if groups is not None:
                    X[["line", "wave", "arm"]] = X[["line", "wave", "arm"]].to_numpy()[groups]
                score = sum(curve(X[key]) for key, curve in curves.items()) - 1
                model: Any = gl.AdditiveRegressor()
                y = score + rng.normal(size=500)
                if groups is not None:
                    y += rng.normal(size=100)[groups]
                elif name == "Two classes":
                    model, y = gl.AdditiveClassifier(), score + rng.logistic(size=500) > 0
                elif name == "Counts":
                    model, y = gl.AdditiveRegressor(loss="poisson"), rng.poisson(np.exp(score))
                model.fit(X, y, groups=groups)
                for key, curve in curves.items():
                    value, effect, error = model.effects(key).to_numpy().T
                    truth = curve(value) - curve(X[key]).mean()
                    covered.append(np.mean(np.abs(effect - truth) <= 1.96 * error))
            shares = np.reshape(covered, (-1, len(curves))).mean(axis=0)
            yield [name, *shares, shares.mean()]

    method = """The share of a true curve's points within 1.96 standard errors of `effects`, over 25
    simulated tables of 500 rows. The arms are 0 or 1."""
    show("Bands of effects", method, ["Target", *curves, "mean"], rows())


def levels(data: Path) -> None:
    rng = np.random.default_rng(0)
    truth, codes = rng.normal(size=50_000), rng.permutation(np.repeat(np.arange(50_000), 4))
    y, new = (truth[rows] + 0.2 * rng.normal(size=len(rows)) for rows in (codes, codes[:20_000]))
    X = pd.DataFrame({"level": [f"L{code}" for code in codes], "x": rng.normal(size=len(codes))})
    with warnings.catch_warnings(action="ignore", category=gl.DataWarning):
        model, seconds = timed(lambda: gl.AdditiveRegressor().fit(X, y))
    shrunk = np.bincount(codes, y) / (4 + 0.2**2)
    row = [model.score(X[:20_000], new), r2_score(new, shrunk[codes[:20_000]]), seconds]
    method = "R² on new rows, for a label of 50,000 levels with four rows each, and a noise column."
    show("Many levels", method, ["`AdditiveRegressor`", "Shrunk group means", "Fit, s"], [row])


def run(data: Path) -> None:
    for part in (visits, noise, costs, bands, levels):
        part(data)
