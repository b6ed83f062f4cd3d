import numpy as np
import openpyxl
import polars as pl
import pytest


@pytest.mark.parametrize("own_model", [True, False])
def test_a_planted_error_comes_first(cli, saved, patients, streamed, own_model):
    wrong = patients.clone()
    at = wrong["height"].arg_max()
    wrong[at, "weight"] = 50.0
    wrong.write_csv("a.csv")
    flags = [] if own_model else ["--model", saved / "network.model"]
    table = cli("audit", "a.csv", "--top", "3", *flags).table
    assert table.height == 3
    assert table.select("id", "row").row(0) == (wrong["id"][at], str(at + 2))
    assert table["column"][0] in ("height", "weight")
    assert table["score"].cast(float).is_sorted(descending=True)


def test_the_list_can_be_held_to_one_column(cli, saved):
    flags = ["--model", saved / "network.model", "--target", "ward"]
    assert set(cli("audit", saved / "patients.csv", *flags).table["column"]) == {"ward"}


def test_a_doubted_cell_is_shown_beside_another_value(cli):
    # Each title occurs once, so a network that has seen a row can give its title back.
    rng = np.random.default_rng(0)
    titles, notes = (
        [" ".join(f"w{w}" for w in row) for row in rng.integers(300, size=(60, 4))] for _ in "ab"
    )
    pl.DataFrame({"title": titles, "note": notes, "room": ["east", "west"] * 30}).write_csv("a.csv")
    doubted = cli("audit", "a.csv", "--top", "180").table.filter(pl.col("score").cast(float) > 0)
    assert doubted.height
    assert (doubted["value"] != doubted["expected"]).all()


def test_a_workbook_gets_one_type_for_a_column_of_ids(cli, saved, patients, streamed):
    ids = pl.Series([*map(str, range(149)), "x"])
    patients.with_columns(id=ids).write_csv("a.csv")
    cli("audit", "a.csv", "--model", saved / "network.model", "-o", "b.xlsx")
    assert {cell.data_type for cell in openpyxl.load_workbook("b.xlsx").active["A"]} == {"s"}
