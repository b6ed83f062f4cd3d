"""The structured kernels' speed: the graph kernels beside GraKeL, and the rest alone."""

from functools import partial
from pathlib import Path

import numpy as np

from benchmarks._common import load, show, timed
from benchmarks._mutag import load_mutag
from graphlearn import kernels


def graphs(data: Path) -> None:
    import grakel

    def by_grakel(kernel, objects):
        return kernel.fit_transform(grakel.graph_from_networkx(objects, node_labels_tag="label"))

    compounds, _ = load_mutag(data)
    rows = []
    for ours, theirs in [
        (kernels.WeisfeilerLehman(3), grakel.WeisfeilerLehman(n_iter=3, normalize=True)),
        (kernels.ShortestPath(), grakel.ShortestPath(normalize=True)),
    ]:
        for objects in (compounds, [graph.copy() for graph in compounds * 10]):
            gram, seconds = timed(partial(ours, objects), 3)
            reference, peer = timed(partial(by_grakel, theirs, objects), 3)
            difference = np.abs(gram - reference).max()
            rows.append(
                [type(ours).__name__, len(objects), seconds, peer, peer / seconds, difference]
            )
    show(
        "Graph kernels beside GraKeL",
        """From networkx graphs to the whole normalised Gram matrix: MUTAG, and ten copies of it.
        The best of three runs.""",
        ["Kernel", "Graphs", "Ours (s)", "GraKeL (s)", "Times faster", "Largest difference"],
        rows,
    )


def others(data: Path) -> None:
    peptides = load(data, "antimicrobial_peptides").iloc[:, 0].tolist()
    titles = load(data, "tate_artworks")["title"].dropna().tolist()
    cases = [
        (kernels.Spectrum(k=(2, 4)), "peptides", peptides),
        (kernels.Subsequence(), "peptides", peptides),
        (kernels.Positional(), "splice", load(data, "splice")["sequence"].tolist()),
        (kernels.Text().fit(titles), "tate titles", titles),
        (kernels.Jaccard(" "), "tate titles", titles),
        (kernels.Molecule(unreadable="missing"), "tox21", load(data, "tox21")["smiles"].tolist()),
    ]
    kernels.Subsequence()(peptides[:200])
    show(
        "String, set and molecule kernels",
        "From the objects to the whole Gram matrix, in one run, with loops already compiled.",
        ["Kernel", "Data", "Objects", "Seconds"],
        [
            [repr(k), name, len(objects), timed(partial(k, objects))[1]]
            for k, name, objects in cases
        ],
    )


def run(data: Path) -> None:
    graphs(data)
    others(data)
