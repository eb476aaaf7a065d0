"""Holds signals and callbacks' results up on their way, until their step has gone on without them.

The scenario sends each as usual, so whatever it does to its own world goes with it.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from unittest.mock import patch

from django.db import transaction

from orchestrator.api import definitions, notifying
from orchestrator.api.run import Run
from orchestrator.conf import in_database
from orchestrator.core.state import State
from orchestrator.core.triggers import Notice, Reply, Signal
from orchestrator.core.values import STOPPED, Failure
from orchestrator.execution import inbox
from orchestrator.store.sagas import Saga
from orchestrator.testing import transactions
from orchestrator.testing.schedules import Mishap
from orchestrator.testing.stops import Stop

_SIGNALS = ("signal_late", "signal_twice")
_RESULTS = ("result_after_timeout", "result_after_refusal")
_AFTER = ("cancel_after", "deadline_after")
_REFUSAL = Failure("refused", "by the explorer")


@dataclass(eq=False)
class _Held:
    run: Run
    stop: Stop
    notice: Notice
    mishap: Mishap
    followed: bool = False  # by a second signal

    def post(self) -> None:
        saga = self.run.refresh()._saga
        with in_database(saga.database):
            inbox.post(saga, self.notice)

    def is_awaited(self) -> bool:
        return any(wait.step == self.stop.step.name for wait in self.run.refresh().waiting_for())

    def is_late(self) -> bool:
        if self.run.refresh().status in STOPPED:
            return True
        if self.mishap.kind in _RESULTS:
            return not self.is_awaited()
        progress = self.run._state.steps.get(self.stop.step.name)
        return progress is not None and progress.over


class Delays:
    def __init__(self, mishaps: Iterable[Mishap]) -> None:
        self._pending = [m for m in mishaps if m.kind in (*_SIGNALS, *_RESULTS, *_AFTER)]
        self._held: list[_Held] = []
        #: The steps for which anything was sent.
        self.answered: dict[str, Stop] = {}
        #: Whether a signal was made late that only a person can then deal with.
        self.left_to_a_person = False

    @contextmanager
    def installed(self) -> Iterator[None]:
        send = notifying.send

        def sending(saga: Saga, state: State, notice: Notice, *, key: str, using: str) -> None:
            run = Run(saga, state, key=key)
            stops = list(_stops_for(run, notice))
            self.answered |= {stop.label: stop for stop in stops}
            if (held := self._to_hold(run, stops, notice)) is None:
                for first in self._held:
                    first.followed |= first.stop in stops
                send(saga, state, notice, key=key, using=using)
                return
            if held.mishap.kind in ("signal_twice", "result_after_refusal"):
                self._pending.remove(held.mishap)
            if isinstance(notice, Reply) and held.mishap.kind == "result_after_refusal":
                send(
                    saga, state, Reply(notice.job, "refused", error=_REFUSAL), key=key, using=using
                )
            transaction.on_commit(partial(self._held.append, held), using=using)

        with patch.object(notifying, "send", sending):
            yield

    @property
    def count(self) -> int:
        transactions.run_commit_hooks()
        return len(self._held)

    def repeat(self) -> bool:
        """A scenario that has no second signal to send has its first one repeated."""
        twice = [x for x in self._held if x.mishap.kind == "signal_twice" and not x.followed]
        twice = [held for held in twice if held.is_awaited()]
        for held in twice:
            held.followed = True
            held.post()
        return bool(twice)

    def keeps_waiting(self, run: Run) -> bool:
        """Whether the scenario has answered it already, and must not be asked again."""
        return any(
            held.run == run and held.mishap.kind != "signal_twice" and held.is_awaited()
            for held in self._held
        )

    def needs_a_cancel(self) -> bool:
        """For when nothing else will end a wait whose signal is to be late."""
        return any(held.mishap.kind == "signal_late" for held in self._held)

    def deliver(self, *, stuck: bool = False) -> bool:
        """Those that are late by now or, if nothing else can happen, all. False if none was."""
        transactions.run_commit_hooks()
        due = [held for held in self._held if stuck or held.is_late()]
        for held in due:
            self._held.remove(held)
            self._pending = [mishap for mishap in self._pending if mishap != held.mishap]
            self.left_to_a_person |= (
                not stuck and held.mishap.kind in _AFTER and held.stop.step.late is None
            )
            held.post()
        return bool(due)

    def _to_hold(self, run: Run, stops: list[Stop], notice: Notice) -> _Held | None:
        for mishap in self._pending if stops else ():
            own = next((stop for stop in stops if stop.label == mishap.label), None)
            if own is None:
                if mishap.kind in _AFTER and all(_runs_beside(s, mishap.label) for s in stops):
                    return _Held(run, stops[-1], notice, mishap)  # or it might end the saga first
            elif mishap.kind in (_RESULTS if isinstance(notice, Reply) else _SIGNALS):
                rivals = {stop.step.name for stop in stops if stop is not own}
                if rivals.isdisjoint(wait.step for wait in run.waiting_for()):
                    return _Held(run, own, notice, mishap)
        return None


def _stops_for(run: Run, notice: Notice) -> Iterator[Stop]:
    if isinstance(notice, Signal):
        definition = definitions.started_on(run._saga)
        for step in definition.plan.waits.get(notice.name, ()):
            yield Stop(definition, step, answered=True)
    elif isinstance(notice, Reply) and notice.answer == "done":
        definition = definitions.started_on(run._saga)
        yield Stop(definition, definition.plan.by_name[notice.job.step], answered=True)


def _runs_beside(stop: Stop, label: str) -> bool:
    plan, name = stop.definition.plan, stop.step.name
    other = label.removeprefix(f"{stop.owner}.")
    if stop.step.wait is None or other not in plan.by_name:
        return False
    return name not in plan.ancestors[other] and other not in plan.ancestors[name]
