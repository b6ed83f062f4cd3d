import os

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


@pytest.mark.skipif(os.name != "posix", reason="these are the permissions of POSIX")
@pytest.mark.parametrize(
    ("inputs", "old", "private", "mode"),
    [
        ([], None, False, 0o644),
        ([0o666, 0o600], None, False, 0o600),
        ([0o440], None, False, 0o640),
        ([0o600], 0o666, False, 0o600),
        ([0o666], 0o664, False, 0o664),
        ([0o644], 0o640, False, 0o640),
        ([0o644], 0o666, True, 0o600),
        ([], None, True, 0o600),
    ],
)
def test_an_output_is_never_more_open_than_its_inputs(
    tmp_path, request, inputs, old, private, mode
):
    umask = os.umask(0o022)
    request.addfinalizer(lambda: os.umask(umask))
    path, sources = tmp_path / "out.csv", [tmp_path / str(at) for at in range(len(inputs))]
    for file, given in [*zip(sources, inputs, strict=True), *[(path, old)] * bool(old)]:
        file.touch()
        file.chmod(given)
    with atomic_write(path, iter(sources), private=private) as file:
        assert os.fstat(file.fileno()).st_mode & 0o777 == mode
    assert path.stat().st_mode & 0o777 == mode
    assert set(tmp_path.iterdir()) == {path, *sources}


def test_what_an_input_grants_its_group_does_not_go_to_another_group(tmp_path):
    (source := tmp_path / "in.csv").touch()
    source.chmod(0o640)
    try:
        os.chown(source, -1, max({*os.getgroups(), 1} - {source.stat().st_gid}))
    except (PermissionError, AttributeError):
        pytest.skip("needs a second group")
    with atomic_write(tmp_path / "out.csv", [source]) as file:
        assert os.fstat(file.fileno()).st_mode & 0o777 == 0o600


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
