"""What an operator could do to some sagas, and to which of their steps and signals."""

import inspect
import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from functools import cache
from types import NoneType
from typing import Any, get_type_hints
from uuid import UUID

from orchestrator.api.operations import operating
from orchestrator.api.operations.inspection.snapshot import Snapshot
from orchestrator.authoring.codec import Codec
from orchestrator.authoring.definition import Definition
from orchestrator.core import holds
from orchestrator.core.records import Response
from orchestrator.core.values import ENDED, Op
from orchestrator.store import sagas


@dataclass(frozen=True)
class Question:
    choices: tuple[str, ...]
    permission: str


@dataclass
class Targets:
    signals: dict[str, bool] = field(default_factory=dict)  # whether a wait for each is open
    questions: dict[str, Question] = field(default_factory=dict)  # the open ones
    deadlines: set[str] = field(default_factory=set)  # of open waits, and "" for the saga's own
    # By step, what may be said of its action and of its undo. A retry is an action of its own.
    steps: dict[str, set[Response]] = field(default_factory=dict)
    undos: dict[str, set[Response]] = field(default_factory=dict)
    late: bool = False
    payload_types: dict[str, str] = field(default_factory=dict)  # by signal
    result_types: dict[str, str] = field(default_factory=dict)  # of `steps`


def of(snapshots: Iterable[Snapshot]) -> Targets:
    found = Targets()
    for seen in snapshots:
        if seen.definition is None:
            continue
        waits = seen.run.waiting_for()
        for name, steps in seen.plan.waits.items():
            if steps[0].wait and not steps[0].wait.personal:
                is_open = any(wait.signal == name for wait in waits)
                found.signals[name] = is_open or found.signals.get(name, False)
                found.payload_types[name] = _spelled(seen.definition.code[steps[0].name].item)
        for wait in waits:
            if wait.signal and wait.permission:
                known = found.questions.get(wait.signal, Question((), "")).choices
                choices = tuple(dict.fromkeys(known + wait.choices))
                found.questions[wait.signal] = Question(choices, wait.permission)
        found.deadlines |= {wait.step for wait in waits if wait.until}
        found.deadlines |= set() if seen.state.deadline is None else {""}
        _add_holds(found, seen, seen.definition)
    return found


def _add_holds(found: Targets, seen: Snapshot, definition: Definition) -> None:
    for hold in seen.state.holds:
        name, op = hold.job.step, hold.job.op
        if not (answers := set(holds.answers(seen.state, hold, seen.now)) - {Response.RETRY}):
            continue
        if op is Op.LATE:
            found.late = True
            continue
        (found.undos if op is Op.UNDO else found.steps).setdefault(name, set()).update(answers)
        if op is Op.DO and Response.DONE in answers and not seen.plan.by_name[name].child:
            found.result_types[name] = _spelled(definition.code[name].result)


@cache
def _spelled(codec: Codec) -> str:
    """A type as a hint for whoever must type its JSON, as in "{amount: Decimal}"."""
    cls = codec.annotation
    if cls is NoneType:
        return "nothing"
    if not (isinstance(cls, type) and (hints := get_type_hints(cls))):
        return _short(cls)
    names = getattr(cls, "model_fields", hints)
    return "{" + ", ".join(f"{name}: {_short(hints[name])}" for name in names) + "}"


def _short(annotation: Any) -> str:
    return re.sub(r"(\w+\.)+", "", inspect.formatannotation(annotation))


def of_ids(saga_ids: Collection[UUID]) -> Targets:
    return of(map(Snapshot, sagas.by_ids([str(each) for each in saga_ids])))


def open_actions(seen: Snapshot, targets: Targets) -> set[str]:
    """Those that would do something to this saga now."""
    if seen.definition is None:
        return set()
    home, state = seen.database, seen.state
    possible = {
        "retry": operating.preview(seen.saga, lambda run: run.retry(using=home)).applies,
        "cancel": operating.preview(seen.saga, lambda run: run.cancel(using=home)).applies,
        "pause": not (state.paused or state.status in ENDED or seen.is_flow),
        "resume": state.paused,
        "signal": targets.signals and state.status not in ENDED,
        "extend": targets.deadlines,
        "settle": targets.steps,
        "mark_undone": targets.undos,
        "dismiss": targets.late,
    }
    return {name for name, is_possible in possible.items() if is_possible}
