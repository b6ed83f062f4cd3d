"""The max-margin network, solved exactly."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import networkx as nx
import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from graphlearn.core import (
    Array,
    Remedy,
    check_choice,
    check_number,
    generator,
    parallel_map,
    stored,
    warn,
)
from graphlearn.features import Encoder
from graphlearn.networks.encoding import (
    DeclaredTarget,
    Schema,
    fit_class,
    observers,
    prepare,
    warn_of_idle_relations,
)
from graphlearn.networks.margin._base import HYPEREDGE_WIDTH, MaxMarginNetwork, whitening
from graphlearn.networks.margin._model import VotingModel
from graphlearn.networks.margin._operators import Operator, narrowed, operator_of
from graphlearn.networks.margin.solver import (
    MarginProblem,
    MarginSolution,
    solve_by_coordinates,
    solve_with_cvxpy,
    uses_gram,
)
from graphlearn.networks.questions import FittedNetwork
from graphlearn.records import Chunks, Table, positions
from graphlearn.relations import Declaration

# Up to this many records, a hyperedge of any width runs on its Gram matrix.
_GRAM_RECORDS = 3000
_MAX_WIDTH = 2**24
# The commands have no flags for this estimator's parameters.
_OTHER_METHOD = "Try --method gaussian."


@stored("margin-solution", network="fitted")
@dataclass
class MarginFit:
    """The fitted network, with the solver's certificate.

    Attributes
    ----------
    fitted : FittedNetwork
    duals : (relations, n)
        α.
    objective, gap : float
        The primal value, and the relative duality gap.
    steps : int
    """

    fitted: FittedNetwork
    duals: Array
    objective: float
    gap: float
    steps: int


class MarginNetwork(MaxMarginNetwork):
    """The max-margin network of Szedmak, Ni and Gunn, solved exactly.

    Each relation gets an operator that scores its objects together, and all are fitted by one
    convex problem, with a duality gap as the certificate.

    Parameters
    ----------
    graph : networkx.Graph, optional
        The classes and their relations. By default every column, each related to every other;
        above 50 columns, declare a star.
    C_edge, C_record : float or "auto"
        C_R and C_I, the prices of a relation's slack and of a record's. By default
        0.5 / relations and 1 / records.
    nugget : float or "auto"
        ε, a ridge on the dual; by default 0.1 × records. At 0 the problem is the paper's, whose
        solution is often zero.
    D : float or "auto"
        The most weight of one vote in a prediction. By default the votes are averaged.
    scale_features : bool
        Centre and whiten each class's features. Otherwise kernels are used as they are.
    solver : {"coordinate", "cvxpy"}
        Compiled block coordinate ascent, or the slow reference.
    tol : float
        The relative duality gap at which to stop.
    max_iter : int or "auto"
        The most sweeps over the records; by default from 300 for a large problem to 300,000.
    kernels : dict, optional
        Class to kernel, overriding the graph. Tune one as ``kernels__name__k``.
    max_rank : int, "auto" or None
        The most features of a class: by default 64, and 512 for a label. None is exact.
    n_jobs : int, optional
        Threads; by default every core. The result does not depend on it.
    random_state : int

    Attributes
    ----------
    graph_, relations_, levels_, candidates_
        As for every network. A relation's ``strength`` is ‖W_e‖.
    objective_ : float
        The primal optimum.
    duality_gap_ : float
        The relative gap between it and the dual's value.
    dual_coef_ : dict
        For each relation, α of each record; 0 where it is not observed, and for a copy.
    n_iter_ : int

    Notes
    -----
    An interaction needs a hyperedge. Above 3,000 records, and always in `PerceptronNetwork`, a
    hyperedge uses only its classes' leading features, up to 16,384 products. The linear term
    dominates the objective, which is why the default ``tol`` is so small.

    Examples
    --------
    >>> import networkx as nx
    >>> import graphlearn as gl
    >>> fruit = {
    ...     "fruit": ["lime", "melon"] * 10,
    ...     "grams": [60, 1500, 70, 1800, None, 2100, 80, None, 65, 1700] * 2,
    ...     "taste": ["sour", "sweet", "sour", None] * 5,
    ... }
    >>> network = gl.MarginNetwork(nx.star_graph(["fruit", "grams", "taste"])).fit(fruit)
    >>> network.predict([{"grams": 1600}, {"taste": "sour"}], "fruit")
    array(['melon', 'lime'], dtype=object)
    """

    def __init__(
        self,
        graph: nx.Graph | None = None,
        *,
        C_edge: float | str = "auto",
        C_record: float | str = "auto",
        nugget: float | str = "auto",
        D: float | str = "auto",
        scale_features: bool = True,
        solver: str = "coordinate",
        tol: float = 1e-6,
        max_iter: int | str = "auto",
        kernels: Any = None,
        max_rank: int | str | None = "auto",
        n_jobs: int | None = None,
        random_state: Any = 0,
    ) -> None:
        self.graph = graph
        self.C_edge = C_edge
        self.C_record = C_record
        self.nugget = nugget
        self.D = D
        self.scale_features = scale_features
        self.solver = solver
        self.tol = tol
        self.max_iter = max_iter
        self.kernels = kernels
        self.max_rank = max_rank
        self.n_jobs = n_jobs
        self.random_state = random_state

    def _learn(
        self, chunks: Chunks, declaration: Declaration, target: DeclaredTarget | None, seed: int
    ) -> MarginFit:
        self._check_parameters()
        check_choice("solver", self.solver, ["coordinate", "cvxpy"])
        check_number("tol", self.tol, above=0)
        check_number("max_iter", self.max_iter, least=1, whole=True, also=["auto"])
        if (table := chunks.whole()) is None:
            raise TypeError(
                "MarginNetwork needs all its records in memory. "
                + Remedy(
                    "For a Dask frame or a stream use PerceptronNetwork",
                    "For a file of this size use --method perceptron",
                )
                + ", which solves the same problem online, or "
                + Remedy("GaussianNetwork.", "--method gaussian.")
            )
        prepared = prepare(
            chunks, declaration, target, seed, self._ranks, partial(self._encoder, seed)
        )
        schema = prepared.schema
        problem, live = self._problem(schema, table)
        if self.graph is not None:
            warn_of_idle_relations(schema, live)
        operators: list[Operator | None] = [None] * len(live)
        duals = np.zeros((len(live), len(table)))
        solution = MarginSolution(np.zeros(0), 0.0, 0.0, 0)
        if live.any():
            solution = self._solve(problem, seed)
            records, edges = problem.incidences
            duals[np.flatnonzero(live)[edges], records] = solution.alpha
            for edge, relation in enumerate(np.flatnonzero(live)):
                alpha = duals[relation, problem.observes[:, edge]]
                operators[relation] = operator_of(alpha, problem.blocks(edge))
        norms = np.array([0.0 if op is None else op.norm() for op in operators])
        if live.any():
            _warn_if_collapsed(problem, solution, float(norms @ norms))
        sampled = duals[:, positions(table.rows, prepared.table.rows)].T
        model = VotingModel(
            schema.relations,
            operators,
            norms,
            sampled,
            len(table),
            self._vote_cap,
            self.scale_features,
        )
        fitted = FittedNetwork(schema, model, prepared.sample, seed)
        if chunks.kept is not None:
            duals = np.where(chunks.kept, duals[:, np.cumsum(chunks.kept) - 1], 0.0)
        return MarginFit(fitted, duals, solution.objective, solution.gap, solution.steps)

    def _encoder(self, seed: int, *described: Any) -> Encoder:
        encoder = fit_class(*described, centre=self.scale_features, seed=seed)
        if not self.scale_features:
            return encoder
        return replace(encoder, map=encoder.map.scaled(whitening(encoder.map.variances)))

    def _problem(self, schema: Schema, table: Table) -> tuple[MarginProblem, Array]:
        """The problem over the relations that some record observes, and which those are."""
        features = np.empty((len(table), schema.bounds[-1]))
        observed = np.empty((len(table), len(schema.encoders)), dtype=bool)
        start = 0
        for batch in parallel_map(schema.encode, schema.blocks(table)):
            rows = slice(start, start := start + len(batch))
            features[rows], observed[rows] = batch.features, batch.observed
        observes = np.array(list(observers(observed, schema.relations)), bool).reshape(
            -1, len(table)
        )
        live, factors = np.any(observes, axis=1), []
        for edge in np.flatnonzero(live).tolist():
            starts = schema.bounds[list(schema.relations[edge])]
            widths = [schema.encoders[member].width for member in schema.relations[edge]]
            if self.max_rank is not None and observes[edge].sum() > _GRAM_RECORDS:
                widths = narrowed(widths, HYPEREDGE_WIDTH)
            factors.append(
                [slice(at, at + width) for at, width in zip(starts, widths, strict=True)]
            )
        constants = self._constants(len(table), len(factors))
        problem = MarginProblem(
            features, factors, np.ascontiguousarray(observes[live].T), *constants
        )
        for edge, (relation, on_gram) in enumerate(
            zip(np.flatnonzero(live), uses_gram(problem), strict=True)
        ):
            if not on_gram and problem.width(edge) > _MAX_WIDTH:
                raise ValueError(
                    f"the relation {schema.named(schema.relations[relation])} has "
                    f"{problem.width(edge):,.0f} features, and the limit is {_MAX_WIDTH:,} for "
                    "this many records. " + Remedy("Give max_rank a smaller number.", _OTHER_METHOD)
                )
        return problem, live

    def _solve(self, problem: MarginProblem, seed: int) -> MarginSolution:
        if self.solver == "cvxpy":
            solution, remedy = solve_with_cvxpy(problem), "Raise tol"
        else:
            sweeps = None if isinstance(self.max_iter, str) else self.max_iter
            solution = solve_by_coordinates(problem, self.tol, sweeps, generator(seed, "sweeps"))
            remedy = "Raise max_iter or nugget"
        if solution.gap > self.tol:
            scaling = "" if self.scale_features else ", or use scale_features=True"
            warn(
                f"MarginNetwork stopped after {solution.steps} steps at a duality gap of "
                f"{solution.gap:.1e}, above "
                + Remedy(f"tol={self.tol:g}. {remedy}{scaling}.", f"{self.tol:g}. {_OTHER_METHOD}"),
                ConvergenceWarning,
            )
        return solution

    @property
    def _solved(self) -> MarginFit:
        check_is_fitted(self)
        solved: MarginFit = self._state
        return solved

    @property
    def objective_(self) -> float:
        return self._solved.objective

    @property
    def duality_gap_(self) -> float:
        return self._solved.gap

    @property
    def n_iter_(self) -> int:
        return self._solved.steps

    @property
    def dual_coef_(self) -> dict[tuple[Hashable, ...], Array]:
        return dict(zip(self.relations_, self._solved.duals.copy(), strict=True))


def _warn_if_collapsed(problem: MarginProblem, solution: MarginSolution, square: float) -> None:
    """Warn if Σ‖W_e‖² is far below what unrelated objects would give, or is 0 within the gap."""
    by_chance = float(solution.alpha**2 @ problem.diagonal)
    tolerance = 0.0 if problem.nugget else 2 * min(solution.gap, 1e-4) * solution.objective
    if square <= max(1e-4 * by_chance, tolerance):
        remedy = (
            Remedy("Use nugget='auto'.", _OTHER_METHOD)
            if not problem.nugget
            else "Try a hyperedge, or other kernels."
        )
        warn(
            "MarginNetwork collapsed to zero: no relation has any strength, so predictions "
            "ignore the records. " + remedy
        )
