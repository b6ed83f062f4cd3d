"""Multiple imputation: coverage, bias, sharpness and speed, beside R's mice and three more."""

import time
import warnings
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import statsmodels.api as sm
from scipy import stats
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.impute import IterativeImputer
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from statsmodels.imputation.mice import MICEData

import graphlearn as gl
from benchmarks._common import CLASSIFICATION, REGRESSION, cached, load, peak_memory, show
from benchmarks._draw_studies import FLAT, RELATED, Study, exam_schools
from benchmarks._mice import mice
from benchmarks._views import hide_cells

Sampler = Callable[[pd.DataFrame, int, int], list[pd.DataFrame]]
ROWS, ROUNDS = 500, 5


def ours(holed: pd.DataFrame, draws: int, seed: int, graph: object = None) -> list[pd.DataFrame]:
    network = gl.GaussianNetwork(graph, random_state=seed).fit(holed)
    # Every hidden cell is scored, so none may stay a gap.
    everywhere = dict.fromkeys(network._fitted.schema.columns, True)
    return network.sample(holed, n_draws=draws, where=everywhere)


def _is_label(column: pd.Series) -> bool:
    return not pd.api.types.is_numeric_dtype(column) or column.nunique() <= 2


def _on_codes(sampler: Callable[..., list[np.ndarray]]) -> Sampler:
    """A peer that takes an array, with labels as codes, and says which columns those are."""

    def sample(holed: pd.DataFrame, draws: int, seed: int) -> list[pd.DataFrame]:
        levels = {name: np.unique(c.dropna()) for name, c in holed.items() if _is_label(c)}
        codes = {n: holed[n].map({v: i for i, v in enumerate(own)}) for n, own in levels.items()}
        array, copies = holed.assign(**codes).to_numpy(float), []
        for filled in sampler(array, holed.columns.isin(levels), draws, seed):
            copy = pd.DataFrame(filled, index=holed.index, columns=holed.columns)
            for name, own in levels.items():
                copy[name] = own[copy[name].round().clip(0, len(own) - 1).astype(int)]
            copies.append(copy)
        return copies

    return sample


@_on_codes
def chained_trees(array: np.ndarray, labels: np.ndarray, draws: int, seed: int) -> list[np.ndarray]:
    """As mice's "cart": a chain for each draw, and a donor from the leaf, of five rows or more."""
    rng, gaps, copies = np.random.default_rng(seed), np.isnan(array), []
    holed = np.flatnonzero(gaps.any(axis=0))
    for _ in range(draws):
        filled = array.copy()
        for j in holed:
            filled[gaps[:, j], j] = rng.choice(array[~gaps[:, j], j], gaps[:, j].sum())
        for j in np.tile(holed, ROUNDS):
            others, held = np.delete(filled, j, axis=1), array[~gaps[:, j], j]
            kind = DecisionTreeClassifier if labels[j] else DecisionTreeRegressor
            tree = kind(min_samples_leaf=5, random_state=seed).fit(others[~gaps[:, j]], held)
            leaves = tree.apply(others)
            order = np.argsort(own := leaves[~gaps[:, j]])
            ends = (np.searchsorted(own[order], leaves[gaps[:, j]], s) for s in ("left", "right"))
            filled[gaps[:, j], j] = held[order[rng.integers(*ends)]]
        copies.append(filled)
    return copies


@_on_codes
def statsmodels(array: np.ndarray, labels: np.ndarray, draws: int, seed: int) -> list[np.ndarray]:
    """One chain of predictive mean matching, with one round between draws, which is its fastest."""
    np.random.seed(seed)
    chain = MICEData(pd.DataFrame(array).add_prefix("v"))
    chain.update_all(ROUNDS)
    # It drops the rows that hold nothing.
    kept, copies = ~np.isnan(array).all(axis=1), []
    for _ in range(draws):
        copies.append(np.tile(np.nanmedian(array, axis=0), (len(array), 1)))
        copies[-1][kept] = chain.next_sample().to_numpy()
    return copies


@_on_codes
def iterative(array: np.ndarray, labels: np.ndarray, draws: int, seed: int) -> list[np.ndarray]:
    imputer = IterativeImputer(sample_posterior=True, max_iter=ROUNDS, skip_complete=True)
    seeds = range(seed * draws, (seed + 1) * draws)
    return [imputer.set_params(random_state=own).fit_transform(array) for own in seeds]


PEERS = {"chained trees": chained_trees, "statsmodels": statsmodels, "IterativeImputer": iterative}


def _correlated(rng: np.random.Generator, n: int, width: int) -> np.ndarray:
    return 0.6 * rng.standard_normal(n) + 0.8 * rng.standard_normal((width, n))


def mixed(rng: np.random.Generator, n: int) -> pd.DataFrame:
    a, b, c, d = _correlated(rng, n, 4)
    table = pd.DataFrame(
        {
            "skewed": np.exp(0.7 * a),
            "zeros": np.where(b > 0.4, rng.gamma(2, 1, n), 0),
            "ordinal": np.digitize(c, [-1, -0.2, 0.5, 1.2]),
            "label": np.array(list("abc"))[np.digitize(d, [-0.3, 0.7])],
        }
    )
    return table.assign(y=DESIGNS["mixed"](table) @ TRUTHS["mixed"] + rng.standard_normal(n))


def _normal(name: str, rng: np.random.Generator, n: int) -> pd.DataFrame:
    table = pd.DataFrame(dict(zip("xzw", _correlated(rng, n, 3), strict=True)))
    score = DESIGNS[name](table) @ TRUTHS[name]
    if name == "logistic":
        return table.assign(y=(score + rng.logistic(size=n) > 0).astype(float))
    return table.assign(y=score + rng.standard_normal(n))


def _design(*columns: pd.Series) -> np.ndarray:
    return np.column_stack([np.ones(len(columns[0])), *columns]).astype(float)


DESIGNS = {
    "mixed": lambda t: _design(t.skewed, t.zeros, t.ordinal, t.label == "b", t.label == "c"),
    "interaction": lambda t: _design(t.x, t.z, t.x * t.z),
    "square": lambda t: _design(t.x, t.z, t.x**2),
    "logistic": lambda t: _design(t.x, t.z, t.w),
    "weak": lambda t: _design(t.x, t.z, t.x * t.z),
}
TRUTHS = {
    "mixed": np.array([0, 0.5, 0.3, 0.3, 0.5, -0.5]),
    "interaction": np.array([0, 0.5, 0.5, 0.5]),
    "square": np.array([0, 0.5, 0.5, 0.5]),
    "logistic": np.array([-0.5, 0.8, -0.6, 0.4]),
    "weak": np.array([0, 0.5, 0.5, 0.15]),
}
ANALYSES = list(TRUTHS)[:4]


def simulated(name: str, seed: int) -> pd.DataFrame:
    """Each predictor lacks 30% of its cells, more of them where the outcome is high."""
    rng = np.random.default_rng([seed, list(TRUTHS).index(name)])
    table = mixed(rng, ROWS) if name == "mixed" else _normal(name, rng, ROWS)
    chance = 1 / (1 + np.exp(1 - stats.zscore(table.y.to_numpy())))
    return table.mask((rng.random(table.shape) < chance[:, None]) & (table.columns != "y"))


def replicate(name: str, copies: list[pd.DataFrame]) -> list[list[float]]:
    """For each slope, the pooled estimate, whether its interval covers, and its standard error."""
    model = sm.Logit if name == "logistic" else sm.OLS
    fits = [model(copy.y.to_numpy(), DESIGNS[name](copy)).fit(disp=0) for copy in copies]
    pooled = gl.pool(fits)[1:]
    truth = TRUTHS[name][1:]
    covers = (pooled["low"].to_numpy() <= truth) & (truth <= pooled["high"].to_numpy())
    return [pooled["estimate"].to_list(), covers.tolist(), pooled["standard_error"].to_list()]


def crps(truth: pd.DataFrame, holed: pd.DataFrame, copies: list[pd.DataFrame]) -> float:
    """The mean over columns of the fair CRPS, in deviations; for a label, half the Brier score."""
    scores, m = [], len(copies)
    for name, column in truth.items():
        if (hidden := holed[name].isna() & column.notna()).any():
            values = np.array([frame[name][hidden] for frame in (truth, *copies)])
            if _is_label(column):
                apart = values[:, None] != values
            else:
                apart = np.abs(values[:, None] - values) / column.std()
            scores.append(apart[0, 1:].mean() - apart[1:, 1:].mean() * m / (m - 1) / 2)
    return float(np.mean(scores))


def hidden_cells(
    data: Path, name: str, sampler: Sampler, rows: int, draws: int, seed: int
) -> float:
    truth = load(data, name).drop(
        columns=["PassengerId", "Name", "Ticket", "Cabin"], errors="ignore"
    )
    truth = truth.sample(min(len(truth), rows), random_state=seed)
    holed = hide_cells(truth, 0.2, np.random.default_rng(seed))
    # The peers need a value in every column.
    holed = holed.dropna(axis=1, how="all")
    with warnings.catch_warnings(action="ignore"):
        try:
            return crps(truth[holed.columns], holed, sampler(holed, draws, seed))
        except np.linalg.LinAlgError:  # statsmodels, on collinear columns.
            return np.nan


def _mean(values: np.ndarray) -> str:
    """A percentage over replicates, with its standard error."""
    values = values[~np.isnan(values)]
    return f"{100 * values.mean():.1f} ± {100 * stats.sem(values):.1f}"


def _bias(name: str, results: np.ndarray) -> str:
    return _mean(results[:, 0, -1] / TRUTHS[name][-1] - 1)


def _copies(
    tables: list[pd.DataFrame], sampler: Sampler | None, draws: int, **options: str
) -> Iterable[list[pd.DataFrame]]:
    """Each table's copies. With no sampler they are mice's, which takes all the tables at once."""
    if sampler is None:
        return mice(tables, draws, **options)[0]
    return (sampler(table, draws, seed) for seed, table in enumerate(tables))


def _replicates(
    name: str, sampler: Sampler | None, count: int, draws: int
) -> list[list[list[float]]]:
    tables = [simulated(name, seed) for seed in range(count)]
    with warnings.catch_warnings(action="ignore"):
        return [replicate(name, copies) for copies in _copies(tables, sampler, draws)]


def _pooled(study: Study, sampler: Sampler | None, count: int, draws: int) -> list[object]:
    """For each replicate, the estimates and the two ends of their intervals."""
    tables, found = [study.tables(seed)[1] for seed in range(count)], []
    for copies in _copies(tables, sampler, draws, **study.mice):
        fits = list(map(study.analyse, copies))
        pooled = gl.pool([fit[:2] for fit in fits], complete_df=fits[0][2])
        found.append(pooled.select("estimate", "low", "high").to_numpy().T.tolist())
    return found


def _compared(name: str, study: Study, count: int, draws: int) -> Iterator[list[object]]:
    whole = np.mean([study.analyse(study.tables(seed)[0])[0] for seed in range(count)], axis=0)
    sampler = partial(ours, graph=study.graph(study.tables(0)[0]))
    theirs = partial(_pooled, study, None, count, draws)
    both = np.array([_pooled(study, sampler, count, draws), cached(f"draws-mice-{name}", theirs)])
    for at, (term, truth) in enumerate(study.truth.items()):
        estimates, low, high = both[..., at].transpose(2, 0, 1)
        covered, widths = 100 * ((low <= truth) & (truth <= high)).mean(1), (high - low).mean(1)
        intervals = ["{:.1f}, {:.1f}".format(*covered), f"{widths[0] / widths[1]:.2f}"]
        yield [
            f"{name}: {term}",
            f"{count} × {draws}",
            f"{truth:.3f}, {whole[at]:.3f}",
            "{:.3f}, {:.3f}".format(*estimates.mean(axis=1)),
            stats.sem(estimates[0]),
            *(["", ""] if term == "ICC" else intervals),
        ]


def _show_studies(title: str, method: str, plan: list[tuple[str, Study, int, int]]) -> None:
    header = ["study", "replicates × draws", "truth, without gaps", "estimate: ours, mice"]
    header += ["its error", "coverage: ours, mice", "our width over mice's"]
    show(title, method, header, (row for entry in plan for row in _compared(*entry)))


def hard_designs(data: Path) -> None:
    slow = ("seldom together", "hazard ratio")
    _show_studies(
        "Designs that defeat donors",
        """mice draws by `norm`: with 50 iterations in the first, and in the last from the event
        and the Nelson-Aalen estimate. Coverage is that of 95% intervals, in percent.""",
        [(name, study, 200, 5 if name in slow else 10) for name, study in FLAT.items()],
    )


def related(data: Path) -> None:
    exam = exam_schools(load(data, "exam_schools"))
    _show_studies(
        "Groups and visits",
        """mice draws by `2l.pan` with the groups' means, and a school's column by `2lonly.norm`.
        For the visits it is told of the interaction and the random slope, and we are not.""",
        [
            *((name, study, 200, 5) for name, study in RELATED.items()),
            ("exam_schools", exam, 30, 5),
        ],
    )


def coverage(data: Path) -> None:
    def row(method: str, sampler: Sampler | None, count: int, draws: int) -> list[object]:
        def run() -> dict[str, object]:
            return {name: _replicates(name, sampler, count, draws) for name in ANALYSES}

        found = run() if sampler is ours else cached(f"draws-coverage-{method}", run)
        results = {name: np.array(own, dtype=float) for name, own in found.items()}
        covered = np.array([own[:, 1].mean(axis=1) for own in results.values()])
        return [
            method,
            f"{count} × {draws}",
            *(f"{100 * own.mean():.1f}" for own in covered),
            _mean(covered.mean(axis=0)),
            *(_bias(name, results[name]) for name in ("interaction", "square")),
        ]

    plan = [("ours", ours, 200, 5), ("mice", None, 60, 5)]
    plan += [(*peer, 30, 5) for peer in PEERS.items()]
    show(
        "Pooled intervals",
        """500 rows. Each predictor lacks 30% of its cells, with log odds that rise by 1 for each
        standard deviation of the outcome. Coverage is that of the slopes' 95% intervals, and bias
        is relative to the truth, both in percent and ± one standard error.""",
        ["method", "replicates × draws", *ANALYSES, "mean", "interaction's bias", "square's bias"],
        (row(*entry) for entry in plan),
    )


def hyperedge(data: Path) -> None:
    graph = nx.complete_graph(list("xzwy"))
    gl.add_hyperedge(graph, list("xzy"))
    samplers = {"none": ours, "x, z, y": partial(ours, graph=graph)}
    found = {key: np.array(_replicates("weak", s, 80, 5), float) for key, s in samplers.items()}
    show(
        "A weak interaction",
        "As above, with an interaction of 0.15 in place of 0.5. 80 replicates of 5 draws.",
        ["hyperedge", "its coverage", "its bias"],
        [[key, _mean(own[:, 1, -1]), _bias("weak", own)] for key, own in found.items()],
    )


def sharpness(data: Path) -> None:
    def row(name: str) -> list[float]:
        score = partial(hidden_cells, data, name, rows=1000, draws=4, seed=0)
        peers = (cached(f"draws-{name}-{k}", partial(score, peer)) for k, peer in PEERS.items())
        return [score(ours), *peers]

    names = [*CLASSIFICATION, *REGRESSION]
    rows = np.array(list(map(row, names)))
    show(
        "CRPS of hidden cells",
        """20% of the cells are hidden, in at most 1,000 rows; four draws. Lower is better. The last
        row is the mean over tables of ours as a percentage of the peer's; nan marks a failure.""",
        ["table", "ours", *PEERS],
        [
            *([name, *own] for name, own in zip(names, rows, strict=True)),
            ["ours / peer", "", *(_mean(rows[:, 0] / peer) for peer in rows.T[1:])],
        ],
    )


def _factors(n: int) -> pd.DataFrame:
    rng = np.random.default_rng(0)
    values = rng.normal(size=(n, 4)) @ rng.normal(size=(4, 20)) + rng.normal(size=(n, 20))
    return hide_cells(pd.DataFrame(values).add_prefix("c"), 0.2, rng)


def _seconds(call: Callable[[], object]) -> float:
    start = time.process_time()
    call()
    return time.process_time() - start


def speed(data: Path) -> None:
    samplers = {"ours": ours, **PEERS}
    for sampler in samplers.values():
        sampler(_factors(100), 1, 0)
    seconds = [_seconds(partial(sampler, _factors(1000), 20, 0)) for sampler in samplers.values()]
    show(
        "Twenty draws of 1,000 × 20",
        "20% of the cells are missing. CPU seconds, with the fit and without compiling.",
        [*samplers, "mice"],
        [[*seconds, mice([_factors(1000)], 20)[1]]],
    )


def scale(data: Path) -> None:
    def row(n: int) -> list[object]:
        table, peak = _factors(n), []
        sample = partial(gl.GaussianNetwork(n_jobs=1).fit(table).sample, table, n_draws=2)
        return [f"{n:,}", _seconds(lambda: peak.append(peak_memory(sample))), *peak]

    ours(_factors(100), 1, 0)
    show(
        "Long tables",
        "Two draws of 20 columns on one thread, with the burn-in, while memory is traced.",
        ["rows", "CPU seconds", "peak MB"],
        map(row, (10_000, 100_000)),
    )


def run(data: Path) -> None:
    for part in (hard_designs, related, coverage, hyperedge, sharpness, speed, scale):
        part(data)
