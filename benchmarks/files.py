"""Reading a clean CSV beside polars alone, and the time that ``graphlearn --help`` takes.

Run ``python benchmarks/files.py``. The tables are generated, so no data folder is needed.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl

import graphlearn as gl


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


def best(clock, repeats, *calls):
    times = np.empty((repeats, len(calls)))
    for repeat, which in np.ndindex(times.shape):
        start = clock()
        calls[which]()
        times[repeat, which] = clock() - start
    return times.min(axis=0)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?", help="not used")
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--cpu", action="store_true", help="count CPU time, not the wall clock")
    arguments = parser.parse_args()
    clock = time.process_time if arguments.cpu else time.perf_counter

    print(f"A clean CSV of {arguments.rows:,} rows; best of 5; {pl.thread_pool_size()} thread(s).")
    print("\n| Columns | polars.read_csv (s) | read_table (s) | Ratio |\n|---|---:|---:|---:|")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table.csv")
        for name, frame in tables(arguments.rows):
            frame.write_csv(path)
            peer, ours = best(clock, 5, lambda: pl.read_csv(path), lambda: gl.read_table(path))
            print(f"| {name} | {peer:.2f} | {ours:.2f} | {ours / peer:.1f} |")

    command = [sys.executable, "-m", "graphlearn", "--help"]
    (seconds,) = best(time.perf_counter, 5, lambda: subprocess.check_output(command))
    print(f"\ngraphlearn --help, best of 5: {seconds:.2f} s")


if __name__ == "__main__":
    main()
