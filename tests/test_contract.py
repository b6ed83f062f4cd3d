"""The one contract that every estimator keeps, on every container."""

import copy
import os
import pickle
import subprocess
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor

import networkx as nx
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.base import clone, is_classifier

import graphlearn as gl
from graphlearn import kernels
from graphlearn.records import as_table, object_array
from graphlearn.relations import without_blanks

NETWORKS = [gl.MarginNetwork, gl.PerceptronNetwork, gl.GaussianNetwork]
TABLES = [
    gl.AdditiveClassifier,
    gl.AdditiveRegressor,
    gl.AdditiveSurvival,
    gl.AdditiveSVC,
    gl.AdditiveLSSVC,
]
ADAPTERS = [gl.NetworkClassifier, gl.NetworkRegressor, gl.NetworkImputer]


def dicts(columns):
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def array(columns):
    return np.column_stack([object_array(cells) for cells in columns.values()])


CONTAINERS = {
    "pandas": pd.DataFrame,
    "nullable": lambda columns: pd.DataFrame(columns).convert_dtypes(),
    "polars": pl.DataFrame,
    "arrow": pa.table,
    "dict": copy.deepcopy,
    "dicts": dicts,
    "array": array,
}


def columns(seed, n=80):
    rng = np.random.default_rng(seed)
    size = rng.standard_normal(n)
    whole = {
        "size": size,
        "mass": np.exp(size + rng.standard_normal(n) / 3),
        "tone": np.where(
            size + rng.standard_normal(n) > 0, "dark", rng.choice(["pale", "grey"], n)
        ),
    }
    holed = {k: [c if rng.random() > 0.15 else None for c in v.tolist()] for k, v in whole.items()}
    return holed, size + rng.standard_normal(n) / 2


def build(make, container="dict"):
    names = [0, 1, 2] if container == "array" else ["size", "mass", "tone"]
    graph = nx.complete_graph(names) if make not in TABLES else nx.star_graph(["y", *names])
    graph.add_node(names[0], kernel=kernels.Numeric())
    if make in TABLES:
        graph.add_node("y", target=True)
    return make(gl.GaussianNetwork(graph) if make in ADAPTERS else graph), graph


def target(model, y):
    if isinstance(model, gl.AdditiveSurvival):
        return {"time": np.exp(-y), "event": np.arange(len(y)) % 4 < 3}
    return y > 0 if is_classifier(model) else y


def stated(model, X):
    """What a model of one target says of it, with its uncertainty."""
    if isinstance(model, gl.AdditiveSurvival):
        return np.column_stack([model.predict(X), model.predict_survival(X, [0.4, 1])])
    return model.predict_proba(X) if is_classifier(model) else model.predict_interval(X)


def fit(model, seed=0, container="dict"):
    holed, y = columns(seed)
    X = CONTAINERS[container](holed)
    return model.fit(X) if type(model) in NETWORKS else model.fit(X, target(model, y))


def answer(model, X):
    """Everything numeric that a model says of each row."""
    size, _, tone = as_table(X).names
    if isinstance(model, gl.NetworkImputer):
        return as_table(model.transform(X))[size].values[:, None]
    if type(model) in NETWORKS:
        parts = [
            model.predict_proba(X, tone),
            model.predict_interval(X, size),
            *model.audit(X).values(),
            *model.contributions(X, tone).values(),
            model.embed(X, dimensions=3),
        ]
    else:
        parts = [stated(model, X)]
        parts += [model.contributions(X)] if type(model) in TABLES else []
    return np.column_stack(parts)


NEW = columns(9, 12)[0]


@pytest.fixture(scope="module", params=NETWORKS + TABLES + ADAPTERS, ids=lambda make: make.__name__)
def make(request):
    return request.param


@pytest.fixture(scope="module")
def expected(make):
    return answer(fit(build(make)[0]), NEW)


@pytest.mark.parametrize("container", CONTAINERS)
def test_every_container_gives_the_same_answers_and_nothing_is_changed(make, expected, container):
    (model, graph), (holed, y) = build(make, container), columns(0)
    X, new = CONTAINERS[container](holed), CONTAINERS[container](NEW)
    before = pickle.dumps(nx.to_dict_of_dicts(graph) | {"": dict(graph.nodes)}), repr([X, new])
    model.fit(X) if make in NETWORKS else model.fit(X, target(model, y))
    np.testing.assert_allclose(answer(model, new), expected, rtol=1e-6, atol=1e-8)
    assert (
        pickle.dumps(nx.to_dict_of_dicts(graph) | {"": dict(graph.nodes)}),
        repr([X, new]),
    ) == before


def test_a_row_gets_one_answer_whatever_its_batch_and_whatever_was_asked_before(make, expected):
    model = fit(build(make)[0])
    for row in (11, 0, 5):
        alone = {name: cells[row : row + 1] for name, cells in NEW.items()}
        np.testing.assert_allclose(answer(model, alone)[0], expected[row], rtol=1e-7, atol=1e-9)
    np.testing.assert_array_equal(answer(model, NEW), expected)


def test_refitting_forgets(make, expected):
    model = fit(build(make)[0], seed=1)
    assert not np.allclose(answer(model, NEW), expected, equal_nan=True)
    np.testing.assert_array_equal(answer(fit(model), NEW), expected)


def test_the_number_of_threads_changes_nothing(make, monkeypatch):
    # More records than a sample keeps, and than a block holds, in fitting and in answering.
    monkeypatch.setattr("graphlearn.networks.encoding._prepare.SAMPLE_ROWS", 600)
    X, y = columns(0, 9000)
    pools = []
    monkeypatch.setattr(
        "graphlearn.core._threads.ThreadPoolExecutor",
        lambda workers, **how: pools.append(workers) or ThreadPoolExecutor(workers, **how),
    )

    def run(n_jobs):
        model = build(make)[0].set_params(n_jobs=n_jobs)
        model.fit(X) if make in NETWORKS else model.fit(X, target(model, y))
        return answer(model, X)

    np.testing.assert_array_equal(run(1), run(3))
    assert set(pools) == {3}


def test_copies_are_whole(make, expected, tmp_path):
    model = fit(build(make)[0])
    gl.save(model, tmp_path / "model.zip")
    for twin in (
        fit(clone(model)),
        pickle.loads(pickle.dumps(model)),
        gl.load(tmp_path / "model.zip"),
    ):
        np.testing.assert_array_equal(answer(twin, NEW), expected)


def test_prediction_is_safe_from_several_threads(make, expected):
    model = fit(build(make)[0])
    with ThreadPoolExecutor(4) as pool:
        for result in pool.map(answer, [model] * 4, [NEW] * 4):
            np.testing.assert_array_equal(result, expected)


def test_the_model_shares_no_memory_with_its_training_data(make):
    X, model = np.random.default_rng(0).standard_normal((60, 3)).round(), build(make, "array")[0]
    X[:, 2] = X[:, 1] > 0
    y = X[:, 0] + X[:, 1]
    model.fit(X) if make in NETWORKS else model.fit(X, target(model, y))
    twin, new = copy.deepcopy(model), X[:5].copy()
    X[:], y[:] = 0, 0
    np.testing.assert_array_equal(answer(model, new), answer(twin, new))


HASH_SEED = """
import graphlearn as gl
tags = [{"a", "b", f"t{i % 5}"} if i % 2 else {"c", f"t{i % 3}"} for i in range(40)]
X = {"tags": tags, "text": [f"note {i} on w{i % 4} and w{i % 7}" for i in range(40)]}
y = ["odd" if i % 2 and i % 5 else "even" for i in range(40)]
networks = [gl.GaussianNetwork(), gl.MarginNetwork(), gl.PerceptronNetwork()]
for model in [*map(gl.NetworkClassifier, networks), gl.AdditiveClassifier(), gl.AdditiveLSSVC()]:
    print(model.fit(X, y).predict_proba(X)[:3].round(9).tolist())
"""


def test_pythons_hash_seed_changes_nothing():
    runs = [
        subprocess.check_output(
            [sys.executable, "-c", HASH_SEED], env=os.environ | {"PYTHONHASHSEED": seed}
        )
        for seed in "12"
    ]
    assert runs[0] == runs[1]
    assert runs[0].count(b"\n") == 5


def random_class(rng, n):
    """Some objects, and kernels that may or may not suit them."""
    words = ["".join(rng.choice(list("ab é"), rng.integers(5))) for _ in range(n)]
    choices = [
        (
            rng.standard_normal(n) * 10.0 ** rng.integers(-9, 9),
            [kernels.RBF(), kernels.Linear(), kernels.Polynomial()],
        ),
        (rng.integers(rng.integers(1, 4), size=n), [kernels.Numeric(), kernels.Categorical()]),
        (list(rng.standard_normal((n, 2))), [kernels.Linear() + kernels.RBF(), kernels.Spectrum()]),
        (
            words,
            [kernels.Spectrum(2), kernels.Text(), kernels.Subsequence(2), kernels.Positional(2)],
        ),
        ([set(word) for word in words], [kernels.Jaccard(), kernels.RBF()]),
        (words, [kernels.Embedding(lambda cells: [[len(c), c.count("a")] for c in cells])]),
        ([[{"letter": c, "at": w.find(c) or None} for c in w] for w in words], [kernels.Bag()]),
        (
            [nx.path_graph(len(word)) for word in words],
            [kernels.ShortestPath(), 2 * kernels.WeisfeilerLehman(1)],
        ),
    ]
    cells, options = choices[rng.integers(len(choices))]
    kept = rng.choice([0.0, 0.3, 0.8, 1.0], p=[0.05, 0.15, 0.4, 0.4])
    return [c if rng.random() < kept else None for c in cells], [None, *options][
        rng.integers(len(options) + 1)
    ]


def is_unsuited(cells, kernel):
    """The two pairings of `random_class` that deserve a refusal."""
    held = {type(cell) for cell in cells}
    return (np.ndarray in held and isinstance(kernel, kernels.Spectrum)) or (
        set in held and isinstance(kernel, kernels.RBF)
    )


@pytest.mark.parametrize("make", NETWORKS + TABLES)
@settings(
    max_examples=int(os.environ.get("EXAMPLES", 20)), derandomize=True, deadline=None, database=None
)
@given(seed=st.integers(0, 10**6), n=st.sampled_from([1, 2, 5, 30]), classes=st.integers(2, 4))
def test_any_declaration_gives_a_finite_answer_or_a_clear_error(make, seed, n, classes):
    rng, names = np.random.default_rng(seed), [f"class{j}" for j in range(classes)]
    graph, X = nx.star_graph(["y", *names]) if make in TABLES else nx.path_graph(names), {}
    for name in names:
        X[name], graph.nodes[name]["kernel"] = random_class(rng, n)
    if make in TABLES:
        graph.add_node("y", target=True)
    elif classes > 2 and rng.random() < 0.5:
        gl.add_hyperedge(graph, names[:3])
    model, refusal = make(graph), None
    with warnings.catch_warnings(action="ignore", category=gl.DataWarning):
        try:
            model.fit(X) if make in NETWORKS else model.fit(X, target(model, np.arange(n) % 2))
        except (ValueError, TypeError) as error:
            refusal = str(error)
    if refusal is not None:
        named = [name for name in names if f"'{name}'" in refusal]
        assert any(is_unsuited(X[name], graph.nodes[name]["kernel"]) for name in named), refusal
    elif make in TABLES:
        assert np.isfinite(model.contributions(X)).all()
        assert np.isfinite(stated(model, X)).all()
    else:
        filled = as_table(model.impute(X, min_confidence=0))
        assert not any(np.isinf(misfit).any() for misfit in model.audit(X).values())
        assert np.isfinite(model.embed(X)).all()
        for name in (name for name in names if without_blanks(as_table(X)[name]).observed.any()):
            assert filled[name].observed.all()
            assert len(model.predict(X, name)) == n
            assert np.isfinite(model.rank(X, name).scores).all()


def related(make, kind):
    """A model whose graph has a node of this kind, its records, and the target for `evaluate`."""
    (model, graph), (X, y) = build(make), columns(0)
    cells = {"group": np.arange(80) // 4, "time": np.arange(80) // 2}
    X |= {"near": cells.get(kind, [{(row + 1) % 80} for row in range(80)]), "key": range(80)}
    graph.add_node("near", kind=kind, **({"key": "key"} if kind == "links" else {}))
    return model, X, "size" if make in [*NETWORKS, gl.NetworkImputer] else target(model, y)


def test_a_declared_group_stays_in_one_fold(make):
    folds = gl.evaluate(*related(make, "group"), folds=2).predictions["fold"].to_numpy()
    assert all(len(set(some[some >= 0])) == 1 for some in folds.reshape(-1, 4))


@pytest.mark.parametrize("kind", ["time", "links"])
def test_a_time_and_links_are_used_or_refused_by_name(make, kind):
    model, X, asked = related(make, kind)
    if make in [gl.GaussianNetwork, *ADAPTERS]:
        assert np.isfinite(gl.evaluate(model, X, asked, folds=2).scores[0, 1])
    else:
        with pytest.raises(ValueError, match=f"'near' is of kind '{kind}'.*{make.__name__}"):
            gl.evaluate(model, X, asked, folds=2)
