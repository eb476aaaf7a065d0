"""The words in which the world and the core's adapter talk. None of them is the core's own."""

from collections.abc import Hashable
from typing import Literal, Protocol

from msgspec import Struct

from prove.specs import Spec


class Violation(Exception):
    """`rule` is the same for every breach of one kind."""

    def __init__(self, rule: str, detail: object = "") -> None:
        super().__init__(f"{rule}: {detail}" if detail else rule)
        self.rule = rule


class Value(Struct, frozen=True, cache_hash=True, gc=False):
    pass


class Action(Value, frozen=True):
    """One thing that may happen outside. For a late signal, `item` is the signal's number."""

    saga: str
    step: str
    generation: int = 0
    item: int = 0
    late: bool = False

    def __str__(self) -> str:
        item = f"[{self.item}]" if self.item else ""
        again = f" (try {self.generation + 1})" if self.generation else ""
        return f"{'late signal of ' * self.late}{self.saga}.{self.step}{item}{again}"


Kind = Literal["action", "undo", "check", "settle", "prepare", "spawn", "judge", "handler"]


class Work(Value, frozen=True):
    """A job, as the code that runs it sees it. `job` and `ticket` mean something to the adapter."""

    kind: Kind
    action: Action
    key: str
    action_key: str
    job: Hashable
    ticket: Hashable = None
    undoes: bool = False  # it is an undo, or settles one
    gets_result: bool = False
    sees_doubt: bool = False  # a remedy is told that its step may have happened
    expired: bool = False  # the worker will not run it, since its key is too old

    def __str__(self) -> str:
        return f"{self.kind} of {self.action} <{self.key.partition(':')[2]}>"


Answer = Literal["retry", "done", "not_done", "decline", "dismiss"]
Reason = Literal[
    "failed", "in_doubt", "late_success", "held_back", "late_signal", "unconfirmed", "child"
]


class Shown(Value, frozen=True):
    """Something that a person is asked to look at."""

    reason: Reason
    action: Action
    undo: bool
    answers: tuple[Answer, ...]
    ticket: Hashable

    def __str__(self) -> str:
        return f"{'the undo of ' * self.undo}{self.action} ({self.reason})"


class View(Value, frozen=True):
    id: str
    parent: Action | None
    status: str
    generation: int
    ended: bool
    undoing: bool
    paused: bool
    work: tuple[Work, ...]  # what can be claimed now
    running: tuple[Work, ...]  # what is claimed
    awaited: frozenset[Hashable]  # the jobs that wait to be called back
    gated: tuple[Hashable, ...]  # the jobs that queue at a gate
    shown: tuple[Shown, ...]
    due: int | None  # in how many beats time changes something; 0 if a tick is owed
    succeeded: frozenset[Action]  # what its code would be told has succeeded
    skipped: frozenset[str]
    open_waits: tuple[str, ...]
    taken: tuple[tuple[Action, int], ...]  # the waits that ended with signals, and with how many
    late: tuple[Action, ...]  # the late signals that a handler or a person has now
    deadlines: tuple[str | None, ...]  # those that can be extended: waits', or the saga's own
    upgradable: bool
    dropped: str | None  # the step that an upgrade has taken away


Verb = Literal[
    "tick", "claim", "probe", "report", "reply", "notice", "answer", "cancel", "signal", "pause",
    "resume", "extend", "upgrade", "hold", "call", "grant", "deny", "lose", "start",
]  # fmt: skip


class Say(Value, frozen=True):
    """What the world tells a saga. `current` is false for a former attempt or hold."""

    verb: Verb
    about: Hashable = None
    word: str = ""
    current: bool = True


Deed = Literal[
    "start_child", "tell_child", "tell_children", "tell", "ask_for_lock", "stop_asking",
    "close_hold", "free_locks", "send_command", "stop_command", "leave_gate", "publish",
]  # fmt: skip


class Out(Value, frozen=True):
    """What a saga does to the world."""

    deed: Deed
    about: Hashable = None
    action: Action | None = None


class Saga(Protocol):
    """One state of one saga. Equal states are the same object."""

    spec: Spec
    view: View

    def hear(self, say: Say) -> "tuple[Saga, tuple[Out, ...]]": ...

    def after(self, beats: int) -> "Saga": ...

    def child(self, start: Out) -> "tuple[Saga, tuple[Out, ...]]": ...
