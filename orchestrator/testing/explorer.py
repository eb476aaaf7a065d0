"""Tries a saga under every single fault, and under combinations, against the user's invariant."""

import logging
import random
import time
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from unittest.mock import patch

from orchestrator.api.run import Run
from orchestrator.core import tries
from orchestrator.errors import InvalidInput
from orchestrator.testing import mishaps, reach, targets
from orchestrator.testing.faults import require_struck
from orchestrator.testing.schedules import Mishap, Schedule
from orchestrator.testing.simulation import Simulation
from orchestrator.testing.targets import Target
from orchestrator.testing.trials import Scenario, Trial, play

_ORDERS = 24
_COMBINATIONS = 20
_WAITS_IN_COMBINATIONS = 1000  # so a very long saga gets fewer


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
    #: The steps and methods that no schedule ran, as in "place_order.gift_wrap".
    unreached: tuple[str, ...]

    def __repr__(self) -> str:
        gaps = f"; never ran {', '.join(self.unreached)}" if self.unreached else ""
        return f"<Exploration of {len(self.schedules)} schedules in {self.seconds:.1f} s{gaps}>"


def explore(
    start: Callable[[Simulation], object],
    invariant: Callable[[], object],
    *,
    when_waiting: Callable[[Run], object] | None = None,
    unreached: Collection[Target] = (),
    combinations: int | None = None,
    seed: int = 0,
    replay: str | None = None,
    max_waits: int = 1000,
) -> Exploration:
    """Raises Violation, for the smallest schedule that it finds to break the invariant.

    `start` sets the scene and starts the saga. It runs once for each schedule, in a transaction
    that is rolled back, and must reset whatever is outside the databases. `invariant` asserts on
    the world once everything has ended.

    A step that no schedule reaches fails the test, and one that all of them skip gives a warning.
    An undo, check or handler that never runs to its end fails it too. `unreached` excuses them.
    Sagas that still wait after `max_waits` signals and timers are taken never to end.
    """
    excused = targets.to_excuse(unreached)
    if type(max_waits) is not int or max_waits < 1:
        raise InvalidInput(f"max_waits is {max_waits!r}, not a whole number from 1.")
    began = time.perf_counter()
    earlier = {run for run in Simulation().runs() if run.ended}
    scenario = Scenario(
        start=start, invariant=invariant, when_waiting=when_waiting, max_waits=max_waits
    )
    search = _Search(scenario, excused)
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
        reach.object_to(gaps, expected=excused)
        _require_activity(trials)
    seconds = time.perf_counter() - began
    return Exploration(tuple(map(str, search.trials)), seconds, tuple(gap.label for gap in gaps))


def _require_activity(trials: list[Trial]) -> None:
    if not (trials[0].tasks or trials[0].stops):
        raise AssertionError("Nothing ran. `start` must start a saga or publish an event.")
    # A schedule may well turn the saga back before it comes to a fault that `start` set.
    faults = [fault for trial in trials for fault in trial.faults]
    struck = {fault.complaint for fault in faults if fault.struck}
    require_struck((f for f in faults if f.complaint not in struck), where=" in any schedule")


class _Search:
    def __init__(self, scenario: Scenario, excused: Collection[object]) -> None:
        self._scenario = scenario
        self._excused = excused
        self.trials: dict[Schedule, Trial] = {}

    def only(self, schedule: Schedule) -> None:
        trial = self._play(schedule)
        if trial.error is not None:
            raise Violation(trial) from trial.error
        for mishap in (m for m in schedule.mishaps if m.label not in trial.labels):
            raise AssertionError(f"{mishap.label} never ran. These did: {', '.join(trial.labels)}.")

    def everything(self, combinations: int | None, rng: random.Random) -> None:
        calm = self._check(Schedule())
        if not calm.labels:
            return
        self._orders(calm)
        possible: list[Mishap] = []
        known: set[str] = set()
        # Undos, checks and remedies run only after a fault, and are then given their own.
        latest = [calm]
        while new := [x for x in mishaps.labels_in(latest) if x not in known]:
            known.update(new)
            earlier, latest = latest, []
            for label in new:
                for trial, mishap in self._mishaps(label, earlier, deadline=calm in earlier):
                    possible += [mishap] * mishaps.combines(trial, mishap)
                    latest += self._each_way(*trial.schedule.mishaps, mishap)
        if combinations is None:
            combinations = min(_COMBINATIONS, 1 + _WAITS_IN_COMBINATIONS // max(calm.waits, 1))
        for _ in range(combinations):
            several = rng.sample(possible, min(rng.randint(2, 4), len(possible)))
            order = tuple(rng.randrange(count) for count in calm.choices)
            self._check(Schedule(tuple(several), order, bool(order) and rng.random() < 0.5))

    def _mishaps(
        self, label: str, trials: list[Trial], *, deadline: bool
    ) -> Iterator[tuple[Trial, Mishap]]:
        """Each with the trial that shows the way to it."""
        reaching = [trial for trial in trials if label in trial.labels]
        deadline = deadline and reaching[0].has_deadline
        yield from mishaps.on_attempts(label, reaching, deadline=deadline)
        if trial := next((trial for trial in reaching if label in trial.stops), None):
            for mishap in mishaps.at_stop(label, trial, self._lacks, self._excused):
                yield trial, mishap

    def _lacks(self, owner: str, method: object) -> bool:
        return not any((owner, method) in trial.finished for trial in self.trials.values())

    def _each_way(self, *faults: Mishap) -> list[Trial]:
        """Where branches run in parallel, each also goes first while the others are under way."""
        trials = [first := self._check(Schedule(faults))]
        if first.choices:
            last = tuple(count - 1 for count in first.choices)
            trials += [self._check(Schedule(faults, order, True)) for order in ((), last)]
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
