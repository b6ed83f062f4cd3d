from itertools import combinations
from pathlib import Path

import numpy as np
import polars as pl
import pytest

SETS = ("--sets", "tags=|")


@pytest.fixture
def things(cli):
    """The tags name a thing's colour and shape. Two rows lack them, and the last has wrong ones."""
    colour, shape = np.tile(["blue", "red"], 40), np.repeat(["cube", "rod"], 40)
    tags = [None, None, *map("|".join, zip(colour[2:-1], shape[2:-1], strict=True)), "blue|cube"]
    frame = pl.DataFrame({"colour": colour, "shape": shape, "tags": tags})
    frame.write_csv("things.csv")
    return frame


def test_a_saved_model_predicts_finishes_and_ranks_sets(cli, things):
    cli("fit", "things.csv", *SETS, "--target", "tags", "-o", "tags.model")
    Path("new.csv").write_text("colour,shape,tags\nred,rod,\nred,rod,old\n")
    table = cli("predict", "tags.model", "new.csv").table
    assert table["prediction"].to_list() == ["red|rod"] * 2
    assert float(table["probability_red"][0]) >= float(table["confidence"][0]) > 0.8
    finished = cli("predict", "tags.model", "new.csv", "--partial").table
    assert finished["prediction"].to_list() == ["red|rod", "old|red|rod"]
    ranked = cli("rank", "tags.model", "new.csv", "--target", "tags", "--partial").stdout
    assert ranked.index("red|rod") < ranked.index("old|red|rod")


def test_fill_keeps_the_form_of_the_column(cli, things):
    assert cli("fill", "things.csv", *SETS).table["tags"][:2].to_list() == ["blue|cube", "cube|red"]
    things.with_columns(pl.col("tags").str.split("|")).write_parquet("things.parquet")
    cli("fill", "things.parquet", "--sets", "tags", "-o", "filled.parquet")
    assert pl.read_parquet("filled.parquet")["tags"][0].to_list() == ["blue", "cube"]


def test_audit_finds_a_wrong_set_and_builds_the_expected_one(cli, things):
    worst = cli("audit", "things.csv", *SETS).table.filter(column="tags").row(0, named=True)
    assert (worst["value"], worst["expected"]) == ("blue|cube", "red|rod")


def test_evaluate_reports_f1(cli, things):
    pytest.importorskip("matplotlib")
    outputs = "--report", "r.html", "--predictions", "p.csv"
    table = cli("evaluate", "things.csv", *SETS, "--target", "tags", *outputs).table
    held_out = pl.read_csv("p.csv").select("tags", "prediction")
    assert (held_out.row(0), held_out.row(-1)) == ((None, None), ("blue|cube", "red|rod"))
    assert float(table["f1"][0]) > 0.95 > float(table["f1"][1])
    page = Path("r.html").read_text(encoding="utf-8")
    assert "mean F1" in page
    assert "Calibration" in page


def test_inspect_shows_the_kind_and_fit_asks_for_a_separator(cli, things):
    assert cli("inspect", "things.csv", *SETS).table["kind"][-1] == "set"
    refusal = cli("fit", "things.csv", "--sets", "tags", "-o", "tags.model", status=2).stderr
    assert "what divides its members, as in --sets 'tags=|'" in " ".join(refusal.split())


def test_sets_alone_give_suggestions_that_leave_out_what_a_row_has(cli):
    baskets = ["jam|tea|toast"] * 20 + ["tea|toast"] * 10 + ["beer|nuts"] * 30
    pl.DataFrame({"id": range(60), "tags": baskets}).write_csv("baskets.csv")
    cli("fit", "baskets.csv", *SETS, "--target", "tags", "-o", "m")
    Path("new.csv").write_text("id,tags\n1,tea\n2,beer\n")
    first, second = cli("predict", "m", "new.csv", "--partial").table["suggestions"]
    assert first.split("|")[:2] == ["toast", "jam"]
    assert second.startswith("nuts|")
    assert "beer" not in second
    assert "no cell could be judged" in cli("audit", "new.csv", "--model", "m").stderr
    assert "needs --partial" in cli("predict", "m", "new.csv", status=2).stderr


def test_an_undeclared_set_gets_advice_and_no_doubt_of_its_spelling(cli):
    pairs = map("|".join, combinations(["comedy", "crime", "drama", "war", "wars"], 2))
    tags = [*["crime|war"] * 30, *pairs, "drama"]
    pl.DataFrame({"x": np.arange(41) % 7, "tags": tags}).write_csv("t.csv")
    assert "--sets 'tags=|'" in cli("fit", "t.csv", "--target", "tags", "-o", "m").stderr
    assert cli("inspect", "t.csv").table["doubtful"].is_null().all()
