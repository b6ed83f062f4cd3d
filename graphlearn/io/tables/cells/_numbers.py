"""Numbers as people type them: either decimal mark, grouped digits, signs and units."""

import math
import re

import polars as pl

from graphlearn.io.tables._source import POINT_OR_THOUSANDS, Cells, Traits

MAY_BE_NUMBER = r"^[(+−–－$€£¥₹ .,-]*\d"
_LOOKALIKES = dict(zip("０１２３４５６７８９．，－−–’", "0123456789.,---'", strict=True))
# A bound in place of a number: its sign, any equals sign, and the number with any unit.
LIMIT = r"^([<>≤≥])(=?) ?([-+−$€£]?[.,]?[0-9][0-9.,' ]*(?:[eE][-+]?[0-9]+)? ?[^0-9<>]{0,12})$"
_PARTS = (
    r"^(?<open>\()?(?<sign>[+-])? ?(?<currency>[$€£¥₹])? ?(?<inner>-)?"
    r"(?<digits>[.,]?[0-9](?:[0-9.,' ]*[0-9.])?(?:[eE][+-]?[0-9]+)?)(?<minus>-)?(?<close>\))?"
    r"(?<unit> ?(?:[%$€£¥₹]|°[CF]?|[kmµ]g|[cmk]m|m[lL])| \p{L}[\p{L}/%²³]{0,11})?$"
)
_PLAIN_WITH_COMMA = r"^-?[0-9]+(,[0-9]+)?$"
_FRACTION = r"(?:{mark}[0-9]*)?(?:[eE][+-]?[0-9]+)?$"
_WHOLE = (
    r"^(?:[0-9]*|[1-9][0-9]{{0,2}}(?:{group}[0-9]{{3}})+|[1-9][0-9]?(?:,[0-9]{{2}})+,[0-9]{{3}})"
)
_REMARK = re.compile(
    r"(?i)[<>≤≥~≈]=? ?(-?[.,]?\d|lo[dq])|([+-]?(inf|infinity|∞)|n\.?d\.?|bdl|not \w+)$"
)
_SAMPLE = 200


def _value(digits: pl.Expr, mark: str) -> pl.Expr:
    group = "[,' ]" if mark == "." else "[.' ]"
    valid = digits.str.contains(_WHOLE.format(group=group) + _FRACTION.format(mark=f"[{mark}]"))
    plain = digits.str.replace_all(group, "").str.replace(",", ".", literal=True)
    return pl.when(valid).then(plain.cast(pl.Float64, strict=False))


def parse_numbers(text: pl.Series) -> pl.DataFrame:
    """Each cell's ``unit`` and its value by either decimal mark, ``.`` and ``,`` (or null)."""
    frame = text.alias("digits").to_frame()
    digits, sign, unit = pl.col("digits"), pl.lit(1.0), pl.lit("")
    if text.str.contains(_PLAIN_WITH_COMMA).all():
        sign = pl.when(digits.str.starts_with("-")).then(-1.0).otherwise(1.0)
        digits = digits.str.strip_prefix("-")
    else:
        parts = digits.str.replace_many(_LOOKALIKES).str.extract_groups(_PARTS)
        frame = frame.select(parts).unnest("digits")
        bracketed = pl.col("open").is_not_null()
        minuses = pl.sum_horizontal(bracketed, pl.col("sign", "inner", "minus").eq_missing("-"))
        balanced = bracketed == pl.col("close").is_not_null()
        sign = pl.when(balanced & (minuses < 2)).then(1.0 - 2.0 * minuses)
        unit = pl.concat_str("currency", "unit", ignore_nulls=True).str.strip_chars()
    values = {mark: sign * _value(digits, mark) for mark in ".,"}
    return frame.select(unit=unit, **values)


def cast_plain(text: pl.Series) -> pl.Series:
    """The cells that are finite numbers as a program writes them; null for the others."""
    if text.head(_SAMPLE).cast(pl.Int64, strict=False).count() == text.head(_SAMPLE).count():
        whole = text.cast(pl.Int64, strict=False)
        if whole.null_count() == text.null_count():
            return whole
    values = text.cast(pl.Float64, strict=False)
    if math.isfinite(values.sum()):
        return values
    return values.set(~values.is_finite().fill_null(True), None)


def twins_of(text: pl.Series, values: pl.Series) -> tuple[tuple[str, ...], bool]:
    """Two spellings of one number, such as ``1E2`` and ``10E1``, or ``250.1`` and ``250.10``, and
    whether both are common."""
    if text.set(values.is_null(), None).n_unique() == values.n_unique():
        return (), False
    cells = pl.DataFrame({"text": text, "value": values}).drop_nulls()
    suspect = pl.col("text").str.contains("^[0-9]+[eE][0-9]+$")
    decimals = cells["text"].str.extract(r"\.([0-9]*)").str.len_bytes()
    # Where nearly all cells show the same decimals, a few that lack a last zero are no codes.
    if decimals.unique_counts().to_numpy().max() < 0.9 * cells.height:
        suspect |= pl.col("value") % 1 != 0
    spellings = cells.group_by("text", "value", maintain_order=True).agg(n=pl.len())
    pairs = spellings.group_by("value", maintain_order=True).agg("text", "n", odd=suspect.any())
    n = pl.col("n").list
    pairs = pairs.filter("odd", n.len() > 1).select("text", common=n.min() > 1 + n.max() / 10)
    text, common = next(pairs.sort(~pl.col("common"), maintain_order=True).iter_rows(), ((), False))
    return tuple(text[:2]), common


def _matching(text: pl.Series, pattern: str, likely: pl.Series) -> pl.Series:
    """Patterns are slow, so the ``likely`` cells are tried before the whole column."""
    if likely.any() and text.filter(likely).str.contains(pattern).any():
        return text.str.contains(pattern)
    return likely & False


def _code_traits(text: pl.Series, values: pl.Series) -> Traits:
    """A ``huge`` number is past those that a float holds exactly; in digits alone, it is a code."""
    huge = (values >= 2**53) | (values <= -(2**53))
    padded = _matching(text, "^0[0-9]+$", text < "1")
    return {"huge": huge, "long code": _matching(text, "^[0-9]{16,}$", huge), "padded": padded}


def plain_number_traits(text: pl.Series, values: pl.Series, pointed: bool) -> Traits:
    """Of what `cast_plain` read. In a ``pointed`` column, an earlier cell has shown the mark."""
    traits = _code_traits(text, values)
    if values.dtype.is_float():
        traits["fraction by ."] = traits["fraction by ,"] = values != values.floor()
        if not pointed:
            traits["either mark"] = either = text.str.contains(POINT_OR_THOUSANDS)
            traits["only ."] = values.is_not_null() & text.str.contains(".", literal=True) & ~either
            traits["fraction by ,"] = traits["fraction by ."] & ~either
    return traits


def number_traits(found: Cells) -> Traits:
    """With ``only`` one decimal mark a cell is a number; by ``either`` it has two values."""
    unit, point, comma = parse_numbers(text := found.frame["text"])
    number = point.fill_null(comma).is_finite().fill_null(False)
    values = point.fill_null(comma).set(~number, None)
    return _code_traits(text, values) | {
        "number": number,
        "only .": number & comma.is_null(),
        "only ,": number & point.is_null(),
        "either mark": point != comma,
        "either mark, with a comma": (point != comma) & text.str.contains(","),
        "fraction by .": values % 1 != 0,
        "fraction by ,": number & (comma.fill_null(point) % 1 != 0),
        "unit": number & (unit != ""),
        "values": values,
        "units": unit.filter(number & (unit != "")).unique(maintain_order=True),
    }


def read_numbers(text: pl.Series, plain: pl.Series | None, mark: str) -> pl.Series:
    """The numbers in tidy cells. ``mark`` decides only those that both marks could explain."""
    values = cast_plain(text) if plain is None else plain
    if values.dtype.is_float() and (mark == "," or values.count() < text.count()):
        todo = text.is_not_null() & values.is_null()
        if mark == ",":
            todo |= text.str.contains(POINT_OR_THOUSANDS).fill_null(False)
        if todo.any():
            parsed = parse_numbers(text.filter(todo))
            other = parsed["." if mark == "," else ","]
            values = values.clone().scatter(todo.arg_true(), parsed[mark].fill_null(other))
    return values


def is_remark(cell: str) -> bool:
    """Whether a cell stands in for a measurement, as ``<0.3`` and ``not done`` do."""
    return _REMARK.match(cell) is not None
