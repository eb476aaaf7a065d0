"""Brings what lies outside docs/ into the site, so that one link serves it and a checkout."""

import os
import re
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files
from mkdocs.structure.pages import Page

DOCS = Path(__file__).resolve().parents[1]
ROOT = DOCS.parent
ROOT_PAGES = {ROOT / "README.md": "index.md", ROOT / "CHANGELOG.md": "changelog.md"}
RELATIVE_LINK = re.compile(r"(?<=\]\()(?!\w+:)[^)#\s]+")


def on_files(files: Files, config: MkDocsConfig) -> Files:
    linked = {
        _target(page, link)
        for page in (*ROOT_PAGES, *DOCS.glob("*.md"))
        for link in RELATIVE_LINK.findall(page.read_text())
    }
    for path in sorted(linked | ROOT_PAGES.keys()):
        if path.is_file() and not path.is_relative_to(DOCS):
            files.append(File.generated(config, _address(path), abs_src_path=str(path)))
    return files


def on_page_markdown(markdown: str, page: Page, **others: object) -> str:
    source = Path(str(page.file.abs_src_path))
    return RELATIVE_LINK.sub(lambda link: _address(_target(source, link[0])), markdown)


def _target(page: Path, link: str) -> Path:
    return (page.parent / link).resolve()


def _address(path: Path) -> str:
    if path.is_relative_to(DOCS):
        return path.relative_to(DOCS).as_posix()
    # As text, which a browser shows rather than downloads.
    return ROOT_PAGES.get(path) or f"source/{os.path.relpath(path, ROOT)}.txt"
