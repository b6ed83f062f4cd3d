"""What the benchmarks share: data, clocks, memory and printed tables."""

import json
import textwrap
import time
import tracemalloc
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

RESULTS = Path(__file__).parent / "results"

# Each table's target column; those of the second group are numbers.
CLASSIFICATION = {
    "hepatitis": "class",
    "breast_cancer_wisconsin": "class",
    "credit_approval": "class",
    "horse_colic": "surgical_lesion",
    "mammographic_masses": "severity",
    "house_votes_84": "class",
    "soybean_large": "class",
    "pima_diabetes": "class",
    "titanic": "Survived",
    "adult": "income",
}
REGRESSION = {"auto_mpg": "mpg", "ames_housing": "price"}


def load(data: Path, name: str) -> pd.DataFrame:
    """A data set by name. Only an empty cell is missing."""
    path = data / f"{name}.csv"
    path = path if path.exists() else data / f"{name}.csv.gz"
    return pd.read_csv(path, keep_default_na=False, na_values=[""])


def timed(call: Callable[[], Any], repeats: int = 1) -> tuple[Any, float]:
    """A call's result, and its shortest wall time in seconds."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = call()
        times.append(time.perf_counter() - start)
    return result, min(times)


def peak_memory(call: Callable[[], Any]) -> float:
    """The most megabytes that Python and NumPy hold during a call, beyond what they held."""
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1] / 1e6
    finally:
        tracemalloc.stop()


def cached(key: str, compute: Callable[[], Any]) -> Any:
    """A slow peer's result, kept as JSON in ``benchmarks/results``; delete that to run it anew."""
    path = RESULTS / f"{key}.json"
    if not path.exists():
        RESULTS.mkdir(exist_ok=True)
        path.write_text(json.dumps(compute()))
    return json.loads(path.read_text())


def show(title: str, method: str, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Print a Markdown table under its title and method."""

    def cell(value: Any) -> str:
        if not isinstance(value, float | np.floating):
            return str(value)
        return (
            f"{value:,.0f}"
            if abs(value) >= 100
            else f"{value:.3g}"
            if (abs(value) >= 1 or 0 < abs(value) < 0.001)
            else f"{value:.3f}"
        )

    print(f"\n## {title}\n\n{textwrap.fill(' '.join(method.split()), 100)}\n")
    for line in [header, ["---"] * len(header)]:
        print("| " + " | ".join(line) + " |", flush=True)
    for row in rows:
        print("| " + " | ".join(map(cell, row)) + " |", flush=True)
