"""Images through `Embedding`: any function from objects to vectors makes a class.

An encoder of your own goes in the same way. For one from the hub, see ``catalogue.py``.
"""

import networkx as nx
import numpy as np
from scipy.ndimage import gaussian_filter
from sklearn.datasets import load_digits

import graphlearn as gl
from graphlearn import kernels

WORDS = ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"]


def strokes(images):
    """A small stand-in for an encoder: the blurred image and its edges."""
    blurred = gaussian_filter(np.array(images), sigma=(0, 0.7, 0.7))
    maps = [blurred, *np.abs(np.gradient(blurred, axis=(1, 2)))]
    return np.hstack([each.reshape(len(images), -1) for each in maps])


digits = load_digits()
records = [
    {"image": im, "caption": WORDS[d]} for im, d in zip(digits.images, digits.target, strict=True)
]
train, test = records[:600], records[600:900]

graph = nx.Graph([("image", "caption")])
graph.add_node("image", kernel=kernels.Embedding(strokes))
network = gl.GaussianNetwork(graph, max_rank=64).fit(train)
print(f"Captions right: {network.score(test, 'caption'):.0%}")

gallery = [record["image"] for record in test]
best = network.predict([{"caption": "seven"}], "image", candidates=gallery)[0]
print("The unseen image that best suits 'seven':")
print("\n".join("".join(" .:#"[int(pixel) // 5] * 2 for pixel in row) for row in best))
