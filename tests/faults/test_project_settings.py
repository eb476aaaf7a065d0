"""The engine under settings that projects really have."""

from datetime import timedelta

import pytest
from django.core import checks
from django.db import transaction
from django.utils import timezone

from tests.lab.sagas import Local, Napping
from tests.lab.tools import finish, kinds, start
from tests.lab.tuning import settings_env


def test_more_worker_threads_than_pooled_connections(start_worker):
    start_worker(
        pool="threads", concurrency=6, env=settings_env(BATCH_SIZE=2, LEASE=10) | {"TEST_POOL": "1"}
    )

    with transaction.atomic():
        runs = [start(Local, key=f"k{n}") for n in range(30)]

    assert {finish(run).status for run in runs} == {"completed"}
    assert not any("attempt_failed" in kinds(run) for run in runs)


def test_a_small_pool_is_warned_of(settings, monkeypatch):
    monkeypatch.setitem(settings.DATABASES["payment"], "OPTIONS", {"pool": True})

    assert "sagas.W005" in [message.id for message in checks.run_checks(tags=["sagas"])]


def test_naive_datetimes_where_the_project_has_no_time_zones(start_worker, settings):
    settings.USE_TZ = False
    start_worker(env=settings_env() | {"TEST_NAIVE_TIMES": "1"})

    run = start(Napping).wait(until=lambda run: run.waiting_for())

    assert timedelta(minutes=59) < run.waiting_for()[0].until - timezone.now() <= timedelta(hours=1)
    run.extend(Napping.nap, until=timezone.now())
    assert finish(run).status == "completed"


def test_waiting_in_vain_names_the_queue_that_has_no_worker(transactional_db):
    with pytest.raises(TimeoutError, match="'a' awaits a worker on the queue 'inventory'"):
        start(Local).wait(0.05)
