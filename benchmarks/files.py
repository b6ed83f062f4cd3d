"""Reading a clean CSV beside polars alone, and how soon ``graphlearn --help`` answers."""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

import graphlearn as gl
from benchmarks._common import show, timed


def tables(n):
    rng = np.random.default_rng(0)
    floats = {f"x{j}": rng.normal(size=n).round(4) for j in range(12)}
    gaps = {
        name: pl.Series(np.where(rng.random(n) < 0.2, np.nan, x)).fill_nan(None)
        for name, x in floats.items()
    }
    counts = {f"n{j}": rng.integers(0, 1000, n) for j in range(3)}
    labels = {f"c{j}": rng.choice(["red", "green", "blue"], n) for j in range(3)}
    mixed = dict(list(gaps.items())[:6]) | counts | labels
    others = {
        "id": "case-" + pl.int_range(n, eager=True).cast(pl.String),
        "day": np.datetime64("2020-01-01") + rng.integers(0, 2000, n),
        "place": rng.choice(["Bath, UK", "Lyon, FR", "Graz"], n),
    }
    yield "12 numbers", pl.DataFrame(floats)
    yield "12 numbers, 20% missing", pl.DataFrame(gaps)
    yield "9 numbers, 3 labels", pl.DataFrame(mixed)
    yield "those, ids, dates, quotes", pl.DataFrame(others | mixed)


def reading(data):
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table.csv")
        for name, frame in tables(1_000_000):
            frame.write_csv(path)
            _, peer = timed(lambda: pl.read_csv(path), repeats=5)
            _, ours = timed(lambda: gl.read_table(path), repeats=5)
            rows.append((name, peer, ours, ours / peer))
    show(
        "Reading a clean CSV",
        f"1,000,000 generated rows; the best of 5 runs, on {pl.thread_pool_size()} thread(s).",
        ["Columns", "polars.read_csv (s)", "read_table (s)", "Ratio"],
        rows,
    )


def start(data):
    command = [sys.executable, "-m", "graphlearn", "--help"]
    _, seconds = timed(lambda: subprocess.check_output(command), repeats=5)
    rows = [("graphlearn --help", seconds)]
    show("Start of the command line", "The best of 5 runs.", ["Command", "Seconds"], rows)


def run(data):
    reading(data)
    start(data)
