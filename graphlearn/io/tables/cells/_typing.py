"""From the surveys of a whole file to one reading of each column, a notice or a refusal."""

import datetime
import re
from collections import Counter
from collections.abc import Iterable
from functools import reduce
from typing import Any

import polars as pl

from graphlearn.core import Remedy, listing, message_of, warn
from graphlearn.io._documents import shown
from graphlearn.io.tables._options import Options, way, way_to_skip
from graphlearn.io.tables._source import BLANKS, SHEET_ERRORS, Source
from graphlearn.io.tables.cells._dates import LAST_YEAR
from graphlearn.io.tables.cells._numbers import LIMIT, is_remark
from graphlearn.io.tables.cells._objects import DTYPES
from graphlearn.io.tables.cells._readings import (
    BooleanReading,
    DateReading,
    DurationReading,
    NumberReading,
    ObjectReading,
    Reading,
    RefusedReading,
    TextReading,
)
from graphlearn.io.tables.cells._survey import Survey
from graphlearn.io.tables.cells._tally import Tally
from graphlearn.io.tables.cells._text import are_slips, spelling_groups, to_levels
from graphlearn.records import check_unit

# Levels that stand beside small whole numbers: "3+", "5more", "2b", chromosome "X".
_GRADE = re.compile(r"\d+ ?(\+|[a-c]|(or )?more)|(?!ND)[A-Z]{1,2}|more|other|\++")
# Beside these, NA may be North America.
_REGIONS = {"EU", "EMEA", "APAC", "LATAM", "ASIA"}
_CODE = re.compile(r"[A-Z].*\d.*")


def _holds_numbers(survey: Survey) -> bool:
    """Whether the column is meant as numbers, even if some of its cells are not."""
    numbers, words, declared = survey.numbers, survey.words, survey.declared
    if not numbers.count or numbers.count < survey.dates.count:
        return False
    fractions = not numbers.whole(".") and not numbers.huge
    if not fractions and (numbers.padded or numbers.long_codes):
        return False
    if numbers.twins_are_common and (declared.text or declared.typed):
        return False
    if not fractions and declared.text and not survey.spellings:
        return False
    if len(numbers.units) > 1 and len(numbers.distinct) <= 20 and not fractions:
        return False
    if not words:
        return numbers.count > survey.observed / 2
    others = [word for word in words.distinct if not is_remark(word)]
    if not fractions and others:
        repeating = len(numbers.distinct) <= min(25, numbers.count / 3)
        if repeating and words.count > 1 and all(map(_GRADE.fullmatch, words.distinct)):
            return False
        coded = sum(_CODE.fullmatch(word) is not None for word in others)
        serials = sorted(numbers.distinct)[len(numbers.distinct) // 2] >= 1000
        if serials and len(others) > 1 and coded > len(others) / 2:
            return False
    distinct = len(numbers.distinct)
    few = len(others) <= max(min(3, distinct - (not fractions)), min(20, distinct / 4))
    return few or numbers.count >= (0.5 if fractions else 0.9) * survey.observed


def _holds(survey: Survey) -> str:
    if (known := survey.settings.known.holds) == "tokens":
        stored = survey.stored is not None and survey.stored.is_nested()
        return "lists" if stored or any(survey.objects.sorts.values()) else "text"
    if known != "any":
        return known
    if survey.declared.labels is not None and survey.stored is None:
        return "text"
    if not survey.observed:
        levels = {marker.lower() for marker in survey.markers} & {"-", "none"}
        return "text" if levels or survey.settings.keep & set(survey.markers) else "nothing"
    if survey.durations and survey.words.count == survey.observed:
        return "duration"
    if _holds_numbers(survey):
        return "number"
    if survey.dates.count >= survey.observed / 2:
        return "date"
    sorts = survey.objects.sorts
    if survey.objects.node_link > survey.observed / 2:
        return "graphs"
    for sort in ("sets", "vectors"):
        if sorts[sort] and sorts[sort].count + sorts["empty"].count > survey.observed / 2:
            return sort
    truths = {word.lower() for word in survey.words.distinct} <= {"true", "false"}
    levels = {marker.lower() for marker in survey.markers} & {"none"}
    return "boolean" if truths and not levels and survey.words.count == survey.observed else "text"


def _agreed(evidence: Iterable[dict[str, Tally]]) -> str | None:
    """The one convention that the file's columns show, if they show just one."""
    seen = {key for tallies in evidence for key, tally in tallies.items() if tally}
    return seen.pop() if len(seen) == 1 else None


class _TypeInference:
    """Decides the columns of one file. Where a column is in doubt, the others may settle it."""

    def __init__(self, source: Source, surveys: list[Survey], options: Options) -> None:
        self.source, self.options = source, options
        self.holds = {survey.name: _holds(survey) for survey in surveys}
        self.mark = _agreed(s.numbers.marks for s in surveys if self.holds[s.name] == "number")
        self.order = _agreed(s.dates.orders for s in surveys if self.holds[s.name] == "date")
        self.notices: dict[str, list[tuple[str, str]]] = {}

    def notice(self, survey: Survey, topic: str, message: str) -> None:
        self.notices.setdefault(topic, []).append((survey.name, message))

    def give_notices(self) -> None:
        """One notice a topic, however many columns it concerns."""
        for (name, message), *others in self.notices.values():
            more = f" Likewise in {listing(other for other, _ in others)}." if others else ""
            warn(f"{self.source.name}: in column {name!r}, " + message + more)

    def reading(self, survey: Survey) -> Reading:
        holds = self.holds[survey.name]
        shared: dict[str, Any] = {"missing": survey.settings.missing, "untidy": survey.untidy}
        shared["escaped"] = survey.settings.escaped
        if holds == "number" or (holds != "text" and (survey.stored or pl.Null).is_numeric()):
            shared["unit"] = self._unit(survey)
        if survey.stored is not None:
            return self._stored(survey, holds)(**shared)
        if holds == "text":
            markers = self._text_markers(survey)
            return TextReading(**shared, markers=markers, respelled=self._respelled(survey))
        if errors := [marker for marker in survey.markers if marker.lower() in SHEET_ERRORS]:
            self.notice(
                survey, "error", f"the spreadsheet error {listing(errors)} was read as missing."
            )
        shared["markers"] = tuple(survey.markers)
        if holds in ("number", "nothing"):
            mark = self._decimal_mark(survey)
            if (twins := survey.numbers.twins) and survey.settings.known.holds == "any":
                codes = "If they are different codes, use " + way("labels", survey.name) + "."
                if survey.numbers.twins_are_common:
                    raise ValueError(
                        f"column {survey.name!r} is ambiguous: {listing(twins)} are both common. "
                        + codes
                        + " If they are one number, use "
                        + way("numbers", survey.name)
                        + "."
                    )
                self.notice(survey, "twins", f"{listing(twins)} were read as one number. " + codes)
            whole = survey.observed > 0 and survey.numbers.whole(mark)
            return NumberReading(**shared, mark=mark, whole=whole)
        if holds == "duration":
            return DurationReading(**shared)
        if holds == "date":
            order, last = self._date_order(survey), self._last_year(survey)
            return DateReading(**shared, order=order, timed=survey.dates.timed, last_year=last)
        if holds in DTYPES:
            self._check_objects(survey, holds)
            return ObjectReading(**shared, sort=holds)
        spelled = {word.lower(): word for word, _ in reversed(survey.words.distinct.most_common())}
        shared.update(spelled)
        return BooleanReading(**shared)

    def _unit(self, survey: Survey) -> str:
        known, declared = survey.settings.known, survey.declared.unit
        unit = next(iter(survey.numbers.units), declared)
        check_unit(survey.name, unit, known.unit or "")
        if unit and known.unit == "":
            raise ValueError(
                f"column {survey.name!r} is in {unit!r}, but the model learned it without a unit. "
                f"If that was {unit!r} too, use "
                + way("numbers", survey.name)
                + ". If not, convert it."
            )
        return unit

    def _stored(self, survey: Survey, holds: str) -> type[Reading]:
        assert survey.stored is not None
        if holds == "text" or (survey.stored_ids and holds != "number"):
            return TextReading
        if survey.stored == pl.Null:
            return NumberReading
        if (holds == "number" and survey.stored.is_temporal()) or (
            holds == "date" and not survey.stored.is_temporal()
        ):
            raise ValueError(f"column {survey.name!r} should hold {holds}s, not {survey.stored}.")
        return Reading

    def _misfit(self, survey: Survey, holds: str, cells: Tally) -> ValueError:
        message = (
            f"column {survey.name!r} holds {holds}, but {cells}. Correct such cells, or treat "
            f"them as missing with " + way("missing", cells.cell[:200], survey.name) + "."
        )
        if holds == "numbers" and re.match(LIMIT, cells.cell):
            message = (
                f"column {survey.name!r} holds numbers, but {cells}. Such a cell is a bound: "
                + Remedy("impute's lower and upper give", "graphlearn fill --limits gives")
                + " it a value within that bound. To lose the bound, use "
                + way("missing", cells.cell[:200], survey.name)
                + "."
            )
        if survey.settings.known.holds == "any":
            message += " If the column holds labels, use " + way("labels", survey.name) + "."
        if len(cells.lines) == cells.count and not is_remark(cells.cell):
            message += (
                " If such rows are no records, use " + way_to_skip(cells.lines, self.options) + "."
            )
        return ValueError(message)

    def _decimal_mark(self, survey: Survey) -> str:
        numbers = survey.numbers
        if survey.not_numbers:
            raise self._misfit(survey, "numbers", survey.not_numbers)
        if survey.dates.count:
            raise ValueError(f"column {survey.name!r} holds numbers, but also dates. Correct them.")
        if len(numbers.units) > 1:
            raise ValueError(
                f"column {survey.name!r} holds numbers in several units "
                f"({listing(numbers.units, 4)}): {numbers.with_unit}. Convert them to one unit. "
                f"If the column holds labels, use " + way("labels", survey.name) + "."
            )
        if numbers.units and numbers.with_unit.count < numbers.count / 2:
            raise self._misfit(survey, "numbers", numbers.with_unit)
        if self.options.decimal:
            return self.options.decimal
        point, comma = numbers.marks["."], numbers.marks[","]
        if own := _agreed([numbers.marks]):
            return own
        if not numbers.either:
            if point and comma:
                both = f"{shown(point.cell)} and {shown(comma.cell)}"
                self.notice(
                    survey,
                    "both marks",
                    f"both a point and a comma were read as decimal marks ({both}).",
                )
            return self.mark or "."
        if not (point and comma) and (mark := self._likely_mark(survey)):
            return mark
        raise ValueError(
            f"column {survey.name!r} is ambiguous: {numbers.either}, where the mark may set off "
            f"decimals or thousands. Name the decimal mark with "
            + way("decimal", ",")
            + " or "
            + way("decimal", ".")
            + "."
        )

    def _likely_mark(self, survey: Survey) -> str | None:
        """The decimal mark of a column like ``1,234``, by the other columns and the separator."""
        numbers, marks = survey.numbers, self.source.separators
        separator = ";" if ";" in marks else "," if "," in marks else None
        commas = any("," in cell for cell in numbers.either.distinct)
        if self.mark == ",":
            return "," if commas or separator != "," else None
        if self.mark is None and separator == ";":
            return None
        if self.mark is None and separator != "," and commas != numbers.looks_grouped:
            return None
        in_doubt = self.mark is None if commas else numbers.looks_grouped
        if in_doubt:
            role = "thousands" if commas else "decimals"
            self.notice(
                survey,
                role,
                f"the mark in {shown(numbers.either.cell)} was read as setting off {role}. "
                f"For the other reading, use " + way("decimal", ",") + ".",
            )
        return "."

    def _date_order(self, survey: Survey) -> str:
        dates = survey.dates
        if survey.words:
            raise self._misfit(survey, "dates", survey.words)
        if dates.count < survey.observed:
            cells = survey.numbers.first or survey.not_numbers
            raise self._misfit(survey, "dates such as 2024-01-31", cells)
        day_first, month_first = dates.orders["dmy"], dates.orders["mdy"]
        if order := self.options.date_order:
            if wrong := (month_first if order == "dmy" else day_first):
                raise self._misfit(survey, f"dates in the order {order}", wrong)
            return order
        if day_first and month_first:
            raise ValueError(
                f"column {survey.name!r} mixes two orders of dates: {day_first}, but "
                f"{month_first}. Write them all in one order."
            )
        if day_first or month_first or not dates.either:
            return "mdy" if month_first else "dmy"
        if order := self.order or ("dmy" if dates.dotted else None):
            first, other = ("day", "mdy") if order == "dmy" else ("month", "dmy")
            self.notice(
                survey,
                "order",
                f"{shown(dates.either.cell)} is ambiguous, and was read with the {first} first. "
                f"For the other reading, use " + way("date_order", other) + ".",
            )
            return order
        raise ValueError(
            f"column {survey.name!r} is ambiguous: {dates.either}, and no day is above 12. Use "
            + way("date_order", "dmy")
            + " if the day comes first, or "
            + way("date_order", "mdy")
            + " if the month."
        )

    def _last_year(self, survey: Survey) -> int:
        dates, option = survey.dates, way("last_year", datetime.date.today().year)
        if self.options.last_year is None and dates.far_ahead:
            raise ValueError(
                f"column {survey.name!r} is ambiguous: {dates.far_ahead}, whose year may lie in "
                f"either century. Name the latest year that it may be, as in " + option + "."
            )
        if self.options.last_year is None and dates.short_years:
            told = f"years of two digits, as in {shown(dates.short_years.cell)}, were taken to lie"
            self.notice(
                survey, "century", f"{told} in 1969 or later. For others, use " + option + "."
            )
        return self.options.last_year or LAST_YEAR

    def _check_objects(self, survey: Survey, sort: str) -> None:
        what = "node-link graphs" if sort == "graphs" else sort
        if sort == "graphs":
            what += ' (JSON with distinct "nodes", and "edges" that join only those)'
        fitting = {"graphs": {sort}, "lists": {sort, "sets", "vectors", "empty"}}.get(
            sort, {sort, "empty"}
        )
        sorts = survey.objects.sorts
        for cells in (survey.words, *(sorts[other] for other in sorts if other not in fitting)):
            if cells:
                raise self._misfit(survey, what, cells)
        if survey.numbers.count or survey.dates.count:
            raise ValueError(f"column {survey.name!r} holds {what}, but also numbers or dates.")

    def _text_markers(self, survey: Survey) -> tuple[str, ...]:
        """The markers that mean missing in a column of text."""
        settings = survey.settings
        if settings.verbatim or survey.declared.labels is not None:
            return ("",)
        codes = survey.numbers.count == survey.observed > 0
        markers = []
        for marker in survey.markers:
            if marker in settings.keep or marker in settings.known.levels:
                continue
            if codes or marker.lower() in BLANKS | SHEET_ERRORS or self._is_missing(survey, marker):
                markers.append(marker)
                if marker and not codes and marker != "NA":
                    self._blanked(survey, marker)
        if (
            codes
            and settings.known.holds == "any"
            and 0 < survey.numbers.padded < survey.observed / 20
        ):
            self.notice(
                survey,
                "codes",
                "a few numbers start with 0, so all were kept as codes. "
                "If they are amounts, use " + way("numbers", survey.name) + ".",
            )
        return tuple(markers)

    def _blanked(self, survey: Survey, marker: str) -> None:
        other = way("keep", marker, survey.name)
        self.notice(
            survey, marker, f"{marker!r} was read as missing. If it is a level, use " + other + "."
        )

    def _is_missing(self, survey: Survey, marker: str) -> bool:
        """``NA`` is a level among codes of two letters, such as ``EU``, and missing elsewhere."""
        if marker != "NA":
            return False
        words = set(survey.words.distinct) - {"YES", "NO"}
        if survey.settings.known.levels:
            return True
        if not words or not all(re.fullmatch("[A-Z]{2}", word) for word in words):
            if words & _REGIONS:
                self._blanked(survey, marker)
            return True
        other = way("missing", "NA", survey.name)
        self.notice(
            survey, "NA level", "'NA' was read as a level. If it means missing, use " + other + "."
        )
        return False

    def _respelled(self, survey: Survey) -> dict[str, str]:
        settings, counts = survey.settings, survey.spellings.distinct
        if settings.verbatim or survey.spellings.overflowed:
            return {}
        if settings.known.levels:
            respelled = to_levels(set(counts) - settings.keep, settings.known.levels)
        elif survey.declared.labels is not None:
            return {}
        else:
            counts = counts + Counter(
                {cell: n for cell, n in survey.markers.items() if cell.lower() == "none"}
            )
            groups = spelling_groups(counts, settings.keep)
            levels = len(counts) - sum(len(group) - 1 for group in groups)
            if not groups or levels > max(5, survey.observed / 2):
                return {}
            if not are_slips(groups, counts):
                self.notice(
                    survey, "kept apart", f"{listing(groups[0])} were kept as different levels."
                )
                return {}
            respelled = {cell: group[0] for group in groups for cell in group[1:]}
        if respelled:
            cell = min(respelled)
            more = f" (and {len(respelled) - 1} more like it)" * (len(respelled) > 1)
            self.notice(
                survey,
                "respelled",
                f"{shown(cell)} was read as {shown(respelled[cell])}{more}. "
                f"To keep it apart, use " + way("keep", cell, survey.name) + ".",
            )
        return respelled


def decide(source: Source, surveys: list[Survey], options: Options) -> dict[str, Reading]:
    """The reading of each surveyed column."""
    inference = _TypeInference(source, surveys, options)
    readings: dict[str, Reading] = {}
    refusals = []
    for survey in surveys:
        try:
            readings[survey.name] = inference.reading(survey)
        except ValueError as error:
            refusals.append(reason := message_of(error))
            readings[survey.name] = RefusedReading(
                survey.settings.missing, tuple(survey.markers), survey.untidy, reason=reason
            )
    if refusals and not options.lenient:
        # Several at once, so that mending a file does not take a run for each column.
        more = [f"{len(refusals) - 5} more columns have faults."] * (len(refusals) > 5)
        raise ValueError(reduce(lambda a, b: a + "\nAlso, " + b, refusals[:5] + more))
    for refusal in refusals:
        warn(f"{source.name}: " + refusal)
    inference.give_notices()
    return readings
