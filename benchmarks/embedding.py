"""Networks: records in one space, and gaps inside vectors."""

from pathlib import Path

import numpy as np
from sklearn.datasets import load_digits
from sklearn.decomposition import PCA
from sklearn.impute import KNNImputer, SimpleImputer
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import graphlearn as gl
from benchmarks._common import load, show
from benchmarks._views import halves, hide_views, rows_of, views_of

SEEDS = range(3)
DIMENSIONS = 16
NETWORKS = [gl.GaussianNetwork, gl.MarginNetwork, gl.PerceptronNetwork]


def _split(data: Path, name: str, seed: int) -> tuple:
    """Views with some missing, the label, and the training and test rows."""
    if name == "breast_tcga":
        table = load(data, name)
        views = {v: table.filter(regex=f"^{v}_").to_numpy() for v in ("mrna", "mirna", "protein")}
        train = (table["part"] == "train").to_numpy()
        return views, table["subtype"].to_numpy(str), train, ~train
    rng, (views, label) = np.random.default_rng(seed), views_of(data, name)
    return hide_views(views, 0.4, rng), label, *halves(len(label), rng)


def neighbours(data: Path) -> None:
    def one(name: str, seed: int) -> list[float]:
        views, label, train, test = _split(data, name, seed)
        spaces = [
            make().fit(rows_of(views, train)).embed(views, dimensions=DIMENSIONS)
            for make in NETWORKS
        ]
        flat = np.hstack(list(views.values()))
        for scaler in ("passthrough", StandardScaler()):
            peer = make_pipeline(scaler, KNNImputer(), PCA(DIMENSIONS, random_state=0))
            spaces.append(peer.fit(flat[train]).transform(flat))
        return [
            KNeighborsClassifier().fit(points[train], label[train]).score(points[test], label[test])
            for points in spaces
        ]

    show(
        "Nearest neighbours in an embedding",
        f"""Accuracy of five nearest neighbours in {DIMENSIONS} dimensions, fitted without labels.
        Of digits and mfeat, half the records train and each view is missing with probability 0.4;
        means of three seeds. The test part of breast_tcga has 70 tumours, all without proteins.""",
        ["data", "Gaussian", "margin", "perceptron", "KNNImputer + PCA", "the same, standardised"],
        (
            [name, *np.mean([one(name, seed) for seed in seeds], axis=0)]
            for name, seeds in {"digits": SEEDS, "mfeat": SEEDS, "breast_tcga": [0]}.items()
        ),
    )


def _factors(n: int, width: int, factors: int, noise: float) -> dict:
    rng = np.random.default_rng(0)
    signal = rng.standard_normal((n, factors)) @ rng.standard_normal((factors, width))
    return {"vector": signal / np.sqrt(factors) + noise * rng.standard_normal((n, width))}


def coordinates(data: Path) -> None:
    def one(records: dict) -> list[float]:
        (name, truth), *_ = records.items()
        hidden = np.random.default_rng(1).random(truth.shape) < 0.2
        holed = np.where(hidden, np.nan, truth)
        X = records | {name: holed}
        fills = [gl.GaussianNetwork().fit(X).impute(X)[name]]
        fills += [peer.fit_transform(holed) for peer in (KNNImputer(), SimpleImputer())]
        return [np.sqrt(np.mean((fill - truth)[hidden] ** 2)) for fill in fills]

    quadrants, tumours = views_of(data, "digits")[0], _split(data, "breast_tcga", 0)[0]
    cases = {
        "1 factor, noise 0.5, 80 × 2,000": _factors(80, 2000, 1, 0.5),
        "50 factors, noise 0.3, 500 × 200": _factors(500, 200, 50, 0.3),
        "digits, 64 pixels": {"pixels": load_digits().data},
        "a quadrant of digits, alone": {"top left": quadrants["top left"]},
        "the same, with the other three": quadrants,
        "breast_tcga mRNA, alone": {"mrna": tumours["mrna"]},
        "the same, with the other views": tumours,
    }
    show(
        "Gaps inside a vector",
        """RMSE of `impute` on the training table, with a fifth of one vector's cells hidden. The
        peers see only that vector.""",
        ["data", "GaussianNetwork", "KNNImputer", "column means"],
        ([name, *one(records)] for name, records in cases.items()),
    )


def run(data: Path) -> None:
    neighbours(data)
    coordinates(data)
