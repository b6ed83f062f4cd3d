import pytest

from graphlearn.io import atomic_write


@pytest.mark.parametrize("failure", [ValueError, KeyboardInterrupt])
def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path, failure):
    path = tmp_path / "out.csv"
    path.write_bytes(b"old")

    def write():
        with atomic_write(path) as file:
            file.write(b"half")
            raise failure

    with pytest.raises(failure):
        write()
    assert [(p.name, p.read_bytes()) for p in tmp_path.iterdir()] == [("out.csv", b"old")]


def test_a_replaced_file_keeps_its_permissions(tmp_path):
    path = tmp_path / "out.csv"
    path.touch(mode=0o600)
    with atomic_write(path) as file:
        file.write(b"new")
    assert path.read_bytes() == b"new"
    assert path.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("link", ["symlink_to", "hardlink_to"])
def test_an_input_is_not_replaced_under_another_name(tmp_path, link):
    source, alias = tmp_path / "in.csv", tmp_path / "alias.csv"
    source.write_bytes(b"data")
    getattr(alias, link)(source)
    with pytest.raises(ValueError, match="also an input"), atomic_write(alias, [source]):
        pass


@pytest.mark.parametrize(("name", "cause"), [(".", "is a folder"), ("no/out.csv", "no folder")])
def test_a_path_that_cannot_take_a_file_is_refused(tmp_path, name, cause):
    with pytest.raises(ValueError, match=cause), atomic_write(tmp_path / name):
        pass
