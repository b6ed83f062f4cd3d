import datetime as dt

import networkx as nx
import numpy as np
import pandas as pd
import pytest

from graphlearn import kernels
from graphlearn.records import as_column, as_table
from graphlearn.relations import Node, names_rows, resolve_class


def resolve(cells, **declared):
    return resolve_class(Node("x", ("x",), **declared), as_table({"x": cells}))


@pytest.mark.parametrize(
    ("cells", "kernel", "kind"),
    [
        ([True, None, True], kernels.Categorical, "label"),
        (["a", "b", "c"] * 2, kernels.Categorical, "label"),
        (pd.Series([1, 2, 3], dtype="category"), kernels.Categorical, "label"),
        ([1.5, 7.0, None, 7.0], kernels.Categorical, "label"),
        ([f"P{i}" for i in range(30)], kernels.Categorical, "label"),
        ([1, 2, 3], kernels.Numeric, "number"),
        ([dt.date(2024, 1, day) for day in (1, 2, 3)], kernels.Numeric, "number"),
        (["ACGT", "GGTA", "TTAC"], kernels.Spectrum, "object"),
        ([f"a note on day {i}" for i in range(30)], kernels.Text, "object"),
        (np.eye(3), kernels.RBF, "vector"),
        ([[1, 2], None, (3, 4)], kernels.RBF, "vector"),
        ([{1, 2}, set()], kernels.Jaccard, "set"),
        ([[], ["a", "b"], ["c"]], kernels.Jaccard, "set"),
        ([nx.path_graph(2), nx.Graph()], kernels.WeisfeilerLehman, "object"),
    ],
)
def test_kernels_and_kinds_are_inferred(cells, kernel, kind):
    resolved = resolve(cells)
    assert (type(resolved.kernel), resolved.kind) == (kernel, kind)


def test_a_declared_kind_or_kernel_decides_the_other():
    assert isinstance(resolve([1, 2, 3], kind="label").kernel, kernels.Categorical)
    assert isinstance(resolve([0, 1], kind="number").kernel, kernels.Numeric)
    assert resolve([0, 1], kernel=kernels.Linear()).kind == "number"
    assert resolve([[1, 2], [3]], kernel=kernels.Jaccard()).kind == "set"


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ([[1, 2], None, [1, 2, 3]], "vectors of length 2, but row 2"),
        ([*np.arange(17) / 10, "<0.3"], "holds numbers, but row 17 has '<0.3'"),
        ([*map(str, np.arange(17) / 10), "<0.3"], "holds numbers, but row 17 has '<0.3'"),
        ([nx.Graph(), nx.Graph(), "graph"], "holds graphs, but row 2"),
        ([object(), object()], "no default kernel"),
    ],
)
def test_cells_that_do_not_belong_are_named(cells, message):
    with pytest.raises((ValueError, TypeError), match=message):
        resolve(cells)


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (np.arange(100, 150), True),
        ([f"TOX{i}" for i in range(50)], True),
        (np.arange(50) / 7, False),
        ([*range(49), 0], False),
        (["C" * i + "O" for i in range(50)], False),
    ],
)
def test_identifiers_are_told_from_measurements(cells, expected):
    assert names_rows(as_column(cells, "x")) is expected


VECTORS = [[1.0, 2.0], [3.0, 4.0]]


@pytest.mark.parametrize(
    ("cells", "declared", "advice", "followed"),
    [
        (VECTORS, {"kind": "number"}, "Declare no kind or kernel", {}),
        (np.array(VECTORS), {"kind": "label"}, "Declare no kind or kernel", {}),
        (VECTORS, {"kernel": kernels.Numeric()}, "kernels.RBF", {"kernel": kernels.RBF()}),
        (["a", "b"], {"kind": "number"}, "declare no kind or kernel", {}),
        (
            [[1], [2, 3]],
            {"kind": "vector"},
            "Jaccard.., and no kind",
            {"kernel": kernels.Jaccard()},
        ),
        (["a", "b", (1, 2)], {}, "kind='label' in the graph", {"kind": "label"}),
        ([*map(str, range(30)), "x"], {}, "kind='label' in the graph", {"kind": "label"}),
    ],
)
def test_advice_works_when_it_is_followed(cells, declared, advice, followed):
    with pytest.raises(ValueError, match=advice):
        resolve(cells, **declared)
    assert resolve(cells, **followed).seen


def test_lists_are_not_offered_as_labels():
    with pytest.raises(ValueError, match=r"make them missing\.$"):
        resolve(["a", "b", [1, 2]])
