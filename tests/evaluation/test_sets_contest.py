import networkx as nx
import numpy as np
import pytest
from sklearn.metrics import accuracy_score, f1_score

import graphlearn as gl

GRAPH = nx.Graph([("x", "tags")])
GRAPH.add_node("tags", kind="set")


def test_the_metrics_are_scikit_learns():
    rng = np.random.default_rng(0)
    x = rng.standard_normal((80, 3))
    truth = x + rng.standard_normal(x.shape) > 0
    tags = [set(np.flatnonzero(row).tolist()) for row in truth]
    result = gl.evaluate(gl.GaussianNetwork(GRAPH), {"x": x, "tags": tags}, "tags", folds=2)
    built = np.array([np.isin(range(3), list(s)) for s in result.predictions["prediction"]])
    expected = [
        [f1_score(truth[t], built[t], average=a, zero_division=1) for a in ("samples", "micro")]
        + [accuracy_score(truth[t], built[t])]
        for t in result.predictions["fold"].to_numpy() == np.arange(2)[:, None]
    ]
    assert result.scores.row(0)[1:4] == pytest.approx(np.mean(expected, axis=0))


def test_every_learner_beats_the_commonest_members(monkeypatch):
    monkeypatch.setattr("graphlearn.evaluation.contests._sets.MAX_MEMBERS", 3)
    x = np.random.default_rng(0).standard_normal((160, 3))
    tags = [set(np.flatnonzero(row > 0).tolist()) for row in x]
    tags[:2] = None, {99}
    result = gl.evaluate(gl.GaussianNetwork(GRAPH), {"x": x, "tags": tags}, "tags", folds=2)
    assert result.scores.columns[:4] == ["model", "f1", "micro_f1", "exact"]
    own, commonest, *learners = result.scores["f1"]
    assert min(own, *learners) > commonest + 0.15
    built = result.predictions["prediction"].to_list()
    assert built[0] is None
    each = [
        2 * len(a & b) / len([*a, *b]) if a | b else 1
        for a, b in zip(built[1:], tags[1:], strict=True)
    ]
    assert np.mean(each) == pytest.approx(own, abs=0.01)
    assert "among the 3 commonest members" in result.verdict


def test_a_constant_set_is_no_contest():
    records = {"x": np.arange(20.0), "tags": [{"a", "b"}] * 20}
    with pytest.raises(ValueError, match="constant"):
        gl.evaluate(gl.GaussianNetwork(GRAPH), records, "tags")


def test_the_calibration_plot_of_a_set_points_to_evaluate():
    pytest.importorskip("matplotlib")
    records = {"x": np.arange(20.0), "tags": [{"a"}, {"b"}] * 10}
    with pytest.raises(ValueError, match=r"calibration\(evaluate"):
        gl.plot.calibration(gl.GaussianNetwork(GRAPH).fit(records), records, "tags")
