from datetime import timedelta

import pytest

from orchestrator import WrongStatus, publish
from tests.lab.tools import finish
from tests.messaging.services import Begin, Billed, Broke, Opened, Packed, Parcel, Undone, Watched
from tests.messaging.tools import at_rest
from tests.support import wait_until

pytestmark = pytest.mark.usefixtures("workers")


def status_after(*events, using="inventory"):
    for event in events:
        publish(event, key="k", using=using)
    at_rest()
    return Parcel.get("k").status


def test_a_flow_completes_when_all_of_an_ending_has_come():
    assert status_after(Opened(), Billed()) == "running"
    assert status_after(Packed(), using="payment") == "completed"

    run = finish(Parcel.get("k"))
    seen = [entry.text for entry in run.history() if entry.kind == "observed"]
    assert seen == [
        "lab.flow.opened from /databases/inventory",
        "lab.flow.billed from /databases/inventory",
        "lab.flow.packed from /databases/payment",
    ]
    assert Parcel.counts()["completed"] == 1


def test_a_failure_event_gives_the_flow_its_cause():
    assert status_after(Opened(), Broke("no_stock", "none left")) == "compensating"
    assert status_after(Undone()) == "compensated"
    assert str(Parcel.get("k").failure) == "no_stock: none left"


def test_events_that_come_after_the_ending_do_not_reopen_it():
    assert status_after(Undone(), Broke("no_stock", ""), Opened()) == "compensated"

    run = finish(Parcel.get("k"))
    assert (run.failure.code, run.overdue) == ("no_stock", False)
    with pytest.raises(WrongStatus):
        run.extend(by=timedelta(days=1))


def test_a_flow_that_goes_quiet_publishes_its_timeout_and_is_compensated():
    publish(Begin(), key="k")

    run = finish(wait_until(lambda: next(Watched.runs(), None)))

    assert (run.status, run.failure.code, run.overdue) == ("compensated", "timeout", False)


def test_a_flow_that_stays_quiet_is_stuck_and_times_out_only_once():
    publish(Begin(), key="ignored")
    run = wait_until(lambda: next(Watched.runs(), None))

    def kinds():
        return [entry.kind for entry in run.history()]

    wait_until(lambda: kinds().count("went_quiet") == 2)

    assert (run.refresh().status, run.overdue) == ("compensating", True)
    assert kinds().count("timeout_published") == 1


def test_a_flow_with_no_timeout_event_cannot_be_cancelled():
    status_after(Opened())

    with pytest.raises(WrongStatus, match="timeout_event"):
        Parcel.get("k").cancel()


def test_past_its_pivot_a_quiet_flow_is_stuck_but_does_not_time_out():
    publish(Watched.Sealed(), key="k")
    run = wait_until(lambda: next(Watched.runs(), None)).wait(until=lambda run: run.overdue)
    run.cancel()

    wait_until(lambda: "too late" in run.timeline())
    assert (run.refresh().status, run.failure) == ("running", None)
