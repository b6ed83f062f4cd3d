import numpy as np

import graphlearn as gl
from graphlearn.networks import confidence_in_fills
from graphlearn.records import as_column, as_table


def test_impute_fills_what_predict_answers(make, flowers):
    train, new = flowers(200), flowers(50, seed=1)
    network, shown = make(max_rank=8).fit(train), {"colour": new["colour"], "shape": new["shape"]}
    filled = network.impute(shown)
    for name in ("kind", "name", "petals"):
        assert filled[name] == network.predict(shown, name).tolist()
    lowest, highest = train["height"].min(), train["height"].max()
    np.testing.assert_allclose(
        filled["height"], network.predict(shown, "height").clip(lowest, highest)
    )


def test_one_pass_over_a_plain_table_stays_close_to_predict(flowers):
    train, new = flowers(400), flowers(200, seed=1)
    network = gl.GaussianNetwork().fit({name: train[name] for name in ("kind", "height", "petals")})
    shown = {"petals": new["petals"]}
    filled = network.impute(shown)
    assert np.mean(filled["kind"] == network.predict(shown, "kind")) > 0.9
    assert np.abs(filled["height"] - network.predict(shown, "height")).mean() < 0.3


def test_the_confidence_in_a_fill_is_that_of_its_own_level(flowers):
    network, X = gl.GaussianNetwork(max_rank=4).fit(flowers(90)), [{"petals": 3}] * 3
    levels = as_column(network.levels_["kind"], "kind")
    np.testing.assert_allclose(
        confidence_in_fills(network, as_table(X), "kind", levels),
        network.predict_proba(X, "kind")[0],
    )
