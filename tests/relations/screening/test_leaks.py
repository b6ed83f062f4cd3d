import numpy as np
import pytest

import graphlearn as gl
from graphlearn.records import as_column, as_table
from graphlearn.relations import Node, find_subjects, resolve_class
from graphlearn.relations.screening.leaks import find_leaks

rng = np.random.default_rng(0)
PATIENT = np.repeat(rng.permutation(200), 5)
NOISE = {"a": rng.normal(size=1000), "b": rng.integers(80, size=1000)}
OUTCOME, LEVEL = rng.integers(2, size=200)[PATIENT], rng.normal(size=200)[PATIENT]


def leaks(target, together=(), **columns):
    """The column that marks the subjects, and those that give the target away."""
    table, labels, y = as_table(NOISE | columns), target.dtype.kind == "i", as_column(target, "y")
    classes = [resolve_class(Node(name, (name,)), table) for name in table.names]
    subjects = find_subjects(table, classes, y, labels=labels, together=together)
    others = [name for name in table.names if subjects is None or name != subjects.name]
    return subjects and subjects.name, find_leaks(table, others, y, labels=labels)


@pytest.mark.parametrize("spell", [np.asarray, lambda ids: [f"P{i}" for i in ids]])
@pytest.mark.parametrize("target", [OUTCOME, LEVEL + 0.2 * rng.normal(size=1000)])
def test_a_repeating_id_is_found(spell, target):
    assert leaks(target, code=spell(PATIENT)) == ("code", [])


def test_a_weaker_one_needs_its_name():
    target = LEVEL + 0.8 * rng.normal(size=1000)
    assert leaks(target, code=PATIENT) == (None, [])
    assert leaks(target, code=PATIENT, patient_id=PATIENT) == ("patient_id", [])


def test_the_id_of_a_few_large_kinds_marks_no_subjects():
    assert leaks(NOISE["a"] + LEVEL, shop_id=np.arange(1000) % 12) == (None, [])


def test_the_ids_of_a_pair_mark_no_subjects():
    ids = {"user_id": [f"u{i}" for i in PATIENT], "film_id": [f"f{i}" for i in NOISE["b"]]}
    assert leaks(LEVEL, **ids)[0] == "user_id"
    assert leaks(LEVEL, [("y", "user_id", "film_id")], **ids)[0] is None


@pytest.mark.parametrize(
    "column",
    [OUTCOME + 0.1 * NOISE["a"], np.where(OUTCOME, "dead", "alive"), np.where(OUTCOME, 3, np.nan)],
)
def test_a_column_that_gives_a_label_away_is_found(column):
    assert leaks(OUTCOME, later=column) == (None, ["later"])


def test_a_function_of_a_number_gives_it_away():
    y = rng.normal(size=1000)
    assert leaks(y, cost=np.exp(y), near=y + 0.4 * NOISE["a"]) == (None, ["cost"])


def test_a_few_gaps_do_not_hide_a_leak():
    y = rng.normal(size=1000)
    assert leaks(y, double=np.where(rng.random(1000) < 0.1, np.nan, 2 * y)) == (None, ["double"])


def test_a_strong_number_that_repeats_and_has_gaps_is_no_id():
    size = rng.integers(80, size=1000).astype(float)
    assert leaks(size + 5 * NOISE["a"], size=np.where(rng.random(1000) < 0.3, np.nan, size)) == (
        None,
        [],
    )


def test_a_strong_column_or_a_sorted_file_is_no_leak():
    y = np.sort(OUTCOME)
    assert leaks(y, strong=y + 0.4 * NOISE["a"], coarse=np.round(20 * y + 9 * NOISE["a"])) == (
        None,
        [],
    )


def test_fit_gives_the_notice():
    with pytest.warns(gl.DataWarning, match="'later' by itself"):
        gl.AdditiveClassifier().fit(NOISE | {"later": OUTCOME}, OUTCOME)


@pytest.mark.parametrize("target", [np.sort(OUTCOME), np.sort(NOISE["a"])])
def test_the_texts_of_a_file_sorted_by_its_target_give_nothing_away(target):
    notes = [f"seen by doctor {number}" for number in np.random.default_rng(1).permutation(1000)]
    table, y = as_table({"notes": notes, "b": NOISE["b"], "c": PATIENT}), as_column(target, "y")
    assert find_leaks(table, table.names, y, labels=target.dtype.kind == "i") == []
