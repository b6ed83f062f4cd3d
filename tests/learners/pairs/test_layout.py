import networkx as nx
import numpy as np
import pytest

from graphlearn.kernels import Jaccard
from graphlearn.learners.pairs import find_members, may_pair
from graphlearn.learners.pairs._identity import identify
from graphlearn.records import as_column, as_table, object_array
from graphlearn.relations import Node, resolve_class

RNG = np.random.default_rng(0)
USER, FILM = RNG.integers(30, size=400), RNG.integers(40, size=400)


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        (USER, FILM, True),
        (USER % 3, FILM, True),
        (USER % 3, FILM % 16, False),
        (USER, np.arange(400), False),
    ],
    ids=["two ids", "a small label and an id", "two small labels", "no repeats"],
)
def test_a_sample_tells_what_may_be_a_pair(first, second, expected):
    table = as_table({"a": first, "b": second})
    sources = [resolve_class(Node(name, (name,), kind="label"), table) for name in "ab"]
    assert may_pair(sources, table, 400) is expected


def test_companions_are_constant_given_their_member_wherever_they_are_observed():
    year = np.where(RNG.random(400) < 0.3, np.nan, FILM // 4)
    almost = np.append(USER[:-1] % 2, 7)
    table = as_table(dict(enumerate([USER, FILM, year, USER % 5, almost, RNG.random(400)])))
    sources = [resolve_class(Node(name, (name,)), table) for name in table.names]
    members = find_members(sources, table, [0, 1], range(2, 6))
    assert [member.companions for member in members] == [[3], [2]]


@pytest.mark.parametrize(
    "make",
    [nx.path_graph, lambda n: set(range(n)), lambda n: ["a"] * n, lambda n: np.full(3, n / 2)],
    ids=["graphs", "sets", "lists", "vectors"],
)
def test_objects_are_the_same_if_their_contents_are(make):
    keys, codes = identify(as_column(object_array([make(2), make(3), None, make(2)]), "c"))
    assert len(keys) == 2
    assert codes[0] == codes[3] != codes[1]
    assert codes[2] == -1


@pytest.mark.parametrize(
    ("cells", "node"),
    [
        ([nx.path_graph([1, 2, 3]), nx.path_graph([3, 2, 1]), nx.path_graph([2, 1, 3])], {}),
        ([["a", "b"], ["b", "a"], ["a", "c"]], {"kind": "set"}),
        (["a|b", "b|a", "a|c"], {"kind": "set", "kernel": Jaccard(separator="|")}),
    ],
)
def test_the_order_of_nodes_or_members_makes_no_new_object(cells, node):
    table = as_table({"a": cells})
    source = resolve_class(Node("a", ("a",), **node), table)
    first, same, other = identify(source.read(table), source)[1]
    assert first == same != other
