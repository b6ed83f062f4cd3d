import subprocess
import sys
from pathlib import Path

import click
import polars as pl
import pytest

from graphlearn.cli import main


@pytest.mark.parametrize("command", main.commands)
def test_help_shows_an_example(command, capsys):
    main([command, "--help"], standalone_mode=False)
    assert f"  graphlearn {command}" in capsys.readouterr().out


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "graphlearn", "fit", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "click" in imported
    assert not imported & {"numpy", "polars", "sklearn", "rich", "networkx"}


def test_arguments_are_not_expanded_on_windows(monkeypatch):
    given = {}
    monkeypatch.setattr(click.Group, "main", lambda self, **settings: given.update(settings))
    main()
    assert given == {"windows_expand_args": False}


def test_every_command_that_reads_a_table_can_skip_rows(cli, saved):
    for name, command in main.commands.items():
        assert name == "demo" or "skip_rows" in [option.name for option in command.params]
    Path("a.csv").write_text("id,age\nWho?,How old?\nQ1,Q2\na,70\nb,25\n")
    predict = ["predict", saved / "state.model", "a.csv", "--skip-rows"]
    assert cli(*predict, "2,3").table["prediction"].to_list() == ["ill", "well"]
    assert "as in 2,3" in cli(*predict, "two", status=2).stderr


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "parquet", "jsonl"])
def test_headers_are_never_patterns(cli, patients, suffix):
    names = ["^i.*$", "^a$", "*", "weight", "^w$", "^s$"]
    gappy = patients.with_columns(
        pl.when(pl.int_range(150) % 9 != at).then(name) for at, name in enumerate(patients.columns)
    )
    gappy = gappy.with_columns(patients["id"])
    gappy.columns = names
    gappy.write_csv("a.csv")
    out = ["-o", f"out.{suffix}"]
    cli("fill", "a.csv", "--log", f"log.{suffix}", "-o", given := f"b.{suffix}")
    assert cli("inspect", given).table["column"].to_list() == names
    cli("fit", "a.csv", "-o", "network")
    cli("fit", "a.csv", "--target", "^s$", "-o", "additive")
    assert cli("fill", given, "--model", "network").table.columns == names
    cli("fill", given, "--model", "network", *out)
    assert cli("predict", "additive", given, "--explain").table.columns[0] == "^i.*$"
    cli("predict", "network", given, "--target", "^a$", "--explain", *out)
    cli("rank", "network", given, "--target", "^w$", "--candidates", given, "-k", 1, *out)
    cli("audit", given, "--model", "network", *out)
    if suffix != "jsonl":
        cli("fill", "a.csv" if suffix == "csv" else given, "--same-format", *out)
    if suffix == "csv":
        cli("evaluate", given, "--target", "^s$", "--groups", "^a$")


@pytest.mark.parametrize("cell", ["seen", "2024-01-31", "TRUE"])
def test_a_column_that_was_empty_in_training_is_ignored(cli, patients, cell):
    patients.with_columns(spare=None).write_csv("a.csv")
    cli("fit", "a.csv", "-o", "network")
    cli("fit", "a.csv", "--target", "state", "-o", "additive")
    patients.with_columns(spare=pl.lit(cell)).write_csv("b.csv")
    for command in (
        ["predict", "additive"],
        ["predict", "--target", "state", "network"],
        ["audit", "--model", "network"],
    ):
        assert cli(*command, "b.csv").stdout == cli(*command, "a.csv").stdout
    assert cli("fill", "b.csv", "--model", "network").stdout == Path("b.csv").read_text()
