"""A start is part of the caller's transaction, and a key starts one saga."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import timedelta
from decimal import Decimal
from threading import Barrier

import pytest
from django.db import connection, connections, transaction
from django.test import TestCase
from django.test.utils import CaptureQueriesContext

from orchestrator import (
    KeyConflict,
    NoResult,
    RunNotFound,
    Status,
    WrongStatus,
    WrongTransaction,
)
from orchestrator.models import SagaRun
from tests.api.tools import command, mark_ended, saga_taking, snapshot
from tests.lab.models import Effect
from tests.lab.sagas import Checkout, Local
from tests.lab.script import effects, open_gate, trace
from tests.lab.tools import finish, reached, start
from tests.support import wait_until


def in_thread(work):
    try:
        return work()
    finally:
        connections.close_all()


def blocked_backends():
    with connection.cursor() as cursor:
        cursor.execute("SELECT count(*) FROM pg_locks WHERE NOT granted")
        return cursor.fetchone()[0]


@pytest.mark.usefixtures("worker")
class TestTheCallersTransaction:
    def test_committed_it_runs_and_not_before(self):
        with transaction.atomic(), ThreadPoolExecutor() as elsewhere:
            run = start(Local)
            elsewhere.submit(in_thread, lambda: finish(start(Local, key="other"))).result()
            assert trace("k") == []

        assert run.created
        assert finish(run).status == "completed"
        assert effects("k") == ["a", "b", "c"]

    def test_rolled_back_it_never_runs_and_its_key_is_free(self):
        with transaction.atomic():
            start(Local)
            transaction.set_rollback(True)

        assert snapshot() == {}
        with pytest.raises(RunNotFound, match="'k'"):
            Local.get(key="k")
        assert finish(start(Local, c="reject")).status == "compensated"
        assert trace("k") == ["a", "b", "c", "undo_b", "undo_a"]

    def test_a_savepoint_takes_back_only_its_own_start(self):
        with transaction.atomic():
            start(Local, key="before")
            with transaction.atomic():
                start(Local, key="within")
                transaction.set_rollback(True)
            start(Local, key="after")

        assert {finish(run).key for run in Local.runs()} == {"before", "after"}
        assert trace("within") == []

    def test_with_autocommit_off_it_runs_after_the_commit(self):
        transaction.set_autocommit(False)
        try:
            start(Local, key="dropped")
            transaction.rollback()
            kept = start(Local, key="kept")
            transaction.commit()
        finally:
            transaction.set_autocommit(True)

        assert finish(kept).status == "completed"
        assert [run.key for run in Local.runs()] == ["kept"]

    def test_a_start_is_one_statement(self):
        with transaction.atomic(), CaptureQueriesContext(connection) as statements:
            start(Checkout)
        with CaptureQueriesContext(connection) as in_autocommit:
            start(Checkout, key="other")

        assert (len(statements), len(in_autocommit)) == (1, 1)
        assert {finish(run).status for run in Checkout.runs()} == {"completed"}

    def test_waiting_for_an_uncommitted_start_fails_at_once(self):
        with transaction.atomic():
            run = start(Local)
            for view in (run, Local.get(key="k"), start(Local)):
                with pytest.raises(WrongTransaction, match=r"before the start .* had committed"):
                    view.wait(timeout=60)

        assert run.wait(timedelta(seconds=30)) is run

    def test_waiting_for_a_rolled_back_start_says_so(self):
        with transaction.atomic():
            run = start(Local)
            transaction.set_rollback(True)

        with pytest.raises(WrongTransaction, match="rolled back"):
            run.wait(timeout=60)

    def test_a_cancel_that_is_rolled_back_cancels_nothing(self):
        run = start(Local, b="wait:go apply")
        reached("k", "b")

        with transaction.atomic():
            run.cancel(reason="second thoughts")
            open_gate("go")
            # The open transaction holds no lock on the saga, so it goes on.
            assert finish(run).status == "completed"
            transaction.set_rollback(True)

        assert "second thoughts" not in run.timeline()
        assert effects("k") == ["a", "b", "c"]

    def test_a_start_and_a_cancel_that_commit_together_do_nothing(self):
        with transaction.atomic():
            run = start(Local)
            run.cancel(reason="customer asked")

        assert finish(run).status == "compensated"
        assert run.failure.message == "customer asked"
        assert trace("k") == []


@pytest.mark.usefixtures("worker")
class TestKeys:
    def test_a_second_start_returns_the_first_saga(self):
        first = finish(start(Local))

        second = start(Local)

        assert (second.id, second.created, second.status) == (first.id, False, "completed")
        assert second.result(Local.a) == "a of k"
        assert trace("k") == ["a", "b", "c"]

    def test_another_input_is_a_conflict_that_leaves_the_transaction_usable(self):
        first = finish(start(Local))

        with transaction.atomic():
            with pytest.raises(KeyConflict, match="'k' and a different input"):
                start(Local, c="reject")
            Effect.objects.create(key="caller", name="went on")

        assert effects("caller") == ["went on"]
        assert [run.id for run in Local.runs()] == [first.id]

    def test_keys_are_exact_and_belong_to_one_kind_of_saga(self):
        keys = ["k", "K", "k ", "ké'\"%s\\\n🙂", "x" * 255]
        runs = [start(Local, key=key) for key in keys] + [start(Checkout, key="k")]

        assert all(run.created and finish(run).status == "completed" for run in runs)
        assert [Local.get(key=key).id for key in keys] == [run.id for run in runs[:-1]]

    def test_concurrent_starts_make_one_saga(self):
        together = Barrier(6)

        def starter():
            together.wait()
            with transaction.atomic():
                return start(Local)

        with ThreadPoolExecutor(6) as threads:
            runs = list(threads.map(in_thread, [starter] * 6))

        assert len({run.id for run in runs}) == 1
        assert sum(run.created for run in runs) == 1
        finish(runs[0])
        assert trace("k") == ["a", "b", "c"]

    @pytest.mark.parametrize("first_commits", [True, False])
    def test_a_rival_start_depends_on_how_the_first_transaction_ends(self, first_commits):
        with ThreadPoolExecutor() as elsewhere, transaction.atomic():
            start(Local)
            rival = elsewhere.submit(in_thread, lambda: start(Local, c="reject"))
            wait_until(blocked_backends)
            transaction.set_rollback(not first_commits)

        assert isinstance(rival.exception(), KeyConflict) == first_commits
        assert finish(Local.get("k")).status == ("completed" if first_commits else "compensated")


@pytest.mark.usefixtures("worker")
class TestARun:
    def test_wait_times_out_and_says_where_the_saga_is(self):
        run = start(Local, b="wait:go")
        reached("k", "b")

        with pytest.raises(TimeoutError, match=r"local 'k' is still running after 0\.05 s"):
            run.wait(timeout=0.05)
        with pytest.raises(NoResult, match="'c' has not succeeded"):
            run.result(Local.c)
        with pytest.raises(WrongStatus, match="is running"):
            run.retry()
        assert (run.result(Local.a), run.result_or_none(Local.c)) == ("a of k", None)
        open_gate("go")
        finish(run)

    def test_a_failure_names_its_code_and_step(self):
        run = finish(start(Local, b="reject"))

        assert run.status == Status.COMPENSATED == "compensated"
        assert (run.failure.code, run.failure.step, run.failure.message) == ("no", "b", "b says no")
        assert Local.counts() == dict.fromkeys(Status, 0) | {"compensated": 1}
        assert (list(Local.runs("compensated")), list(Local.runs("completed"))) == ([run], [])
        with pytest.raises(NoResult, match="no step 'capture'"):
            run.result(Checkout.capture)


@dataclass
class Cart:
    skus: list[str]
    tags: frozenset[str] = frozenset()
    price: Decimal = Decimal(1)
    weight: float = 1.0
    notes: dict[str, int] | None = None


@pytest.mark.parametrize("pruned", [False, True], ids=["stored", "pruned"])
@pytest.mark.parametrize(
    ("first", "second", "same"),
    [
        (Cart(["a"]), {"skus": ["a"]}, True),
        (Cart([], notes={"a": 1, "b": 2}), Cart([], notes={"b": 2, "a": 1}), True),
        (Cart([], weight=2), Cart([], weight=2.0), True),
        (Cart([], frozenset("abcdefgh")), Cart([], list("hgfedcba")), True),
        (Cart(["a", "b"]), Cart(["b", "a"]), False),
        (Cart([], price=Decimal("1.01")), Cart([]), False),
    ],
)
def test_inputs_are_compared_by_value(db, settings, first, second, same, pruned):
    saga = saga_taking(Cart)
    run = saga.start(first, key="k")
    if pruned:
        settings.SAGAS = {"SAGA_RETENTION": timedelta(days=1)}
        mark_ended(run)
        assert command("saga_prune") == "Removed sagas: 1."

    if same:
        again = saga.start(second, key="k")
        assert (again.id, again.created) == (run.id, False)
    else:
        with pytest.raises(KeyConflict):
            saga.start(second, key="k")
    assert SagaRun.objects.count() == 1


class TestUnderDjangosTestCase(TestCase):
    """TestCase keeps a transaction open on every database, and never commits."""

    databases = "__all__"

    def test_a_start_needs_no_using_and_can_be_looked_at(self):
        run = start(Local)

        assert Local.get(key="k") == run
        assert (run.created, run.status, start(Local).created) == (True, "pending", False)

    def test_wait_does_not_hang(self):
        with pytest.raises(WrongTransaction, match="or TransactionTestCase"):
            start(Local).wait(timeout=60)

    def test_the_codes_own_transaction_on_another_database_still_needs_using(self):
        with transaction.atomic(using="inventory"), pytest.raises(WrongTransaction):
            start(Local)

    def test_a_start_through_an_outbox_arrives_with_the_commit_hooks(self):
        with (
            self.captureOnCommitCallbacks(using="inventory", execute=True),
            transaction.atomic(using="inventory"),
        ):
            run = Local.start({}, key="k", using="inventory")

        assert Local.get(key="k").id == run.id
