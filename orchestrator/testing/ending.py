"""Brings a scenario to rest: signals, timers, late arrivals, and a person where one is called."""

from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta

from django.apps import apps

from orchestrator.api.run import Run
from orchestrator.conf import in_database
from orchestrator.core.values import ENDED, NEEDS_PERSON
from orchestrator.errors import WrongStatus
from orchestrator.store import sagas
from orchestrator.testing import people, transactions
from orchestrator.testing.delays import Delays
from orchestrator.testing.landings import Landings
from orchestrator.testing.simulation import Simulation

_OTHER_ROUNDS = 1000  # those that wait for nothing: late arrivals, and a person's answers


class Ending:
    def __init__(
        self,
        simulation: Simulation,
        landings: Landings,
        delays: Delays,
        when_waiting: Callable[[Run], object] | None,
    ) -> None:
        self._simulation = simulation
        self._driver = simulation.driver
        self._landings = landings
        self._delays = delays
        self._when_waiting = when_waiting
        self._answered: set[object] = set()
        #: Whether a person had to put the world right, so that the invariant need not hold.
        self.by_hand = False
        #: How many signals and timers it took.
        self.waits = 0

    def reach(self, max_waits: int) -> list[Run]:
        """Returns every saga, once all is quiet."""
        rounds, at_rest = 0, False
        while (rounds := rounds + 1) <= self.waits + _OTHER_ROUNDS:
            if not at_rest:
                self._simulation.run()
            at_rest = False
            if self._late_arrivals():
                continue
            runs = unfinished()
            stopped = [run for run in runs if run.status in NEEDS_PERSON]
            if (stopped or self._driver.has_had_messages) and self._attend(stopped):
                continue
            if runs:
                if self.waits == max_waits:
                    raise AssertionError(_never_ends(runs[-1], max_waits))
                self.waits += 1
                at_rest = self._wait_out(runs)
            elif not (self._landings.arrive(all_of_them=True) or self._watch()):
                self._driver.tidy()
                if not self._attend(runs := self._simulation.runs()):
                    # What lands unheard after the last look is for whoever reads that list.
                    self.by_hand |= self._landings.unheard and any(map(people.is_unconfirmed, runs))
                    return runs
        raise AssertionError("The sagas keep calling for a person, each time for something new.")

    def _late_arrivals(self) -> bool:
        if any(fault.hung for fault in self._driver.faults):
            self._simulation.release()
            return True
        return self._delays.deliver() or self._landings.arrive(all_of_them=False)

    def _watch(self) -> bool:
        """Run the clock for as long as ended sagas still look for an action that was in doubt."""
        calls = self._driver.calls
        before = len(calls)
        if any(call.mishap and call.task.external for call in calls):
            self._driver.run(done=lambda: False)
        return len(calls) > before

    def _attend(self, runs: list[Run]) -> bool:
        """Answer each request once, with the faults over. False if there is none."""
        firsts = (next(people.requests_of(run), None) for run in runs)
        requests = [*filter(None, firsts), *people.dead_letter_requests()]
        for request in requests:
            if request.identity in self._answered:
                raise AssertionError(request.complaint)
            self._answered.add(request.identity)
            self.by_hand |= request.by_hand
            self._simulation.heal()
            request.answer()
        return bool(requests)

    def _wait_out(self, waiting: list[Run]) -> bool:
        """Go on by one signal or timer. Returns whether all that came of it has been done."""
        before = [run._state.events for run in waiting]
        has_moved = False

        def moved() -> bool:
            nonlocal has_moved
            pairs = zip(waiting, before, strict=True)
            has_moved = has_moved or any(run.refresh()._state.events != n for run, n in pairs)
            return has_moved

        held, go_on = self._delays.count, self._driver.pass_time
        if self._when_waiting is not None:
            for run in waiting:
                if run.waiting_for() and not self._delays.keeps_waiting(run):
                    self._when_waiting(run)
                    go_on = self._driver.run
        if self._delays.count > held or self._delays.repeat():
            return False
        go_on(done=moved)
        if moved():
            return True
        if self._delays.needs_a_cancel():
            interrupt("cancel")
            self._driver.run()
        if not self._delays.deliver(stuck=True):
            raise AssertionError(
                f"{waiting[0]!r} waits for ever. Send its signal in when_waiting=."
            )
        return False


def unfinished() -> list[Run]:
    model = apps.get_model("orchestrator", "SagaRun")  # the kit can be imported before any model
    found: list[Run] = []
    for home in transactions.saga_databases():
        rows = model.objects.using(home).exclude(status__in=ENDED).order_by("created_at", "id")
        places = {str(id): place for place, id in enumerate(rows.values_list("id", flat=True))}
        with in_database(home):
            found += map(Run, sorted(sagas.by_ids(places), key=lambda saga: places[saga.id]))
    return found


def interrupt(how: str) -> None:
    """Cancel every root saga, or let its deadline pass."""
    for run in unfinished():
        if run._state.parent is None:
            with suppress(WrongStatus):
                if how == "cancel":
                    run.cancel("by the explorer")
                else:
                    run.extend(by=timedelta(days=-36_500))


def _never_ends(run: Run, max_waits: int) -> str:
    steps = ", ".join(repr(wait.step) for wait in run.waiting_for())
    return (
        f"The sagas never end: after {max_waits:,} signals and timers, {run!r} still waits"
        f"{steps and f' at {steps}'}. If they do end later, raise max_waits=."
    )
