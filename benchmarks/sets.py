"""Sets that are built: tags from a record's other classes, and the rest of a partly known set."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd
import scipy.sparse
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.preprocessing import MultiLabelBinarizer, StandardScaler

import graphlearn as gl
from benchmarks._common import load, show, timed

NETWORKS = (gl.GaussianNetwork, gl.MarginNetwork, gl.PerceptronNetwork)
SEEDS = range(3)
HEADER = ["model", "micro-F1", "mean F1", "exact", "member gap", "confidence gap", "seconds"]
GAPS = """A gap is the largest distance between the mean probability and the observed rate, over
    bins of width 0.2 that hold 100 answers or more, with the splits pooled."""


def gap(probabilities: Any, outcomes: Any) -> float:
    probabilities, outcomes = (np.concatenate(p, axis=None) for p in (probabilities, outcomes))
    bins = np.minimum(probabilities // 0.2, 4)
    full = [bins == each for each in range(5) if np.sum(bins == each) >= 100]
    return max(abs(probabilities[rows].mean() - outcomes[rows].mean()) for rows in full)


def split(records: pd.DataFrame, seed: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    order = np.random.default_rng(seed).permutation(len(records))
    return records.iloc[order[len(order) // 4 :]], records.iloc[order[: len(order) // 4]]


def f1s(truth: Any, predicted: Any) -> list[float]:
    means = [f1_score(truth, predicted, average=a, zero_division=1) for a in ("micro", "samples")]
    return [*means, (truth == predicted).all(axis=1).mean()]


def tagging(
    records: pd.DataFrame, graph: nx.Graph, name: str, flat: Any, seeds: range = SEEDS
) -> Iterator[list[Any]]:
    """A row for each network, and for the peers. ``flat`` gives the peer's two design matrices."""
    coder = MultiLabelBinarizer().fit(records[name])
    splits = [split(records, seed) for seed in seeds]
    truths = [coder.transform(test[name]) for _, test in splits]

    def answers(kind: Any, train: Any, test: Any) -> tuple[Any, ...]:
        network = kind(graph).fit(train)
        predicted, seconds = timed(lambda: coder.transform(network.predict(test, name)))
        proba = pd.DataFrame(network.predict_proba(test, name), columns=network.levels_[name])
        proba = proba.reindex(columns=coder.classes_, fill_value=0.0).to_numpy()
        return predicted, proba, network.confidence(test, name), seconds

    for kind in NETWORKS:
        sets, proba, confidence, seconds = zip(*(answers(kind, *s) for s in splits), strict=True)
        right = [(p == t).all(axis=1) for p, t in zip(sets, truths, strict=True)]
        scores = np.mean(list(map(f1s, truths, sets)), axis=0)
        yield [kind.__name__, *scores, gap(proba, truths), gap(confidence, right), np.mean(seconds)]

    listed = graph.copy()
    del listed.nodes[name]["kind"]
    chosen = [gl.GaussianNetwork(listed).fit(train).predict(test, name) for train, test in splits]
    scores = np.mean(list(map(f1s, truths, map(coder.transform, chosen))), axis=0)
    yield ["GaussianNetwork with no kind: a training set", *scores, "", "", ""]

    def peer(train: Any, test: Any) -> list[float]:
        (seen, new), tried = flat(train, test), []
        for C in (0.01, 0.1, 1, 10):
            model = OneVsRestClassifier(LogisticRegression(C=C, solver="liblinear"))
            proba = model.fit(seen, coder.transform(train[name])).predict_proba(new)
            truth = coder.transform(test[name])
            tried += [f1s(truth, proba > threshold) for threshold in np.arange(0.15, 0.55, 0.05)]
        return max(tried)

    yield ["logistic regression", *np.mean([peer(*s) for s in splits], axis=0), "", "", ""]


def films(data: Path) -> tuple[pd.DataFrame, nx.Graph]:
    raters = load(data, "movielens_ratings").groupby("movie")["user"].agg(set).rename("raters")
    records = load(data, "movielens_movies").join(raters, on="movie", how="inner")
    records = records[records["raters"].map(len) >= 5].dropna()
    graph = nx.star_graph(["genres", "raters", "title", "year"])
    graph.add_node("genres", kind="set")
    return records.assign(genres=[set(cell.split("|")) for cell in records["genres"]]), graph


def genres(data: Path) -> None:
    def flat(train: pd.DataFrame, test: pd.DataFrame) -> list[Any]:
        raters = TfidfVectorizer(analyzer=sorted).fit(train["raters"])
        titles = TfidfVectorizer().fit(train["title"])
        years = StandardScaler().fit(train[["year"]])
        parts = [
            (
                raters.transform(f["raters"]),
                titles.transform(f["title"]),
                years.transform(f[["year"]]),
            )
            for f in (train, test)
        ]
        return [scipy.sparse.hstack(blocks, format="csr") for blocks in parts]

    show(
        "The genres of films",
        f"""MovieLens films with five ratings or more: the genres, from the set of raters, the title
        and the year. A quarter is held out; means of three splits. The peer is one against the
        rest on TF-IDF, with the C and the threshold that do best on the test films. {GAPS}""",
        HEADER,
        tagging(*films(data), "genres", flat),
    )


def songs(data: Path) -> tuple[pd.DataFrame, nx.Graph]:
    table = load(data, "emotions")
    flags = table.filter(like="label_")
    sound = table.drop(columns=flags.columns)
    graph = nx.Graph([("moods", "sound")])
    graph.add_node("moods", kind="set")
    graph.add_node("sound", columns=list(sound.columns))
    return sound.assign(moods=[set(flags.columns[row]) for row in flags.to_numpy(bool)]), graph


def emotions(data: Path) -> None:
    def flat(*parts: pd.DataFrame) -> list[Any]:
        sounds = [part.drop(columns="moods") for part in parts]
        return list(map(StandardScaler().fit(sounds[0]).transform, sounds))

    show(
        "The moods of songs",
        f"""The six labels of emotions as one set, from the 72 measurements as one vector. A quarter
        is held out; means of twenty splits. The peer is as for the genres. {GAPS}""",
        HEADER,
        tagging(*songs(data), "moods", flat, range(20)),
    )


def liked(data: Path, seed: int) -> tuple[Any, Any, Any]:
    """The films, and which of them each user is known to like, and likes unknown to the model."""
    ratings = load(data, "movielens_ratings").query("rating >= 4")
    table = pd.crosstab(ratings["user"], ratings["movie"])
    table = table.loc[:, table.sum() >= 10]
    rng = np.random.default_rng(seed)
    whole = rng.permutation(table.to_numpy(bool))
    hidden = whole & (rng.random(whole.shape) < 0.2)
    return table.columns.to_numpy(), whole & ~hidden, hidden


def dealt(known: Any, hidden: Any, new: bool) -> tuple[Any, Any, Any]:
    """The sets that train, and the known and hidden likes of the users who are asked about."""
    asked = np.arange(len(known)) % 4 == 0
    return (
        ((known | hidden)[~asked], known[asked], hidden[asked]) if new else (known, known, hidden)
    )


def precision_at_10(scores: Any, known: Any, hidden: Any) -> float:
    best = np.argsort(np.where(known, np.inf, -scores), axis=1, kind="stable")[:, :10]
    return np.take_along_axis(hidden, best, axis=1)[hidden.any(axis=1)].mean()


def likes(data: Path) -> None:
    graph = nx.Graph()
    graph.add_node("likes", kind="set")
    splits = [liked(data, seed) for seed in SEEDS]

    def completed(title: str, new: bool) -> list[Any]:
        def one(names: Any, known: Any, hidden: Any) -> tuple[Any, ...]:
            train, known, hidden = dealt(known, hidden, new)
            taught, users = ({"likes": [set(names[r]) for r in rows]} for rows in (train, known))
            network = gl.GaussianNetwork(graph).fit(taught)
            proba, seconds = timed(lambda: network.predict_proba(users, "likes", partial=True))
            proba = pd.DataFrame(proba, columns=network.levels_["likes"])
            proba = proba.reindex(columns=names, fill_value=0.0).to_numpy()
            return precision_at_10(proba, known, hidden), proba[~known], hidden[~known], seconds

        precision, proba, truth, seconds = zip(*(one(*s) for s in splits), strict=True)
        return [title, np.mean(precision), gap(proba, truth), np.mean(seconds)]

    def ease(train: Any, known: Any, hidden: Any, ridge: float) -> float:
        inverse = np.linalg.inv(1.0 * train.T @ train + ridge * np.eye(train.shape[1]))
        return precision_at_10(-(known @ inverse) / inverse.diagonal(), known, hidden)

    def rows() -> Iterator[list[Any]]:
        for users, new in (("training users", False), ("new users", True)):
            yield completed(f"GaussianNetwork, {users}", new)
            parts = [dealt(known, hidden, new) for _, known, hidden in splits]
            best = max(np.mean([ease(*p, ridge) for p in parts]) for ridge in (50, 100, 200, 400))
            yield [f"EASE, {users}", best, "", ""]
            popular = [precision_at_10(train.sum(axis=0), *asked) for train, *asked in parts]
            yield [f"the most liked, {users}", np.mean(popular), "", ""]

    show(
        "Completing the films that a user likes",
        f"""MovieLens ratings of 4 or more, for films with ten such. A fifth of the likes are
        hidden. For training users, the rest both train the model and are completed. New users are
        a quarter, whose sets are completed after training on the whole sets of the others.
        Precision is among users with a hidden like; means of three splits. EASE has the ridge that
        does best on the hidden likes. {GAPS}""",
        ["model", "precision at 10", "member gap", "seconds"],
        rows(),
    )


def run(data: Path) -> None:
    for part in (genres, emotions, likes):
        part(data)
