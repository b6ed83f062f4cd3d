import numpy as np
import pandas as pd

import graphlearn as gl


def test_a_few_typing_errors_do_not_hide_an_order():
    rng = np.random.default_rng(0)
    start, stay = rng.uniform(0, 365, 600), rng.exponential(2, (2, 600))
    X = pd.DataFrame({"in": start, "surgery": start + stay[0], "out": start + stay.sum(axis=0)})
    X.loc[[3, 200], "surgery"] -= 30
    X.loc[400, "surgery"] += 30
    asked = pd.DataFrame({"in": start[:50], "surgery": np.nan, "out": start[:50] + 0.1})
    filled = gl.GaussianNetwork().fit(X).impute(asked)
    assert filled["surgery"].between(asked["in"], asked["out"]).all()


def test_the_tail_of_a_difference_is_no_typing_error():
    rng = np.random.default_rng(0)
    first = rng.normal(0, 5, 3000)
    X = pd.DataFrame({"first": first, "second": first + rng.normal(2.5, 1, 3000)})
    asked = X.assign(second=np.nan)
    (drawn,) = gl.GaussianNetwork().fit(X).sample(asked, n_draws=1)
    assert (drawn["second"] < drawn["first"]).sum() > 5
