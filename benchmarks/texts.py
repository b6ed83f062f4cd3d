"""Texts and strings: the network and the additive model against the specialist."""

import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC, LinearSVC

import graphlearn as gl
from benchmarks._common import cached, load, peak_memory, show

SEEDS = range(3)
SIZES = (25_000, 50_000, 100_000)
TASKS = {"ag_news": "topic", "antimicrobial_peptides": "antimicrobial"}

# From training records and their labels to a function that predicts.
Fit = Callable[[pd.DataFrame, pd.Series], Callable[[pd.DataFrame], Any]]


def by_network(X: pd.DataFrame, y: pd.Series) -> Callable[[pd.DataFrame], Any]:
    network = gl.GaussianNetwork().fit(X.assign(label=y))
    # The first question fits the base learners.
    network.predict(X[:1], "label")
    return lambda new: network.predict(new, "label")


def by_additive(X: pd.DataFrame, y: pd.Series) -> Callable[[pd.DataFrame], Any]:
    return gl.AdditiveClassifier().fit(X, y).predict


MODELS: dict[str, Fit] = {"GaussianNetwork": by_network, "AdditiveClassifier": by_additive}


def _joined(X: pd.DataFrame) -> pd.Series:
    first, *others = X
    return X[first].str.cat([X[name] for name in others], sep=" ") if others else X[first]


def by_linear_svm(X: pd.DataFrame, y: pd.Series) -> Callable[[pd.DataFrame], Any]:
    """TF-IDF of words or, for strings without spaces, of grams of two to four letters."""
    grams = {} if " " in X.iloc[0, 0] else {"analyzer": "char", "ngram_range": (2, 4)}
    pipeline = make_pipeline(TfidfVectorizer(**grams), LinearSVC()).fit(_joined(X), y)
    return lambda new: pipeline.predict(_joined(new))


def by_svc(X: pd.DataFrame, y: pd.Series) -> Callable[[pd.DataFrame], Any]:
    """On the mean of the columns' default kernels, with C chosen in three folds."""
    kernel = gl.kernels.Text if " " in X.iloc[0, 0] else lambda: gl.kernels.Spectrum(k=(2, 4))
    kernels = {name: kernel().fit(X[name]) for name in X}

    def gram(new: pd.DataFrame) -> np.ndarray:
        return sum(kernels[name](new[name], X[name]) for name in X) / len(kernels)

    search = GridSearchCV(SVC(kernel="precomputed"), {"C": [1, 3, 10]}, cv=3).fit(gram(X), y)
    return lambda new: search.predict(gram(new))


def _accuracy(fit: Fit, data: Path, name: str, seed: int, *, coin: bool = False) -> float:
    X = load(data, name)
    y = X.pop(TASKS[name])
    if coin:
        X["coin"] = np.random.default_rng(seed).choice(["heads", "tails"], len(X))
    X, new, y, truth = train_test_split(X, y, random_state=seed)
    return float(np.mean(fit(X, y)(new) == truth))


def accuracy(data: Path, models: dict[str, Fit] = MODELS) -> None:
    def mean(fit: Fit, name: str, *, coin: bool = False) -> float:
        return float(np.mean([_accuracy(fit, data, name, seed, coin=coin) for seed in SEEDS]))

    def rows() -> Iterator[list[str]]:
        for name in TASKS:
            peers = cached(
                f"texts-{name}", lambda n=name: [mean(by_linear_svm, n), mean(by_svc, n)]
            )
            for model, fit in models.items():
                ours = [mean(fit, name), mean(fit, name, coin=True)]
                yield [name, model, *(f"{figure:.4f}" for figure in [*ours, *peers])]

    show(
        "Texts and strings",
        """Accuracy on a held-out quarter, as the mean of three splits. The linear SVM reads TF-IDF
        of the joined columns: words, or grams of two to four letters for the peptides. The SVC has
        the mean of our default kernels, with C chosen in three folds.""",
        ["data", "model", "ours", "with a coin-flip column", "linear SVM", "SVC"],
        rows(),
    )


def generated(n: int, seed: int) -> tuple[pd.DataFrame, pd.Series]:
    """Texts of 40 words out of 50,000, by Zipf's law, which each of four topics bends a little."""
    tilts = np.random.default_rng(0).normal(scale=0.3, size=(4, 50_000))
    shares = np.exp(tilts) / (10 + np.arange(tilts.shape[1]))
    rng, words = np.random.default_rng(seed), np.empty((n, 40), dtype=int)
    topics = rng.integers(len(shares), size=n)
    for topic, share in enumerate(shares):
        rows = topics == topic
        words[rows] = rng.choice(len(share), words[rows].shape, p=share / share.sum())
    texts = [" ".join(f"w{word}" for word in row) for row in words.tolist()]
    return pd.DataFrame({"text": texts}), pd.Series(np.array(list("abcd"))[topics])


def scale(data: Path, models: dict[str, Fit] = MODELS) -> None:
    new, truth = generated(5000, 2)

    def one(fit: Fit, n: int) -> list[float]:
        X, y = generated(n, 1)
        start = time.process_time()
        predict = fit(X, y)
        seconds = time.process_time() - start
        return [np.mean(predict(new) == truth), seconds, peak_memory(lambda: fit(X, y))]

    show(
        "Many texts",
        """Generated texts of 40 words on four topics. The time is that of the processor, from
        strings to a model that is ready to answer. Memory is the peak of Python's and NumPy's.""",
        ["texts", "model", "accuracy", "fit, s", "MB"],
        (
            [f"{n:,}", model, *one(fit, n)]
            for n in SIZES
            for model, fit in {**models, "linear SVM": by_linear_svm}.items()
        ),
    )


def network(data: Path) -> None:
    for part in (accuracy, scale):
        part(data, {"GaussianNetwork": by_network})


def additive(data: Path) -> None:
    for part in (accuracy, scale):
        part(data, {"AdditiveClassifier": by_additive})


def run(data: Path) -> None:
    for part in (accuracy, scale):
        part(data)
