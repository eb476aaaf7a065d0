"""What the pages point to exists. `./run lint` checks the site's links as well."""

import re

import pytest

from tests.docs.pages import PAGES, text_of
from tests.support import ROOT


def links_of(name):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text_of(name)):
        yield (PAGES[name].parent / (path or name)).resolve(), anchor


def anchors_of(path):
    headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("name", PAGES)
def test_the_links_lead_somewhere(name):
    for target, anchor in links_of(name):
        assert target.exists()
        assert not anchor or anchor in anchors_of(target)


def test_the_readme_leads_to_every_page():
    linked = {target for target, _ in links_of("README.md")}

    assert set(PAGES.values()) - linked == {PAGES["README.md"]}


def test_the_tests_that_the_guarantees_name_exist():
    named = re.findall(r"`(tests/[^`:]+)(?:::([^`]+))?`", text_of("guarantees.md"))

    assert any(name for _, name in named)
    for path, name in named:
        assert (ROOT / path).exists(), path
        assert not name or f"\ndef {name}(" in (ROOT / path).read_text(), f"{path}::{name}"
