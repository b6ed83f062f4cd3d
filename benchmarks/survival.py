"""`AdditiveSurvival` beside scikit-survival, and its calibration and cost in simulation."""

import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.impute import SimpleImputer
from sklearn.model_selection import StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sksurv.ensemble import RandomSurvivalForest
from sksurv.linear_model import CoxPHSurvivalAnalysis
from sksurv.metrics import concordance_index_censored, integrated_brier_score
from sksurv.nonparametric import kaplan_meier_estimator
from sksurv.util import Surv

import graphlearn as gl
from benchmarks._common import cached, load, peak_memory, show

STUDIES = ("colon", "gbsg", "rotterdam", "veteran")
_ROUNDS, _FOLDS = 3, 3

# From the training subjects, their outcome, new subjects and times, to risks and curves.
Method = Callable[[pd.DataFrame, np.ndarray, pd.DataFrame, np.ndarray], tuple[Any, Any]]


def _ours(X: pd.DataFrame, y: np.ndarray, new: pd.DataFrame, times: np.ndarray) -> tuple[Any, Any]:
    model = gl.AdditiveSurvival().fit(X, y)
    return model.predict(new), model.predict_survival(new, times)


def _peer(
    model: Any, X: pd.DataFrame, y: np.ndarray, new: pd.DataFrame, times: np.ndarray
) -> tuple[Any, Any]:
    coded = pd.get_dummies(pd.concat([X, new]), dtype=float).to_numpy()
    filled = make_pipeline(SimpleImputer(strategy="median"), StandardScaler())
    model.fit(filled.fit_transform(coded[: len(X)]), y)
    asked = filled.transform(coded[len(X) :])
    return model.predict(asked), [curve(times) for curve in model.predict_survival_function(asked)]


PEERS: dict[str, Method] = {
    "Cox": partial(_peer, CoxPHSurvivalAnalysis(alpha=1.0, ties="efron")),
    "Forest": partial(_peer, RandomSurvivalForest(100, min_samples_leaf=15, random_state=0)),
}


def _cross_validate(method: Method, table: pd.DataFrame, hidden: float) -> list[float]:
    """The mean integrated Brier score and concordance."""
    X, y = table.drop(columns=["time", "event"]), Surv.from_dataframe("event", "time", table)
    times, scores = np.linspace(*np.quantile(y["time"][y["event"]], [0.1, 0.85]), 30), []
    for seed in range(_ROUNDS):
        holed = X.mask(np.random.default_rng(seed).random(X.shape) < hidden)
        folds = StratifiedKFold(_FOLDS, shuffle=True, random_state=seed)
        for train, test in folds.split(X, y["event"]):
            risk, curves = method(holed.iloc[train], y[train], holed.iloc[test], times)
            ranked = concordance_index_censored(y["event"][test], y["time"][test], risk)[0]
            scores.append([integrated_brier_score(y, y[test], np.array(curves), times), ranked])
    return np.mean(scores, axis=0).tolist()


def studies(data: Path) -> None:
    def rows() -> Iterator[list[str]]:
        for name in STUDIES:
            for hidden in (0.0, 0.2):
                score = partial(
                    _cross_validate, table=load(data, f"survival_{name}"), hidden=hidden
                )
                found = [score(_ours)] + [
                    cached(f"survival_{name}_{hidden}_{peer}", partial(score, method))
                    for peer, method in PEERS.items()
                ]
                yield [name, f"{hidden:.0%}", *(f"{x:.4f}" for x in np.transpose(found).ravel())]

    method = """Three rounds of three folds, scored by scikit-survival between the 10% and 85%
    quantiles of the event times. The peers are its Cox model with a ridge penalty of 1, and its
    forest of 100 trees with leaves of 15, both after a median fill and one-hot codes."""
    names = [f"{metric}: {name}" for metric in ("Brier", "C") for name in ("ours", *PEERS)]
    show("Follow-up studies", method, ["Study", "Hidden", *names], rows())


def _simulated(
    design: str, n: int, rng: np.random.Generator, width: int = 6
) -> tuple[np.ndarray, np.ndarray]:
    """Weibull times, about two fifths of them censored. Columns correlate at 0.3."""
    X = np.sqrt(0.7) * rng.normal(size=(n, width)) + np.sqrt(0.3) * rng.normal(size=(n, 1))
    X[:, 3] = X[:, 3] > 0
    score = 0.7 * X[:, 0] - 0.5 * X[:, 1] + 0.3 * (X[:, 2] ** 2 - 1) + 0.4 * X[:, 3]
    shape = {"proportional": 1.3, "crossing": np.where(X[:, 3], 0.7, 2.0)}.get(design)
    if shape is None:
        # The log of the time is normal, so every effect fades.
        failure = np.exp(rng.normal(-score, 0.8))
    else:
        failure = (rng.exponential(size=n) / np.exp(score)) ** (1 / shape)
    censoring = rng.uniform(0, 2.5, n)
    return X, Surv.from_arrays(failure < censoring, np.minimum(failure, censoring))


def _worst_fifth(model: Any, X: np.ndarray, y: np.ndarray, times: np.ndarray) -> float:
    curves, gaps = model.predict_survival(X, times), []
    for fifth in np.array_split(np.argsort(model.predict(X)), 5):
        steps, observed = kaplan_meier_estimator(y["event"][fifth], y["time"][fifth])
        gaps.append(curves[fifth].mean(axis=0) - observed[np.searchsorted(steps, times) - 1])
    return float(np.abs(gaps).max())


def calibration(data: Path) -> None:
    def rows() -> Iterator[list[Any]]:
        for design in ("proportional", "crossing", "fading"):
            for hidden in (0.0, 0.2):
                found = []
                for seed in range(5):
                    X, y = _simulated(design, 45_000, rng := np.random.default_rng(seed))
                    X[rng.random(X.shape) < hidden] = np.nan
                    model = gl.AdditiveSurvival().fit(X[:5000], y[:5000])
                    times = np.quantile(y["time"][y["event"]], [0.25, 0.5, 0.75])
                    found.append(_worst_fifth(model, X[5000:], y[5000:], times))
                yield [design, f"{hidden:.0%}", np.mean(found), max(found)]

    method = """The largest gap between predicted and Kaplan-Meier survival, over the fifths of risk
    of 40,000 new subjects and the quartiles of the event times, after fitting 5,000. Five
    simulations of each design."""
    show("Calibration of survival", method, ["Hazards", "Hidden", "Mean", "Worst"], rows())


def cost(data: Path) -> None:
    X, y = _simulated("crossing", 100_000, rng := np.random.default_rng(0), 20)
    X[rng.random(X.shape) < 0.1] = np.nan

    def rows() -> Iterator[list[Any]]:
        for model, target in ((gl.AdditiveSurvival(), y), (gl.AdditiveClassifier(), y["event"])):
            memory, start = peak_memory(partial(model.fit, X, target)), time.process_time()
            model.fit(X, target)
            yield [type(model).__name__, time.process_time() - start, memory]

    method = """A second fit to 100,000 subjects and 20 columns, a tenth hidden. The classifier
    learns whether the event was seen."""
    show("The cost of a survival model", method, ["Model", "Processor seconds", "MB"], rows())


def run(data: Path) -> None:
    studies(data)
    calibration(data)
    cost(data)
