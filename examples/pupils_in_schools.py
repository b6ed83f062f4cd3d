"""A multilevel study with gaps in pupils' and in schools' columns, to a pooled mixed model."""

import networkx as nx
import numpy as np
import pandas as pd
import statsmodels.formula.api as smf

import graphlearn as gl

# A point of reading and a point of funding each add 0.5 to the exam. Schools differ besides.
rng, school = np.random.default_rng(0), np.repeat(np.arange(50), 12)
funding, quality = rng.standard_normal((2, 50))[:, school]
reading = rng.normal(0.3 * funding)
exam = rng.normal(0.5 * reading + 0.5 * funding + 0.55 * quality, 0.84)
whole = pd.DataFrame({"school": school, "funding": funding, "reading": reading, "exam": exam})

# Pupils who did badly often lack a reading score, some missed the exam, and ten schools kept their
# funding to themselves.
pupils = whole.assign(
    reading=whole.reading.mask(rng.logistic(size=len(whole)) > 1 + 1.5 * exam),
    exam=whole.exam.mask(rng.random(len(whole)) < 0.1),
    funding=whole.funding.mask(school < 10),
)

graph = nx.Graph()
graph.add_node("school", kind="group")
copies = gl.GaussianNetwork(graph).fit(pupils).sample(pupils, n_draws=10)
print("Values of funding in one school:", copies[0].groupby("school").funding.nunique().max())


def mixed_model(table):
    return smf.mixedlm("exam ~ reading + funding", table, groups="school").fit()


def intraclass_correlation(fit):
    between = fit.cov_re.iloc[0, 0]
    return between / (between + fit.scale)


fits = [mixed_model(copy) for copy in copies]
print(gl.pool(fits, complete_df=48).select("term", "estimate", "low", "high"))
for name, own in {
    "Without gaps": [mixed_model(whole)],
    "Complete rows": [mixed_model(pupils.dropna())],
    "10 draws": fits,
}.items():
    slopes = np.mean([fit.fe_params[["reading", "funding"]] for fit in own], axis=0)
    correlation = np.mean([intraclass_correlation(fit) for fit in own])
    print(f"{name:14} slopes {slopes.round(2)}, intraclass correlation {correlation:.2f}")
