import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import RidgeClassifierCV

import graphlearn as gl
from graphlearn import kernels
from graphlearn.additive.svm import _lssvc
from graphlearn.records import stream_chunks

LINEAR = {"kernel": kernels.Linear(standardize=False), "scale_features": False}


def records(n, columns=3, share=0.2):
    """Sorted by label, which is the hard order for chunks."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, columns))
    y = np.digitize(X[:, 0] + X[:, 1] + rng.normal(size=n), [-1, 1])
    X[rng.random(X.shape) < share] = np.nan
    return X[np.argsort(y)], np.sort(y)


def test_automatic_cost_has_the_least_leave_one_out_error():
    X, y = records(60, columns=20, share=0)
    reference = RidgeClassifierCV(np.geomspace(0.1, 1e3, 200)).fit(X, y)
    assert pytest.approx(reference.alpha_, rel=0.2) == 1 / gl.AdditiveLSSVC(**LINEAR).fit(X, y).C_


def test_chunks_beyond_the_sample_give_the_exact_fit(monkeypatch):
    X, y = records(5000)
    expected = gl.AdditiveLSSVC(C=0.01, **LINEAR).fit(X, y).decision_function(X)
    monkeypatch.setattr(_lssvc, "_SAMPLE_ROWS", 300)
    stream = stream_chunks(lambda: zip(np.split(X, 5), np.split(y, 5), strict=True))
    assert_allclose(
        gl.AdditiveLSSVC(C=0.01, **LINEAR).fit(stream, None).decision_function(X), expected
    )
    with pytest.raises(ValueError, match="all 5,000 records in memory"):
        gl.AdditiveLSSVC(max_rank=None).fit(stream, None)


def test_a_dask_frame_gives_the_fit_in_memory():
    dd = pytest.importorskip("dask.dataframe")
    X, y = records(400)
    frame = pd.DataFrame(X, columns=["a", "b", "c"])
    parts = dd.from_pandas(frame.assign(y=y), npartitions=3)
    model = gl.AdditiveLSSVC().fit(parts[["a", "b", "c"]], parts["y"])
    assert_allclose(
        model.predict_proba(frame), gl.AdditiveLSSVC().fit(frame, y).predict_proba(frame)
    )
