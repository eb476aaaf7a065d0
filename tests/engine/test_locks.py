from datetime import timedelta
from uuid import uuid4

from django.core.management import call_command
from django.db import transaction
from django.utils import timezone

from orchestrator.models import LockRequest, SemanticLock
from tests.lab.models import Call, Seat
from tests.lab.sagas import Impatient, Locking, Marking
from tests.lab.script import LOG, effects, open_gate, trace
from tests.lab.tools import finish, reached, start
from tests.support import wait_until


def holding(key, **locks):
    run = start(Locking, key=key, pause=f"wait:{key}", **locks)
    reached(key, "pause")
    return run


def queued(key, **options):
    run = start(Locking, key=key, **options)
    wait_until(lambda: run.refresh().status == "waiting")
    return run


def test_waiters_take_turns_and_hold_no_worker():
    first = holding("first", locks=["order:1"])
    waiters = [queued(f"w{n}", locks=["order:1"]) for n in range(6)]
    assert finish(start(Locking, key="other", locks=["order:2"])).status == "completed"

    open_gate("first")

    assert {finish(run).status for run in (first, *waiters)} == {"completed"}
    order = Call.objects.using(LOG).filter(key__startswith="w").order_by("id")
    assert [call.key for call in order] == [f"w{n}" for n in range(6) for _ in range(3)]
    assert not SemanticLock.objects.exists()
    assert not LockRequest.objects.exists()


def test_a_saga_that_will_not_wait_is_refused():
    first = holding("first", locks=["order:1"])

    second = finish(start(Impatient, key="second", locks=["order:1", "order:2"]))

    assert (second.status, second.failure.code) == ("compensated", "locked")
    assert trace("second") == []
    assert [lock.saga_id for lock in SemanticLock.objects.all()] == [first.id]
    open_gate("first")
    finish(first)


def test_overlapping_sets_of_locks_exclude_each_other_without_deadlock():
    sets = {f"k{n}": [f"r{n % 5}", f"r{(n * 2 + 1) % 5}"] for n in range(40)}
    with transaction.atomic():
        runs = [start(Locking, key=key, locks=locks) for key, locks in sets.items()]

    assert {finish(run).status for run in runs} == {"completed"}
    inside = set()
    for call in Call.objects.using(LOG).order_by("id"):
        if call.name == "first":
            assert inside.isdisjoint(sets[call.key])
            inside.update(sets[call.key])
        elif call.name == "second":
            inside.difference_update(sets[call.key])


def test_a_cycle_refuses_its_youngest_waiter_even_if_the_older_closes_it():
    older = holding("older", locks=["x"], later_locks=["y"])
    younger = queued("younger", locks=["y"], later_locks=["x"])

    open_gate("older")

    assert finish(older).status == "completed"
    assert (finish(younger).status, younger.failure.code) == ("compensated", "deadlock")
    assert trace("younger") == ["first", "pause", "undo_first"]


def test_a_holder_passes_those_who_queue_for_what_it_holds():
    holder = holding("holder", locks=["x"], later_locks=["y", "x"])
    both = queued("both", locks=["x", "y"])

    open_gate("holder")

    assert [finish(run).status for run in (holder, both)] == ["completed", "completed"]


def test_a_cancelled_waiter_leaves_the_queue():
    holder = holding("holder", locks=["x"])
    both = queued("both", locks=["x", "y"])
    behind = queued("behind", locks=["y"])

    both.cancel()

    assert [finish(run).status for run in (both, behind)] == ["compensated", "completed"]
    open_gate("holder")
    finish(holder)


def test_a_saga_that_needs_a_person_keeps_its_locks_past_their_ttl():
    stuck = finish(start(Locking, key="stuck", locks=["x"], pause="reject", undo_first="reject"))
    waiter = queued("waiter", locks=["x"])
    SemanticLock.objects.update(expires_at=timezone.now() - timedelta(days=2))

    call_command("saga_reconcile")

    lock = SemanticLock.objects.get()
    assert (stuck.status, lock.saga_id) == ("compensation_failed", stuck.id)
    assert lock.expires_at > timezone.now()
    assert waiter.refresh().status == "waiting"


def test_an_expired_lock_with_no_saga_goes_to_the_next_in_line():
    lock = SemanticLock.objects.create(
        resource="x", saga_id=uuid4(), expires_at=timezone.now() + timedelta(days=1)
    )
    waiter = queued("waiter", locks=["x"])
    SemanticLock.objects.filter(pk=lock.pk).update(expires_at=timezone.now())

    call_command("saga_reconcile")

    assert finish(waiter).status == "completed"


def test_a_lock_that_went_missing_is_restored():
    holder = holding("holder", locks=["x"])
    token = SemanticLock.objects.get().token
    SemanticLock.objects.all().delete()

    call_command("saga_reconcile")

    assert list(SemanticLock.objects.values_list("token", "saga_id")) == [(token, holder.id)]
    open_gate("holder")
    assert finish(holder).status == "completed"


def test_a_former_holder_can_neither_commit_under_a_lock_nor_free_it():
    former = holding("former", locks=["x"])
    SemanticLock.objects.update(saga_id=(stranger := uuid4()))
    successor = queued("successor", locks=["x"], pause="wait:successor")
    SemanticLock.objects.filter(saga_id=stranger).update(expires_at=timezone.now())
    call_command("saga_reconcile")
    reached("successor", "pause")

    open_gate("former")

    assert (finish(former).status, former.failure.code) == ("compensated", "lock_lost")
    assert effects("former") == ["first", "undo_first"]
    assert SemanticLock.objects.get().saga_id == successor.id
    open_gate("successor")
    assert finish(successor).status == "completed"


def test_pending_marks_are_cleared_once_their_saga_has_ended():
    living = start(Marking, key="living", pause="wait:go")
    reached("living", "pause")
    ended = finish(start(Marking, key="ended"))

    call_command("saga_reconcile")
    call_command("saga_reconcile")

    # The worker's own sweep may have had the row when the command passed over it.
    orphan = wait_until(Seat.objects.filter(pk=ended.result(Marking.mark), pending_for=None).first)
    assert (orphan.pending_for, orphan.released) == (None, 1)
    assert Seat.objects.get(pending_for=living.id).released == 0
    open_gate("go")
    finish(living)
