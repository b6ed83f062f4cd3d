"""Targets of pairs: drugs and proteins, users and films, and labels with very many levels."""

import resource
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd
import scipy.sparse
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.metrics import log_loss, r2_score, roc_auc_score

import graphlearn as gl
from benchmarks._common import cached, load, show
from graphlearn import kernels

SPLITS = 3


@dataclass
class Task:
    """Records in three parts: to train on, of known objects, and of new objects."""

    target: str
    graph: nx.Graph
    train: pd.DataFrame
    known: pd.DataFrame
    new: pd.DataFrame


def _task(table, target, leaves, column, objects, share, seed) -> Task:
    """The first two of the ``leaves`` are the pair. Some ``objects`` of a column are held out."""
    graph = nx.star_graph([target, *leaves])
    graph.add_nodes_from([(target, {"target": True}), *leaves.items()])
    gl.add_hyperedge(graph, [target, *list(leaves)[:2]])
    rng = np.random.default_rng(seed)
    new = table[column].isin(rng.choice(list(table[column].unique()), objects, replace=False))
    known = (rng.random(len(table)) < share) & ~new
    return Task(target, graph, table[~new & ~known], table[known], table[new])


def _davis(data: Path, seed: int) -> Task:
    table = load(data, "davis_affinity").merge(load(data, "davis_drugs"))
    table = table.merge(load(data, "davis_proteins"))
    leaves = {"smiles": {"kernel": kernels.Molecule()}, "sequence": {"kernel": kernels.Spectrum(3)}}
    return _task(table, "pKd", leaves, "protein", 43, 0.2, seed)


def _movielens(data: Path, seed: int) -> Task:
    table = load(data, "movielens_ratings").merge(load(data, "movielens_movies"))
    genres = {"kind": "set", "separator": "|"}
    leaves = {"user": {}, "movie": {}, "genres": genres, "year": {}, "title": {}}
    return _task(table, "rating", leaves, "movie", 900, 0.1, seed)


def _generated(n: int, seed: int = 0) -> Task:
    """Biases and 8 factors, with 20 ratings a user and a long tail of films."""
    rng, users, films = np.random.default_rng(seed), n // 20, n // 50
    liked = 1 / (np.arange(films) + films / 100)
    user, film = rng.integers(users, size=n), rng.choice(films, n, p=liked / liked.sum())
    tastes, traits = rng.normal(size=(users, 9))[user], rng.normal(size=(films, 9))[film]
    rating = 0.4 * tastes[:, 0] + 0.5 * traits[:, 0] + rng.normal(3, 0.5, n)
    rating += np.sum(tastes[:, 1:] * traits[:, 1:], axis=1) / 4
    table = pd.DataFrame({"user": _ids("u", user), "film": _ids("f", film), "rating": rating})
    return _task(table, "rating", {"user": {}, "film": {}}, "film", films // 50, 0.1, seed)


def _ids(prefix: str, codes: np.ndarray) -> list[str]:
    return [f"{prefix}{code}" for code in codes.tolist()]


def _rmse(task: Task, answers: list[np.ndarray]) -> list[float]:
    parts = zip((task.known, task.new), answers, strict=True)
    return [float(np.sqrt(np.mean((part[task.target] - answer) ** 2))) for part, answer in parts]


def _ours(task: Task, network: bool) -> list[float]:
    """Both RMSEs, the CPU seconds to fit and predict, and both coverages of 90% intervals."""
    start, parts, target = time.process_time(), (task.known, task.new), task.target
    if network:
        model, asked = gl.GaussianNetwork(task.graph, n_jobs=1).fit(task.train), [target]
    else:
        model, asked = gl.AdditiveRegressor(task.graph, n_jobs=1), []
        model.fit(task.train.drop(columns=target), task.train[target])
    records = [part.drop(columns=target) for part in parts]
    errors = _rmse(task, [model.predict(X, *asked) for X in records])
    seconds = time.process_time() - start
    bounds = [model.predict_interval(X, *asked).T for X in records]
    covered = [p[target].between(*ends).mean() for p, ends in zip(parts, bounds, strict=True)]
    return [*errors, seconds, *covered]


def _boosting_features(task: Task) -> list[pd.DataFrame]:
    """Ids as categories; and fingerprints and counts of letter pairs, or genres and the year."""
    table = pd.concat([task.train, task.known, task.new], ignore_index=True)
    if "smiles" in table:
        from rdkit import Chem
        from rdkit.Chem.rdFingerprintGenerator import GetMorganGenerator

        morgan = GetMorganGenerator(radius=2, fpSize=512).GetCountFingerprintAsNumPy
        (drug, smiles), (protein, sequences) = map(pd.factorize, [table.smiles, table.sequence])
        grams = CountVectorizer(analyzer="char", ngram_range=(2, 2)).fit_transform(sequences)
        prints = np.array([morgan(Chem.MolFromSmiles(each)) for each in smiles])
        shares = grams.toarray() / sequences.str.len().to_numpy()[:, None]
        features = pd.DataFrame(np.hstack([prints[drug], shares[protein]]))
    else:
        film, genres = pd.factorize(table.genres.fillna(""))
        features = pd.DataFrame(pd.Series(genres).str.get_dummies("|").to_numpy()[film])
        features = features.assign(year=table.year, **table[["user", "movie"]].astype("category"))
    ends = np.cumsum([0, len(task.train), len(task.known), len(task.new)])
    return [features.iloc[ends[part] : ends[part + 1]] for part in range(3)]


def _lightgbm(task: Task) -> list[float]:
    from lightgbm import LGBMRegressor

    start = time.process_time()
    train, *parts = _boosting_features(task)
    model = LGBMRegressor(n_estimators=300, n_jobs=1, verbose=-1)
    model.fit(train, task.train[task.target])
    return [*_rmse(task, list(map(model.predict, parts))), time.process_time() - start]


def _codes(task: Task) -> tuple[list[np.ndarray], list[pd.Index]]:
    """Each part's ``(2, n)`` objects, and each side's distinct ones."""
    table = pd.concat([task.train, task.known, task.new])
    codes, objects = zip(*(pd.factorize(table[c]) for c in list(task.graph)[1:3]), strict=True)
    return np.split(np.array(codes), np.cumsum([len(task.train), len(task.known)]), 1), objects


def _kronecker_ridge(task: Task) -> list[float]:
    """The declared kernels, each plus 0.1, by conjugate gradients; the best of three ridges."""
    (train, *parts), objects = _codes(task)
    declared = [task.graph.nodes[name]["kernel"] for name in list(task.graph)[1:3]]
    left, right = (k.fit(list(o))(list(o)) + 0.1 for k, o in zip(declared, objects, strict=True))
    y, errors = task.train[task.target].to_numpy(), []

    def scores(duals: np.ndarray) -> np.ndarray:
        shape = len(left), len(right)
        return left @ scipy.sparse.coo_array((duals, tuple(train)), shape).toarray() @ right

    for ridge in (0.1, 0.3, 1.0):
        system = scipy.sparse.linalg.LinearOperator(
            (len(y),) * 2, lambda duals, ridge=ridge: scores(duals)[*train] + ridge * duals
        )
        fitted = scores(scipy.sparse.linalg.cg(system, y - y.mean(), rtol=1e-4)[0]) + y.mean()
        errors.append(_rmse(task, [fitted[*part] for part in parts]))
    return np.min(errors, axis=0).tolist()


def _factorisation(task: Task) -> list[float]:
    """Alternating least squares with biases; the best rank and ridge on the test ratings."""
    (train, *parts), objects = _codes(task)
    y, errors = task.train[task.target].to_numpy(), []
    shape, y, mean = tuple(map(len, objects)), y - y.mean(), y.mean()
    held = scipy.sparse.csr_array((np.ones(len(y)), tuple(train)), shape)
    rated = scipy.sparse.csr_array((y, tuple(train)), shape)
    for rank, ridge in [(8, 1.5), (8, 3), (8, 6), (16, 6), (16, 12)]:
        rng = np.random.default_rng(0)
        sides = [rng.normal(0, 0.1, (count, rank + 1)) for count in shape]
        for side in [0, 1] * 15:
            mask, values = (held.T, rated.T) if side else (held, rated)
            biases, other = sides[1 - side][:, :1], sides[1 - side].copy()
            other[:, 0] = 1
            moments = mask @ (other[:, :, None] * other[:, None]).reshape(len(other), -1)
            moments = moments.reshape(-1, rank + 1, rank + 1) + ridge * np.eye(rank + 1)
            pulls = values @ other - mask @ (biases * other)
            sides[side] = np.linalg.solve(moments, pulls[:, :, None])[:, :, 0]
        pairs = ((sides[0][a], sides[1][b]) for a, b in parts)
        answers = [mean + u[:, 0] + v[:, 0] + np.sum(u[:, 1:] * v[:, 1:], 1) for u, v in pairs]
        errors.append(_rmse(task, answers))
    return np.min(errors, axis=0).tolist()


def _compare(name: str, tasks: list[Task], peer: Callable[[Task], list[float]]) -> None:
    def rows() -> Iterator[list[Any]]:
        # The first fit loads the compiled loops.
        _ours(_generated(5000), False)
        yield ["AdditiveRegressor", *np.mean([_ours(task, False) for task in tasks], axis=0)]
        yield ["GaussianNetwork", *np.mean([_ours(task, True) for task in tasks], axis=0)]
        yield ["LightGBM, 300 trees", *np.mean(list(map(_lightgbm, tasks)), axis=0), "", ""]
        best = cached(f"pairs-{name}", lambda: np.mean(list(map(peer, tasks)), axis=0).tolist())
        yield [peer.__name__.strip("_").replace("_", " ").capitalize(), *best, "", "", ""]

    show(
        name,
        f"""RMSE on held-out pairs of known objects and on new objects, CPU seconds to fit and
        predict on one thread, and the coverage of 90% intervals; means of {len(tasks)} splits.
        The last peer is tuned on the test records.""",
        ["method", "known", "new", "seconds", "covered, known", "covered, new"],
        rows(),
    )


def davis(data: Path) -> None:
    _compare("Davis", [_davis(data, seed) for seed in range(SPLITS)], _kronecker_ridge)


def movielens(data: Path) -> None:
    _compare("MovieLens", [_movielens(data, seed) for seed in range(SPLITS)], _factorisation)


def binders(data: Path) -> None:
    from lightgbm import LGBMClassifier

    task = _davis(data, 0)
    records = [part.drop(columns="pKd") for part in (task.train, task.known, task.new)]
    y, *truths = (part.pKd >= 7 for part in (task.train, task.known, task.new))

    def judged(model: Any, train: Any, *parts: Any) -> Iterator[float]:
        model.fit(train, y)
        for part, truth in zip(parts, truths, strict=True):
            chance = model.predict_proba(part)[:, 1]
            yield from (log_loss(truth, chance), roc_auc_score(truth, chance))

    boosting = LGBMClassifier(n_estimators=300, n_jobs=1, verbose=-1)
    show(
        "Davis, as a label",
        "Whether pKd is 7 or more, on the first split.",
        ["method", "log loss, known", "AUC, known", "log loss, new", "AUC, new"],
        [
            ["AdditiveClassifier", *judged(gl.AdditiveClassifier(task.graph), *records)],
            ["LightGBM, 300 trees", *judged(boosting, *_boosting_features(task))],
        ],
    )


def scale(data: Path) -> None:
    def rows() -> Iterator[list[Any]]:
        _ours(_generated(5000), False)
        tasks = {n: _generated(n) for n in (100_000, 1_000_000)}
        for name in ("AdditiveRegressor", "GaussianNetwork"):
            for n, task in tasks.items():
                known, _, seconds, covered, _ = _ours(task, name == "GaussianNetwork")
                peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
                yield [name, f"{n:,}", known, covered, seconds, peak]
        for n, task in tasks.items():
            best = cached(f"pairs-{n}", lambda task=task: _factorisation(task))[0]
            yield ["Tuned factorisation", f"{n:,}", best, "", "", ""]

    show(
        "Generated ratings",
        """Biases, 8 factors and noise of 0.5; a million ratings have 50,000 users and 20,000
        films. Memory is the peak of the whole process so far.""",
        ["method", "ratings", "RMSE", "covered", "CPU seconds", "GB"],
        rows(),
    )


def levels(data: Path) -> None:
    rng, count = np.random.default_rng(0), 50_000
    level = rng.permutation(np.repeat(np.arange(count), 4))
    asked, effect = rng.integers(count, size=20_000), rng.normal(size=count)
    y, truth = (effect[codes] + rng.normal(0, 0.2, len(codes)) for codes in (level, asked))
    network = gl.GaussianNetwork().fit({"level": _ids("l", level), "y": y})
    show(
        "Many levels",
        "R² of a number from a label with 50,000 levels of four rows each.",
        ["GaussianNetwork", "shrunk group means"],
        [
            [
                network.score({"level": _ids("l", asked), "y": truth}, "y"),
                r2_score(truth, np.bincount(level, y)[asked] / (4 + 0.2**2)),
            ]
        ],
    )


def ranking(data: Path) -> None:
    likes = load(data, "movielens_ratings").query("rating >= 4")[["user", "movie"]]
    hidden = np.random.default_rng(0).random(len(likes)) < 0.2
    had, wanted = (likes[rows].groupby("user").movie.agg(set) for rows in (~hidden, hidden))
    users = had.index.intersection(wanted.index)
    network = gl.GaussianNetwork().fit(likes[~hidden])
    lists = network.rank({"user": list(users)}, "movie", k=1000).objects

    def precision(lists: Any) -> float:
        fresh = (
            [f for f in films if f not in had[u]] for u, films in zip(users, lists, strict=True)
        )
        return np.mean([len(wanted[u] & {*f[:10]}) / 10 for u, f in zip(users, fresh, strict=True)])

    popular = list(likes[~hidden].movie.value_counts().index[:1000])
    show(
        "Films for a user",
        """Precision at 10 of `rank`, from MovieLens ratings of 4 or more as (user, film) records
        with a fifth hidden. A user's films in training are skipped.""",
        ["GaussianNetwork", "the most liked films"],
        [[precision(lists), precision([popular] * len(users))]],
    )


def run(data: Path) -> None:
    for part in (davis, movielens, binders, levels, ranking, scale):
        part(data)
