"""`fill` changes only the cells that it fills, in every dialect and format."""

import csv
import gzip
import io
import re
import subprocess
import sys
import zipfile
from datetime import date, datetime, timedelta
from decimal import Decimal
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter

import graphlearn as gl

pytestmark = pytest.mark.filterwarnings("ignore::graphlearn.DataWarning")

NAMES = ["id", "dose", "cost", "seen", "größe", "note"]


def records(rng, gaps):
    """Forty rows with None for a share of ``gaps``, none of them in the first rows."""
    rows = []
    for at in range(40):
        level = rng.uniform(1, 9)
        seen = date(2021, 1, 13) + timedelta(int(level * 40) * bool(at))
        note = ['said "no"', "a,b;c|d", "two\nlines", "café"][at % 4]
        row = [round(level, 2), round(level * 700, 2), seen, "groß" if level > 5 else "klein", note]
        rows.append([f"R{at:03}", *(None if at > 3 and rng.random() < gaps else c for c in row)])
    return rows


def as_text(rng, rows):
    """The rows in a random dialect, and its encoding and separator."""

    def pick(*options):
        return options[rng.integers(len(options))]

    separator, end = pick(",", ";", "\t", "|"), pick("\n", "\r\n", "\r")
    marks = pick(",.", ".,") if separator == ";" else ",."
    unit, gap, day = pick("", " mg"), pick("", "n/a", "?"), pick("%Y-%m-%d", "%d.%m.%Y", "%m/%d/%Y")
    text = io.StringIO()
    text.write(pick("", f"Doses of 2021{end}{end}"))
    quoting = pick(csv.QUOTE_MINIMAL, csv.QUOTE_ALL)
    writer = csv.writer(text, delimiter=separator, lineterminator="\r\n", quoting=quoting)
    spellers = [
        str,
        lambda dose: f"{dose:.2f}".replace(".", marks[1]) + unit,
        lambda cost: f"{cost:,.2f}".translate(str.maketrans(",.", marks)),
        lambda seen: seen.strftime(day),
        str,
        str,
    ]
    writer.writerow(NAMES)
    for row in rows:
        writer.writerow(gap if c is None else s(c) for s, c in zip(spellers, row, strict=True))
    text.write(pick("", f"{end}Source: the clinic{separator * 5}{end}"))
    whole = re.sub("\r\n(?!$)" if pick(0, 1) else "\r\n", end, text.getvalue())
    encoding = pick("utf-8", "utf-8-sig", "cp1252", "utf-16")
    return whole.removesuffix("\r\n").encode(encoding), encoding, separator


def assert_same_where_given(given, written):
    before, after = gl.read_table(given), gl.read_table(written)
    assert after.columns == before.columns
    for column in before:
        held = column.is_not_null()
        assert after[column.name].filter(held).to_list() == column.filter(held).to_list()
        assert not after[column.name].has_nulls()


@pytest.mark.parametrize("seed", range(10))
def test_any_dialect_reads_back_and_its_copy_differs_only_in_the_gaps(cli, seed, request):
    if seed % 4 == 3:
        request.getfixturevalue("streamed")
        request.getfixturevalue("monkeypatch").setattr(
            "graphlearn.io.tables._bytes.BLOCK_BYTES", 900
        )
    rng = np.random.default_rng(seed)
    rows = records(rng, 0.12)
    data, encoding, separator = as_text(rng, rows)
    Path("a.csv").write_bytes(data)
    plain = "out." + ["csv", "csv", "xlsx", "parquet", "jsonl", "tsv"][seed % 6]
    cli("fill", "a.csv", "-o", plain)
    assert_same_where_given("a.csv", plain)
    cli("fill", "a.csv", "--same-format", "-o", "copy.csv")
    assert_same_where_given("a.csv", "copy.csv")

    def fields(name):
        with Path(name).open(encoding=encoding, newline="") as file:
            return list(csv.reader(file, delimiter=separator))

    def shape(cell):
        return re.sub(
            r"^\d[.,](?=\d{3})|(?<=\d)\d(?=\d*[.,]\d\d$)|(\d)", lambda m: "0" * bool(m[1]), cell
        )

    before, after = fields("a.csv"), fields("copy.csv")
    first = next(row for row in before if row[:1] == ["R000"])
    changed = [
        (at, old, new)
        for row, other in zip(before, after, strict=True)
        for at, (old, new) in enumerate(zip(row, other, strict=True))
        if old != new
    ]
    assert len(changed) == sum(row.count(None) for row in rows)
    assert {old for _, old, _ in changed} <= {"", "n/a", "?"}
    assert all(shape(new) == shape(first[at]) for at, _, new in changed if at in (1, 3))


@pytest.mark.parametrize("seed", range(8))
def test_text_without_gaps_comes_back_byte_for_byte(cli, seed):
    rng = np.random.default_rng(100 + seed)
    Path("a.csv").write_bytes(data := as_text(rng, records(rng, 0))[0])
    cli("fill", "a.csv", "--same-format", "-o", "copy.csv")
    assert Path("copy.csv").read_bytes() == data


@pytest.mark.parametrize(
    "text",
    [
        '"id","age","state"\r\n"a",70,"ill"\r\n"b",75,<NA|"ill">\r\n',
        "id, age, state\na, 70, ill\nb, 75,<| ill>",
        "sep=;\nid;age;state;\na;70;ill;\n;;;\n\nb;75; <?|ill> ;\n",
        "id   age  state\na    70   ill\n  b  75   <?|ill>\n",
        "id,age,state\nwho,years,how\na,70,ill\nb,75,<|ill>\n",
    ],
)
def test_a_fill_takes_the_quotes_and_spaces_of_its_column(cli, saved, text):
    Path("a.csv.gz").write_bytes(gzip.compress(re.sub(r"<(.*)\|.*>", r"\1", text).encode()))
    flags = ["--model", saved / "network.model", *["--skip-rows", "2"] * ("years" in text)]
    cli("fill", "a.csv.gz", *flags, "--same-format", "-o", "b.csv")
    assert Path("b.csv").read_bytes().decode() == re.sub(r"<.*\|(.*)>", r"\1", text)


def test_semicolons_stay_only_around_decimal_commas(cli, saved):
    model = saved / "network.model"
    Path("a.csv").write_text("age;height;dose\n70;170,5;1,100\n30;160;2,5\n")
    assert cli("fill", "a.csv", "--model", model).stdout == Path("a.csv").read_text()
    Path("b.csv").write_text('age,height,dose\n70,170,"2,5"\n')
    assert cli("fill", "a.csv", "a.csv", "--model", model).stdout.startswith("age;")
    assert cli("fill", "a.csv", "b.csv", "--model", model).stdout.startswith("age,")
    Path("a.csv").write_text("age;height;cost\n70;170.5;1,100\n")
    assert cli("predict", model, "a.csv", "--target", "state").stdout.startswith("cost,")
    Path("a.csv").write_text("age;height;note\n70;170.5;a,b\n")
    assert cli("fill", "a.csv", "--model", model).stdout == 'age,height,note\n70,170.5,"a,b"\n'


def test_formulas_stay_text_through_fill_but_a_copy_changes_only_its_fills(cli):
    rows = [f"{'@low' if at < 20 else '=high'},{at - 20}.5" for at in range(40)]
    Path("a.csv").write_text("\n".join(["=level,x", *rows, ",15.5\n"]))
    once = cli("fill", "a.csv").stdout
    assert once.splitlines() == ["'=level,x", *(f"'{row}" for row in rows), "'=high,15.5"]
    Path("b.csv").write_text(once)
    assert cli("fill", "b.csv").stdout == once
    copied = cli("fill", "a.csv", "--same-format").stdout
    assert copied.splitlines() == ["=level,x", *rows, "'=high,15.5"]


def as_workbook(rng, rows):
    """The rows as a spreadsheet program saves them, somewhere on a second sheet."""
    top, left = 2 * rng.integers(2), rng.integers(3)
    with xlsxwriter.Workbook("a.xlsx", {"date_1904": bool(rng.integers(2))}) as book:
        book.add_worksheet("Read me").write(0, 0, "Doses")
        sheet = book.add_worksheet("Doses 2021")
        sheet.set_column(left, left, 30)
        formats = {2: "#,##0.00", 3: "dd.mm.yyyy"}
        formats = {at: book.add_format({"num_format": code}) for at, code in formats.items()}
        if top:
            sheet.write(0, left, "The clinic's doses")
        sheet.write_row(top, left, [*NAMES, "twice", "code"], book.add_format({"bold": True}))
        for n, row in enumerate(rows, top + 1):
            for at, cell in enumerate(row):
                if cell is not None:
                    sheet.write(n, left + at, cell, formats.get(at))
            sheet.write_formula(n, left + 6, "=2*ROW()", None, 2 * n + 2)
            sheet.write_string(n, left + 7, ["250.1", "250.10", "401.9"][n % 3])
    return top, left


def sheet_cells(name):
    book = openpyxl.load_workbook(name)
    return {(s.title, c.coordinate): c for s in book for row in s.iter_rows() for c in row}


@pytest.mark.parametrize("seed", range(5))
def test_a_workbook_reads_back_and_its_copy_differs_only_in_tinted_gaps(cli, seed):
    rng = np.random.default_rng(seed)
    _, left = as_workbook(rng, rows := records(rng, 0.12))
    assert "--same-format" in cli("fill", "a.xlsx", "-o", "plain.xlsx").stderr
    assert_same_where_given("a.xlsx", "plain.xlsx")
    codes = {cell.value for cell in openpyxl.load_workbook("plain.xlsx").active["H"][1:]}
    assert codes == {"250.1", "250.10", "401.9"}

    cli("fill", "a.xlsx", "--same-format", "-o", "copy.xlsx")
    assert_same_where_given("a.xlsx", "copy.xlsx")
    before, after = sheet_cells("a.xlsx"), sheet_cells("copy.xlsx")
    assert before.keys() == after.keys()
    tinted = {place for place, cell in after.items() if cell.fill.fill_type}
    assert len(tinted) == sum(row.count(None) for row in rows)
    for place, old in before.items():
        new = after[place]
        if place in tinted:
            wanted = {2: "#,##0.00", 3: "dd.mm.yyyy"}.get(new.column - left - 1, "General")
            assert (old.value, new.number_format) == (None, wanted)
        else:
            assert (new.value, new.number_format) == (old.value, old.number_format)
            assert new.font.b == old.font.b


def test_a_workbook_without_gaps_comes_back_byte_for_byte(cli):
    rng = np.random.default_rng(0)
    as_workbook(rng, records(rng, 0))
    cli("fill", "a.xlsx", "--same-format", "-o", "copy.xlsx")
    assert Path("copy.xlsx").read_bytes() == Path("a.xlsx").read_bytes()


def test_a_copy_leaves_formulas_and_merged_cells(cli, saved):
    with xlsxwriter.Workbook("raw.xlsx") as book:
        sheet = book.add_worksheet()
        rows = [["age", "height", "state", "x"], [70, 170, "ill", 0.25], [71], [72, 171], [73, 172]]
        for at, row in enumerate(rows):
            sheet.write_row(at, 0, row)
        sheet.write_formula("B3", "=NA()", None, "#N/A")
        sheet.write_formula("D3", '="a"&"<"', None, "a<")
        sheet.merge_range("C3:C4", "ill")
    with zipfile.ZipFile("raw.xlsx") as raw, zipfile.ZipFile("a.xlsx", "w") as exact:
        for name in raw.namelist():
            exact.writestr(name, raw.read(name).replace(b">0.25<", b">0.30000000000000004<"))
    said = cli(
        "fill", "a.xlsx", "--model", saved / "network.model", "--same-format", "-o", "b.xlsx"
    )
    assert "1 cell empty in 'height': a formula or a merged cell" in said.stderr
    sheet = openpyxl.load_workbook("b.xlsx").active
    assert [sheet[at].value for at in ("B3", "C5", "D2")] == ["=NA()", "ill", 0.1 + 0.2]
    assert openpyxl.load_workbook("b.xlsx", data_only=True).active["D3"].value == "a<"


def test_text_cells_of_a_workbook_stay_text_through_every_command(cli, saved):
    book, model = openpyxl.Workbook(), saved / "network.model"
    for row in [["code", "bed", "age", "height"], ["12", 3, 70, 170], ["13", "A", 30, 160]]:
        book.active.append(row)
    book.save("a.xlsx")
    for command in (
        ["fill", "a.xlsx", "--model", model],
        ["audit", "a.xlsx", "--model", model],
        ["predict", model, "a.xlsx", "--target", "state"],
        ["rank", model, "a.xlsx", "--target", "age", "--candidates", "a.xlsx"],
    ):
        cli(*command, "-o", "b.xlsx")
        rows = list(openpyxl.load_workbook("b.xlsx").active.values)
        assert {row[:2] for row in rows[1:]} == {("12", 3), ("13", "A")}


def test_durations_are_written_by_the_clock_and_read_back(cli):
    book = openpyxl.Workbook()
    book.active.append(["shift", "pay"])
    for at in range(40):
        book.active.append([timedelta(hours=at) if at != 30 else None, 20 * at])
    book.save("a.xlsx")
    cli("fit", "a.xlsx", "-o", "a.model")
    cli("fill", "a.xlsx", "--model", "a.model", "-o", "b.csv")
    shifts = pl.read_csv("b.csv")["shift"]
    assert (shifts[4], shifts[36]) == ("04:00:00", "36:00:00")
    assert shifts[30].startswith(("29:", "30:"))
    pay = cli("predict", "a.model", "b.csv", "--target", "pay").table["prediction"]
    assert float(pay[36]) == pytest.approx(720, abs=20)


IDS = [Decimal(10**18 + at) for at in range(40)]


@pytest.mark.parametrize("flags", [[], ["--same-format"]])
def test_parquet_columns_keep_their_stored_types(cli, flags):
    def gappy(cells, dtype):
        return pa.array([None if at % 9 == 8 else c for at, c in enumerate(cells)], dtype)

    given = pa.table(
        {
            "id": pa.array(IDS, pa.decimal128(38, 0)),
            "size": pa.array(np.linspace(0, 4, 40), pa.float32()),
            "price": gappy([Decimal(at * 7) / 100 for at in range(40)], pa.decimal128(9, 2)),
            "count": gappy([at // 3 for at in range(40)], pa.int8()),
            "typed": gappy([f"{at / 10:.2f}" for at in range(40)], pa.string()),
            "at": gappy(
                [datetime(2024, 1, 1 + at // 2) for at in range(40)], pa.timestamp("ms", "UTC")
            ),
            "place": pa.array([{"x": at % 2} for at in range(40)]),
        }
    )
    pq.write_table(given, "a.parquet")
    cli("fill", "a.parquet", *flags, "-o", "b.parquet")
    before, after = pl.read_parquet("a.parquet"), pl.read_parquet("b.parquet")
    assert after.schema == before.schema
    assert after.drop_nulls().height == 40
    assert after.filter(before["price"].is_not_null()).equals(before.drop_nulls())
    assert cli("fill", "a.parquet").table["id"].to_list() == list(map(str, IDS))


def test_long_ids_pass_through_predict(cli, saved):
    pq.write_table(pa.table({"key": pa.array(IDS, pa.decimal128(38, 0)), "age": [70] * 40}), "a.pq")
    cli("predict", saved / "state.model", "a.pq", "-o", "b.parquet")
    assert pq.read_table("b.parquet")["key"].to_pylist() == IDS


def test_a_copy_of_parquet_keeps_the_index_of_pandas(cli, saved):
    frame = pd.DataFrame({"age": [70, 75], "state": ["ill", None]}, index=[7, 3])
    frame.to_parquet("a.parquet")
    cli("fill", "a.parquet", "--model", saved / "network.model", "--same-format", "-o", "b.parquet")
    pd.testing.assert_frame_equal(pd.read_parquet("b.parquet"), frame.fillna("ill"))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("a.csv -o b.xlsx", "writes text"),
        ("a.csv a.csv", "copies one file"),
        ("a.xlsx", "-o NAME.xlsx"),
        ("a.xlsx -o b.csv", "-o NAME.xlsx"),
        ("a.jsonl -o b.jsonl", "cannot write a file such as a.jsonl"),
        ("a.csv -o a.csv", "also an input"),
    ],
)
def test_a_copy_that_cannot_be_written_is_refused(cli, saved, patients, arguments, cause):
    patients.write_csv("a.csv"), patients.write_excel("a.xlsx"), patients.write_ndjson("a.jsonl")
    flags = ["--model", saved / "network.model", "--same-format"]
    assert cause in cli("fill", *arguments.split(), *flags, status=2).stderr
    assert not list(Path().glob("b.*"))


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "parquet", "sav", "dta"])
@pytest.mark.parametrize(
    ("more", "flags"),
    [
        ("--on id", "--on"),
        ("towns.csv --on id", "--on"),
        ("--nest orders.csv --on id", "--nest and --on"),
    ],
)
def test_a_copy_of_joined_files_is_refused_before_they_are_read(cli, suffix, more, flags):
    codebook = suffix in ("sav", "dta")
    copy = ["-o", f"b.{suffix}", *["--same-format"] * (not codebook)]
    said = cli("fill", f"a.{suffix}", *more.split(), *copy, status=2).stderr
    assert f"does not go with {flags}." in said
    assert ("use -o NAME.csv" if codebook else "leave --same-format out") in said


LIMITED = """
import resource, sys
from graphlearn.cli._terminal import session
from graphlearn.io.tables import write_table
import click, numpy, polars, xlsxwriter
frame = polars.DataFrame({"x": numpy.random.default_rng(0).random(3000)})
resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))
for name in (None, "b.csv", "b.xlsx", "b.parquet"):
    try:
        with session():
            write_table([frame], name)
    except click.exceptions.Exit as ended:
        print(ended.exit_code, file=sys.stderr)
"""


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on the size of files")
@pytest.mark.parametrize("flags", ["-Bu", "-B"])
def test_a_write_that_fails_gives_status_2_and_one_message(tmp_path, flags):
    with (tmp_path / "out").open("wb") as out:
        command = [sys.executable, flags, "-c", LIMITED]
        done = subprocess.run(command, cwd=tmp_path, stdout=out, stderr=subprocess.PIPE, text=True)
    assert done.stderr == "".join(
        f"Error: {name} could not be written in full: File too large.\n2\n"
        for name in ("standard output", "b.csv", "b.xlsx", "b.parquet")
    )
    assert done.returncode == 0
    assert [path.name for path in tmp_path.iterdir()] == ["out"]
