"""Networks as scikit-learn classifiers, regressors and transformers."""

from collections.abc import Hashable
from typing import Any, Self

import numpy as np
from sklearn.base import (
    BaseEstimator,
    ClassifierMixin,
    OneToOneFeatureMixin,
    RegressorMixin,
    TransformerMixin,
    clone,
)
from sklearn.metrics import r2_score
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, column_or_1d

from graphlearn.core import Array, listing, warn
from graphlearn.networks._base import Network
from graphlearn.networks.encoding import DeclaredTarget
from graphlearn.networks.gaussian._estimator import GaussianNetwork
from graphlearn.records import (
    Chunks,
    Column,
    Table,
    as_chunks,
    as_column,
    as_grid,
    as_table,
    check_width,
    dask_score,
    is_dask,
    rowwise,
    with_column,
    with_fills,
    with_only,
)
from graphlearn.relations import check_labels

_SHARED = {"max_rank": "auto", "n_jobs": None, "random_state": 0}


class Adapter(BaseEstimator):
    """Holds a network, and takes records as scikit-learn passes them."""

    network: Network | None
    network_: Network

    def _fit(
        self, chunks: Chunks, names: tuple[Hashable, ...], target: DeclaredTarget | None
    ) -> Self:
        if not isinstance(self.network, Network | None):
            raise TypeError(
                "network must be a GaussianNetwork, MarginNetwork or PerceptronNetwork; got "
                f"{type(self.network).__name__}. A graph goes inside: GaussianNetwork(graph)."
            )
        network = GaussianNetwork() if self.network is None else clone(self.network)
        changed = {k: getattr(self, k) for k, usual in _SHARED.items() if getattr(self, k) != usual}
        if not names:
            shape = (len(chunks.whole() or ()), 0)
            raise ValueError(
                f"X has 0 feature(s) (shape={shape}) while a minimum of 1 is required."
            )
        self.network_ = network.set_params(**changed)._fit(chunks, target, infer=False)
        self._columns = names
        return self

    @property
    def n_features_in_(self) -> int:
        return len(self._columns)

    @property
    def feature_names_in_(self) -> Array:
        if not all(isinstance(name, str) for name in self._columns):
            raise AttributeError("feature_names_in_ exists only when all the headers are strings.")
        return np.array(self._columns, dtype=object)

    @property
    def _network(self) -> Network:
        check_is_fitted(self)
        return self.network_

    def _records(self, X: Any) -> Any:
        """``X`` for the network. As in scikit-learn, an array stands for the training columns."""
        check_is_fitted(self)
        if is_dask(X) or (table := as_table(X)).naming != "position":
            return X
        check_width(len(table.names), len(self._columns), type(self).__name__)
        if table.names == self._columns:
            return X
        warn(f"X has no headers, so its columns are taken as {listing(self._columns)}, in order.")
        return dict(zip(self._columns, as_grid(X).T, strict=True))

    def set_params(self, **params: Any) -> Self:
        """Set parameters; ``network__name`` reaches the default network too."""
        nested = any(key.startswith("network__") for key in params)
        if nested and params.get("network", self.network) is None:
            params["network"] = GaussianNetwork()
        super().set_params(**params)
        return self

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags


class _Supervised(Adapter):
    _kind: str

    def __init__(
        self,
        network: Network | None = None,
        *,
        target: Hashable = "target",
        max_rank: int | str | None = "auto",
        n_jobs: int | None = None,
        random_state: Any = 0,
    ) -> None:
        self.network = network
        self.target = target
        self.max_rank = max_rank
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(self, X: Any, y: Any) -> Self:
        """Fit a copy of the network. A record whose ``y`` is missing still teaches the rest."""
        if y is None:
            raise ValueError(
                f"{type(self).__name__} requires y to be passed, but the target y is None."
            )
        if getattr(y, "ndim", 1) == 2:
            y = column_or_1d(y, warn=True)
        chunks = as_chunks(X, y)
        if self._kind == "label" and (table := chunks.whole()) is not None and table.y is not None:
            check_labels(table.y, "NetworkRegressor")
        joined = with_column(chunks, self.target, fractional=self._kind == "number")
        self._fit(joined, chunks.names, DeclaredTarget(self.target, self._kind))
        self.network_._fitted.schema.index(self.target)
        return self

    def _labelled(self, X: Any, y: Any, sample_weight: Any) -> tuple[Table, Column, Array | None]:
        """The records whose ``y`` is there, with it and their weights."""
        table = as_table(self._records(X), y, sample_weight)
        assert table.y is not None
        table = table.take(table.y.observed)
        assert table.y is not None
        return table, table.y, table.weight


class NetworkClassifier(ClassifierMixin, _Supervised):
    """A network as a scikit-learn classifier, for pipelines and searches.

    Parameters
    ----------
    network : network, optional
        By default a `GaussianNetwork`. A margin or perceptron network without a graph gets a
        star around the target.
    target : hashable
        The class that ``y`` fills. If the graph lacks it, it is joined to every class.
    max_rank, n_jobs, random_state
        If changed from their defaults, they override the network's.

    Attributes
    ----------
    network_ : network
        The fitted copy, which answers for any class.
    classes_ : ndarray

    Examples
    --------
    >>> import graphlearn as gl
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> gl.NetworkClassifier().fit(X[::2], y[::2]).score(X[1::2], y[1::2]) > 0.9
    True
    """

    _kind = "label"

    @property
    def classes_(self) -> Array:
        return self._network.levels_[self.target]

    def predict(self, X: Any) -> Array:
        """The likeliest class of each record."""
        return self._network.predict(self._records(X), self.target)

    def predict_proba(self, X: Any) -> Array:
        """Calibrated probabilities, in the order of ``classes_``."""
        return self._network.predict_proba(self._records(X), self.target)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Accuracy on the records whose ``y`` is not missing."""
        if is_dask(X):
            return dask_score(self, X, y, sample_weight)
        table, truth, weight = self._labelled(X, y, sample_weight)
        return float(np.average(self.predict(table) == truth.objects(), weights=weight))


class NetworkRegressor(RegressorMixin, _Supervised):
    """A network as a scikit-learn regressor. Its parameters are those of `NetworkClassifier`.

    Attributes
    ----------
    network_ : network
        The fitted copy, which answers for any class.

    Examples
    --------
    >>> import graphlearn as gl
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True)
    >>> gl.NetworkRegressor().fit(X[::2], y[::2]).score(X[1::2], y[1::2]) > 0.35
    True
    """

    _kind = "number"

    def predict(self, X: Any) -> Array:
        """The expected value of each record."""
        return self._network.predict(self._records(X), self.target)

    def predict_interval(self, X: Any, *, level: float = 0.9) -> Array:
        """Bounds ``(n, 2)`` that hold the value with probability ``level``."""
        return self._network.predict_interval(self._records(X), self.target, level=level)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R² on the records whose ``y`` is not missing."""
        if is_dask(X):
            return dask_score(self, X, y, sample_weight)
        table, truth, weight = self._labelled(X, y, sample_weight)
        predicted = as_column(self.predict(table), "y").quantified().values
        return float(r2_score(truth.quantified().values, predicted, sample_weight=weight))


def _zeros(column: Column) -> tuple[Array, Array]:
    """A column's gaps, and for each a 0, which among texts is a text."""
    rows = np.flatnonzero(~column.observed)
    texts = column.codes is not None and all(isinstance(cell, str) for cell in column.values)
    return rows, np.full(len(rows), "0", object) if texts else np.zeros(len(rows), dtype=int)


class NetworkImputer(OneToOneFeatureMixin, TransformerMixin, Adapter):
    """A network as a scikit-learn transformer that fills every gap, for the next step.

    Unlike ``impute``, it also fills cells that do not apply, and objects however unsure it is.

    Parameters
    ----------
    network : network, optional
        By default a `GaussianNetwork`.
    min_confidence : float, optional
        Labels and objects that are less certain than this stay missing.
    max_rank, n_jobs, random_state
        If changed from their defaults, they override the network's.

    Attributes
    ----------
    network_ : network
        The fitted copy.

    Examples
    --------
    >>> import numpy as np
    >>> import graphlearn as gl
    >>> X = np.arange(100.0)[:, None] * [1, 2]
    >>> gl.NetworkImputer().fit(X).transform(np.array([[30, np.nan]]))
    array([[30., 60.]])
    """

    def __init__(
        self,
        network: Network | None = None,
        *,
        min_confidence: float | None = None,
        max_rank: int | str | None = "auto",
        n_jobs: int | None = None,
        random_state: Any = 0,
    ) -> None:
        self.network = network
        self.min_confidence = min_confidence
        self.max_rank = max_rank
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        """Fit a copy of the network. ``y`` is ignored, so that it cannot leak into the fills."""
        chunks = as_chunks(X)
        return self._fit(chunks, chunks.names, None)

    def _idle_columns(self) -> list[Hashable]:
        """Those that the network cannot fill. One that the user's graph omits stays the user's."""
        schema = self._network._fitted.schema
        known = set(schema.columns) if self._network.graph is None else set(self._columns)
        return [name for name in self._columns if name not in known] + [
            name
            for index, encoder in enumerate(schema.encoders)
            if not encoder.source.seen or schema.is_identifier(index)
            for name in encoder.source.columns
        ]

    @rowwise
    def transform(self, X: Any) -> Any:
        """The training columns of ``X``, in their training order, with the gaps filled.

        The container stays of its kind, but a list of rows becomes an array. An id, or a column
        that was wholly missing in training, is filled with 0, so that the next step can take it.
        """
        records, schema = self._records(X), self._network._fitted.schema
        filled = self._network.impute(
            records,
            min_confidence=self.min_confidence or 0.0,
            where=dict.fromkeys(schema.columns, True),
        )
        if idle := self._idle_columns():
            table = as_table(filled)
            filled = with_fills(filled, {name: _zeros(table[name]) for name in idle})
        if as_table(X).naming != "position":
            return with_only(filled, self._columns)
        if isinstance(filled, np.ndarray):
            return filled
        grid = as_grid(filled) if records is X else np.column_stack(list(filled.values()))
        table = as_table(grid)
        return grid.astype(float) if all(table[name].is_numbers for name in table.names) else grid
