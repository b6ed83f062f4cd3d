"""The examples and the manual's Python and console blocks run, and its links lead somewhere."""

import re
import runpy
import shlex
from pathlib import Path

import pytest
from click.testing import CliRunner

from graphlearn.cli import main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def script_of(page, language="python"):
    return "\n".join(
        re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.S | re.M)
    )


@pytest.mark.parametrize("path", sorted((ROOT / "examples").glob("*.py")), ids=lambda p: p.stem)
def test_an_example_runs_from_any_folder(path, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(path), run_name="__main__")
    assert capsys.readouterr().out


@pytest.mark.filterwarnings("ignore:left .* of the gaps that do not apply")
@pytest.mark.parametrize("page", [p for p in PAGES if script_of(p)], ids=lambda p: p.stem)
def test_a_pages_blocks_run_as_one_script(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (script := tmp_path / "page.py").write_text(script_of(page), "utf-8")
    runpy.run_path(str(script), run_name="__main__")
    for line in filter(None, script_of(page, "console").splitlines()):
        program, *arguments = shlex.split(line)
        result = CliRunner().invoke(main, arguments, catch_exceptions=False)
        assert (program, result.exit_code) == ("graphlearn", 0), result.stderr
    shown = capsys.readouterr().out or len(list(tmp_path.iterdir())) > 1
    assert shown or "assert " in script_of(page)


@pytest.mark.parametrize("page", PAGES, ids=lambda p: p.stem)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
