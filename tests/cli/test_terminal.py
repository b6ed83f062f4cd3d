import ctypes
import signal
import sys
import time
from pathlib import Path

import click
import polars as pl
import pytest

from graphlearn import records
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


def in_a_compiled_loop(number):
    """numba reports an exception that arose as it returned its arrays in this way."""
    try:
        signal.raise_signal(number)
    except BaseException as error:
        raise SystemError("returned a result with an exception set") from error


def in_a_callback(number):
    """The compiler calls back through ctypes, which prints an exception and goes on."""
    ctypes.CFUNCTYPE(None)(lambda: signal.raise_signal(number))()
    for _ in range(1000):
        time.sleep(0.01)
    print("went on", file=sys.stderr)


@pytest.mark.parametrize("work", [in_a_compiled_loop, in_a_callback])
def test_a_signal_stops_a_command_wherever_it_arrives(work, capsys):
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(click.exceptions.Exit) as stopped, session():
        work(signal.SIGINT)
    signal.signal(signal.SIGINT, before)
    with pytest.raises(SystemExit) as ended, session():
        work(signal.SIGTERM)
    assert (stopped.value.exit_code, ended.value.code) == (130, 143)
    assert capsys.readouterr().err == "Stopped.\n"


def test_a_lost_worker_ends_a_command_with_one_message(cli, saved, monkeypatch):
    distributed = pytest.importorskip("distributed")
    settings = {"n_workers": 1, "dashboard_address": "127.0.0.1:0", "host": "127.0.0.1"}
    with distributed.LocalCluster(processes=False, protocol="tcp", **settings) as cluster:

        def send_and_lose(chunks, send=records.on_cluster):
            sent = send(chunks)
            cluster.sync(cluster.workers[0].close)
            return sent

        monkeypatch.setattr(records, "on_cluster", send_and_lose)
        fit = ["fit", saved / "patients.csv", "-o", "m", "--scheduler", cluster.scheduler_address]
        assert "lost a worker" in cli(*fit, status=2).stderr.splitlines()[-1]
    assert not Path("m").exists()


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
