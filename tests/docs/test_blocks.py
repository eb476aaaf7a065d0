"""No page's code escapes the tests."""

import re
from pathlib import Path

import pytest

from tests.docs.pages import PAGES, Page, blocks_of, text_of
from tests.support import ROOT

TESTS = "".join(path.read_text() for path in Path(__file__).parent.glob("test_*.py"))
WITH_A_TEST = set(re.findall(r'with page\("([^"]+)"', TESTS))
QUICKSTART = "quickstart.md"  # its blocks are the files of a new project
OTHERS = [name for name in PAGES if name not in {*WITH_A_TEST, QUICKSTART}]


@pytest.mark.parametrize("name", [n for n in OTHERS if any(b.runs for b in blocks_of(n))])
def test_a_page_with_no_test_of_its_own_runs_as_it_stands(page, name):
    with page(name) as it:
        it.play()


@pytest.mark.parametrize("name", [name for name in PAGES if name != QUICKSTART])
def test_every_block_is_found_and_compiles(name):
    blocks = blocks_of(name)

    assert len(blocks) == len(re.findall(r"(?:```|~~~) *py", text_of(name), re.IGNORECASE))
    for block in blocks:
        compile(block.parse(), name, "exec")


def test_the_quickstart_has_a_test_elsewhere():
    assert any(QUICKSTART in path.read_text() for path in ROOT.glob("tests/adoption/*.py"))


def test_code_that_has_not_run_is_reported(tmp_path, monkeypatch):
    monkeypatch.setitem(PAGES, "new.md", tmp_path / "new.md")
    PAGES["new.md"].write_text(
        "```python\ndef used(): ...\ndef unused(): ...\nused()\n```\n"
        "<!-- not run: it fails -->\n```python\n1 / 0\n```\n"
        "```python\nforgotten = 1\n```\n"
    )
    it = Page("new.md", {})

    it.play("def ")

    assert it.leftovers() == [
        "The block at line 10 never ran.",
        "unused() at line 3 was never called.",
    ]
