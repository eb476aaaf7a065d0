"""Reads the pages, and runs their Python blocks as one module for each page."""

import ast
import re
from dataclasses import dataclass
from types import ModuleType

from tests.support import ROOT

PAGES = {
    path.name: path
    for path in (ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md")))
}
_BLOCK = re.compile(
    r"^(?P<mark><!-- not run: [^\n]+ -->\n+)?```(?:python|py)\n(?P<code>.*?)^```", re.M | re.S
)


@dataclass(frozen=True)
class Block:
    page: str
    line: int
    code: str
    runs: bool

    def parse(self):
        """With the page's own line numbers, for tracebacks."""
        return ast.parse("\n" * self.line + self.code, str(PAGES[self.page]))


def text_of(page):
    return PAGES[page].read_text()


def blocks_of(page):
    text = text_of(page)
    return [
        Block(page, text.count("\n", 0, found.start("code")), found["code"], not found["mark"])
        for found in _BLOCK.finditer(text)
    ]


class Page(ModuleType):
    """Its attributes are the blocks' globals. It notes what has yet to be run or called."""

    def __init__(self, name, given):
        super().__init__("tests.lab.manual")  # so that its models belong to an installed app
        vars(self).update(given, _called=self._note_call)
        self._waiting = [block for block in blocks_of(name) if block.runs]
        self._uncalled = set()

    def play(self, containing="", **given):
        """Run, in order, the waiting blocks that contain this text."""
        vars(self).update(given)
        chosen = [block for block in self._waiting if containing in block.code]
        assert chosen, f"No block that is yet to run contains {containing!r}."
        for block in chosen:
            self._waiting.remove(block)
            self._execute(block, self._watch_calls(block.parse()))

    def borrow(self, page, containing):
        """Run a block of another page, which these ones build on."""
        (block,) = (block for block in blocks_of(page) if containing in block.code)
        self._execute(block, block.parse())

    def leftovers(self):
        return [f"The block at line {block.line} never ran." for block in self._waiting] + [
            f"{name}() at line {line} was never called." for line, name in sorted(self._uncalled)
        ]

    def _execute(self, block, tree):
        exec(compile(tree, str(PAGES[block.page]), "exec"), vars(self))

    def _watch_calls(self, tree):
        for node in list(ast.walk(tree)):
            if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
                self._uncalled.add(place := (node.lineno, node.name))
                (note,) = ast.parse(f"_called({place})").body
                node.body.insert(0, note)
        return tree

    def _note_call(self, place):
        self._uncalled.discard(place)
