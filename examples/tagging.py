"""Tagging: build each note's set of tags, with a probability for every tag."""

import networkx as nx
import numpy as np

import graphlearn as gl

WORDS = {
    "billing": ["invoice", "refund", "charged", "receipt"],
    "delivery": ["parcel", "courier", "late", "address"],
    "login": ["password", "locked", "account", "reset"],
    "quality": ["broken", "scratched", "faulty", "torn"],
}
FILLER = ["please", "help", "today", "again", "order", "thanks", "still", "my"]
rng = np.random.default_rng(0)


def note() -> dict[str, str]:
    """One to three topics, which now and then leave no word in the text."""
    tags = sorted(rng.choice(list(WORDS), rng.integers(1, 4), replace=False))
    words = [word for tag in tags for word in rng.choice(WORDS[tag], rng.binomial(3, 0.6))]
    text = " ".join(rng.permutation([*words, *rng.choice(FILLER, 4)]))
    return {"text": text, "tags": "|".join(tags)}


train, test = ([note() for _ in range(n)] for n in (500, 200))
graph = nx.Graph([("text", "tags")])
graph.add_node("tags", kind="set", separator="|")
network = gl.GaussianNetwork(graph).fit(train)
print(f"Mean F1 on new notes: {network.score(test, 'tags'):.2f}")

new = [{"text": "please refund my order the parcel was late"}]
print("Tags:", network.predict(new, "tags")[0])
print(f"Chance that all of them are right: {network.confidence(new, 'tags')[0]:.2f}")
for tag, chance in zip(network.levels_["tags"], network.predict_proba(new, "tags")[0], strict=True):
    print(f"  {tag:9} {chance:.2f}")
print("The next best sets:", network.rank(new, "tags", k=3).objects[0, 1:].tolist())
