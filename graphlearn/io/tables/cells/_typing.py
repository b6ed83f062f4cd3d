"""From the surveys of a whole file to one reading of each column, a notice or a refusal."""

import datetime
import re
from collections import Counter
from dataclasses import replace
from functools import reduce

import polars as pl

from graphlearn.core import Remedy, listing, message_of, warn
from graphlearn.io._documents import shown
from graphlearn.io.tables._options import Options, advice, advice_to_skip, way
from graphlearn.io.tables._source import BLANKS, SHEET_ERRORS, Source
from graphlearn.io.tables.cells._dates import LAST_YEAR
from graphlearn.io.tables.cells._numbers import LIMIT, is_remark
from graphlearn.io.tables.cells._objects import DTYPES
from graphlearn.io.tables.cells._readings import Reading
from graphlearn.io.tables.cells._survey import MOST_DISTINCT, Survey, Tally
from graphlearn.io.tables.cells._text import are_slips, spelling_groups, to_levels
from graphlearn.records import check_unit, names_unit

# Levels that stand beside small whole numbers: "3+", "5more", "2b", chromosome "X".
_GRADE = re.compile(r"\d+ ?(\+|[a-c]|(or )?more)|(?!ND)[A-Z]{1,2}|more|other|\++")
# Beside these, NA may be North America.
_REGIONS = {"EU", "EMEA", "APAC", "LATAM", "ASIA"}
_CODE = re.compile(r"[A-Z].*\d.*")
_MARKS, _ORDERS = (".", ","), ("dmy", "mdy")


def _are_codes(survey: Survey, others: list[str]) -> bool:
    """Whether whole numbers, beside these ``others``, are codes or grades and not amounts."""
    values = sorted(survey.samples["values"])
    if survey["padded"] or survey["long code"] or (survey.declared.text and not survey.spellings):
        return True
    if len(survey.samples["units"]) > 1 and len(values) <= 20:
        return True
    repeating = len(values) <= min(25, survey["number"].count / 3) and survey["word"].count > 1
    if others and repeating and all(map(_GRADE.fullmatch, survey.words)):
        return True
    coded = sum(_CODE.fullmatch(word) is not None for word in others)
    return values[len(values) // 2] >= 1000 and len(others) > 1 and coded > len(others) / 2


def _holds_numbers(survey: Survey) -> bool:
    """Whether the column is meant as numbers, even if some of its cells are not."""
    count, fractions = survey["number"].count, bool(survey["fraction by ."])
    others = [word for word in survey.words if not is_remark(word)]
    if not count or count < survey["date"].count or (not fractions and _are_codes(survey, others)):
        return False
    if survey.twins_are_common and (survey.declared.text or survey.declared.typed):
        return False
    if not survey.words:
        return count > survey.observed / 2
    distinct = len(survey.samples["values"])
    few = len(others) <= max(min(3, distinct - (not fractions)), min(20, distinct / 4))
    return few or count >= (0.5 if fractions else 0.9) * survey.observed


def _holds(survey: Survey) -> str:
    observed, markers = survey.observed, {marker.lower() for marker in survey.markers}
    if survey.known.holds == "tokens":
        return "lists" if survey["object"] or (survey.stored or pl.Null).is_nested() else "text"
    if survey.known.holds != "any":
        return survey.known.holds
    if survey.declared.labels is not None and survey.stored is None:
        return "text"
    if not observed:
        return "text" if markers & {"-", "none"} or survey.known.keep & set(survey.markers) else ""
    if survey.durations and survey["word"].count == observed:
        return "duration"
    if _holds_numbers(survey):
        return "number"
    if survey["date"].count >= observed / 2:
        return "date"
    if survey["nodes"].count > observed / 2:
        return "graphs"
    for sort in ("sets", "vectors", "bags"):
        if survey[sort] and survey[sort].count + survey["empty"].count > observed / 2:
            return sort
    truths = {word.lower() for word in survey.words} <= {"true", "false"} and "none" not in markers
    return "boolean" if truths and survey["word"].count == observed else "text"


def _agreed(surveys: list[Survey], conventions: tuple[str, str]) -> str | None:
    """The one convention that the columns show, if they show just one."""
    seen = [key for key in conventions if any(survey[f"only {key}"] for survey in surveys)]
    return seen[0] if len(seen) == 1 else None


def _as_labels(survey: Survey, case: str = "If the column holds labels") -> str:
    return advice(case, "labels", survey.name) if survey.known.holds == "any" else ""


class _Typing:
    """Decides the columns of one file. Where a column is in doubt, the others may settle it."""

    def __init__(self, source: Source, surveys: list[Survey], options: Options) -> None:
        self.source, self.options = source, options
        self.holds = {survey.name: _holds(survey) for survey in surveys}
        self.mark = _agreed([s for s in surveys if self.holds[s.name] == "number"], _MARKS)
        self.order = _agreed([s for s in surveys if self.holds[s.name] == "date"], _ORDERS)
        self.notices: dict[str, dict[str, str]] = {}

    def notice(self, survey: Survey, topic: str, message: str) -> None:
        self.notices.setdefault(topic, {})[survey.name] = message

    def reading(self, survey: Survey, base: Reading) -> Reading:
        """``base`` takes the cells as they are, with every marker missing."""
        holds = self.holds[survey.name]
        if holds == "number" or (holds != "text" and (survey.stored or pl.Null).is_numeric()):
            base = replace(base, unit=self._unit(survey))
        if survey.stored is not None:
            return replace(base, holds=self._stored(survey, survey.stored, holds))
        base = replace(base, holds=holds or "number")
        if holds == "text":
            self._notice_codes(survey)
            markers = tuple(cell for cell in survey.markers if self._is_missing(survey, cell))
            return replace(base, markers=markers, respelled=self._respelled(survey))
        for error in (cell for cell in survey.markers if cell.lower() in SHEET_ERRORS):
            self.notice(survey, "error", f"the spreadsheet error {error!r} was read as missing.")
        if base.holds == "number":
            self._check_numbers(survey)
            mark = self.options.decimal or _agreed([survey], _MARKS) or self._likely_mark(survey)
            whole = survey.observed > 0 and not (survey[f"fraction by {mark}"] or survey["huge"])
            return replace(base, mark=mark, whole=whole)
        if holds == "date":
            order, last = self._date_order(survey), self._last_year(survey)
            return replace(base, order=order, last_year=last, whole=not survey["timed"])
        if holds == "boolean":
            words = reversed(survey.words.most_common())
            return replace(base, respelled={word.lower(): word for word, _ in words})
        if holds in DTYPES:
            self._check_objects(survey, holds)
        return base

    def _unit(self, survey: Survey) -> str:
        unit = next(iter(survey.samples["units"]), survey.declared.unit)
        check_unit(survey.name, unit, survey.known.unit or "")
        if unit and survey.known.unit == "" and not names_unit(survey.name, unit):
            raise ValueError(
                f"column {survey.name!r} is in {unit!r}, but the model learned it without a unit."
                + advice(f"If that was {unit!r} too", "numbers", survey.name)
                + " If not, convert it."
            )
        return unit

    def _stored(self, survey: Survey, dtype: pl.DataType, holds: str) -> str:
        if holds == "text" or (survey.stored_ids and holds != "number"):
            return "text"
        if dtype == pl.Null:
            return "number"
        if holds == ("number" if dtype.is_temporal() else "date"):
            raise ValueError(f"column {survey.name!r} should hold {holds}s, not {dtype}.")
        return ""

    def _misfit(self, survey: Survey, holds: str, cells: Tally) -> ValueError:
        way_out: str = "Correct such cells, or treat them as missing with "
        if holds == "numbers" and re.match(LIMIT, cells.cell):
            fills = Remedy("impute's lower and upper give", "graphlearn fill --limits gives")
            way_out = "Such a cell is a bound: " + fills + " it a value within that bound. "
            way_out += "To lose the bound, use "
        way_out += way("missing", cells.cell[:200], survey.name) + "." + _as_labels(survey)
        if len(cells.lines) == cells.count and not is_remark(cells.cell):
            way_out += advice_to_skip("If such rows are no records", cells.lines, self.options)
        return ValueError(f"column {survey.name!r} holds {holds}, but {cells}. " + way_out)

    def _check_numbers(self, survey: Survey) -> None:
        units, twins = survey.samples["units"], listing(survey.twins)
        if misfits := survey["no number"] or survey["date"]:
            raise self._misfit(survey, "numbers", misfits)
        if len(units) > 1:
            raise ValueError(
                f"column {survey.name!r} holds numbers in several units ({listing(units, 4)}): "
                f"{survey['unit']}. Convert them to one unit." + _as_labels(survey)
            )
        if 0 < survey["unit"].count < survey["number"].count / 2:
            raise self._misfit(survey, "numbers", survey["unit"])
        if survey.twins and (codes := _as_labels(survey, "If they are different codes")):
            if survey.twins_are_common:
                codes += advice("If they are one number", "numbers", survey.name)
                raise _ambiguous(survey, f"{twins} are both common." + codes)
            self.notice(survey, "twins", f"{twins} were read as one number." + codes)

    def _likely_mark(self, survey: Survey) -> str:
        """The decimal mark of a column like ``1,234``, by the other columns and the separator."""
        point, comma, either = survey["only ."], survey["only ,"], survey["either mark"]
        if not either:
            if point:
                both = f"both a point and a comma were read as decimal marks ({shown(point.cell)}"
                self.notice(survey, "both marks", f"{both} and {shown(comma.cell)}).")
            return self.mark or "."
        separator = next((mark for mark in ";," if mark in self.source.separators), None)
        commas = bool(survey["either mark, with a comma"])
        # The marks of thousands stand among many bare integers.
        grouped = 3 <= either.count <= 0.9 * survey["number"].count
        if self.mark is None:
            settled = separator == "," or (separator is None and commas == grouped)
        else:
            settled = self.mark == "." or commas or separator != ","
        if point or not settled:
            told = f"{either}, where the mark may set off decimals or thousands. Name the decimal "
            ways = way("decimal", ",") + " or " + way("decimal", ".")
            raise _ambiguous(survey, told + "mark with " + ways + ".")
        if self.mark != "," and (self.mark is None if commas else grouped):
            role = "thousands" if commas else "decimals"
            told = f"the mark in {shown(either.cell)} was read as setting off {role}."
            self.notice(survey, role, told + advice("For the other reading", "decimal", ","))
        return self.mark or "."

    def _date_order(self, survey: Survey) -> str:
        day_first, month_first = survey["only dmy"], survey["only mdy"]
        if misfits := survey["word"] or survey["number"] or survey["object"]:
            example = "" if survey.words else " such as 2024-01-31"
            raise self._misfit(survey, "dates" + example, misfits)
        if order := self.options.date_order:
            if wrong := (month_first if order == "dmy" else day_first):
                raise self._misfit(survey, f"dates in the order {order}", wrong)
            return order
        if day_first and month_first:
            raise ValueError(
                f"column {survey.name!r} mixes two orders of dates: {day_first}, but "
                f"{month_first}. Write them all in one order."
            )
        if day_first or month_first or not (either := survey["either order"]):
            return "mdy" if month_first else "dmy"
        if self.order is None and survey["either order, without dots"]:
            ways = advice("If the day comes first", "date_order", "dmy")
            ways += advice("If the month does", "date_order", "mdy")
            raise _ambiguous(survey, f"{either}, and no day is above 12." + ways)
        first, other = ("month", "dmy") if self.order == "mdy" else ("day", "mdy")
        told = f"{shown(either.cell)} is ambiguous, and was read with the {first} first."
        self.notice(survey, "order", told + advice("For the other reading", "date_order", other))
        return self.order or "dmy"

    def _last_year(self, survey: Survey) -> int:
        if self.options.last_year is None and (short := survey["short year"]):
            latest = advice("To name the latest year", "last_year", datetime.date.today().year)
            if ahead := survey["far ahead"]:
                raise _ambiguous(survey, f"{ahead}, whose year may lie in either century." + latest)
            told = f"years of two digits, as in {shown(short.cell)}, were taken to lie in 1969"
            self.notice(survey, "century", told + " or later." + latest)
        return self.options.last_year or LAST_YEAR

    def _check_objects(self, survey: Survey, sort: str) -> None:
        graphs = 'node-link graphs (JSON with distinct "nodes", and "edges" that join only those)'
        fitting = {"graphs": [], "lists": ["sets", "vectors", "empty"]}.get(sort, ["empty"])
        for other in ("word", *DTYPES, "empty", "number", "date"):
            if survey[other] and other not in (sort, *fitting):
                raise self._misfit(survey, graphs if sort == "graphs" else sort, survey[other])

    def _notice_codes(self, survey: Survey) -> None:
        digits = survey["number"].count == survey.observed and survey.known.holds == "any"
        if digits and 0 < survey["padded"].count < survey.observed / 20:
            told = "a few numbers start with 0, so all were kept as codes."
            self.notice(survey, "codes", told + advice("For amounts", "numbers", survey.name))

    def _is_missing(self, survey: Survey, marker: str) -> bool:
        """Whether a marker means missing in a column of text. Among codes, all of them do."""
        if survey.name in self.options.on or survey.declared.labels is not None:
            return not marker
        if marker in survey.known.keep or marker in survey.known.levels:
            return False
        if not marker or survey["number"].count == survey.observed > 0:
            return True
        in_doubt = marker == "NA" and not survey.known.levels
        words = set(survey.words) - {"YES", "NO"} if in_doubt else set()
        if words and all(re.fullmatch("[A-Z]{2}", word) for word in words):
            hide = advice("If it means missing", "missing", "NA", survey.name)
            self.notice(survey, "NA level", "'NA' was read as a level." + hide)
            return False
        if blank := marker.lower() in BLANKS | SHEET_ERRORS or bool(words & _REGIONS):
            keep = advice("If it is a level", "keep", marker, survey.name)
            self.notice(survey, marker, f"{marker!r} was read as missing." + keep)
        return blank or marker == "NA"

    def _respelled(self, survey: Survey) -> dict[str, str]:
        """The level that each slip of spelling stands for. Ids and a codebook's text have none."""
        known, counts = survey.known, survey.spellings
        if survey.name in self.options.on or len(counts) > MOST_DISTINCT:
            return {}
        respelled = to_levels(set(counts) - known.keep, known.levels)
        if not known.levels and survey.declared.labels is None:
            nones = {cell: n for cell, n in survey.markers.items() if cell.lower() == "none"}
            counts = counts + Counter(nones)
            groups = spelling_groups(counts, known.keep)
            if len(counts) - sum(len(group) - 1 for group in groups) > max(5, survey.observed / 2):
                return {}
            if are_slips(groups, counts):
                respelled = {cell: group[0] for group in groups for cell in group[1:]}
            elif groups:
                self.notice(survey, "apart", f"{listing(groups[0])} were kept as different levels.")
        if respelled:
            level = shown(respelled[cell := min(respelled)])
            more: str = f" (and {len(respelled) - 1} more like it)" * (len(respelled) > 1)
            more += "." + advice("To keep it apart", "keep", cell, survey.name)
            self.notice(survey, "slips", f"{shown(cell)} was read as {level}" + more)
        return respelled


def _ambiguous(survey: Survey, reason: str) -> ValueError:
    return ValueError(f"column {survey.name!r} is ambiguous: " + reason)


def decide(source: Source, surveys: list[Survey], options: Options) -> dict[str, Reading]:
    """The reading of each surveyed column."""
    typing, readings = _Typing(source, surveys, options), {}
    for survey in surveys:
        missing, markers = survey.known.missing, tuple(survey.markers)
        base = Reading("", missing, markers, survey.untidy, survey.escaped)
        try:
            readings[survey.name] = typing.reading(survey, base)
        except ValueError as error:
            readings[survey.name] = replace(base, doubt=message_of(error))
    refusals = [reading.doubt for reading in readings.values() if reading.doubt]
    if refusals and not options.lenient:
        # Several at once, so that mending a file does not take a run for each column.
        rest = [f"{len(refusals) - 5} more columns have faults."] * (len(refusals) > 5)
        raise ValueError(reduce(lambda a, b: a + "\nAlso, " + b, refusals[:5] + rest))
    for refusal in refusals:
        warn(f"{source.name}: " + refusal)
    for topic in typing.notices.values():  # One notice, however many columns it concerns.
        name, *others = topic
        more = f" Likewise in {listing(others)}." if others else ""
        warn(f"{source.name}: in column {name!r}, " + topic[name] + more)
    return readings
