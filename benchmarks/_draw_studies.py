"""Simulated studies that are hard for multiple imputation, each with its analysis and its truth."""

from collections.abc import Callable
from dataclasses import dataclass, field

import networkx as nx
import numpy as np
import pandas as pd
from scipy.optimize import minimize_scalar
from scipy.special import expit

# Estimates, their standard errors, and the degrees of freedom that these have without gaps.
Analysis = tuple[np.ndarray, np.ndarray, float | None]


@dataclass
class Study:
    """``simulate`` gives a whole table and the mask of its gaps. ``mice`` has `mice`'s options."""

    simulate: Callable[[np.random.Generator], tuple[pd.DataFrame, dict[str, np.ndarray]]]
    analyse: Callable[[pd.DataFrame], Analysis]
    truth: dict[str, float]
    mice: dict[str, str]
    nodes: dict[str, dict[str, object]] = field(default_factory=dict)

    def tables(self, seed: int) -> tuple[pd.DataFrame, pd.DataFrame]:
        whole, gaps = self.simulate(np.random.default_rng([seed, 1]))
        return whole, whole.assign(**{name: whole[name].mask(own) for name, own in gaps.items()})

    def graph(self, table: pd.DataFrame) -> nx.Graph | None:
        taken = {c for name, node in self.nodes.items() for c in node.get("columns", [name])}
        graph = nx.complete_graph([*self.nodes, *(name for name in table if name not in taken)])
        graph.add_nodes_from(self.nodes.items())
        return graph if self.nodes else None


def least_squares(outcome: str, *inputs: str, kept: int = 1) -> Callable[[pd.DataFrame], Analysis]:
    """The first ``kept`` slopes of a linear regression."""

    def analyse(table: pd.DataFrame) -> Analysis:
        X = np.column_stack([*(table[name] for name in inputs), np.ones(len(table))])
        slopes, squares = np.linalg.lstsq(X, table[outcome].to_numpy())[:2]
        freedom = len(X) - X.shape[1]
        errors = np.sqrt(squares[0] / freedom * np.linalg.inv(X.T @ X).diagonal())
        return slopes[:kept], errors[:kept], freedom

    return analyse


def cox(table: pd.DataFrame) -> Analysis:
    """The log hazard ratio of x, given z, where no times are tied."""
    table = table.sort_values("time", ascending=False)
    X, event, slopes = table[["x", "z"]].to_numpy(), table.event.to_numpy(bool), np.zeros(2)
    for _ in range(6):
        risk = np.exp(X @ slopes)[:, None]
        means = (np.cumsum(risk * X, 0) / np.cumsum(risk, 0))[event]
        later = np.cumsum((event / np.cumsum(risk))[::-1])[::-1, None]
        covariance = np.linalg.inv(X.T @ (X * risk * later) - means.T @ means)
        slopes += covariance @ (X[event] - means).sum(axis=0)
    return slopes[:1], np.sqrt(covariance.diagonal()[:1]), None


def random_intercept(group: str, outcome: str, *inputs: str) -> Callable[[pd.DataFrame], Analysis]:
    """A mixed model by REML: its slopes, and last the intraclass correlation, with no error."""

    def analyse(table: pd.DataFrame) -> Analysis:
        codes = pd.factorize(table[group])[0]
        Z = np.column_stack([*(table[n] for n in inputs), np.ones(len(table)), table[outcome]])
        sizes, freedom = np.bincount(codes), len(Z) - Z.shape[1] + 1
        sums, gram = np.column_stack([np.bincount(codes, z) for z in Z.T]), Z.T @ Z

        def fit(share: float) -> tuple[float, np.ndarray, np.ndarray]:
            ratio = share / (1 - share)
            own = gram - sums.T * (ratio / (1 + ratio * sizes)) @ sums
            inverse = np.linalg.inv(own[:-1, :-1])
            slopes = inverse @ own[:-1, -1]
            noise = (own[-1, -1] - slopes @ own[:-1, -1]) / freedom
            logs = np.log1p(ratio * sizes).sum() - np.linalg.slogdet(inverse)[1]
            return freedom * np.log(noise) + logs, slopes, np.sqrt(noise * inverse.diagonal())

        share = minimize_scalar(lambda share: fit(share)[0], bounds=(0, 0.99)).x
        _, slopes, errors = fit(share)
        return np.append(slopes[:-1], share), np.append(errors[:-1], 0), len(sizes) - len(slopes)

    return analyse


def _seldom_together(rng: np.random.Generator) -> tuple[pd.DataFrame, dict[str, np.ndarray]]:
    correlations = [[1, 0.9, 0.9], [0.9, 1, 0.7], [0.9, 0.7, 1]]
    values, rows = rng.multivariate_normal(np.zeros(3), correlations, 500), np.arange(500)
    return pd.DataFrame(values, columns=list("xab")), {"a": rows < 225, "b": rows >= 275}


def _beyond_the_range(rng: np.random.Generator) -> tuple[pd.DataFrame, dict[str, np.ndarray]]:
    z = rng.standard_normal(500)
    table = pd.DataFrame({"z": z, "y": rng.normal(0.9 * z, 0.19**0.5)})
    return table, {"y": rng.random(500) < expit(2.5 * z - 0.5)}


def _count(rng: np.random.Generator) -> tuple[pd.DataFrame, dict[str, np.ndarray]]:
    z = rng.standard_normal(500)
    table = pd.DataFrame({"z": z, "y": rng.poisson(np.exp(1.5 + 0.4 * z))})
    return table, {"y": rng.random(500) < expit(2.5 * z - 0.5)}


def _skewed(rng: np.random.Generator) -> tuple[pd.DataFrame, dict[str, np.ndarray]]:
    """A log-normal predictor, which passes its skew on to the outcome."""
    x = rng.lognormal(0, 0.7, 500)
    y = rng.normal(4 + 1.5 * x)
    return pd.DataFrame({"x": x, "y": y}), {"x": rng.random(500) < expit((y - 8) / 2)}


def _few_observed(rng: np.random.Generator) -> tuple[pd.DataFrame, dict[str, np.ndarray]]:
    x = rng.standard_normal(200)
    return pd.DataFrame({"x": x, "y": rng.normal(0.8 * x, 0.6)}), {"y": np.arange(200) >= 30}


def _trial(rng: np.random.Generator) -> tuple[pd.DataFrame, dict[str, np.ndarray]]:
    treated, before = rng.integers(2, size=300), rng.normal(24, 8, 300)
    early = rng.normal(5 + 0.6 * before - 4 * treated, 6)
    table = pd.DataFrame({"treated": treated, "before": before, "early": early})
    left = rng.logistic(size=300) < (early - 21) / 4
    return table.assign(late=rng.normal(0.75 * early, 4)), {"late": left}


def _follow_up(rng: np.random.Generator) -> tuple[pd.DataFrame, dict[str, np.ndarray]]:
    z = rng.standard_normal(500)
    x = rng.normal(0.5 * z, 1)
    death, lost = rng.exponential(np.exp(-0.7 * x - 0.5 * z)), rng.exponential(2, 500)
    table = pd.DataFrame({"x": x, "z": z, "time": np.fmin(death, lost), "event": death < lost})
    return table.astype({"event": int}), {"x": rng.random(500) < expit(z - 1)}


def _schools(rng: np.random.Generator) -> tuple[pd.DataFrame, dict[str, np.ndarray]]:
    school = np.repeat(np.arange(50), 10)
    w, means, effects = rng.standard_normal((3, 50))[:, school]
    x = rng.normal(0.3 * w + 0.5 * means, 0.8)
    y = rng.normal(0.5 * x + 0.5 * w + 0.3**0.5 * effects, 0.7**0.5)
    gaps = {"x": rng.random(500) < 0.25, "y": rng.random(500) < 0.25, "w": school < 10}
    return pd.DataFrame({"school": school, "x": x, "w": w, "y": y}), gaps


def _visits(rng: np.random.Generator) -> tuple[pd.DataFrame, dict[str, np.ndarray]]:
    """Each patient has a level and a slope. Those with a high score tend not to come back."""
    month, arm = np.arange(5), np.arange(120)[:, None] % 2
    level, slope = rng.standard_normal((2, 120, 1))
    y = rng.normal(level + (0.2 + 0.25 * slope - 0.4 * arm) * month, 0.7)
    leaves = rng.random(y.shape) < expit(y - 2.5)
    columns = {"patient": np.arange(120)[:, None], "month": month, "arm": arm, "y": y}
    table = pd.DataFrame({k: np.broadcast_to(v, y.shape).ravel() for k, v in columns.items()})
    return table, {"y": (np.cumsum(leaves, axis=1) > leaves).ravel()}


def _difference_in_slopes(table: pd.DataFrame) -> Analysis:
    slopes = np.polyfit(np.arange(5), table.y.to_numpy().reshape(-1, 5).T, 1)[0]
    return least_squares("slope", "arm")(pd.DataFrame({"slope": slopes, "arm": table.arm[::5]}))


def exam_schools(exam: pd.DataFrame) -> Study:
    """The real table with cells hidden at both levels. The truth is what the whole table gives."""
    school = pd.factorize(exam.school)[0]
    table = exam[["normexam", "standLRT", "schavg"]].assign(
        school=school, girl=(exam.sex == "F") * 1
    )
    table = table[["school", "standLRT", "girl", "schavg", "normexam"]]

    def simulate(rng: np.random.Generator) -> tuple[pd.DataFrame, dict[str, np.ndarray]]:
        return table, {
            "normexam": rng.random(len(table)) < 0.25,
            "standLRT": rng.random(len(table)) < expit(table.girl.to_numpy() - 1.7),
            "schavg": (rng.random(school.max() + 1) < 0.2)[school],
        }

    analyse = random_intercept("school", "normexam", "standLRT", "girl", "schavg")
    truth = dict(zip(["standLRT", "girl", "schavg", "ICC"], analyse(table)[0], strict=True))
    return Study(simulate, analyse, truth, _two_levels("standLRT", "normexam", "schavg"), _SCHOOL)


def _two_levels(x: str, y: str, w: str) -> dict[str, str]:
    """2l.pan with the schools' means for the pupils' columns, and 2lonly.norm for the school's."""
    return {
        "prepare": f"p <- make.predictorMatrix(d); p[, 'school'] <- -2; p['school', ] <- 0; "
        f"p['{x}', '{y}'] <- p['{y}', '{x}'] <- 3; "
        f"k <- make.method(d); k[c('{x}', '{y}')] <- '2l.pan'; k['{w}'] <- '2lonly.norm'",
        "options": "method = k, predictorMatrix = p, paniter = 50",
    }


_SCHOOL: dict[str, dict[str, object]] = {"school": {"kind": "group"}}
_NORM = {"options": "method = 'norm', maxit = 1"}
FLAT = {
    "seldom together": Study(
        _seldom_together,
        least_squares("a", "b", "x"),
        {"b": -0.11 / 0.19},
        {"options": "method = 'norm', maxit = 50"},
    ),
    "beyond the range": Study(_beyond_the_range, least_squares("y", "z"), {"z": 0.9}, _NORM),
    "a count beyond it": Study(_count, least_squares("y", "z"), {"z": 0.4 * np.exp(1.58)}, _NORM),
    "skewed": Study(_skewed, least_squares("y", "x"), {"x": 1.5}, _NORM),
    "few observed": Study(_few_observed, least_squares("y", "x"), {"x": 0.8}, _NORM),
    "trial": Study(_trial, least_squares("late", "treated", "before"), {"treated": -3}, _NORM),
    "hazard ratio": Study(
        _follow_up,
        cox,
        {"x": 0.7},
        {
            "prepare": "d$H <- nelsonaalen(d, time, event); p <- make.predictorMatrix(d); "
            "p[, 'time'] <- 0",
            "options": "method = 'norm', maxit = 1, predictorMatrix = p",
        },
        {"death": {"kind": "survival", "columns": ["time", "event"]}},
    ),
}
RELATED = {
    "schools": Study(
        _schools,
        random_intercept("school", "y", "x", "w"),
        {"x": 0.5, "w": 0.5, "ICC": 0.3},
        _two_levels("x", "y", "w"),
        _SCHOOL,
    ),
    "visits": Study(
        _visits,
        _difference_in_slopes,
        {"arm × month": -0.4},
        {
            "prepare": "d$both <- d$arm * d$month; p <- make.predictorMatrix(d); "
            "p['y', c('patient', 'month')] <- c(-2, 2)",
            "options": "method = '2l.pan', maxit = 1, predictorMatrix = p",
        },
        {"patient": {"kind": "group"}, "month": {"kind": "time"}},
    ),
}
