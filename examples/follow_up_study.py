"""A follow-up study, from its file to survival curves and a pooled hazard ratio.

It needs statsmodels, and writes `follow_up.csv` and `follow_up.png`.
"""

import networkx as nx
import numpy as np
import polars as pl
import statsmodels.formula.api as smf

import graphlearn as gl

# Treatment multiplies the hazard by 0.6, and a unit of the marker by 2; sodium is best at 140.
# As in R's data, a status of 1 is a censored time and 2 a death. Early deaths often lack a marker.
rng, n = np.random.default_rng(0), 800
treated, age, marker = rng.integers(2, size=n), rng.integers(40, 85, n), rng.normal(size=n)
sodium = rng.normal(140, 4, n).round()
ratio = 0.6**treated * 2**marker * np.exp(0.04 * (age - 60) + 0.2 * np.abs(sodium - 140))
death = rng.exponential(3000 / ratio)
last_seen = rng.uniform(365, 1826, n)
days = np.ceil(np.minimum(death, last_seen))
marker[rng.random(n) < np.where(days < 300, 0.5, 0.2)] = np.nan
columns = {"arm": np.where(treated, "drug", "control"), "age": age, "marker": marker.round(2)}
columns |= {"sodium": sodium, "days": days, "status": 1 + (death < last_seen)}
pl.DataFrame(columns, nan_to_null=True).write_csv("follow_up.csv")

study = gl.read_table("follow_up.csv").with_columns(died=pl.col("status") == 2).drop("status")
print(gl.evaluate(gl.AdditiveSurvival(), study, ("days", "died"), folds=3))

X, y = study.drop("days", "died"), {"time": study["days"], "event": study["died"]}
model = gl.AdditiveSurvival(monotone={"age": 1}).fit(X, y)
gl.plot.survival(model, X, by="arm").savefig("follow_up.png")
for arm in ("control", "drug"):
    one, three = model.predict_survival([{"arm": arm, "age": 70}], [365, 1095])[0]
    print(f"Aged 70, {arm}, nothing else known: {one:.0%} live one year, and {three:.0%} three")

graph = nx.complete_graph([*X.columns, "death"])
graph.add_node("death", kind="survival", columns=["days", "died"])
copies = gl.GaussianNetwork(graph).fit(study).sample(study, n_draws=20)
formula = "days ~ arm + age + marker + abs(sodium - 140)"
cox = [smf.phreg(formula, c.to_pandas(), status="died").fit() for c in copies]
print("Hazard ratios, pooled over 20 draws:")
print(gl.pool(cox).select("term", pl.col("estimate", "low", "high").exp(), "missing_information"))
