import itertools

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import RidgeCV

import graphlearn as gl
from graphlearn.networks.encoding import _prepare

WORDS = 400


def records(seed, n):
    """A value that is the sum of a text's words and of a number."""
    rng, effects = np.random.default_rng(seed), np.random.default_rng(0).standard_normal(WORDS)
    words, size = rng.integers(WORDS, size=(n, 5)), rng.standard_normal(n)
    text = [" ".join(f"w{word}" for word in row) for row in words]
    return pd.DataFrame({"text": text, "size": size, "value": effects[words].sum(axis=1) + size})


def error(network, table, shown):
    return np.mean((network.predict(table[shown], "value") - table["value"]) ** 2)


@pytest.fixture
def small_sample(monkeypatch):
    monkeypatch.setattr(_prepare, "SAMPLE_ROWS", 150)
    monkeypatch.setattr(_prepare, "SAMPLE_FLOOR", 20)


def test_a_text_tells_all_it_can_when_a_better_neighbour_is_missing():
    train, test = records(1, 500), records(2, 300)
    rng = np.random.default_rng(3)
    train["echo"] = train["value"] + 0.3 * rng.standard_normal(len(train))
    train["coin"], test["coin"] = rng.choice(["a", "b"], 500), rng.choice(["a", "b"], 300)
    network = gl.GaussianNetwork(max_rank=4).fit(train.drop(columns="size"))
    kernel = gl.kernels.Text().fit(train["text"])
    peer = RidgeCV(np.logspace(-2, 1)).fit(
        kernel.transform(train["text"]).toarray(), train["value"]
    )
    least = np.mean((peer.predict(kernel.transform(test["text"]).toarray()) - test["value"]) ** 2)
    assert error(network, test, ["text"]) < 1.1 * least
    assert error(network, test, ["text", "coin"]) < 1.1 * least


@pytest.mark.usefixtures("small_sample")
def test_a_number_learns_from_the_records_past_the_sample(tmp_path):
    train, test = records(1, 3000), records(2, 300)
    train = train.mask(np.random.default_rng(3).random(train.shape) < 0.05)
    network = gl.GaussianNetwork(max_rank=4).fit(train)
    gl.save(network, tmp_path / "before.model")
    # The value's variance is 6, of which the size explains 1.
    assert error(network, test, ["text", "size"]) < 0.4
    assert error(network, test, ["text"]) < 1.5
    gl.save(network, tmp_path / "after.model")
    for name in ("before.model", "after.model"):
        again = gl.load(tmp_path / name).predict(test, "value")
        np.testing.assert_allclose(again, network.predict(test, "value"), atol=1e-6)


@pytest.mark.usefixtures("small_sample")
@pytest.mark.parametrize("form", [str, lambda text: set(text.split())], ids=["text", "set"])
def test_a_label_learns_from_them_too(form):
    train, test = (
        pd.DataFrame({"x": table["text"].map(form), "sign": table["value"] > table["size"]})
        for table in (records(1, 3000), records(2, 300))
    )
    assert gl.GaussianNetwork(max_rank=4).fit(train).score(test, "sign") > 0.85


@pytest.mark.usefixtures("small_sample")
@pytest.mark.parametrize("partitions", [0, 6])
@pytest.mark.parametrize("size", [1, 30], ids=["rows", "subjects"])
def test_the_kept_records_do_not_give_a_validation_row_away(partitions, size):
    """Each text names its record or its subject, and tells nothing of a new one."""

    def notes(start, n):
        who, rng = start + np.arange(n) // size, np.random.default_rng(start)
        texts = [f"w{w} x{w} all of row{start + row}" for row, w in enumerate(who)]
        value = rng.standard_normal(n)[who - start] + 0.1 * rng.standard_normal(n)
        table = pd.DataFrame({"text": texts, "value": value})
        return table if size == 1 else table.assign(patient=[f"p{w}" for w in who])

    table, new, passes = notes(0, 2100), notes(5000, 6000), itertools.count()
    if partitions:
        table = pytest.importorskip("dask.dataframe").from_pandas(table, partitions)
        # Its rows come in another order in each pass.
        table = table.map_partitions(lambda part: part.sample(frac=1, random_state=next(passes)))
    network = gl.GaussianNetwork(kernels={"text": gl.kernels.Text()}, max_rank=4).fit(table)
    assert len(network._fitted.model.kept.columns[0]) == 2100
    assert new["value"].between(*network.predict_interval(new, "value").T).mean() > 0.75


@pytest.mark.usefixtures("small_sample")
def test_records_are_kept_only_where_they_pay():
    table = records(1, 2000).drop(columns="text")
    assert gl.GaussianNetwork().fit(table)._fitted.model.kept is None


@pytest.mark.usefixtures("small_sample")
def test_awkward_neighbours_of_a_text_are_taken_in():
    table, rng = records(1, 1200), np.random.default_rng(4)
    table["shop"] = rng.integers(80, size=1200).astype(str)
    table["point"] = list(rng.standard_normal((1200, 3)))
    table["note"] = records(5, 1200)["text"].where(np.arange(1200) % 40 == 0)
    table["rare"] = (table["value"] > 0).where(np.arange(1200) % 9 == 0)
    network = gl.GaussianNetwork(max_rank=4).fit(table)
    new = [{"text": "w1 unheard", "shop": "new"}, {"note": "w2 w3"}, {"size": 1.0}, {"text": "!"}]
    together = network.predict(new, "value")
    np.testing.assert_allclose(together, [network.predict([r], "value")[0] for r in new], atol=1e-6)
    np.testing.assert_allclose(network.predict_proba(new, "rare").sum(axis=1), 1)
