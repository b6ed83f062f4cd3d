"""A sensor network: fill the outages of weather stations, and find a spike in their series."""

import networkx as nx
import numpy as np
import pandas as pd
from scipy.signal import lfilter

import graphlearn as gl

rng = np.random.default_rng(0)
stations, hours = ["airport", "harbour", "park", "ridge"], 24 * 14


def drift(memory, *shape):
    """Noise of unit variance that takes about ``memory`` hours to forget itself."""
    kept = np.exp(-1 / memory)
    return lfilter([np.sqrt(1 - kept**2)], [1, -kept], rng.normal(size=(*shape, hours)))


# The stations share the weather and the day's rhythm, and each has a climate of its own.
weather = 4 * drift(60) + 3 * np.sin(2 * np.pi * np.arange(hours) / 24)
temperature = 12 + weather + [[1], [0], [2], [-4]] + drift(8, 4) + 0.2 * drift(0.1, 4)
humidity = 90 - 2 * temperature + 5 * drift(30) + 3 * drift(5, 4)
truth = pd.DataFrame(
    {
        "station": np.repeat(stations, hours),
        "time": np.tile(pd.date_range("2025-05-01", periods=hours, freq="h"), 4),
        "temperature": temperature.ravel().round(1),
        "humidity": humidity.ravel().round(1),
    }
)

# A station goes silent for 18 hours at a time, and one reading is 8 degrees too high.
silent = np.convolve(rng.random(len(truth)) < 0.008, np.ones(18), "same") > 0
readings = truth.copy()
readings.loc[silent, ["temperature", "humidity"]] = np.nan
spike = readings["temperature"].dropna().index[500]
readings.loc[spike, "temperature"] += 8

# A group and a time bear on every class, so they need no edges.
graph = nx.Graph([("temperature", "humidity")])
graph.add_node("station", kind="group")
graph.add_node("time", kind="time")
network = gl.GaussianNetwork(graph).fit(readings)

lines = readings.groupby("station")["temperature"].transform(
    lambda series: series.interpolate(limit_direction="both")
)
print(f"Mean error in degrees, over {silent.sum()} silent hours:")
for name, fills in {"network": network.impute(readings)["temperature"], "lines": lines}.items():
    print(f"  {name:8} {(fills - truth['temperature'])[silent].abs().mean():.2f}")

worst = np.nanargmax(network.audit(readings)["temperature"])
print(f"The most doubtful temperature is in row {worst}, and the spike is in row {spike}.")

gl.plot.series(network, readings, "temperature").savefig("sensor_network.png")
print("Saved sensor_network.png.")
