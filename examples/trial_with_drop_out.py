"""A treatment effect from a trial with drop-out: complete cases, one fill, and pooled draws."""

import numpy as np
import polars as pl

import graphlearn as gl

# Treatment lowers the score by 5 at two months, and so by 4 at eight. Those who do badly leave.
rng, n = np.random.default_rng(0), 400
treated, before = rng.integers(2, size=n), rng.normal(24, 8, n).round()
month_2 = (5 + 0.6 * before - 5 * treated + rng.normal(0, 7, n)).round()
month_8 = (0.8 * month_2 + rng.normal(0, 4, n)).round()
left = rng.logistic(size=n) < (month_2 - 19) / 3
whole = pl.DataFrame(
    {
        "arm": np.where(treated, "therapy", "usual care"),
        "before": before,
        "month_2": month_2,
        "month_8": month_8,
    }
)
trial = whole.with_columns(pl.Series("month_8", np.where(left, np.nan, month_8), nan_to_null=True))
print(gl.explain_gaps(trial))


def effect(table):
    """The arms' difference at eight months, given the score before, and its standard error."""
    design = np.column_stack([table["arm"] == "therapy", table["before"], np.ones(len(table))])
    slopes, squares = np.linalg.lstsq(design, table["month_8"])[:2]
    return slopes[0], np.sqrt(
        squares[0] / (len(table) - 3) * np.linalg.inv(design.T @ design)[0, 0]
    )


network = gl.GaussianNetwork().fit(trial)
pooled = gl.pool([effect(copy) for copy in network.sample(trial, n_draws=20)])
for name, (estimate, error) in {
    "Had nobody left": effect(whole),
    "Complete cases": effect(trial.drop_nulls()),
    "One fill": effect(network.impute(trial)),
    "20 draws, pooled": pooled.select("estimate", "standard_error").row(0),
}.items():
    print(f"{name:18}{estimate:6.2f} ± {error:.2f}")
