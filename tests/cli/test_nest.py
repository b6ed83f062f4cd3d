from pathlib import Path

import numpy as np
import polars as pl
import pytest

FLAGS = ["--nest", "orders.csv", "--on", "customer"]


def write_shop(customers, orders, n, seed):
    """A firm's orders are large, and nothing else tells it from a household."""
    rng = np.random.default_rng(seed)
    ids, firm = np.array([f"C{seed}{at:03}" for at in range(n)]), rng.random(n) < 0.5
    owner = rng.permutation(np.repeat(np.arange(n), rng.integers(1, 6, n)))
    amount = rng.normal(20 + 30 * firm[owner], 5).round(2)
    pl.DataFrame({"customer": ids[owner], "amount": amount, "note": "x"}).write_csv(orders)
    kinds = np.where(firm, "firm", "household")
    table = pl.DataFrame({"customer": ids, "years": rng.integers(1, 20, n), "kind": kinds})
    table.write_csv(customers)
    return table


@pytest.fixture
def customers(cli):
    return write_shop("customers.csv", "orders.csv", 80, seed=0)


def test_a_model_learns_from_child_rows_and_takes_new_ones_under_any_name(cli, customers):
    cli("fit", "customers.csv", *FLAGS, "--ignore", "note", "--target", "kind", "-o", "m")
    new = write_shop("new.csv", "later.csv", 10, seed=1)
    table = cli("predict", "m", "new.csv", "--nest", "later.csv", "--on", "customer").table
    assert table["customer", "prediction"].rows() == new["customer", "kind"].rows()
    assert "orders" not in table.columns
    assert "add --nest FILE --on ID" in cli("predict", "m", "new.csv").stderr


def test_fill_and_audit_use_child_rows_but_do_not_write_them(cli, customers):
    customers.with_columns(customers["kind"].clone().scatter(range(5), None)).write_csv("a.csv")
    cli("fill", "a.csv", *FLAGS, "-o", "filled.csv")
    assert pl.read_csv("filled.csv").equals(customers)
    other = {"firm": "household", "household": "firm"}[customers["kind"][7]]
    customers.with_columns(customers["kind"].clone().scatter(7, other)).write_csv("a.csv")
    assert cli("audit", "a.csv", *FLAGS).table["customer", "column"].row(0) == ("C0007", "kind")


def test_inspect_sums_the_child_rows_up(cli, customers):
    line = cli("inspect", "customers.csv", *FLAGS).table.row(-1, named=True)
    assert (line["column"], line["kernel"]) == ("orders", "Bag")
    assert line["values"] == "1 to 5 rows of 'amount', 'note'"


@pytest.mark.parametrize("nest", ["orders.csv", "bought=orders.csv"])
def test_a_nested_file_is_never_written_over(cli, customers, nest):
    before = Path("orders.csv").read_bytes()
    cli("fill", "customers.csv", "--nest", nest, "--on", "customer", "-o", "orders.csv", status=2)
    assert Path("orders.csv").read_bytes() == before


def test_child_rows_need_their_flag_and_their_id(cli, customers):
    joined = cli("inspect", "customers.csv", "orders.csv", "--on", "customer", status=2)
    assert "--nest orders.csv" in joined.stderr
    assert "as --on" in cli("inspect", "customers.csv", "--nest", "orders.csv", status=2).stderr


@pytest.mark.parametrize("flags", [FLAGS, ["towns.csv", "--on", "customer"]])
def test_the_log_gives_the_lines_of_the_first_file(cli, customers, flags):
    customers.with_columns(customers["kind"].clone().scatter(3, None)).write_csv("a.csv")
    customers.reverse().select("customer", town=pl.col("years") % 3).write_csv("towns.csv")
    cli("fill", "a.csv", *flags, "--log", "log.csv")
    (row,) = pl.read_csv("log.csv")["row"]
    assert Path("a.csv").read_text().splitlines()[row - 1].endswith(",")


@pytest.mark.parametrize("missing", ["unknown", "amount=unknown"])
def test_missing_reaches_the_child_rows_beside_limits(cli, customers, missing):
    years = customers["years"].cast(pl.String).scatter(0, "<3")
    customers.with_columns(years).write_csv("a.csv")
    with Path("orders.csv").open("a") as orders:
        orders.write("C0001,unknown,x\n")
    table = cli("fill", "a.csv", *FLAGS, "--limits", "--missing", missing).table
    assert float(table["years"][0]) < 3


def test_an_ignored_id_still_joins_files_that_store_it_as_a_number(cli):
    pl.DataFrame({"id": [1, 2, 3], "x": [4, 5, 6]}).write_parquet("a.parquet")
    Path("b.csv").write_text("id,y\n3,7\n2,8\n1,9\n")
    said = cli("inspect", "a.parquet", "b.csv", "--on", "id", "--ignore", "id").stderr
    assert "3 rows and 3 columns, with 0 gaps" in said
