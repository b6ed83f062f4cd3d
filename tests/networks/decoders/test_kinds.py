"""A new kind of target is one decoder, which the questions, commands and evaluation all find."""

from dataclasses import dataclass

import networkx as nx
import polars as pl
import pytest
from click.testing import CliRunner

import graphlearn as gl
from graphlearn.cli import main
from graphlearn.core import CACHE_PARTS, Part, named
from graphlearn.io.models._writer import _CACHE_NAMES
from graphlearn.networks import DECODERS
from graphlearn.networks.decoders import CandidateDecoder
from graphlearn.records import object_array
from graphlearn.relations import KINDS


@dataclass
class ShoutDecoder(CandidateDecoder):
    def predict(self, target, table):
        return object_array(text.upper() for text in super().predict(target, table))

    def guess(self, target, table, level):
        return super().guess(target, table, level)._replace(values=self.predict(target, table))


@pytest.fixture
def graph(monkeypatch):
    monkeypatch.setattr("graphlearn.relations._graph.KINDS", (*KINDS, "shout"))
    monkeypatch.setitem(DECODERS, "shout", ShoutDecoder)
    monkeypatch.setitem(
        CACHE_PARTS, "shout-decoder", Part(ShoutDecoder, named("known", "ranker", "posterior"))
    )
    monkeypatch.setitem(_CACHE_NAMES, ShoutDecoder, "shout-decoder")
    graph = nx.Graph([("legs", "call")])
    graph.add_node("call", kind="shout", kernel=gl.kernels.Spectrum(2))
    return graph


ANIMALS = {"legs": [2, 4, 6] * 10, "call": ["quack", "woof", "buzz"] * 10}


def test_every_network_answers_for_it(make, graph):
    network = make(graph).fit(ANIMALS)
    assert network.predict([{"legs": 4}], "call") == ["WOOF"]
    assert network.impute([{"legs": 6}]) == [{"legs": 6, "call": "BUZZ"}]
    assert network.score(ANIMALS, "call") == 1
    assert network.audit([{"legs": 2, "call": "buzz"}])["call"] > 0


def test_it_keeps_the_safeguards_of_a_fill(graph):
    people = {"legs": [2, 4] * 20, "call": [f"user{i}@example.org" for i in range(40)]}
    with pytest.warns(UserWarning, match="left 1 of the gaps"):
        filled = gl.GaussianNetwork(graph).fit(people).impute([{"legs": 2, "call": None}])
    assert filled == [{"legs": 2, "call": None}]


def test_a_command_and_the_evaluation_take_it(graph, tmp_path):
    gl.save(gl.GaussianNetwork(graph).fit(ANIMALS), tmp_path / "m")
    pl.DataFrame({"legs": [2]}).write_csv(tmp_path / "a.csv")
    arguments = ["predict", str(tmp_path / "m"), str(tmp_path / "a.csv"), "--target", "call"]
    assert CliRunner().invoke(main, arguments).stdout.startswith("prediction,confidence\nQUACK,")
    assert gl.evaluate(gl.GaussianNetwork(graph), ANIMALS, "call", folds=2).scores["mrr"][0] > 0.2
