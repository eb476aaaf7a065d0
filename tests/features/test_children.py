from datetime import timedelta

import pytest

from orchestrator import NoResult
from orchestrator.models import SagaRun, SemanticLock
from orchestrator.store import retention
from tests.features.sagas.children import Holiday, Leg, PaidTrip, Tour, Trip
from tests.features.tools import all_calls, all_names, noted, start, waiting
from tests.lab.script import open_gate, trace
from tests.lab.tools import finish
from tests.support import wait_until

pytestmark = pytest.mark.usefixtures("workers")


def waiting_child(run):
    return waiting(wait_until(run.children)[0], "confirmation")


def test_parents_wait_on_no_worker_and_then_read_their_childs_results():
    runs = [start(Trip, key=f"k{n}", flag=True) for n in range(6)]
    legs = [waiting_child(run) for run in runs]
    assert {waiting(run).status for run in runs} == {"waiting"}

    for leg in legs:
        leg.signal("confirmed")

    assert [finish(run).result(Trip.leg) for run in runs] == legs
    assert [call.detail["saw"] for call in all_calls("last")] == ["ticket leg"] * 6


def test_a_childs_refusal_undoes_the_parent_with_the_childs_reason():
    run = finish(start(Trip, book_leg="reject"))

    assert (run.status, run.failure.code, run.failure.step) == ("compensated", "no", "leg")
    assert all_names() == ["begin", "book_leg", "undo_begin"]


@pytest.mark.parametrize("whom", ["parent", "child"])
def test_a_cancel_undoes_the_child_and_then_the_parent(whom):
    run = start(Trip, flag=True)
    leg = waiting_child(run)

    (run if whom == "parent" else leg).cancel()

    assert (finish(run).status, finish(leg).status) == ("compensated", "compensated")
    assert all_names() == ["begin", "book_leg", "unbook_leg", "undo_begin"]


def test_undoing_the_parent_undoes_a_completed_child():
    run = finish(start(Trip, last="reject"))

    assert [leg.status for leg in run.children()] == ["compensated"]
    assert all_names() == ["begin", "book_leg", "last", "unbook_leg", "undo_begin"]
    assert all_calls("unbook_leg")[0].detail["why"] == "no"


def test_the_parents_undo_waits_while_its_child_needs_a_person():
    run = start(Trip, last="reject", unbook_leg=["reject", "apply"])
    (leg,) = wait_until(run.children)
    wait_until(lambda: leg.refresh().status == "compensation_failed")
    assert (run.refresh().status, trace("k")) == ("compensating", ["begin", "last"])

    leg.retry()

    assert (finish(run).status, all_names()[-1]) == ("compensated", "undo_begin")


@pytest.mark.parametrize(
    ("pay", "status", "last"),
    [("apply", "completed", "book_leg"), ("reject", "compensated", "undo_begin")],
)
def test_a_cancel_waits_for_the_outcome_of_a_childs_pivot(pay, status, last):
    run = start(PaidTrip, pay=f"wait:go {pay}")
    wait_until(lambda: all_calls("pay"))
    run.cancel()
    noted(run, "interrupted")

    open_gate("go")

    assert (finish(run).status, all_names()) == (status, ["begin", "pay", last])


def test_a_child_that_fails_after_the_pivot_is_started_afresh_by_a_retry():
    run = start(PaidTrip, flag=True)
    wait_until(lambda: len(run.children()) == 2)
    waiting(run.children()[1], "confirmation").cancel()
    assert (finish(run).status, run.failure.step, trace("k")) == ("failed", "leg", ["begin"])

    run.retry()
    wait_until(lambda: len(run.children()) == 3)
    run.children()[2].signal("confirmed")

    assert finish(run).result(PaidTrip.leg) == run.children()[2]


def test_a_child_shares_its_parents_locks_and_its_own_last_until_the_root_ends():
    run = waiting(start(Holiday, locks=["a"], later_locks=["a", "b"]), "home")
    rival = waiting(start(Leg, key="rival", later_locks=["b"]))
    assert trace("rival") == []

    run.signal("home")

    assert (finish(run).status, finish(rival).status) == ("completed", "completed")
    assert not SemanticLock.objects.exists()


def test_children_per_item_keep_to_their_cap():
    run = start(Tour, items=["a", "b", "c"], flag=True)
    wait_until(lambda: len(all_calls()) == 2)
    assert len(waiting(run).children()) == 2

    for leg in run.children():
        leg.signal("confirmed")
    wait_until(lambda: run.children()[2:])[0].signal("confirmed")

    assert finish(run).status == "completed"
    assert all_calls("last")[0].detail["saw"] == ["ticket a", "ticket b", "ticket c"]


def test_of_children_per_item_only_those_that_completed_are_undone():
    run = finish(start(Tour, items=["a", "b", "c"], book_b="reject", last="reject"))

    assert all_calls("last")[0].detail["saw"] == ["ticket a", "ticket c"]
    assert sorted(name for name in all_names() if "unbook" in name) == ["unbook_a", "unbook_c"]
    assert [o.failure and o.failure.code for o in run.outcomes(Tour.legs)] == [None, "no", None]


@pytest.mark.parametrize("running", [True, False])
def test_a_cancel_reaches_a_grandchild(running):
    run = start(Holiday, flag=running)
    (trip,) = wait_until(run.children)
    waiting_child(trip) if running else waiting(run, "home")

    run.cancel()

    assert finish(run).status == trip.refresh().status == trip.children()[0].status == "compensated"
    assert all_names()[-2:] == ["unbook_leg", "undo_begin"]


def test_children_are_not_pruned_while_their_root_may_undo_them():
    run = waiting(start(Holiday), "home")
    assert retention.prune_older(timedelta(0), limit=10) == 0

    run.cancel()
    assert (finish(run).status, all_names()[-2:]) == ("compensated", ["unbook_leg", "undo_begin"])

    def all_pruned():
        retention.prune_older(timedelta(0), limit=10)
        return SagaRun.objects.filter(pruned=True).count() == 3

    wait_until(all_pruned)
    with pytest.raises(NoResult, match="pruned"):
        run.refresh().result(Holiday.trip)
