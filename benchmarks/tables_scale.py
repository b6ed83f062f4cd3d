"""The self-tuning additive models on long and wide tables, and on Dask."""

import pickle
from pathlib import Path

import numpy as np
from sklearn.metrics import log_loss, roc_auc_score

import graphlearn as gl
from benchmarks._common import load, peak_memory, show, timed
from benchmarks._table_peers import additive, generated, lightgbm, with_categories

PARTITION_ROWS = 100_000


def warm_up():
    """Load the compiled loops, which a process does once."""
    X, y = generated(5000)
    for fit in (additive, lightgbm):
        fit(X, y, True).predict_proba(X)


def loss(model, X, y):
    """Log loss, or 1 − R²."""
    if hasattr(model, "predict_proba"):
        return log_loss(y, model.predict_proba(X), labels=model.classes_)
    return 1 - model.score(X, y)


def side_by_side(title, X, y, new, truth, *, labels=True, n_jobs=1, repeats=2):
    (ours, time), (theirs, peer_time) = (
        timed(lambda: fit(X, y, labels, n_jobs), repeats)  # noqa: B023
        for fit in (additive, lightgbm)
    )
    losses = [f"{loss(model, new, truth):.4f}" for model in (ours, theirs)]
    return [title, n_jobs, time, peer_time, time / peer_time, *losses]


HEADER = ["table", "threads", "fit (s)", "LightGBM (s)", "ratio", "loss", "LightGBM's loss"]


def million(data):
    warm_up()
    (X, y), (new, truth) = generated(1_000_000), generated(200_000, seed=1)
    rows = []
    for n_jobs in (1, 2):
        for name, fit, repeats in (("graphlearn", additive, 2), ("LightGBM", lightgbm, 1)):
            model, fitting = timed(lambda: fit(X, y, True, n_jobs), repeats)  # noqa: B023
            predicting = timed(lambda: model.predict_proba(X), repeats)[1]  # noqa: B023
            auc = roc_auc_score(truth, model.predict_proba(new)[:, 1])
            rows.append([name, n_jobs, fitting, predicting, f"{auc:.4f}"])
    peak = peak_memory(lambda: additive(X, y, True, 2)) / (X.memory_usage().sum() / 1e6)
    show(
        "A million rows by 24 columns",
        f"""Generated: correlated numbers, 20% missing, with curves, a step and two interactions.
        Whole calls on a pandas frame, beside LightGBM's default; AUC on 200,000 new rows. Beyond
        its input, graphlearn's fit holds at most {peak:.2f} times the input's size.""",
        ["model", "threads", "fit (s)", "predict_proba (s)", "AUC"],
        rows,
    )


def middle(data):
    warm_up()
    rows = []
    new, truth = generated(50_000, seed=1)
    adult = with_categories(load(data, "adult"))
    income = adult.pop("income").to_numpy()
    parts = adult[:32_561], income[:32_561], adult[32_561:], income[32_561:]
    for n_jobs in (1, 2):
        for n in (5000, 20_000, 50_000, 60_000):
            rows.append(side_by_side(f"{n:,} rows", *generated(n), new, truth, n_jobs=n_jobs))
        rows.append(side_by_side("adult", *parts, n_jobs=n_jobs))
    for title, classes in (("a number", 0), ("five classes", 5)):
        both = *generated(200_000, classes=classes), *generated(50_000, classes=classes, seed=1)
        title = f"200,000 rows, {title}"
        rows.append(side_by_side(title, *both, labels=classes > 0, n_jobs=2, repeats=1))
    show(
        "Middle sizes",
        """The generated table of the million-row benchmark, and adult by its published split,
        beside LightGBM's default. The loss is log loss on new rows, or 1 − R² for a number.""",
        HEADER,
        rows,
    )


def wide(data):
    warm_up()
    X = load(data, "mfeat").sample(frac=1, random_state=0)
    y = X.pop("digit").to_numpy()
    X = X.astype(float).mask(np.random.default_rng(0).random(X.shape) < 0.2)
    parts = X[:1600], y[:1600], X[1600:], y[1600:]
    show(
        "A wide table",
        "mfeat as 649 columns, 20% hidden at random; 1,600 rows to fit, and log loss on 400.",
        HEADER,
        [side_by_side("mfeat", *parts, n_jobs=n_jobs, repeats=1) for n_jobs in (1, 2)],
    )


def scaling(data):
    warm_up()
    rows = []
    for name, classes in (("AdditiveClassifier", 2), ("AdditiveRegressor", 0)):
        for n in (10_000, 100_000, 1_000_000):
            X, y = generated(n, classes=classes)

            def fit(X=X, y=y, labels=classes > 0):
                return additive(X, y, labels)

            rows.append([name, f"{n:,}", timed(fit)[1], peak_memory(fit)])
    show(
        "Time and memory by the number of rows",
        "The generated table of 24 columns, on one thread. Memory is beyond the input.",
        ["estimator", "rows", "fit (s)", "peak (MB)"],
        rows,
    )


def partition(seed):
    X, y = generated(PARTITION_ROWS, seed=seed)
    return X.assign(y=y)


def cluster(data):
    import dask.dataframe as dd
    import pandas as pd
    from distributed import Client, LocalCluster

    new, truth = generated(200_000, seed=1000)
    whole = pd.concat(map(partition, range(5)), ignore_index=True)
    X, y = whole.drop(columns="y"), whole["y"]
    # A pass sends the model's tables, and gets back histograms of the same shapes.
    sent = len(pickle.dumps(additive(X, y, True)._predictor.lookup))

    def row(title, X, y, n):
        model, seconds = timed(lambda: gl.AdditiveClassifier().fit(X, y))
        auc = roc_auc_score(truth, model.decision_function(new))
        return [title, f"{n:,}", n * 25 * 8 / 1e6, seconds, f"{auc:.4f}"]

    rows = [row("in memory", X, y, len(X))]
    settings = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(host="127.0.0.1", memory_limit="650MB", **settings) as local, Client(local):
        for count in (5, 70):
            frame = dd.from_map(partition, range(count), meta=whole[:0])
            rows.append(row("Dask", frame.drop(columns="y"), frame["y"], count * PARTITION_ROWS))
    show(
        "Dask beside memory",
        f"""Two worker processes with a memory limit of 650 MB each. The workers generate their
        partitions of 100,000 rows anew for each of the four passes that read them, and that time
        is included. A pass of the fit sends {sent / 1e3:.0f} kB to each worker, and gets no
        more than that from each partition.""",
        ["where", "rows", "table (MB)", "fit (s)", "AUC"],
        rows,
    )


def run(data: Path) -> None:
    for part in (million, middle, wide, scaling, cluster):
        part(data)
