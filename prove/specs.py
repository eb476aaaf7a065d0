"""A saga as its author and its services know it. Time is counted in beats."""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Literal

# Every timeout, timer and settling period lasts one beat. A provider remembers a key for two.
KEY_WINDOW = 2

Place = Literal["before", "pivot", "after"]
# A "relay" is a remote participant whose own command is external. "nothing" is an undo-only step.
Medium = Literal[
    "database", "external", "callback", "remote", "relay", "signal", "timer", "child", "nothing"
]
# How an undo with no result looks: the provider replays its key's first answer, it asks whether
# the action landed, or it asks whether anything is left to reverse.
Look = Literal["replays", "landed", "left"]
REMOTE = ("remote", "relay")
CALLS = ("external", "callback")
EFFECTIVE = ("database", *CALLS, *REMOTE)


@dataclass(frozen=True)
class Step:
    medium: Medium
    place: Place = "before"
    name: str = ""
    after: tuple[str, ...] = ()
    attempts: int = 1
    undo: Medium | None = None
    look: Look = "replays"
    undo_answers: bool = True
    on_refusal: bool = False
    undo_first: bool = False  # its undo waits for no other
    check: bool = False
    poll: bool = False
    conditional: bool = False
    items: int = 0
    concurrency: int = 1
    partial: bool = False
    locks: Literal["wait", "try"] | None = None
    gated: bool = False
    remedies: str | None = None
    timeout: Literal["fixed", "computed"] | None = None
    fallback: Literal["value", "skip"] | None = None
    until: bool = False
    question: bool = False
    late: Medium | None = None
    child: "Spec | None" = None

    def __str__(self) -> str:
        return f"{self.name}: {self.medium}{_options(self, 'name', 'medium')}"


@dataclass(frozen=True)
class Spec:
    steps: tuple[Step, ...]
    restarts: int = 0
    deadline: bool = False
    pauses: bool = False
    extensions: bool = False
    upgrades: bool = False
    drops: str | None = None  # the step that its next version lacks
    announces: bool = False  # its database actions hold events for its completion
    refusal_code: str = "refused"

    def __str__(self) -> str:
        return f"[{'; '.join(map(str, self.steps))}]{_options(self, 'steps')}"

    @cached_property
    def by_name(self) -> dict[str, Step]:
        return {step.name: step for step in self.steps}

    @cached_property
    def pivot(self) -> Step | None:
        return next((step for step in self.steps if step.place == "pivot"), None)

    @cached_property
    def ancestors(self) -> dict[str, frozenset[str]]:
        found: dict[str, frozenset[str]] = {}
        for step in self.steps:
            found[step.name] = frozenset(step.after).union(*(found[name] for name in step.after))
        return found

    @cached_property
    def remedied(self) -> frozenset[str]:
        return frozenset(step.remedies for step in self.steps if step.remedies)


@dataclass(frozen=True)
class Scope:
    """How much may go wrong in a search."""

    faults: int = 2
    # The mishaps that differ from a common one only in how they are counted, and repeats.
    rare: bool = True
    # Without it there is one worker, and only a fault or its own action's news interrupts it.
    # Time then passes only when something is due, each saga sees that and its notices at once,
    # and a person answers only while the worker is idle.
    overlap: bool = True
    audit: bool = False  # replay each decision's events, and record what was reached

    def __str__(self) -> str:
        mishaps = "all" if self.rare else "common"
        return f"{self.faults} of {mishaps} faults{'' if self.overlap else ', one worker'}"


def _options(value: Step | Spec, *hidden: str) -> str:
    given = ((f.name, getattr(value, f.name), f.default) for f in fields(value))
    words = [
        name if now is True else f"{name}={'+'.join(now) if isinstance(now, tuple) else now}"
        for name, now, default in given
        if name not in hidden and now != default
    ]
    return f"({', '.join(words)})" if words else ""
