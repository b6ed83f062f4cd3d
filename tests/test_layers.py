"""What import-linter cannot say: a layer uses only what those below it export."""

import ast
from collections import defaultdict
from graphlib import TopologicalSorter
from pathlib import Path

import graphlearn

ROOT = Path(graphlearn.__file__).parent
TREES = {
    path.relative_to(ROOT).with_suffix("").parts: ast.parse(path.read_text(encoding="utf-8"))
    for path in ROOT.rglob("*.py")
}


def is_private(name):
    return name.startswith("_") and not name.startswith("__")


def nodes(kind):
    return [
        (at, node) for at, tree in TREES.items() for node in ast.walk(tree) if type(node) is kind
    ]


def imports():
    """Each module, with the path of each name that it imports from the package."""
    return [
        (at, (*node.module.split(".")[1:], alias.name))
        for at, node in nodes(ast.ImportFrom)
        if node.module.split(".")[0] == "graphlearn"
        for alias in node.names
    ]


def test_no_layer_imports_from_another_layers_private_modules():
    assert not [
        (at, path) for at, path in imports() if at[0] != path[0] and any(map(is_private, path))
    ]


def test_no_layer_reads_another_layers_private_attributes():
    owners = defaultdict(set)
    for at, node in nodes(ast.FunctionDef):
        owners[node.name].add(at[0])
    for at, node in nodes(ast.AnnAssign):
        owners[ast.unparse(node.target)].add(at[0])
    for at, node in nodes(ast.Attribute):
        if isinstance(node.ctx, ast.Store):
            owners[node.attr].add(at[0])
    assert not [
        (at, ast.unparse(node))
        for at, node in nodes(ast.Attribute)
        if is_private(node.attr)
        and ast.unparse(node.value) not in ("self", "cls", "super()")
        # Dask's expressions have a _name too.
        and node.attr != "_name"
        and owners[node.attr]
        and at[0] not in owners[node.attr]
    ]


def test_the_modules_have_no_import_cycle():
    needs = defaultdict(set)
    for at, path in imports():
        needs[at] |= {module for module in (path, path[:-1]) if module in TREES}
    assert len(list(TopologicalSorter(needs).static_order())) > len(TREES) / 2
