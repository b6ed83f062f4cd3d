"""Records that come in another order in each pass, as those of a shuffled Dask frame do."""

import dask.dataframe as dd
import networkx as nx
import numpy as np
import pandas as pd
import pytest

import graphlearn as gl
from graphlearn import kernels


def notes(n, seed):
    """Each note occurs twice, and says nothing of the number."""
    rng = np.random.default_rng(seed)
    words = rng.integers(20_000, size=(n // 2, 4))
    texts = [" ".join(f"w{word}" for word in note) for note in words]
    return pd.DataFrame({"note": texts * 2, "y": rng.normal(size=n)})


def test_a_record_with_a_recurring_text_does_not_validate_itself():
    rng, X = np.random.default_rng(0), notes(9000, 0)
    frame = dd.from_map(lambda _: X.iloc[rng.permutation(len(X))], [0], meta=X[:0])
    network = gl.GaussianNetwork(nx.Graph([("note", "y")]), kernels={"note": kernels.Text()})
    new = X[:2000].assign(y=np.random.default_rng(1).normal(size=2000))
    low, high = network.fit(frame).predict_interval(new, "y").T
    assert np.mean((low <= new["y"]) & (new["y"] <= high)) == pytest.approx(0.9, abs=0.025)
