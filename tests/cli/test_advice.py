"""A command's advice is followed to the letter, and must work."""

import json
import re
import shlex
from pathlib import Path

import networkx as nx
import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner

import graphlearn as gl
from graphlearn import kernels
from graphlearn.cli import main
from graphlearn.core import for_command

PYTHON = re.compile(r"Python|kernels\.|\w\(\)|max_rank|[Uu]se [A-Z]")


def advised(result, flag):
    """The uses of a flag in a command's last message."""
    message = result.stderr[result.stderr.index("Error:") :]
    assert not PYTHON.search(message)
    return shlex.split(" ".join(re.findall(rf"{flag} (?:'[^']*'|[^\s,.]+)", message)))


def test_bad_smiles_can_be_made_missing(cli):
    pytest.importorskip("rdkit")
    smiles = ["C" * size + "O" for size in range(1, 25)] + ["C1CC", "NO DATA"]
    pl.DataFrame({"smiles": smiles, "size": np.arange(26) / 2}).write_csv("a.csv")
    fit = ["fit", "a.csv", "-o", "m"]
    flags = advised(cli(*fit, status=2), "--unreadable")
    assert flags == ["--unreadable", "smiles"]
    cli(*fit, *flags)
    predict = ["predict", "m", "a.csv", "--target", "size"]
    assert advised(cli(*predict, status=2), "--unreadable") == flags
    by_hand = cli(*predict, "--missing", "C1CC", "--missing", "NO DATA").table
    assert cli(*predict, *flags).table.equals(by_hand)
    pl.DataFrame({"size": [3.0]}).write_csv("b.csv")
    rank = ["rank", "m", "b.csv", "--target", "smiles", "--candidates", "a.csv", "-k", "30"]
    assert cli(*rank, *advised(cli(*rank, status=2), "--unreadable")).table.height == 24


def test_a_unit_that_the_model_lacks_is_refused_until_it_is_confirmed(cli):
    weight = np.arange(50, 110)
    pl.DataFrame({"weight": weight, "dose": weight / 7}).write_csv("a.csv")
    pl.DataFrame({"weight": [f"{value} kg" for value in weight]}).write_csv("b.csv")
    cli("fit", "a.csv", "--target", "dose", "-o", "m")
    flags = advised(cli("predict", "m", "b.csv", status=2), "--numbers")
    assert cli("predict", "m", "b.csv", *flags).table.equals(cli("predict", "m", "a.csv").table)


@pytest.mark.parametrize("name", ["weight_kg", "Weight (KG)"])
def test_a_unit_that_the_header_names_needs_no_confirming(cli, name):
    weight = np.arange(50, 110)
    plain = pl.DataFrame({name: weight, "dose": weight / 7})
    plain.write_csv("a.csv")
    cli("fit", "a.csv", "--target", "dose", "-o", "m")
    expected, model = cli("predict", "m", "a.csv").table, gl.load("m")
    kilos, pounds = (pl.DataFrame({name: [f"{w} {u}" for w in weight]}) for u in ("kg", "lb"))
    kilos.write_csv("kg.csv")
    pounds.write_csv("lb.csv")
    assert cli("predict", "m", "kg.csv").table.equals(expected)
    assert "'lb'" in cli("predict", "m", "lb.csv", status=2).stderr
    np.testing.assert_array_equal(model.predict(kilos), model.predict(plain.select(name)))
    with pytest.raises(ValueError, match="plain numbers"):
        model.predict(pounds)


@pytest.mark.parametrize("method", ["svc", "margin"])
def test_a_method_that_needs_memory_names_one_that_does_not(cli, saved, streamed, method):
    fit = ["fit", saved / "patients.csv", "--target", "state", "-o", "m"]
    flags = advised(cli(*fit, "--method", method, status=2), "--method")
    assert len(flags) == 4
    cli(*fit, *flags[:2])
    cli(*fit, *flags[2:])


def test_a_kernel_is_mended_in_the_graph_file(cli):
    pl.DataFrame({"tags": ["red|xl", "blue|s"] * 10, "y": [1.5, 2.5] * 10}).write_csv("a.csv")
    graph = nx.Graph([("tags", "y")])
    graph.add_node("tags", kernel=kernels.Jaccard())
    gl.write_graph(graph, "g.json")
    said = cli("fit", "a.csv", "--graph", "g.json", "-o", "m", status=2).stderr
    assert not PYTHON.search(said)
    document = json.loads(Path("g.json").read_text())
    document["nodes"][0]["kernel"] |= json.loads(
        re.sub(r'(?s).*with\s(".*")\sin\sa\sgraph.*', r"{\1}", said)
    )
    Path("g.json").write_text(json.dumps(document))
    cli("fit", "a.csv", "--graph", "g.json", "-o", "m")


ODD = "owner's $USD id"


@pytest.mark.parametrize(
    ("cells", "flags"),
    [
        ([f"P{at:03}" for at in range(40)], ["--target", "y"]),
        ([1, 2, 3, 4] * 10, ["--target", ODD]),
        ([*map(str, range(39)), "it's $low"], ["--target", "y"]),
        (np.linspace(0, 1, 40), ["--target", ODD, "--method", "svc"]),
        (np.linspace(0, 1, 40), ["--target", "y", "--monotone", f"{ODD}=sideways"]),
    ],
    ids=["id", "target", "cell", "method", "monotone"],
)
def test_a_suggested_flag_is_quoted_for_a_shell(cli, cells, flags):
    pl.DataFrame({ODD: cells, "x": np.arange(40) % 7, "y": np.arange(40) / 3}).write_csv("a.csv")
    said = CliRunner().invoke(main, ["fit", "a.csv", "-o", "m", *flags]).stderr
    assert shlex.quote(ODD)[:-1] in said
    assert not re.search(r"(--\w+|as in) (\"|'owner's)", said)


@pytest.mark.parametrize("cell", ["it's $low", 'a "b"', "a\\b"])
def test_the_librarys_advice_is_quoted_too(cell):
    graph = nx.Graph([(ODD, "y")])
    graph.add_node(ODD, kind="number")
    with pytest.raises(ValueError, match="make them missing") as caught:
        gl.GaussianNetwork(graph).fit({ODD: ["1", "2", cell], "y": [1, 2, 3]})
    assert f"--missing {shlex.quote(f'{ODD}={cell}')}." in for_command(caught.value)
