import pytest

from graphlearn.io.tables import Known, Options, open_table


def asked(path, unit, **options):
    return open_table(path, Options(known={"x": Known("number", unit=unit)}, **options))


def test_units_come_from_cells_and_only_python_gets_a_notice(read):
    path = read.save("w,cost,rate,n\n70 kg,$12,20%,1\n80 kg,$3.5,NA,2\n")
    table = open_table(path, Options())
    assert table.units == {"w": "kg", "cost": "$", "rate": "%"}
    assert table.read().row(0) == (70, 12, 20, 1)
    read.file(path)
    assert "'kg' in 'w'" in read.notices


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
