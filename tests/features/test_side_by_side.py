"""Classes encoded together, against each on its own."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from graphlearn import kernels
from graphlearn.features import SideBySide, fit_encoder
from graphlearn.records import as_table
from graphlearn.relations import Node, resolve_class


class Doubled(kernels.Numeric):
    def transform(self, objects):
        return 2 * super().transform(objects)


KERNELS = {
    "smooth": kernels.Numeric(9),
    "label": kernels.Categorical(),
    "line": kernels.Numeric(0),
    "few": kernels.Numeric(),
    "constant": kernels.Numeric(),
    "empty": kernels.Numeric(),
    "own": Doubled(),
    "sum": kernels.Numeric() + kernels.RBF(),
}


def records(n, seed):
    rng = np.random.default_rng(seed)
    cells = {name: np.exp((1 + seed) * rng.normal(size=n)) for name in KERNELS}
    cells |= {name: rng.integers(3, size=n) for name in ("label", "few")}
    cells |= {"constant": np.ones(n), "empty": np.full(n, 1.0 if seed else np.nan)}
    return as_table({k: np.where(rng.random(n) < 0.3, np.nan, v) for k, v in cells.items()})


@pytest.mark.parametrize("n", [0, 1, 40, 200])
@pytest.mark.parametrize("max_rank", [2, None])
@pytest.mark.parametrize("names", [list(KERNELS), ["label"], ["line"]])
def test_each_class_gets_its_own_features(names, max_rank, n):
    train, new = records(100, 0), records(n, 1)
    sources = [resolve_class(Node(k, (k,), kernel=KERNELS[k]), train) for k in names]
    encoders = [fit_encoder(s, s.read(train), max_rank=max_rank, seed=0) for s in sources]
    columns = [source.read(new) for source in sources]
    features, observed = SideBySide(encoders).encode(columns)
    alone = [encoder.encode(column) for encoder, column in zip(encoders, columns, strict=True)]
    assert_allclose(features, np.hstack([own for own, _ in alone]), atol=1e-12)
    assert_array_equal(observed, np.column_stack([held for _, held in alone]))
