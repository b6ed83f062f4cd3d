import networkx as nx
import numpy as np
import pytest

from graphlearn.numerics.gaussian._selection import CovarianceSelection


def selected(graph, rng):
    """A sample's covariance, the selected one, the mask of linked features, and the plan."""
    widths = rng.integers(0, 5, len(graph))
    linked = nx.to_numpy_array(graph, dtype=bool) | np.eye(len(graph), dtype=bool)
    rows = rng.standard_normal((80, widths.sum())) + rng.standard_normal((80, 1))
    sample = rows.T @ rows / 80
    selection = CovarianceSelection.of(np.append(0, np.cumsum(widths)), linked)
    mask = np.repeat(np.repeat(linked, widths, axis=0), widths, axis=1)
    return sample, selection(sample.copy()), mask, selection


@pytest.mark.parametrize("density", [0.0, 0.2, 0.4, 0.6, 0.8, 1.0])
def test_any_graph_meets_the_conditions_for_the_maximum_likelihood(density):
    for seed in range(10):
        graph = nx.gnp_random_graph(9, density, seed=seed)
        sample, fitted, mask, _ = selected(graph, np.random.default_rng(seed))
        np.testing.assert_array_equal(fitted[mask], sample[mask])
        np.testing.assert_array_equal(fitted, fitted.T)
        np.testing.assert_allclose(np.linalg.inv(fitted)[~mask], 0, atol=1e-4)
        assert np.linalg.eigvalsh(fitted).min() > 0


@pytest.mark.parametrize("seed", range(10))
def test_a_decomposable_graph_is_solved_exactly_without_sweeps(seed):
    graph, _ = nx.complete_to_chordal_graph(nx.gnp_random_graph(10, 0.3, seed=seed))
    _, fitted, mask, selection = selected(graph, np.random.default_rng(seed))
    assert not selection.repeated
    np.testing.assert_allclose(np.linalg.inv(fitted)[~mask], 0, atol=1e-12)
