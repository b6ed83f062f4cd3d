"""Building sequences: words and their sounds, and gaps in haplotypes."""

import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import networkx as nx
import numpy as np
from sklearn.svm import LinearSVC

import graphlearn as gl
from benchmarks._common import load, show

_NETWORKS = (gl.GaussianNetwork, gl.MarginNetwork, gl.PerceptronNetwork)
_TRAIN, _TEST = 3000, 3000
_SPLITS = (0, 1)


def _calibration(confidence: np.ndarray, right: np.ndarray) -> float:
    """The largest distance between confidence and hit rate, in five bins of equal size."""
    bins = np.array_split(np.argsort(confidence), 5)
    return float(max(abs(confidence[rows].mean() - right[rows].mean()) for rows in bins))


def _svm_for_each_place(inputs: list[Any], outputs: list[Any], tests: list[Any]) -> list[Any]:
    kernel = gl.kernels.Positional().fit(inputs)
    X, X_test = (kernel.transform(cells) for cells in (inputs, tests))
    for matrix in (X, X_test):
        matrix.indices, matrix.indptr = matrix.indices.astype("i4"), matrix.indptr.astype("i4")
    places = []
    for place in range(max(map(len, outputs))):
        tokens = [each[place] if place < len(each) else "" for each in outputs]
        places.append(LinearSVC().fit(X, tokens).predict(X_test).tolist())
    return [[*row, ""][: [*row, ""].index("")] for row in zip(*places, strict=True)]


def words(data: Path) -> None:
    graph = nx.Graph([("word", "phones")])
    graph.add_node("word", kind="sequence")
    graph.add_node("phones", kind="sequence", separator=" ")
    everything = load(data, "cmudict_5_letters")

    def rows() -> Iterator[list[Any]]:
        for split in _SPLITS:
            table = everything.sample(frac=1, random_state=split)
            train, test = table[:_TRAIN], table[_TRAIN : _TRAIN + _TEST]
            tokens = {"word": table["word"].map(list), "phones": table["phones"].str.split()}
            for target, other in (("word", "phones"), ("phones", "word")):
                truth = test[target].to_numpy()
                for network in _NETWORKS if split == _SPLITS[0] else _NETWORKS[:1]:
                    start = time.process_time()
                    model = network(graph).fit(train)
                    right = model.predict(test, target) == truth
                    seconds = time.process_time() - start
                    best = model.rank(test, target).objects
                    error = _calibration(model.confidence(test, target), right)
                    found = (best == truth[:, None]).any(axis=1).mean()
                    yield [target, split, network.__name__, right.mean(), found, error, seconds]
                start = time.process_time()
                given, wanted = tokens[other].tolist(), tokens[target].tolist()
                tests = slice(_TRAIN, _TRAIN + _TEST)
                built = _svm_for_each_place(given[:_TRAIN], wanted[:_TRAIN], given[tests])
                right = np.array([a == b for a, b in zip(built, wanted[tests], strict=True)])
                seconds = time.process_time() - start
                yield [target, split, "LinearSVC for each place", right.mean(), "", "", seconds]

    show(
        "Words from their sounds, and sounds from their words",
        f"""Five-letter words of the CMU dictionary: {_TRAIN:,} to learn from and {_TEST:,} others
        to test. Both classes are sequences with the default kernel, whose grams the SVMs get too.
        The calibration error is the largest in five bins of equal size.""",
        ["Target", "Split", "Model", "Exactly right", "In the best 10", "Calibration", "CPU s"],
        rows(),
    )


def _haplotypes(
    n: int, length: int, founders: int, switch: float, rng: np.random.Generator
) -> np.ndarray:
    """Mosaics of some founders, with two letters at each place and one mutation in a hundred."""
    alleles = rng.random((founders, length)) < rng.uniform(0.1, 0.5, length)
    pieces = np.cumsum(rng.random((n, length)) < switch, axis=1)
    copied = np.take_along_axis(rng.integers(founders, size=(n, length + 1)), pieces, axis=1)
    minor = alleles[copied, np.arange(length)] ^ (rng.random((n, length)) < 0.01)
    letters = rng.permuted(np.tile(list("ACGT"), (length, 1)), axis=1)
    return np.where(minor, letters[:, 0], letters[:, 1])


def _conditioned(train: np.ndarray, test: np.ndarray, hidden: np.ndarray) -> np.ndarray:
    """Gaps filled by a Gaussian on the indicators of the letters, with a ridge."""
    letters = np.array(list("ACGT"))
    Z = (train[:, :, None] == letters).reshape(len(train), -1).astype(float)
    mean, covariance = Z.mean(axis=0), np.cov(Z.T) + 0.05 * np.eye(Z.shape[1])
    filled = test.copy()
    for row, gaps in zip(filled, hidden, strict=True):
        z, known = (row[:, None] == letters).ravel() - mean, np.repeat(~gaps, 4)
        solved = np.linalg.solve(covariance[np.ix_(known, known)], z[known])
        row[:] = letters[(mean + covariance[:, known] @ solved).reshape(-1, 4).argmax(axis=1)]
    return filled


def haplotypes(_: Path) -> None:
    graph = nx.Graph()
    graph.add_node("dna", kind="sequence", gap="N")
    graph.add_edge("dna", "batch")

    def rows() -> Iterator[list[Any]]:
        for length, founders, switch in ((30, 8, 0.03), (100, 8, 0.02), (100, 40, 0.05)):
            rng = np.random.default_rng(0)
            letters = _haplotypes(2000, length, founders, switch, rng)
            gaps, batch = rng.random(letters.shape) < 0.3, rng.choice(["a", "b"], len(letters))
            train, test, hidden = letters[:1000], letters[1000:], gaps[1000:]
            holed = list(map("".join, np.where(gaps, "N", letters)))
            asked = {"dna": holed[1000:], "batch": batch[1000:]}
            errors = []
            for taught in (list(map("".join, train)), holed[:1000]):
                model = gl.GaussianNetwork(graph).fit({"dna": taught, "batch": batch[:1000]})
                built = np.array(list(map(list, model.predict(asked, "dna", partial=True))))
                errors.append((built != test)[hidden].mean())
            nearest = [
                (train[:, ~h] == row[~h]).sum(axis=1).argmax()
                for row, h in zip(test, hidden, strict=True)
            ]
            peers = (train[nearest], _conditioned(train, test, hidden))
            yield [length, founders, *errors, *((p != test)[hidden].mean() for p in peers)]

    show(
        "Gaps in aligned DNA",
        """Generated haplotypes beside a column that tells nothing: 1,000 to learn from, and 1,000
        with 30% of their letters hidden. The figures are the shares of hidden letters that are
        filled wrongly. The peers learn from whole sequences.""",
        ["Length", "Founders", "Network", "Trained with 30% gaps", "Nearest sequence", "Gaussian"],
        rows(),
    )


def run(data: Path) -> None:
    for part in (words, haplotypes):
        part(data)
