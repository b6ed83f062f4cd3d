"""Networks at scale: the perceptron beside SGD, sorted streams, Parquet, growth and Dask."""

import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from sklearn.feature_extraction.text import HashingVectorizer
from sklearn.linear_model import SGDClassifier
from sklearn.metrics import roc_auc_score

import graphlearn as gl
from benchmarks._common import load, peak_memory, show, timed
from benchmarks._views import star_records


def _star(records: pd.DataFrame) -> nx.Graph:
    return nx.star_graph(records.columns)


def _in_batches(records: pd.DataFrame) -> gl.PerceptronNetwork:
    network = gl.PerceptronNetwork(_star(records))
    for start in range(0, len(records), 20_000):
        network.partial_fit(records[start : start + 20_000])
    return network


def million(data: Path) -> None:
    train, test = star_records(10**6, 20, missing=0.5), star_records(10**5, 20, missing=0.5, seed=1)
    by_label = train.sort_values("label", kind="stable")

    def sgd() -> SGDClassifier:
        zeroed = np.nan_to_num(train.drop(columns="label").to_numpy())
        return SGDClassifier(max_iter=1, tol=None, random_state=0).fit(zeroed, train["label"])

    fits = {
        "PerceptronNetwork.fit": (lambda: gl.PerceptronNetwork(_star(train)).fit(train), 5),
        "fit, sorted by label": (lambda: gl.PerceptronNetwork(_star(train)).fit(by_label), 1),
        "partial_fit": (lambda: _in_batches(train), 1),
        "partial_fit, sorted by label": (lambda: _in_batches(by_label), 1),
        "MarginNetwork": (lambda: gl.MarginNetwork(_star(train)).fit(train), 1),
    }
    rows = []
    for name, (fit, repeats) in fits.items():
        network, seconds = timed(fit, repeats)
        rows.append([name, seconds, f"{network.score(test, 'label'):.4f}"])
    peer, seconds = timed(sgd, 5)
    accuracy = peer.score(np.nan_to_num(test.drop(columns="label").to_numpy()), test["label"])
    show(
        "A million records",
        """A generated star of a binary label and 20 numbers, half of them missing, from a pandas
        frame. partial_fit takes batches of 20,000.""",
        ["method", "seconds", "accuracy"],
        [*rows, ["one epoch of zero-imputed SGDClassifier", seconds, f"{accuracy:.4f}"]],
    )


def texts(data: Path) -> None:
    table = load(data, "ag_news")
    table = table.assign(text=table["title"] + " " + table["description"])[["topic", "text"]]
    hashed, topics = HashingVectorizer().transform, table["topic"].unique()

    def ours(batches: list[pd.DataFrame]) -> gl.PerceptronNetwork:
        network = gl.PerceptronNetwork()
        for batch in batches:
            network.partial_fit(batch)
        return network

    def sgd(batches: list[pd.DataFrame]) -> SGDClassifier:
        peer = SGDClassifier(random_state=0)
        for batch in batches:
            peer.partial_fit(hashed(batch["text"]), batch["topic"], classes=topics)
        return peer

    def compare(size: int, seed: int, *, in_order: bool) -> list[float]:
        shuffled = table.sample(frac=1, random_state=seed)
        train, test = shuffled[:6000], shuffled[6000:]
        train = train.sort_values("topic", kind="stable") if in_order else train
        batches = [train[start : start + size] for start in range(0, len(train), size)]
        network, seconds = timed(lambda: ours(batches), 2)
        accuracy, answering = timed(lambda: network.score(test, "topic"))
        peer, of_peer = timed(lambda: sgd(batches), 2)
        found = [peer.score(hashed(test["text"]), test["topic"]), seconds, of_peer, answering]
        return [accuracy, *found]

    streams = {
        "500": (500, False),
        "2,000": (2000, False),
        "6,000": (6000, False),
        "500, sorted by topic": (500, True),
    }
    show(
        "Topics from a stream of texts",
        """ag_news: one pass of partial_fit over 6,000 texts, tested on 1,600; three seeds. The peer
        is SGDClassifier on HashingVectorizer's features. The first answer also calibrates.""",
        ["batches of", "accuracy", "SGD's", "seconds", "SGD's", "first answer, s"],
        (
            [name, *np.mean([compare(size, seed, in_order=order) for seed in range(3)], axis=0)]
            for name, (size, order) in streams.items()
        ),
    )


def epochs(data: Path) -> None:
    records = star_records(2000, 10, missing=0.3)

    def scores(network: gl.MarginNetwork | gl.PerceptronNetwork) -> np.ndarray:
        return np.nan_to_num(list(network.fit(records).edge_scores(records).values()))

    exact, counts = scores(gl.MarginNetwork(_star(records))), [1, 4, 16, 64, 256]
    apart = [scores(gl.PerceptronNetwork(_star(records), epochs=n)) - exact for n in counts]
    show(
        "Towards the exact solution",
        "The distance of edge_scores from MarginNetwork's, relative to their norm; 2,000 records.",
        ["epochs", *map(str, counts)],
        [["distance", *(np.linalg.norm(each) / np.linalg.norm(exact) for each in apart)]],
    )


_READER = """
import sys, time
import networkx as nx, pyarrow.parquet as pq
import graphlearn as gl
file, start = pq.ParquetFile(sys.argv[1]), time.perf_counter()
network = gl.PerceptronNetwork(nx.star_graph(file.schema_arrow.names))
for group in range(file.num_row_groups):
    network.partial_fit(file.read_row_group(group))
    if group + 1 in (5, 20, 100):
        print(int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]) / 1024)
print(time.perf_counter() - start)
"""


def parquet(data: Path) -> None:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "stream.parquet"
        batches = (pa.table(star_records(10**5, 20, missing=0.5, seed=s)) for s in range(100))
        with pq.ParquetWriter(path, pa.table(star_records(1, 20, missing=0)).schema) as writer:
            for batch in batches:
                writer.write_table(batch)
        printed = subprocess.check_output([sys.executable, "-c", _READER, path], text=True)
    show(
        "Ten million records from Parquet",
        "partial_fit on 100 row groups, in a process of its own; its peak resident memory (Linux).",
        ["MB after 5 batches", "after 20", "after 100", "seconds"],
        [list(map(float, printed.split()))],
    )


def growth(data: Path) -> None:
    rows = []
    for network, n in [(gl.GaussianNetwork, 30_000), (gl.PerceptronNetwork, 100_000)]:
        sizes = [star_records(size, 10, missing=0.2) for size in (n, 10 * n)]
        fits = [lambda r=records, make=network: make(_star(r)).fit(r) for records in sizes]
        times, memory = [timed(fit, 2)[1] for fit in fits], [peak_memory(fit) for fit in fits]
        rows.append(
            [network.__name__, f"{n:,}", *times, times[1] / times[0], memory[1] / memory[0]]
        )
    wide = star_records(5000, 100, missing=0.3)
    network, fitting = timed(lambda: gl.GaussianNetwork().fit(wide))
    first, later = (timed(lambda: network.impute(wide))[1] for _ in range(2))
    show(
        "Ten times the records",
        f"""A generated star of 10 numbers, a fifth missing. With 100 numbers and 5,000 records,
        each with its own pattern of gaps, GaussianNetwork fits in {fitting:.1f} s. Its first
        impute, which fits each class, takes {first:.1f} s, a later one {later:.1f} s.""",
        ["network", "records", "seconds", "at ten times", "time ratio", "memory ratio"],
        rows,
    )


def cluster(data: Path) -> None:
    import dask.dataframe as dd
    from distributed import Client, LocalCluster

    train = star_records(200_000, 10, missing=0.3).sort_values("label", ignore_index=True)
    test, rows = star_records(50_000, 10, missing=0.3, seed=1), []
    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": "127.0.0.1:0"}
    # Dask remarks that a frame cut from memory travels in the task graph.
    warnings.filterwarnings("ignore", "Sending large graph")
    with LocalCluster(host="127.0.0.1", **options) as local, Client(local):
        for network in (gl.GaussianNetwork, gl.PerceptronNetwork):
            fits = (network(_star(train)).fit(X) for X in (train, dd.from_pandas(train, 8)))
            scores = (
                roc_auc_score(test["label"], f.predict_proba(test, "label")[:, 1]) for f in fits
            )
            rows.append([network.__name__, *(f"{score:.4f}" for score in scores)])
    show(
        "Dask beside memory",
        "AUC after 200,000 records sorted by label, in 8 partitions on two worker processes.",
        ["network", "in memory", "Dask"],
        rows,
    )


def run(data: Path) -> None:
    for part in (million, texts, epochs, parquet, growth, cluster):
        part(data)
