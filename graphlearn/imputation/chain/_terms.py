"""Which terms each variable is regressed on, and which variables are outcomes of the rest.

If y depends on x·z, then x given y and z has no simple form. So y is *peeled*: it leaves x's
regression, and its own likelihood votes on x's candidates instead.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations, islice, product

import numpy as np

from graphlearn.core import Array
from graphlearn.imputation.chain._regression import as_terms, design
from graphlearn.imputation.chain._variables import Variable

Term = tuple[int, ...]
# The variables of each of its members.
Hyperedge = Sequence[Sequence[int]]

# A variable is regressed on at most so many lines, and needs so many donors for each.
_INPUTS, _DONORS_AN_INPUT = 48, 3
_FOUND_TERMS, _OUTCOMES = 6, 3
# Terms are screened on so many rows, and the best few are tested exactly.
_SEARCH_ROWS, _TESTED = 4000, 3
# The most products that one hyperedge adds to a regression.
_DECLARED_TERMS = 36
# The lead in χ² by which one member of a hyperedge is clearly its outcome.
_CLEAR_LEAD = 10
# A variable with more lines is too far from Gaussian to be an outcome.
_OUTCOME_LINES = 4


@dataclass
class Equations:
    """The right-hand sides of the chained equations.

    Attributes
    ----------
    inputs : list of array of int
        For each variable, the lines of others that it is most correlated with, as columns.
    terms : list of array of int
        For each variable, what it is regressed on.
    outcomes : list of int
        The peeled variables. None is in the terms of a later one, or of one that is not peeled.
    """

    inputs: list[Array]
    terms: list[Array]
    outcomes: list[int]


def find_equations(
    table: Array,
    variables: Sequence[Variable],
    starts: Array,
    hyperedges: Sequence[Hyperedge],
    rng: np.random.Generator,
) -> Equations:
    """Equations for a completed table, in which each variable's features begin at its start."""
    search = _Selection(table, variables, starts, rng)
    able = [j for j, variable in enumerate(variables) if variable.lines <= _OUTCOME_LINES]
    declared: list[list[Term]] = [[] for _ in variables]
    # The outcome of each hyperedge, and the other members, which are not peeled before it.
    forced: dict[int, list[int]] = {}
    for members in hyperedges:
        products = {
            j: search.products([other for other in members if other is not member])
            for member in members
            for j in member
        }
        for j in products:
            declared[j] += products[j]
        if choices := {j: products[j] for j in products if j in able}:
            forced.setdefault(search.outcome_among(choices), []).extend(products)

    found = [search.select(j, []) for j in range(len(variables))]
    outcomes: list[int] = []
    fresh = set(able)
    while True:
        due = [j for j in forced if j not in outcomes]
        barred = {*outcomes, *forced, *(member for j in due for member in forced[j])}
        room = len(set(outcomes) - set(forced)) < _OUTCOMES
        left = due + [j for j in able if room and found[j][0] and j not in barred]
        if not left:
            break
        # Peeling seldom strengthens another variable's terms, so only the leader is tested anew.
        if (best := max(left, key=lambda j: found[j][0])) in fresh:
            outcomes, fresh = [*outcomes, best], set()
        else:
            found[best] = search.select(best, outcomes)
            fresh.add(best)

    terms = []
    for j, inputs in enumerate(search.inputs):
        earlier = outcomes[: outcomes.index(j)] if j in outcomes else outcomes
        terms.append(as_terms(search.without(earlier, [*zip(inputs), *declared[j], *found[j][1]])))
    return Equations(search.inputs, terms, outcomes)


class _Selection:
    """Forward selection of bends and products, each tested on the rows that hold its factors."""

    def __init__(
        self, table: Array, variables: Sequence[Variable], starts: Array, rng: np.random.Generator
    ) -> None:
        self.table = table
        self.owner = np.repeat(np.arange(-1, len(variables)), np.diff(starts, prepend=0))
        self.held = np.column_stack([*(~np.isnan(v.values) for v in variables), table[:, 0] > 0])
        self.lines = [
            start + np.arange(v.lines) for start, v in zip(starts, variables, strict=False)
        ]
        self.rows = [rng.permutation(v.donors)[:_SEARCH_ROWS] for v in variables]
        self.is_line = np.isin(np.arange(starts[-1]), np.concatenate(self.lines))
        self.inputs = [self._inputs(j) for j in range(len(variables))]

    def _inputs(self, j: int) -> Array:
        rows, others = self.rows[j], np.flatnonzero(self.is_line & (self.owner != j))
        most = min(_INPUTS, len(rows) // _DONORS_AN_INPUT)
        if len(others) <= most:
            return others
        table = self.table[rows]
        cross = (table[:, self.owner == j].T @ table)[:, others] / len(rows)
        # What chance alone would give to each feature is left out, so that bends add no noise.
        power = (np.square(cross) - 1 / len(rows)).clip(0).sum(axis=0)
        return np.sort(others[np.argsort(-power, kind="stable")[:most]])

    def without(self, peeled: Sequence[int], terms: Sequence[Term]) -> list[Term]:
        """The distinct terms that have no factor from some variables."""
        gone = set(peeled)
        return [t for t in dict.fromkeys(terms) if gone.isdisjoint(self.owner[c] for c in t)]

    def products(self, members: Hyperedge) -> list[Term]:
        """The members' leading lines, and their products of every order."""
        most = max(2, int(_DECLARED_TERMS ** (1 / max(len(members), 1))))
        lines = [[line for j in member for line in self.lines[j]] for member in members]
        if np.prod([float(len(own)) for own in lines]) > _DECLARED_TERMS:
            lines = [own[:most] for own in lines]
        orders = [1, len(lines), *range(2, len(lines))]
        groups = (group for order in orders for group in combinations(lines, order))
        terms = (term for group in groups for term in product(*group) if term)
        return list(islice(terms, 2 * _DECLARED_TERMS))

    def outcome_among(self, products: dict[int, list[Term]]) -> int:
        """The member of a hyperedge that depends on the products of the others.

        A weak interaction does not show which that is. It is then the one that they predict best.
        """
        gains, errors = {}, {}
        for j, terms in products.items():
            rows = self.rows[j]
            base = design(self.table, rows, as_terms(zip(self.inputs[j])))
            shares = (self._test(j, base, term)[1] for term in terms if len(term) > 1)
            gains[j] = max(shares, default=0.0)
            line = self.table[rows, self.lines[j][0]]
            errors[j] = _residuals(design(self.table, rows, as_terms(terms)), line).var()
        holders = max(1, self.held[:, list(products)].all(axis=1).sum())
        least = max(gains.values()) - _CLEAR_LEAD / holders
        return min((j for j in products if gains[j] >= least), key=errors.__getitem__)

    def _test(self, j: int, base: Array, term: Term) -> tuple[float, float]:
        """A term's robust score χ² and its partial R², beside the columns of ``base``."""
        held = self.held[np.ix_(self.rows[j], self.owner[list(term)])].all(axis=1)
        if held.sum() < base.shape[1] + 10:
            return 0.0, 0.0
        pair = design(self.table, self.rows[j][held], as_terms([term, self.lines[j][:1]])[1:])
        new, y = _residuals(base[held], pair).T
        if min(new @ new, y @ y) < 1e-4 * len(y):
            return 0.0, 0.0
        score = float(new @ y) ** 2
        return score / np.square(new * y).sum(), score / (new @ new) / (y @ y)

    def select(self, j: int, peeled: Sequence[int]) -> tuple[float, list[Term]]:
        """The partial R² of the best term that passes the test, and all that do."""
        rows, lines = self.rows[j], self.inputs[j][~np.isin(self.owner[self.inputs[j]], peeled)]
        bends = np.flatnonzero(np.isin(self.owner, self.owner[lines]) & ~self.is_line)
        left, right = np.append(0, lines), np.append(lines, bends)
        untried = (self.owner[left, None] < self.owner[right]) & (
            (left[:, None] > 0) == self.is_line[right]
        )
        a, b = (
            self.table[np.ix_(rows, side)] * self.held[np.ix_(rows, self.owner[side])]
            for side in (left, right)
        )
        threshold, strength = 2 * np.log(max(untried.sum(), 10)), 0.0
        terms: list[Term] = []
        while len(terms) < _FOUND_TERMS and untried.any():
            base = design(self.table, rows, as_terms([*zip(lines), *terms]))
            weighted = a * _residuals(base, self.table[rows, self.lines[j][0]])[:, None]
            rough = np.square(weighted.T @ b) / (np.square(weighted).T @ np.square(b) + 1e-6)
            order = np.argsort(np.where(untried, -rough, 1), axis=None)[
                : min(_TESTED, untried.sum())
            ]
            tests = [
                (*self._test(j, base, (left[u], right[v])), u, v)
                for u, v in zip(*np.unravel_index(order, untried.shape), strict=True)
            ]
            if not (passed := [test[1:] for test in tests if test[0] > threshold]):
                break
            share, u, v = max(passed)
            strength, untried[u, v] = max(strength, share), False
            terms.append((left[u], right[v]))
        return strength, terms


def _residuals(base: Array, targets: Array) -> Array:
    gram = (base.T @ base).astype(float)
    gram += np.diag(1e-5 * gram.diagonal() + 1e-3)
    return np.asarray(targets - base @ np.linalg.solve(gram, base.T @ targets).astype(np.float32))
