"""saga_reconcile and saga_prune."""

import signal
import sys
from datetime import timedelta
from uuid import UUID

import pytest
from django.core.management import CommandError
from django.db import connection, connections
from django.utils import timezone
from redis import Redis

from orchestrator import KeyConflict, NoResult
from orchestrator.models import IdempotencyRecord, OutboxMessage, SagaRun, SemanticLock
from orchestrator.store import ids
from orchestrator.sweeps import schedule
from orchestrator.transport import sender
from tests.api.tools import backdate_end, command, leave_in_outbox, snapshot
from tests.lab.models import Seat
from tests.lab.sagas import Local
from tests.lab.script import Script, open_gate, trace
from tests.lab.tools import finish, reached, start
from tests.lab.tuning import settings_env
from tests.support import wait_until


@pytest.fixture
def broker(services):
    with Redis.from_url(services.redis_url) as redis:
        yield redis


@pytest.mark.django_db(transaction=True)
class TestReconcile:
    @pytest.fixture
    def mess(self, broker):
        """A lost message, a missed deadline, a start left in an outbox, a stray lock and mark."""
        late = start(Local, key="late")
        start(Local, key="lost")
        assert sender.flush(10)
        broker.delete("inventory")
        SagaRun.objects.filter(id=late.id).update(wake_at=timezone.now())
        leave_in_outbox(lambda: Local.start(Script(), key="left", using="inventory"))
        SemanticLock.objects.create(resource="r", saga_id=UUID(int=1), expires_at=timezone.now())
        Seat.objects.create(pending_for=UUID(int=1))

    def test_with_nothing_wrong(self):
        assert command("saga_reconcile") == "Nothing to do."

    @pytest.mark.usefixtures("mess")
    def test_a_dry_run_reports_what_a_real_one_mends_and_changes_nothing(self, broker):
        before = snapshot()

        report = command("saga_reconcile", "--dry-run")

        assert report == (
            "Found due timers: 1, queues with due work: 1, outbox messages: 1, "
            "orphaned lock holders: 1, orphaned marks: 1."
        )
        assert snapshot() == before
        assert Seat.objects.get().pending_for is not None
        assert broker.llen("inventory") == 0

        assert command("saga_reconcile") == report
        assert Local.get("left").status == "pending"
        assert not SemanticLock.objects.exists()
        assert Seat.objects.get().pending_for is None
        assert broker.llen("inventory") > 0

    def test_the_loop_goes_on_until_it_is_interrupted(self, launcher):
        argv = [sys.executable, "manage.py", "saga_reconcile", "--loop"]
        leave_in_outbox(lambda: Local.start(Script(), key="first", using="inventory"))
        loop = launcher.process("loop", argv, env=settings_env(), ready="outbox messages: 1")

        leave_in_outbox(lambda: Local.start(Script(), key="second", using="inventory"))
        wait_until(lambda: not OutboxMessage.objects.using("inventory").exists())
        loop.signal(signal.SIGINT)
        wait_until(lambda: not loop.running)

        assert [run.key for run in Local.runs()] == ["first", "second"]
        assert "Traceback" not in loop.output()

    @pytest.mark.parametrize("name", ["saga_reconcile", "saga_prune"])
    @pytest.mark.parametrize("alias", ["default", "payment"])
    def test_a_database_that_is_out_of_reach_is_an_error(self, monkeypatch, name, alias):
        connections[alias].close()
        monkeypatch.setitem(connections[alias].settings_dict, "NAME", "dropped")

        with pytest.raises(CommandError, match=r"be reached|unreachable databases"):
            command(name)


@pytest.mark.django_db
def test_before_migrate_the_error_says_to_migrate():
    with connection.cursor() as cursor:
        cursor.execute("ALTER TABLE orchestrator_step RENAME TO not_there_yet")

    with pytest.raises(CommandError, match="migrate --database default"):
        command("saga_reconcile")


def records(run):
    return sum(
        IdempotencyRecord.objects.using(alias).filter(key__startswith=str(run.id)).count()
        for alias in connections
    )


@pytest.mark.usefixtures("worker")
class TestPrune:
    @pytest.fixture(autouse=True)
    def _the_worker_will_not_prune_for_a_while(self, worker):
        schedule.run_if_due("prune")

    @pytest.fixture(autouse=True)
    def _started_a_year_ago(self, monkeypatch):
        new_id, year = ids.new_id, 365 * 86_400_000 << 80
        monkeypatch.setattr(ids, "new_id", lambda: UUID(int=new_id().int - year))

    def test_records_are_kept_for_30_days_after_their_saga_ends(self):
        old, recent = finish(start(Local, key="old")), finish(start(Local, key="recent"))
        backdate_end(old, days=30.1)
        backdate_end(recent, days=29.9)
        before = snapshot()

        assert command("saga_prune", "--dry-run") == "Would remove idempotency records: 3."
        assert snapshot() == before
        assert command("saga_prune") == "Removed idempotency records: 3."
        assert (records(old), records(recent)) == (0, 3)
        assert command("saga_prune") == "Nothing to do."
        assert Local.get("old").result(Local.c) == "c of old"

    def test_nothing_is_pruned_under_an_unfinished_saga(self, settings):
        tiny = timedelta(microseconds=1)
        settings.SAGAS = {"RECORD_RETENTION": tiny, "SAGA_RETENTION": tiny}
        stopped = finish(start(Local, key="stopped", c="reject", undo_a="reject"))
        running = start(Local, key="running", c="wait:go")
        reached("running", "c")

        assert command("saga_prune") == "Nothing to do."

        assert stopped.status == "compensation_failed"
        assert records(stopped) > records(running) == 2
        open_gate("go")
        assert finish(running).status == "completed"

    def test_a_pruned_saga_leaves_only_what_stops_a_second_start(self, settings):
        settings.SAGAS = {"SAGA_RETENTION": timedelta(days=90)}
        old = finish(start(Local, key="private", locks=["private"]))
        kept = finish(start(Local, key="kept"))
        backdate_end(old, days=91)
        backdate_end(kept, days=89)
        before = snapshot()

        report = command("saga_prune", "--dry-run")
        assert (report, snapshot()) == ("Would remove idempotency records: 6, sagas: 1.", before)
        assert command("saga_prune") == "Removed idempotency records: 6, sagas: 1."

        assert "private" not in repr(snapshot())
        assert list(Local.runs()) == [kept]
        again = start(Local, key="private", locks=["private"])
        assert (again.id, again.created, again.wait().status) == (old.id, False, "completed")
        with pytest.raises(KeyConflict):
            start(Local, key="private")
        with pytest.raises(NoResult, match="pruned"):
            again.result(Local.a)
        assert trace("private") == ["a", "b", "c"]
