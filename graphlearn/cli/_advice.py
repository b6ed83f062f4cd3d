"""The library's advice, put into flags and graph files, since a command cannot take Python."""

import ast
import re
import shlex
from collections.abc import Callable

# Text as `repr` writes it.
_QUOTED = r"""(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")"""
_TO_HIDE = r"Correct such cells,? or (?:make them|treat them as) missing(?! with)"


def _hiding(found: re.Match[str]) -> str:
    cell = ast.literal_eval(found[3]) if found[3] else found[4]
    flag = shlex.quote(f"{ast.literal_eval(found[2])}={'CELL' if '...' in cell else cell}")
    return f"{found[1]}Correct such cells, or treat them as missing with --missing {flag}"


def _dividing(found: re.Match[str]) -> str:
    flag = shlex.quote(f"{ast.literal_eval(found[2])}={found[3]}")
    return (
        f"{found[1]}Say what divides its members, as in --sets {flag}, or "
        f'with "separator": "{found[3]}" in a graph file'
    )


# Each is a pattern and its replacement, and they apply in this order.
_REWORDINGS: list[tuple[str, str | Callable[[re.Match[str]], str]]] = [
    (r"declare (them as labels|that) \(kind='label' in Python\)", "name the column with --labels"),
    (r"convert them or declare them as numbers \(.*?\)", "name the column with --numbers"),
    (r" \([a-z_]+=.*? in Python\)", ""),
    (r"declare kind='(\w+)'", r'give it "kind": "\1" in a graph file'),
    (r"pass groups=False", "add --no-groups"),
    (r"pass their ids as groups", "name their ids with --groups"),
    (r"\bloss='(\w+)'", r"--loss \1"),
    (r"(?<![-\w])monotone (needs|is for)", r"--monotone \1"),
    (r"out of monotone", "out of --monotone"),
    (r"Give max_rank a smaller number, or use", "Use"),
    (r"Raise max_iter or nugget|Use nugget='auto'", "Try --method gaussian"),
    (
        r"Lower C, or raise tol|Scale the features, or if they are scaled, lower C",
        "Try --method lssvc",
    ),
    (r"For a Dask frame or a stream use", "For a file of this size use"),
    (r"\b([Uu]se|or) AdditiveClassifier", r"\1 --method additive"),
    (r"\b([Uu]se|or) AdditiveLSSVC", r"\1 --method lssvc"),
    (r"\b([Uu]se|or) GaussianNetwork", r"\1 --method gaussian"),
    (r"\b([Uu]se|or) PerceptronNetwork", r"\1 --method perceptron"),
    (rf"(column ({_QUOTED}) .*? has (?:({_QUOTED})|(\S+?))(?: \(.*?\))?\. ){_TO_HIDE}", _hiding),
    (r"Convert such objects with networkx,", "Write each as node-link JSON,"),
    (r"Convert such objects with str,", "Name the column with --labels,"),
    (r"Pass SMILES strings or RDKit molecules", "Its cells must be SMILES"),
    (
        r"Put the members in a set or a list",
        'Write the members as a JSON array, such as ["a", "b"]',
    ),
    (r"pass the set of places: set\(np\.flatnonzero\(flags\)\)", "declare the kernel Linear"),
    (r"Declare one, such as kernels\.Embedding.*", "Leave the column out with --ignore."),
    (r"(?<=[Dd]eclare )kernels\.(\w+)\(\)", r"the kernel \1"),
    (r"\bkernels\.(\w+)\(\)", r"\1"),
    (
        rf"(column ({_QUOTED}) must hold a set .*)Tell the kernel Jaccard .*?separator='(.)'",
        _dividing,
    ),
    (r"as in separator='(.)'", r'with "separator": "\1" in the graph file'),
    (r"\bkernels\.Molecule needs", "the kernel Molecule needs"),
]


def for_commands(message: str) -> str:
    for pattern, replacement in _REWORDINGS:
        message = re.sub(pattern, replacement, message)
    return message
