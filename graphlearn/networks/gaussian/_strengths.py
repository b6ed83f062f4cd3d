"""How strong each relation of a Gaussian network is, on held-out records.

A Gaussian is fitted to each half of the sample. For two blocks given all the others, one half
chooses the canonical directions, and the other measures their correlations.
"""

from collections import defaultdict

import numpy as np

from graphlearn.core import Array, blocks, deal, generator, parallel_map
from graphlearn.networks.encoding import FeatureBatch, Members
from graphlearn.networks.gaussian._hyperedges import ProductBlock, extended
from graphlearn.numerics.dependence import information, transferred_correlations
from graphlearn.numerics.gaussian import BlockGaussian, Structure

# Past this many features, the widest blocks keep only their leading ones. It bounds the time.
_FEATURES = 1200
# Lighter than most networks' own: a ridge makes classes look related across the one between them.
_RIDGE = 0.1
_BATCH_CELLS = 2**20

Pair = tuple[int, int]


def strengths(
    gaussian: BlockGaussian,
    linked: Array,
    products: list[ProductBlock],
    relations: list[Members],
    sample: FeatureBatch,
) -> Array:
    """Each relation's conditional mutual information, in nats.

    For a hyperedge it is the mean, over its members, of that between the member and the others'
    product.
    """
    block_of = {p.members: len(linked) - len(products) + index for index, p in enumerate(products)}

    def links(members: Members) -> list[Pair]:
        pairs = [(members[0], members[1])]
        if len(members) > 2:
            rests = [(m, tuple(other for other in members if other != m)) for m in members]
            pairs = [(m, block_of[rest]) for m, rest in rests if rest in block_of]
        return [pair for pair in pairs if linked[pair]]

    features, observed = extended(sample, products)
    features, bounds = _narrowed(features, gaussian.bounds)
    pairs = list(map(links, relations))
    found = _held_out(Structure(bounds, linked), features, observed, [p for r in pairs for p in r])
    return np.array([sum(found[pair] for pair in own) / max(len(own), 1) for own in pairs])


def _narrowed(features: Array, bounds: Array) -> tuple[Array, Array]:
    """The features and the bounds of their blocks, with the widest blocks cut to one width."""
    widths = np.diff(bounds)
    caps = np.arange(1, widths.max() + 1)
    cap = max(np.sum(np.minimum.outer(caps, widths).sum(axis=1) <= _FEATURES), 2)
    places = np.arange(bounds[-1]) - np.repeat(bounds[:-1], widths)
    return features[:, places < cap], np.append(0, np.minimum(widths, cap).cumsum())


def _held_out(
    structure: Structure, features: Array, observed: Array, pairs: list[Pair]
) -> dict[Pair, float]:
    """Each pair's information. Pairs of the same widths are worked out together."""
    found, widths = dict.fromkeys(pairs, 0.0), np.diff(structure.bounds)
    sides = deal(np.arange(len(features)), 2, generator(0, "strengths"))
    halves = [sides == 0, sides == 1]
    held = [observed[rows].astype(float) for rows in halves]
    together = np.array([half.T @ half for half in held])
    groups = defaultdict(list)
    for a, b in found:
        if together[:, a, b].all():
            groups[widths[a], widths[b]].append((a, b))
    if not groups:
        return found
    steps = structure.affordable_steps(observed)
    precisions = list(
        parallel_map(
            lambda rows: structure.fit(features[rows], observed[rows], _RIDGE, steps).precision,
            halves,
        )
    )
    for (first, second), group in groups.items():
        for part in blocks(len(group), max(_BATCH_CELLS // (first + second) ** 2, 1)):
            a, b = np.transpose(group[part])
            starts = structure.bounds[:, None]
            own = np.hstack([starts[a] + np.arange(first), starts[b] + np.arange(second)])
            one, other = (np.linalg.inv(p[own[:, :, None], own[:, None]]) for p in precisions)
            correlations = transferred_correlations(one, other, first)
            correlations += transferred_correlations(other, one, first)
            nats = information(correlations / 2, together[:, a, b].mean(axis=0))
            found.update(zip(group[part], nats.tolist(), strict=True))
    return found
