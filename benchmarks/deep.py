"""The deep term: tables ruled by interactions, and what it costs the tables that are not."""

import time
import zlib
from pathlib import Path

import numpy as np
from sklearn.metrics import log_loss, root_mean_squared_error
from sklearn.model_selection import train_test_split

import graphlearn as gl
from benchmarks._common import cached, load, show
from benchmarks._table_peers import (
    additive,
    generated,
    lightgbm,
    stopped_catboost,
    stopped_lightgbm,
    with_categories,
)

LABELS = dict.fromkeys(["letter", "satimage", "magic", "spambase"], "class") | {"churn": "churn"}
TARGETS = LABELS | {"casp": "RMSD", "diamonds": "log_price", "hotel": "avg_price_per_room"}
PEERS = {"LightGBM": stopped_lightgbm, "CatBoost": stopped_catboost}


def split(data, name, hidden=0.0, seed=0):
    return split_frame(load(data, name), TARGETS[name], name in LABELS, hidden, seed)


def split_frame(frame, target, labels, hidden, seed):
    """Training rows, new rows and their targets, with a share of all the cells hidden."""
    frame, y = frame.drop(columns=target), frame[target].to_numpy()
    X = with_categories(frame).mask(np.random.default_rng(seed).random(frame.shape) < hidden)
    return train_test_split(X, y, random_state=seed, stratify=y if labels else None)


def loss(model, X, y, labels):
    if labels:
        return log_loss(y, model.predict_proba(X), labels=model.classes_)
    return root_mean_squared_error(y, model.predict(X))


def clocked(call, *arguments, repeats=1):
    """A call's result, and its least processor time in seconds."""
    times = []
    for _ in range(repeats):
        start = time.process_time()
        result = call(*arguments)
        times.append(time.process_time() - start)
    return result, min(times)


def measured(fit, X, new, y, truth, labels):
    model, seconds = clocked(fit, X, y, labels)
    return [loss(model, new, truth, labels), seconds]


def peers(name, parts, labels):
    return cached(
        f"deep-{name}-{zlib.crc32(parts[0].to_csv().encode()):08x}",
        lambda: {peer: measured(fit, *parts, labels) for peer, fit in PEERS.items()},
    )


def accuracy(data, seed=0):
    warm_up()
    rows = []
    for hidden in (0.0, 0.2):
        for name in TARGETS:
            parts = split(data, name, hidden, seed)
            ours, seconds = measured(additive, *parts, name in LABELS)
            (light, light_seconds), (cat, cat_seconds) = peers(name, parts, name in LABELS).values()
            losses = [ours, light, cat, ours / min(light, cat)]
            times = [seconds, light_seconds, cat_seconds, seconds / cat_seconds]
            rows.append([name + ", 20% hidden" * (hidden > 0), *losses, *times])
    ratios, speeds = np.array([(row[4], row[-1]) for row in rows]).T
    show(
        f"Tables ruled by interactions, split {seed}",
        f"""Log loss, or RMSE from casp on, on a held-out quarter; processor seconds to fit on one
        thread. Both peers stop early on a fifth of the training rows. graphlearn is ahead of both
        in {np.sum(ratios < 1)} of {len(rows)}. Its loss over the better peer's has a median of
        {np.median(ratios):.3f} and is at most {ratios.max():.3f}; its time over CatBoost's has a
        median of {np.median(speeds):.2f}.""",
        ["table", "graphlearn", *PEERS, "ratio", "fit (s)", *(f"{p} (s)" for p in PEERS), "ratio"],
        [[*row[:4], f"{row[4]:.3f}", *row[5:]] for row in rows],
    )


def second_split(data):
    accuracy(data, seed=1)


def warm_up():
    """Load the compiled loops, which a process does once."""
    for classes in (2, 3):
        gl.AdditiveClassifier(interactions="deep").fit(*generated(300, classes=classes))


def cost(data):
    def fit(interactions, X, y, labels):
        model = gl.AdditiveClassifier if labels else gl.AdditiveRegressor
        return model(interactions=interactions, n_jobs=1).fit(X, y)

    def tables():
        adult = with_categories(load(data, "adult"))
        income = adult.pop("income").to_numpy()
        for n in (2000, 5000, len(adult)):
            yield "adult", adult[:n], income[:n], True
        for n in (500, 1000, 3000, 5000, 20_000, 50_000):
            for title, classes in (("two classes", 2), ("a number", 0)):
                yield f"generated, {title}", *generated(n, classes=classes), classes > 0
        for n in (1000, 3000, 20_000):
            yield "generated, four classes", *generated(n, classes=4), True

    warm_up()
    rows = []
    for title, X, y, labels in tables():
        (model, auto), (_, smooth) = (
            clocked(fit, how, X, y, labels, repeats=3) for how in ("auto", "smooth")
        )
        peer = clocked(lightgbm, X, y, labels)[1]
        added = "yes" if "deep" in model.term_names_ else "no"
        rows.append([title, f"{len(X):,}", auto, smooth, auto / smooth, peer, added])
    show(
        "What the trial of the deep term costs",
        """Processor seconds to fit on one thread, with the default and with interactions="smooth".
        Where the term is not added, the two give the same model.""",
        ["table", "rows", "auto (s)", "smooth (s)", "ratio", "LightGBM (s)", "term added"],
        rows,
    )


def hidden_columns(data):
    rows = []
    for name in TARGETS:
        X, new, y, truth = split(data, name)
        new, truth, model = new[:1000], truth[:1000], additive(X, y, name in LABELS)
        hidden = [new, *(new.assign(**{column: None}) for column in X)]
        if name in LABELS:
            means = np.array([model.predict_proba(shown).mean(axis=0) for shown in hidden])
        else:
            means = np.array([model.predict(shown).mean() / y.std() for shown in hidden])
        covered = ["", ""]
        for k, share in enumerate(() if name in LABELS else (0.0, 0.3)):
            shown = new.mask(np.random.default_rng(0).random(new.shape) < share)
            low, high = model.predict_interval(shown).T
            covered[k] = np.mean((low <= truth) & (truth <= high))
        answering = clocked(model.predict, new)[1] / len(new)
        rows.append([name, np.abs(means - means[0]).max(), *covered, 1e6 * answering])
    show(
        "The deep term under gaps that training never showed",
        """On 1,000 new rows: the largest move of any class's mean probability, or of the mean
        prediction in standard deviations of the target, when each column in turn is hidden; the
        coverage of 90% intervals; and the processor time to predict.""",
        ["table", "worst column", "coverage", "with 30% hidden", "µs a row"],
        rows,
    )


def run(data: Path) -> None:
    for part in (accuracy, second_split, cost, hidden_columns):
        part(data)
