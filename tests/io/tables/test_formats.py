import gzip
import json
from datetime import date, datetime

import openpyxl
import polars as pl
import pytest


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def test_a_messy_workbook_reads_as_the_clean_table(read):
    rows = [
        ["Ward 3"],
        [],
        [None, "code", "dose ", "seen", "ok", "tiny"],
        [None, "01234", 1.234, date(2024, 1, 31), True, 1.234567890123e-12],
        [],
        [None, 1234, " 2,5", "13/02/2024", False, 1 / 3],
        [None, 7, "n/a", None, None, "#DIV/0!"],
        [],
        [None, "Measured by the lab"],
    ]
    path = workbook(read.folder / "ward.XLSX", Notes=[["About this file"]], Data=rows)
    assert read.file(path).to_dict(as_series=False) == {
        "code": ["01234", "1234", "7"],
        "dose": [1.234, 2.5, None],
        "seen": [date(2024, 1, 31), date(2024, 2, 13), None],
        "ok": [True, False, None],
        "tiny": [1.234567890123e-12, 1 / 3, None],
    }
    for notice in ("--sheet Notes", "Ward 3", "error cell", "a note"):
        assert notice in read.notices


def test_a_refusal_in_a_workbook_gives_the_row_on_the_sheet(read):
    path = workbook(read.folder / "a.xlsx", S=[[], ["a", "b"], [1.5, 1], [], ["<0.3", 2]])
    with pytest.raises(ValueError, match=r"row 5 has '<0\.3'"):
        read.file(path)


def test_a_sheet_is_chosen_by_name_or_position(read):
    path = workbook(read.folder / "a.xlsx", Train=[["a"], [1]], Test=[["a"], [2]])
    assert read.file(path, sheet="Test").item() == read.file(path, sheet=2).item() == 2
    with pytest.raises(ValueError, match="Did you mean 'Test'"):
        read.file(path, sheet="tests")


def test_formulas_without_results_get_a_notice(read):
    read.file(workbook(read.folder / "a.xlsx", S=[["a", "b"], [1, "=A2*2"]]))
    assert "no saved result" in read.notices


@pytest.mark.parametrize("name", ["a.xlsx", "a.parquet", "a.jsonl", "a.fasta"])
def test_another_format_under_the_extension_is_refused(read, name):
    with pytest.raises(ValueError, match=name):
        read("a,b\n1,2\n3,4\n5,6\n", name)


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_parquet_keeps_its_types(read, pack):
    stored = {"code": ["12", "13"], "x": [0.5, float("nan")], "at": [datetime(2024, 1, 2), None]}
    pl.DataFrame(stored).write_parquet(read.folder / "a")
    content = pack((read.folder / "a").read_bytes())
    name = "a[1].parquet" + ".gz" * (pack is not bytes)
    assert read(content, name) == stored | {"x": [0.5, None]}


@pytest.mark.parametrize("array", [False, True])
def test_json_records_may_lack_keys_and_hold_objects(read, array):
    records = [{"a": 1.234, "tags": ["x"]}, {"a": "n/a", "v": [1, 2]}, {"a": 2}]
    content = json.dumps(records, indent=1) if array else "\n\n".join(map(json.dumps, records))
    table = read(content, "a.jsonl")
    assert table == {"a": [1.234, None, 2], "tags": [["x"], None, None], "v": [None, [1, 2], None]}


@pytest.mark.parametrize("line", ['{"a": 1', "3", '{"a": 1, "a": 2}'])
def test_a_bad_json_line_is_named(read, line):
    with pytest.raises(ValueError, match="line 2"):
        read('{"a": 1}\n' + line, "a.jsonl")


def test_fasta(read):
    table = read(">007 first one\nACGT\nac\n\n>8\nNN\n", "a.fasta")
    assert table == {
        "id": ["007", "8"],
        "sequence": ["ACGTAC", "NN"],
        "description": ["first one", None],
    }


@pytest.mark.parametrize("header", ["", "smiles id\n"])
def test_smiles(read, header):
    table = read(header + "CCO ethyl alcohol\nc1ccccc1\tbenzene\n", "a.smi")
    assert table == {"smiles": ["CCO", "c1ccccc1"], "id": ["ethyl alcohol", "benzene"]}
