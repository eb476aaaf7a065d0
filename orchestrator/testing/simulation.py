"""What a test holds: it runs sagas, moves the clock, and makes things go wrong."""

import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import ExitStack
from datetime import timedelta
from typing import Any, Self, TypeVar
from unittest.mock import patch

from asgiref.sync import AsyncToSync

from orchestrator.api.dead_letters import dead_letters
from orchestrator.api.run import Run
from orchestrator.api.saga import Saga
from orchestrator.api.stored import name_of
from orchestrator.authoring import events, registry
from orchestrator.conf import in_database
from orchestrator.core import retry
from orchestrator.core.values import STOPPED
from orchestrator.errors import InvalidInput, Rejected
from orchestrator.messaging.handling import ENVELOPE
from orchestrator.running import coroutines
from orchestrator.store import sagas
from orchestrator.testing import targets, transactions
from orchestrator.testing.broker import Broker
from orchestrator.testing.clock import Clock
from orchestrator.testing.driver import Driver
from orchestrator.testing.faults import Fault, InjectedError, Kind, require_struck
from orchestrator.testing.inline import InlineRuns
from orchestrator.testing.targets import Target
from orchestrator.testing.tasks import Task

E = TypeVar("E")
_SAGAS_SHOWN = 10


class _OwnThread:
    """What an `async def` step reads must be read inside the test's transaction."""

    @staticmethod
    def submit(query: Callable[[], E]) -> Future[E]:
        future: Future[E] = AsyncToSync.executors.current.submit(query)
        return future


class Simulation:
    """A context manager. Nothing runs until `run`, `finish` or `advance` is called.

    Each fault takes `times=`, the number of attempts that it strikes (None: all), and `item=`.
    One that has never struck fails the test at the end of the block, unless it is `optional`.
    """

    _checks_on_exit = True

    def __enter__(self) -> Self:
        clock, self._broker = Clock(), Broker()
        with ExitStack() as stack:
            stack.enter_context(clock.running())
            stack.enter_context(self._broker.installed())
            stack.enter_context(patch.object(retry, "spread", lambda seed: 1.0))
            self.driver = Driver(clock, self._broker)
            stack.enter_context(InlineRuns(self.driver).installed())
            stack.enter_context(patch.object(coroutines, "readers", _OwnThread))
            self._stack = stack.pop_all()
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        with self._stack:
            if isinstance(error, Exception):
                error.add_note(self.report())
            elif error is None and self._checks_on_exit:
                try:
                    require_struck(self.driver.faults)
                except AssertionError as failure:
                    failure.add_note(self.report())
                    raise

    def start(self, saga: type[Saga[E]], input: E, *, key: str, **options: Any) -> Run:
        """Like `saga.start`, but on that very version, even if there is a newer one."""
        cls: type = saga
        newest = registry.newest
        # Only once: what an inline run goes on to start is on the newest version, as ever.
        chosen = {name_of(saga): registry.definition_of(cls).require_sound()}
        with patch.object(registry, "newest", lambda name: chosen.pop(name, None) or newest(name)):
            run = saga.start(input, key=key, **options)
        if run.version != saga.version:
            raise AssertionError(f"{run!r} is already on v{run.version}. Use another key.")
        return run

    def run(self) -> None:
        """Do all that can be done without a timer running out. Backoffs take no time."""
        self.driver.run()

    def finish(self, run: Run) -> Run:
        """Run until the saga has stopped, letting its timers run out if need be."""
        self.driver.run(done=lambda: run.refresh().status in STOPPED)
        self.driver.tidy()
        if run.refresh().status not in STOPPED:
            raise AssertionError(f"{run!r} cannot go on by itself. It needs a signal, or is held.")
        return run

    def advance(self, by: timedelta = timedelta(0), /, **duration: float) -> None:
        """Move the clock, as in `advance(days=2)`, doing everything when it falls due."""
        self.driver.run(until=time.time() + (by + timedelta(**duration)).total_seconds())
        self.driver.tidy()

    def refuse(
        self,
        target: Target,
        code: str = "refused",
        message: str = "",
        *,
        times: int | None = None,
        item: int | None = None,
        optional: bool = False,
    ) -> None:
        """Raise `Rejected` instead of running it."""
        self._inject("refuse", target, times, item, optional, Rejected(code, message))

    def fail(
        self,
        target: Target,
        error: Exception | None = None,
        *,
        times: int | None = None,
        item: int | None = None,
        optional: bool = False,
    ) -> None:
        """Raise an exception, such as `TryAgain()`, instead of running it."""
        self._inject(
            "error", target, times, item, optional, error or InjectedError("the test's fault")
        )

    def hang(
        self,
        target: Target,
        *,
        times: int | None = None,
        item: int | None = None,
        optional: bool = False,
    ) -> None:
        """Let it time out before it has done anything. `release` lets it go on after all."""
        self._inject("hang", target, times, item, optional)

    def lose_reply(
        self,
        target: Target,
        *,
        times: int | None = 1,
        item: int | None = None,
        optional: bool = False,
    ) -> None:
        """Run it, and then let it time out."""
        self._inject("lose_reply", target, times, item, optional)

    def crash(
        self,
        target: Target,
        *,
        after_effect: bool,
        times: int | None = 1,
        item: int | None = None,
        optional: bool = False,
    ) -> None:
        """Kill its worker just before, or just after, it takes effect."""
        self._inject(
            "crash_after" if after_effect else "crash_before", target, times, item, optional
        )

    def duplicate(
        self,
        target: Target,
        *,
        times: int | None = 1,
        item: int | None = None,
        optional: bool = False,
    ) -> None:
        """Run it twice, as when a worker that was given up for dead is not."""
        self._inject("duplicate", target, times, item, optional)

    def release(self) -> None:
        """Let the first attempt that hung under each `hang` take effect now, and report late."""
        if not (hanging := [fault for fault in self.driver.faults if fault.hung]):
            raise AssertionError("No attempt hangs. Call hang(...) and run the saga first.")
        for fault in hanging:
            report = self.driver.land(fault.hung[0])
            fault.hung.clear()
            report()

    def heal(self) -> None:
        """End every fault."""
        for fault in self.driver.faults:
            fault.times = 0

    def answer(self, target: Target, result: object = None) -> None:
        """Stand in for a remote step's participant, with a result or a function of the data."""
        method = targets.to_answer(target)
        self.driver.answers[method] = result if callable(result) else lambda data: result

    def trace(self, run: Run | None = None) -> list[str]:
        """The methods called so far, such as "reserve", "ship[2]" or "capture: refused"."""
        return [str(call) for call in self.driver.calls if run is None or call.task.key == run.key]

    def published(self, event: type[E]) -> list[E]:
        """The events of this type whose transactions have committed."""
        transactions.run_commit_hooks()
        cls: type = event
        name = events.type_of(cls)
        found = (each for each in self._broker.published if each.type == name)
        data = (bytes(ENVELOPE.decode(each.envelope).data).decode() for each in found)
        return [events.codec_of(cls).load(text) for text in data]

    def runs(self) -> list[Run]:
        """Every saga and flow in the database, children included."""
        found: list[Run] = []
        for home in transactions.saga_databases():
            with in_database(home):
                found += map(Run, sagas.everything())
        return found

    def report(self) -> str:
        """The timelines, for a test that has failed."""
        lines = [f"Calls: {', '.join(self.trace()) or 'none'}"]
        try:
            for run in self.runs()[-_SAGAS_SHOWN:]:
                lines += ["", f"{run.name} {run.key!r} is {run.status}:", run.timeline()]
                failures = filter(None, (run.failure, run.undo_failure))
                lines += [
                    f.traceback
                    for f in failures
                    if f.code != InjectedError.__name__ and f.traceback
                ]
            for alias in transactions.usable_aliases():
                for letter in dead_letters(using=alias):
                    lines += ["", f"{letter.type} is a dead letter of {letter.subscriber}:"]
                    lines.append(letter.failure.traceback or str(letter.failure))
        except Exception as error:
            lines.append(f"The timelines cannot be read: {error!r}")
        return "\n".join(lines)

    def _inject(
        self,
        kind: Kind,
        target: Target,
        times: int | None,
        item: int | None,
        optional: bool,
        error: Exception | None = None,
    ) -> None:
        method = targets.to_strike(target, item)
        if times is not None and (type(times) is not int or times < 1):
            raise InvalidInput(f"times is {times!r}, not a whole number from 1, or None for all.")

        def matches(task: Task) -> bool:
            return task.method is method and item in (None, task.item)

        complaint = "" if optional else f"{kind} on {targets.describe(method, item)}"
        self.driver.faults.append(
            Fault(kind=kind, matches=matches, times=times, error=error, complaint=complaint)
        )


class Supervised(Simulation):
    """For a caller that decides for itself whether, and when, every fault must have struck."""

    _checks_on_exit = False
