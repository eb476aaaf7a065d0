"""Tries a saga under every single fault, and under combinations, against the user's invariant."""

import logging
import random
import time
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from typing import Any
from unittest.mock import patch

from orchestrator.api.run import Run
from orchestrator.authoring.steps import Step
from orchestrator.core import tries
from orchestrator.testing import reach, targets
from orchestrator.testing.faults import require_struck
from orchestrator.testing.schedules import Mishap, Schedule
from orchestrator.testing.simulation import Simulation
from orchestrator.testing.trials import Scenario, Trial, play

_ORDERS = 24
_ANYWHERE = ("error", "crash_before", "crash_after", "duplicate")


class Violation(AssertionError):
    """`replay` is the text to pass to `explore` to run this schedule alone."""

    def __init__(self, trial: Trial) -> None:
        self.replay = str(trial.schedule)
        super().__init__(
            f"It goes wrong when {trial.schedule.in_words()}.\n"
            f"{type(trial.error).__name__}: {trial.error}\n"
            f"To run only this: explore(..., replay={self.replay!r})\n\n{trial.report}"
        )


@dataclass(frozen=True)
class Exploration:
    schedules: tuple[str, ...]
    seconds: float
    #: The steps that no schedule ran, as in "place_order.gift_wrap".
    unreached: tuple[str, ...]

    def __repr__(self) -> str:
        gaps = f"; never ran {', '.join(self.unreached)}" if self.unreached else ""
        return f"<Exploration of {len(self.schedules)} schedules in {self.seconds:.1f} s{gaps}>"


def explore(
    start: Callable[[Simulation], object],
    invariant: Callable[[], object],
    *,
    when_waiting: Callable[[Run], object] | None = None,
    unreached: Collection[Step[Any]] = (),
    combinations: int = 20,
    seed: int = 0,
    replay: str | None = None,
) -> Exploration:
    """Raises Violation, for the smallest schedule that it finds to break the invariant.

    `start` sets the scene and starts the saga. It runs once for each schedule, in a transaction
    that is rolled back, and must reset whatever is outside the databases. `invariant` asserts on
    the world once everything has ended.

    A step that no schedule reaches fails the test, and one that all of them skip gives a warning,
    unless it is among `unreached`.
    """
    _require_steps(unreached)
    began = time.perf_counter()
    earlier = {run for run in Simulation().runs() if run.ended}
    search = _Search(Scenario(start=start, invariant=invariant, when_waiting=when_waiting))
    with (
        patch.object(logging.getLogger("orchestrator"), "disabled", True),
        # A step that keeps a breaker open comes to the same end, only sooner.
        patch.object(tries, "FORGIVEN_PROBES", 1),
    ):
        if replay is None:
            search.everything(combinations, random.Random(seed))
        else:
            search.only(Schedule.parse(replay))
    trials = list(search.trials.values())
    gaps = reach.gaps_in(trials, ignoring=earlier)
    if replay is None:
        reach.object_to(gaps, expected=unreached)
        _require_activity(trials)
    seconds = time.perf_counter() - began
    return Exploration(tuple(map(str, search.trials)), seconds, tuple(gap.label for gap in gaps))


def _require_steps(unreached: Collection[object]) -> None:
    for step in [unreached] if isinstance(unreached, str) else unreached:
        targets.refuse_name(step)
        if not isinstance(step, Step):
            raise TypeError(f"unreached= takes steps, and {step!r} is not one.")


def _require_activity(trials: list[Trial]) -> None:
    if not trials[0].tasks:
        raise AssertionError("Nothing ran. `start` must start a saga or publish an event.")
    # A schedule may well turn the saga back before it comes to a fault that `start` set.
    faults = [fault for trial in trials for fault in trial.faults]
    struck = {fault.complaint for fault in faults if fault.struck}
    require_struck((f for f in faults if f.complaint not in struck), where=" in any schedule")


class _Search:
    def __init__(self, scenario: Scenario) -> None:
        self._scenario = scenario
        self.trials: dict[Schedule, Trial] = {}

    def only(self, schedule: Schedule) -> None:
        trial = self._play(schedule)
        if trial.error is not None:
            raise Violation(trial) from trial.error
        for mishap in (m for m in schedule.mishaps if m.label not in trial.tasks):
            raise AssertionError(f"{mishap.label} never ran. These did: {', '.join(trial.tasks)}.")

    def everything(self, combinations: int, rng: random.Random) -> None:
        calm = self._check(Schedule())
        if not calm.tasks:
            return
        self._orders(calm)
        possible = list(_mishaps(calm, list(calm.tasks), deadline=calm.has_deadline))
        singles = [trial for mishap in possible for trial in self._each_way(mishap)]
        # Undos, checks and remedies run only after a fault, and are then given their own.
        for label in dict.fromkeys(label for trial in singles for label in trial.tasks):
            for trial in [] if label in calm.tasks else _ways_to(label, singles):
                for mishap in _mishaps(trial, [label], deadline=False):
                    possible.append(mishap)
                    self._each_way(*trial.schedule.mishaps, mishap)
        for _ in range(combinations):
            mishaps = rng.sample(possible, min(rng.randint(2, 4), len(possible)))
            order = tuple(rng.randrange(count) for count in calm.choices)
            self._check(Schedule(tuple(mishaps), order, bool(order) and rng.random() < 0.5))

    def _each_way(self, *mishaps: Mishap) -> list[Trial]:
        """Where branches run in parallel, each also goes first while the others are under way."""
        trials = [first := self._check(Schedule(mishaps))]
        if first.choices:
            last = tuple(count - 1 for count in first.choices)
            trials += [self._check(Schedule(mishaps, order, True)) for order in ((), last)]
        return trials

    def _orders(self, calm: Trial) -> None:
        todo, tried = [calm], 1
        for trial in todo:
            order = trial.schedule.order
            for place in range(len(order), len(trial.choices)):
                for choice in range(1, trial.choices[place]):
                    if (tried := tried + 1) > _ORDERS:
                        return
                    padding = (0,) * (place - len(order))
                    todo.append(self._check(Schedule((), (*order, *padding, choice))))

    def _check(self, schedule: Schedule) -> Trial:
        trial = self._play(schedule)
        if trial.error is None:
            return trial
        while smaller := next(
            (t for t in map(self._play, trial.schedule.smaller()) if t.error), None
        ):
            trial = smaller
        raise Violation(trial) from trial.error

    def _play(self, schedule: Schedule) -> Trial:
        if schedule not in self.trials:
            self.trials[schedule] = play(self._scenario, schedule)
        return self.trials[schedule]


def _mishaps(trial: Trial, labels: list[str], *, deadline: bool) -> Iterator[Mishap]:
    for label in _ends_of_each_step(trial, labels):
        task = trial.tasks[label]
        kinds = ["refuse"] * task.can_refuse + [*_ANYWHERE] + ["lose_reply"] * task.external
        if task.can_run_out:
            kinds += ["errors", *["lose_replies"] * task.external, "late"]
        if task.role == "handler" or not (task.can_run_out or task.role == "check"):
            kinds.append("overtaken")
        if task.role in ("action", "handler"):
            kinds += ["cancel", *["deadline"] * deadline]
        yield from (Mishap(label, kind) for kind in kinds)


def _ways_to(label: str, trials: list[Trial]) -> list[Trial]:
    """For an undo: after its action succeeded, and after it took effect unheard."""
    reaching = [trial for trial in trials if label in trial.tasks]
    first = reaching[0]
    task = first.tasks[label]
    if task.item is not None and label not in _ends_of_each_step(first, list(first.tasks)):
        return []

    def on_its_step(trial: Trial) -> list[str]:
        struck = (m for m in trial.schedule.mishaps if m.kind not in ("cancel", "deadline"))
        return [
            m.kind
            for m in struck
            if m.label in trial.tasks and trial.tasks[m.label].step == task.step
        ]

    ways = (
        next((t for t in reaching if on_its_step(t) == how), None) for how in ([], ["lose_replies"])
    )
    return [trial for trial in ways if trial] or reaching[:1]


def _ends_of_each_step(trial: Trial, labels: list[str]) -> list[str]:
    """Of a step's items, the first and the last stand for the rest."""
    by_method: dict[object, list[str]] = {}
    for label in labels:
        task = trial.tasks[label]
        by_method.setdefault((task.owner, task.method), []).append(label)
    return [label for same in by_method.values() for label in dict.fromkeys((same[0], same[-1]))]
