"""GaussianNetwork: missing views, molecules, filling tables, intervals and audit."""

import warnings
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestRegressor
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.impute import IterativeImputer, KNNImputer
from sklearn.metrics import roc_auc_score, root_mean_squared_error
from sklearn.model_selection import GroupShuffleSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import graphlearn as gl
from benchmarks._common import CLASSIFICATION, REGRESSION, cached, load, show, timed
from benchmarks._views import (
    PROPERTIES,
    esol_graph,
    esol_split,
    halves,
    hide_cells,
    hide_views,
    mean_reciprocal_rank,
    rows_of,
    views_of,
)

SEEDS = range(3)


def views(data: Path) -> None:
    def one(name: str, seed: int) -> list[float]:
        rng = np.random.default_rng(seed)
        whole, label = views_of(data, name)
        train, test = halves(len(label), rng)
        seen, first = hide_views(whole, 0.4, rng), next(iter(whole))
        network = gl.GaussianNetwork()
        _, seconds = timed(lambda: network.fit(rows_of(seen | {"label": label}, train)))
        accuracy = np.mean(network.predict(rows_of(seen, test), "label") == label[test])
        ranking = network.rank(
            rows_of(seen, test), first, candidates=whole[first][test], k=len(test)
        )
        swapped, records = rng.random(len(test)) < 0.1, rows_of(whole | {"label": label}, test)
        records[first][swapped] = whole[first][rng.choice(train, swapped.sum())]
        found = roc_auc_score(swapped, network.audit(records)[first])
        flat = np.hstack(list(seen.values()))
        peer = make_pipeline(StandardScaler(), KNNImputer(), SVC(C=10))
        rival = cached(
            f"views-{name}-{seed}",
            lambda: peer.fit(flat[train], label[train]).score(flat[test], label[test]),
        )
        return [accuracy, rival, mean_reciprocal_rank(ranking.indices), found, seconds]

    show(
        "Missing views",
        """Half the records train; each view is missing with probability 0.4 on both sides. The
        first view is ranked among those of all test records, with the label hidden. For the audit,
        that view is swapped in a tenth of the complete test records. Means of three seeds.""",
        ["data", "label accuracy", "KNNImputer + SVC", "reciprocal rank", "audit AUC", "fit, s"],
        ([name, *np.mean([one(name, s) for s in SEEDS], axis=0)] for name in ("digits", "mfeat")),
    )


def esol(data: Path) -> None:
    def one(seed: int) -> list[float]:
        train, test = esol_split(data, seed)
        network = gl.GaussianNetwork(esol_graph()).fit(train)
        profile = test[[*PROPERTIES, "log_solubility"]]
        ranking = network.rank(profile, "molecule", candidates=test["smiles"], k=len(test))
        predicted = network.predict(test[["smiles"]], "log_solubility")
        return [
            mean_reciprocal_rank(ranking.indices),
            root_mean_squared_error(test["log_solubility"], predicted),
        ]

    show(
        "Molecules, names and properties",
        "esol, 902 records to train and 226 to test, on the complete graph. Means of three seeds.",
        [
            "molecule from properties and solubility, reciprocal rank",
            "solubility from molecule, RMSE",
        ],
        [np.mean([one(seed) for seed in SEEDS], axis=0)],
    )


def tox21(data: Path) -> None:
    table = load(data, "tox21")
    assays = list(table.columns[2:])
    graph = nx.complete_graph(["smiles", *assays])
    graph.add_node("smiles", kernel=gl.kernels.Molecule(unreadable="missing"))

    def one(seed: int) -> float:
        train = table.sample(frac=0.8, random_state=seed)
        test, network = table.drop(train.index), gl.GaussianNetwork(graph).fit(train)
        tested = (test.dropna(subset=assay) for assay in assays)
        return np.mean(
            [
                roc_auc_score(rows[assay], network.predict_proba(rows[["smiles"]], assay)[:, 1])
                for assay, rows in zip(assays, tested, strict=True)
            ]
        )

    show(
        "Twelve partly missing labels",
        "tox21, 80% to train; every assay from the molecule alone. Mean of three seeds.",
        ["mean AUC"],
        [[np.mean([one(seed) for seed in SEEDS])]],
    )


def _is_label(column: pd.Series) -> bool:
    return not pd.api.types.is_numeric_dtype(column) or column.nunique() <= 2


def fill_error(truth: pd.DataFrame, holed: pd.DataFrame, filled: pd.DataFrame) -> float:
    """The mean over columns of the error rate, or of the RMSE in standard deviations."""
    errors = []
    for name, column in truth.items():
        if (hidden := holed[name].isna() & column.notna()).any():
            if _is_label(column):
                errors.append(np.mean(filled[name][hidden] != column[hidden]))
            else:
                errors.append(np.sqrt(np.mean((filled[name] - column)[hidden] ** 2)) / column.std())
    return float(np.mean(errors))


def fill_by(imputer: object, holed: pd.DataFrame, *, one_hot: bool) -> pd.DataFrame:
    """A scikit-learn imputer on standardised numbers, and labels as dummies or as codes."""
    blocks, levels = {}, {}
    for name, column in holed.items():
        if _is_label(column):
            codes, levels[name] = pd.factorize(column, sort=True)
            coded = np.eye(len(levels[name]))[codes] if one_hot else codes[:, None]
            blocks[name] = np.where(codes[:, None] < 0, np.nan, coded)
        else:
            blocks[name] = ((column - column.mean()) / (column.std() or 1)).to_numpy()[:, None]
    flat = imputer.fit_transform(np.hstack(list(blocks.values())))
    parts = np.split(flat, np.cumsum([block.shape[1] for block in blocks.values()]), axis=1)
    filled = {}
    for (name, column), part in zip(holed.items(), parts, strict=False):
        if name in levels:
            codes = part.argmax(axis=1) if one_hot else part[:, 0].round().astype(int)
            filled[name] = levels[name][codes.clip(0, len(levels[name]) - 1)]
        else:
            filled[name] = part[:, 0] * column.std() + column.mean()
    return pd.DataFrame(filled, index=holed.index)


def peer_fills(truth: pd.DataFrame, holed: pd.DataFrame) -> list[list[float]]:
    forest = RandomForestRegressor(50, max_features=0.33, min_samples_leaf=2, random_state=0)
    peers = [
        (KNNImputer(), True),
        (IterativeImputer(max_iter=5, random_state=0), False),
        (IterativeImputer(forest, max_iter=4, random_state=0), False),
    ]
    fills = [timed(lambda p=p, o=o: fill_by(p, holed, one_hot=o)) for p, o in peers]
    return [[fill_error(truth, holed, filled), seconds] for filled, seconds in fills]


def filling(data: Path) -> None:
    def one(name: str, seed: int) -> list[float]:
        truth = load(data, name).drop(
            columns=["PassengerId", "Name", "Ticket", "Cabin"], errors="ignore"
        )
        truth = truth.sample(min(len(truth), 3000), random_state=seed)
        holed = hide_cells(truth, 0.2, np.random.default_rng(seed))
        with warnings.catch_warnings(action="ignore"):
            filled, seconds = timed(lambda: gl.NetworkImputer().fit_transform(holed))
            peers = cached(f"fill-{name}-{seed}", lambda: peer_fills(truth, holed))
        return [fill_error(truth, holed, filled), *(p[0] for p in peers), seconds, peers[2][1]]

    names = [*CLASSIFICATION, *REGRESSION]
    rows = np.array([np.mean([one(name, seed) for seed in SEEDS], axis=0) for name in names])
    gains = [f"{1 - np.mean(rows[:, 0] / rows[:, peer]):.1%}" for peer in (1, 2, 3)]
    show(
        "Filling tables",
        """20% of the cells are hidden, in at most 3,000 rows. The error is the mean over columns of
        the error rate of a label, or of a number's RMSE in standard deviations. The forests are
        IterativeImputer with 50 trees and 4 rounds. Means of three seeds.""",
        ["table", "ours", "KNNImputer", "IterativeImputer", "forests", "ours, s", "forests, s"],
        [
            *([n, *row] for n, row in zip(names, rows, strict=True)),
            ["ours lower by", "", *gains, "", ""],
        ],
    )


def intervals(data: Path) -> None:
    def one(name: str, target: str, network: type, seed: int) -> list[float]:
        rng = np.random.default_rng(seed)
        if name == "esol":
            table, graph = load(data, name), esol_graph()
            groups = [["smiles"], ["name"], PROPERTIES]
        else:
            table, graph = load(data, name).dropna(subset=target), None
            groups = [[column] for column in table if column != target]
        train, test = (table.iloc[rows] for rows in halves(len(table), rng))
        fitted = network(graph).fit(train)
        covered = []
        for kept in (groups, groups[::2], groups[:1], groups[-1:], []):
            low, high = fitted.predict_interval(test[sum(kept, [])], target).T  # noqa: RUF017
            covered.append(np.mean((low <= test[target]) & (test[target] <= high)))
        return covered

    tasks = [("auto_mpg", "mpg"), ("pima_diabetes", "glucose"), ("esol", "log_solubility")]
    show(
        "Coverage of 90% intervals",
        "Half the records train. Test records hold only the classes named. Means of three seeds.",
        ["target", "network", "all", "every other", "the first", "the last", "none"],
        (
            [
                target,
                network.__name__,
                *np.mean([one(name, target, network, s) for s in SEEDS], axis=0),
            ]
            for name, target in tasks
            for network in (gl.GaussianNetwork, gl.MarginNetwork)
        ),
    )


def catalogue(data: Path) -> None:
    table, rows = load(data, "tate_artworks").drop(columns="id"), []
    for split, groups in [("at random", table.index), ("by artist", table["artist"])]:
        parts = next(GroupShuffleSplit(test_size=0.2, random_state=0).split(table, groups=groups))
        train, test = (table.iloc[part] for part in parts)
        network = gl.GaussianNetwork().fit(train)
        for target in ("medium", "artist"):
            confidence = network.confidence(test, target)
            right, sure = network.predict(test, target) == test[target], confidence >= 0.8
            top = network.predict_proba(test, target).max(axis=1)
            share = right[sure].mean() if sure.any() else "none"
            rows.append(
                [
                    split,
                    target,
                    right.mean(),
                    np.nanmean(confidence),
                    top.mean(),
                    sure.mean(),
                    share,
                ]
            )
    show(
        "Confidence in a catalogue",
        "tate_artworks; a fifth of the works, or of the artists, is held out. Sure is 0.8 or more.",
        [
            "held out",
            "target",
            "accuracy",
            "mean confidence",
            "mean top probability",
            "sure",
            "right when sure",
        ],
        rows,
    )


def run(data: Path) -> None:
    for part in (views, esol, tox21, filling, intervals, catalogue):
        part(data)
