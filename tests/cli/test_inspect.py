from pathlib import Path

import numpy as np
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


def test_columns_that_look_like_sets_or_sequences_get_their_flags(cli):
    rng = np.random.default_rng(0)

    def cells(tokens, separator, low, high, replace):
        sizes = rng.integers(low, high + 1, 80)
        return [separator.join(rng.choice(list(tokens), size, replace)) for size in sizes]

    columns = {
        "tags": cells(["red", "old", "big", "wet", "new", "raw"], "|", 1, 4, False),
        "dna": cells("ACGT", "", 12, 12, True),
        "steps": cells(["up", "down", "left"], " ", 3, 8, True),
        "name": [f"{last}, {last[::-1]}" for last in cells("abcdefghij", "", 4, 9, True)],
        "prose": cells(
            cells("abcdefghij", "", 3, 7, True) + list(map(str, range(99))), " ", 4, 9, True
        ),
    }
    pl.DataFrame(columns).write_csv("a.csv")
    said = " ".join(cli("inspect", "a.csv").stderr.split())
    assert said.count("looks like") == 3
    for flag in ("--sets 'tags=|'", "--sequences dna", "--sequences 'steps= '"):
        assert flag in said
    flags = ["--sets", "tags=|", "--sequences", "dna", "--labels", "steps"]
    assert "looks like" not in cli("inspect", "a.csv", *flags, "--write-graph", "g.json").stderr
    assert gl.read_graph("g.json").nodes["tags"]["separator"] == "|"


def test_a_suggested_graph_keeps_the_supported_relations_and_can_be_fitted(cli):
    steps = np.random.default_rng(0).standard_normal((4, 400))
    a, b, c = steps[:3].cumsum(axis=0)
    odd = ["<1", *map(str, steps[0, 1:].round(2))]
    pl.DataFrame({"a": a, "b": b, "c": c, "noise": steps[3], "odd": odd}).write_csv("a.csv")
    said = cli("inspect", "a.csv", "--write-graph", "g.json", "--suggest").stderr
    assert all(part in said for part in ("left out 'noise'", "left out 'odd'", "2 edges"))
    assert list(gl.read_graph("g.json").edges) == [("a", "b"), ("b", "c")]
    cli("fit", "a.csv", "--graph", "g.json", "-o", "m")
    assert gl.load("m").relations_ == [("a", "b"), ("b", "c")]


def test_a_graph_is_suggested_among_the_views_of_a_wide_table(cli, monkeypatch):
    monkeypatch.setattr("graphlearn.cli.commands._inspect.MAX_CLASSES", 20)
    rng = np.random.default_rng(0)
    shared = rng.normal(size=80)
    names = [f"{view}{at}" for view in ("rna_", "protein") for at in range(10)] + ["rnase"]
    pl.DataFrame({name: shared + rng.normal(size=80) for name in names}).write_csv("wide.csv")
    cli("inspect", "wide.csv", "--write-graph", "g.json", "--suggest")
    graph = gl.read_graph("g.json")
    assert graph.has_edge("rna", "protein")
    assert graph.nodes["rna"]["columns"] == names[:10]


def test_a_long_tail_is_not_doubted_but_the_cell_past_it_is(cli):
    rng = np.random.default_rng(0)
    rain = np.where(rng.random(3000) < 0.06, rng.exponential(0.1, 3000), 0).round(2)
    slips = np.concatenate([[40, 900], rain[2:]])
    pl.DataFrame({"rain": rain, "slips": slips, "cold": -rain}).write_csv("a.csv")
    table = cli("inspect", "a.csv").table
    doubt = "row 3 has 900 (and 1 more), far from the rest"
    assert table["doubtful"].to_list() == [None, doubt, None]
    assert table["values"][2].startswith(f"from -{rain.max()} to")
