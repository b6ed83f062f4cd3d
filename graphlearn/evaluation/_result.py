"""The result of an evaluation: a table of scores, and what it means in words."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from graphlearn.evaluation._baselines import BOOSTING
from graphlearn.evaluation._findings import Findings, spelled
from graphlearn.io.tables import as_series


@dataclass(frozen=True, repr=False, eq=False)
class Evaluation:
    """What `evaluate` found. It prints as its scores and its verdict.

    Attributes
    ----------
    scores : polars.DataFrame
        A row for the model and then each baseline: ``model``, each metric, and each metric's
        standard error over the folds as ``<metric>_se``.
    predictions : polars.DataFrame
        A row for each record of ``X``, in order: its ``fold``, and the ``prediction`` of the model
        that did not see it, with any ``probability_<level>``, ``low_90``, ``high_90`` and
        ``survival_<time>``. They are null for a record that was not scored.
    verdict : str
        Whether the model wins or loses, and whether the gap is clear; and any relation that its
        declared graph should have, or leak.
    """

    _findings: Findings
    _remarks: str = ""

    @property
    def scores(self) -> pl.DataFrame:
        findings, found = self._findings, self._findings.summaries
        columns = {
            metric.name + suffix: pl.Series(found[:, place, part], nan_to_null=True)
            for calibration in (False, True)
            for part, suffix in enumerate(("", "_se"))
            for place, metric in enumerate(findings.contest.metrics)
            if metric.calibration == calibration
        }
        return pl.DataFrame({"model": list(findings.by_fold)} | columns)

    @property
    def predictions(self) -> pl.DataFrame:
        tests, answers = zip(*self._findings.answers, strict=True)
        columns = {"fold": np.repeat(np.arange(len(tests)), list(map(len, tests)))}
        columns |= {name: np.concatenate([part[name] for part in answers]) for name in answers[0]}
        places = np.full(len(self._findings.contest.task.table), np.nan)
        places[np.concatenate(tests)] = np.arange(len(columns["fold"]))
        rows = pl.Series(places, nan_to_null=True).cast(pl.Int64)
        return pl.DataFrame(
            [as_series(name, cells).gather(rows) for name, cells in columns.items()]
        )

    @property
    def verdict(self) -> str:
        findings = self._findings
        place, leads = findings.deciding, findings.leads()
        name, simplest, *_ = findings.by_fold
        best = min(leads, key=lambda rival: leads[rival][0])

        def figure(contestant: str) -> str:
            return spelled(findings.summary(findings.by_fold[contestant][:, place])[0])

        lead, clear = leads[best]
        ahead = "beats every baseline" if clear else "is narrowly ahead"
        outcome = ahead if lead > 0 else "loses" if lead < 0 else "ties"
        sentences = [
            f"{name} {outcome}: {findings.contest.metrics[place].title} {figure(name)}, against "
            f"{figure(best)} for {_called(best)}{', the best rival' if lead > 0 else ''}."
        ]
        if lead and not clear:
            sentences.append("That gap is within the noise between folds.")
        if best != BOOSTING and BOOSTING in leads:
            standing = "behind" if leads[BOOSTING][0] >= 0 else "also ahead of it"
            sentences.append(f"Gradient boosting is {standing}, at {figure(BOOSTING)}.")
        if not (leads[simplest][0] > 0 and leads[simplest][1]):
            sentences.append(f"It is not clearly better than {_called(simplest)}.")
        return " ".join(filter(None, [*sentences, self._remarks, findings.contest.caveat]))

    def __repr__(self) -> str:
        findings = self._findings
        rows = [["", *(metric.title for metric in findings.contest.metrics)]]
        for name, summaries in zip(findings.by_fold, findings.summaries, strict=True):
            rows.append([name, *(spelled(*summary) for summary in summaries)])
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = ["   ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
        return "\n".join([findings.method, *lines, self.verdict])


def _called(rival: str) -> str:
    plain = rival.removeprefix("baseline: ")
    return plain if plain in (BOOSTING, "chance") else f"the {plain}"


def findings_of(result: Evaluation) -> Findings:
    """What lies behind a result, for its plots and its report."""
    return result._findings
