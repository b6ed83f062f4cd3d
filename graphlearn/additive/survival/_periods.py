"""A follow-up cut into periods, with a row for each period that a subject entered.

Under proportional hazards, the event falls in a period that a subject enters with the chance
1 − exp(−exp(score)), where the score is the log hazard ratio plus a constant of the period. So a
classifier with that link fits the hazard, and an interaction with the period lets an effect change.
"""

from collections.abc import Hashable
from dataclasses import replace

import numpy as np

from graphlearn.additive._base import TrainingData
from graphlearn.additive._targets import Targets
from graphlearn.additive.survival._estimates import cumulative_hazard
from graphlearn.core import Array, generator
from graphlearn.records import Column, Table, as_chunks, object_array, with_named
from graphlearn.records.outcomes import Outcome

_PERIODS, _FEWEST_EVENTS = 6, 8
# Notices speak of the probability of the second.
_CLASSES = object_array(["no event", "the event"])


def event_quantiles(outcome: Outcome, shares: Array) -> Array:
    """The distinct times by which some shares of the events had happened."""
    times, weight = outcome.time[outcome.event], outcome.weight[outcome.event]
    order = np.argsort(times)
    below = np.cumsum(weight[order])
    return np.unique(times[order][np.searchsorted(below / below[-1], shares - 1e-9)])


def cut_follow_up(outcome: Outcome) -> Array:
    """The ends of the periods, which hold equally many events.

    Half a period's worth of subjects must outlast the last, for a period that nobody survives says
    nothing of who is at risk.
    """
    count = int(np.clip(outcome.event.sum() // _FEWEST_EVENTS, 1, _PERIODS))
    marginal, order = cumulative_hazard(outcome), np.argsort(outcome.time)
    beyond = np.append(np.cumsum(outcome.weight[order][::-1])[::-1], 0.0)
    entering = beyond[np.searchsorted(outcome.time[order], marginal.times)]
    outlasted = entering * np.exp(-marginal.jumps) >= outcome.weight @ outcome.event / (2 * count)
    end = marginal.times[max(outlasted.sum() - 1, 0)]
    followed = outcome._replace(event=outcome.event & (outcome.time <= end))
    return event_quantiles(followed, np.arange(1, count + 1) / count)


def period_of(cuts: Array, times: Array) -> Array:
    """The period of each time. The last runs on to the end of the follow-up."""
    return np.searchsorted(cuts[:-1], times)


def person_periods(training: TrainingData, outcome: Outcome, cuts: Array) -> TrainingData:
    """The training data with a row for each subject and period, and the subjects as groups.

    A period in which a subject was censored counts by the share of its hazard that they survived.
    The star's last leaf is the period.
    """
    table, marginal = training.chunks.whole(), cumulative_hazard(outcome)
    assert table is not None
    last, ends = period_of(cuts, outcome.time), np.append(0.0, marginal.at(cuts))
    failed = outcome.event & (outcome.time <= cuts[-1])
    survived = np.minimum((marginal.at(outcome.time) - ends[last]) / np.diff(ends)[last], 1.0)
    exposure = np.where(failed, 1.0, survived)
    counts = last + (exposure > 0)
    subject = np.repeat(np.arange(len(table)), counts)
    period = np.arange(len(subject)) - (np.cumsum(counts) - counts)[subject]
    is_last = period == last[subject]
    event = is_last & failed[subject]
    weight = outcome.weight[subject] * np.where(is_last, exposure[subject], 1.0)

    rows = replace(table, groups=table.units).take(subject)
    rows = _labelled(replace(rows, weight=weight), training.star.leaves[-1].name, period, event)
    total, share = float(weight.sum()), float(np.average(event, weights=weight))
    # Uneven weights make the subjects count as fewer, but a part of a period is not such a weight.
    effective = total * training.targets.effective / training.targets.weight
    targets = Targets(len(rows), total, effective, _CLASSES, np.array([1 - share, share]))
    return replace(training, chunks=as_chunks(rows), targets=targets)


def in_any_period(subjects: Table, event: Array, name: Hashable, periods: int, seed: int) -> Table:
    """The subjects with their events, spread evenly and at random over the periods."""
    period = generator(seed, "periods").permutation(len(subjects)) % periods
    return _labelled(subjects, name, period, event)


def _labelled(table: Table, name: Hashable, period: Array, event: Array) -> Table:
    column = Column(name, "int", period.astype(float), None, table.rows)
    y = Column("y", "text", _CLASSES, event.astype(int), table.rows)
    return replace(with_named(table, column), y=y)
