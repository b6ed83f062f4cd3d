"""Figure 2 of Pelckmans et al.: a record without inputs still has a label, and that helps.

The true rule is x₁ > 0. Many of the negative records have lost their inputs, so an SVM on the
complete ones takes that class for rare and crowds it. The expected risk gives the class back its
weight. Saves paper_figure_2.png in the current folder.
"""

import numpy as np
from matplotlib.figure import Figure

import graphlearn as gl
from graphlearn import kernels

rng = np.random.default_rng(0)
fresh = rng.normal(size=(5000, 2))


def experiment():
    """100 records of two equal, overlapping classes, and the two models."""
    y = np.arange(100) % 2 == 0
    X = rng.normal(size=(100, 2))
    X[:, 0] += np.where(y, 0.8, -0.8)
    complete = rng.random(100) > np.where(y, 0.1, 0.6)
    X[~complete] = np.nan

    def fit(X, y):
        return gl.AdditiveSVC("joint", kernel=kernels.RBF(gamma=0.1)).fit(X, y)

    models = {"SVM on the complete records": fit(X[complete], y[complete])}
    return X, y, {**models, "SVM&mv on all records": fit(X, y)}


def agreement(model):
    return model.score(fresh, fresh[:, 0] > 0)


draws = [experiment() for _ in range(10)]
X, y, models = draws[0]
print("Agreement with the true rule: in the picture, and on average over 10 draws")
for name, model in models.items():
    mean = np.mean([agreement(others[name]) for _, _, others in draws])
    print(f"  {name:28} {agreement(model):.1%}  {mean:.1%}")

axis = np.linspace(-4, 4, 80)
grid = np.stack(np.meshgrid(axis, axis), axis=-1).reshape(-1, 2)
figure = Figure(figsize=(9, 5), layout="constrained")
panels = figure.subplots(1, 2, sharey=True)
for panel, (name, model) in zip(panels, models.items(), strict=True):
    scores = model.decision_function(grid).reshape(len(axis), len(axis))
    panel.contourf(axis, axis, scores, [-np.inf, 0, np.inf], colors=["#fbe9dc", "#e0ecf6"])
    panel.contour(axis, axis, scores, [0], colors="black")
    panel.axvline(0, color="grey", linestyle="--", label="true rule")
    panel.plot(*X[y].T, "x", color="tab:blue", label="positive")
    panel.plot(*X[~y].T, "s", color="tab:orange", fillstyle="none", label="negative")
    panel.set(title=f"{name}: {agreement(model):.0%}", xlabel="x₁")
panels[0].set_ylabel("x₂")
figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=3)
figure.savefig("paper_figure_2.png", dpi=120)
print("Saved paper_figure_2.png")
