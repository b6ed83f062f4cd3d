import pickle

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import graphlearn as gl


@pytest.fixture(scope="module")
def records():
    """Twenty-two numbers, two labels, a vector and a number that few records hold."""
    rng = np.random.default_rng(0)
    values = rng.standard_normal((160, 2)) @ rng.standard_normal((2, 24))
    table = pd.DataFrame(values + 0.3 * rng.standard_normal(values.shape)).add_prefix("x")
    table["x14"] = np.array(list("abc"))[np.digitize(table["x14"], [-0.5, 0.5])]
    table["x15"] = np.where(table["x15"] > 0, "yes", "no")
    table = table.mask(rng.random(table.shape) < 0.15)
    table["rare"] = np.where(np.arange(160) < 8, values[:, 0], np.nan)
    table["vector"] = list(values[:, :2] + rng.standard_normal((160, 2)))
    return table


@pytest.mark.parametrize("share", [0.0, 0.2, 1.0])
def test_shared_beliefs_equal_those_of_each_class_alone(records, share):
    graph = nx.union(nx.complete_graph(records.columns[2:]), nx.path_graph(["x0", "x1"]))
    fitted = gl.GaussianNetwork(graph).fit(records)._fitted
    batch = fitted.batch.showing(np.random.default_rng(0).random((160, 26)) < share)
    missing = fitted.model.beliefs(batch, fitted.model, ~batch.observed)
    held = fitted.model.left_out(batch)
    assert len(missing) == len(held) >= 25
    for index, beliefs in [(index, each) for each in (missing, held) for index in each]:
        rows = np.flatnonzero(batch.observed[:, index] == (beliefs is held))
        hidden = batch.take(rows).showing(fitted.schema.apart_from(index))
        shared, alone = beliefs[index](rows), fitted.model.belief(hidden, index)
        features = batch.block(index)[rows]
        np.testing.assert_array_equal(shared.evidence, alone.evidence)
        if beliefs is missing:
            np.testing.assert_allclose(shared.context, alone.context, atol=1e-7)
        for read in (
            lambda b: b.mean,
            lambda b: b.spread,
            lambda b, features=features: b.score(features[:5]),
            lambda b, features=features: b.score_own(features),
        ):
            np.testing.assert_allclose(read(shared), read(alone), atol=1e-7)


def test_a_shared_audit_finds_a_wrong_cell(records):
    wrong = records.copy()
    wrong.loc[5, "x3"] = 15.0
    shared = pd.DataFrame(gl.GaussianNetwork().fit(wrong).audit(wrong))
    assert shared.isna().equals(wrong.isna())
    assert shared.stack().idxmax() == (5, "x3")


def test_a_shared_audit_depends_on_neither_batch_nor_threads_nor_saving(records):
    network = gl.GaussianNetwork(n_jobs=1).fit(records[:120])
    whole = pd.DataFrame(network.audit(records))
    threaded = gl.GaussianNetwork(n_jobs=2).fit(records[:120])
    for other in (threaded, pickle.loads(pickle.dumps(network))):
        for rows in (slice(115, 125), slice(3, 4), slice(0)):
            np.testing.assert_allclose(pd.DataFrame(other.audit(records[rows])), whole[rows])
    assert np.isnan(network.audit([{"x0": 1.0}])["x0"]).all()


def test_shared_validation_rows_give_intervals_that_cover():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((900, 3)) @ rng.standard_normal((3, 30))
    X += 0.5 * rng.standard_normal(X.shape)
    network = gl.GaussianNetwork().fit(X[:300])
    for share in (0.0, 0.5):
        new = np.where(rng.random((600, 30)) < share, np.nan, X[300:])
        ends = np.stack([network.predict_interval(new, column).T for column in range(4)], axis=2)
        assert 0.86 < np.mean((ends[0] < X[300:, :4]) & (X[300:, :4] < ends[1])) < 0.95
