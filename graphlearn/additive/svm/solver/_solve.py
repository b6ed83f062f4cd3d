"""Solving several SVMs at once, by the method that suits them.

Coordinate ascent gains its first digits quickly and its last ones slowly, so Newton steps finish. A
fit ends when the duality gap is small and the scores have stopped moving. Where a whole interval of
biases is optimal, it takes the middle.
"""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from graphlearn.additive.svm.solver._coordinate import coordinate_rounds
from graphlearn.additive.svm.solver._cvxpy import solve_by_cvxpy
from graphlearn.additive.svm.solver._newton import newton_steps
from graphlearn.additive.svm.solver._problem import Examples, HingeProblem, HingeSolution
from graphlearn.core import Array, generator, parallel_map, track

_ASCENT_ROUNDS = 30
_ASCENT_GAP = 1e-3
_ASCENT_WORK = 1e8
_AT_A_TIME = 8


def solve_hinges(
    problems: Sequence[HingeProblem], tols: Sequence[float], method: str, seed: int
) -> tuple[Array, Array, Array]:
    """Each problem's w, b and relative gap. They share their examples.

    ``method`` is "coordinate", "cvxpy" or "auto".
    """
    examples, origin = problems[0].examples, np.zeros(problems[0].examples.width)
    if (examples.index >= 0).all():
        # The bias is free, so moving the origin changes only the conditioning.
        origin = examples.combine(np.full(len(examples), 1 / len(examples)))
        parts = np.split(origin, examples.columns[1:-1])
        examples = Examples(list(map(np.subtract, examples.tables, parts)), examples.index)
    runs = [
        _steps(replace(problem, examples=examples), tol, method, generator(seed, "sweeps"))
        for problem, tol in zip(problems, tols, strict=True)
    ]
    coef, bias, gaps = np.empty((len(runs), len(origin))), np.empty(len(runs)), np.empty(len(runs))
    # cvxpy keeps global state, and is not safe on threads.
    for points in track(_in_step(runs, 1 if method == "cvxpy" else _AT_A_TIME), "Solving SVMs"):
        for k, point in points.items():
            coef[k], bias[k], gaps[k] = point.coef, point.bias, point.gap
    return coef, bias - coef @ origin, gaps


def _in_step(
    runs: Sequence[Iterator[HingeSolution]], at_a_time: int
) -> Iterator[dict[int, HingeSolution]]:
    """The next point of a few runs. Threads take one step each, so Ctrl-C waits for no more."""
    waiting, points = iter(range(len(runs))), dict[int, HingeSolution]()
    while running := [*points, *itertools.islice(waiting, at_a_time - len(points))]:
        reached = zip(running, parallel_map(lambda k: next(runs[k], None), running), strict=True)
        points = {k: point for k, point in reached if point is not None}
        yield points


def _steps(
    problem: HingeProblem, tol: float, method: str, rng: np.random.Generator
) -> Iterator[HingeSolution]:
    """Points along the way; the last is the answer."""
    examples, point = problem.examples, problem.start()
    if not point.gap:
        yield point
        return
    if not examples.width:
        point = replace(point, gap=0.0)
    elif method == "cvxpy":
        point = solve_by_cvxpy(problem, tol)
    else:
        if method == "coordinate" or len(examples) * examples.width**2 > _ASCENT_WORK:
            for point in itertools.islice(coordinate_rounds(problem, rng), _ASCENT_ROUNDS):
                yield point
                if point.gap <= max(tol, _ASCENT_GAP):
                    break
        if point.gap > tol or tol < _ASCENT_GAP:
            steps = newton_steps(problem, point, tol)
            for point in steps:
                yield point
    known = (examples.index >= 0).all()
    yield replace(point, bias=problem.best_bias(point.coef)) if known else point
