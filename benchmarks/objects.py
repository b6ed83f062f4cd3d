"""Pretrained encoders and bags of child rows, each beside what a specialist would do."""

import resource
import tempfile
import time
import zipfile
from collections.abc import Callable, Iterator
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import lightgbm
import networkx as nx
import numpy as np
import pandas as pd
import polars as pl
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import accuracy_score, r2_score
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import graphlearn as gl
from benchmarks._common import load, show
from graphlearn import kernels

TEXTS = "sentence-transformers/all-MiniLM-L6-v2"
PROTEINS = "facebook/esm2_t6_8M_UR50D"
IMAGES = "facebook/dinov2-small"
SPLITS = 5


def _seconds(call: Callable[[], Any]) -> float:
    start = time.process_time()
    call()
    return time.process_time() - start


def _news(data: Path) -> tuple[np.ndarray, np.ndarray]:
    news = load(data, "ag_news").sample(2000, random_state=0)
    return (news.title + ". " + news.description).to_numpy(object), news.topic.to_numpy(object)


def _labelled(data: Path, folder: Path) -> Iterator[tuple[str, str, int, np.ndarray, np.ndarray]]:
    """Each task's name, encoder, number of labels, objects and truth."""
    yield "`ag_news`", TEXTS, 100, *_news(data)
    peptides = load(data, "antimicrobial_peptides").drop_duplicates("sequence")
    peptides = peptides.sample(1500, random_state=0)
    yield (
        "Peptides",
        PROTEINS,
        100,
        peptides.sequence.to_numpy(object),
        peptides.antimicrobial.to_numpy(),
    )
    with zipfile.ZipFile(data / "cifar10_600.zip") as archive:
        archive.extractall(folder)
    images = pd.read_csv(folder / "images.csv")
    paths = np.array([str(folder / name) for name in images.file], dtype=object)
    yield "`cifar10_600`", IMAGES, 300, paths, images.label.to_numpy(object)


def accuracies(kernel: Any, labels: int, objects: np.ndarray, y: np.ndarray, seed: int) -> list:
    """Of both estimators, and then of the two logistic regressions."""
    train, test = np.split(np.random.default_rng(seed).permutation(len(y)), [labels])
    X, new, vectors = {"x": objects[train]}, {"x": objects[test]}, kernel.transform(objects)
    network = gl.GaussianNetwork(kernels={"x": kernel}).fit(X | {"y": y[train]})
    additive = gl.AdditiveClassifier(_star(kernel)).fit(X, y[train])
    peers = [
        make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000)),
        GridSearchCV(
            LogisticRegression(max_iter=1000),
            {"C": [1, 10, 100, 1000]},
            cv=3,
            scoring="neg_log_loss",
        ),
    ]
    return [
        network.score(new | {"y": y[test]}, "y"),
        additive.score(new, y[test]),
        *(
            np.mean(peer.fit(vectors[train], y[train]).predict(vectors[test]) == y[test])
            for peer in peers
        ),
    ]


def _star(kernel: Any) -> nx.Graph:
    star = nx.Graph([("y", "x")])
    star.add_nodes_from([("y", {"target": True}), ("x", {"kernel": kernel})])
    return star


def few_labels(data: Path) -> None:
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        for name, model, labels, objects, y in _labelled(data, Path(folder)):
            kernel = kernels.Pretrained(model)
            scores = [accuracies(kernel, labels, objects, y, seed) for seed in range(SPLITS)]
            rows.append([name, f"`{model}`", labels, *np.mean(scores, axis=0)])
    show(
        "Few labels, through a pretrained encoder",
        f"""Accuracy on the rest of 2,000 texts, 1,500 distinct peptides and 600 images, as the mean
        of {SPLITS} splits. The peers are logistic regressions on the same vectors: standardised,
        and as they are with a cross-validated penalty.""",
        [
            "Data",
            "Encoder",
            "Labels",
            "GaussianNetwork",
            "AdditiveClassifier",
            "Standardised",
            "Tuned",
        ],
        rows,
    )


def encoding(data: Path) -> None:
    import torch
    from transformers import AutoModel, AutoTokenizer

    texts, topics = _news(data)
    tokenizer, model = AutoTokenizer.from_pretrained(TEXTS), AutoModel.from_pretrained(TEXTS)

    def alone() -> None:
        ordered = sorted(texts, key=len)
        for start in range(0, len(ordered), 32):
            batch = tokenizer(ordered[start : start + 32], padding=True, return_tensors="pt")
            with torch.inference_mode():
                (model(**batch).last_hidden_state * batch.attention_mask[..., None]).sum(dim=1)

    def fit(rows: slice, suffix: str) -> Any:
        # No vector is remembered for a text with a space at its end.
        X = {"text": texts[rows] + suffix, "topic": topics[rows]}
        return gl.GaussianNetwork(kernels={"text": kernels.Pretrained(TEXTS)}).fit(X)

    fit(slice(50), "  ").predict([{"text": "To load the model and the compiled loops"}], "topic")
    networks: list[Any] = []
    peer, ours = _seconds(alone), _seconds(lambda: networks.append(fit(slice(None), " ")))
    asked = ours + _seconds(lambda: networks[0].predict([{"text": "A late goal"}], "topic"))
    show(
        "The cost of a fit beside that of encoding",
        """Processor seconds for 2,000 texts of `ag_news`. The peer is `transformers` alone, in
        batches of 32 by length. A network fits its base learners at its first question.""",
        ["", "Seconds", "Times encoding alone"],
        [
            ["Encoding alone", peer, 1.0],
            ["`GaussianNetwork.fit`", ours, ours / peer],
            ["With the first `predict`", asked, asked / peer],
        ],
    )


def summaries(flights: pd.DataFrame) -> pd.DataFrame:
    """Each plane's count, five statistics of each number, and the shares of each label's levels."""
    groups, numbers = flights.groupby("tailnum"), list(flights.select_dtypes("number"))
    parts = [groups.size(), groups[numbers].agg(["mean", "std", "min", "max", "median"])]
    for label in ("carrier", "origin", "dest"):
        parts += [
            groups[label].nunique(),
            pd.crosstab(flights.tailnum, flights[label], normalize="index"),
        ]
    return pd.concat(parts, axis=1, ignore_index=True)


def planes(data: Path) -> None:
    files = [data / "nyc_planes.csv.gz", data / "nyc_flights.csv.gz"]
    table = gl.read_table(files, on="tailnum", nest={"flights": files[1]})
    wide = summaries(load(data, "nyc_flights")).loc[table["tailnum"].to_list()].to_numpy()
    rows = []
    for target in ("manufacturer", "seats", "year"):
        held, y = np.flatnonzero(table[target].is_not_null()), table[target].to_numpy()
        is_label, scores = target == "manufacturer", []
        for seed in range(3):
            train, test = np.split(np.random.default_rng(seed).permutation(held), [2000])
            X, new = table[train].select("flights"), table[test].select("flights")
            additive = gl.AdditiveClassifier() if is_label else gl.AdditiveRegressor()
            trees = lightgbm.LGBMClassifier if is_label else lightgbm.LGBMRegressor
            answers = [
                gl.GaussianNetwork()
                .fit(table[train].select("flights", target))
                .predict(new, target),
                additive.fit(X, y[train]).predict(new),
                trees(verbose=-1, n_jobs=1).fit(wide[train], y[train]).predict(wide[test]),
            ]
            scores.append([(accuracy_score if is_label else r2_score)(y[test], a) for a in answers])
        rows.append([f"{target}, {'accuracy' if is_label else 'R²'}", *np.mean(scores, axis=0)])
    show(
        "Planes from their flights",
        """Each plane of `nyc_planes` has only the bag of its rows in `nyc_flights`. Means of three
        splits, with 2,000 planes for training. LightGBM gets each plane's count of flights, five
        statistics of each number, and the shares and the count of each label's levels.""",
        ["Target", "GaussianNetwork", "Additive model", "Summaries and LightGBM"],
        rows,
    )


def _shop(folder: Path, orders: int) -> list[Path]:
    """Two files: customers with 20 orders each on average, whose prices follow their income."""
    rng, count = np.random.default_rng(0), orders // 20
    income, buyers = rng.normal(size=count), rng.integers(count, size=orders)
    pl.DataFrame({"id": np.arange(count), "income": income}).write_csv(folder / "customers.csv")
    columns = {
        "id": buyers,
        "item": np.char.add("item ", rng.integers(50, size=orders).astype(str)),
        "price": np.exp(income[buyers] + rng.normal(size=orders)).round(2),
        "day": np.datetime64("2024-01-01") + rng.integers(365, size=orders),
    }
    pl.DataFrame(columns).write_csv(folder / "orders.csv")
    return [folder / "customers.csv", folder / "orders.csv"]


def _measured(files: list[Path]) -> list[float]:
    """The seconds of each step, and the megabytes by which they raise the process's peak."""
    read, network = partial(gl.read_table, files, on="id", nest=files[1:]), gl.GaussianNetwork()
    network.fit([{"orders": [{"price": n}], "income": n % 7} for n in range(50)])
    network.predict([{"orders": []}], "income")
    before, reading, table = _peak(), _seconds(read), read().drop("id")
    fitting, memory = _seconds(partial(network.fit, table)), _peak() - before
    asking = [_seconds(partial(network.predict, rows, "income")) for rows in (table[:1], table)]
    return [reading, fitting, memory, *asking]


def _peak() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000


def child_rows(data: Path) -> None:
    rows = []
    for orders in (250_000, 500_000, 1_000_000):
        with tempfile.TemporaryDirectory() as folder, get_context("spawn").Pool(1) as fresh:
            rows.append([f"{orders:,}", *fresh.apply(_measured, [_shop(Path(folder), orders)])])
    show(
        "Many child rows",
        """Made-up customers with 20 orders each, of an item, a price and a day. Processor seconds
        to read and nest two CSV files and to fit `GaussianNetwork`, and the megabytes that both add
        to a fresh process. Then the seconds for a first prediction, which fits the base learners
        on 8,000 customers, and for predicting every customer's income.""",
        ["Child rows", "Read", "Fit", "Memory", "First prediction", "All predictions"],
        rows,
    )


def run(data: Path) -> None:
    for part in (few_labels, encoding, planes, child_rows):
        part(data)
