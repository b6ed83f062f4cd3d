import gzip
import json
import uuid
import zipfile
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pyreadstat
import pytest
import xlsxwriter

from graphlearn.io.tables import Known, Options, open_table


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
    for notice in ("sheet='Notes'", "Ward 3", "error cell", "a note"):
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


@pytest.mark.parametrize(
    "name",
    ["a.xlsx", "a.parquet", "a.jsonl", "a.fasta", "a.sav", "a.dta", "a.sas7bdat", "a.xpt", "a.zip"],
)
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


def test_a_smiles_extension_is_no_part_of_the_id(read):
    table = read("C[C@H](N)O |&1:1|\tm1\nCCO m2\n", "a.smi")
    assert table == {"smiles": ["C[C@H](N)O", "CCO"], "id": ["m1", "m2"]}
    assert "extensions" in read.notices


def test_smiles_after_their_names(read):
    table = read("ethyl alcohol CCO\nbenzene\tc1ccccc1\n", "a.smi")
    assert table == {"smiles": ["CCO", "c1ccccc1"], "id": ["ethyl alcohol", "benzene"]}


def test_ids_that_look_like_smiles_stay_ids(read):
    assert read("CCO NSC1\nCCC NSC2\nN/A NSC3\n", "a.smi")["id"] == ["NSC1", "NSC2", "NSC3"]


def test_sdf(read):
    chem = pytest.importorskip("rdkit.Chem")
    with chem.SDWriter(str(path := read.folder / "a.sdf")) as writer:
        for name, smiles in [("007", "CCO"), ("8", "c1ccccc1")]:
            molecule = chem.MolFromSmiles(smiles)
            molecule.SetProp("_Name", name)
            if name == "8":
                molecule.SetProp("logS", "-1.64")
            writer.write(molecule)
    table = {"smiles": ["CCO", "c1ccccc1"], "id": ["007", "8"], "logS": [None, -1.64]}
    assert read.file(path).to_dict(as_series=False) == table
    broken = path.read_text().replace(" O ", " Zz", 1)
    with pytest.raises(ValueError, match="record 1.*skip_rows=.1"):
        read(broken, "b.sdf")
    assert read(broken, "b.sdf", skip_rows=[1])["id"] == ["8"]


@pytest.mark.parametrize("name", ["a.arff", "a.fastq", "a.rds"])
def test_a_format_that_is_not_read_is_refused_by_name(read, name):
    with pytest.raises(ValueError, match=rf": .*\{name[1:]}"):
        read(b"X\n\0\0\0\3\0\4" if name == "a.rds" else "@relation r\n", name)


def test_spss_labels_and_missing_codes(read):
    frame = pd.DataFrame(
        {"sex": [1, 2, 9], "age": [30.5, -99, 41], "mood": [1, 3, 5], "id": list("012")}
    )
    labels = {"sex": {1: "male", 2: "female", 9: "refused"}, "mood": {1: "low", 5: "high"}}
    path = read.folder / "a.sav"
    pyreadstat.write_sav(
        frame, path, variable_value_labels=labels, missing_ranges={"sex": [9], "age": [-99]}
    )
    assert read.file(path).to_dict(as_series=False) == {
        "sex": ["male", "female", None],
        "age": [30.5, None, 41],
        "mood": [1, 3, 5],
        "id": list("012"),
    }
    assert "'mood' kept the codes" in read.notices


def test_stata_as_pandas_writes_it(read):
    frame = pd.DataFrame({"arm": pd.Categorical(["b", "a", None]), "x": [1.5, None, 2]})
    frame["day"] = pd.to_datetime(["2024-01-31", None, "2024-02-01"])
    frame.to_stata(path := read.folder / "a.dta", write_index=False, convert_dates={"day": "td"})
    assert read.file(path).rows() == [
        ("b", 1.5, date(2024, 1, 31)),
        ("a", None, None),
        (None, 2, date(2024, 2, 1)),
    ]


def test_sas_transport(read):
    pyreadstat.write_xport(pd.DataFrame({"X": [1.5, None], "S": ["", "b"]}), read.folder / "a.xpt")
    assert read.file(read.folder / "a.xpt").rows() == [(1.5, None), (None, "b")]


def test_the_odd_cells_of_a_workbook(read):
    with xlsxwriter.Workbook(path := read.folder / "a.xlsx") as book:
        hidden, sheet = book.add_worksheet("Old"), book.add_worksheet("Data")
        for row in range(9):
            hidden.write_row(row, 0, range(9))
        sheet.activate()
        hidden.hide()
        sheet.write_row("B1", ["took", "at", "atoms", "sum", "spilt", "code"])
        sheet.write_column("B2", [1.5, 0.25, "n/a"], book.add_format({"num_format": "[h]:mm"}))
        sheet.write_column("C2", [0.25], book.add_format({"num_format": "h:mm"}))
        sheet.write_column("D2", [6.02e23, 1e24, 5])
        sheet.write_formula("E2", "=1+1")
        sheet.write_formula("F2", "=A1:A3", None, "#REF!")
        sheet.write_column("F3", [1.5, 2])
        sheet.write_column("G2", ["250.1", "250.10", "250.1"])
    with zipfile.ZipFile(path) as old, zipfile.ZipFile(read.folder / "b.xlsx", "w") as new:
        for name in old.namelist():
            new.writestr(name, old.read(name).replace(b"#REF!", b"#SPILL!"))
    assert read.file(read.folder / "b.xlsx").to_dict(as_series=False) == {
        "took": [timedelta(hours=36), timedelta(hours=6), None],
        "at": ["06:00:00", None, None],
        "atoms": [6.02e23, 1e24, 5],
        "sum": [None, None, None],
        "spilt": [None, 1.5, 2],
        "code": [250.1] * 3,
    }
    for notice in ("sheet='Old'", "no saved result", "error cell", "labels=['code']"):
        assert notice in read.notices


def test_notes_under_a_sheet_can_be_skipped_and_its_place_is_known(read):
    rows = [
        [None, "a", None, "b"],
        *([None, at + 0.5, None, f"{at}"] for at in range(9)),
        [None, "By the lab"],
    ]
    path = workbook(read.folder / "a.xlsx", S=[[], *rows])
    with pytest.raises(ValueError, match="skip_rows=.12"):
        read.file(path)
    table = open_table(path, Options(skip_rows=[12]))
    assert table.n_rows == 9
    assert (table.sheet.name, table.sheet.columns) == ("S", (2, 4))


def test_parquet_indexes_of_pandas_and_dask(read):
    frame = pd.DataFrame({"x": [1, 2], "__null_dask_index__": 0}, pd.RangeIndex(5, 9, 2, name="id"))
    frame.to_parquet(read.folder / "a.parquet")
    assert read.file(read.folder / "a.parquet").to_dict(as_series=False) == {
        "x": [1, 2],
        "id": [5, 7],
    }


def test_parquet_ids_and_zones(read):
    key, ids = uuid.UUID(int=2**127 + 5), [Decimal(10**18 + 1), Decimal(10**18 + 2)]
    stored = {
        "key": pa.array([key.bytes, None], pa.binary(16)),
        "at": pa.array([0, None], pa.timestamp("us", "+05:30")),
        "big": [2**62 + 1, None],
        "id": pa.array(ids, pa.decimal128(38, 0)),
        "price": [Decimal("1.25"), None],
    }
    pq.write_table(pa.table(stored), path := read.folder / "a.parquet")
    (batch,) = open_table(path, Options()).batches()
    first = (str(key), datetime(1970, 1, 1, tzinfo=UTC), 2**62 + 1, str(ids[0]), 1.25)
    assert batch.values.rows() == [first, (None, None, None, str(ids[1]), None)]
    assert batch.cells.frame["id"].to_list() == ids


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "parquet", "jsonl"])
@pytest.mark.parametrize("cells", [[1.5, None, 2.5], ["x", None, " y"], ["[1]", None, "[2]"]])
def test_names_are_never_patterns(read, suffix, cells):
    def results(names):
        table = dict(zip(names, [["p", "q", "r"], cells, cells], strict=True))
        frame, path = pd.DataFrame(table), read.folder / f"a.{suffix}"
        if suffix == "jsonl":
            frame.to_json(path, orient="records", lines=True)
        else:
            getattr(frame, "to_" + suffix.replace("xlsx", "excel"))(path, index=False)
        other = read.save(f"{names[0]},z\nq,1\n", "b.csv")
        yield read.file(path, missing=["2.5"], skip_rows=[3], labels=names[1:2]).rows()
        yield read.file([path, read.save(f"{','.join(names)}\ns,,\n", "c.csv")]).rows()
        yield read.file([path, other], on=names[0]).rows()

    expected = list(results(["a", "b", "c"]))
    assert list(results(["^a$", "*", "^.*$"])) == list(results(["*", "^a$", "a"])) == expected


def test_the_durations_of_an_open_document(read):
    cell = (
        '<table:table-row><table:table-cell office:value-type="{0}" '
        'office:{0}-value="{1}"/></table:table-row>'
    )
    cells = [("string", "took"), ("time", "PT36H00M00S"), ("time", "-PT06H30M01.5S")]
    table = f'<table:table table:name="S">{"".join(cell.format(*c) for c in cells)}</table:table>'
    with zipfile.ZipFile(path := read.folder / "a.ods", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        archive.writestr("content.xml", f"<office:spreadsheet>{table}</office:spreadsheet>")
    assert read.file(path)["took"].to_list() == [timedelta(hours=36), -timedelta(seconds=23401.5)]


def test_durations_match_the_levels_that_a_model_learned(read):
    rows, levels = [["took"], [timedelta(hours=4)], [timedelta(hours=36)]], ("04:00:00", "36:00:00")
    path = workbook(read.folder / "a.xlsx", S=rows)
    table = open_table(path, Options(known={"took": Known("text", levels)}))
    assert tuple(table.read()["took"]) == levels


def test_parquet_with_integers_of_128_bits(read):
    columns = {"id": pl.Series([2**100 + 1, 2**100, None], dtype=pl.Int128)}
    columns["n"] = pl.Series([1, None, 3], dtype=pl.UInt128)
    pl.DataFrame(columns).write_parquet(path := read.folder / "wide.parquet")
    assert read.file(path).rows() == [(str(2**100 + 1), 1), (str(2**100), None), (None, 3)]
