"""An evaluation as one HTML page, which needs no other file and runs no script.

A page is passed on, so it quotes only values that several rows share.
"""

import base64
import io
import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from importlib.metadata import version
from importlib.resources import files
from typing import Any

import jinja2
import matplotlib
import networkx as nx
import numpy as np
from matplotlib.figure import Figure

from graphlearn.additive import AdditiveModel, describe
from graphlearn.core import DataWarning
from graphlearn.evaluation import Evaluation, Findings, findings_of, spelled
from graphlearn.io import PathLike, atomic_write, check_output
from graphlearn.plot import graph, missingness
from graphlearn.plot._calibration import draw_calibration
from graphlearn.plot._components import draw_components
from graphlearn.plot._quoting import LEAST_ROWS, Quoting, exact, vague
from graphlearn.plot._style import counted, percent, short
from graphlearn.records import Column, in_order, to_cells
from graphlearn.relations import RELATING

_MOST_COLUMNS = 500
_SPREAD_ROWS = 5000
# The kinds whose kernels need no mention.
_PLAIN = ("label", "number", *RELATING)


@dataclass
class _Section:
    heading: str
    text: str
    image: str
    width: int


def write_report(
    result: Evaluation, path: PathLike, *, title: str = "", inputs: Iterable[PathLike] = ()
) -> None:
    """Write the page. The model is fitted once more, to all records, for its graph and terms."""
    check_output(path, inputs := list(inputs))
    page = render(result, title)
    with atomic_write(path, inputs) as file:
        file.write(page.encode(errors="replace"))


def render(result: Evaluation, title: str = "") -> str:
    findings = findings_of(result)
    task = findings.contest.task
    quoting = Quoting(task.table, task.truth, task.groups)
    with warnings.catch_warnings(action="ignore", category=DataWarning):  # The folds gave them.
        model = findings.refitted()
    fitted = getattr(getattr(model, "network_", model), "graph_", None)
    if isinstance(model, AdditiveModel):
        fitted = _with_target_named(fitted, describe(model).target, task.target.name)
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    template = files(__package__).joinpath("_report.html").read_text(encoding="utf-8")
    return environment.from_string(template).render(
        title=title,
        target=task.target.name,
        method=findings.method,
        verdict=result.verdict,
        loses=min(lead for lead, _ in findings.leads().values()) < 0,
        metrics=[(m.title, _better(m)) for m in findings.contest.metrics],
        scores=_scores(findings),
        columns=_columns(findings, fitted, quoting),
        more_columns=max(len(task.table.names) - _MOST_COLUMNS, 0),
        sections=_sections(result, model, fitted, quoting),
        least_rows=LEAST_ROWS,
        version=version("graphlearn"),
    )


def _with_target_named(fitted: Any, centre: Any, name: Any) -> Any:
    """A table estimator gets its target as an array, and so never learns its name."""
    return fitted if name in fitted else nx.relabel_nodes(fitted, {centre: name})


def _scores(findings: Findings) -> list[dict[str, Any]]:
    found = findings.summaries
    signed = np.transpose(
        [m.merit(found[:, at, 0]) for at, m in enumerate(findings.contest.metrics)]
    )
    best = signed == np.fmax.reduce(signed)
    return [
        {
            "name": name,
            "cells": [
                (*spelled(*pair).partition(" ")[::2], top)
                for pair, top in zip(row, tops, strict=True)
            ],
        }
        for name, row, tops in zip(findings.by_fold, found, best, strict=True)
    ]


def _columns(findings: Findings, fitted: Any, quoting: Quoting) -> list[dict[str, Any]]:
    """A row for each column: the target's, and then the others by their bearing on it."""
    task = findings.contest.task
    rows: list[dict[str, Any]] = []
    roles = {c: (s.name, s.kind, s.kernel) for s in [*task.inputs, task.target] for c in s.columns}
    for name, data in fitted.nodes(data=True) if fitted is not None else ():
        if name != task.target.name and not data.get("hyperedge") and not data.get("target"):
            columns = data["columns"] if isinstance(data["columns"], list) else [data["columns"]]
            # A prediction does without a relation that was only inferred.
            kind = roles[name][1] if data.get("inferred") and name in roles else data["kind"]
            roles |= dict.fromkeys(columns, (name, kind, data.get("kernel")))
    near = fitted[task.target.name] if fitted is not None and task.target.name in fitted else {}
    top = max((near[o]["strength"] for o, _, _ in roles.values() if o in near), default=0) or 1
    for name in (name for name in task.table.names if name in roles):
        (owner, kind, kernel), is_target = roles[name], name in task.target.columns
        plain = kind if kind in _PLAIN else f"{kind}: {type(kernel).__name__}"
        strength = near[owner]["strength"] if owner in near else None
        rows.append(
            {
                "name": name,
                "kind": "follow-up" if is_target and task.target.survival else plain,
                "is_target": is_target,
                "missing": percent(1 - task.table[name].observed.mean()),
                "values": _values(task.table[name], kind, quoting),
                "strength": None if strength is None else spelled(strength),
                "bar": 0 if strength is None else round(100 * strength / top),
                "rank": -np.inf if is_target else -(strength or 0),
            }
        )
    return sorted(rows, key=lambda row: row["rank"])[:_MOST_COLUMNS]


def _values(column: Column, kind: str, quoting: Quoting) -> str:
    if not column.observed.any():
        return "none"
    if kind in ("group", "links"):  # Their values name people and records.
        return counted(len(column.distinct()[0]), "group") if kind == "group" else ""
    if column.is_vectors:
        return f"vectors of length {column.values.shape[1]}"
    column = column if kind == "label" else column.quantified()
    if column.is_numbers and kind != "label":
        return _range(column, quoting)
    levels, codes = column.distinct()
    counts = np.bincount(codes[codes >= 0])
    order = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts >= LEAST_ROWS)]
    if len(order):  # Objects that cannot be hashed are all counted once.
        order = order[quoting.shared(column, levels[order])][: 3 if kind == "label" else 1]
    if not len(order):
        return f"{len(levels):,} different"
    order = order[in_order(levels[order], column.order)]
    names = [short(level, 32) for level in to_cells(levels[order], column.dtype).tolist()]
    if kind != "label":
        return f"{len(levels):,} different, such as “{names[0]}”"
    shares = map(percent, counts[order] / counts.sum())
    listed = ", ".join(f"{name} ({share})" for name, share in zip(names, shares, strict=True))
    rest = len(levels) - len(order)
    return listed + (f" and {counted(rest, 'other')}" if rest else "")


def _range(column: Column, quoting: Quoting) -> str:
    """The ends and the median: as they are if rows share them, and otherwise rounded."""
    if len(values := column.objects()) < LEAST_ROWS:
        return counted(len(values), "value")
    low, lower, middle, upper, high = np.quantile(values, np.linspace(0, 1, 5), method="nearest")

    def told(value: float, spread: float, way: np.ufunc) -> str:
        if quoting.shared(column, np.array([value]))[0]:
            return exact(value, column.dtype)
        return "about " + vague(value, column.dtype, spread, way)

    least, most = told(low, middle - low, np.floor), told(high, high - middle, np.ceil)
    if least.startswith("about"):
        most = most.removeprefix("about ")
    return f"{least} to {most}, median {told(middle, (upper - lower) / 2, np.rint)}"


def _sections(result: Evaluation, model: Any, fitted: Any, quoting: Quoting) -> list[_Section]:
    findings, found = findings_of(result), []
    task = findings.contest.task
    if findings.name in findings.reliability:
        text = "Each record was answered by a model that had not seen it."
        found.append(_section("Calibration", text, draw_calibration(result, None, None, quoting)))
    text = "Gaps that line up go missing together, as the results of one test would."
    found.append(_section("Missingness", text, missingness(task.table)))
    if fitted is not None:
        text = "The relations that the model found in all the records. They are not causes."
        found.append(_section("Graph", text, graph(fitted)))
    if isinstance(model, AdditiveModel):
        text = "The model's score is the sum of its terms. The most important come first."
        some = task.features.take(slice(None, None, -(-len(task.table) // _SPREAD_ROWS)))
        found.append(
            _section("Components", text, draw_components(model, some, None, None, quoting))
        )
    return found


def _section(heading: str, text: str, figure: Figure) -> _Section:
    # Text stays text in the picture, so the browser's fonts serve scripts that matplotlib's lack.
    settings: Any = {"svg.fonttype": "none", "svg.hashsalt": "graphlearn"}
    with matplotlib.rc_context(settings), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "(Glyph|Matplotlib currently does not support)")
        figure.savefig(buffer := io.BytesIO(), format="svg", metadata={"Date": None})
    image = base64.b64encode(buffer.getvalue()).decode()
    return _Section(heading, text, image, round(100 * figure.get_figwidth()))


def _better(metric: Any) -> str:
    if metric.ideal is not None:
        return f"nearer {metric.ideal:g}"
    return "lower" if metric.is_loss else "higher"
