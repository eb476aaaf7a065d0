from collections import Counter
from datetime import timedelta
from random import Random
from uuid import UUID

import pytest
from django.core.management import call_command
from django.utils import timezone

from orchestrator.api.operations import backlog
from orchestrator.models import ChildLock, LockRequest, LockWait, SagaRun, SemanticLock
from orchestrator.store import db
from orchestrator.sweeps.lock_upkeep import tend_locks
from tests.core.families import GRANTED, Families, Want
from tests.locks.tables import Tables

pytestmark = pytest.mark.django_db(transaction=True)


@pytest.fixture
def tables():
    return Tables()


def holders():
    return {lock.resource: str(lock.holder_id) for lock in SemanticLock.objects.all()}


def leftovers():
    return [m for m in (SemanticLock, ChildLock, LockRequest, LockWait) if m.objects.exists()]


def test_random_families_keep_the_rules_and_leave_nothing_behind(tables):
    seen = sum((Families(tables, Random(seed)).play(25) for seed in range(60)), Counter())

    assert all(seen[kind] for kind in ("locked", "taken over", "in a family", "across"))
    assert not leftovers()


def test_the_queue_is_shown_and_served_from_the_holder_outwards(tables):
    root, stranger = tables.new(many=2)
    middle, uncle = tables.new(root, many=2)
    holder, sibling = tables.new(middle, many=2)
    tables.ask([stranger], "y")
    tables.ask([holder], "x")
    tables.ask([stranger, uncle, sibling], "x")

    _, shown = backlog.lock_queue(backlog.locks("x"), first=3)["x"]

    assert [str(request.saga_id) for request in shown] == [sibling, uncle, stranger]
    served = [tables.settle(ending=[saga]) for saga in (holder, sibling, middle, uncle, root)]
    assert served == [[(sibling, GRANTED)], [], [(uncle, GRANTED)], [], [(stranger, GRANTED)]]


def test_a_missing_lock_goes_back_to_the_deepest_saga_that_had_it(tables):
    [root] = tables.new()
    middle, finished = tables.new(root, many=2)
    [leaf] = tables.new(middle)
    tables.ask([middle, leaf], "x")
    tables.ask([finished], "y")
    tables.settle(ending=[finished])
    before = set(SemanticLock.objects.values_list("resource", "token"))
    SemanticLock.objects.all().delete()

    assert tend_locks()["sagas_missing_locks"] == 3

    assert holders() == {"x": leaf, "y": root}
    assert set(SemanticLock.objects.values_list("resource", "token")) == before
    assert not tend_locks()["sagas_missing_locks"]


def test_a_cycle_that_a_restored_lock_closes_is_broken(tables):
    older, younger = (tables.new(root)[0] for root in tables.new(many=2))
    tables.ask([older], "x")
    tables.ask([younger], "y")
    SemanticLock.objects.filter(resource="x").delete()
    tables.ask([older], "y")
    [third] = tables.new()
    tables.ask([third], "z")
    tables.ask([younger], "x", "z")

    tend_locks()

    assert [str(saga) for saga in LockRequest.objects.values_list("saga_id", flat=True)] == [older]


def test_the_sweep_passes_up_what_an_ended_child_holds_and_renews_it(tables):
    [root] = tables.new()
    first, second = tables.new(root, many=2)
    tables.ask([first, second], "x")
    SagaRun.objects.filter(id=first).update(ended_at=timezone.now())
    SemanticLock.objects.update(expires_at=timezone.now() - timedelta(days=1))

    tend_locks()

    assert holders() == {"x": second}
    assert SemanticLock.objects.get().expires_at > timezone.now()
    SagaRun.objects.update(ended_at=timezone.now())
    tend_locks()
    assert not leftovers()


def test_the_sweep_files_requests_that_an_earlier_version_queued(tables):
    first, second = tables.new(tables.new()[0], many=2)
    tables.ask([first, second], "x")
    LockWait.objects.all().delete()
    LockWait.objects.create(saga_id=UUID(int=1), resource="gone", ticket=-1)
    assert tables.settle(ending=[first]) == []

    tend_locks()

    assert holders() == {"x": second}
    assert not LockWait.objects.exists()


def test_rows_stored_before_locks_nested_go_on_working(tables):
    root, stranger = tables.new(many=2)
    [middle] = tables.new(root)
    first, cancelled, second = tables.new(middle, many=3)
    file_of_locks = "SELECT pg_relation_filenode('orchestrator_lock')"
    call_command("migrate", "orchestrator", "0001", verbosity=0)
    try:
        for name, owner in (("x", stranger), ("y", root)):
            db.run(
                "INSERT INTO orchestrator_lock (resource, saga_id, expires_at) "
                "VALUES (%(name)s, %(owner)s, now() + interval '1 day')",
                {"name": name, "owner": owner},
            )
        for ticket, saga in enumerate((first, cancelled, second), -3):
            LockRequest.objects.create(
                ticket=ticket, resource="x", saga_id=saga, owner_id=root, step=saga, generation=0,
                holding=True, rank=0, saga_started_at=timezone.now() - timedelta(days=36500),
            )  # fmt: skip
        before = db.value(file_of_locks)
    finally:
        call_command("migrate", "orchestrator", verbosity=0)

    assert db.value(file_of_locks) == before  # it was not rewritten
    assert tables.ask([stranger], "y") == [(stranger, "deadlock")]
    assert tables.settle(leaving=[cancelled], ending=[stranger]) == [(first, GRANTED)]
    assert tables.settle(ending=[first]) == [(second, GRANTED)]
    assert tables.ask([second], "y") == [(second, GRANTED)]
    tables.settle(ending=[second, middle, root])
    assert not leftovers()


def rows_read():
    db.run("SELECT pg_stat_force_next_flush()")
    return db.value(
        """
        SELECT (SELECT sum(seq_tup_read) FROM pg_stat_user_tables WHERE relname ~ '_lock|_saga$')
            + (SELECT sum(idx_tup_read) FROM pg_stat_user_indexes WHERE relname ~ '_lock|_saga$')
        """
    )


@pytest.mark.parametrize("kin", ["strangers", "siblings", "cousins", "apart"])
def test_a_turn_costs_little_among_10000_waiters(tables, kin):
    root = None if kin == "strangers" else tables.new()[0]
    parent, uncle = tables.new(root, many=2) if kin == "cousins" else (root, root)
    line = tables.new(parent, many=21)
    crowd = tables.new(uncle, many=10_000)
    tables.ask(line[:1], "x")
    if kin == "cousins":
        tables.ask(crowd, "x")
    tables.ask(line[1:], "x")
    if kin == "apart":
        tables.settle([Want(saga, saga, (saga,), True) for saga in crowd])
    elif kin != "cousins":
        tables.ask(crowd, "x")
    newcomers = tables.new(parent, many=20)
    # Ten turns never read through the crowd. The count includes dead entries, so it varies.
    few = len(crowd) // 2
    before = rows_read()

    for turn, newcomer in enumerate(newcomers):
        if turn == 10:  # the plans must be good with stale statistics and with fresh ones
            assert rows_read() - before < few
            db.run("ANALYZE")
            before = rows_read()
        assert tables.settle(ending=[line[turn]]) == [(line[turn + 1], GRANTED)]
        assert tables.ask([newcomer], "x") == []
        assert tables.settle(leaving=[newcomer]) == []

    assert rows_read() - before < few
