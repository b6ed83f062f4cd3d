import networkx as nx
import numpy as np
import pandas as pd
import pytest

import graphlearn as gl
from graphlearn.networks.filling import Rules, constraints_of
from graphlearn.records import as_table, with_fills

PARTS, DUMMIES = ["rent", "food", "other"], ["north", "south", "east", "west"]


def records(n, seed):
    rng = np.random.default_rng(seed)
    species, start = rng.integers(12, size=n), rng.integers(3000, size=n)
    X = pd.DataFrame(rng.gamma([9, 4, 0.3], 50, (n, 3)), columns=PARTS)
    X[DUMMIES] = np.eye(4)[rng.choice(4, n, p=[0.4, 0.3, 0.2, 0.1])]
    X[["boys", "girls"]] = rng.poisson(1.5, (n, 2))
    day = pd.Timestamp("2015-01-01") + pd.to_timedelta(start, "D")
    return X.assign(
        total=X[PARTS].sum(axis=1),
        children=X["boys"] + X["girls"],
        species=[f"s{code}" for code in species],
        genus=[f"g{code // 2}" for code in species],
        family=[f"f{code // 6}" for code in species],
        start=day,
        end=day + pd.to_timedelta(rng.geometric(0.2, n), "D"),
    )


def holed(X, share, seed):
    return X.mask(np.random.default_rng(seed).random(X.shape) < share)


def assert_consistent(X):
    np.testing.assert_allclose(X[PARTS].sum(axis=1), X["total"], rtol=1e-9)
    assert (X[PARTS] >= 0).all(axis=None)
    assert X[DUMMIES].isin([0, 1]).all(axis=None)
    assert (X[DUMMIES].sum(axis=1) == 1).all()
    assert (X["boys"] + X["girls"] == X["children"]).all()
    assert (X[["boys", "girls"]] % 1 == 0).all(axis=None)
    species = X["species"].str[1:].astype(int)
    assert (X["genus"] == "g" + (species // 2).astype(str)).all()
    assert (X["family"] == "f" + (species // 6).astype(str)).all()
    assert (X["end"] > X["start"]).all()


@pytest.fixture(scope="module")
def network():
    return gl.GaussianNetwork().fit(holed(records(300, 0), 0.2, 0))


@pytest.mark.parametrize("share", [0.2, 0.7])
def test_fills_obey_the_rules_of_training_however_many_cells_are_missing(network, share):
    X = holed(records(300, 1), share, 1)
    filled = network.impute(X)
    assert_consistent(filled)
    pd.testing.assert_frame_equal(filled.mask(X.isna()), X, check_dtype=False)


def test_just_the_true_rules_are_found(network):
    found, names = constraints_of(network._fitted), network._fitted.schema.names
    groups = [{names[place] for place in sums.columns} for sums in found.sums]
    assert sorted(groups, key=min) == [{"boys", "girls", "children"}, {*DUMMIES}, {*PARTS, "total"}]
    settled = {names[h.label]: [names[place] for place in h.settled] for h in found.hierarchies}
    assert settled == {"species": ["genus", "family"], "genus": ["family"]}
    orders = zip(found.orders.earlier, found.orders.later, strict=True)
    assert {names[first] for first, last in orders if names[last] == "end"} == {"start"}


@pytest.mark.parametrize("n", [40, 150])
def test_unrelated_columns_have_no_rules(n):
    rng = np.random.default_rng(n)
    X = np.hstack([rng.random((n, 30)) < 0.25, rng.poisson(0.5, (n, 15)), rng.random((n, 15))])
    found = constraints_of(gl.GaussianNetwork().fit(holed(pd.DataFrame(X), 0.2, 0))._fitted)
    assert not found.sums
    assert not found.hierarchies
    assert not len(found.orders.gaps)


def test_an_equation_may_leave_the_training_range_but_not_the_users_bounds(network):
    X = [{"rent": 9000.0, "food": 1.0, "other": 2.5}] * 2
    filled = network.impute(X, upper={"total": [None, 5000]})
    assert [record["total"] for record in filled] == pytest.approx([9003.5, 5000])
    filled = network.impute([{"total": 900.0}], upper={"rent": 100})[0]
    assert filled["rent"] <= 100
    assert sum(filled[name] for name in PARTS) == pytest.approx(900)


def test_a_record_that_breaks_the_rules_itself_is_kept_and_filled(network):
    X = [{"genus": "g0", "family": "f1", "north": 1, "south": 1, "total": 5.0, "rent": 50.0}]
    filled = network.impute(X)[0]
    assert filled | X[0] == filled
    assert [filled[name] for name in ("east", "west", "food", "other")] == [0, 0, 0, 0]
    assert filled["species"].startswith("s")


def test_the_columns_of_a_vector_add_up_in_any_network(make):
    graph = nx.Graph([("costs", "total")])
    graph.nodes["costs"]["columns"] = PARTS
    X = holed(records(120, 0)[[*PARTS, "total"]], 0.2, 0)
    filled = make(graph).fit(X).impute(X)
    np.testing.assert_allclose(filled[PARTS].sum(axis=1), filled["total"], rtol=1e-9)


def test_drawn_records_are_made_consistent_and_stay_varied(network):
    X, donors = holed(records(400, 1), 0.5, 1), records(400, 2)
    gaps = {name: np.flatnonzero(column.isna()) for name, column in X.items()}
    drawn = {name: (rows, donors[name].to_numpy()[rows]) for name, rows in gaps.items()}
    fitted, table = network._fitted, as_table(X)
    rules = Rules.read(fitted.schema, X, table, None, None, None)
    fills = constraints_of(fitted).apply(table, drawn, rules, rng=np.random.default_rng(0))
    assert_consistent(filled := with_fills(X, fills))
    assert filled["species"].value_counts().max() < 60


def test_a_bound_on_an_end_also_moves_its_start(network):
    filled = network.impute([{"rent": 400.0}], upper={"end": np.datetime64("2015-02-01")})[0]
    assert filled["start"] < filled["end"] <= pd.Timestamp("2015-02-01")


def test_the_likeliest_genus_is_kept_though_the_likeliest_species_is_of_another():
    species = np.repeat(["oak", "ant", "bee", "fly"], [60, 45, 35, 30])
    X = {"species": species, "genus": np.where(species == "oak", "plant", "insect")}
    assert gl.GaussianNetwork().fit(X).impute([{}]) == [{"species": "ant", "genus": "insect"}]


def test_a_label_settles_a_number_and_a_number_rules_levels_out():
    product = np.random.default_rng(0).integers(6, size=150)
    X = {
        "product": [f"p{k}" for k in product],
        "price": np.array([2.5, 9, 2.5, 4, 70, 1.25])[product],
    }
    filled = gl.GaussianNetwork().fit(X).impute([{"product": "p4"}, {"price": 4.0}])
    assert filled == [{"product": "p4", "price": 70}, {"product": "p3", "price": 4}]
