"""Strings in another case, or in other letters, than those of training."""

import networkx as nx
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import graphlearn as gl
from graphlearn import kernels

RNG = np.random.default_rng(0)
RICH = np.arange(120) % 2 == 0
DNA = ["".join(RNG.choice([*("GGCCAT" if rich else "AATTGC")], 40)) for rich in RICH]
STRING_KERNELS = [kernels.Spectrum, kernels.Positional, kernels.Subsequence]
FAMILIES = [
    gl.GaussianNetwork,
    gl.MarginNetwork,
    gl.PerceptronNetwork,
    gl.AdditiveClassifier,
    gl.AdditiveSVC,
    gl.AdditiveLSSVC,
]


def lower(strings):
    return [string.lower() for string in strings]


def fitted(family, strings, **node):
    """A function from strings to scores."""
    graph = nx.Graph([("rich", "dna")])
    graph.add_nodes_from([("rich", {"target": True}), ("dna", node)])
    if family.__name__.endswith("Network"):
        network = family(graph).fit({"dna": strings, "rich": RICH})
        return lambda asked: network.predict_proba({"dna": asked}, "rich")
    model = family(graph).fit({"dna": strings}, RICH)
    return lambda asked: model.decision_function({"dna": asked})


@pytest.mark.parametrize("kind", STRING_KERNELS)
@pytest.mark.parametrize("form", [str, list, lambda s: [f"{letter}la" for letter in s]])
def test_a_fitted_kernel_reads_strings_in_the_case_of_training(kind, form):
    known = list(map(form, DNA[:10]))
    kernel = kind().fit(known)
    assert_allclose(
        kernel(list(map(form, lower(DNA[10:15]))), known),
        kernel(list(map(form, DNA[10:15])), known),
    )


@pytest.mark.parametrize("kind", STRING_KERNELS)
@pytest.mark.parametrize(
    "others", [lower(DNA[:20]), [DNA[0][:20] + DNA[0][20:].lower()]], ids=["many", "masked"]
)
def test_case_that_tells_training_strings_apart_is_kept(kind, others):
    assert kind().fit(DNA + others)(DNA[:1], lower(DNA[:1])) == 0


def test_one_training_string_in_lower_case_is_a_slip():
    assert_allclose(kernels.Spectrum().fit([*DNA, DNA[0].lower()])(DNA[1:2], lower(DNA[1:2])), 1)


@pytest.mark.parametrize("family", FAMILIES)
def test_an_estimator_answers_lower_case_alike_and_other_letters_as_missing(family):
    ask = fitted(family, DNA)
    assert_allclose(ask(lower(DNA[:9])), ask(DNA[:9]))
    strange = [DNA[1].replace("T", "U"), "MKVLATGHWYPD", "12345", "A", ""]
    assert_allclose(ask(strange), ask([None] * 5))
    assert not np.allclose(ask([DNA[0][:-1] + "N"]), ask([None]))


@pytest.mark.parametrize("family", [gl.GaussianNetwork, gl.AdditiveClassifier])
@pytest.mark.parametrize(
    ("strings", "node"),
    [
        (DNA, {"kernel": kernels.Subsequence() + kernels.Positional()}),
        ([" ".join(s[:12]) for s in DNA], {"kind": "sequence", "separator": " "}),
        (DNA[:10] * 12, {}),
    ],
    ids=["sum", "tokens", "repeated"],
)
def test_every_kind_of_string_class_is_answered_alike(family, strings, node):
    ask = fitted(family, strings, **node)
    assert_allclose(ask(lower(strings[:9])), ask(strings[:9]))


def test_gaps_are_filled_alike_and_a_file_keeps_the_alphabet(tmp_path):
    graph = nx.Graph([("rich", "dna")])
    graph.add_node("dna", kind="sequence", gap="N")
    gl.save(
        gl.GaussianNetwork(graph).fit({"dna": [s[:8] for s in DNA], "rich": RICH}), tmp_path / "m"
    )
    network, asked = gl.load(tmp_path / "m"), ["GGNNCCGC", "ATATNNTA"]
    capitals, small = (
        network.impute({"dna": [*cells, "gcgcgcgc", "MKVLWHPD"], "rich": [None] * 4})
        for cells in (asked, lower(asked))
    )
    assert_array_equal(small["rich"][:3], [True, False, True])
    assert lower(small["dna"]) == lower(capitals["dna"])
    assert list(small["dna"][2:]) == ["gcgcgcgc", "MKVLWHPD"]


@pytest.mark.parametrize("family", [gl.GaussianNetwork, gl.AdditiveClassifier])
@pytest.mark.parametrize("form", [set, " ".join], ids=["sets", "texts"])
def test_a_set_or_a_text_of_which_nothing_is_known_is_missing(family, form):
    chances = np.where(RICH[:, None] | (np.arange(12) > 2), 0.8, 0.3)
    held = np.random.default_rng(0).random(chances.shape) < chances
    ask = fitted(
        family, [form([f"m{j}" for j in np.flatnonzero(row)]) for row in held], kind="object"
    )
    missing = ask([None])
    assert_allclose(ask([form(["x", "y", "z"])]), missing)
    assert not np.allclose(ask([form(["x" * 30, "y", "z", "w", "m5"])]), missing)


def test_a_stream_learns_letters_that_come_late():
    rng, network = np.random.default_rng(0), gl.PerceptronNetwork()
    for letters, count in [("ACGT", 2100), ("MKVL", 300)]:
        rich = rng.random(count) < 0.5
        strings = ["".join(rng.choice([*letters[r : 3 + r]], 20)) for r in rich.astype(int)]
        network.partial_fit({"dna": strings, "rich": rich})
    assert np.mean(network.predict({"dna": strings}, "rich") == rich) > 0.9
