"""What every command writes: no more open than its inputs, and with no formula in it."""

import csv
import io
import os
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import graphlearn as gl

COMMANDS = {
    "inspect": "inspect a.csv --write-graph out.json",
    "gaps": "inspect a.csv --gaps --suggest --write-graph out.json",
    "predict": "predict a.model a.csv --target =level --explain",
    "rank": "rank a.model a.csv --target =level",
    "candidates": "rank a.model a.csv --target =level --candidates a.csv -k 2",
    "audit": "audit a.csv --model a.model --top 200",
    "fill": "fill a.csv --model a.model --log out.log.csv",
    "draws": "fill a.csv --model a.model --draws 2",
    "evaluate": "evaluate a.csv --target =level --method lssvc --ignore +note "
    "--report out.html --predictions out.rows.csv",
}
LEVELS = ["=1+1", "@SUM(A1)", "-low"]


@pytest.fixture(scope="module")
def hostile():
    """A table whose names and cells a spreadsheet would run, and a network of it."""
    rng = np.random.default_rng(0)
    level = rng.integers(3, size=60)
    table = pl.DataFrame(
        {
            "+note": [f"=cmd{at % 2}" for at in range(60)],
            "@size": (level - 1 + rng.normal(0, 0.1, 60)).round(2),
            "=level": [LEVELS[code] if at % 6 else None for at, code in enumerate(level)],
        }
    )
    return table, gl.GaussianNetwork().fit(table.drop("+note"))


@pytest.fixture
def inputs(cli, hostile):
    before = os.umask(0o022)
    hostile[0].write_csv("a.csv")
    gl.save(hostile[1], "a.model")
    Path("a.model").chmod(0o644)
    yield
    os.umask(before)


def modes():
    return {path.stat().st_mode & 0o777 for path in Path().glob("out.*")}


def would_run(cell):
    try:
        float(cell)
    except ValueError:
        return cell.startswith(("=", "+", "-", "@", "\t"))
    return False


@pytest.mark.skipif(os.name == "nt", reason="Windows has no such modes")
class TestModes:
    @pytest.mark.parametrize("command", COMMANDS)
    def test_no_output_is_more_open_than_the_table(self, cli, inputs, command):
        Path("a.csv").chmod(0o640)
        cli(*COMMANDS[command].split(), "-o", "out.csv")
        assert modes() == {0o640}

    @pytest.mark.parametrize("command", ["predict", "rank", "audit", "fill"])
    @pytest.mark.parametrize("mode", [0o600, 0o644])
    def test_nor_than_the_model(self, cli, inputs, command, mode):
        Path("a.model").chmod(mode)
        cli(*COMMANDS[command].split(), "-o", "out.xlsx")
        assert modes() == {mode}

    def test_a_model_is_private_even_in_the_place_of_an_open_one(self, cli, inputs, hostile):
        cli("fit", "a.csv", "-o", "out.model")
        gl.save(hostile[1], "a.model")
        assert modes() == {Path("a.model").stat().st_mode & 0o777} == {0o600}


@pytest.mark.parametrize("command", COMMANDS)
def test_no_cell_would_run_in_a_spreadsheet(cli, inputs, command):
    printed = cli(*COMMANDS[command].split()).stdout
    for text in [printed, *(path.read_text() for path in Path().glob("out.*.csv"))]:
        assert not [
            cell for row in csv.reader(io.StringIO(text)) for cell in row if would_run(cell)
        ]


def test_predictions_read_back_as_they_were(cli, inputs):
    cli(*COMMANDS["predict"].split(), "-o", "out.csv")
    table = gl.read_table("out.csv")
    assert set(table["prediction"]) == set(LEVELS)
    assert table["reasons"][0].startswith("@size ")
    assert table["+note"][0] == "=cmd0"
