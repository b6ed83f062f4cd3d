import cvxpy as cp
import networkx as nx
import numpy as np
import pytest
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics.pairwise import rbf_kernel

import graphlearn as gl
from graphlearn import kernels


def vectors(n=30, seed=0):
    rng = np.random.default_rng(seed)
    common = rng.standard_normal((n, 1))
    records = {
        c: 1 + common + rng.standard_normal((n, d))
        for c, d in zip("abcd", [2, 3, 2, 4], strict=True)
    }
    for values in records.values():
        values[rng.random(n) < 0.25] = np.nan
    return records


def hypergraph(kernel):
    graph = nx.Graph([("a", "b"), ("b", "c"), ("a", "d")])
    nx.set_node_attributes(graph, kernel, "kernel")
    gl.add_hyperedge(graph, ["b", "c", "d"])
    return graph


def products(records, relation, gamma=None):
    """The rows that observe a relation, and features whose dot products are its kernel."""
    rows = np.flatnonzero(np.all([~np.isnan(records[c][:, 0]) for c in relation], axis=0))
    gram = np.ones((len(rows), len(rows)))
    for name in relation:
        x = records[name][rows]
        gram *= x @ x.T if gamma is None else rbf_kernel(x, gamma=gamma)
    spectrum, basis = np.linalg.eigh(gram)
    real = spectrum > 1e-11 * spectrum[-1]
    return rows, basis[:, real] * np.sqrt(spectrum[real])


def primal(records, relations, C_edge, C_record, nugget, gamma=None):
    """Problem (6), written out; its optimum and each relation's scores."""
    record_slack = cp.Variable(len(records["a"]), nonneg=True)
    cost, constraints, scores = C_record * cp.sum(record_slack), [], {}
    for relation in relations:
        rows, features = products(records, relation, gamma)
        weights, edge_slack = cp.Variable(features.shape[1]), cp.Variable(nonneg=True)
        cost += cp.sum_squares(weights) / 2 + C_edge * edge_slack
        scores[relation] = (rows, features @ weights)
        margin = features @ weights + edge_slack + record_slack[rows]
        if nugget:
            soft = cp.Variable(len(rows))
            cost, margin = cost + cp.sum_squares(soft) / (2 * nugget), margin + soft
        constraints.append(margin >= 1)
    problem = cp.Problem(cp.Minimize(cost), constraints)
    problem.solve(solver=cp.CLARABEL)
    return problem.value, {key: (rows, psi.value) for key, (rows, psi) in scores.items()}


@pytest.mark.filterwarnings("ignore:MarginNetwork collapsed")
@pytest.mark.parametrize("solver", ["coordinate", "cvxpy"])
@pytest.mark.parametrize("gamma", [None, 0.3])
@pytest.mark.parametrize("nugget", [0.0, 0.7])
@pytest.mark.parametrize(("C_edge", "C_record"), [(0.2, 5.0), (50.0, 0.05), (0.5, 0.08)])
def test_it_solves_the_primal_with_either_cap_binding(solver, gamma, nugget, C_edge, C_record):
    records = vectors()
    kernel = kernels.RBF(gamma, standardize=False) if gamma else kernels.Linear(standardize=False)
    network = gl.MarginNetwork(
        hypergraph(kernel), C_edge=C_edge, C_record=C_record, nugget=nugget, solver=solver,
        scale_features=False, max_rank=None,
    ).fit(records)  # fmt: skip
    optimum, scores = primal(records, network.relations_, C_edge, C_record, nugget, gamma)
    assert network.objective_ == pytest.approx(optimum, rel=1e-5)
    assert network.duality_gap_ <= 1e-6
    alpha = np.array(list(network.dual_coef_.values()))
    assert alpha.min() >= 0
    assert max(
        alpha.sum(axis=1).max() / C_edge, alpha.sum(axis=0).max() / C_record
    ) == pytest.approx(1, abs=1e-3)
    for relation, psi in network.edge_scores(records).items():
        rows, expected = scores[relation]
        np.testing.assert_array_equal(np.flatnonzero(~np.isnan(psi)), rows)
        np.testing.assert_allclose(psi[rows], expected, atol=0.02)


@pytest.mark.parametrize("D", ["auto", 0.7, 1.0])
def test_candidates_are_scored_by_equations_11_to_13(D):
    records, new = vectors(), {c: np.nan_to_num(v, nan=0.5) for c, v in vectors(4, seed=1).items()}
    graph = hypergraph(kernels.Linear(standardize=False))
    network = gl.MarginNetwork(graph, D=D, scale_features=False, max_rank=None).fit(records)
    candidates, known = new["b"], {c: np.nan_to_num(v) for c, v in records.items()}
    ranking = network.rank(new, "b", candidates=candidates)
    for i in range(4):
        votes = np.array(
            [
                alpha
                * np.prod([known[c] @ new[c][i] for c in relation if c != "b"], axis=0)
                @ known["b"]
                for relation, alpha in network.dual_coef_.items()
                if "b" in relation
            ]
        )
        beta, unit = cp.Variable(3, nonneg=True), np.abs(votes).max()
        limits = [cp.sum(beta) == 1, beta <= (1 / 3 if D == "auto" else D)]
        cp.Problem(cp.Minimize(cp.sum_squares(beta @ votes / unit)), limits).solve(
            solver=cp.CLARABEL
        )
        expected = candidates[ranking.indices[i]] @ (beta.value @ votes)
        np.testing.assert_allclose(ranking.scores[i], expected, atol=1e-3 * unit)


def test_a_strength_is_the_norm_of_its_operator():
    records, graph = vectors(), hypergraph(kernels.RBF(0.3, standardize=False))
    network = gl.MarginNetwork(graph, scale_features=False, max_rank=None).fit(records)
    for relation, alpha in network.dual_coef_.items():
        rows, features = products(records, relation, 0.3)
        owner = (
            network.graph_.edges[relation] if len(relation) == 2 else network.graph_.nodes["b*c*d"]
        )
        assert owner["strength"] == pytest.approx(np.linalg.norm(alpha[rows] @ features))


def test_it_warns_when_it_stops_early():
    with pytest.warns(ConvergenceWarning, match="duality gap"):
        network = gl.MarginNetwork(max_iter=1).fit(vectors())
    assert network.n_iter_ == 1


def test_it_warns_when_the_papers_problem_collapses_to_zero():
    rng = np.random.default_rng(0)
    records = {f"x{j}": rng.integers(2, size=200) for j in range(8)}
    with pytest.warns(gl.DataWarning, match="collapsed to zero.*nugget"):
        gl.MarginNetwork(nx.star_graph(list(records)), nugget=0).fit(records)


def test_a_rare_level_is_not_over_predicted():
    rng = np.random.default_rng(0)
    y = rng.random(3000) < 0.1
    records = {"y": y} | {f"x{j}": rng.standard_normal(3000) + 0.5 * y for j in range(4)}
    network = gl.MarginNetwork(nx.star_graph(list(records))).fit(records)
    assert network.score(records, "y") >= 1 - y.mean() - 0.002
    assert network.predict_proba(records, "y")[:, 1].mean() == pytest.approx(y.mean(), abs=0.01)


def test_a_complete_graph_of_many_columns_is_refused_with_the_way_out():
    with pytest.raises(ValueError, match="star"):
        gl.MarginNetwork().fit(np.random.default_rng(0).random((5, 51)))


def test_an_exact_fit_of_too_many_objects_is_refused_with_its_size():
    rng = np.random.default_rng(0)
    with pytest.raises(ValueError, match=r"class 'a'.*6,000 distinct.*max_rank"):
        gl.MarginNetwork(max_rank=None).fit(
            {"a": rng.random((6000, 2)), "b": rng.random((6000, 2))}
        )


@pytest.mark.parametrize(
    "option",
    [
        {"C_edge": 0},
        {"C_record": "big"},
        {"nugget": -1},
        {"D": np.nan},
        {"solver": "smo"},
        {"max_rank": 0},
        {"n_jobs": 0},
    ],
)
def test_a_bad_option_is_named(option):
    with pytest.raises(ValueError, match=next(iter(option))):
        gl.MarginNetwork(**option).fit(vectors())


def test_the_reference_solver_warns_of_a_wide_gap():
    records = {name: 100 + 10 * values for name, values in vectors(40).items()}
    linear = dict.fromkeys(records, kernels.Linear(standardize=False))
    model = gl.MarginNetwork(kernels=linear, scale_features=False, solver="cvxpy", nugget=0)
    with pytest.warns(ConvergenceWarning, match="scale_features=True"):
        model.fit(records)
    assert model.duality_gap_ > model.tol
    assert model.set_params(scale_features=True, nugget="auto").fit(records).duality_gap_ < 1e-6


def test_a_failure_of_the_reference_solver_names_the_way_out(monkeypatch):
    def fail(*_, **__):
        raise cp.SolverError

    monkeypatch.setattr(cp.Problem, "solve", fail)
    with pytest.raises(ValueError, match="no solution.*solver='coordinate'"):
        gl.MarginNetwork(solver="cvxpy").fit(vectors())
