"""The self-tuning additive models beside their peers, on tables of ordinary size."""

import zlib
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.metrics import log_loss
from sklearn.model_selection import train_test_split

from benchmarks._common import CLASSIFICATION, REGRESSION, cached, load, show, timed
from benchmarks._table_peers import (
    HIDING,
    PEERS,
    additive,
    cross_validated,
    generated,
    hide,
    lightgbm,
    stopped_lightgbm,
    with_categories,
)

TARGETS = CLASSIFICATION | {"ripley_test": "yc"} | REGRESSION | {"esol": "log_solubility"}
NUMBERS = {*REGRESSION, "esol"}
# The peers cannot read identifiers and free text.
LEFT_OUT = {"titanic": ["PassengerId", "Name", "Ticket", "Cabin"], "esol": ["name", "smiles"]}


def table(data, name, most=5000):
    frame = load(data, name).drop(columns=LEFT_OUT.get(name, []))
    frame = frame.sample(frac=1, random_state=0).iloc[:most]
    return with_categories(frame.drop(columns=TARGETS[name])), frame[TARGETS[name]].to_numpy()


def scores(name, X, y):
    labels = name not in NUMBERS
    peers = cached(
        f"tables-{name}-{zlib.crc32(X.to_csv().encode()):08x}",
        lambda: {peer: cross_validated(fit, X, y, labels) for peer, fit in PEERS.items()},
    )
    return [cross_validated(additive, X, y, labels), *(peers[peer] for peer in PEERS)]


def accuracy(data):
    tables = {name: table(data, name) for name in TARGETS}
    numbers = np.array([name in NUMBERS for name in tables])
    header, summary = ["graphlearn", *PEERS], []
    for how in HIDING:
        results = np.array([scores(name, hide(X, how), y) for name, (X, y) in tables.items()])
        means = [("mean log loss", ~numbers), ("mean R²", numbers)]
        show(
            f"Tables, {how if how == 'as is' else '30% hidden ' + how}",
            """Means of 5 folds: log loss for labels, R² for auto_mpg, ames_housing and esol. adult
            is cut to 5,000 rows. EBM is additive, with 4 outer bags; "stopped" is LightGBM at rate
            0.05, stopped early on a fifth of the rows; "linear" imputes means, with indicators.""",
            ["table", *header],
            [[name, *row] for name, row in zip(tables, results, strict=True)]
            + [[title, *results[rows].mean(axis=0)] for title, rows in means],
        )
        losses = np.where(numbers[:, None], 1 - results, results)
        wins = [
            f"{count} of {len(tables)}" for count in (losses[:, :1] < losses[:, 1:]).sum(axis=0)
        ]
        slack = 1.1 * losses[:, 1:].min(axis=1) + 0.01 - losses[:, 0]
        summary.append([how, *wins, int((slack < 0).sum())])
    show(
        "Tables on which graphlearn beats each peer",
        "Far behind is a log loss, or 1 − R², over the best peer's by more than 10% plus 0.01.",
        ["cells hidden", *PEERS, "far behind"],
        summary,
    )


def speed(data):
    rows = []
    for task, classes in (("two classes", 2), ("five classes", 5), ("a number", 0)):
        X, y = generated(500, 20, classes)
        ours, theirs = (
            timed(lambda: fit(X, y, classes > 0), repeats=9)[1]  # noqa: B023
            for fit in (additive, lightgbm)
        )
        rows.append([task, 1000 * ours, 1000 * theirs, ours / theirs])
    show(
        "Fit time at 500 rows by 20 columns",
        "Generated, 20% missing; one thread; the shortest of 9 fits.",
        ["target", "graphlearn (ms)", "LightGBM (ms)", "ratio"],
        rows,
    )


def hidden_columns(data):
    rows, rng = [], np.random.default_rng(0)
    for name in CLASSIFICATION:
        X, new, y, _ = train_test_split(*table(data, name), test_size=0.4, random_state=0)
        model = additive(X, y, True)
        halves = [rng.choice(X.columns, X.shape[1] // 2, replace=False) for _ in range(10)]
        hidden = [[], *([column] for column in X), *halves]
        means = np.array(
            [model.predict_proba(new.assign(**dict.fromkeys(h))).mean(axis=0) for h in hidden]
        )
        shifts = np.abs(means[1:] - means[0]).max(axis=1)
        rows.append([name, shifts[:-10].max(), shifts[-10:].mean(), shifts[-10:].max()])
    show(
        "Columns hidden at prediction",
        """The largest move of any class's mean predicted probability, on a held-out 40% of the
        rows, when each column in turn, or each of 10 random halves of them, is hidden in all.""",
        ["table", "worst column", "mean half", "worst half"],
        rows,
    )


def hard_cases(data):
    def rare_label(n, rng):
        X = pd.DataFrame(rng.normal(size=(n, 10)))
        return X, rng.random(n) < expit(X[0] + np.sin(2 * X[1]) + X[2] / 2 - 5.4)

    def many_levels(n, rng):
        X, codes = pd.DataFrame(rng.normal(size=(n, 5))), rng.integers(1000, size=n)
        effects = np.random.default_rng(1).normal(size=1000)
        X[5] = pd.Categorical(codes, categories=range(1000))
        return X, rng.random(n) < expit(X[0] + effects[codes])

    rows, rng = [], np.random.default_rng(0)
    for case, draw in (("1% label", rare_label), ("1,000 levels", many_levels)):
        new, truth = draw(50_000, rng)
        for n in (2000, 20_000):
            X, y = draw(n, rng)
            models = [fit(X, y.to_numpy(), True) for fit in (additive, stopped_lightgbm, lightgbm)]
            losses = [log_loss(truth, model.predict_proba(new)) for model in models]
            rows.append([case, f"{n:,}", *(f"{loss:.4f}" for loss in losses)])
    show(
        "A rare label, and a column of many levels",
        "Generated; log loss on 50,000 new rows.",
        ["case", "rows", "graphlearn", "LightGBM stopped", "LightGBM"],
        rows,
    )


def intervals(data):
    rows = []
    for name in sorted(NUMBERS):
        X, new, y, truth = train_test_split(*table(data, name), test_size=0.4, random_state=0)
        model, rows = additive(X, y, False), [*rows, [name]]
        lots = np.random.default_rng(0).random(new.shape)
        for share in (0, 0.3, 0.6):
            low, high = model.predict_interval(new.mask(lots < share)).T
            rows[-1].append(np.mean((low <= truth) & (truth <= high)))
    show(
        "Coverage of 90% intervals",
        "On a held-out 40% of the rows, with a share of their cells hidden at prediction only.",
        ["table", "none hidden", "30% hidden", "60% hidden"],
        rows,
    )


def run(data: Path) -> None:
    for part in (accuracy, speed, hidden_columns, hard_cases, intervals):
        part(data)
