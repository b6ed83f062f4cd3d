import datetime
import gzip
import json
from pathlib import Path

import polars as pl
import pytest

import graphlearn as gl
from graphlearn.io.tables import Known, Options, open_table

FILES = ["customers.csv", "orders.csv"]
ANN = [
    {"name": "tea", "price": 1.5, "day": datetime.date(2024, 1, 31)},
    {"name": "jam", "price": None, "day": datetime.date(2024, 2, 13)},
]
CY = [{"name": "tea", "price": 2.0, "day": datetime.date(2024, 2, 1)}]


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("customers.csv").write_text("id,name\n3,Cy\n1,Ann\n2,Bo\n")
    Path("orders.csv").write_text(
        "id;name;price;day\n1;tea;1,5;31.01.2024\n3;tea;2;01.02.2024\n1;jam;n/a;13.02.2024\n"
    )


@pytest.mark.parametrize("paths", [FILES, FILES[::-1], FILES[0]])
def test_each_record_gets_its_typed_rows_and_one_without_any_an_empty_bag(paths):
    table = gl.read_table(paths, on="id", nest=["./orders.csv"])
    assert table.columns == ["id", "name", "orders"]
    assert table.rows() == [("3", "Cy", CY), ("1", "Ann", ANN), ("2", "Bo", [])]


def test_child_rows_alone_give_a_record_for_each_id():
    assert gl.read_table("orders.csv", on="id", nest="orders.csv").rows() == [("1", ANN), ("3", CY)]


def test_several_files_are_nested_beside_joined_ones():
    Path("calls.csv.gz").write_bytes(gzip.compress(b"id\n2\n2\n"))
    Path("towns.csv").write_text("id,town\n1,Ely\n2,Rye\n3,Ely\n")
    table = gl.read_table([*FILES, "towns.csv"], on="id", nest=["orders.csv", "calls.csv.gz"])
    assert table.columns == ["id", "name", "town", "orders", "calls"]
    assert table["calls"].list.len().to_list() == [0, 0, 2]


def test_records_that_share_an_id_share_a_bag_and_one_without_an_id_has_a_gap():
    Path("visits.csv").write_text("id,mood\n1,glad\n,sad\n3,sad\n1,glad\n")
    table = gl.read_table("visits.csv", on="id", nest={"bought": "orders.csv"})
    assert table["bought"].to_list() == [ANN, None, CY, ANN]


@pytest.mark.parametrize(
    ("row", "notice"),
    [("9;tea;1;", r"1 of its 4 rows have an id that no record has \('9'\)"), (";tea;1;", "no id")],
)
def test_rows_without_a_parent_are_counted(row, notice):
    Path("orders.csv").write_text(Path("orders.csv").read_text() + row + "\n")
    with pytest.warns(gl.DataWarning, match=notice):
        assert gl.read_table(FILES, on="id", nest=FILES[1:])["orders"].to_list() == [CY, ANN, []]


def test_ids_match_in_spite_of_leading_zeros():
    Path("customers.csv").write_text("id,name\n003,Cy\n001,Ann\n")
    with pytest.warns(gl.DataWarning, match="were matched"):
        assert gl.read_table(FILES, on="id", nest=FILES[1:])["orders"].to_list() == [CY, ANN]


def test_the_options_reach_the_child_columns():
    table = gl.read_table(FILES, on="id", nest=FILES[1:], labels=["day"], missing={"price": "2"})
    assert table["orders"][0].to_list() == [{"name": "tea", "price": None, "day": "01.02.2024"}]


def test_a_model_says_how_to_type_them_whatever_the_file_is_called():
    known = {"bought": Known("bags", children={"price": Known("text")})}
    table = open_table(FILES, Options(on=["id"], nest=FILES[1:], known=known))
    assert table.bags == ("bought",)
    assert table.read()["bought"][0].to_list() == [{"price": "2"}]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"on": "id"}, r"duplicate id.*nest=\['orders.csv'\]"),
        ({"nest": ["orders.csv"]}, "nest needs the id column"),
        ({"on": "id", "nest": {"name": "orders.csv"}}, "has a column 'name' already.*nest="),
        ({"on": "id", "nest": ["orders.csv", "old/orders.csv"]}, "two files .* 'orders'"),
        ({"on": "id", "nest": ["order.csv"]}, "order.csv: there is no such file"),
    ],
)
def test_a_refusal_names_the_way_out(arguments, message):
    Path("customers.csv").write_text("id,name\n1,Ann\n3,Cy\n")
    if "nest" not in arguments:
        Path("orders.csv").write_text("id,price\n1,2\n1,3\n")
    with pytest.raises(ValueError, match=message):
        gl.read_table(FILES, **arguments)


def test_json_and_parquet_hold_bags_in_their_cells():
    records = [{"orders": [{"price": 2}, {"price": None}]}, {"orders": []}, {"orders": None}]
    Path("nested.jsonl").write_text("\n".join(map(json.dumps, records)))
    pl.DataFrame(records).write_parquet("nested.parquet")
    assert gl.read_table("nested.jsonl").to_dicts() == records
    assert gl.read_table("nested.parquet").to_dicts() == records


def test_a_model_refuses_a_child_column_in_another_unit():
    def read(unit):
        rows = (f"{n % 3 + 1},{60.5 + n} {unit}\n" for n in range(30))
        Path("weighings.csv").write_text("id,weight\n" + "".join(rows))
        return gl.read_table(FILES[0], on="id", nest="weighings.csv").drop("id")

    network = gl.GaussianNetwork().fit(read("kg").with_columns(name=pl.Series([1.0, 2, 4])))
    with pytest.raises(ValueError, match="'weight'.* 'kg'"):
        network.predict(read("lb").drop("name"), "name")
