"""A networkx graph of records: label every member of a community from a few, by their ties."""

import networkx as nx
import numpy as np

import graphlearn as gl

rng = np.random.default_rng(0)
fields = np.array(["biology", "history", "physics"])

# Researchers mostly work with their own field. A profile tells little, and a third have none.
people = nx.planted_partition_graph(3, 150, p_in=0.04, p_out=0.004, seed=0)
truth = fields[[people.nodes[person]["block"] for person in people]]
labelled = np.isin(np.arange(len(people)), rng.choice(len(people), 30, replace=False))
for person, field in zip(people, truth, strict=True):
    people.nodes[person].clear()
    if rng.random() < 2 / 3:
        people.nodes[person]["profile"] = 0.8 * (fields == field) + rng.normal(size=3)
    if labelled[person]:
        people.nodes[person]["field"] = field

# Each node is one record, which names its neighbours by their keys.
records = [
    {"person": person, "colleagues": set(people[person]), **attributes}
    for person, attributes in people.nodes(data=True)
]

# The graph of classes is another graph: it says which parts of a record are related.
alone = nx.Graph([("profile", "field")])
linked = alone.copy()
linked.add_node("colleagues", kind="links", key="person")

print(f"{labelled.sum()} of {len(people)} researchers have a field. Accuracy on the others:")
for name, graph in {"from the profile": alone, "with the links": linked}.items():
    # Links act among the records of one call, so the labelled ones are passed too.
    found = gl.GaussianNetwork(graph).fit(records).predict(records, "field")
    print(f"  {name:17} {np.mean((found == truth)[~labelled]):.2f}")

nx.set_node_attributes(people, dict(zip(people, found, strict=True)), "field")
print("Researcher 0 works in", people.nodes[0]["field"])
