"""Finding wrong entries: audit a table against a model of that same table."""

import numpy as np
from sklearn.datasets import load_iris

import graphlearn as gl

iris = load_iris()
table = {
    name.removesuffix(" (cm)"): iris.data[:, j].copy() for j, name in enumerate(iris.feature_names)
}
table["species"] = iris.target_names[iris.target]

# A slipped decimal point, a value from the wrong row, and a wrong label.
table["sepal length"][20] *= 10
table["petal length"][70] = table["petal length"][7]
table["species"][130] = "setosa"

misfit = gl.GaussianNetwork().fit(table).audit(table)
cells = [
    (score, row, name) for name in misfit for row, score in enumerate(np.nan_to_num(misfit[name]))
]
print("row  column         entry    misfit")
for score, row, name in sorted(cells, reverse=True)[:5]:
    print(f"{row:<4} {name:14} {table[name][row]!s:8} {score:.1f}")
