"""A graph in Mermaid's flowchart syntax."""

import re
from collections.abc import Iterator

from orchestrator.api.operations.inspection import Graph, Node
from orchestrator.observability.wording import printable

_SHAPES = {"pivot": ("{{", "}}"), "retriable": ("([", "])"), "ending": ("([", "])")}
# Each colour, and the states that get it.
_TINTS = {
    "good": ("#2e7d32", {"succeeded", "done_by_hand", "seen"}),
    "busy": ("#1565c0", {"queued", "running", "waiting", "undoing"}),
    "warn": ("#b45309", {"retrying", "held", "undone"}),
    "bad": ("#c62828", {"parked", "failed", "in_doubt"}),
    "idle": ("#6b7280", {"skipped", "withdrawn", "declined"}),
}
_MAY_BE_SYNTAX = re.compile(r"[^\w ,.()-]|(?<![^\W_])_")


def lines(graph: Graph) -> Iterator[str]:
    # A step's name could be a keyword, such as "end", so nodes go by number.
    ids = {node.name: f"n{place}" for place, node in enumerate(graph.nodes)}
    yield "flowchart TD"
    for node in graph.nodes:
        opening, closing = _SHAPES.get(node.kind, ("[", "]"))
        yield f'    {ids[node.name]}{opening}"{_label(node)}"{closing}'
    for before, after in graph.edges:
        yield f"    {ids[before]} --> {ids[after]}"
    for tint, (colour, states) in _TINTS.items():
        if tinted := [ids[node.name] for node in graph.nodes if node.state in states]:
            yield f"    classDef {tint} fill:{colour},stroke:{colour},color:#fff"
            yield f"    class {','.join(tinted)} {tint}"


def _label(node: Node) -> str:
    traits = [node.kind if node.kind != "compensable" else "", *node.traits]
    parts = [
        node.name,
        ", ".join(filter(None, traits)),
        f"undone by {node.undo}" if node.undo else "",
        node.summary if node.state else "",
    ]
    return "<br/>".join(_escaped(part) for part in parts if part)


def _escaped(text: str) -> str:
    """As entities, quotes, markup, directives and Markdown are only text."""
    return _MAY_BE_SYNTAX.sub(lambda found: f"#{ord(found[0])};", printable(text))
