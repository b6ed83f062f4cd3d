"""One regression tree for a Newton step, grown leaf by leaf from histograms of binned features.

With G and H the sums of a leaf's residuals and curvatures, its value is G / (H + λ), which lowers
the loss by about ½ G² / (H + λ). The leaf whose best split gains most is split next. On a few
thousand rows these loops are several times as quick as scikit-learn's, which visits each node in
Python.
"""

import numpy as np

from graphlearn.core import Array
from graphlearn.core.compiling import compiled

# The bin of a gap. The others are below it.
GAP = 255


def binned(features: Array) -> tuple[Array, Array]:
    """``(d, rows)`` bins, and the ``(d, GAP)`` upper edge of each, which for the last is ∞."""
    bins, edges = np.empty(features.T.shape, np.uint8), np.full((features.shape[1], GAP), np.inf)
    for column, cells in enumerate(np.ascontiguousarray(features.T)):
        known = np.sort(cells[~np.isnan(cells)])
        if len(values := known[np.diff(known, prepend=np.nan) != 0]) > GAP:
            values = np.unique(known[np.linspace(0, len(known) - 1, GAP).astype(int)])
        edges[column, : max(len(values) - 1, 0)] = (values[:-1] + values[1:]) / 2
        bins[column] = np.searchsorted(edges[column], cells)
    return bins, edges


@compiled
def _best_split(
    bins: Array, rows: Array, sums: Array, columns: Array, penalty: float, least: int
) -> tuple[float, int, int, bool]:
    """The gain, the column, the last bin that goes left, and whether gaps go left too.

    ``sums`` are the ``(rows, 2)`` residuals and curvatures. Each side keeps ``least`` rows.
    """
    count, total_g, total_h = len(rows), sums[:, 0].sum(), sums[:, 1].sum()
    whole, best = total_g * total_g / (total_h + penalty), (0.0, 0, 0, False)
    histogram = np.zeros((GAP + 1, 3))
    for column in columns if count >= 2 * least else columns[:0]:
        # Only the bins from `low` up to `high` are read and cleared. A gap wraps round to 0.
        cells, low, high = bins[column], np.uint8(GAP), np.uint8(0)
        for i in range(count):
            place = cells[np.uint64(rows[i])]
            low, high = min(low, place), max(high, np.uint8(place + 1))
            histogram[place, 0] += sums[i, 0]
            histogram[place, 1] += sums[i, 1]
            histogram[place, 2] += 1.0
        has_gaps = histogram[GAP, 2] > 0
        for gaps_left in range(1 + has_gaps):
            g, h, n = histogram[GAP, 0], histogram[GAP, 1], histogram[GAP, 2]
            g, h, n = g * gaps_left, h * gaps_left, n * gaps_left
            for place in range(low, high):
                if histogram[place, 2] == 0:
                    continue
                g, h, n = g + histogram[place, 0], h + histogram[place, 1], n + histogram[place, 2]
                if count - n < least:
                    break
                right = (total_g - g) ** 2 / (total_h - h + penalty)
                gain = g * g / (h + penalty) + right - whole
                if n >= least and gain > best[0]:
                    # A gap that training never showed here goes with most rows.
                    best = (gain, column, place, gaps_left > 0 if has_gaps else 2 * n > count)
        histogram[low:high], histogram[GAP] = 0.0, 0.0
    return best


@compiled
def grow(
    bins: Array, sums: Array, choices: Array, penalty: float, least: int
) -> tuple[Array, Array, Array, Array]:
    """A tree's columns, last bins, links and values, as in `Trees`. ``sums`` is reordered.

    Node k may split on the columns ``choices[k]``, and there are at most so many nodes.
    """
    most, rows = (len(choices) + 1) // 2, np.arange(len(sums))
    columns, places = np.zeros(most - 1, np.int32), np.zeros(most - 1, np.int32)
    links = np.zeros((most - 1, 3), np.int32)
    # Each leaf's run of the rows, and its best split.
    runs, splits = [(0, len(rows))], [_best_split(bins, rows, sums, choices[0], penalty, least)]
    for split in range(most - 1):
        leaf = np.argmax(np.array([found[0] for found in splits]))
        gain, column, place, gaps_left = splits[leaf]
        if gain <= 0:
            break
        start, stop = runs[leaf]
        middle = start
        for i in range(start, stop):
            own = bins[column, rows[i]]
            if gaps_left if own == GAP else own <= place:
                rows[i], rows[middle] = rows[middle], rows[i]
                for k in range(2):
                    sums[i, k], sums[middle, k] = sums[middle, k], sums[i, k]
                middle += 1
        # The left child keeps the leaf's number, and the links to that leaf now lead to the split.
        for parent in range(split):
            for way in range(3):
                if links[parent, way] == ~leaf:
                    links[parent, way] = split
        columns[split], places[split] = column, place
        links[split, 0], links[split, 1] = ~leaf, ~len(runs)
        links[split, 2] = links[split, 0 if gaps_left else 1]
        runs.append(runs[leaf])
        splits.append(splits[leaf])
        for node, child, a, b in ((1, leaf, start, middle), (2, split + 1, middle, stop)):
            runs[child], allowed = (a, b), choices[2 * split + node]
            splits[child] = _best_split(bins, rows[a:b], sums[a:b], allowed, penalty, least)
    values = np.array([sums[a:b, 0].sum() / (sums[a:b, 1].sum() + penalty) for a, b in runs])
    return columns[: len(runs) - 1], places[: len(runs) - 1], links[: len(runs) - 1], values
