"""One link of a chain: work off a batch's jobs on one queue, and pass the sagas on.

A link that is left with nothing but slow calls parks: its task returns, which frees the worker's
slot, and the process's next task for that queue joins it.
"""

import logging
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from functools import partial

from orchestrator.authoring import registry
from orchestrator.conf import options
from orchestrator.core.jobs import claimable
from orchestrator.core.state import Job
from orchestrator.execution import batching, transitions
from orchestrator.execution.change import Change
from orchestrator.execution.dispatch import dispatch
from orchestrator.execution.shift import Shift
from orchestrator.running.crew import CLAIMING_SECONDS, supervisors
from orchestrator.store import db, taking
from orchestrator.transport import sender

logger = logging.getLogger("orchestrator")

Place = tuple[str, str]  # a saga database and a queue

# By place: how many sagas are worth reading, when the last link could not start all it read.
_appetites: dict[Place, int] = {}
_backlogged: set[Place] = set()

_parking = threading.Condition()
_parked: list["Link"] = []


class _Task(Future[list[str]]):
    def __init__(self, saga_ids: list[str], next_queue: str | None) -> None:
        super().__init__()
        self.saga_ids, self.next_queue = saga_ids, next_queue


def run_link(queue: str, saga_ids: list[str], *, next_queue: str | None) -> list[str]:
    """Returns the sagas that go on to `next_queue`."""
    task, place = _Task(saga_ids, next_queue), (options().database, queue)
    with _parking:
        if link := next((link for link in _parked if link.place == place), None):
            _parked.remove(link)
            link.join(task)
    if link is None:
        supervisors.submit(Link(queue, task).run).add_done_callback(_answer)
    return task.result()


def _answer(ended: Future[tuple[_Task | None, list[str] | BaseException]]) -> None:
    # Only now is the link's thread, and its connection, free for the next task.
    task, outcome = ended.result()
    if not isinstance(outcome, BaseException):
        if task is not None:
            task.set_result(outcome)
    elif task is not None:
        task.set_exception(outcome)
    else:
        logger.error("A link's calls could not be recorded.", exc_info=outcome)


def finish_calls() -> None:
    """Wait for the parked links, before the process exits."""
    with _parking:
        for link in _parked:
            link.shift.claims_end_at = 0.0
        _parking.wait_for(lambda: not _parked)


class Link:
    #: Only in a worker whose processes stay until it shuts down.
    may_park = False

    def __init__(self, queue: str, task: _Task) -> None:
        self.queue = queue
        self.place = (options().database, queue)
        self.shift = Shift(self._may_claim)
        self._joining: _Task | None = task
        self._task: _Task | None = None
        self._backlog = False
        self._rang = False

    def join(self, task: _Task) -> None:
        self._joining = task
        self.shift.crew.interrupt()

    def run(self) -> tuple[_Task | None, list[str] | BaseException]:
        """Returns the task that is waiting for it, if any, and what to tell that."""
        try:
            passed_on = self._serve()
        except BaseException as error:
            self._unpark()
            return self._task or self._joining, error
        return self._task, passed_on

    def _serve(self) -> list[str]:
        shift, changes = self.shift, list[Change]()
        while True:
            if self._joining is not None:
                self._task, self._joining = self._joining, None
                changes += self._sparing_calls(partial(self._begin, self._task.saga_ids))
            if not shift.crew.unrecorded():
                next_queue = self._task.next_queue if self._task else None
                passed_on = dispatch(changes, next_queue=next_queue)
                if self._task is not None or self._unpark():
                    return passed_on
                changes = []
                continue
            dispatch(changes)
            until = shift.claims_end_at if self._wants_more() else float("inf")
            self._park_if_idle()
            changes = shift.work(until=until) + self._sparing_calls(self._refill)

    def _sparing_calls(self, take: Callable[[], list[Change]]) -> list[Change]:
        """If the link ended over new work, nobody would record what it has in flight."""
        try:
            return take()
        except Exception as error:
            if not self.shift.crew.unrecorded():
                raise
            if not isinstance(error, db.OUTAGES):
                logger.exception("A link could not take on more work.")
            return []

    def _wants_more(self) -> bool:
        return bool(self._backlog and self._task and time.monotonic() < self.shift.claims_end_at)

    def _begin(self, saga_ids: list[str]) -> list[Change]:
        self.shift.claims_end_at = time.monotonic() + CLAIMING_SECONDS
        self.shift.parked = self._rang = False
        if not saga_ids and any(d.plan.guarded for d in registry.runnable().values()):
            with suppress(*db.OUTAGES):
                dispatch(transitions.wake_gates())
        # Under a backlog, priority and age decide what runs next, whomever the message names.
        named = [] if self.place in _backlogged else saga_ids
        return self._take(named, options().batch_size)

    def _take(self, named: list[str], most: int) -> list[Change]:
        """Claim for the named sagas, and top the batch up with others that are due here."""
        place, size = self.place, options().batch_size
        limit = min(most, _appetites.get(place, size))
        top_up = taking.TopUp(self.queue, registry.runnable(), max(limit - len(named), 1))
        changes, started = self.shift.take(named, top_up)
        filled = len({change.saga.id for change in changes}.difference(named)) >= top_up.limit
        filled |= sum(len(change.saga.input.encode()) for change in changes) >= taking.INPUT_BYTES
        left_behind = any(map(self._may_claim, changes))
        if started < len(changes) and left_behind:
            _appetites[place] = min(max(2 * started, 4), size)
        elif filled:
            _appetites[place] = min(2 * limit, size)
        self._backlog = self.shift.crew.backlog = filled or left_behind
        (_backlogged.add if self._backlog else _backlogged.discard)(place)
        if self._backlog and any(change.events for change in changes):
            self._ring()
        return changes

    def _refill(self) -> list[Change]:
        """Start more calls while slower ones go on."""
        if not self._wants_more():
            return []
        if 0 < (free := self.shift.room().free_calls) < options().concurrent_calls:
            return self._take([], free)
        return []

    def _park_if_idle(self) -> None:
        if self._task is None or not Link.may_park or self._wants_more():
            return
        if all(map(batching.lingers, self.shift.crew.unrecorded())):
            if self._backlog:
                self._ring()
            task, self._task, self.shift.parked = self._task, None, True
            with _parking:
                _parked.append(self)
            task.set_result([])

    def _unpark(self) -> bool:
        """False if a task has joined it meanwhile."""
        with _parking:
            if parked := self in _parked:
                _parked.remove(self)
                _parking.notify_all()
            return parked

    def _ring(self) -> None:
        if not self._rang:
            self._rang = True
            sender.ring(self.queue, successor=True)

    def _may_claim(self, change: Change) -> list[Job]:
        return claimable(change.state, change.now, self.queue)
