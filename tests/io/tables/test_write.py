import csv
import io
import sys
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from zoneinfo import ZoneInfo

import networkx as nx
import openpyxl
import polars as pl
import pytest

from graphlearn.io.tables import write_table

TEXTS = ["=1+1", "<script>alert(1)</script>", "http://example.org", "{=A1}", "<r>&</r>", "007"]


@pytest.mark.parametrize("suffix", ["csv", "tsv", "csv.gz", "xlsx", "parquet", "jsonl", "json"])
def test_batches_read_back_as_one_table(read, suffix):
    frame = pl.DataFrame(
        {
            "text": TEXTS[1:4],
            "x": [0.1, None, 1e-12],
            "n": [1, 2, None],
            "ok": [True, None, False],
            "day": [date(2024, 1, 2), None, date(1850, 3, 4)],
            "at": [datetime(2024, 1, 2, 3, 4, 5), None, None],
            "vector": [[1.0, 2.0], None, [3.0, 4.5]],
        }
    )
    graphs = pl.Series("graph", [nx.path_graph(2), None, nx.path_graph(3)], pl.Object)
    path = read.folder / f"out.{suffix}"
    write_table(frame.with_columns(graphs).iter_slices(2), path)
    back = read.file(path)
    assert back.drop("graph").equals(frame)
    assert list(back["graph"][2].edges) == [(0, 1), (1, 2)]


def test_text_stays_text_in_a_workbook(tmp_path):
    write_table([pl.DataFrame({"=header": TEXTS})], tmp_path / "out.xlsx")
    cells = openpyxl.load_workbook(tmp_path / "out.xlsx").active["A"]
    assert [cell.value for cell in cells] == ["=header", *TEXTS]
    assert {(cell.data_type, cell.hyperlink) for cell in cells} == {("s", None)}


def test_a_cell_too_long_for_a_workbook_is_refused_and_nothing_is_written(tmp_path):
    with pytest.raises(ValueError, match="row 2 has a cell of 40,000"):
        write_table([pl.DataFrame({"a": ["x" * 40_000]})], tmp_path / "out.xlsx")
    assert not list(tmp_path.iterdir())


def test_a_workbook_gets_each_value_in_full(tmp_path):
    cells = {
        "zoned": (datetime(2024, 6, 1, 12, tzinfo=ZoneInfo("Asia/Tokyo")), datetime(2024, 6, 1, 3)),
        "first": (date(1900, 1, 1), datetime(1900, 1, 1)),
        "noon": (datetime(1900, 1, 1, 12), datetime(1900, 1, 1, 12)),
        "before_leap": (date(1900, 2, 28), datetime(1900, 2, 28)),
        "after_leap": (date(1900, 3, 1), datetime(1900, 3, 1)),
        "clock": (time(8, 30), time(8, 30)),
        "span": (timedelta(hours=30), timedelta(hours=30)),
        "digits": (0.1 + 0.2, 0.30000000000000004),
        "price": (Decimal("2.50"), 2.5),
        "id": (Decimal(10**18 + 1), "1000000000000000001"),
    }
    frame = pl.DataFrame({name: [given] for name, (given, _) in cells.items()})
    write_table([frame], tmp_path / "out.xlsx")
    _, row = openpyxl.load_workbook(tmp_path / "out.xlsx").active.values
    assert row == tuple(wanted for _, wanted in cells.values())


FORMULAS = ["=1+1", "+1+1", "-2+3", "@SUM(A1)", "\t=1", "\tx", "-a", "'=1+1", "''@b", "-1e"]
HARMLESS = ["x=1", "-", "+", "-1", "-1,5", "+2.5e3", "-$3.00", "-5 kg", "'tis", "'", "'-1", "''"]


@pytest.mark.parametrize("dtype", [pl.String, pl.Categorical])
@pytest.mark.parametrize(("suffix", "separator"), [("csv", ","), ("tsv", "\t")])
def test_text_that_a_spreadsheet_would_run_stays_text_and_reads_back(
    read, suffix, separator, dtype
):
    cells = FORMULAS + HARMLESS + list("abcdefghijklmnopqrstuvwxyz")
    frame = pl.DataFrame({"=a": pl.Series(cells, dtype=dtype), "'@b": -1.5, "-1": -2})
    write_table(frame.iter_slices(7), path := read.folder / f"out.{suffix}")
    header, *rows = csv.reader(path.read_text().splitlines(), delimiter=separator)
    assert header == ["'=a", "''@b", "-1"]
    assert rows == [["'" * (cell in FORMULAS) + cell, "-1.5", "-2"] for cell in cells]
    assert read.file(path, labels=["=a"]).equals(frame.cast({"=a": pl.String}))


@pytest.mark.parametrize("suffix", ["xlsx", "parquet", "jsonl"])
def test_an_apostrophe_is_only_taken_off_delimited_text(read, suffix):
    write_table([pl.DataFrame({"a": ["'=1", "=1"]})], path := read.folder / f"out.{suffix}")
    assert read.file(path)["a"].to_list() == ["'=1", "=1"]


@pytest.mark.parametrize(
    ("terminal", "cell"), [(True, rb"\x1b[2J\x9b"), (False, b"\x1b[2J\xc2\x9b")]
)
def test_standard_output_gets_every_byte_and_a_terminal_no_codes(monkeypatch, terminal, cell):
    class Slow(io.BytesIO):
        def write(self, data):
            return super().write(data[:3])

        def isatty(self):
            return terminal

    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(Slow()))
    write_table([pl.DataFrame({"a": ["\x1b[2J\x9b"], "b": ["é"]})], None)
    assert sys.stdout.buffer.getvalue() == b"a,b\n" + cell + ",é\n".encode()


def test_a_time_of_day_keeps_its_fraction_of_a_second(tmp_path):
    times = [time(1, 2, 3), time(1, 2, 3, 450_000)]
    write_table([pl.DataFrame({"at": times})], tmp_path / "a.csv")
    assert (tmp_path / "a.csv").read_text() == "at\n01:02:03\n01:02:03.450\n"
