import networkx as nx
import numpy as np

import graphlearn as gl


def pupils(rng, schools, first):
    school = np.repeat(np.arange(schools), 20)
    intake = rng.normal(size=len(school))
    score = intake + rng.normal(size=schools)[school] + rng.normal(0, 0.5, len(school))
    return {"school": school + first, "intake": intake, "score": score}


def test_intervals_cover_new_groups_after_training_on_eight():
    graph = nx.Graph([("intake", "score")])
    graph.add_node("school", kind="group")
    covered = []
    for rng in map(np.random.default_rng, range(8)):
        network, new = gl.GaussianNetwork(graph).fit(pupils(rng, 8, 0)), pupils(rng, 50, 100)
        truth = new.pop("score")
        low, high = network.predict_interval(new, "score").T
        covered.append(np.mean((low <= truth) & (truth <= high)))
    assert 0.84 < np.mean(covered) < 0.97
