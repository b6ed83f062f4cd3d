import numpy as np
import pytest

import graphlearn as gl
from graphlearn.records import as_table
from graphlearn.relations.leaks import find_leaks

rng = np.random.default_rng(0)
PATIENT = np.repeat(rng.permutation(200), 5)
NOISE = {"a": rng.normal(size=1000), "b": rng.integers(80, size=1000)}
OUTCOME, LEVEL = rng.integers(2, size=200)[PATIENT], rng.normal(size=200)[PATIENT]


def leaks(target, **columns):
    table = as_table(NOISE | columns)
    found = find_leaks(table, table.names, target, labels=target.dtype.kind == "i", records=1000)
    return found.ids, found.giveaways


@pytest.mark.parametrize("spell", [np.asarray, lambda ids: [f"P{i}" for i in ids]])
@pytest.mark.parametrize("target", [OUTCOME, LEVEL + 0.2 * rng.normal(size=1000)])
def test_a_repeating_id_is_found(spell, target):
    assert leaks(target, code=spell(PATIENT)) == (["code"], [])


def test_a_weaker_one_needs_its_name():
    target = LEVEL + 0.8 * rng.normal(size=1000)
    assert leaks(target, code=PATIENT, patient_id=PATIENT) == (["patient_id"], [])


@pytest.mark.parametrize(
    "column",
    [OUTCOME + 0.1 * NOISE["a"], np.where(OUTCOME, "dead", "alive"), np.where(OUTCOME, 3, np.nan)],
)
def test_a_column_that_gives_a_label_away_is_found(column):
    assert leaks(OUTCOME, later=column) == ([], ["later"])


def test_a_function_of_a_number_gives_it_away():
    y = rng.normal(size=1000)
    assert leaks(y, cost=np.exp(y), near=y + 0.4 * NOISE["a"]) == ([], ["cost"])


def test_a_few_gaps_do_not_hide_a_leak():
    y = rng.normal(size=1000)
    assert leaks(y, double=np.where(rng.random(1000) < 0.1, np.nan, 2 * y)) == ([], ["double"])


def test_a_strong_number_that_repeats_and_has_gaps_is_no_id():
    size = rng.integers(80, size=1000).astype(float)
    assert leaks(size + 5 * NOISE["a"], size=np.where(rng.random(1000) < 0.3, np.nan, size)) == (
        [],
        [],
    )


def test_a_strong_column_or_a_sorted_file_is_no_leak():
    y = np.sort(OUTCOME)
    assert leaks(y, strong=y + 0.4 * NOISE["a"], coarse=np.round(20 * y + 9 * NOISE["a"])) == (
        [],
        [],
    )


def test_fit_gives_the_notice():
    with pytest.warns(gl.DataWarning, match="'later' by itself"):
        gl.AdditiveClassifier().fit(NOISE | {"later": OUTCOME}, OUTCOME)
