"""The peers of the table estimators, generated tables, and three ways of hiding cells."""

import warnings

import numpy as np
import pandas as pd
from scipy.stats import rankdata
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.metrics import log_loss, r2_score
from sklearn.model_selection import KFold, StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import graphlearn as gl

HIDING = ("as is", "at random", "by other columns", "by the value")


def with_categories(frame):
    text = [name for name in frame if not pd.api.types.is_numeric_dtype(frame[name])]
    return frame.astype(dict.fromkeys(text, "category"))


def as_codes(frame):
    """Numbers as they are and categories as their codes, with NaN for a gap."""
    coded = {name: frame[name].cat.codes for name in frame.select_dtypes("category")}
    return frame.assign(**{name: c.where(c >= 0) for name, c in coded.items()}).astype(float)


def hide(frame, how, seed=0):
    """Hide 30% of the cells, with a chance that may rise with the rank of a deciding value."""
    if how == "as is":
        return frame
    rng = np.random.default_rng(seed)
    chance = np.full(frame.shape, 0.3)
    if how != "at random":
        codes = as_codes(frame)
        ranks = (rankdata(codes.fillna(codes.median()), axis=0) - 0.5) / len(frame)
        chance = 0.6 * (ranks if how == "by the value" else np.roll(ranks, 1, axis=1))
    return frame.mask(rng.random(frame.shape) < chance)


def generated(n, columns=24, classes=2, seed=0):
    """Correlated numbers, 20% missing, with curves, a step and two pairs; 0 classes is a number."""
    rng = np.random.default_rng(seed)
    x = 0.8 * rng.normal(size=(columns, n)) + 0.6 * rng.normal(size=(4, n))[np.arange(columns) % 4]
    signal = x[0] + np.sin(2 * x[1]) + x[2] ** 2 / 2 - np.abs(x[3]) + 0.8 * (x[6] > 0.5)
    signal += x[4] * x[5] + np.tanh(x[7]) * (x[8] > 0) + x[9:14].sum(axis=0) / 5
    if classes > 2:
        others = np.sin(2 * x[: classes - 1]) + x[10 : 9 + classes]
        y = (np.vstack([signal, others]) + rng.gumbel(size=(classes, n))).argmax(axis=0)
    elif classes:
        y = (signal + rng.logistic(size=n) > 0).astype(int)
    else:
        y = signal + rng.normal(size=n) / 2
    x[rng.random(x.shape) < 0.2] = np.nan
    return pd.DataFrame({f"x{j}": column for j, column in enumerate(x)}), y


def additive(X, y, labels, n_jobs=1):
    model = gl.AdditiveClassifier if labels else gl.AdditiveRegressor
    return model(n_jobs=n_jobs).fit(X, y)


def lightgbm(X, y, labels, n_jobs=1):
    from lightgbm import LGBMClassifier, LGBMRegressor

    return (LGBMClassifier if labels else LGBMRegressor)(verbose=-1, n_jobs=n_jobs).fit(X, y)


def stopped_lightgbm(X, y, labels):
    from lightgbm import LGBMClassifier, LGBMRegressor, early_stopping

    folds = (StratifiedKFold if labels else KFold)(5, shuffle=True, random_state=0)
    train, held = next(folds.split(X, y))
    model = (LGBMClassifier if labels else LGBMRegressor)(
        n_estimators=2000, learning_rate=0.05, verbose=-1, n_jobs=1
    )
    stop = early_stopping(50, verbose=False)
    held_out = [(X.iloc[held], y[held])]
    with warnings.catch_warnings():
        # LightGBM 4.7 renames this argument.
        warnings.filterwarnings("ignore", message=".*eval_set")
        return model.fit(X.iloc[train], y[train], eval_set=held_out, callbacks=[stop])


class _CatBoost:
    """CatBoost, which takes a label's gap only as a level of its own."""

    def __init__(self, model):
        self.model = model

    @staticmethod
    def read(X):
        labels = X.select_dtypes("category")
        return X.assign(**{name: labels[name].cat.codes for name in labels})

    @property
    def classes_(self):
        return self.model.classes_

    def predict(self, X):
        return self.model.predict(self.read(X), thread_count=1)

    def predict_proba(self, X):
        return self.model.predict_proba(self.read(X), thread_count=1)


def stopped_catboost(X, y, labels):
    from catboost import CatBoostClassifier, CatBoostRegressor

    folds = (StratifiedKFold if labels else KFold)(5, shuffle=True, random_state=0)
    train, held = next(folds.split(X, y))
    model = (CatBoostClassifier if labels else CatBoostRegressor)(
        cat_features=list(X.select_dtypes("category")),
        early_stopping_rounds=50,
        thread_count=1,
        verbose=False,
        allow_writing_files=False,
    )
    X = _CatBoost.read(X)
    return _CatBoost(model.fit(X.iloc[train], y[train], eval_set=(X.iloc[held], y[held])))


def ebm(X, y, labels):
    from interpret.glassbox import ExplainableBoostingClassifier, ExplainableBoostingRegressor

    model = ExplainableBoostingClassifier if labels else ExplainableBoostingRegressor
    return model(interactions=0, outer_bags=4, n_jobs=1).fit(X, y)


def _encoded(numbers):
    return make_column_transformer(
        (numbers, make_column_selector(dtype_exclude="category")),
        (OneHotEncoder(handle_unknown="ignore"), make_column_selector(dtype_include="category")),
        sparse_threshold=0,
    )


def forest(X, y, labels):
    model = RandomForestClassifier if labels else RandomForestRegressor
    return make_pipeline(_encoded("passthrough"), model(random_state=0)).fit(X, y)


def linear(X, y, labels):
    numbers = make_pipeline(SimpleImputer(add_indicator=True), StandardScaler())
    model = LogisticRegression(max_iter=1000) if labels else RidgeCV(np.logspace(-2, 3, 11))
    return make_pipeline(_encoded(numbers), model).fit(X, y)


PEERS = {
    "EBM": ebm,
    "LightGBM stopped": stopped_lightgbm,
    "LightGBM": lightgbm,
    "forest": forest,
    "linear": linear,
}


def cross_validated(fit, X, y, labels):
    """The mean over 5 folds of the log loss for labels, or else of R²."""
    scores = []
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        folds = (StratifiedKFold if labels else KFold)(5, shuffle=True, random_state=0)
        for train, test in folds.split(X, y):
            model = fit(X.iloc[train], y[train], labels)
            if labels:
                chances = model.predict_proba(X.iloc[test])
                scores.append(log_loss(y[test], chances, labels=model.classes_))
            else:
                scores.append(r2_score(y[test], model.predict(X.iloc[test])))
    return float(np.mean(scores))
