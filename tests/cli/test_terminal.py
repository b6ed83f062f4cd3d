import sys
from pathlib import Path

import polars as pl
import pytest

from graphlearn.cli._terminal import session, show
from graphlearn.core import track, warn


def test_bad_input_gets_status_2_and_one_message_without_python(cli):
    Path("lab.csv").write_text("[bold]dose,b\n1.5,1\n<0.3,2\n2.5,3\n")
    result = cli("fit", "lab.csv", "-o", "m", status=2)
    assert result.stderr.count("\n") == 1
    assert "--missing '[bold]dose=<0.3'." in result.stderr
    assert "Python" not in result.stderr
    assert not Path("m").exists()


def test_ctrl_c_leaves_no_output(cli, saved, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("graphlearn.cli.commands._predict._predictions", interrupt)
    result = cli(
        "predict", saved / "state.model", saved / "patients.csv", "-o", "a.csv", status=130
    )
    assert result.stderr == "Stopped.\n"
    assert not list(Path().iterdir())


@pytest.mark.parametrize("stream", ["stdout", "stderr"])
def test_markup_and_escapes_stay_text_on_a_terminal(stream, capsys, monkeypatch):
    monkeypatch.setattr(getattr(sys, stream), "isatty", lambda: True)
    monkeypatch.setenv("TERM", "xterm")
    text = "[bold]:cat:[/x]\x1b[31m"
    with session():
        if stream == "stdout":
            show(pl.DataFrame({text: [text]}), None)
        else:
            for _ in track(range(2), text):
                warn(text)
    captured = capsys.readouterr()
    assert (captured.out + captured.err).count(r"[bold]:cat:[/x]\x1b[31m") >= 2
