from datetime import date, datetime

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
            "text": TEXTS[:3],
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
