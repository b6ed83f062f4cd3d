"""MarginNetwork: the paper's experiment, speed and scaling; and ranking, by every network."""

import time
import warnings
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.impute import SimpleImputer
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import pairwise_distances
from sklearn.metrics.pairwise import nan_euclidean_distances
from sklearn.model_selection import GridSearchCV, StratifiedKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import graphlearn as gl
from benchmarks._common import RESULTS, cached, load, peak_memory, show, timed
from benchmarks._mutag import load_mutag
from benchmarks._views import (
    PROPERTIES,
    chance_rank,
    esol_graph,
    esol_split,
    halves,
    hide_cells,
    hide_views,
    mean_reciprocal_rank,
    rank_of_scores,
    rows_of,
    star_records,
    views_of,
)
from graphlearn import kernels

KEEP = np.round(np.arange(1, 11) / 10, 1)
NETWORKS = [gl.MarginNetwork, gl.PerceptronNetwork, gl.GaussianNetwork]


def _dummies(X: pd.DataFrame) -> np.ndarray:
    """Numbers as they are and labels as dummies, NaN where the cell is missing."""
    parts = (pd.get_dummies(X[[name]], dtype=float).mask(X[name].isna(), axis=0) for name in X)
    return pd.concat(parts, axis=1).to_numpy(float)


def paper(data: Path) -> None:
    def accuracy(name: str, method: str, keep: float) -> float:
        table, scores = load(data, name), []
        y, whole = table["class"].to_numpy(), table.drop(columns="class")
        linear = {column: kernels.Linear() for column in whole.select_dtypes("number")}
        models = {
            "linear kernels": gl.NetworkClassifier(gl.MarginNetwork(kernels=linear)),
            "inferred kernels": gl.NetworkClassifier(gl.MarginNetwork()),
            "mean + logistic": make_pipeline(
                StandardScaler(), SimpleImputer(), LogisticRegression()
            ),
            "boosting": HistGradientBoostingClassifier(),
        }
        for seed in range(5):
            X = hide_cells(whole, 1 - keep, np.random.default_rng(seed))
            X = X if "kernels" in method else _dummies(X)
            folds = StratifiedKFold(2, shuffle=True, random_state=seed)
            scores.append(cross_val_score(models[method], X, y, cv=folds, error_score="raise"))
        return float(np.mean(scores))

    def curve(name: str, method: str) -> list[float]:
        def compute() -> list[float]:
            return [accuracy(name, method, keep) for keep in KEEP]

        return compute() if "kernels" in method else cached(f"paper-{name}-{method}", compute)

    methods = ["linear kernels", "inferred kernels", "mean + logistic", "boosting"]
    figure, rows = Figure(figsize=(9, 3.6), layout="constrained"), []
    for axes, name in zip(
        figure.subplots(1, 2), ["breast_cancer_wisconsin", "credit_approval"], strict=True
    ):
        for method in methods:
            with warnings.catch_warnings(action="ignore"):
                values = curve(name, method)
            axes.plot(KEEP, values, "o-" if "kernels" in method else ".--", label=method)
            rows.append([name, method, values[0], values[4], values[9]])
        axes.set(title=name.replace("_", " "), xlabel="share of cells kept", ylabel="accuracy")
    axes.legend()
    RESULTS.mkdir(exist_ok=True)
    figure.savefig(RESULTS / "szedmak.png", dpi=110)
    show(
        "The experiment of Szedmak, Ni and Gunn",
        """A star around the label; cells are kept with the probability shown, on both sides; 2
        folds and 5 seeds. Boosting is HistGradientBoosting. The curves are saved as
        benchmarks/results/szedmak.png.""",
        ["data", "method", "0.1", "0.5", "1"],
        rows,
    )


def speed(data: Path) -> None:
    def fit(records: pd.DataFrame | dict, solver: str = "coordinate") -> gl.MarginNetwork:
        return gl.MarginNetwork(nx.star_graph(list(records)), solver=solver).fit(records)

    def compare(name: str, records: pd.DataFrame | dict) -> list:
        ours, quick = timed(lambda: fit(records), repeats=3)
        alone = min(solver_time(records) for _ in range(3))
        reference, slow = timed(lambda: fit(records, "cvxpy"))
        slow_alone = slow - (quick - alone)
        apart = abs(ours.objective_ - reference.objective_)
        return [name, alone, slow_alone, slow_alone / alone, slow / quick, apart]

    def solver_time(records: pd.DataFrame | dict) -> float:
        ticks = []
        with gl.progress(lambda task, *_: "dual" in task and ticks.append(time.perf_counter())):
            fit(records)
        return ticks[-1] - ticks[0]

    numbers = star_records(1000, 10, missing=0.2)
    fit(numbers[:50], "cvxpy")
    noise = np.random.default_rng(0).standard_normal((10, 1000, 5))
    vectors = {"label": numbers["label"]} | {
        name: numbers[[name]].to_numpy() + own
        for name, own in zip(numbers.columns[1:], noise, strict=True)
    }
    show(
        "Beside Clarabel",
        """Generated stars of 1,000 records and 10 edges, a fifth missing. Clarabel gets the dual
        with each Gram matrix in its smallest factored form. A whole fit also reads the records and
        fits the kernels, which takes the same time with either solver.""",
        [
            "leaves",
            "solver, s",
            "Clarabel, s",
            "ratio",
            "ratio of whole fits",
            "objectives differ by",
        ],
        [compare("numbers", numbers), compare("vectors", vectors)],
    )
    sizes = [star_records(n, 10, missing=0.2) for n in (10_000, 100_000)]
    times = [timed(lambda r=records: fit(r), repeats=3)[1] for records in sizes]
    memory = [peak_memory(lambda r=records: fit(r)) for records in sizes]
    show(
        "Growth",
        "The same star at two sizes.",
        ["", "10,000 records", "100,000 records", "ratio"],
        [["seconds", *times, times[1] / times[0]], ["MB", *memory, memory[1] / memory[0]]],
    )


def imbalance(data: Path) -> None:
    table = load(data, "adult")
    common = table[table["income"] == table["income"].mode()[0]]
    rare = table.drop(common.index).sample(len(common) // 9, random_state=0)
    table = pd.concat([common, rare]).sample(frac=1, random_state=0)
    train, test = table[: len(table) // 2], table[len(table) // 2 :]
    network = gl.MarginNetwork(nx.star_graph(table.columns[::-1])).fit(train)
    show(
        "A 90/10 label",
        "adult, with the rarer income thinned to a tenth; half the records train.",
        ["accuracy", "majority rate"],
        [
            [
                f"{network.score(test, 'income'):.4f}",
                f"{test['income'].value_counts(True).max():.4f}",
            ]
        ],
    )


def _graph_records(data: Path) -> dict:
    graphs, label = load_mutag(data / "MUTAG")
    atoms = [[a for _, a in graph.nodes(data="label")] for graph in graphs]
    kinds = sorted({atom for own in atoms for atom in own})
    formula = np.array([[own.count(kind) for kind in kinds] for own in atoms], dtype=float)
    return {"graph": np.fromiter(graphs, object), "formula": formula, "label": np.asarray(label)}


def retrieval(data: Path) -> None:
    """Nearest neighbour finds the closest training record, and ranks by likeness to its object."""

    def digits(seed: int) -> list[float]:
        rng = np.random.default_rng(seed)
        whole, label = views_of(data, "digits")
        train, test = halves(len(label), rng)
        seen, (first, *others) = hide_views(whole, 0.4, rng), whole
        network = gl.MarginNetwork().fit(rows_of(seen | {"label": label}, train))
        ranking = network.rank(
            rows_of(seen, test), first, candidates=whole[first][test], k=len(test)
        )
        rest, donors = (
            np.hstack([seen[name] for name in others]),
            train[~np.isnan(seen[first][train, 0])],
        )
        nearest = np.nan_to_num(
            nan_euclidean_distances(rest[test], rest[donors]), nan=np.inf
        ).argmin(axis=1)
        rival = rank_of_scores(
            -pairwise_distances(whole[first][donors[nearest]], whole[first][test])
        )
        return [mean_reciprocal_rank(ranking.indices), rival, chance_rank(len(test))]

    def by_neighbour(network, train, test, target, inputs) -> list[float]:
        ranking = network.rank(test, target[0], candidates=test[target[1]], k=len(inputs[1]))
        scaler = StandardScaler().fit(inputs[0])
        nearest = pairwise_distances(*map(scaler.transform, inputs[::-1])).argmin(axis=1)
        kernel = network.graph_.nodes[target[0]]["kernel"]
        rival = rank_of_scores(
            kernel(np.asarray(train[target[1]])[nearest], np.asarray(test[target[1]]))
        )
        return [mean_reciprocal_rank(ranking.indices), rival, chance_rank(len(nearest))]

    def esol(seed: int, target: tuple[str, str]) -> list[float]:
        train, test = esol_split(data, seed)
        inputs = [*PROPERTIES, "log_solubility"]
        network = gl.MarginNetwork(esol_graph()).fit(train)
        return by_neighbour(
            network, train, test[[*inputs, target[1]]], target, (train[inputs], test[inputs])
        )

    def graphs(seed: int) -> list[float]:
        records = _graph_records(data)
        train, test = (rows_of(records, rows) for rows in halves(188, np.random.default_rng(seed)))
        inputs = [np.column_stack([part["formula"], part["label"]]) for part in (train, test)]
        return by_neighbour(gl.MarginNetwork().fit(train), train, test, ("graph", "graph"), inputs)

    tasks = {
        "a digit's quadrant, from those left of the other three": digits,
        "an esol molecule, from its numbers": lambda seed: esol(seed, ("molecule", "smiles")),
        "an esol name, from its numbers": lambda seed: esol(seed, ("name", "name")),
        "a MUTAG graph, from its atom counts and label": graphs,
    }
    show(
        "Ranking unseen objects",
        """Mean reciprocal rank of the true object among those of all test records; three seeds.
        Nearest neighbour finds the closest training record and ranks by likeness to its object.""",
        ["missing object", "MarginNetwork", "nearest neighbour", "chance"],
        (
            [name, *np.mean([task(seed) for seed in range(3)], axis=0)]
            for name, task in tasks.items()
        ),
    )


def _first_places(data: Path, kernel: kernels.Kernel | None, seed: int) -> list[float]:
    """Those of each network, and then that of the kernel called directly."""
    table = load(data, "ag_news")[["title", "description"]].sample(2500, random_state=seed)
    train, test = table[:1500], table[1500:]
    declared = None if kernel is None else dict.fromkeys(table, kernel)
    best = [
        network(kernels=declared).fit(train).predict(test, "title", candidates=test["title"])
        for network in NETWORKS
    ]
    direct = (kernel or kernels.Text()).fit([*train["title"], *train["description"]])
    best.append(test["title"].to_numpy()[direct(test["description"], test["title"]).argmax(axis=1)])
    return [float(np.mean(found == test["title"])) for found in best]


def titles(data: Path) -> None:
    show(
        "A title from its description",
        """ag_news: how often the true title comes first among 1,000 unseen ones, after 1,500 pairs.
        The Text kernel is fitted to the training titles and descriptions.""",
        ["seed", *(network.__name__ for network in NETWORKS), "the Text kernel alone"],
        ([seed, *_first_places(data, None, seed)] for seed in range(3)),
    )


def encoded_titles(data: Path) -> None:
    """It needs the extra ``pretrained`` and a download, and so runs only when it is named."""
    encoder = kernels.Pretrained("sentence-transformers/all-MiniLM-L6-v2")
    show(
        "A title from its description, through an encoder",
        f"The first split of margin.titles, with {encoder.model} for both classes.",
        [*(network.__name__ for network in NETWORKS), "the encoder's cosine alone"],
        [_first_places(data, encoder, 0)],
    )


def molecules(data: Path) -> None:
    def ranks(numbers: list[str], seed: int) -> list[float]:
        train, test = (part[["smiles", *numbers]] for part in esol_split(data, seed))
        kernel, found = kernels.Molecule(), []
        for network in NETWORKS:
            fitted = network(kernels={"smiles": kernel}).fit(train)
            ranking = fitted.rank(test, "smiles", candidates=test["smiles"], k=len(test))
            found.append(mean_reciprocal_rank(ranking.indices))
        scaled = StandardScaler().fit(train[numbers]).transform
        ridge = GridSearchCV(KernelRidge(kernel="precomputed"), {"alpha": np.logspace(-3, 0, 4)})
        ridge.fit(kernel(train["smiles"]), scaled(train[numbers]))
        predicted = ridge.predict(kernel(test["smiles"], train["smiles"]))
        return [*found, rank_of_scores(-pairwise_distances(scaled(test[numbers]), predicted))]

    given = {"six properties": PROPERTIES, "and its solubility": [*PROPERTIES, "log_solubility"]}
    show(
        "A molecule from its properties",
        """esol: the mean reciprocal rank among 226 unseen molecules, after 902; three seeds. The
        peer predicts each candidate's standardised numbers by kernel ridge regression on the same
        kernel, with the ridge tuned, and takes the nearest.""",
        ["from", *(network.__name__ for network in NETWORKS), "kernel ridge"],
        (
            [name, *np.mean([ranks(numbers, seed) for seed in range(3)], axis=0)]
            for name, numbers in given.items()
        ),
    )


def mutag(data: Path) -> None:
    records, folds = _graph_records(data), StratifiedKFold(10, shuffle=True, random_state=0)
    X, y = pd.DataFrame({"graph": records["graph"]}), records["label"]
    gram = kernels.WeisfeilerLehman()(records["graph"])
    svc = max(
        cross_val_score(SVC(kernel="precomputed", C=C), gram, y, cv=folds).mean()
        for C in np.logspace(-2, 4, 7)
    )
    ours = [
        cross_val_score(gl.NetworkClassifier(network), X, y, cv=folds).mean()
        for network in (gl.MarginNetwork(), gl.GaussianNetwork())
    ]
    show(
        "A label from a graph",
        "MUTAG with the Weisfeiler-Lehman kernel, 10 folds. The SVC has the best of seven C.",
        ["MarginNetwork", "GaussianNetwork", "SVC"],
        [[*ours, svc]],
    )


def run(data: Path) -> None:
    for part in (paper, speed, imbalance, retrieval, titles, molecules, mutag):
        part(data)
