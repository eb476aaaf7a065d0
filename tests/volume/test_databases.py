"""Saga types with a database of their own. Here that is "shipping"."""

import json
from datetime import timedelta
from io import StringIO

import pytest
from django.core import checks
from django.core.management import CommandError, call_command
from django.db import connections, transaction

import orchestrator
from orchestrator import KeyConflict, WrongTransaction
from orchestrator.api.operations import health
from orchestrator.authoring.definition import Definition
from orchestrator.models import SagaRun
from orchestrator.monitoring.collector import SagaCollector
from orchestrator.store import homes
from orchestrator.sweeps.marks import clear_orphaned_marks
from tests.faults.tools import DONE, UNDONE
from tests.lab.models import Seat
from tests.lab.sagas import Checkout, Local
from tests.lab.script import Script, effects, open_gate
from tests.lab.tools import reached, start
from tests.lab.tuning import settings_env
from tests.support import wait_until
from tests.volume.sagas import Bulk

OWN = "shipping"
MOVED = {"local": OWN}


@pytest.fixture
def move(transactional_db, settings):
    """Gives the type `local` its own database, from then on."""
    usual = settings.SAGAS

    def migrate_anew(given):
        if "orchestrator_saga" in connections[OWN].introspection.table_names():
            SagaRun.objects.using(OWN).all().delete()  # or else the migration is not reversed
        call_command("migrate", "orchestrator", "zero", database=OWN, verbosity=0)
        settings.SAGAS = given
        call_command("migrate", "orchestrator", database=OWN, verbosity=0)

    yield lambda: migrate_anew(usual | {"DATABASE_FOR": MOVED})
    migrate_anew(usual)


def stored_in(alias):
    return set(SagaRun.objects.using(alias).values_list("key", flat=True))


def command(*arguments):
    call_command(*arguments, "--json", stdout=(output := StringIO()), stderr=StringIO())
    return [json.loads(line) for line in output.getvalue().splitlines()]


def test_workers_run_recover_and_cancel_sagas_in_both(move, start_worker):
    before = start(Local, key="before")
    move()
    killed = start(Local, key="killed", b=["kill", "apply"])
    with transaction.atomic():
        with pytest.raises(WrongTransaction, match="using='default'"):
            start(Local, key="relayed")
        relayed = Local.start(Script({"c": ["reject"]}), key="relayed", using="default")
    other = start(Checkout, key="other")
    worker = start_worker(env=settings_env(DATABASE_FOR=MOVED))

    assert [run.wait().status for run in (before, killed, other)] == ["completed"] * 3
    assert relayed.wait().status == "compensated"
    assert [effects(key) for key in ("before", "killed", "relayed")] == [DONE, DONE, UNDONE]
    cancelled = start(Local, key="cancelled", b="wait:go apply")
    reached("cancelled", "b")
    with transaction.atomic(using="inventory"):
        cancelled.cancel(using="inventory")
    open_gate("go")
    assert (cancelled.wait().failure.code, effects("cancelled")) == ("cancelled", UNDONE)
    assert killed.result(Local.c) == "c of killed"
    assert stored_in(OWN) == {"killed", "relayed", "cancelled"}
    assert stored_in("default") == {"before", "other"}
    wait_until(lambda: not health.problems(overdue_after=timedelta(minutes=1)))
    worker.kill()


def test_a_key_from_before_the_move_starts_nothing_new(move):
    first = start(Local, key="old")
    move()

    again, new = Local.start_many({"old": Script(), "new": Script()})

    assert (again.id, again.created, new.created) == (first.id, False, True)
    assert Local.get("old").id == first.id
    assert ([run.key for run in Local.runs()], Local.counts()["pending"]) == (["old", "new"], 2)
    with pytest.raises(KeyConflict):
        start(Local, key="old", a="error")


def test_a_relayed_repeat_of_such_a_key_cancels_the_first_saga(move):
    first = start(Local, key="old")
    move()

    Local.start(Script(), key="old", using="default").cancel()
    command("saga_reconcile")

    assert first.refresh().status == "compensated"


def test_operators_reach_both(move, admin_client):
    move()
    far, near = start(Local, key="far"), start(Checkout, key="near")

    for keys in ([], ["far", "near"]):
        with pytest.raises(CommandError, match="Give --database"):
            command("saga_list", *keys)
    for arguments in (["--database", OWN], ["--name", "local"], ["far"]):
        assert [row["key"] for row in command("saga_list", *arguments)] == ["far"]
    unfinished = next(m for m in SagaCollector().collect() if m.name == "saga_unfinished")
    assert {(s.labels["saga"], s.labels["database"]) for s in unfinished.samples if s.value} == {
        ("local", OWN),
        ("checkout", "default"),
    }
    sagas = "/admin/orchestrator/sagarun/"
    assert str(far.id) in admin_client.get(sagas, {"search": "far"}).text
    assert str(near.id) not in admin_client.get(sagas).text
    assert admin_client.get(f"{sagas}{near.id}/change/").status_code == 200
    assert str(far.id) in admin_client.get(sagas, {"saga_database": OWN}, follow=True).text
    command("saga_cancel", "far", "--reason", "test")
    command("saga_reconcile")
    assert far.refresh().status == "compensated"
    assert orchestrator.erase("far")["sagas"] == 1
    assert homes.by_id(far.id).pruned


def test_a_pause_and_the_marks_hold_in_both(move):
    move()
    orchestrator.pause(queue="payment")
    paused = Local.start(Script(), key="k", inline=timedelta(seconds=30))
    orchestrator.resume(queue="payment")
    ended = start(Local, key="ended")
    ended.cancel()
    command("saga_reconcile")
    seats = [Seat.objects.create(pending_for=run.id) for run in (paused, ended)]

    clear_orphaned_marks()

    assert effects("k") == ["a"]
    assert [Seat.objects.get(pk=seat.pk).released for seat in seats] == [0, 1]


def test_a_type_with_locks_cannot_move(settings):
    settings.SAGAS = {"DATABASE_FOR": {"bulk": OWN}}

    assert any("has locks or limits" in problem for problem in Definition(Bulk).problems)


def test_a_services_database_cannot_take_sagas_on(settings, db):
    settings.SAGAS = {"DATABASE_FOR": {"calling": OWN}}

    assert "sagas.W009" in [found.id for found in checks.run_checks(databases=[OWN])]
