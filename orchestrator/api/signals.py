"""Checking signals, decisions and extensions before they are sent, and showing what waits."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from django.core.exceptions import PermissionDenied

from orchestrator.api import definitions
from orchestrator.api.reading import step_name
from orchestrator.authoring.names import checked_name, checked_text
from orchestrator.authoring.step_code import Code
from orchestrator.authoring.steps import Step
from orchestrator.authoring.waits import Answer
from orchestrator.core.effects import signal_name
from orchestrator.core.records import HoldKind
from orchestrator.core.state import Job, Mode, State
from orchestrator.core.triggers import Signal
from orchestrator.core.values import Failure, Op, Ref, bounded
from orchestrator.errors import InvalidInput, WrongStatus
from orchestrator.execution.results import Values
from orchestrator.store.sagas import Saga

MAX_SIGNALS = 1000

#: A wait's step, the step's name, or the name of its signal or question.
Named = Step[Any] | str


@dataclass(frozen=True, kw_only=True)
class OpenWait:
    """A timer or callback has no `signal`. A human decision has `choices` and a `permission`."""

    step: str
    signal: str | None
    until: datetime | None
    choices: tuple[str, ...]
    permission: str | None


@dataclass(frozen=True, kw_only=True)
class LateSignal:
    name: str
    payload: Any
    error: Failure | None
    job: Ref
    number: int  # of its hold


def signal(
    saga: Saga, state: State, wait: Named, payload: object, *, id: str | None, actor: str
) -> Signal:
    code, *others = _waits_named(saga, wait)
    name = code.step.options["signal"]
    if "permission" in code.step.options:
        raise InvalidInput(f"{name!r} is a person's decision. Use run.decide(...) or saga_decide.")
    if len(takers := definitions.started_on(saga).plan.waits[name]) > 1 and not others:
        raise InvalidInput(
            f"Any of {', '.join(step.name for step in takers)} may take the signal {name!r}, so "
            f"it cannot be sent to one. Send it as {name!r}, or give the signals different names."
        )
    id = None if id is None else checked_name(id, what="The signal's id")
    if state.signal_count >= MAX_SIGNALS and f"{name}:{id}" not in state.signal_ids:
        raise InvalidInput(f"{saga.name} {saga.key!r} has had the limit of {MAX_SIGNALS} signals.")
    stored = code.item.dump(payload, what=f"The payload of the signal {name!r}")
    return Signal(name, stored, id, checked_text(actor, what="The actor"))


def decision(
    saga: Saga, state: State, asked: Named, choice: str, user: Any, comment: str
) -> Signal:
    definitions.refuse_retired(saga, state)
    codes = _waits_named(saga, asked)
    code, steps = codes[0], {code.step.name for code in codes}
    given = code.step.options
    question = given["signal"]
    if "permission" not in given:
        raise InvalidInput(f"{question!r} is no decision. Use run.signal(...) or saga_signal.")
    if not (hasattr(user, "has_perm") and hasattr(user, "get_username")):
        raise InvalidInput(f"user= takes a Django user, such as request.user, not {user!r}.")
    if not user.has_perm(given["permission"]):
        raise PermissionDenied(f"Deciding {question!r} takes the permission {given['permission']}.")
    if choice not in given["choices"]:
        raise InvalidInput(f"The choices for {question!r} are {', '.join(given['choices'])}.")
    # A decision is about what the person saw, so it is never kept for a question not yet asked.
    asking = next((wait.step for wait in open_waits(saga, state) if wait.step in steps), None)
    if asking is None:
        raise WrongStatus(f"{saga.name} {saga.key!r} is not asking {question!r} now.")
    answer = Answer(choice, str(user.get_username()), checked_text(comment, what="The comment"))
    return Signal(
        question,
        code.item.dump(answer, what="The answer"),
        None,
        answer.by,
        choice,
        state.stored(Ref(asking, generation=state.generation)),
    )


def extension(
    saga: Saga, state: State, step: Named | None, by: timedelta | None, until: datetime | None
) -> tuple[str | None, float | None, float | None]:
    if isinstance(by, timedelta) and until is None:
        return _movable(saga, state, step), bounded(by.total_seconds()), None
    if by is None and (moment := saga.moment(until)) is not None:
        return _movable(saga, state, step), None, moment
    raise InvalidInput("extend() takes either by=<timedelta> or until=<aware datetime>.")


def _movable(saga: Saga, state: State, wait: Named | None) -> str | None:
    if wait is None:
        if state.deadline is None:
            raise WrongStatus(f"{saga.name} {saga.key!r} has no deadline to move.")
        return None
    name, waits = step_name(wait), open_waits(saga, state)
    found = [w for w in waits if w.step == name] or [w for w in waits if w.signal == wait]
    if len(found) > 1:
        steps = ", ".join(each.step for each in found)
        raise InvalidInput(f"Several steps wait for {name!r}: {steps}. Name one.")
    if not (found and found[0].until):
        timed = ", ".join(each.step for each in waits if each.until) or "none"
        raise WrongStatus(
            f"{saga.name} {saga.key!r} has no open wait {name!r} with a deadline to move. "
            f"Those that have one: {timed}."
        )
    return found[0].step


def open_waits(saga: Saga, state: State) -> list[OpenWait]:
    """One that has timed out and stopped the saga is still open to a signal."""
    timed_out = [Job(hold.job) for hold in state.holds if hold.kind is HoldKind.FAILED]
    found = []
    for job in (*state.jobs.values(), *timed_out):
        given = definitions.started_on(saga).code[job.ref.step].step.options
        called_back = job.mode is Mode.WAIT and given.get("external")
        if ("lasts" in given or called_back) and job.ref.op is Op.DO:
            found.append(
                OpenWait(
                    step=job.ref.step,
                    signal=given.get("signal"),
                    until=None if job.until is None else saga.datetime_at(job.until),
                    choices=given.get("choices", ()),
                    permission=given.get("permission"),
                )
            )
    return found


def late_signals(saga: Saga, state: State) -> list[LateSignal]:
    holds = [hold for hold in state.holds if hold.kind is HoldKind.LATE_SIGNAL]
    stored = Values(saga.id).get([signal_name(hold.job.item) for hold in holds])
    codes = (definitions.started_on(saga).code[hold.job.step] for hold in holds)
    return [
        LateSignal(
            name=code.step.options["signal"],
            payload=code.item.load(text),
            error=hold.error,
            job=hold.job,
            number=hold.number,
        )
        for hold, code, text in zip(holds, codes, stored, strict=True)
    ]


def only_question(saga: Saga, state: State) -> Step[Any]:
    asking = [wait.step for wait in open_waits(saga, state) if wait.permission]
    if not asking:
        raise WrongStatus(f"{saga.name} {saga.key!r} is not asking anything now.")
    if len(asking) > 1:
        raise InvalidInput(f"{saga.name} {saga.key!r} is asking {', '.join(asking)}. Name one.")
    # The step itself, since its name may also be that of another wait's signal.
    return definitions.started_on(saga).code[asking[0]].step


def _waits_named(saga: Saga, wait: Named) -> list[Code]:
    """The waits for a signal or question, or else the one that is the step of this name."""
    definition, name = definitions.started_on(saga), step_name(wait)
    waits = [code for code in definition.code.values() if code.step.options.get("signal")]
    # Another version's step may have another name for the same signal.
    signal = wait.options.get("signal") if isinstance(wait, Step) else name
    by_signal = [code for code in waits if code.step.options["signal"] == signal]
    by_step = [code for code in waits if code.step.name == name]
    if not (found := (by_step or by_signal) if isinstance(wait, Step) else (by_signal or by_step)):
        known = ", ".join(map(repr, definition.plan.waits)) or "none"
        raise InvalidInput(f"{definition.plan} waits for no signal {name!r}. Its signals: {known}.")
    return found
