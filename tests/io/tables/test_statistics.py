"""SPSS, Stata and SAS files are typed by their codebooks."""

from datetime import date, datetime, time, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pyreadstat
import pytest

from graphlearn.io.tables import Known, Options, open_table

HOURS = [timedelta(hours=hours) for hours in (5, 30, 50)]
DAY, NOON = date(2021, 7, 1), datetime(2021, 7, 1, 12)
SPSS, SAS = (
    (NOON - datetime(1582, 10, 14)).total_seconds(),
    (NOON - datetime(1960, 1, 1)).total_seconds(),
)


def saved(read, suffix, cells, **about):
    path, about = read.folder / f"a.{suffix}", {key: {"X": value} for key, value in about.items()}
    write = getattr(pyreadstat, "write_" + suffix.replace("xpt", "xport"))
    write(pd.DataFrame({"X": cells, "N": 1.0}), path, **about)
    return path


@pytest.mark.parametrize(
    ("suffix", "display", "second"),
    [
        ("sav", "TIME8", 1),
        ("sav", "DTIME11", 1),
        ("por", "TIME8", 1),
        ("xpt", "TIME8.", 1),
        ("xpt", "HHMM5.", 1),
        ("dta", "%tcHH:MM:SS", 1000),
    ],
)
def test_durations_do_not_wrap_at_a_day(read, suffix, display, second):
    cells = [span.total_seconds() * second for span in HOURS]
    assert read.file(saved(read, suffix, cells, variable_format=display))["X"].to_list() == HOURS


@pytest.mark.parametrize(
    ("suffix", "display", "stored", "wanted"),
    [
        *(("sav", d, SPSS - 43200, DAY) for d in ("QYR8", "MOYR8", "WKYR10", "EDATE10", "DATE11")),
        ("sav", "DATETIME20", SPSS, NOON),
        ("sav", "MONTH3", 7, 7),
        ("xpt", "DTDATE9.", SAS, DAY),
        ("xpt", "DATETIME20.", SAS, NOON),
        ("xpt", "TOD8.", 43200, time(12)),
        *(("xpt", d, SAS // 86400, DAY) for d in ("MONYY7.", "YYMMDDN8.", "E8601DA10.", "YYQ6.")),
        *(("dta", d, SAS // 86400, DAY) for d in ("%td", "%tdDD/NN/CCYY", "%-tdnn/dd/YY", "%d")),
        ("dta", "%tm", 61 * 12 + 6, DAY),
        ("dta", "%tm", -1, date(1959, 12, 1)),
        ("dta", "%tqCCYY!qq", 61 * 4 + 2, DAY),
        ("dta", "%th", 61 * 2 + 1, DAY),
        ("dta", "%tw", 61 * 52 + 1, date(2021, 1, 8)),
        ("dta", "%tcCCYY-NN-DD_HH:MM", SAS * 1000, NOON),
        ("dta", "%ty", 2021, 2021),
    ],
)
def test_the_format_says_which_numbers_are_times(read, suffix, display, stored, wanted):
    path = saved(read, suffix, [float(stored), None], variable_format=display)
    assert read.file(path)["X"].to_list() == [wanted, None]
    assert read.file(path, numbers=["x"])["X"].to_list() == [stored, None]


@pytest.mark.parametrize("display", ["%td", "%tm", "%tc"])
def test_a_number_that_is_no_date_is_refused(read, display):
    with pytest.raises(ValueError, match="row 2 has 1e.*numbers=..X"):
        read.file(saved(read, "dta", [1, 1e17], variable_format=display))


@pytest.mark.parametrize("suffix", ["sav", "dta"])
@pytest.mark.parametrize(
    "labels", [["None", "1", "2", "3"], ["NA", "N/A", "?", "x"], ["true", "False", "a", "A"]]
)
def test_labels_and_text_are_not_typed_again(read, suffix, labels):
    path = saved(read, suffix, [0, 1, 2, 3, None], variable_value_labels=dict(enumerate(labels)))
    assert read.file(path)["X"].to_list() == [*labels, None]
    assert read.file(saved(read, suffix, [*labels, ""]))["X"].to_list() == [*labels, None]
    assert read.notices == ""


@pytest.mark.parametrize(
    ("suffix", "about"), [("sav", {"variable_measure": "nominal"}), ("sav", {}), ("dta", {})]
)
def test_a_code_without_a_label_is_one_more_level(read, suffix, about):
    labels = {1: "north", 2: "south", 3: "other", 5: "other", 6: "7"}
    path = saved(read, suffix, [1, 2, 4, 3, 5, 6, 7], variable_value_labels=labels, **about)
    levels = ["north", "south", "4", "other (3)", "other (5)", "7", "7 (code)"]
    assert read.file(path)["X"].to_list() == levels
    assert read.file(path, missing={"X": [1, "south"]})["X"].to_list() == [None, None, *levels[2:]]
    learned = open_table(path, Options(known={"X": Known("number")}))
    assert learned.read()["X"].to_list() == [1, 2, 4, 3, 5, 6, 7]


@pytest.mark.parametrize("labels", [{1: "low", 5: "high"}, {8: "unknown", 9: "refused", 1: "one"}])
@pytest.mark.parametrize("cells", [[1, 1], [1, 3]])
def test_labels_for_the_ends_or_for_no_answer_leave_numbers_whatever_the_rows(read, labels, cells):
    assert (
        read.file(saved(read, "dta", cells, variable_value_labels=labels))["X"].to_list() == cells
    )


def test_an_ordinal_variable_keeps_its_order(read):
    about = {"variable_measure": "ordinal", "missing_ranges": [{"lo": 8, "hi": 9}]}
    labels = {1: "never", 2: "often", 4: "always", 9: "refused"}
    column = read.file(saved(read, "sav", [4, 3, 9, 1], variable_value_labels=labels, **about))["X"]
    assert column.dtype == pl.Enum(["never", "often", "3", "always"])
    assert column.to_list() == ["always", "3", None, "never"]


def test_a_float_of_four_bytes_is_the_number_that_stata_shows(read):
    cells = np.array([-99.9, 0.1, 123456792], np.float32)
    pd.DataFrame({"z": cells}).to_stata(path := read.folder / "a.dta", write_index=False)
    assert read.file(path, missing=["z=-99.9"])["z"].to_list() == [None, 0.1, 123456792]


@pytest.mark.parametrize("suffix", ["sav", "dta"])
def test_a_byte_in_another_encoding_names_the_option(read, suffix):
    path = saved(read, suffix, ["cafe au lait"])
    path.write_bytes(path.read_bytes().replace(b"cafe", b"caf\xe9"))
    with pytest.raises(ValueError, match="encoding='cp1252'"):
        read.file(path)
    for encoding in ("latin-1", "cp1252"):
        assert read.file(path, encoding=encoding)["X"].item() == "café au lait"
