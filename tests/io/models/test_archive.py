"""Files that are cut, altered, oversized or newer."""

import pickle
import struct
import subprocess
import sys
import zipfile

import numpy as np
import pytest

import graphlearn as gl

FLOATS = "arrays/float64.npy"


@pytest.fixture(autouse=True)
def saved(models, path):
    gl.save(models["additive-regressor"], path)


def refused(path, message):
    with pytest.raises(ValueError, match=f"saved.model.*{message}"):
        gl.load(path)


def part(manifest, name):
    return next(each for each in manifest["parts"] if each["type"] == name)


def test_a_file_that_was_only_repacked_opens(path, rewrite, models):
    rewrite(lambda manifest, members: None, packing=zipfile.ZIP_DEFLATED)
    assert gl.load(path).intercept_ == models["additive-regressor"].intercept_


def test_a_file_cut_anywhere_is_refused(path):
    data = path.read_bytes()
    for size in [1, 4, *np.linspace(5, len(data) - 1, 40).astype(int)]:
        path.write_bytes(data[:size])
        refused(path, "cut short")


def test_no_changed_byte_changes_the_model(path, tmp_path):
    data, rng, refusals = path.read_bytes(), np.random.default_rng(0), 0
    places = [*rng.integers(len(data), size=60), *range(0, 80, 2), *range(-400, 0, 3)]
    for place in places:
        changed = bytearray(data)
        changed[place] ^= int(rng.integers(1, 256))
        path.write_bytes(changed)
        try:
            model = gl.load(path)
        except ValueError:
            refusals += 1
        else:  # The byte was a date or the like.
            gl.save(model, tmp_path / "second")
            assert (tmp_path / "second").read_bytes() == data
    assert refusals > len(places) / 2


@pytest.mark.parametrize("data", [b"", b"a,b\n1,2\n", pickle.dumps(print)], ids=str)
def test_another_kind_of_file_is_refused(path, data):
    path.write_bytes(data)
    refused(path, "not a model file")


def test_another_zip_a_folder_and_an_absent_file_are_refused(path):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("xl/workbook.xml", "")
    refused(path, "without a manifest.json")
    path.unlink()
    refused(path, "cannot be read")
    path.mkdir()
    refused(path, "cannot be read")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda m, _: m.update(version=9, novelty=1), "version 9, from a newer.*Upgrade"),
        (lambda m, _: part(m, "predictor")["fields"].update({"typical-variance": 1}), "checksum"),
        (lambda m, _: m.pop("checksum"), "checksum"),
        (lambda _, f: f.update({FLOATS: f[FLOATS][:-8] + bytes(range(8))}), "not the array"),
        (lambda _, f: f.update({FLOATS: f[FLOATS][:-8]}), "not the array"),
        (lambda _, f: f.update({FLOATS: pickle.dumps(print)}), "not the array"),
        (lambda _, f: f.pop(FLOATS), "lacks the member"),
        (lambda _, f: f.update({"../extra.npy": b""}), "stray member"),
    ],
)
def test_an_altered_or_newer_file_is_refused(path, rewrite, change, message):
    rewrite(change)
    refused(path, message)


def field(name, key, value):
    return lambda manifest, _: part(manifest, name)["fields"].update({key: value})


def floats(*shape):
    return {"$array": {"pool": "float64", "start": 0, "shape": shape}}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda m, _: m.update(estimator="os.system"), "estimator: 'os.system' is unknown"),
        (lambda m, _: m.update(estimator="margin-network"), "model: it is not a margin-network"),
        (lambda m, _: part(m, "term").update(type="os.system"), r"parts\[\d+\].type"),
        (lambda m, _: m["pools"]["float64"].update(length=10**12), "not the array"),
        (lambda m, _: part(m, "term")["fields"].pop("name"), "fields.name: this field is missing"),
        (field("term", "__class__", 1), "no such field"),
        (field("term", "name", {"$eval": "1"}), r"the tag '\$eval' is unknown"),
        (field("term", "members", "all"), "members: it holds the wrong kind"),
        (field("term", "name", {"$part": 10**6}), "no such part"),
        (field("profile", "share", floats(10**6, 10**6)), "outside its pool"),
        (field("tables", "values", floats(2, 1)), "do not fit together"),
        (field("scale", "dimensions", 10**6), "do not fit together"),
        (field("copula", "precision", floats(1, 1)), "do not fit together"),
        (field("additive-regressor", "learned", None), "not fitted"),
    ],
)
def test_a_forged_checksum_does_not_get_a_wrong_manifest_through(path, rewrite, change, message):
    rewrite(change, forged=True)
    refused(path, message)


def test_any_forged_value_is_refused_or_loads_without_another_error(models, path, rewrite):
    junk = [None, -1, 2**70, "x", [], [[]], {}, {"$part": 0}, {"$tuple": 3}, floats(), floats(3)]
    rng, refusals = np.random.default_rng(0), 0

    def spoil(manifest, _):
        node = manifest
        key = str(rng.choice(["parts"] * 8 + ["model", "own-kernels", "caches"]))
        while isinstance(node[key], dict | list) and node[key] and rng.random() < 0.9:
            node = node[key]
            keys = list(node) if isinstance(node, dict) else range(len(node))
            key = keys[rng.integers(len(keys))]
        node[key] = junk[rng.integers(len(junk))]

    for model in models.values():
        gl.save(model, path)
        data = path.read_bytes()
        for _ in range(15):
            path.write_bytes(data)
            rewrite(spoil, forged=True)
            try:
                gl.load(path)
            except ValueError:
                refusals += 1
    assert refusals > 75


UNDER_CAPS = """
import resource, sys
from graphlearn import load
pages = int(open("/proc/self/statm").read().split()[0])
resource.setrlimit(resource.RLIMIT_AS, (pages * resource.getpagesize() + 100 * 2**20,) * 2)
spent = int(sum(resource.getrusage(resource.RUSAGE_SELF)[:2]))
resource.setrlimit(resource.RLIMIT_CPU, (spent + 10,) * 2)
for name in sys.argv[1:]:
    try:
        load(name)
    except ValueError as error:
        print(error)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="the caps are set through /proc and rlimit")
def test_oversized_files_are_refused_under_caps_on_memory_and_time(path, rewrite, tmp_path):
    with (
        zipfile.ZipFile(tmp_path / "bomb", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        archive.open("manifest.json", "w") as member,
    ):
        for _ in range(200):
            member.write(b" " * 2**20)
    # The same member, claiming to be small.
    data = bytearray((tmp_path / "bomb").read_bytes())
    struct.pack_into("<I", data, data.rindex(b"PK\x01\x02") + 24, 1000)
    (tmp_path / "liar").write_bytes(data)
    # A directory of two million entries, as a sparse file.
    with (tmp_path / "crowd").open("wb") as file:
        file.write(b"PK\x03\x04")
        file.seek(size := 2_000_000 * 64)
        file.write(struct.pack("<4s4H2LH", b"PK\x05\x06", 0, 0, 9, 9, size - 4, 4, 0))
    rewrite(lambda _, members: members.update({"manifest.json": "[" * 10**6}))
    expected = {
        "bomb": "too large: it would unpack to 209,715,200 bytes",
        "liar": "corrupt",
        "crowd": "far more members",
        path.name: "nested too deeply",
    }
    command = [sys.executable, "-c", UNDER_CAPS, *expected]
    lines = subprocess.check_output(command, cwd=tmp_path, text=True).splitlines()
    for line, message in zip(lines, expected.values(), strict=True):
        assert message in line
