from datetime import timedelta

import pytest
from django.db import connections
from django.db.models import F

from orchestrator.models import SagaRun, StepRun, Sweep
from orchestrator.sweeps import schedule
from tests.commands.tools import bill, manage
from tests.lab.sagas import Local
from tests.lab.tools import start

pytestmark = pytest.mark.django_db(transaction=True)


@pytest.fixture(autouse=True)
def _swept():
    for name in schedule.intervals():
        schedule.run_if_due(name)


def problems(*options):
    result = manage("saga_health", "--json", *options)
    (report,) = result.records
    assert (result.code, report["healthy"]) == ((1, False) if report["problems"] else (0, True))
    return [(problem["kind"], problem["subject"]) for problem in report["problems"]]


def test_long_waits_and_fresh_work_are_healthy():
    bill("waiting"), start(Local)

    assert manage("saga_health") == (0, "Healthy.\n", "")


def test_silent_sweeps():
    Sweep.objects.filter(name="prune").delete()
    Sweep.objects.filter(name="tidy").update(ran_at=F("ran_at") - timedelta(minutes=2))

    assert problems() == [("sweep_silent", "tidy"), ("sweep_silent", "prune")]


def test_overdue_work():
    bill("waiting"), start(Local)
    StepRun.objects.filter(status="ready").update(due_at=F("due_at") - timedelta(minutes=2))
    assert problems() == [("overdue", "inventory")]
    assert problems("--overdue-after=5m") == []

    SagaRun.objects.update(wake_at=F("wake_at") - timedelta(days=3))
    StepRun.objects.update(since=F("since") - timedelta(hours=1))
    schedule.report()

    assert problems("--overdue-after=5m") == [("overdue", "local"), ("overdue", "timers")]


def test_a_late_signal_needs_a_person():
    bill("k")
    for _ in range(2):
        manage("saga_signal", "k", "paid", "--payload=1")

    assert problems() == [("needs_person", "commands.billing")]


@pytest.mark.parametrize("alias", ["default", "payment"])
def test_a_database_that_is_down(alias, monkeypatch):
    connections[alias].close()
    monkeypatch.setitem(connections[alias].settings_dict, "NAME", "dropped")

    assert problems() == [("unreachable", alias)]
    assert manage("saga_list").code == (4 if alias == "default" else 0)
