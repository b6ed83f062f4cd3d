import subprocess
import sys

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
