"""The manual's examples and the vignettes run, and its links lead somewhere."""

import re
import runpy
import shlex
from pathlib import Path

import pytest

from stattrees.cli import main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
RENDER = runpy.run_path(ROOT / "vignettes" / "render.py")


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path, monkeypatch):
    (tmp_path / "data").symlink_to(ROOT / "data")
    monkeypatch.chdir(tmp_path)


@pytest.mark.filterwarnings("ignore::stattrees.DataWarning")
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_examples_run_and_links_resolve(page):
    """A block marked `py` is a sketch that needs the reader's own data or cluster."""
    text, variables = page.read_text("utf-8"), {}
    for language, code in re.findall(r"```(\w*)\n(.*?)```", text, re.DOTALL):
        if language == "python":
            exec(code, variables)
        for command in re.findall(r"(?:^|/)stattrees (.*)", code.replace("\\\n", ""), re.MULTILINE):
            assert main(shlex.split(command)) == 0
    for target in re.findall(r"\]\((?!http|#)([^)#]+)", text):
        assert (page.parent / target).exists(), target


def test_the_reference_is_up_to_date():
    """If not, run docs/write_reference.py."""
    writer = runpy.run_path(ROOT / "docs" / "write_reference.py")
    assert writer["reference"]() == writer["PAGE"].read_text("utf-8")


@pytest.mark.parametrize("vignette", RENDER["VIGNETTES"], ids=lambda path: path.stem)
def test_a_vignette_gives_the_numbers_of_its_rendered_copy(vignette, tmp_path):
    RENDER["render"](vignette, tmp_path)
    stored = ROOT / "vignettes" / "rendered" / f"{vignette.stem}.md"
    assert (tmp_path / stored.name).read_text("utf-8") == stored.read_text("utf-8")
