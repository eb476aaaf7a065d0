"""One run of a user's scenario under one schedule."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from itertools import count
from typing import Any

from orchestrator.api.run import Run
from orchestrator.errors import Rejected
from orchestrator.testing import ending, stops, transactions
from orchestrator.testing.delays import Delays
from orchestrator.testing.faults import Fault, InjectedError, Kind
from orchestrator.testing.landings import Landings, same_unit
from orchestrator.testing.schedules import Mishap, Schedule
from orchestrator.testing.simulation import Simulation, Supervised
from orchestrator.testing.stops import Stop
from orchestrator.testing.tasks import Task

# More steps than this with the same code were made in a loop, as a loan's instalments are.
_ALIKE = 8
# A step with a thousand attempts comes to the same end after ten, only sooner.
_PATIENCE = 10
_FAULTS: dict[str, tuple[Kind, int | None]] = {
    "refuse": ("refuse", 1),
    "error": ("error", 1),
    "errors": ("error", None),
    "crash_before": ("crash_before", 1),
    "crash_after": ("crash_after", 1),
    "duplicate": ("duplicate", 1),
    "lose_reply": ("lose_reply", 1),
    "lose_second_reply": ("lose_reply", 1),
    "lose_replies": ("lose_reply", None),
    "late": ("hang", None),
    "overtaken": ("hang", 1),
}


@dataclass(frozen=True, kw_only=True)
class Scenario:
    start: Callable[[Simulation], object]
    invariant: Callable[[], object]
    when_waiting: Callable[[Run], object] | None
    max_waits: int


@dataclass(eq=False)
class Trial:
    schedule: Schedule
    tasks: dict[str, Task] = field(default_factory=dict)  # the first attempt at each method
    stops: dict[str, Stop] = field(default_factory=dict)
    steps: set[str] = field(default_factory=set)  # those whose action was attempted
    finished: set[tuple[str, object]] = field(default_factory=set)  # methods, each with its owner
    choices: list[int] = field(default_factory=list)  # how many attempts could go next, each time
    runs: list[Run] = field(default_factory=list)  # as they ended
    faults: list[Fault] = field(default_factory=list)  # those that `start` set too
    waits: int = 0  # how many signals and timers it took
    has_deadline: bool = False
    error: Exception | None = None
    report: str = ""

    @cached_property
    def labels(self) -> dict[str, None]:
        """Wherever a mishap could strike."""
        return dict.fromkeys((*self.tasks, *self.stops))

    @cached_property
    def representatives(self) -> set[str]:
        """Of a step's items, and of many steps with one code, the first and last stand for all."""
        methods: dict[str, Any] = {x: s.code.undo or s.code.late for x, s in self.stops.items()}
        methods |= {label: task.method for label, task in self.tasks.items()}
        groups: dict[object, dict[object, list[str]]] = {}
        for label, method in methods.items():
            task = self.tasks.get(label)
            owner = task.owner if task else self.stops[label].owner
            code = getattr(inspect.unwrap(method), "__code__", method)
            alike = groups.setdefault((owner, task is None, code), {})
            alike.setdefault(method if task else label, []).append(label)
        found: set[str] = set()
        for alike in groups.values():
            steps = list(alike.values())
            for items in steps if len(steps) <= _ALIKE else (steps[0], steps[-1]):
                found |= {items[0], items[-1]}
        return found


def play(scenario: Scenario, schedule: Schedule) -> Trial:
    trial = Trial(schedule)
    delays = Delays(schedule.mishaps)
    with transactions.rolled_back(), Supervised() as simulation, delays.installed():
        driver = simulation.driver
        landings = Landings(driver, schedule.mishaps)
        end = ending.Ending(simulation, landings, delays, scenario.when_waiting)
        _arrange(simulation, trial, landings)
        trial.faults = driver.faults
        try:
            scenario.start(simulation)
            if not schedule.mishaps:
                trial.has_deadline = _has_deadline()
            trial.runs = end.reach(scenario.max_waits)
            if not (end.by_hand or delays.left_to_a_person) and scenario.invariant() is False:
                raise AssertionError("The invariant returned False.")
        except Exception as error:
            trial.error, trial.report = error, simulation.report()
        trial.waits = end.waits
        trial.finished = {(c.task.owner, method) for c in driver.calls for method in c.finished}
        trial.stops = {stop.label: stop for run in trial.runs for stop in stops.passed(run)}
        trial.stops |= delays.answered
    return trial


def _has_deadline() -> bool:
    return any(run._state.deadline is not None for run in ending.unfinished())


def _arrange(simulation: Simulation, trial: Trial, landings: Landings) -> None:
    driver, schedule = simulation.driver, trial.schedule
    interruptions = {m for m in schedule.mishaps if m.kind in ("cancel", "deadline")}
    afterwards = {m for m in schedule.mishaps if m.kind in ("cancel_after", "deadline_after")}
    driver.faults += [_fault(m) for m in schedule.mishaps if m.kind in _FAULTS]

    def choose(count: int) -> int:
        trial.choices.append(count)
        place = len(trial.choices) - 1
        return schedule.order[place] % count if place < len(schedule.order) else 0

    def before(task: Task) -> None:
        if task.method is None:
            return
        if not trial.tasks and not schedule.mishaps:
            trial.has_deadline = _has_deadline()
        trial.tasks.setdefault(task.label, task)
        if task.role == "action":
            trial.steps.add(f"{task.owner}.{task.step}")
        for mishap in sorted(m for m in interruptions if m.label == task.label):
            interruptions.remove(mishap)
            ending.interrupt(mishap.kind)

    def between() -> bool:
        runs = simulation.runs() if afterwards else []
        passed = {stop.label for run in runs for stop in stops.passed(run)}
        due = sorted(mishap for mishap in afterwards if mishap.label in passed)
        for mishap in due:
            afterwards.remove(mishap)
            ending.interrupt(mishap.kind.removesuffix("_after"))
        return bool(due)

    def after(task: Task) -> None:
        landings.after(task)
        # A late action comes just after the undo or check that missed it.
        same = (each for fault in driver.faults for each in fault.hung if same_unit(each, task))
        if task.role in ("undo", "check") and task.method and any(h.role == "action" for h in same):
            simulation.release()

    driver.choose, driver.before, driver.after = choose, before, after
    driver.between = between
    driver.side_by_side = schedule.side_by_side


def _fault(mishap: Mishap) -> Fault:
    kind, times = _FAULTS[mishap.kind]
    errors = {"refuse": Rejected("refused", "by the explorer"), "error": InjectedError("explored")}
    attempts, spared = count(), int(mishap.kind == "lose_second_reply")
    return Fault(
        kind=kind,
        matches=lambda task: task.label == mishap.label and next(attempts) >= spared,
        times=times,
        error=errors.get(kind),
        patience=_PATIENCE,
    )
