"""Ordinary awkward records, and the result that each network must give."""

import datetime as dt

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import graphlearn as gl
from graphlearn import kernels

COLUMNS = ["kind", "height", "petals", "colour"]


@pytest.fixture
def frame(flowers):
    return pd.DataFrame({name: flowers()[name] for name in COLUMNS})


def proba(network, X):
    return network.predict_proba(X, "kind")


def test_a_wholly_missing_column_warns_once_and_changes_nothing(make, frame):
    with pytest.warns(gl.DataWarning, match="'notes'") as caught:
        network = make().fit(frame.assign(notes=None))
    assert len(caught) == 1
    np.testing.assert_array_equal(proba(network, frame.assign(notes="late")), proba(network, frame))
    assert network.impute(frame.assign(notes=None))["notes"].isna().all()
    assert network.score(frame, "kind") > 0.95


def test_a_gap_first_met_at_prediction_is_unknown_not_zero(make, frame):
    network = make().fit(frame)
    for name in COLUMNS[1:]:
        hidden = proba(network, frame.assign(**{name: np.nan}))
        np.testing.assert_allclose(
            hidden.mean(axis=0), proba(network, frame).mean(axis=0), atol=0.05
        )
        np.testing.assert_array_equal(hidden, proba(network, frame.drop(columns=name)))


def test_an_empty_row_gets_the_base_rate_and_no_confidence(make, frame):
    network = make().fit(frame)
    np.testing.assert_allclose(
        proba(network, [{}])[0], frame["kind"].value_counts(True).sort_index()
    )
    assert network.predict([{}], "height")[0] == pytest.approx(frame["height"].mean())
    assert np.isnan(network.confidence([{}], "kind")[0])


def test_columns_are_matched_by_name(make, frame):
    network = make().fit(frame)
    np.testing.assert_array_equal(proba(network, frame[COLUMNS[::-1]]), proba(network, frame))
    with pytest.raises(ValueError, match="none of the network's columns"):
        proba(network, frame.to_numpy())
    with pytest.raises(ValueError, match="none of the network's columns"):
        proba(network, {"zebra": [1.0]})


def test_missing_targets_are_neither_a_class_nor_zero(make):
    records = {"x": np.arange(40.0), "y": [10, 10, np.nan, 10] * 10}
    with pytest.warns(gl.DataWarning, match="'y': constant"):
        network = make().fit(records)
    np.testing.assert_array_equal(network.predict(records, "y"), 10)
    np.testing.assert_array_equal(network.impute(records)["y"], 10)


def test_an_unseen_level_is_missing_but_audited_and_kept(make, frame):
    network, strange = make().fit(frame), frame.assign(colour="green")
    np.testing.assert_array_equal(
        proba(network, strange), proba(network, frame.assign(colour=None))
    )
    assert network.audit(strange)["colour"].min() > network.audit(frame)["colour"].max()
    assert (network.impute(strange)["colour"] == "green").all()


def test_the_names_and_order_of_levels_do_not_matter(make, frame):
    expected = proba(make().fit(frame), frame)
    renamed = frame.replace({"colour": {"white": "a", "blue": "z", "red": "m"}})
    np.testing.assert_allclose(proba(make().fit(renamed), renamed), expected, atol=1e-5)
    reordered = frame.astype({"colour": pd.CategoricalDtype(["white", "unused", "red", "blue"])})
    red = (frame["colour"] == "red").to_numpy()
    np.testing.assert_allclose(proba(make().fit(frame), reordered[red]), expected[red], atol=1e-9)


@pytest.mark.parametrize("index", [[1, 0], [7, 7]])
def test_the_index_comes_back_as_it_was(make, frame, index):
    rows = pd.DataFrame({"kind": ["rose", "aster"], "height": [np.nan, np.nan]}, index=index)
    filled = make().fit(frame).impute(rows)
    assert filled.index.tolist() == index
    assert filled["height"].iloc[0] > 17 > 13 > filled["height"].iloc[1]


def test_headers_are_taken_as_they_are(make, frame):
    odd = frame.set_axis(["Na [mmol/L]", "größe", 0, 7], axis=1)
    assert make().fit(odd).score(odd, "Na [mmol/L]") > 0.95
    assert make().fit(odd).impute(odd.drop(columns=7))[7].notna().all()


def test_a_constant_contributes_nothing(make, frame):
    with pytest.warns(gl.DataWarning, match="'dose': constant"):
        network = make().fit(frame.assign(dose=0.1))
    np.testing.assert_array_equal(proba(network, frame.assign(dose=5.0)), proba(network, frame))
    np.testing.assert_array_equal(network.predict(frame, "dose"), 0.1)


@pytest.mark.parametrize("change", [lambda x: x * 1e12, lambda x: x * 1e-12, lambda x: x + 1.7e9])
def test_the_unit_of_a_number_does_not_matter(make, frame, change):
    changed = frame.assign(height=change(frame["height"]))
    np.testing.assert_allclose(
        proba(make().fit(changed), changed), proba(make().fit(frame), frame), atol=1e-3
    )


def test_one_wild_outlier_spoils_nothing(make, frame):
    wild = frame[:100].copy()
    wild.loc[3, "height"] = 1e15
    network = make().fit(wild)
    assert network.score(frame[["height", "kind"]], "kind") > 0.9
    assert np.median(np.abs(network.predict(frame, "height") - frame["height"])) < 3
    filled = network.impute(frame.assign(height=np.nan))
    assert np.median(np.abs(filled["height"] - frame["height"])) < 3


def test_infinity_is_refused_with_its_column_and_row(make, frame):
    frame.loc[17, "height"] = np.inf
    with pytest.raises(ValueError, match="'height'.*row 17"):
        make().fit(frame)
    make(nx.Graph([("kind", "colour")])).fit(frame)


def test_dates_are_numbers_and_come_back_as_dates(make, frame):
    frame["sown"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(
        10 * frame.pop("height").round(), "D"
    )
    truth = frame["sown"].copy()
    frame.loc[::5, "sown"] = pd.NaT
    network = make().fit(frame)
    filled = network.impute(frame)["sown"]
    assert filled.dtype == truth.dtype
    assert (filled - truth)[::5].abs().mean() < dt.timedelta(days=20)
    assert (
        network.predict(frame, "sown").dtype.kind
        == network.predict_interval(frame, "sown").dtype.kind
        == "M"
    )


@pytest.mark.filterwarnings("ignore:left out 'id', 'serial'")
def test_an_id_does_no_harm(make, frame):
    ids = frame.assign(id=[f"P{i:05}" for i in range(240)], serial=np.arange(240))
    assert (
        make().fit(ids[:160]).score(ids[160:], "kind")
        >= make().fit(frame[:160]).score(frame[160:], "kind") - 0.03
    )


def test_a_level_with_one_member_keeps_probabilities_aligned(make, frame):
    frame.loc[0, "kind"] = "lily"
    network = make().fit(frame)
    assert network.levels_["kind"].tolist() == ["aster", "iris", "lily", "rose"]
    np.testing.assert_allclose(proba(network, frame).sum(axis=1), 1)
    assert proba(network, frame)[:, 2].mean() < 0.03


def test_fills_stay_whole_in_range_and_in_type(make, frame):
    frame = frame.assign(
        petals=frame["petals"].astype(float), tall=(frame["height"] > 15).astype("boolean")
    )
    holed = frame.mask(np.random.default_rng(0).random(frame.shape) < 0.3)
    filled = make().fit(holed).impute(holed)
    assert filled.dtypes.equals(holed.dtypes)
    assert filled.notna().all(axis=None)
    assert (filled["petals"] % 1 == 0).all()
    assert filled["height"].between(holed["height"].min(), holed["height"].max()).all()
    pd.testing.assert_frame_equal(filled.mask(holed.isna()), holed)


def test_a_partial_vector_is_used_and_completed(make):
    rng = np.random.default_rng(0)
    side = rng.integers(2, size=200)
    whole = 3 * side[:, None] + rng.standard_normal((200, 4)) / 2
    partial = np.where(np.eye(4)[rng.integers(4, size=200)] == 1, whole, np.nan)
    network = make().fit({"side": side, "v": np.where(rng.random((200, 4)) < 0.2, np.nan, whole)})
    assert network.score({"side": side, "v": partial}, "side") > 0.95
    filled = network.impute({"v": partial})["v"]
    np.testing.assert_array_equal(filled[~np.isnan(partial)], partial[~np.isnan(partial)])
    assert np.abs(filled - whole).mean() < 0.6


@pytest.mark.parametrize(
    ("function", "fault"),
    [
        (lambda A, B: np.add.outer(2 * A, B) ** 2, "asymmetric"),
        (lambda A, B: np.abs(np.subtract.outer(A, B)), "indefinite"),
        (lambda A, B: np.full((len(A), len(B)), np.nan), "not finite"),
    ],
)
def test_a_faulty_kernel_is_refused_with_its_class(make, frame, function, fault):
    with pytest.raises(ValueError, match=f"class 'height'.*{fault}"):
        make(kernels={"height": kernels.Custom(function)}).fit(frame)


def test_a_users_kernel_needs_only_its_call(make, flowers):
    class SameStart(kernels.Kernel):
        def __init__(self, letters):
            self.n = letters

        def __call__(self, A, B=None):
            return np.array(
                [[a[: self.n] == b[: self.n] for b in (A if B is None else B)] for a in A], float
            )

    records = {name: flowers(90)[name] for name in ("kind", "name")}
    assert make(kernels={"name": SameStart(3)}).fit(records).score(records, "kind") == 1


def test_unreadable_smiles_are_refused_or_taken_as_missing(make):
    pytest.importorskip("rdkit")
    records = {
        "smiles": ["CCO", "c1ccccc1"] * 10 + ["NO DATA"],
        "ring": [False, True] * 10 + [True],
    }
    with pytest.raises(ValueError, match="'smiles'.*row 20"):
        make(kernels={"smiles": kernels.Molecule()}).fit(records)
    network = make(kernels={"smiles": kernels.Molecule(unreadable="missing")}).fit(records)
    assert np.isnan(network.confidence(records, "ring")).tolist() == [False] * 20 + [True]
    assert network.impute(records)["smiles"] == records["smiles"]


def test_a_large_id_column_is_bounded_and_never_filled(make):
    x = np.random.default_rng(0).standard_normal(12_000)
    records = {"id": [f"P{i}" for i in range(12_000)], "x": x, "y": x > 0}
    network = make(kernels={"id": kernels.Categorical()}).fit(records)
    assert len(network.levels_["id"]) == 10_000
    assert network.impute([{"x": 2.0}]) == [{"x": 2.0, "y": True}]


def test_a_buffer_that_is_reused_after_the_fit_changes_nothing(make):
    records = {
        "side": ["left", "right"] * 20,
        "tags": [{"l"} if i % 2 == 0 else {"r"} for i in range(40)],
    }
    network = make().fit(records)
    for tags in records["tags"]:
        tags.clear()
    assert network.predict([{"side": "right"}], "tags")[0] == {"r"}
