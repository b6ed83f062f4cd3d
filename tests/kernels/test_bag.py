import datetime

import networkx as nx
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics.pairwise import rbf_kernel

import graphlearn as gl
from graphlearn import kernels
from graphlearn.kernels import _bag
from graphlearn.kernels.protocol import child_classes

ITEMS = {"cook": ["flour", "eggs", "salt"], "gardener": ["seeds", "soil", "salt"]}


def customers(n=120, seed=0):
    """A trade shows in the items, an income in the prices, and loyalty in the number of orders."""
    rng, records = np.random.default_rng(seed), []
    for number in range(n):
        trade, income, size = list(ITEMS)[number % 2], rng.normal(), rng.integers(2, 12)
        orders = [
            {
                "item": str(rng.choice(ITEMS[trade])),
                "price": None if rng.random() < 0.2 else float(np.exp(income + rng.normal() / 3)),
                "day": datetime.date(2024, 1, rng.integers(1, 29)),
            }
            for _ in range(size)
        ]
        records.append({"orders": orders, "trade": trade, "income": income, "loyal": size > 6})
    return records


@pytest.fixture(scope="module")
def bags():
    return [record["orders"] for record in customers()]


def test_it_is_a_gaussian_kernel_on_the_shares_of_the_levels_and_the_size():
    words = ["aab", "abc", "c", "bbbbc", "", "ca"]
    kernel = kernels.Bag().fit(bags := [[{"letter": c} for c in word] for word in words])
    overall = np.array(["".join(words).count(c) for c in "abc"]) / len("".join(words))
    shares = [[w.count(c) / len(w) for c in "abc"] if w else overall for w in words]
    sizes = np.log1p(list(map(len, words)))
    vectors = np.column_stack([shares / np.sqrt(1 - overall @ overall), sizes / sizes.std()])
    expected = rbf_kernel(vectors, gamma=0.25 / vectors.var(axis=0).sum())
    assert_allclose(kernel(bags), expected, atol=1e-7)


@pytest.mark.parametrize(
    "form", [pd.DataFrame, pl.DataFrame, pa.Table.from_pylist, np.array, lambda rows: rows[::-1]]
)
def test_the_container_and_the_order_of_the_rows_make_no_difference(bags, form):
    other = [form(bag) for bag in bags[:40]]
    assert_allclose(kernels.Bag().fit(other)(other), kernels.Bag().fit(bags[:40])(bags[:40]))


def test_bags_are_encoded_alike_in_steps_of_any_size(bags, monkeypatch):
    expected = (kernel := kernels.Bag().fit(bags))(bags)
    monkeypatch.setattr(_bag, "_STEP_ROWS", 9)
    assert_allclose(kernel(bags), expected)


def test_a_gap_an_absent_key_and_an_unseen_level_are_all_unknown(bags):
    known = {"item": "eggs", "price": 2.0}
    others = [{"item": None, "price": np.nan}, {}, {"item": "caviar", "note": "new"}, known]
    assert_allclose(kernels.Bag().fit(bags)([[known, other] for other in others]), 1.0)


def test_the_ids_of_the_rows_and_of_their_parent_are_left_out(bags):
    numbers = iter(range(10_000))
    keyed = [
        [
            row
            | {"order_id": next(numbers), "buyer": parent, "card": f"C{parent}", "pay": parent**2}
            for row in bag
        ]
        for parent, bag in enumerate(bags)
    ]
    assert [c.name for c in child_classes(kernels.Bag().fit(keyed))] == [
        "item",
        "price",
        "day",
        "pay",
    ]


@pytest.mark.parametrize("kind", [gl.GaussianNetwork, gl.MarginNetwork, gl.PerceptronNetwork])
def test_a_network_infers_it_and_learns_from_it(kind):
    network = kind(nx.star_graph(["orders", "trade", "loyal"])).fit(customers())
    assert isinstance(network.graph_.nodes["orders"]["kernel"], kernels.Bag)
    assert network.score(customers(seed=1), "trade") > 0.85


def test_an_additive_model_learns_from_a_column_of_structs():
    train, test = (pl.DataFrame(customers(seed=seed)) for seed in (0, 1))
    model = gl.AdditiveRegressor().fit(train[["orders"]], train["income"])
    assert model.score(test[["orders"]], test["income"]) > 0.75


def test_a_result_counts_for_its_own_test():
    rng = np.random.default_rng(0)
    levels, units = rng.normal(size=(300, 4)), {"Na": 140, "K": 4, "Ca": 2.4, "urea": 4}
    labs = [
        [
            {"test": t, "value": u * (1 + z / 20)}
            for (t, u), z in zip(units.items(), zs, strict=True)
        ]
        for zs in levels
    ]
    risk = levels[:, 1] - levels[:, 3]
    network = gl.GaussianNetwork().fit({"labs": labs[:200], "risk": risk[:200]})
    assert network.score({"labs": labs[200:], "risk": risk[200:]}, "risk") > 0.8


def test_an_empty_bag_is_an_object_and_none_is_a_gap(bags):
    X = {"orders": [*bags[:40], *[[]] * 10], "new": [False] * 40 + [True] * 10}
    network = gl.GaussianNetwork().fit(X)
    empty, gap = network.predict_proba({"orders": [[], None]}, "new")[:, 1]
    assert empty > 0.8
    assert gap == pytest.approx(0.2, abs=0.03)


def test_a_missing_bag_is_chosen_from_candidates():
    network = gl.GaussianNetwork().fit(pl.DataFrame(customers()))
    cook, gardener = ([{"item": item}] * 4 for item in ("flour", "soil"))
    asked = [{"trade": "gardener"}, {"trade": "cook"}]
    assert network.predict(asked, "orders", candidates=[cook, gardener]).tolist() == [
        gardener,
        cook,
    ]
    gaps = pl.DataFrame(customers(2)).with_columns(pl.col("orders").shift(1))
    filled = network.impute(gaps, min_confidence=0)
    assert filled.schema == gaps.schema
    assert {row["item"] for row in filled["orders"][0]} <= set(ITEMS["cook"])


@pytest.mark.parametrize("form", [list, pd.DataFrame, pl.DataFrame, pa.Table.from_pylist])
def test_a_saved_network_holds_its_bags_in_their_form(tmp_path, form):
    records = [record | {"orders": form(record["orders"])} for record in customers(40)]
    gl.save(network := gl.GaussianNetwork().fit(records), tmp_path / "saved")
    loaded = gl.load(tmp_path / "saved")
    assert_array_equal(*(each.predict(records, "income") for each in (loaded, network)))
    assert type(loaded.predict([{"trade": "cook"}], "orders")[0]) is type(records[0]["orders"])


def test_a_cell_that_is_no_bag_is_named_with_its_row(bags):
    X = {"orders": [*bags[:5], "none"], "size": range(6)}
    with pytest.raises(ValueError, match="'orders' must hold child rows.* row 5"):
        gl.GaussianNetwork(kernels={"orders": kernels.Bag()}).fit(X)


def test_a_child_cell_of_the_wrong_type_is_named():
    network = gl.GaussianNetwork().fit(customers(40))
    with pytest.raises(ValueError, match="'orders'.* column 'price' .* row 1 has 'free'"):
        network.predict([{"orders": [{"price": 2}, {"price": "free"}]}], "trade")


def test_a_renamed_child_column_is_refused(bags):
    with pytest.raises(ValueError, match="knows the column 'price'.* 'Price' instead"):
        kernels.Bag().fit(bags)([[{"item": "eggs", "Price": 2.0}]])


@pytest.mark.parametrize("some", [[[]], [[], []], [[{}], []], [[{"a": None}], [{"a": 1}]]])
def test_bags_that_hold_next_to_nothing_give_a_finite_kernel(bags, some):
    assert np.isfinite(kernels.Bag().fit(some)([*some, bags[0]])).all()


def test_a_long_bag_whose_levels_take_turns_shows_them_all():
    kernel = kernels.Bag().fit([[{"sensor": name} for name in "abc" * 350]] * 3)
    assert child_classes(kernel)[0].kernel.levels_.tolist() == ["a", "b", "c"]
