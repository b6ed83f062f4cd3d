"""`fill` gives back a file of SPSS, Stata, Excel or Parquet as it was, but for the gaps."""

import csv
import re
import zipfile
from datetime import date, datetime, time, timedelta
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow.parquet as pq
import pyreadstat
import pytest
import xlsxwriter

import graphlearn as gl

pytestmark = pytest.mark.filterwarnings("ignore::graphlearn.DataWarning")

ABOUT = [
    "column_names",
    "column_labels",
    "file_label",
    "variable_value_labels",
    "original_variable_types",
    "missing_ranges",
    "variable_measure",
    "variable_display_width",
    "readstat_variable_types",
]


def survey(seed, suffix, n=60):
    """Saves a survey with gaps, some of them coded as declared missing."""
    rng, spss = np.random.default_rng(seed), suffix != "dta"
    level, refused = rng.uniform(0, 4, n), 9 if spss else "r"
    frame = pd.DataFrame(
        {
            "id": [f"P{at:03}" for at in range(n)],
            "drinks": level.astype(int),
            "region": rng.choice([1, 2, 5], n),
            "weight": (60 + 9 * level).round(1),
            "seen": (level * 9).astype(int) * (86400.0 if spss else 1)
            + (1.38e10 // 86400 * 86400 if spss else 700),
            "stay": (level * 15).round() * (3600 if spss else 3.6e6),
            "note": rng.choice(["None", "café", "NA"], n),
        }
    ).astype(object)
    for name in frame.columns[1:]:
        frame.loc[rng.random(n) < 0.1, name] = "" if name == "note" else None
    frame.loc[[3, 9], "drinks"] = refused
    about = {
        "file_label": "Wave 1",
        "column_labels": {"weight": "Weight in kg"},
        "variable_value_labels": {
            "drinks": {0: "None", 1: "1", 2: "2", 3: "3", refused: "refused"},
            "region": {1: "north", 2: "south"},
        },
    }
    if spss:
        about["variable_format"] = {"seen": "EDATE10", "stay": "TIME8", "weight": "F5.1"}
        about["variable_measure"] = {"drinks": "ordinal", "region": "nominal", "weight": "scale"}
        about["missing_ranges"] = {"drinks": [9], "weight": [{"lo": -99, "hi": -1}]}
        frame["id"] = frame["id"].str.ljust(12)
        pyreadstat.write_sav(frame, f"a.{suffix}", compress=suffix == "zsav", **about)
    else:
        about["variable_format"] = {"seen": "%tm", "stay": "%tcHH:MM", "weight": "%5.1f"}
        pyreadstat.write_dta(frame, "a.dta", missing_user_values={"drinks": ["r"]}, **about)


def stored(path):
    read = pyreadstat.read_dta if path.endswith("dta") else pyreadstat.read_sav
    return read(path, user_missing=True, disable_datetime_conversion=True, output_format="dict")


@pytest.mark.parametrize(("seed", "suffix"), list(enumerate(["sav", "dta", "zsav", "dta"])))
def test_a_file_with_a_codebook_comes_back_but_for_its_gaps(cli, seed, suffix):
    survey(seed, suffix)
    given, written, ignored = f"a.{suffix}", f"b.{suffix}", ["drinks"] * (seed > 1)
    cli("fill", given, "-o", written, *(f"--ignore={name}" for name in ignored))
    (old, old_about), (new, new_about) = stored(given), stored(written)
    for key in ABOUT:
        assert getattr(new_about, key) == getattr(old_about, key)
    before, after = gl.read_table(given), gl.read_table(written)
    assert after.schema == before.schema
    for column in before:
        kept = (column.is_not_null() | (column.name in ignored)).arg_true()
        assert [new[column.name][at] for at in kept] == [old[column.name][at] for at in kept]
        assert after[column.name].has_nulls() == (column.name in ignored)
    assert set(new["region"]) == {1, 2, 5}
    assert after["stay"].max() <= before["stay"].max()
    assert before["seen"].min() <= after["seen"].min() < after["seen"].max() <= before["seen"].max()


@pytest.mark.parametrize("suffix", ["sav", "dta"])
def test_draws_are_stacked_under_the_codebook(cli, suffix):
    survey(0, suffix)
    cli("fill", f"a.{suffix}", "--draws", "2", "-o", f"b.{suffix}")
    columns, about = stored(f"b.{suffix}")
    assert columns["draw"] == [1] * 60 + [2] * 60
    assert set(columns["drinks"]) == {0, 1, 2, 3}
    assert about.variable_value_labels == stored(f"a.{suffix}")[1].variable_value_labels


@pytest.mark.parametrize("suffix", ["sav", "dta"])
def test_the_original_stands_above_its_draws_with_numbered_rows(cli, suffix):
    survey(0, suffix)
    cli("fill", f"a.{suffix}", "--draws", "1", "--original", "-o", f"b.{suffix}")
    columns, _ = stored(f"b.{suffix}")
    assert (columns["draw"], columns["row"]) == ([0] * 60 + [1] * 60, [*range(1, 61)] * 2)
    assert columns["drinks"][:60] == stored(f"a.{suffix}")[0]["drinks"]


def test_a_codebook_is_written_only_from_its_own_kind(cli, patients):
    patients.write_csv("a.csv")
    assert "from one .sav file" in cli("fill", "a.csv", "-o", "b.sav", status=2).stderr


def parts(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def rewrite(path, change):
    old = parts(path)
    with zipfile.ZipFile(path, "w") as archive:
        for name, part in old.items():
            archive.writestr(name, change(part) if name.endswith("sheet1.xml") else part)


def prefixed(xml):
    return re.sub(rb"<(/?)(?=\w+[ />])", rb"<\1x:", xml).replace(b" xmlns=", b" xmlns:x=")


@pytest.mark.filterwarnings("ignore:.*extension is not supported")
@pytest.mark.parametrize(("seed", "change"), list(enumerate([bytes, prefixed, bytes])))
def test_a_workbook_differs_only_in_its_filled_cells(cli, seed, change):
    rng, gaps = np.random.default_rng(seed), set()
    with xlsxwriter.Workbook("a.xlsx", {"date_1904": seed == 2}) as book:
        sheet = book.add_worksheet()
        shown = ["0.0", "dd.mm.yyyy", "[h]:mm", "h:mm", "0%", "General", "General"]
        formats = [book.add_format({"num_format": code}) for code in shown]
        sheet.write_row(0, 0, ["n", "x", "day", "took", "at", "share", "ok", "kind", "spilt"])
        for row, level in enumerate(rng.uniform(1, 9, 40), 1):
            cells = [
                round(level, 1),
                date(2021, 1, int(3 * level)),
                timedelta(hours=int(5 * level)),
            ]
            cells += [time(8 if level < 5 else 9), round(level / 10, 2), bool(level > 5)]
            sheet.write(row, 0, f"R{row}")
            for at, cell in enumerate([*cells, "=a<b\1" if level > 5 else "_x0041_"]):
                if rng.random() > 0.1:
                    write = sheet.write_string if isinstance(cell, str) else sheet.write
                    write(row, at + 1, cell, formats[at])
                else:
                    gaps.add(f"{'BCDEFGH'[at]}{row + 1}")
                    sheet.write_blank(row, at + 1, None, formats[at] if row % 2 else None)
        sheet.write_array_formula("I2:I41", "{=B2:B41}", None, 1)
        for row in range(2, 41):
            sheet.write(row, 8, row * 7 % 11 + 0.5 if row % 9 else None, formats[0])
        sheet.unprotect_range("B2:B9")
        sheet.insert_checkbox("K1", True)
        sheet.insert_textbox("L1", "A remark")
        sheet.add_sparkline("M2", {"range": "B2:B5"})
        book.add_worksheet().write_formula("A1", "='[other.xlsx]S'!A1", None, 5)
    rewrite("a.xlsx", change)
    said = cli("fill", "a.xlsx", "--same-format", "-o", "b.xlsx").stderr
    assert "4 cells empty in 'spilt': a formula" in said
    old, new, name = parts("a.xlsx"), parts("b.xlsx"), "xl/worksheets/sheet1.xml"
    assert list(new) == list(old)
    assert {key for key in old if old[key] != new[key]} == {name, "xl/styles.xml"}
    filled = re.compile(rf'<(x:)?c r="({"|".join(gaps)})"[^>]*?(/>|>.*?</(x:)?c>)'.encode())
    assert filled.sub(b"", new[name]) == filled.sub(b"", old[name])
    before, after = (gl.read_table(path)[:, :8] for path in ("a.xlsx", "b.xlsx"))
    assert after.schema == before.schema
    assert after.drop_nulls().height == 40
    assert set(after["kind"]) == set(before["kind"].drop_nulls())
    assert after["day"].is_between(date(2021, 1, 3), date(2021, 1, 27)).all()
    sheet = openpyxl.load_workbook("b.xlsx").active
    assert {c.coordinate for row in sheet for c in row if c.fill.fill_type} == gaps
    assert all(sheet[gap].number_format == shown[ord(gap[0]) - 66] for gap in gaps)


@pytest.mark.parametrize("flags", [[], ["--same-format"]])
def test_parquet_keeps_the_order_of_a_category_and_its_periods(cli, flags):
    order, at = ["low", "mid", "high", "unused"], np.arange(60)
    frame = pd.DataFrame(
        {
            "grade": pd.Categorical.from_codes(np.where(at % 9, 2 - at // 20, -1), order, True),
            "month": pd.period_range("2020-01", periods=60, freq="M").where(at % 7 > 0),
            "week": pd.period_range("2020-01-06", periods=60, freq="W"),
            "hour": pd.period_range("2020-01-06", periods=60, freq="h"),
        }
    )
    frame.to_parquet("a.parquet", row_group_size=25)
    before = gl.read_table("a.parquet")
    assert before["grade"].dtype == pl.Enum(order)
    assert before.row(1) == ("high", date(2020, 2, 1), date(2020, 1, 13), datetime(2020, 1, 6, 1))
    cli("fill", "a.parquet", *flags, "-o", "b.parquet")
    after = pd.read_parquet("b.parquet")
    assert after["grade"].dtype == frame["grade"].dtype
    assert after.notna().all().all()
    if flags:
        assert pq.read_schema("b.parquet").equals(pq.read_schema("a.parquet"), check_metadata=True)
        pd.testing.assert_frame_equal(after.where(frame.notna()), frame)
        assert str(after["month"][7]) in ("2020-07", "2020-08", "2020-09")


@pytest.mark.parametrize("separator", ";\t")
@pytest.mark.parametrize("command", ["predict", "audit"])
def test_decimal_commas_read_back_the_same_beside_results(cli, saved, separator, command):
    Path("a.csv").write_text(
        "age;height;dose\n70;170,5;1,100\n30;160;2,250\n".replace(";", separator)
    )
    model = saved / "network.model"
    given = (
        [model, "a.csv", "--target", "weight"]
        if command == "predict"
        else ["a.csv", "--model", model]
    )
    cli(command, *given, "-o", "b.csv")
    assert set(gl.read_table("b.csv")["dose"]) == {1.1, 2.25}


@pytest.mark.parametrize("suffix", ["sav", "dta"])
def test_a_variable_without_any_value_stays_a_number(cli, patients, suffix):
    frame = patients.select("age", "height", unasked=pl.lit(None, pl.Float64))
    getattr(pyreadstat, f"write_{suffix}")(frame, f"a.{suffix}")
    cli("fill", f"a.{suffix}", "-o", f"b.{suffix}")
    assert stored(f"b.{suffix}")[1].readstat_variable_types["unasked"] == "double"


def test_no_output_of_any_command_holds_a_formula(cli):
    levels = ["=low", "@mid", "+high", "-none"]
    rows = [f"-c{at},{levels[at // 15] if at % 9 else ''},{at}.5,=g{at % 2}" for at in range(60)]
    Path("a.csv").write_text("\n".join(["@id,=level,+x,-g", *rows]))
    cli("fit", "a.csv", "-o", "a.model")
    cli("fill", "a.csv", "--model", "a.model", "--log", "log.csv", "-o", "fill.csv")
    cli("predict", "a.model", "a.csv", "--target", "=level", "--explain", "-o", "predict.csv")
    cli("rank", "a.model", "a.csv", "--target", "=level", "-o", "rank.csv")
    cli("audit", "a.csv", "--model", "a.model", "-o", "audit.csv")
    cli("inspect", "a.csv", "-o", "inspect.csv")
    for name in ("log", "fill", "predict", "rank", "audit", "inspect"):
        cells = [c for row in csv.reader(Path(f"{name}.csv").read_text().splitlines()) for c in row]
        assert any(cell.startswith("'") for cell in cells)
        assert not [cell for cell in cells if re.match(r"[=+@\t]|-[^\d]", cell)]


def test_a_midnight_in_a_workbook_keeps_its_hour(cli):
    hours = pd.date_range("2024-01-01 22:00", periods=12, freq="h")
    pd.DataFrame({"hour": hours, "level": [None, *range(11)]}).to_excel("a.xlsx", index=False)
    assert cli("fill", "a.xlsx").table["hour"].to_list() == list(map(str, hours))


@pytest.mark.parametrize(
    "suffix", ["fasta", "fa", "faa", "fna", "fas", "smi", "smiles", "sdf", "sd"]
)
def test_no_table_is_written_under_the_name_of_a_sequence_or_molecule_file(cli, suffix):
    Path("a.csv").write_text("x,y\n1,2\n2,\n3,6\n")
    assert "written as .csv" in cli("fill", "a.csv", "-o", f"b.{suffix}", status=2).stderr
    assert not Path(f"b.{suffix}").exists()
