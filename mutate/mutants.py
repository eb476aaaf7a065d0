"""Each change that cosmic-ray's operators can make to the core."""

import ast
import os
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from hashlib import blake2b
from pathlib import Path
from typing import Any

from cosmic_ray.ast import ast_nodes, get_ast
from cosmic_ray.operators.provider import OperatorProvider

from mutate.loading import CORE, source_of

Position = tuple[int, int]
_PROVIDER = OperatorProvider()
# Those that take arguments need a variable's name, and cosmic-ray leaves them out by default too.
_OPERATORS = {name: _PROVIDER[name]() for name in _PROVIDER if not _PROVIDER[name].arguments()}
_SWAPS = ("_Is_Eq", "_Eq_Is", "_IsNot_NotEq", "_NotEq_IsNot")
_ENUM_MEMBER = re.compile(r" [A-Z]\w+\.[A-Z_]+\b(?!\.)")


@dataclass(frozen=True)
class Mutant:
    name: str  # it stays the same while its line does
    path: Path
    line: int
    statement: range  # the lines of which one runs whenever the change does
    in_function: bool
    operator: str
    node: Any
    index: int
    is_synonym: bool  # it swaps `is` and `==`, or their negations, before an enum's member

    def source(self) -> str:
        """This changes the syntax tree that mutants share, so it is for a forked process."""
        root, siblings = self.node.get_root_node(), self.node.parent.children
        before, place = root.get_code(), [x is self.node for x in siblings].index(True)
        if self.operator == "AddNot" and (test := self.node.children[1]).type == "namedexpr_test":
            self.node.children[1] = get_ast(f" ({test.get_code().strip()})")
        changed = _OPERATORS[self.operator].mutate(self.node, self.index)
        siblings[place : place + 1] = [] if changed is None else [changed]
        after: str = root.get_code()
        original = source_of(self.path)
        start = _in_common(before, after)
        rest = _in_common(before[start:][::-1], after[start:][::-1])
        return original[:start] + after[start : len(after) - rest] + original[len(before) - rest :]


def _in_common(one: str, other: str) -> int:
    return len(os.path.commonprefix([one, other]))  # noqa: RUF071


@cache
def digest(*paths: Path) -> str:
    return blake2b("".join(map(source_of, paths)).encode(), digest_size=8).hexdigest()


def mutants_of(path: Path) -> Iterator[Mutant]:
    text = source_of(path)
    tree, lines, seen = ast.parse(text), text.splitlines(), Counter[str]()
    exempt = list(_exempt(tree))
    statements, in_functions = _statements(tree), _function_bodies(tree)
    for node in ast_nodes(get_ast(_without_match(text, tree))):
        if not _is_code(node) or any(start <= node.start_pos < end for start, end in exempt):
            continue
        for operator_name, operator in _OPERATORS.items():
            for index, ((line, _), (last, end)) in enumerate(operator.mutation_positions(node)):
                name = f"{path.relative_to(CORE)} {operator_name} {lines[line - 1].strip()}"
                seen[name] += 1
                before_member = bool(_ENUM_MEMBER.match(lines[last - 1], end))
                yield Mutant(
                    name=f"{name} {seen[name]}",
                    path=path,
                    line=line,
                    statement=statements.get(line, range(line, line + 1)),
                    in_function=line in in_functions,
                    operator=operator_name,
                    node=node,
                    index=index,
                    is_synonym=before_member and operator_name.endswith(_SWAPS),
                )


def _is_code(node: Any) -> bool:
    """cosmic-ray takes a signature's `*` and a dict's `**` for arithmetic."""
    if node.type == "operator":
        return node.parent.type not in ("parameters", "dictorsetmaker")
    return node.type not in ("name", "string")


def _without_match(text: str, tree: ast.Module) -> str:
    """parso cannot read `match`, so it is shown loops and conditions of the same length."""
    lines = text.splitlines(keepends=True)
    for node in ast.walk(tree):
        if isinstance(node, ast.Match):
            lines[node.lineno - 1] = lines[node.lineno - 1].replace("match", "while", 1)
            for line in (case.pattern.lineno - 1 for case in node.cases):
                lines[line] = re.sub(r"\bif\b", "or", lines[line], count=1)
                lines[line] = lines[line].replace("case", "if  ", 1)
    return "".join(lines)


def _exempt(tree: ast.Module) -> Iterator[tuple[Position, Position]]:
    """Annotations, and what only looks like an expression once `match` is disguised."""
    for node in ast.walk(tree):
        if hint := getattr(node, "annotation", None) or getattr(node, "returns", None):
            yield _start(hint), _end(hint)
        elif isinstance(node, ast.Match):
            yield _start(node), _start(node.subject)
        elif isinstance(node, ast.match_case):
            yield (node.pattern.lineno, 0), _start(node.guard) if node.guard else _end(node.pattern)


def _start(node: Any) -> Position:
    return node.lineno, node.col_offset


def _end(node: Any) -> Position:
    return node.end_lineno, node.end_col_offset


def _lines(first: ast.AST, last: ast.AST) -> range:
    return range(_start(first)[0], _end(last)[0] + 1)


def _statements(tree: ast.Module) -> dict[int, range]:
    simple = (x for x in ast.walk(tree) if isinstance(x, ast.stmt) and not hasattr(x, "body"))
    spans = (_lines(node, node) for node in simple if not isinstance(node, ast.Match))
    return {line: span for span in spans for line in span}


def _function_bodies(tree: ast.Module) -> set[int]:
    functions = (node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef))
    return {line for node in functions for line in _lines(node.body[0], node.body[-1])}
