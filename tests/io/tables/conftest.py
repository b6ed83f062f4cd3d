import warnings

import pytest

import graphlearn as gl


class Reader:
    """Saves text as a file and reads it, keeping the notices."""

    def __init__(self, folder):
        self.folder, self.notices = folder, ""

    def save(self, content, name="table.csv"):
        path = self.folder / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def file(self, path, **options):
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", gl.DataWarning)
            frame = gl.read_table(path, **options)
        self.notices = "\n".join(str(notice.message) for notice in caught)
        return frame

    def __call__(self, content, name="table.csv", **options):
        return self.file(self.save(content, name), **options).to_dict(as_series=False)

    def column(self, cells, separator=",", **options):
        rows = [
            f'{at}{separator}"{cell.replace(chr(34), 2 * chr(34))}"'
            for at, cell in enumerate(cells)
        ]
        return self("\n".join([f"n{separator}x", *rows]), **options)["x"]


@pytest.fixture
def read(tmp_path):
    return Reader(tmp_path)


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr("graphlearn.io.tables._bytes.BLOCK_BYTES", 2048)
