"""What ``fill`` says when it is done: what it filled, and why it left the other gaps."""

import shlex
from collections import Counter

from graphlearn.cli._model import Questions
from graphlearn.cli._terminal import count, say
from graphlearn.cli.commands._filler import Filler
from graphlearn.cli.planning._event import Event
from graphlearn.core import listing, warn
from graphlearn.io.tables import Options, match_names
from graphlearn.networks import why_withheld


def _why_left(asked: Questions, name: str, options: Options, own: bool, least: float | None) -> str:
    sources = [s for s in asked.model.classes.values() if name in map(str, s.columns)]
    if name in match_names(options.ignore, asked.table.columns).values():
        return "--ignore leaves it alone"
    if isinstance(asked.recoded.get(name), Event):
        return "--survival tells only whether it holds the event's code"
    if not sources and any(name in map(str, node.columns) for node in asked.model.relating):
        return "links and their keys are not filled"
    if not sources:
        return "an id only names its row" if own else "the model was not fitted to it"
    if not sources[0].seen or not asked.model.answers("confidence", sources[0].name):
        return "it had no value to learn from"
    if not least:
        return "an id only names its row"
    return f"no value was as likely as --min-confidence {least:g} asks"


def explain_gaps(filler: Filler, options: Options, own: bool, least: float | None) -> None:
    """One notice for each reason that cells were left missing."""
    reasons = {"a formula or a merged cell stands there": +filler.locked}
    reasons["--where leaves them alone"] = +filler.barred
    for name, gaps in (+filler.left).items():
        why = _why_left(filler.asked, name, options, own, least)
        reasons.setdefault(why, Counter())[name] = gaps
    for why, gaps_in in reasons.items():
        if gaps_in:
            cells = count(gaps_in.total(), "cell")
            warn(f"left {cells} empty in {listing(gaps_in, len(gaps_in))}: {why}.")
    for reason, by_rule in filler.withheld.items():
        gaps_in = sum(by_rule.values(), Counter[str]())
        where = f"add --where {shlex.quote(max(gaps_in, key=gaps_in.__getitem__))}"
        why = why_withheld(reason, by_rule, where, "add --min-confidence 0")
        warn(f"left {count(gaps_in.total(), 'gap')} {why}")


def sum_up(filler: Filler) -> None:
    filled, left = +filler.filled, filler.left + filler.locked + filler.barred
    where = f" in {listing(filled, 5)}" if filled else ""
    gaps = left.total() + sum(g.total() for own in filler.withheld.values() for g in own.values())
    rest = f", and left {gaps:,} missing" if gaps else ""
    say(f"Filled {count(filled.total(), 'cell')}{where}{rest}.")
