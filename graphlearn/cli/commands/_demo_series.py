"""The demo's second part: a series with outages, filled from its own past and its neighbours."""

import networkx as nx
import numpy as np
import polars as pl
from matplotlib.figure import Figure
from rich.console import Console
from rich.table import Table

from graphlearn import plot
from graphlearn.networks import GaussianNetwork

_STATIONS = ["harbour", "park", "ridge"]
_HOURS, _OUTAGE = 240, 20


def _readings() -> tuple[pl.DataFrame, pl.Series]:
    """The stations' temperatures, and the hours in which each was silent."""
    rng, shape = np.random.default_rng(0), (len(_STATIONS), _HOURS)
    hour = np.broadcast_to(np.arange(_HOURS), shape)
    weather = 14 + 3 * np.sin(hour[0] * np.pi / 12) + rng.normal(0, 0.5, _HOURS).cumsum()
    own = rng.normal(0, 2, (len(_STATIONS), 1)) + rng.normal(0, 0.2, shape).cumsum(axis=1)
    temperature = weather + own + rng.normal(0, 0.2, shape)
    station = np.repeat(_STATIONS, _HOURS)
    table = {"station": station, "hour": hour.ravel(), "temperature": temperature.ravel().round(1)}
    silent = (hour + 35 * np.arange(len(_STATIONS))[:, None]) % 110 >= 110 - _OUTAGE
    return pl.DataFrame(table), pl.Series(silent.ravel())


def fill_series(console: Console) -> Figure:
    """Print the errors of the fills, and draw them."""
    truth, silent = _readings()
    readings = truth.with_columns(truth["temperature"].set(silent, None))
    graph = nx.empty_graph(["temperature"])
    graph.add_node("station", kind="group")
    graph.add_node("hour", kind="time")
    console.print(
        f"\nRecords can be related too. {len(_STATIONS)} simulated weather stations each fall "
        f"silent for {_OUTAGE} hours at a time:\n\n"
        "    graph.add_node('station', kind='group')\n"
        "    graph.add_node('hour', kind='time')\n",
        markup=False,
        soft_wrap=True,
    )
    with console.status("Filling the outages"):
        network = GaussianNetwork(graph).fit(readings)
        filled, figure = network.impute(readings), plot.series(network, readings, "temperature")
    lines = readings.with_columns(
        pl.col("temperature").interpolate().forward_fill().over("station")
    )
    errors = Table("silent hours", "mean error in degrees")
    for name, fills in {"GaussianNetwork": filled, "straight lines": lines}.items():
        error = (fills["temperature"] - truth["temperature"]).filter(silent).abs().to_numpy().mean()
        errors.add_row(name, f"{error:.2f}", style="dim" if fills is lines else None)
    console.print(errors)
    return figure
