import numpy as np
import pytest

from graphlearn.core import threads
from graphlearn.records import Reservoir, as_chunks, as_table, stream_chunks

N = 100_000
RECORDS = {"x": np.arange(N, dtype=float), "rare": np.where(np.arange(N) % 2000 == 0, 1.0, np.nan)}


def batches():
    return (
        {name: v[start : start + 7000] for name, v in RECORDS.items()}
        for start in range(0, N, 7000)
    )


@pytest.fixture(params=["memory", "stream"])
def chunks(request):
    return as_chunks(RECORDS) if request.param == "memory" else stream_chunks(batches)


def test_kept_chunks_serve_many_passes(chunks):
    with threads(2):
        kept = chunks.map(lambda table: table["x"].values, keep=True)
        totals = [kept.total(lambda x: (len(x), x.sum())) for _ in range(2)]
    assert totals == [(N, N * (N - 1) / 2)] * 2


def test_a_sample_spans_all_chunks_and_keeps_a_rare_column(chunks):
    sample, n = chunks.sample(["x", "rare"], 2000, seed=0, floor=100)
    assert (n, sample["rare"].observed.sum()) == (N, 50)
    assert len(sample) == pytest.approx(2050, abs=150)
    assert sample["x"].values.mean() == pytest.approx(N / 2, rel=0.04)
    np.testing.assert_array_equal(sample.rows, sample["x"].values)


def test_a_reservoir_is_a_uniform_sample_of_bounded_size():
    reservoir, rng = Reservoir([], np.zeros(0)), np.random.default_rng(0)
    for table in map(as_table, batches()):
        reservoir = reservoir.after(table, table.names, rng.random(len(table)), 2000, 30)
    assert 2000 <= len(reservoir.table) <= 2030
    assert reservoir.table["rare"].observed.sum() == 30
    assert reservoir.table["x"].values.mean() == pytest.approx(N / 2, rel=0.04)
