"""Requests that time out and take effect later all the same, reported or not."""

import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Literal

from orchestrator.execution.executor import Execution
from orchestrator.testing.driver import Alarm, Driver
from orchestrator.testing.faults import Fault
from orchestrator.testing.schedules import Mishap
from orchestrator.testing.tasks import Task

_LONG = 3600.0


@dataclass(frozen=True)
class _Landing:
    given_up: bool  # whether the attempt that hangs stands for all of them, or another follows
    soon: bool  # inside the settling period, or else long after it
    report: Literal["at once", "after the undo", "never"]


KINDS = {
    "later": _Landing(given_up=True, soon=False, report="at once"),
    "unheard": _Landing(given_up=True, soon=True, report="never"),
    "unheard_later": _Landing(given_up=True, soon=False, report="never"),
    "slow_report": _Landing(given_up=True, soon=True, report="after the undo"),
    "straggler": _Landing(given_up=False, soon=False, report="at once"),
    "straggler_unheard": _Landing(given_up=False, soon=False, report="never"),
}


class Landings:
    def __init__(self, driver: Driver, mishaps: Iterable[Mishap]) -> None:
        self._driver = driver
        self._faults = {_hang(m): KINDS[m.kind] for m in mishaps if m.kind in KINDS}
        self._soon: list[Alarm] = []
        self._reports: list[tuple[Task, Callable[[], None]]] = []
        driver.faults += self._faults
        #: Whether a request lands after the settling period, and nobody reports it.
        self.unheard = any(x.report == "never" and not x.soon for x in self._faults.values())

    def after(self, task: Task) -> None:
        for fault, landing in self._faults.items():
            if fault.hung:
                self._send(fault.hung.pop(), landing)
        if task.role == "undo" and task.method:
            for each in [each for each in self._reports if same_unit(each[0], task)]:
                self._reports.remove(each)
                each[1]()

    def arrive(self, *, all_of_them: bool) -> bool:
        """Once nothing can run: bring on the next that is due soon, or at all. False if none is."""
        if alarms := [a for a in self._driver.alarms if all_of_them or a in self._soon]:
            self._driver.run(until=min(alarm.at for alarm in alarms))
        elif all_of_them and self._reports:
            self._reports.pop(0)[1]()
        else:
            return False
        return True

    def _send(self, task: Task, landing: _Landing) -> None:
        def land() -> None:
            report = self._driver.land(task)
            if landing.report == "at once":
                report()
            elif landing.report == "after the undo":
                self._reports.append((task, report))

        work = task.work()
        settle = work.step.settle if isinstance(work, Execution) else 0.0
        # Past its key's window a request counts as a new one, which no saga could answer for.
        long = min(max(_LONG, 2 * settle), work.policy.key_window / 4)
        alarm = Alarm(time.time() + (settle / 2 if landing.soon else long), land)
        self._driver.alarms.append(alarm)
        self._soon += [alarm] * landing.soon


def same_unit(one: Task, other: Task) -> bool:
    return (one.key, one.step, one.item) == (other.key, other.step, other.item)


def _hang(mishap: Mishap) -> Fault:
    return Fault(
        kind="hang",
        matches=lambda task: task.label == mishap.label,
        times=1,
        patience=1 if KINDS[mishap.kind].given_up else 2,
    )
