"""The pair model, through each estimator that uses it."""

import pickle

import networkx as nx
import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.special import expit, softmax
from sklearn.metrics import log_loss

import graphlearn as gl
from graphlearn import kernels


def star(*leaves, **nodes):
    graph = nx.star_graph(["y", *leaves])
    graph.add_nodes_from([("y", {"target": True}), *nodes.items()])
    gl.add_hyperedge(graph, ["y", *leaves[:2]])
    return graph


def ratings(n=6000, users=120, films=150, seed=0):
    """Biases, two hidden factors, and each user's own taste for a film's genre."""
    rng = np.random.default_rng(seed)
    user, film = rng.integers(users, size=n), rng.integers(films, size=n)
    tastes, traits = rng.normal(size=(users, 6))[user], rng.normal(size=(films, 3))[film]
    genre, hour = film % 3, rng.normal(size=n)
    signal = 0.5 * (tastes[:, 0] + traits[:, 0]) + 0.5 * np.sum(tastes[:, 1:3] * traits[:, 1:], 1)
    signal += tastes[np.arange(n), 3 + genre] + 0.7 * hour
    columns = {"user": [f"u{u}" for u in user], "film": [f"f{f}" for f in film], "hour": hour}
    columns |= {"genre": np.array(["war", "love", "crime"])[genre], "signal": signal}
    return pd.DataFrame(columns).assign(y=signal + rng.normal(0, 0.3, n))


LEAVES = ["user", "film", "genre", "hour"]
TABLE = ratings()
IS_NEW = TABLE.film.str.endswith("7")
TRAIN, KNOWN, NEW = TABLE[~IS_NEW][:4500], TABLE[~IS_NEW][4500:], TABLE[IS_NEW]


class Asked:
    """Either estimator behind one set of calls."""

    def __init__(self, model):
        self.model, self.target = model, ["y"] * isinstance(model, gl.GaussianNetwork)

    @classmethod
    def fit(cls, kind, graph, table, **options):
        if kind == "network":
            return cls(gl.GaussianNetwork(graph, **options).fit(table))
        numbers = table["y"].dtype == float
        estimator = gl.AdditiveRegressor if numbers else gl.AdditiveClassifier
        return cls(estimator(graph, **options).fit(table.drop(columns="y"), table["y"]))

    def __call__(self, question, table):
        X = table.drop(columns="y") if isinstance(table, pd.DataFrame) else table
        return getattr(self.model, question)(X, *self.target)

    def error(self, table):
        return np.sqrt(np.mean((self("predict", table) - table.y) ** 2))

    def covered(self, table):
        return table.y.between(*self("predict_interval", table).T).mean()


KINDS = ["additive", "network"]


@pytest.fixture(scope="module", params=KINDS)
def fitted(request):
    return Asked.fit(request.param, star(*LEAVES), TRAIN)


def test_known_objects_get_their_factors_and_new_ones_their_companions(fitted):
    assert fitted.error(KNOWN) < 0.42
    # A new film's bias and factors are unknown, which leaves an error of 0.92; its genre adds 1.
    assert fitted.error(NEW) < 1.1 < fitted.error(NEW.assign(genre=None))


@pytest.mark.parametrize(
    "table",
    [KNOWN, NEW, KNOWN.assign(user=None), KNOWN.assign(user="nobody"), KNOWN.assign(hour=np.nan)],
    ids=["known", "new film", "no user", "new user", "no hour"],
)
def test_intervals_cover_whatever_is_unknown(fitted, table):
    assert fitted.covered(table) == pytest.approx(0.9, abs=0.06)


def test_a_record_with_nothing_in_it_gets_the_mean(fitted):
    empty = KNOWN[:1].assign(user=None, film=None, genre=None, hour=np.nan)
    assert fitted("predict", empty) == pytest.approx(TRAIN.y.mean())


def test_answers_do_not_depend_on_the_batch_the_container_or_a_file(fitted, tmp_path):
    table = pd.concat([KNOWN[:5], NEW[:5], NEW[:5].assign(genre="war")])
    expected = fitted("predict_interval", table)
    singly = [fitted("predict_interval", table[row : row + 1])[0] for row in range(len(table))]
    np.testing.assert_allclose(singly, expected)
    records = table.drop(columns="y").to_dict("records")
    for X in (records, pl.DataFrame(records)):
        np.testing.assert_allclose(fitted("predict_interval", X), expected)
    assert fitted("predict", table[:0]).shape == (0,)
    gl.save(fitted.model, tmp_path / "model")
    for copy in (gl.load(tmp_path / "model"), pickle.loads(pickle.dumps(fitted.model))):
        np.testing.assert_array_equal(Asked(copy)("predict_interval", table), expected)


def test_contributions_show_the_pair(fitted):
    model, parts = fitted.model, fitted("contributions", KNOWN)
    if fitted.target:
        without = fitted("predict", KNOWN.assign(user=None))
        np.testing.assert_allclose(parts["user"], fitted("predict", KNOWN) - without, atol=1e-9)
    else:
        assert model.term_names_ == [*LEAVES, "y*user*film"]
        np.testing.assert_allclose(parts.sum(axis=1) + model.intercept_, fitted("predict", KNOWN))
        assert model.importances_.argmax() == 4


def test_a_network_fills_the_target_from_its_pair():
    table = ratings(700, 25, 30)[[*LEAVES, "y"]]
    gapped = table.assign(y=table.y.mask(table.index >= 600))
    filled = gl.GaussianNetwork(star(*LEAVES), max_rank=4).fit(gapped).impute(gapped)
    assert np.std((filled.y - table.y)[600:]) < 0.5


@pytest.mark.parametrize(("kind", "levels"), [("additive", 2), ("additive", 3), ("network", 2)])
def test_labels_get_calibrated_probabilities(kind, levels):
    chances = softmax(np.outer(TABLE.signal, np.linspace(-1, 1, levels)), axis=1)
    lots = np.random.default_rng(0).random((len(TABLE), 1))
    table = TABLE.assign(y=np.array([*"abc"])[(lots > chances.cumsum(axis=1)).sum(axis=1)])
    model, test = Asked.fit(kind, star(*LEAVES), table[:5000]), table[5000:]
    plain = gl.AdditiveClassifier(interactions=0).fit(table[LEAVES][:5000], table.y[:5000])
    found = model("predict_proba", test)
    best, without = (
        log_loss(test.y, p) for p in (chances[5000:], plain.predict_proba(test[LEAVES]))
    )
    assert log_loss(test.y, found) < without - (without - best) / 5
    assert found.max(axis=1).mean() == pytest.approx(
        np.mean(model("predict", test) == test.y), abs=0.04
    )


def test_counts_are_fitted_under_their_own_loss():
    mean = np.exp(1 + TABLE.signal / 2)
    table = TABLE.assign(y=np.random.default_rng(0).poisson(mean).astype(float))
    model = Asked.fit("additive", star(*LEAVES), table[:5000], loss="poisson")
    assert np.std(np.log(model("predict", table[5000:]) / mean[5000:])) < 0.35
    assert model.covered(table[5000:]) == pytest.approx(0.9, abs=0.05)


def grid(first, second, scores, rng):
    """Every pair of two lists of objects once, in a random order, with noise."""
    rows, columns = np.divmod(rng.permutation(scores.size), len(second))
    cells = {"a": [first[row] for row in rows], "b": [second[column] for column in columns]}
    return pd.DataFrame(cells).assign(
        y=scores[rows, columns] + rng.normal(0, 0.1, scores.size)
    ), rows


@pytest.mark.parametrize("kind", KINDS)
def test_repeated_vectors_and_sets_reach_the_error_of_kronecker_ridge(kind):
    rng = np.random.default_rng(0)
    vectors, members = rng.normal(size=(60, 3)), rng.random((30, 8)) < 0.4
    sets = [{f"m{m}" for m in np.flatnonzero(row)} | {"all"} for row in members]
    left, right = kernels.RBF().fit(vectors)(vectors), kernels.Jaccard().fit(sets)(sets)
    scores = left @ rng.normal(size=(60, 30)) @ right
    table, rows = grid(list(vectors), sets, scores / scores.std(), rng)
    new = rows < 10
    model = Asked.fit(kind, star("a", "b"), table[~new])

    seen = kernels.RBF().fit(vectors)(np.array(list(table.a)))
    gram = seen * kernels.Jaccard().fit(sets)(list(table.b))
    duals = np.linalg.solve(gram[~new][:, ~new] + 0.05 * np.eye(np.sum(~new)), table.y[~new])
    assert model.error(table[new]) < 1.15 * np.std(gram[new][:, ~new] @ duals - table.y[new])


@pytest.mark.parametrize("kind", KINDS)
def test_undeclared_sequences_that_repeat_are_compared_as_strings(kind):
    rng = np.random.default_rng(0)
    motifs, family = ["WWHHCCMMWWHH", "KKDDEEYYKKDD", "FFNNQQPPFFNN"], np.arange(60) % 3
    tails = ["".join(rng.choice([*"AGLSV"], rng.integers(10, 20))) for _ in family]
    sequences = [motifs[f] + tail for f, tail in zip(family, tails, strict=True)]
    table, rows = grid(
        sequences, [f"d{d}" for d in range(20)], rng.normal(size=(3, 20))[family], rng
    )
    assert Asked.fit(kind, star("a", "b"), table[rows >= 9]).error(table[rows < 9]) < 0.25


def test_weights_of_zero_and_threads_change_nothing():
    X, y = TRAIN[LEAVES][:1500], TRAIN.y[:1500]
    plain = gl.AdditiveRegressor(star(*LEAVES), n_jobs=1).fit(X[:1200], y[:1200])
    weighted = gl.AdditiveRegressor(star(*LEAVES), n_jobs=2)
    weighted.fit(X, y, sample_weight=np.arange(1500) < 1200)
    np.testing.assert_allclose(weighted.predict(X), plain.predict(X), atol=1e-3)


@pytest.mark.parametrize("kind", KINDS)
def test_a_dask_frame_is_gathered(kind):
    dd = pytest.importorskip("dask.dataframe")
    table = ratings(700, 25, 30)[[*LEAVES, "y"]]
    frame = dd.from_pandas(table[:600], npartitions=3)
    assert Asked.fit(kind, star(*LEAVES), frame).error(table[600:]) < 0.5


def test_a_missing_member_is_worth_measuring():
    lots = np.random.default_rng(0).random(len(TRAIN))
    model = gl.AdditiveClassifier(star(*LEAVES)).fit(TRAIN[LEAVES], lots < expit(2 * TRAIN.signal))
    worth = model.measurement_value(KNOWN[LEAVES][:20].assign(user=None))
    assert (worth[:, 0] > 0).all()
    assert not worth[:, 1:].any()


def test_bare_ids_are_factorised():
    table = TRAIN.assign(y=TRAIN.y - 0.7 * TRAIN.hour)
    model = Asked.fit("additive", star("user", "film"), table[["user", "film", "y"]][:4000])
    held = table[["user", "film", "y"]][4000:]
    assert model.error(held) < 0.55 < held.y.std() / 2
    assert model.covered(held.assign(film="new")) == pytest.approx(0.9, abs=0.05)


def every_pair(side=18):
    user, film = np.random.default_rng(0).permutation(np.indices((side, side)).reshape(2, -1).T).T
    return pd.DataFrame({"user": user, "film": film})


LABELS = {"user": {"kind": "label"}, "film": {"kind": "label"}}


def test_a_network_fills_in_a_missing_neighbour_of_the_pair():
    rng, table = np.random.default_rng(0), every_pair(24)
    hour, noise, tick = rng.normal(size=(3, len(table)))
    y = 3 * hour + rng.normal(0, 0.5, 24)[table.user] + 0.3 * noise
    table = table.assign(hour=hour, clock=hour + 0.1 * tick, y=y)
    graph = star("user", "film", "hour", **LABELS)
    graph.add_edge("hour", "clock")
    train, test = table[:400].assign(hour=table.hour.mask(noise > 1)), table[400:]
    asked, test = Asked.fit("network", graph, train), test.drop(columns="hour")
    assert asked.error(test) < 0.7
    assert asked.covered(test) > 0.85


def test_new_objects_that_are_spelled_like_old_ones_are_evidence():
    def named(user, film):
        users = [f"the {['red hot', 'blue cold'][u % 2]} user {u}" for u in user]
        films = [f"a {['big tall', 'small short'][f % 2]} film {f}" for f in film]
        return pd.DataFrame({"user": users, "film": films})

    table = every_pair()
    y = np.where((table.user % 2 == 0) & (table.film % 2 == 0), "hit", "miss")
    train = named(table.user, table.film).assign(y=y)
    network = gl.GaussianNetwork(star("user", "film", **LABELS)).fit(train)
    new = named([30, 31], [30, 31])
    assert network.confidence(new, "y").min() > 0.8
    assert network.impute(new.assign(y=None), min_confidence=0.5)["y"].tolist() == ["hit", "miss"]
    assert network.audit(new.assign(y=["miss", "hit"]))["y"].min() > 1
