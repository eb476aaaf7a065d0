"""What has really happened: the books, the services' records, and all that is still on its way."""

from collections.abc import Callable, Hashable, Iterator
from typing import Any, Literal, cast

from msgspec.structs import replace

from prove.specs import Step
from prove.view import Action, Out, Saga, Say, Shown, Value, Violation, Work


class Account(Value, frozen=True):
    """The truth about one action."""

    effects: int = 0
    reversals: int = 0
    signals: int = 0  # those that a wait ended with
    heard: bool = False  # its saga has been told that it succeeded
    unstorable: bool = False
    looked: bool = False  # an undo has run for it
    answered: bool = False  # a person has spoken for it
    excused: frozenset[str] = frozenset()  # the keys that landed after that, and went unreported
    shown: bool = False  # a person has been shown that it may contradict what the saga did
    declined: bool = False
    weighed: bool = False  # a remedy that a person saw standing beside its step, or still wanted
    own_failure: bool = False  # a child that turned round without being told to

    @property
    def net(self) -> int:
        return self.effects - self.reversals


class Loose(Value, frozen=True):
    """Something that is under way."""

    kind: Literal[
        "attempt",  # a worker has claimed the work
        "command",  # it is being sent to a participant; `word` is set once that has had its turn
        "copy",  # the broker still has a copy of a command
        "request",  # it may yet land at a service; `word` says who would report that
        "report",  # these two are on their way to the saga
        "reply",
    ]
    work: Work
    word: str = ""
    current: bool = True
    sure: bool = True  # it will arrive; otherwise it may never
    age: int = 0

    def __str__(self) -> str:
        return str(self.work)


class Letter(Value, frozen=True):
    """A person's answer. `word` may also be "by_hand"."""

    shown: Shown
    word: str
    stale: bool = False  # the hold that it answers has closed

    def __str__(self) -> str:
        return f"'{self.word}' for {self.shown}"


class Mark(Value, frozen=True):
    kind: Literal[
        "lock", "wants_lock", "in_gate", "published", "retried", "signal", "tried", "denied"
    ]
    owner: str
    about: Hashable = None


_BLANK = Account()


class World:
    """A move changes its own copy, and nothing changes it afterwards."""

    __slots__ = ("ages", "books", "inboxes", "letters", "loose", "marks", "records", "sagas")

    def __init__(self) -> None:
        self.sagas: dict[str, Saga] = {}
        self.books: dict[Action, Account] = {}
        self.records: dict[str, str] = {}  # each key's first answer
        self.ages: tuple[tuple[str, int], ...] = ()  # of the keys whose answer went unheard
        self.inboxes: tuple[tuple[str, Say], ...] = ()
        self.loose: frozenset[Loose] = frozenset()
        self.letters: frozenset[Letter] = frozenset()
        self.marks: frozenset[Mark] = frozenset()

    def copy(self) -> "World":
        twin = World.__new__(World)
        twin.sagas, twin.books = self.sagas.copy(), self.books.copy()
        twin.records, twin.ages, twin.inboxes = self.records.copy(), self.ages, self.inboxes
        twin.loose, twin.letters, twin.marks = self.loose, self.letters, self.marks
        return twin

    def key(self) -> Hashable:
        facts = frozenset((*self.sagas.values(), *self.books.items(), *self.records.items()))
        return facts, self.ages, self.inboxes, self.loose, self.letters, self.marks

    def step(self, action: Action) -> Step:
        return self.sagas[action.saga].spec.by_name[action.step]

    def account(self, action: Action) -> Account:
        return self.books.get(action, _BLANK)

    def enter(self, action: Action, **changes: Any) -> None:
        self.books[action] = replace(self.books.get(action, _BLANK), **changes)

    def add(self, loose: Loose) -> None:
        self.loose |= {loose}

    def drop(self, loose: Loose) -> None:
        self.loose -= {loose}

    def marked(self, kind: str) -> list[Mark]:
        return [mark for mark in self.marks if mark.kind == kind]

    def unmark(self, kind: str, owner: str | None = None) -> None:
        self.marks -= {mark for mark in self.marked(kind) if owner in (None, mark.owner)}

    def children(self, action: Action) -> list[Saga]:
        """Oldest first: an operator's retry starts another."""
        return [saga for saga in self.sagas.values() if saga.view.parent == action]

    def lineage(self, action: Action | None) -> Iterator[Action]:
        """The action, and the child steps that it is part of."""
        while action is not None:
            yield action
            action = self.sagas[action.saga].view.parent

    def shown(self) -> list[Shown]:
        return [shown for saga in self.sagas.values() for shown in saga.view.shown]

    def tell(self, name: str, say: Say) -> bool:
        """Returns whether the saga took any notice."""
        before = self.sagas[name]
        saga, outs = before.hear(say)
        view = saga.view
        if view.parent and view.undoing and not before.view.undoing and say.verb != "notice":
            self.enter(view.parent, own_failure=True)
        self.admit(saga, outs)
        return saga is not before or bool(outs)

    def catch_up(self, name: str) -> None:
        """Any trigger makes a saga see the time, which must not pass for that trigger's doing."""
        if self.sagas[name].view.due == 0:
            self.tell(name, Say("tick"))

    def admit(self, saga: Saga, outs: tuple[Out, ...]) -> None:
        view = saga.view
        self.sagas[view.id] = saga
        for action, signals in view.taken:
            if not self.account(action).signals:
                self.enter(action, effects=1, signals=signals, heard=True)
        for action in view.late:
            self.books.setdefault(action, _BLANK)
        for shown in view.shown:
            if shown.reason in ("late_success", "unconfirmed"):
                for action in self.lineage(shown.action):
                    self.enter(action, shown=True)
        for out in outs:
            self._carry_out(saga, out)

    def _post(self, name: str, notice: Hashable) -> None:
        inboxes = (*self.inboxes, (name, Say("notice", notice)))
        self.inboxes = tuple(sorted(inboxes, key=lambda entry: entry[0]))

    def _carry_out(self, saga: Saga, out: Out) -> None:
        name, parent = saga.view.id, saga.view.parent
        match out.deed:
            case "start_child":
                self.admit(*saga.child(out))
            case "tell_child":
                self._post(self.children(cast(Action, out.action))[-1].view.id, out.about)
            case "tell_children":
                for other in self.sagas.values():
                    if other.view.parent and other.view.parent.saga == name:
                        self._post(other.view.id, out.about)
            case "tell":
                self._post(*cast(tuple[str, Hashable], out.about))
            case "close_hold":
                about = (name, out.about)
                old = {x for x in self.letters if (x.shown.action.saga, x.shown.ticket) == about}
                self.letters = self.letters - old | {replace(x, stale=True) for x in old}
            case "ask_for_lock":
                self.marks |= {Mark("wants_lock", name, out.about)}
            case "stop_asking":
                self.unmark("wants_lock", name)
            case "free_locks":
                held = {m for m in self.marked("lock") if f"{m.owner}/".startswith(f"{name}/")}
                self.marks -= held
                self.unmark("wants_lock", name)
                if held and parent:
                    self.marks |= {Mark("lock", parent.saga)}
            case "send_command":
                self.add(Loose("command", cast(Work, out.about)))
            case "stop_command":
                commands = (x for x in self.loose if x.kind == "command")
                self.loose -= {
                    x for x in commands if (x.work.action.saga, x.work.job) == (name, out.about)
                }
            case "leave_gate":
                self.unmark("in_gate", str(out.about))
            case "publish":
                if parent or saga.view.status != "completed":
                    raise Violation("held events were published before the family completed")
                self.marks |= {Mark("published", name)}


# Whether it is a fault, its words with a {} for each argument, what it does, and the arguments.
Move = tuple[bool, str, Callable[..., object], tuple[Any, ...]]
