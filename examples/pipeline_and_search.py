"""The table estimators in a scikit-learn pipeline, a grid search and cross-validation."""

import numpy as np
from sklearn.compose import TransformedTargetRegressor
from sklearn.datasets import load_diabetes, load_wine
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import graphlearn as gl

rng = np.random.default_rng(0)


def with_gaps(X):
    return np.where(rng.random(X.shape) < 0.25, np.nan, X)


def add_ratio(X):
    """A derived column, which is missing wherever one of its parts is."""
    return np.column_stack([X, X[:, 6] / X[:, 5]])


X, y = load_wine(return_X_y=True)
X = with_gaps(X)

# No imputer, scaler or encoder is needed, so a pipeline holds only what you know of the data.
pipeline = make_pipeline(FunctionTransformer(add_ratio), gl.AdditiveClassifier())
print(f"Wine, a quarter hidden: accuracy {cross_val_score(pipeline, X, y).mean():.3f}")

# AdditiveClassifier tunes itself. The paper's SVM has a C to search for.
search = GridSearchCV(gl.AdditiveSVC(max_completions=4), {"C": [0.01, 0.1, 1]}, cv=3).fit(X, y)
print(f"AdditiveSVC: accuracy {search.best_score_:.3f} with {search.best_params_}")

X, y = load_diabetes(return_X_y=True)
on_logs = TransformedTargetRegressor(gl.AdditiveRegressor(), func=np.log, inverse_func=np.exp)
grid = {"regressor__interactions": [0, [(2, 8)], "auto"]}
search = GridSearchCV(on_logs, grid).fit(with_gaps(X), y)
print(f"Diabetes, a quarter hidden: R² {search.best_score_:.3f} with {search.best_params_}")
