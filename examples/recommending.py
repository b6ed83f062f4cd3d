"""Recommending: a reader's books are part of a set, and its likeliest other members are advice."""

import networkx as nx
import numpy as np

import graphlearn as gl

rng = np.random.default_rng(0)
shelves = ["crime", "history", "poetry", "science", "travel"]
books = np.array([f"{shelf} {number}" for shelf in shelves for number in range(1, 21)])
# Each reader favours a shelf or two, and on each shelf the first books are the best known.
tastes = rng.dirichlet(np.full(len(shelves), 0.3), 800)
liked = rng.random((800, len(books))) < np.kron(tastes, np.linspace(0.9, 0.2, 20))

graph = nx.Graph()
graph.add_node("books", kind="set")
network = gl.GaussianNetwork(graph).fit({"books": [set(books[row]) for row in liked[:600]]})
titles = network.levels_["books"]


def advice(known: list[set[str]]) -> np.ndarray:
    """The five likeliest books that each reader has not named."""
    proba = network.predict_proba({"books": known}, "books", partial=True)
    proba[[[title in named for title in titles] for named in known]] = -1
    return titles[np.argsort(-proba, axis=1)[:, :5]]


print("For a reader of two poets:", ", ".join(advice([{"poetry 3", "poetry 8"}])[0]))

# New readers name half of their books. A reader who names none is given the most liked.
named = liked[600:] & (rng.random((200, len(books))) < 0.5)
known = [set(books[row]) for row in named]
unnamed = [set(books[row]) for row in liked[600:] & ~named]
for title, given in (("their own books", known), ("nothing", [set()] * 200)):
    hits = [len(rest.intersection(five)) for rest, five in zip(unnamed, advice(given), strict=True)]
    print(f"Advised from {title}, readers like {np.mean(hits):.1f} of the five.")
