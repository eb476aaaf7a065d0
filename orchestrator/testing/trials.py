"""One run of a user's scenario under one schedule."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import timedelta

from orchestrator.api.dead_letters import DeadLetter, dead_letters
from orchestrator.api.run import Run
from orchestrator.core.state import NEEDS_PERSON, STOPPED
from orchestrator.errors import Rejected, WrongStatus
from orchestrator.testing import transactions
from orchestrator.testing.faults import Fault, InjectedError, Kind
from orchestrator.testing.schedules import Mishap, Schedule
from orchestrator.testing.simulation import Simulation, Supervised
from orchestrator.testing.tasks import Task

_ROUNDS = 25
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
    "lose_replies": ("lose_reply", None),
    "late": ("hang", None),
    "overtaken": ("hang", 1),
}


@dataclass(frozen=True, kw_only=True)
class Scenario:
    start: Callable[[Simulation], object]
    invariant: Callable[[], object]
    when_waiting: Callable[[Run], object] | None


@dataclass
class Trial:
    schedule: Schedule
    tasks: dict[str, Task] = field(default_factory=dict)  # the first attempt at each method
    choices: list[int] = field(default_factory=list)  # how many attempts could go next, each time
    runs: list[Run] = field(default_factory=list)  # as they ended
    faults: list[Fault] = field(default_factory=list)  # those that `start` set too
    has_deadline: bool = False
    error: Exception | None = None
    report: str = ""


def play(scenario: Scenario, schedule: Schedule) -> Trial:
    trial = Trial(schedule)
    with transactions.rolled_back(), Supervised() as simulation:
        _arrange(simulation, trial)
        trial.faults = simulation.driver.faults
        try:
            scenario.start(simulation)
            trial.runs = _settle(simulation, scenario)
            if scenario.invariant() is False:
                raise AssertionError("The invariant returned False.")
        except Exception as error:
            trial.error, trial.report = error, simulation.report()
    return trial


def _arrange(simulation: Simulation, trial: Trial) -> None:
    driver, schedule = simulation.driver, trial.schedule
    interruptions = {mishap for mishap in schedule.mishaps if mishap.kind not in _FAULTS}
    driver.faults += [_fault(m) for m in schedule.mishaps if m.kind in _FAULTS]

    def choose(count: int) -> int:
        trial.choices.append(count)
        place = len(trial.choices) - 1
        return schedule.order[place] % count if place < len(schedule.order) else 0

    def before(task: Task) -> None:
        if task.method is None:
            return
        if not trial.tasks and not schedule.mishaps:
            trial.has_deadline = any(run._state.deadline is not None for run in simulation.runs())
        trial.tasks.setdefault(task.label, task)
        for mishap in sorted(m for m in interruptions if m.label == task.label):
            interruptions.remove(mishap)
            _interrupt(simulation, mishap.kind)

    def after(task: Task) -> None:
        # A late action comes just after the undo or check that missed it.
        hung = (each for fault in driver.faults for each in fault.hung)
        same = (
            each
            for each in hung
            if (each.key, each.step, each.item) == (task.key, task.step, task.item)
        )
        if task.role in ("undo", "check") and task.method and any(h.role == "action" for h in same):
            simulation.release()

    driver.choose, driver.before, driver.after = choose, before, after
    driver.side_by_side = schedule.side_by_side


def _fault(mishap: Mishap) -> Fault:
    kind, times = _FAULTS[mishap.kind]
    errors = {"refuse": Rejected("refused", "by the explorer"), "error": InjectedError("explored")}
    return Fault(
        kind=kind,
        matches=lambda task: task.label == mishap.label,
        times=times,
        error=errors.get(kind),
        patience=_PATIENCE,
    )


def _interrupt(simulation: Simulation, kind: str) -> None:
    for run in simulation.runs():
        if not run.ended and run._state.parent is None:
            with suppress(WrongStatus):
                if kind == "cancel":
                    run.cancel("by the explorer")
                else:
                    run.extend(by=timedelta(days=-36_500))


def _settle(simulation: Simulation, scenario: Scenario) -> list[Run]:
    """Let everything end. What stops for a person is retried once, with the faults over."""
    retried: set[object] = set()
    for _ in range(_ROUNDS):
        simulation.run()
        if any(fault.hung for fault in simulation.driver.faults):
            simulation.release()
            continue
        runs = simulation.runs()
        letters = [x for alias in transactions.usable_aliases() for x in dead_letters(using=alias)]
        if (stopped := [run for run in runs if run.status in NEEDS_PERSON]) or letters:
            simulation.heal()
            _operate(stopped, letters, retried)
        elif waiting := [run for run in runs if run.status not in STOPPED]:
            _wait_out(simulation, waiting, scenario)
        else:
            simulation.driver.tidy()
            return runs
    raise AssertionError(f"The sagas were still waiting after {_ROUNDS} signals and timers.")


def _operate(stopped: list[Run], letters: list[DeadLetter], retried: set[object]) -> None:
    for run in stopped:
        failure = run.undo_failure or run.failure
        assert failure is not None
        if (what := (run, failure.step, failure.item, failure.code)) in retried:
            raise AssertionError(f"{run!r} needs a person, and a retry does not help: {failure}")
        retried.add(what)
        _move_on(run)
    for letter in letters:
        if letter.id in retried:
            raise AssertionError(f"{letter.type} stays a dead letter: {letter.failure}")
        retried.add(letter.id)
        letter.replay()


def _move_on(run: Run) -> None:
    """An undo that may have missed its action's late success is run again, as a person would."""
    undos = [h for h in run.holds() if h.kind == "late_success" and "not_done" in h.answers]
    for hold in undos:
        run.resolve(hold, done=False)
    if not undos:
        run.retry("the faults are over")


def _wait_out(simulation: Simulation, waiting: list[Run], scenario: Scenario) -> None:
    def revisions() -> list[int]:
        return [run.refresh()._state.events for run in waiting]

    before = revisions()
    if scenario.when_waiting is not None:
        for run in filter(Run.waiting_for, waiting):
            scenario.when_waiting(run)
    simulation.driver.run(done=lambda: revisions() != before)
    if revisions() == before:
        raise AssertionError(f"{waiting[0]!r} waits for ever. Send its signal in when_waiting=.")
