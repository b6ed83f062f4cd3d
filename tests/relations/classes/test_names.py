import networkx as nx
import pytest

import graphlearn as gl
from graphlearn.records import as_table
from graphlearn.relations import check_names


def header(*names):
    return as_table({name: [] for name in names})


@pytest.mark.parametrize(
    ("wanted", "given"),
    [
        ("glucose", "Glucose"),
        ("glucose", "glucose_mgdl"),
        ("glucose", "Glucose (mg/dL)"),
        ("glucose", "fastingGlucose"),
        ("glucose", "glucoes"),
        ("glucose_mgdl", "glucose"),
        ("weight_kg", "weight_lb"),
        ("Na [mmol/L]", "Na [mg/dL]"),
        ("blood pressure", "BloodPressure"),
        ("größe", "GRÖSSE"),
        ("hba1c", "HbA1c"),
        (0, "0"),
    ],
)
def test_a_near_miss_is_refused(wanted, given):
    with pytest.raises(ValueError, match="instead.*rename it"):
        check_names(["sex", wanted], header("sex", given))
    check_names(["sex", wanted], header("sex", given, wanted))
    check_names(["sex", wanted], header("sex", given), known=[given])


@pytest.mark.parametrize(
    ("wanted", "given"),
    [
        ("weight", "height"),
        ("x1", "x2"),
        ("x1", "x10"),
        ("x", "x2"),
        ("sepal_width", "petal_width"),
        ("feature_a", "feature_b"),
        ("vitamin_c", "vitamin_f"),
        ("systolic", "diastolic"),
        ("age", "page"),
        ("visit_date", "id"),
        (1, 11),
    ],
)
def test_another_column_is_none(wanted, given):
    check_names(["sex", wanted], header("sex", given))


@pytest.mark.parametrize(
    "kind", [gl.GaussianNetwork, gl.MarginNetwork, gl.PerceptronNetwork, gl.NetworkImputer]
)
def test_networks_refuse_a_near_miss_but_not_an_absent_column(kind):
    graph = nx.star_graph(["state", "glucose", "age"])
    records = [
        {"glucose": i % 9, "glucose_2h": i % 5, "age": i % 7, "state": "ab"[i % 9 > 4]}
        for i in range(40)
    ]
    network = kind(gl.GaussianNetwork(graph) if kind is gl.NetworkImputer else graph).fit(records)
    network = getattr(network, "network_", network)
    for question in (network.impute, network.audit, lambda X: network.predict(X, "state")):
        with pytest.raises(ValueError, match="knows the column 'glucose'.*'Glucose' instead"):
            question([{"Glucose": 8, "age": 3}])
    asked = [{"age": 3, "glucose_2h": 1, "state_guess": "a"}]
    assert network.predict(asked, "state") == network.predict([{"age": 3}], "state")


@pytest.mark.parametrize(
    "kind",
    [
        gl.AdditiveClassifier,
        gl.AdditiveRegressor,
        gl.AdditiveSVC,
        gl.AdditiveLSSVC,
        gl.NetworkClassifier,
    ],
)
def test_supervised_estimators_do_too(kind):
    records = [{"glucose": i % 9, "age": i % 7} for i in range(40)]
    model = kind().fit(records, [int(record["glucose"] > 4) for record in records])
    with pytest.raises(ValueError, match="'glucose_mgdl' instead"):
        model.predict([{"glucose_mgdl": 8, "age": 3}])
    assert len(model.predict([{"age": 3, "target_price": 1}])) == 1


def test_some_dicts_may_not_spell_a_key_otherwise():
    with pytest.raises(ValueError, match="'Glucose' instead"):
        check_names(["glucose"], as_table([{"glucose": 5}, {"Glucose": 6}]))
    check_names(["glucose"], as_table([{"glucose": 5, "glucose_2h": 7}, {"glucose_2h": 6}]))
