import pickle

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import graphlearn as gl
from graphlearn.networks.decoders import _regression
from graphlearn.networks.questions import _shared


@pytest.fixture(scope="module")
def records():
    """Fourteen numbers, two labels, a vector and a number that few records hold."""
    rng = np.random.default_rng(0)
    values = rng.standard_normal((160, 2)) @ rng.standard_normal((2, 16))
    table = pd.DataFrame(values + 0.3 * rng.standard_normal(values.shape)).add_prefix("x")
    table["x14"] = np.array(list("abc"))[np.digitize(table["x14"], [-0.5, 0.5])]
    table["x15"] = np.where(table["x15"] > 0, "yes", "no")
    table = table.mask(rng.random(table.shape) < 0.15)
    table["rare"] = np.where(np.arange(160) < 8, values[:, 0], np.nan)
    table["vector"] = list(values[:, :2] + rng.standard_normal((160, 2)))
    return table


def test_shared_beliefs_equal_those_of_each_class_alone(records):
    graph = nx.union(nx.complete_graph(records.columns[2:]), nx.path_graph(["x0", "x1"]))
    fitted = gl.GaussianNetwork(graph).fit(records)._fitted
    batch, rows = fitted.batch, np.arange(0, 160, 3)
    beliefs = fitted.model.beliefs(batch)
    assert len(beliefs) >= 17
    for index, belief in beliefs.items():
        hidden = batch.take(rows).showing(fitted.schema.apart_from(index))
        shared, alone = belief(rows), fitted.model.belief(hidden, index)
        features = batch.block(index)[rows]
        np.testing.assert_array_equal(shared.evidence, alone.evidence)
        for read in (
            lambda b: b.mean,
            lambda b: b.spread,
            lambda b, features=features: b.score(features[:5]),
            lambda b, features=features: b.score_own(features),
        ):
            np.testing.assert_allclose(read(shared), read(alone), atol=1e-7)


def test_a_shared_audit_agrees_with_one_class_at_a_time(records, monkeypatch):
    wrong = records.copy()
    wrong.loc[5, "x3"] = 15.0
    shared = pd.DataFrame(gl.GaussianNetwork().fit(wrong).audit(wrong))
    monkeypatch.setattr(_shared, "_FEW_CLASSES", 99)
    apart = pd.DataFrame(gl.GaussianNetwork().fit(wrong).audit(wrong))
    assert shared.isna().equals(wrong.isna())
    assert shared.stack().idxmax() == (5, "x3")
    assert not shared.equals(apart)
    assert shared.corrwith(apart).drop("rare").min() > 0.9


def test_a_shared_audit_depends_on_neither_batch_nor_threads_nor_saving(records):
    network = gl.GaussianNetwork(n_jobs=1).fit(records[:120])
    whole = pd.DataFrame(network.audit(records))
    threaded = gl.GaussianNetwork(n_jobs=2).fit(records[:120])
    for other in (threaded, pickle.loads(pickle.dumps(network))):
        for rows in (slice(115, 125), slice(3, 4), slice(0)):
            np.testing.assert_allclose(pd.DataFrame(other.audit(records[rows])), whole[rows])
    assert np.isnan(network.audit([{"x0": 1.0}])["x0"]).all()


def test_a_wide_audit_finds_a_wrong_cell_without_a_clue_for_each_class(records, monkeypatch):
    monkeypatch.setattr(_regression, "_FEW_CLASSES", 0)
    wrong = records[:60].iloc[:, :14].copy()
    wrong.loc[5, "x3"] = 15.0
    assert pd.DataFrame(gl.GaussianNetwork().fit(wrong).audit(wrong)).stack().idxmax() == (5, "x3")
