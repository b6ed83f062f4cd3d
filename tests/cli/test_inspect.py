from pathlib import Path

import polars as pl

import graphlearn as gl


def test_kinds_gaps_and_doubtful_cells_are_listed(cli, patients):
    rows = patients.cast(pl.String).to_dicts()
    rows[0] |= {"age": None, "height": "<150", "weight": "-999", "state": "welll"}
    pl.DataFrame(rows).write_csv("a.csv")
    table = cli("inspect", "a.csv").table
    assert table["kind"].to_list() == ["id", "number", "doubtful", "number", "label", "label"]
    assert table["missing"].to_list() == ["0", "1", "0", "0", "0", "0"]
    doubts = dict(table.select("column", "doubtful").rows())
    assert "--missing 'height=<150'" in doubts["height"]
    assert "row 2 has -999" in doubts["weight"]
    assert "much like 'well'" in doubts["state"]


def test_the_written_graph_can_be_fitted(cli, saved):
    cli("inspect", saved / "patients.csv", "--ignore", "ward", "--write-graph", "graph.json")
    assert list(gl.read_graph("graph.json")) == ["age", "height", "weight", "state"]
    cli("fit", saved / "patients.csv", "--graph", "graph.json", "-o", "m")
    assert list(gl.load("m").graph_) == ["age", "height", "weight", "state"]
    flags = ["--graph", "graph.json", "--method", "additive", "--target", "state"]
    cli("fit", saved / "patients.csv", *flags, "-o", "m")
    assert gl.load("m").term_names_[:3] == ["age", "height", "weight"]


def test_a_header_alone_can_be_inspected(cli):
    Path("a.csv").write_text("a,b\n")
    assert cli("inspect", "a.csv").table["kind"].to_list() == ["empty", "empty"]
