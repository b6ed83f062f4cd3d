"""The questions that every network answers, built from its beliefs."""

import functools
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable
from dataclasses import replace
from typing import Any, ClassVar, Self, TypeVar, cast

import networkx as nx
from sklearn.base import BaseEstimator, clone
from sklearn.utils.validation import check_is_fitted

from graphlearn.core import Array, as_seed, check_choice, check_number, nearest, threaded
from graphlearn.features import check_max_rank
from graphlearn.networks.beliefs import Target
from graphlearn.networks.decoders import Decoder, Ranking, check_question
from graphlearn.networks.encoding import DeclaredTarget, Schema, declare, screened
from graphlearn.networks.filling import (
    Imputation,
    Rules,
    Withheld,
    check_rules_for,
    impute,
    warn_of_withheld,
)
from graphlearn.networks.questions import (
    MAX_DIMENSIONS,
    FittedNetwork,
    RecordEmbedding,
    audit,
    contributions,
    read_candidates,
    score,
)
from graphlearn.networks.related import check_groups_whole
from graphlearn.records import Chunks, Table, as_chunks, is_dask, rowwise, with_fills
from graphlearn.relations import Declaration, check_columns, check_only_groups, fitted_graph

Method = TypeVar("Method", bound=Callable[..., Any])


def _by_partition(method: Method) -> Method:
    """Answer a Dask frame lazily, once it is known that no partition cuts a group."""
    lazy = rowwise(method)

    @functools.wraps(method)
    def answer(self: "Network", X: Any, *args: Any, **kwargs: Any) -> Any:
        if is_dask(X) and self._relates_records and self._fitted.schema.relating:
            check_groups_whole(self._fitted.schema.relating, as_chunks(X))
        return lazy(self, X, *args, **kwargs)

    return cast(Method, answer)


class Network(BaseEstimator, ABC):
    """A network fits a `Model`; everything that a user can ask of it is here."""

    graph: nx.Graph | None
    kernels: Any
    max_rank: Any
    n_jobs: int | None
    random_state: Any
    _state: Any
    # The most classes on a default complete graph, for a network that prefers a star.
    _star_above: ClassVar[int | None] = None
    # Whether records inform each other. If not, a group serves only to deal the folds.
    _relates_records: ClassVar[bool] = False

    @abstractmethod
    def _learn(
        self, chunks: Chunks, declaration: Declaration, target: DeclaredTarget | None, seed: int
    ) -> Any:
        """The fitted state: a `FittedNetwork`, or an object whose ``fitted`` is one."""

    def fit(self, X: Any, y: None = None) -> Self:
        """Learn the relations from records, each of which teaches with whatever it holds.

        Parameters
        ----------
        X : records
            A pandas, polars, Arrow or Dask table, a dict of columns, a list of dicts, or a 2-D
            array.
        y : None
            A label is one more column of ``X``. To pass it apart, use `NetworkClassifier`.

        Notes
        -----
        The kernels are copied, and the graph is left alone. Graphs and your own objects in the
        cells are not copied, so do not change them afterwards. Two classes may share a column; when
        one is predicted, the other is hidden with it. A relation that no record observes
        contributes nothing, with a warning. Of a label with over 64 levels, one that occurs once
        gets no feature.
        """
        self._check_no_y(y)
        return self._fit(as_chunks(X), None, infer=True)

    @staticmethod
    def _check_no_y(y: Any) -> None:
        if y is not None:
            raise TypeError(
                "A network takes no y: put it in X as a column, or wrap the network in "
                "NetworkClassifier or NetworkRegressor."
            )

    @threaded
    def _fit(self, chunks: Chunks, target: DeclaredTarget | None, *, infer: bool) -> Self:
        declared = functools.partial(self._declare, target=target, lenient=chunks.naming == "keys")
        chunks, declaration = screened(chunks, declared, self.graph, target)
        if self._relates_records:
            check_groups_whole(declaration.relating, chunks)
        # The commands make a graph for a user who gave none, and mark it so.
        is_default = self.graph is None or bool(self.graph.graph.get("inferred"))
        relating = tuple(node for node in declaration.relating if infer or not node.inferred)
        declaration = replace(declaration, relating=relating, is_open=infer and is_default)
        self._state = self._learn(chunks, declaration, target, as_seed(self.random_state))
        return self

    def _declare(self, names: Any, target: DeclaredTarget | None, *, lenient: bool) -> Declaration:
        check_max_rank(self.max_rank)
        declaration = declare(self.graph, self.kernels, names, target, self._star_above)
        check_columns([*declaration.nodes, *declaration.relating], names, lenient=lenient)
        if not self._relates_records:
            check_only_groups(declaration.relating, type(self).__name__)
        return declaration

    def _declared(self, schema: Schema, target: DeclaredTarget | None) -> int | None:
        """The class that an adapter predicts, or that the graph marks as the target."""
        nodes = self.graph.nodes(data="target") if isinstance(self.graph, nx.Graph) else ()
        names = [target.name] if target else [name for name, marked in nodes if marked]
        return next((schema.names.index(name) for name in names if name in schema.names), None)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_state")

    @property
    def _fitted(self) -> FittedNetwork:
        check_is_fitted(self)
        return self._state if isinstance(self._state, FittedNetwork) else self._state.fitted

    def _question(
        self, X: Any, name: Hashable, question: str | None = None, partial: bool = False
    ) -> tuple[Decoder, Target, Table]:
        """A class's decoder and the records. ``question`` is one that not every kind answers."""
        _, target = self._fitted.target(name)
        if question is not None:
            check_question(question, target.source)
        check_choice("partial", partial, [False, True])
        if partial:
            check_question("partial", target.source)
        fitted, table = self._fitted.among(target.schema.table(X, target.index), target.index)
        decoder, target = fitted.target(name)
        return decoder, replace(target, partial=partial), table

    @_by_partition
    @threaded
    def predict(
        self, X: Any, target: Hashable, *, candidates: Any = None, partial: bool = False
    ) -> Array:
        """Predict one class for each record. By default, what ``X`` holds for it is ignored.

        Parameters
        ----------
        X : records
        target : hashable
            The class.
        candidates : sequence or table, optional
            Objects to choose from. By default labels and objects come from ``candidates_``, with
            the common ones favoured, and numbers, vectors, sets and sequences are free.
        partial : bool
            For a set or a sequence, take what ``X`` holds for it as part of the truth: members
            known to be in the set, or a sequence with gaps.

        Returns
        -------
        ndarray
            ``(n,)`` in the training type for a label or number, ``(n, d)`` for a vector, and an
            object array for the rest.

        Notes
        -----
        A sequence among candidates is chosen by the class's kernel. With ``partial``, candidates
        that contradict the record come last, a known member or token that training did not show is
        kept, and gaps past the longest training sequence get the commonest token.

        If the graph relates the records, those of ``X`` inform each other, by their cells of the
        target too.
        """
        decoder, asked, table = self._question(X, target, partial=partial)
        if candidates is None:
            return decoder.predict(asked, table)
        return decoder.predict_among(asked, table, read_candidates(asked.source, candidates))

    @_by_partition
    @threaded
    def predict_proba(self, X: Any, target: Hashable, *, partial: bool = False) -> Array:
        """Calibrated probabilities of a label's levels, or of each member being in a set.

        They stand in the order of ``levels_[target]``. With ``partial``, the members that ``X``
        holds are known to be in the set, and get 1.
        """
        decoder, asked, table = self._question(X, target, "predict_proba", partial)
        return decoder.predict_proba(asked, table)

    @_by_partition
    @threaded
    def predict_interval(self, X: Any, target: Hashable, *, level: float = 0.9) -> Array:
        """Bounds ``(n, 2)`` that hold a number with probability ``level``, for any pattern."""
        check_number("level", level, above=0, below=1)
        decoder, asked, table = self._question(X, target, "predict_interval")
        return decoder.predict_interval(asked, table, level)

    @_by_partition
    @threaded
    def rank(
        self,
        X: Any,
        target: Hashable,
        *,
        candidates: Any = None,
        k: int = 10,
        partial: bool = False,
    ) -> Ranking:
        """The ``k`` best candidates for each record, as a `Ranking`.

        ``candidates`` is a sequence of objects, or a table with the class's columns; by default
        ``candidates_[target]``. ``k`` is clipped to their number, and ties go to the earlier one.
        Without candidates, sets and sequences are built; ``partial`` is as in `predict`.

        A built set scores its expected F1, and a built sequence about its log probability. Its
        index is -1 if it is not among ``candidates_``. Where fewer than ``k`` sequences exist, the
        rest are None and score ``-inf``.
        """
        check_number("k", k, least=1, whole=True)
        decoder, asked, table = self._question(X, target, partial=partial)
        given = None if candidates is None else read_candidates(asked.source, candidates)
        return decoder.rank(asked, table, given, k)

    @_by_partition
    @threaded
    def confidence(self, X: Any, target: Hashable) -> Array:
        """The probability that the predicted label or object is right; NaN with no evidence.

        For a set or a sequence, right means exactly right. A record that carries an unseen level is
        calibrated on the training records whose level occurs once.
        """
        decoder, asked, table = self._question(X, target, "confidence")
        return decoder.confidence(asked, table)

    @_by_partition
    @threaded
    def contributions(self, X: Any, target: Hashable) -> dict[Hashable, Array]:
        """For each other class, how much lower each record's answer would be without it.

        The answer is a number before any rounding (a time counts in days), or the probability of
        the level that is predicted for a label. A class that the record lacks gets 0. Contributions
        do not add up to the answer: of two classes that say the same, each can be spared. Among
        related records, a column is taken from them all, so a record may gain by one that it lacks.
        Groups, the time and links have contributions too.
        """
        return contributions(self._fitted, X, target)

    @_by_partition
    @threaded
    def embed(self, X: Any, *, dimensions: int = 10) -> Array:
        """Each record as a point ``(n, dimensions)`` in one space, whichever classes it holds.

        The directions that the classes share come first, and asking for more leaves the earlier
        ones as they are. Every class counts, labels too, and so does what related records share. A
        record with nothing in it lies at the origin, and dimensions beyond the classes' are 0.
        """
        check_number("dimensions", dimensions, least=1, most=MAX_DIMENSIONS, whole=True)
        fitted, table = self._fitted.among(self._fitted.schema.table(X))
        embedding = fitted.cache.fill(fitted, "embedding", lambda: RecordEmbedding.fit(fitted))
        return embedding(fitted.schema, table, dimensions)

    def impute(
        self,
        X: Any,
        *,
        min_confidence: float | None = None,
        where: Any = None,
        lower: Any = None,
        upper: Any = None,
    ) -> Any:
        """A copy of ``X``, in the same kind of container, with its gaps filled.

        A fill is what `predict` answers, made valid: it has its column's type and lies in its
        training range, unless a bound or an exact rule of the training records, such as a sum, puts
        it outside. Related records add their own range.

        Observed cells never change, and a class's absent column is added. A cell that does not
        apply, such as the cigarettes of a non-smoker, stays a gap. One fill for each gap suits
        prediction; for a standard error or a p-value, use `sample`.

        Parameters
        ----------
        X : records
        min_confidence : float, optional
            A label, object, set or sequence that is less likely than this to be right stays
            missing. By default it is 0.5 for a class of kind "object" and for a label that nearly
            names its row, and 0 for the rest.
        where : dict, optional
            From a column to a boolean array, or True for all rows: just those of its gaps are
            filled, whether or not they seem to apply.
        lower, upper : dict, optional
            From a column to a bound, or to an array with one for each row and NaN for none. The
            fill is then the value to expect, given that it lies within the bounds.

        Notes
        -----
        Values for each row go by position, and a missing condition counts as false. A Dask frame
        takes only single values. Numbers, times and vectors take bounds, which are inclusive; a
        column of vectors also takes ``(n, d)`` or ``(1, d)``. A column that was never negative
        stays so, unless a bound demands otherwise.

        ``where`` and ``min_confidence`` only leave gaps open, and change no other fill. A
        sequence's confidence is the chance that all of its fills are right. Exact rules are sought
        among labels, numbers, times, and vector classes of at most 128 columns.
        """
        check_number("min_confidence", min_confidence, least=0, most=1, also=[None])
        check_rules_for(X, where=where, lower=lower, upper=upper)
        return self._impute(X, min_confidence, where=where, lower=lower, upper=upper)

    @_by_partition
    def _impute(self, X: Any, min_confidence: float | None, **rules: Any) -> Any:
        filled, found = self._filled(X, min_confidence, None, **rules)
        warn_of_withheld(found.withheld)
        return filled

    @threaded
    def _filled(
        self, X: Any, min_confidence: float | None, level: float | None, **rules: Any
    ) -> tuple[Any, Imputation]:
        fitted = self._fitted
        table = fitted.schema.table(X)
        checked = Rules.read(fitted.schema, X, table, **rules)
        found = impute(fitted, table, checked, min_confidence, level)
        return with_fills(X, found.fills), found

    def sample(
        self,
        X: Any,
        *,
        n_draws: int = 20,
        where: Any = None,
        lower: Any = None,
        upper: Any = None,
        shift: Any = None,
        ignore: Any = None,
        random_state: Any = None,
    ) -> list[Any]:
        """Completed copies of ``X`` for multiple imputation, each in its kind of container.

        Gaps are drawn jointly, and with the uncertainty of the model. Analyse every copy, and
        combine the results with `pool`. The draws learn from ``X`` beside the training records
        that the network keeps, and count a record that is in both once. A cell that does not
        apply stays a gap, and so does one whose value would name another person, such as an e-mail.

        Parameters
        ----------
        X : records
            In memory.
        n_draws : int
        where, lower, upper : dict, optional
            As in `impute`; ``where`` also lets a column of names be drawn. A bound truncates the
            draw, even outside the training range.
        shift : dict, optional
            From a column of numbers or times to what is added to its drawn values: one amount, or
            one for each row. It tests how much a result rests on gaps being at random. Other
            columns' draws stay as they are, unless an exact relation ties them to it.
        ignore : array of bool, optional
            Rows that are drawn but teach nothing. Ignoring a trial's treated arm draws its
            drop-outs like the controls.
        random_state : int, optional
            By default the network's.

        Notes
        -----
        Gaps are taken as missing at random, apart from their bounds and ``shift``. Records may be
        related by a group, a time or links, and a group's own columns are drawn once for it. A
        `DataWarning` tells of chains that did not settle, and of columns that no row holds
        together. Below a detection limit, draws come from a linear censored regression, whose tail
        the data cannot check. Gaps inside sequences and wide vectors are drawn last, so the
        record's other gaps do not depend on them, and those in sequences carry no uncertainty of
        the model. Time grows in proportion to the draws, the rows, and the variables that have
        gaps.
        """
        check_number("n_draws", n_draws, least=1, whole=True)
        if is_dask(X):
            raise TypeError("sample needs X in memory. Pass X.compute().")
        rules = {"where": where, "lower": lower, "upper": upper, "shift": shift, "ignore": ignore}
        draws = self._drawn(X, n_draws, random_state, **rules)
        warn_of_withheld(draws[0][1])
        return [copy for copy, _ in draws]

    @threaded
    def _drawn(
        self, X: Any, n_draws: int, random_state: Any, **given: Any
    ) -> list[tuple[Any, list[Withheld]]]:
        # The sampler is compiled, and numba is slow to import.
        from graphlearn.networks.draws.copies import draw_copies

        fitted = self._fitted
        seed = fitted.seed if random_state is None else as_seed(random_state)
        return draw_copies(fitted, X, n_draws, seed, **given)

    @_by_partition
    @threaded
    def audit(self, X: Any) -> dict[Hashable, Array]:
        """For each class, how badly each record's object fits the rest of that record.

        The score is the log odds, in nats, by which the record suggests that the object belongs
        to another: higher is worse, and above 3 deserves a look. It is NaN for a missing object,
        and where the record holds nothing to judge it by.

        An unseen level gets 15. A set's new member is flagged too, unless new members were common
        in training. A training record is judged by a model that was fitted without it.
        """
        return audit(self._fitted, self._fitted.schema.table(X))

    @threaded
    def score(self, X: Any, target: Hashable) -> float:
        """How well a class is predicted, in the records that hold it.

        It is accuracy for a label or a sequence, R² for a number or a vector, mean F1 for a set,
        and for any other object its mean reciprocal rank among those of ``X``.
        """
        fitted = self._fitted
        chunks = as_chunks(X) if is_dask(X) else as_chunks(fitted.schema.table(X))
        if self._relates_records:
            check_groups_whole(fitted.schema.relating, chunks)
        return score(fitted, chunks, target)

    @property
    def relations_(self) -> list[tuple[Hashable, ...]]:
        """The relations, each a tuple of classes in the graph's node order."""
        return [self._fitted.schema.named(members) for members in self._fitted.schema.relations]

    @property
    @threaded
    def graph_(self) -> nx.Graph:
        """The fitted graph: each class's columns, kernel and kind, and each relation's strength."""
        fitted = self._fitted
        strengths = fitted.cache.get("strengths", lambda: fitted.model.strengths(fitted.batch))
        return fitted_graph(
            (encoder.source for encoder in fitted.schema.encoders),
            dict(zip(self.relations_, strengths, strict=True)),
            fitted.schema.hyperedges,
            fitted.schema.relating,
        )

    @property
    def levels_(self) -> dict[Hashable, Array]:
        """Each label's sorted levels, and each set's sorted members."""
        found = ((t.source.name, decoder.levels(t)) for decoder, t in self._fitted.targets())
        return {name: levels for name, levels in found if levels is not None}

    @property
    def candidates_(self) -> dict[Hashable, Array]:
        """Each class's default candidates: a label's levels, or up to 5,000 training objects."""
        return {t.source.name: decoder.candidates(t) for decoder, t in self._fitted.targets()}

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The parameters; with ``deep``, also each kernel's as ``kernels__class__parameter``."""
        params: dict[str, Any] = super().get_params(deep)
        for name, kernel in self.kernels.items() if deep and isinstance(self.kernels, dict) else ():
            params[f"kernels__{name}"] = kernel
            if isinstance(kernel, BaseEstimator):
                params |= {f"kernels__{name}__{k}": v for k, v in kernel.get_params().items()}
        return params

    def set_params(self, **params: Any) -> Self:
        """Set parameters. ``kernels__class__parameter`` works on a copy of the class's kernel."""
        nested = {key: params.pop(key) for key in sorted(params) if key.startswith("kernels__")}
        super().set_params(**params)
        for key, value in nested.items():
            nodes = self.graph.nodes(data="kernel") if isinstance(self.graph, nx.Graph) else ()
            known = dict(nodes) | dict(self.kernels or {})
            path = key.removeprefix("kernels__")
            owners = [name for name in known if f"{path}__".startswith(f"{name}__")]
            name = max(owners, key=lambda owner: len(str(owner)), default=path.partition("__")[0])
            if parameter := path[len(str(name)) + 2 :]:
                if known.get(name) is None:
                    given = [name for name, kernel in known.items() if kernel is not None]
                    raise ValueError(
                        f"{key} needs a kernel for {name!r}, in kernels or on the graph. "
                        + nearest(name, given)
                    )
                value = clone(known[name]).set_params(**{parameter: value})
            self.kernels = {**(self.kernels or {}), name: value}
        return self
