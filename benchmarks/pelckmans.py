"""Table I of Pelckmans et al. by the paper's splits, and how its estimators scale."""

from functools import partial
from pathlib import Path

import numpy as np
from sklearn.model_selection import ParameterGrid

import graphlearn as gl
from benchmarks._common import load, peak_memory, show, timed
from graphlearn import kernels

REPETITIONS = 40
COSTS = {"C": [0.03, 0.3, 3, 30]}
WIDTHS = {"kernel": [kernels.RBF(gamma) for gamma in (0.1, 0.3, 1.0)]}


def _as_it_is(X, y):
    return X, y


def _complete_rows(X, y):
    kept = X.notna().all(axis=1).to_numpy()
    return X[kept], y[kept]


def _medians(X, y):
    return X.fillna(X.median()), y


def _methods(baseline):
    """Each row's estimator and what is done to its training part, in the paper's order."""
    return {
        "Complete observations": (partial(gl.AdditiveSVC, baseline), _complete_rows),
        "Median imputation": (partial(gl.AdditiveSVC, baseline), _medians),
        "SVM&mv": (partial(gl.AdditiveSVC, "joint"), _as_it_is),
        "cSVM&mv": (gl.AdditiveSVC, _as_it_is),
        "cSVM&M": (partial(gl.AdditiveSVC, missing="worst_case"), _as_it_is),
        "LS-SVM&mv": (partial(gl.AdditiveLSSVC, "joint"), _as_it_is),
        "cLS-SVM&mv": (gl.AdditiveLSSVC, _as_it_is),
    }


def _tuned(make, grid, train, validation):
    """The fit with the best validation accuracy; the Brier score settles a tie."""
    X, y = validation

    def merit(model):
        truth = y[:, None] == model.classes_
        return model.score(X, y), -np.square(model.predict_proba(X) - truth).sum()

    grid = {**grid, **COSTS} if isinstance(make(), gl.AdditiveSVC) else grid
    return max((make(**choice).fit(*train) for choice in ParameterGrid(grid)), key=merit)


def _table(title, method, split, baseline, grid, published):
    methods = _methods(baseline)
    scores = {name: [] for name in [*methods, "AdditiveClassifier", "Majority class"]}
    for seed in range(REPETITIONS):
        train, validation, test = split(np.random.default_rng(seed))
        for name, (make, prepare) in methods.items():
            scores[name].append(_tuned(make, grid, prepare(*train), validation).score(*test))
        scores["AdditiveClassifier"].append(gl.AdditiveClassifier().fit(*train).score(*test))
        levels, counts = np.unique(train[1], return_counts=True)
        scores["Majority class"].append(np.mean(test[1] == levels[counts.argmax()]))
    show(
        title,
        f"""{method} Test accuracy over {REPETITIONS} random splits. Validation accuracy chooses
        C from {COSTS["C"]}. AdditiveClassifier has its defaults, and does not use the
        validation rows.""",
        ["Method", "Ours", "Deviation", "Paper"],
        [
            [name, f"{np.mean(found):.4f}", np.std(found, ddof=1), paper and f"{paper:.4f}"]
            for (name, found), paper in zip(scores.items(), [*published, "", ""], strict=True)
        ],
    )


def ripley(data: Path) -> None:
    X, unseen = load(data, "ripley_train"), load(data, "ripley_test")
    y, answers = X.pop("yc").to_numpy(), unseen.pop("yc").to_numpy()

    def split(rng):
        chosen = np.concatenate([rng.permutation(np.flatnonzero(y == c))[:25] for c in (0, 1)])
        rest = np.setdiff1d(np.arange(len(y)), chosen)
        gaps = np.zeros((50, 2), dtype=bool)
        gaps[rng.permutation(50)[:15], rng.integers(2, size=15)] = True
        return (X.iloc[chosen].mask(gaps), y[chosen]), (X.iloc[rest], y[rest]), (unseen, answers)

    _table(
        "Table I: Ripley (50; 200; 1,000)",
        """Of 50 balanced training rows, 15 lose one coordinate. Kernels are RBF, with γ from 0.1,
        0.3 and 1 by validation accuracy. The two baselines are joint SVMs.""",
        split,
        "joint",
        {**WIDTHS, **COSTS},
        [0.8671, 0.8670, 0.8786, 0.8939, 0.6534, 0.8833, 0.8903],
    )


def hepatitis(data: Path) -> None:
    X = load(data, "hepatitis")
    y = X.pop("class").to_numpy()
    complete = np.flatnonzero(X.notna().all(axis=1))

    def split(rng):
        drawn = rng.permutation(complete)
        parts = np.setdiff1d(np.arange(len(y)), drawn[:70]), drawn[:20], drawn[20:70]
        return [(X.iloc[rows], y[rows]) for rows in parts]

    _table(
        "Table I: hepatitis (85; 20; 50)",
        """The validation and test rows are complete ones, which leaves 10 complete rows for
        training. Kernels are inferred. The two baselines are componentwise SVMs. The LS-SVMs
        take C by leave-one-out, not from the 20 validation rows.""",
        split,
        None,
        {},
        [0.5800, 0.7575, 0.7825, 0.8375, 0.7550, 0.7700, 0.8550],
    )


def scaling(data: Path) -> None:
    def records(n):
        rng = np.random.default_rng(0)
        X = rng.normal(size=(n, 12))
        y = np.sin(2 * X[:, :4]).sum(axis=1) + X[:, 4:8].sum(axis=1) / 2 > rng.logistic(size=n)
        return np.where(rng.random(X.shape) < 0.2, np.nan, X), y

    rows = []
    for make, sizes in [(gl.AdditiveLSSVC, (10**5, 10**6)), (gl.AdditiveSVC, (10**4, 10**5))]:
        make().fit(*records(500))
        for n in sizes:
            fit = partial(make().fit, *records(n))
            rows.append([make.__name__, f"{n:,}", timed(fit)[1], peak_memory(fit)])
    show(
        "The paper's estimators at ten times the records",
        "Default settings, on 12 generated columns with a fifth of the cells missing.",
        ["Estimator", "Records", "Fit (s)", "Peak memory beyond the input (MB)"],
        rows,
    )


def run(data: Path) -> None:
    ripley(data)
    hepatitis(data)
    scaling(data)
