import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

import graphlearn as gl
from graphlearn import kernels
from graphlearn.records import as_column


def test_equal_labels_are_alike():
    gram = kernels.Categorical()(["a", 1, "1"], [1.0, "a", "new"])
    assert_array_equal(gram, [[0, 1, 0], [1, 0, 0], [0, 0, 0]])


def test_features_are_one_hot_in_sorted_order_and_zero_for_a_new_level():
    kernel = kernels.Categorical().fit(["red", "blue", "red"])
    assert kernel.levels_.tolist() == ["blue", "red"]
    assert_array_equal(kernel.transform(["red", "new", "blue"]).toarray(), [[0, 1], [0, 0], [1, 0]])


def test_a_list_is_not_a_label():
    with pytest.raises(ValueError, match=r"object 1 is not a label.*Jaccard"):
        kernels.Categorical().fit(["a", ["b"]])


SIZES = ["tiny", "small", "medium", "large", "huge", "vast", "cosmic"]
PLACES = np.random.default_rng(0).choice([0, 1, 2, 4, 5, 6], 300)


def in_pandas(cells):
    return pd.Series(pd.Categorical(cells, SIZES, ordered=True))


def in_polars(cells):
    return pl.Series(cells, dtype=pl.Enum(SIZES))


def in_arrow(cells):
    return pa.table({"size": in_pandas(cells)})["size"]


def in_pandas_on_arrow(cells):
    return in_arrow(cells).to_pandas(types_mapper=pd.ArrowDtype)


def bare(cells):
    return in_pandas(cells).array


CELLS = [SIZES[place] for place in PLACES]


@pytest.mark.parametrize("ordered", [in_pandas, in_polars, in_arrow, in_pandas_on_arrow, bare])
@pytest.mark.parametrize(
    "network", [None, gl.GaussianNetwork, gl.MarginNetwork, gl.PerceptronNetwork]
)
def test_a_level_that_training_lacks_takes_its_place_in_the_order(ordered, network, tmp_path):
    model = gl.AdditiveRegressor() if network is None else gl.NetworkRegressor(network())
    gl.save(model.fit({"size": ordered(CELLS)}, PLACES**2.0), tmp_path / "m")
    found = gl.load(tmp_path / "m").predict({"size": [*SIZES, "unheard of", None]})
    assert np.all(np.diff(found[1:7]) > 1)
    assert 5 < found[3] < 13
    assert found[7] == found[8]


@pytest.mark.parametrize(
    "kind", [gl.AdditiveClassifier, gl.AdditiveSVC, gl.AdditiveLSSVC, gl.NetworkClassifier]
)
def test_ordered_levels_keep_their_own_effects_and_classes_stay_sorted(kind):
    X = {"size": in_pandas(CELLS)}
    assert kind().fit(X, PLACES % 2).score(X, PLACES % 2) == 1
    model = kind().fit({"place": PLACES.astype(str)}, X["size"])
    assert model.classes_.tolist() == sorted(set(CELLS))
    assert model.predict({"place": ["0", "6"]}).tolist() == ["tiny", "cosmic"]


@pytest.mark.parametrize(
    ("frame", "ordered"),
    [(pd.DataFrame, in_pandas), (pl.DataFrame, in_polars), (pa.table, in_arrow)],
)
def test_an_ordered_column_is_filled_as_a_label_and_keeps_its_order(frame, ordered, tmp_path):
    X = frame({"size": ordered([None, *CELLS[1:]]), "place": PLACES})
    network = gl.GaussianNetwork().fit(X)
    assert network.levels_["size"].tolist() == sorted(set(CELLS))
    filled = as_column(network.impute(X)["size"], "size")
    assert (filled.cells().tolist(), filled.order.tolist()) == (CELLS, SIZES)
    gl.write_graph(network.graph_, tmp_path / "g.json")
    assert gl.read_graph(tmp_path / "g.json").nodes["size"]["kernel"].order == tuple(SIZES)


@pytest.mark.parametrize("kind", [gl.AdditiveClassifier, gl.AdditiveLSSVC])
def test_figures_show_levels_in_their_order(kind, tmp_path):
    gl.save(kind().fit({"size": in_pandas(CELLS)}, in_polars(CELLS)), tmp_path / "m")
    figure = gl.plot.components(gl.load(tmp_path / "m"))
    for texts in (figure.axes[0].get_xticklabels(), figure.legends[0].texts):
        assert [text.get_text().strip() for text in texts] == SIZES[:3] + SIZES[4:]


def test_an_enum_of_many_levels_is_a_plain_label():
    rng, levels = np.random.default_rng(0), [f"c{level}" for level in range(100)]
    codes = rng.integers(100, size=300)
    y, text = rng.normal(size=100)[codes] + rng.normal(size=300), pl.Series(levels)[codes]
    frames = (pl.DataFrame({"c": text.cast(kind)}) for kind in (pl.Categorical, pl.Enum(levels)))
    np.testing.assert_allclose(*(gl.AdditiveRegressor().fit(X, y).predict(X) for X in frames))


def test_classes_that_are_intervals_are_scored():
    X = np.random.default_rng(0).normal(size=(100, 1))
    y = pd.cut(X[:, 0], 2)
    model = gl.AdditiveClassifier().fit(X, y)
    assert model.score(X, y) == np.mean(model.predict(X) == np.asarray(y)) > 0.9
