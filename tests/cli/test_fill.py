from datetime import datetime
from pathlib import Path

import numpy as np
import openpyxl
import polars as pl
import pytest

import graphlearn as gl

GAPS = "ID;age;height;weight;ward;state\na;075;180,50;?;007;\nb;25;160;60,0;;Well\nc;;;;;\n"


def test_observed_cells_stay_as_typed_and_fills_are_spelled_like_them(cli, saved):
    Path("a.csv").write_text(GAPS)
    table = cli("fill", "a.csv", "--model", saved / "network.model", "--log", "log.csv").table
    assert table.columns == ["ID", "age", "height", "weight", "ward", "state"]
    assert table.drop("weight").row(0) == ("a", "075", "180,50", "007", "ill")
    assert table.row(1) == ("b", "25", "160", "60,0", "12", "Well")
    assert "," in table["weight"][0]
    assert float(table["weight"][0].replace(",", ".")) == pytest.approx(80.5, abs=3)
    assert table["age"][2].isdecimal()
    log = pl.read_csv("log.csv")
    assert log.height == 8
    *entry, low, high = log.row(0)
    assert entry == [2, "weight", "?", table["weight"][0], None]
    assert float(low.replace(",", ".")) < 80.5 < float(high.replace(",", ".")) < 85
    assert log["confidence"][1] > 0.8


def test_an_unsure_label_stays_missing(cli, saved):
    Path("a.csv").write_text("height,age,state\n170,78,\n170,,\n")
    result = cli("fill", "a.csv", "--model", saved / "network.model", "--min-confidence", "0.8")
    assert result.table.columns == ["height", "age", "state"]
    assert result.table["state"].to_list() == ["ill", None]


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "parquet"])
def test_a_file_is_filled_from_itself(cli, patients, streamed, suffix):
    gappy = patients.with_columns(weight=pl.when(pl.int_range(150) % 5 > 0).then("weight"))
    gappy.write_csv("a.csv")
    assert "Filled 30 cells" in cli("fill", "a.csv", "-o", f"out.{suffix}").stderr
    filled = gl.read_table(f"out.{suffix}")
    assert filled.drop("weight").equals(patients.drop("weight"))
    assert (filled["weight"] - gappy["weight"]).abs().max() == 0
    assert (filled["weight"] - patients["weight"]).abs().max() < 6


def test_columns_that_the_model_lacks_keep_their_look_in_a_workbook(cli, saved):
    Path("a.csv").write_text("bed,code,seen,note,age,state\n12,007,2024-01-31,=1+1,70,\n")
    cli("fill", "a.csv", "--model", saved / "network.model", "-o", "out.xlsx")
    _, row = openpyxl.load_workbook("out.xlsx").active.values
    assert row == (12, "007", datetime(2024, 1, 31), "=1+1", 70, "ill")


def test_an_additive_model_cannot_fill(cli, saved):
    result = cli("fill", saved / "patients.csv", "--model", saved / "state.model", status=2)
    assert "needs a network" in result.stderr


def test_a_cluster_gives_the_same_answers(cli, saved, patients, streamed):
    distributed = pytest.importorskip("distributed")
    gappy = patients.with_columns(weight=pl.when(pl.int_range(150) % 5 > 0).then("weight"))
    pl.concat([gappy.drop("id")] * 3).write_csv("a.csv")
    settings = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(
        processes=False, protocol="tcp", host="127.0.0.1", **settings
    ) as cluster:
        remote = ["--scheduler", cluster.scheduler_address]
        fill = ["fill", "a.csv", "--model", saved / "network.model"]
        assert cli(*fill, *remote).stdout == cli(*fill).stdout
        cli("fit", "a.csv", "--target", "state", "-o", "m", *remote)
        table = cli("predict", "m", saved / "patients.csv", *remote).table
    assert (table["prediction"] == patients["state"]).mean() > 0.9


def test_the_last_bit_of_a_converted_number_adds_no_digits_to_a_fill(cli):
    rng = np.random.default_rng(0)
    knots = rng.integers(1, 30, 80)
    speed = pl.Series(knots * 1.15078).scatter([3, 9], None)
    assert (speed.round(5) != speed).any()
    pl.DataFrame({"gust": knots + rng.normal(size=80).round(1), "speed": speed}).write_csv("a.csv")
    cli("fill", "a.csv", "--log", "log.csv")
    for cells in pl.read_csv("log.csv")["value", "low_90", "high_90"]:
        np.testing.assert_allclose(cells, cells.round(5), rtol=1e-14)


def test_the_logged_confidence_allows_for_new_levels(cli):
    rng = np.random.default_rng(0)
    school = rng.integers(4, size=240)
    artist = [f"rare{i}" if i % 3 == 0 else f"master{s}" for i, s in enumerate(school)]
    works = pl.DataFrame({"artist": artist, "size": school + rng.normal(0, 0.1, 240)})
    network = gl.GaussianNetwork().fit(works)
    gl.save(network, "a.model")
    Path("a.csv").write_text("artist,size\n,1.0\n,3.0\n")
    cli("fill", "a.csv", "--model", "a.model", "--log", "log.csv")
    expected = network.confidence({"size": [1.0, 3.0]}, "artist")
    np.testing.assert_allclose(pl.read_csv("log.csv")["confidence"], expected, atol=1e-4)


def test_text_is_copied_from_other_rows_only_if_asked(cli, patients):
    notes = [f"seen on day {i} of the stay" if i else None for i in range(150)]
    patients.select("age", note=pl.Series(notes)).write_csv("a.csv")
    assert cli("fill", "a.csv").table["note"][0] is None
    assert cli("fill", "a.csv", "--min-confidence", "0").table["note"][0] in notes[1:]


def test_a_cell_left_empty_is_explained_by_its_column(cli, patients):
    def gappy(name):
        return pl.when(pl.int_range(150) > 1).then(name)

    coin = pl.Series("coin", np.random.default_rng(1).choice(["heads", "tails"], 150))
    table = patients.with_columns(coin, blank=None).with_columns(map(gappy, ["id", "ward", "coin"]))
    table.write_csv("a.csv")
    said = cli("fill", "a.csv", "--ignore", "ward", "--min-confidence", "0.95").stderr
    assert "left 2 cells empty in 'id': an id only names its row" in said
    assert "left 2 cells empty in 'ward': --ignore" in said
    assert "left 2 cells empty in 'coin': no value was as likely as --min-confidence 0.95" in said
    assert "left 150 cells empty in 'blank': it had no value to learn from" in said
    assert "Filled 0 cells, and left 156 missing" in said
