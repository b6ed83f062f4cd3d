import functools

import networkx as nx
import numpy as np
import pytest

from graphlearn import kernels
from graphlearn.features import fit_encoder
from graphlearn.records import as_table
from graphlearn.relations import parse_graph, resolve_class

NUMBERS = np.linspace(1.0, 3.0, 12)
FAULTS = {
    "asymmetric": lambda A, B: np.add.outer(A, 2 * B),
    "indefinite": lambda A, B: np.abs(np.subtract.outer(A, B)),
    "not finite": lambda A, B: np.full((len(A), len(B)), np.nan),
    "depends on the batch": lambda A, B: np.outer(A - A.mean(), B - B.mean()),
    "returned shape": lambda A, B: np.ones(len(A)),
}


def encoded(kernel, cells):
    """The features and the mask that an estimator gets for a class with this kernel."""
    graph = nx.Graph([("thing", "other")])
    table = as_table({"thing": cells})
    source = resolve_class(parse_graph(graph, {"thing": kernel}).nodes[0], table)
    column = source.read(table)
    return fit_encoder(source, column, max_rank=None, seed=0, centre=False).encode(column)


@pytest.fixture(
    params=sorted(
        set(kernels.__all__) - {"Custom", "Embedding", "Kernel", "Pretrained", "check_kernel"}
    )
)
def case(request, strings, graphs):
    name = request.param
    if name == "Molecule":
        pytest.importorskip("rdkit")
    objects = {
        "Bag": [[{"word": text, "size": len(text)}] * len(text) for text in strings],
        "Jaccard": list(map(set, strings)),
        "Molecule": ["CCO", "CCN", "c1ccccc1"],
        **dict.fromkeys(["Linear", "Numeric", "Polynomial", "RBF"], NUMBERS),
        **dict.fromkeys(["ShortestPath", "WeisfeilerLehman"], graphs),
    }
    return getattr(kernels, name)(), objects.get(name, strings)


def test_every_built_in_kernel_passes_and_is_left_unfitted(case):
    kernel, objects = case
    before = set(vars(kernel))
    kernels.check_kernel(kernel, objects)
    assert set(vars(kernel)) == before


def test_every_built_in_kernel_becomes_exact_features(case):
    kernel, objects = case
    if isinstance(kernel, kernels.Categorical | kernels.Ordinal):
        objects = [level for level in objects if level != ""]  # An empty label is a gap.
    rows, _ = encoded(kernel, objects)
    np.testing.assert_allclose(rows @ rows.T, kernel.fit(objects)(objects), atol=1e-8)


@pytest.mark.parametrize("fault", FAULTS)
def test_the_fault_is_named(fault):
    with pytest.raises(ValueError, match=fault):
        kernels.check_kernel(kernels.Custom(FAULTS[fault]), NUMBERS)
    with pytest.raises(ValueError, match=f"class 'thing': .*{fault}"):
        encoded(kernels.Custom(FAULTS[fault]), NUMBERS)


def test_edit_similarity_is_not_a_kernel():
    @functools.cache
    def edits(a, b):
        if not a or not b:
            return len(a + b)
        return min(edits(a[1:], b) + 1, edits(a, b[1:]) + 1, edits(a[1:], b[1:]) + (a[0] != b[0]))

    def similarity(A, B):
        return [[1 - edits(a, b) / max(len(a), len(b)) for b in B] for a in A]

    with pytest.raises(ValueError, match="indefinite"):
        kernels.check_kernel(kernels.Custom(similarity), [f"{i:b}"[1:] for i in range(2, 32)])


@pytest.mark.parametrize(
    ("kernel", "cells"),
    [
        (kernels.Jaccard(), [{"red"}, None, "red|xl"]),
        (kernels.RBF(), [[1.0, 2.0], None, [1.0]]),
        (kernels.Spectrum(), ["abc", None, {"abc"}]),
        (kernels.WeisfeilerLehman(), [nx.Graph(), None, "abc"]),
    ],
)
def test_an_unsuitable_object_is_refused_with_its_row(kernel, cells):
    with pytest.raises(ValueError, match=r"column 'thing' .* row 2 has"):
        encoded(kernel, cells)


def test_an_unreadable_smiles_is_refused_with_its_row_or_is_missing():
    pytest.importorskip("rdkit")
    cells = ["CCO", None, "NO DATA", "CCN"]
    with pytest.raises(ValueError, match="row 2 has 'NO DATA'"):
        encoded(kernels.Molecule(), cells)
    _, observed = encoded(kernels.Molecule(unreadable="missing"), cells)
    assert observed.tolist() == [True, False, False, True]
