import polars as pl
import pytest

import graphlearn as gl
from graphlearn.io.tables import Known, Options, open_table


def asked(path, unit, **options):
    return open_table(path, Options(known={"x": Known("number", unit=unit)}, **options))


def test_units_come_from_cells(read):
    path = read.save("w,cost,rate,n\n70 kg,$12,20%,1\n80 kg,$3.5,NA,2\n")
    table = open_table(path, Options())
    assert table.units == {"w": "kg", "cost": "$", "rate": "%"}
    assert table.read().row(0) == (70, 12, 20, 1)
    assert read.file(path).attrs["units"] == table.units


def test_units_come_from_a_row_of_units(read):
    with pytest.warns(UserWarning, match="row of units"):
        table = open_table(read.save("w,h,n\n[kg],cm,-\n70,170,1\n80,180,2\n"), Options())
    assert table.units == {"w": "kg", "h": "cm"}


@pytest.mark.parametrize(
    ("cell", "unit"), [("132 lb", "kg"), ("$12", "€"), ("20%", "fraction"), ("3 MW", "mW")]
)
@pytest.mark.parametrize("numbers", [[], ["x"]])
def test_another_unit_than_the_models_is_refused(read, cell, unit, numbers):
    with pytest.raises(ValueError, match=f"'x' is in .*, but the model learned it in .*{unit}"):
        asked(read.save(f"n,x\n1,{cell}\n"), unit, numbers=numbers)


@pytest.mark.parametrize(
    ("cell", "unit"), [("7 Kg", "kg"), ("7 ml", "mL"), ("7", "kg"), ("7 EUR", "€")]
)
def test_the_models_unit_may_be_spelled_otherwise_or_left_off(read, cell, unit):
    assert asked(read.save(f"n,x\n1,{cell}\n"), unit).read()["x"].item() == 7


def test_a_unit_that_the_model_did_not_see_is_refused(read):
    with pytest.raises(ValueError, match="in 'lb', but the model learned it without a unit"):
        asked(read.save("n,x\n1,132 lb\n"), "")


@pytest.mark.filterwarnings("ignore:.*row of units")
def test_files_in_different_units_are_not_stacked(read):
    paths = [read.save(f"w,h\n{unit},cm\n70,170\n", f"{unit}.csv") for unit in ("kg", "lb")]
    with pytest.raises(ValueError, match="one unit"):
        open_table(paths, Options())


def weights(read, unit, factor):
    rows = "".join(f"{factor * kg:.1f} {unit},{kg % 7},{2 * kg}\n" for kg in range(50, 90))
    return gl.read_table(read.save("w,n,dose\n" + rows, f"{unit}.csv"))


@pytest.mark.parametrize(
    "inputs",
    [
        lambda frame: frame.drop("dose"),
        lambda frame: frame.filter(pl.col("n") >= 0).with_columns(n=-pl.col("n"))[["w", "n"]][:],
        lambda frame: frame.to_pandas().drop(columns="dose").dropna(),
    ],
)
def test_a_frame_carries_its_units_to_a_model(read, tmp_path, inputs):
    kg, lb = weights(read, "kg", 1), weights(read, "lb", 2.2)
    gl.save(gl.AdditiveRegressor().fit(inputs(kg), kg["dose"]), tmp_path / "dose.model")
    model = gl.load(tmp_path / "dose.model")
    with pytest.raises(ValueError, match="'w' is in 'lb', but the model learned it in 'kg'"):
        model.predict(inputs(lb))
    converted = lb.with_columns(pl.col("w") / 2.2)
    assert model.predict(inputs(converted)) == pytest.approx(model.predict(inputs(kg)))


def test_a_network_checks_a_frames_units(read):
    network = gl.GaussianNetwork().fit(kg := weights(read, "kg", 1))
    assert network.impute(kg).equals(kg)
    with pytest.raises(ValueError, match="'w' is in 'lb'"):
        network.predict(weights(read, "lb", 2.2).head(1), "dose")
