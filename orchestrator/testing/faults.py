"""What can go wrong with an attempt, and how the driver makes it so."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Literal

from orchestrator.core import outcomes as o
from orchestrator.errors import Rejected
from orchestrator.running import failures
from orchestrator.running.work import Work
from orchestrator.store.transactions import Series
from orchestrator.testing import transactions
from orchestrator.testing.tasks import Task

Kind = Literal["refuse", "error", "hang", "lose_reply", "crash_before", "crash_after", "duplicate"]


class InjectedError(Exception):
    pass


class _Crash(Exception):
    pass


@dataclass(eq=False, kw_only=True)
class Fault:
    """`times` counts down. None is for every attempt."""

    kind: Kind
    matches: Callable[[Task], bool]
    times: int | None
    error: Exception | None = None
    #: After so many strikes, the target gives up as if it had no attempts left.
    patience: float = math.inf
    #: The attempts that hung, and have not been released.
    hung: list[Task] = field(default_factory=list)
    struck: bool = False
    #: What to tell the test if it never strikes. Empty if it need not.
    complaint: str = ""

    def strikes(self, task: Task) -> bool:
        if self.times == 0 or task.method is None or not self.matches(task):
            return False
        self.times = self.times and self.times - 1
        self.patience -= 1
        return True


def require_struck(faults: Iterable[Fault], *, where: str = "") -> None:
    if complaints := dict.fromkeys(f.complaint for f in faults if f.complaint and not f.struck):
        raise AssertionError(
            f"A fault never struck{where}, so what it stands for was not tested:\n"
            + "".join(f"  {complaint}\n" for complaint in complaints)
            + "Set it before its target runs, and run the saga that far. An earlier fault on the "
            "same target goes first. If it need not strike, pass optional=True."
        )


@dataclass(frozen=True)
class Call:
    """One attempt at a user's method, and what came of it if it did not simply succeed."""

    task: Task
    mishap: str = ""
    #: The methods that ran to their end, which may be a handler's `@refused` method.
    finished: tuple[Callable[..., Any], ...] = field(default=(), compare=False)

    def __str__(self) -> str:
        return f"{self.task.name}: {self.mishap}" if self.mishap else self.task.name


def perform(task: Task, fault: Fault | None, hang_for: Callable[[float], None]) -> list[Call]:
    """Run and record an attempt."""
    kind, work = fault.kind if fault else None, task.work()
    remote = work.kind == "participant"  # its failures reach the saga only as silence
    if fault and kind == "hang":
        fault.hung.append(task)
        hang_for(work.policy.timeout)
        if not remote:
            task.record(work, _spent(failures.timed_out(work), fault))
        return [Call(task, "hung")]
    if kind == "crash_before" and task.external:
        outcome: o.Outcome = o.Lost()
        calls = [Call(task)] if task.method else []
    else:
        # An external handler writes a record after its call. It must not get that far.
        unrecorded = task.role == "handler" and task.external and kind in _MISHAPS
        outcome, calls = _run(task, work, fault, cut_short=unrecorded or kind == "crash_before")
    calls = [replace(call, mishap=_MISHAPS.get(kind, call.mishap)) for call in calls]
    if kind == "duplicate":
        again, repeats = _run(task, copy := task.work(), None)
        task.record(work, outcome)
        task.record(copy, again)
        return calls + [replace(call, mishap="duplicate") for call in repeats]
    if kind in _MISHAPS:
        outcome = failures.timed_out(work) if kind == "lose_reply" else o.Lost()
    if not (remote and kind in _MISHAPS):
        task.record(work, _spent(outcome, fault))
    return calls


def land(task: Task) -> tuple[list[Call], Callable[[], None]]:
    """Let an attempt that hung take effect. Also returns what would report its outcome."""
    outcome, calls = _run(task, work := task.work(), None)
    late = [replace(call, mishap=call.mishap or "late") for call in calls]
    return late, partial(task.record, work, outcome)


def _spent(outcome: o.Outcome, fault: Fault | None) -> o.Outcome:
    if fault and fault.patience <= 0 and isinstance(outcome, o.Errored):
        return o.GaveUp(outcome.error)
    return outcome


_MISHAPS: dict[Kind | None, str] = {
    "lose_reply": "reply lost",
    "crash_before": "crashed before its effect",
    "crash_after": "crashed after its effect",
}


def _mishap(outcome: o.Outcome) -> str:
    match outcome:
        case o.Refused():
            return "refused"
        case o.NotYet():
            return "not yet"
        case o.Errored() | o.GaveUp() | o.Unstorable():
            return "error"
    return ""


def _run(
    task: Task, work: Work, fault: Fault | None, *, cut_short: bool = False
) -> tuple[o.Outcome, list[Call]]:
    """Also returns its call, unless a record spared it from calling the user's code."""
    finished: list[Callable[..., Any]] = []
    raised: list[BaseException] = []
    calls = 0

    def invoke(method: Callable[..., Any], *arguments: object) -> Any:
        nonlocal calls
        calls += 1
        struck = fault if calls == 1 else None  # a second call is that of a @refused method
        try:
            if struck and struck.error is not None:
                raise struck.error
            result = type(work).invoke(work, method, *arguments)
        except BaseException as error:
            raised.append(error)
            raise
        # A participant's command stands for the saga's method that sent it.
        finished.append(task.method or method if calls == 1 else method)
        if struck and cut_short:
            raise _Crash
        return result

    work.invoke = invoke  # type: ignore[method-assign]
    work.begin()
    if work.policy.external:
        with transactions.like_autocommit():
            outcome = work.run(Series())
    else:
        outcome = work.run(Series())
    for error in raised:
        if not isinstance(error, Exception):
            raise error  # Ctrl-C, or the test runner's own way to end a test
    if not (calls and task.method):
        return outcome, []
    mishap = "refused" if raised and isinstance(raised[0], Rejected) else _mishap(outcome)
    return outcome, [Call(task, mishap, tuple(finished))]
