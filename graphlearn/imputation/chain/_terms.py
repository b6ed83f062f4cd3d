"""Which terms each variable is regressed on, and which variables are outcomes of the rest.

If y depends on x·z, then x given y and z has no simple form. But p(x | y, z) ∝ p(x | z) p(y | x, z)
does. So y is made an *outcome*: it leaves x's regression, and its own likelihood weighs x's
candidates instead. This is substantive-model-compatible imputation (Bartlett et al., 2015).
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations, islice, product

import numpy as np

from graphlearn.core import Array, pulse
from graphlearn.imputation.chain._regression import as_terms, design
from graphlearn.imputation.chain._variables import Variable

Term = tuple[int, ...]
# The variables of each of its members.
Hyperedge = Sequence[Sequence[int]]

# A variable is regressed on at most so many linear features, and needs so many donors for each.
_INPUTS, _DONORS_AN_INPUT = 48, 3
_FOUND_TERMS, _OUTCOMES = 6, 3
# Terms are screened on so many rows, and the best few are tested exactly.
_SEARCH_ROWS, _TESTED = 4000, 3
# The χ² that a square and any other curve need beyond a product's. A false curve is costly where
# gaps lie far out.
_ON_SQUARES, _ON_WAVES = 4, 10
# The share of a term's score that must be left once the rows with drawn factors are counted too.
_LEFT_BY_DRAWS = 0.5
# The χ² from which it matters that a line in a skewed number is a curve in its log.
_ON_SKEWED = 3
# The most products that one hyperedge adds to a regression.
_DECLARED_TERMS = 36
# The lead in χ² by which a member of a hyperedge is clearly its outcome, or a scale the better.
_CLEAR_LEAD = 10
# A variable with more linear features is too far from Gaussian to be an outcome.
_OUTCOME_WIDTH = 4


@dataclass
class Equations:
    """The right-hand sides of the chained equations.

    Attributes
    ----------
    inputs : list of array of int
        For each variable, the columns of the others' linear features that it most correlates with.
    terms : list of array of int
        For each variable, what it is regressed on.
    outcomes : list of int
        None is in the terms of a later one, or of a variable that is no outcome.
    declared : list of int
        The outcomes of hyperedges.
    direct : list of array of int
        For each variable, its terms if only those are taken as outcomes.
    hazards : dict
        From each follow-up's time and event to the terms of its hazard. They precede all outcomes.
    """

    inputs: list[Array]
    terms: list[Array]
    outcomes: list[int]
    declared: list[int]
    direct: list[Array]
    hazards: dict[tuple[int, int], Array]


def find_equations(
    table: Array,
    variables: Sequence[Variable],
    starts: Array,
    hyperedges: Sequence[Hyperedge],
    follow_ups: Sequence[tuple[int, int]],
    rng: np.random.Generator,
) -> Equations:
    """Equations for a completed table, in which each variable's features begin at its start."""
    search = _Selection(table, variables, starts, rng)
    followed = [j for both in follow_ups for j in both]
    eligible = [
        j
        for j, v in enumerate(variables)
        if v.linear_width <= _OUTCOME_WIDTH and v.informs and not v.is_given and j not in followed
    ]
    declared: list[list[Term]] = [[] for _ in variables]
    # The outcome of each hyperedge, and the other members, which may not precede it.
    forced: dict[int, list[int]] = {}
    for members in hyperedges:
        products = {
            j: search.products([other for other in members if other is not member])
            for member in members
            for j in member
        }
        for j in products:
            declared[j] += products[j]
        choices = {j: products[j] for j in products if j in eligible}
        if choices and products.keys().isdisjoint(followed):
            forced.setdefault(search.outcome_among(choices), []).extend(products)

    found = [
        (0.0, []) if v.is_given else search.select(j, followed) for j, v in enumerate(variables)
    ]
    outcomes: list[int] = []
    fresh = set(eligible)
    while True:
        due = [j for j in forced if j not in outcomes]
        barred = {*outcomes, *forced, *(member for j in due for member in forced[j])}
        room = len(set(outcomes) - set(forced)) < _OUTCOMES
        left = due + [j for j in eligible if room and found[j][0] and j not in barred]
        if not left:
            break
        # A new outcome seldom strengthens the others' terms, so only the leader is tested anew.
        if (best := max(left, key=lambda j: found[j][0])) in fresh:
            outcomes, fresh = [*outcomes, best], set()
        else:
            found[best] = search.select(best, [*followed, *outcomes])
            fresh.add(best)

    def terms_of(members: Sequence[int], excluded: Sequence[int]) -> Array:
        own = ([*zip(search.inputs[j]), *declared[j], *found[j][1]] for j in members)
        return as_terms(search.without(excluded, [term for each in own for term in each]))

    def before(j: int, outcomes: Sequence[int]) -> list[int]:
        if j in followed:
            return followed[: followed.index(j) // 2 * 2]
        return [*followed, *(outcomes[: outcomes.index(j)] if j in outcomes else outcomes)]

    kept = [j for j in outcomes if j in forced]
    terms, direct = (
        [terms_of([j], before(j, own)) for j in range(len(variables))] for own in (outcomes, kept)
    )
    hazards = {both: terms_of(both, [*before(both[0], []), *both]) for both in follow_ups}
    return Equations(search.inputs, terms, outcomes, kept, direct, hazards)


class _Selection:
    """Forward selection of nonlinear features and interactions, each on the rows that hold it."""

    def __init__(
        self, table: Array, variables: Sequence[Variable], starts: Array, rng: np.random.Generator
    ) -> None:
        self.table, self.variables = table, variables
        self.owner = np.repeat(np.arange(-1, len(variables)), np.diff(starts, prepend=0))
        self.held = np.column_stack([*(~np.isnan(v.values) for v in variables), table[:, 0] > 0])
        self.linear = [
            start + np.arange(v.input_width) for start, v in zip(starts, variables, strict=False)
        ]
        self.rows = [rng.permutation(v.donors)[:_SEARCH_ROWS] for v in variables]
        self.is_linear = np.isin(np.arange(starts[-1]), np.concatenate(self.linear))
        has_line = np.array([*(v.line is not None for v in variables), False])
        self.is_scale = self.is_linear & has_line[self.owner]
        self.gappy_logs = [j for j, v in enumerate(variables) if v.is_skewed and len(v.gaps)]
        self.informs = np.array([*(v.informs for v in variables), False])[self.owner]
        self.inputs = [self._inputs(j) for j in range(len(variables))]

    def _inputs(self, j: int) -> Array:
        rows = self.rows[j]
        others = np.flatnonzero(self.is_linear & self.informs & (self.owner != j))
        most = min(_INPUTS, len(rows) // _DONORS_AN_INPUT)
        if len(others) <= most:
            return others
        table = self.table[rows]
        cross = (table[:, self.owner == j].T @ table)[:, others] / len(rows)
        # Each squared correlation is less its value by chance, so that many features add no noise.
        power = (np.square(cross) - 1 / len(rows)).clip(0).sum(axis=0)
        return np.sort(others[np.argsort(-power, kind="stable")[:most]])

    def without(self, excluded: Sequence[int], terms: Sequence[Term]) -> list[Term]:
        """The distinct terms that have no factor from some variables."""
        gone = set(excluded)
        return [t for t in dict.fromkeys(terms) if gone.isdisjoint(self.owner[c] for c in t)]

    def products(self, members: Hyperedge) -> list[Term]:
        """The members' leading linear features, and their products of every order."""
        most = max(2, int(_DECLARED_TERMS ** (1 / max(len(members), 1))))
        linear = [[column for j in member for column in self.linear[j]] for member in members]
        if np.prod([float(len(own)) for own in linear]) > _DECLARED_TERMS:
            linear = [own[:most] for own in linear]
        orders = [1, len(linear), *range(2, len(linear))]
        groups = (group for order in orders for group in combinations(linear, order))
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
            column = self.table[rows, self.linear[j][0]]
            errors[j] = _residuals(design(self.table, rows, as_terms(terms)), column).var()
        holders = max(1, self.held[:, list(products)].all(axis=1).sum())
        least = max(gains.values()) - _CLEAR_LEAD / holders
        return min((j for j in products if gains[j] >= least), key=errors.__getitem__)

    def _test(self, j: int, base: Array, term: Term) -> tuple[float, float]:
        """A term's robust score χ² and its partial R², beside the columns of ``base``."""
        held = self.held[np.ix_(self.rows[j], self.owner[list(term)])].all(axis=1)
        if held.sum() < base.shape[1] + 10:
            return 0.0, 0.0
        pair = design(self.table, self.rows[j], as_terms([term, self.linear[j][:1]])[1:])
        new, y = _residuals(base[held], pair[held]).T
        if min(new @ new, y @ y) < 1e-4 * len(y):
            return 0.0, 0.0
        if not held.all():
            # Gaps that depend on this variable bend its regression in the rows without any. The
            # drawn rows then undo the bend, whereas they merely dilute a true one.
            diluted = np.dot(*_residuals(base, pair).T)
            if diluted / (new @ y) < _LEFT_BY_DRAWS:
                return 0.0, 0.0
        score = float(new @ y) ** 2
        return score / np.square(new * y).sum(), score / (new @ new) / (y @ y)

    def _scales(self, columns: Array, at: int) -> Array:
        """The places among some columns of one of them, and of any other scale of its number."""
        same = self.is_scale[columns] & (self.owner[columns] == self.owner[columns[at]])
        return np.flatnonzero(same) if same[at] else np.array([at])

    def _on_skewed(self, j: int, linear: Array) -> float:
        """The partial R² that a line in a skewed input with gaps would have beyond one in its log.

        Such an input is drawn in logs, where that line is a curve: often too slight for a test to
        find, yet draws that miss it flatten the line. So it is assumed, unless logs clearly win.
        """
        skewed = [k for k in self.gappy_logs if np.isin(self.linear[k], linear).all()]
        if not skewed or not self.is_scale[self.linear[j][0]]:
            return 0.0
        rows, strength = self.rows[j], 0.0
        base = design(self.table, rows, as_terms(zip(linear))).astype(float)
        inverse = np.linalg.inv(base.T @ base + 1e-3 * np.eye(base.shape[1]))
        y = self.table[np.ix_(rows, self.linear[j])] @ self.variables[j].mixtures.T
        slopes = inverse @ (base.T @ y)
        noise = np.square(y - base @ slopes).mean(axis=0) + 1e-12
        for k in skewed:
            at, mixtures = 1 + np.searchsorted(linear, self.linear[k]), self.variables[k].mixtures
            # The χ² that each of the input's scales would explain alone, on each of y's scales.
            alone = mixtures @ np.linalg.inv(inverse[np.ix_(at, at)])
            logs, plain = np.square(alone @ slopes[at]) / (alone * mixtures).sum(1)[:, None] / noise
            curve = mixtures[1, 1] ** 2 * plain.max()
            if curve > _ON_SKEWED and (logs - plain).min() < _CLEAR_LEAD:
                strength = max(strength, curve / (len(rows) + plain.max()))
        return strength

    def select(self, j: int, excluded: Sequence[int]) -> tuple[float, list[Term]]:
        """The terms that pass the test, after the best partial R² of those that have gaps."""
        rows, linear = self.rows[j], self.inputs[j][~np.isin(self.owner[self.inputs[j]], excluded)]
        nonlinear = np.flatnonzero(np.isin(self.owner, self.owner[linear]) & ~self.is_linear)
        left, right = np.append(0, linear), np.append(linear, nonlinear)
        untried = (self.owner[left, None] < self.owner[right]) & (
            (left[:, None] > 0) == self.is_linear[right]
        )
        a, b = (
            self.table[np.ix_(rows, side)] * self.held[np.ix_(rows, self.owner[side])]
            for side in (left, right)
        )
        # A number's square follows its linear features.
        is_square = self.is_linear[right - 1]
        extra = np.select([self.is_linear[right], is_square], [0, _ON_SQUARES], _ON_WAVES)
        needed, strength = 2 * np.log(max(untried.sum(), 10)) + extra, self._on_skewed(j, linear)
        terms: list[Term] = []
        while len(terms) < _FOUND_TERMS and untried.any():
            pulse()
            base = design(self.table, rows, as_terms([*zip(linear), *terms]))
            weighted = a * _residuals(base, self.table[rows, self.linear[j][0]])[:, None]
            rough = np.square(weighted.T @ b) / (np.square(weighted).T @ np.square(b) + 1e-6)
            order = np.argsort(np.where(untried, -rough, 1), axis=None)[
                : min(_TESTED, untried.sum())
            ]
            tests = [
                (*self._test(j, base, (left[u], right[v])), u, v)
                for u, v in zip(*np.unravel_index(order, untried.shape), strict=True)
            ]
            if not (passed := [test[1:] for test in tests if test[0] > needed[test[3]]]):
                break
            share, u, v = max(passed)
            # A product with a skewed number is taken on both of its scales.
            us, vs = (self._scales(side, at) for side, at in ((left, u), (right, v)))
            terms += [(left[a], right[b]) for a in us for b in vs]
            untried[np.ix_(us, vs)] = False
            if not self.held[:, self.owner[list(terms[-1])]].all():
                strength = max(strength, share)
        return strength, terms


def _residuals(base: Array, targets: Array) -> Array:
    gram = (base.T @ base).astype(float)
    gram += np.diag(1e-5 * gram.diagonal() + 1e-3)
    return np.asarray(targets - base @ np.linalg.solve(gram, base.T @ targets).astype(np.float32))
