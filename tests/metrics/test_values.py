import math
from datetime import timedelta

import pytest
from django.db import transaction
from django.db.models import F

from orchestrator import pause
from orchestrator.models import OutboxMessage, StepRun
from orchestrator.sweeps import schedule
from tests.api.tools import leave_in_outbox
from tests.features.sagas.protection import Broken
from tests.features.tools import Order
from tests.lab.sagas import Checkout, Local, Locking
from tests.lab.script import Script
from tests.lab.tools import finish, start
from tests.lab.tuning import settings_env
from tests.support import wait_until


@pytest.mark.django_db
def test_the_series_of_known_sagas_exist_from_zero(scrape):
    found = scrape()

    for name in ("started", "completed", "compensated", "failed", "compensation_failed"):
        assert found(f"saga_{name}_total", saga="checkout") == 0
    assert found("saga_pivot_failures_total", saga="checkout", step="capture") == 0
    assert found.all("saga_retries_total", saga="checkout") == [0] * 4
    assert found.all("saga_step_duration_seconds_count", saga="checkout") == [0] * 6
    assert found.all("saga_unfinished", saga="checkout") == [0] * 6
    assert found("saga_stuck", saga="checkout") == found("saga_queue_due", queue="payment") == 0
    assert found("saga_breaker_state", breaker="features.broken", state="closed") == 1
    assert found("saga_sweep_age_seconds", sweep="recover") == math.inf


def test_what_several_worker_processes_did_is_counted_once(scrape, start_worker):
    include = "--include=tests.features.sagas.protection"
    worker = start_worker(env=settings_env(LEASE=10), args=[include])
    scripts = [
        *[{}] * 5,
        {"reserve": ["error", "error", "apply"], "ship": "sleep:0.3"},
        {"authorize": "reject"},
        {"capture": "reject"},
        {"capture": "reject", "release": "reject"},
        {"ship": "reject"},
    ]
    runs = [start(Checkout, key=f"k{n}", **script) for n, script in enumerate(scripts)]
    runs += [Broken.start(Order({"call": ["error"]}), key=f"b{n}") for n in range(2)]
    runs += [start(Locking, key="holder", locks=["r"], pause="reject", undo_first="reject")]
    for run in runs:
        finish(run)
    start(Locking, key="waiter", locks=["r"])
    Broken.start(Order(), key="held")
    wait_until(lambda: scrape()("saga_lock_waiters"))
    wait_until(lambda: scrape()("saga_breaker_held", breaker="features.broken"))
    worker.kill()

    for found in (scrape(), scrape()):
        counts = {"started": 10, "completed": 6, "compensated": 2, "failed": 1}
        counts |= {"compensation_failed": 1, "pivot_failures": 2}
        assert {name: found(f"saga_{name}_total", saga="checkout") for name in counts} == counts
        assert found("saga_retries_total", saga="checkout", step="reserve") == 2
        assert found("saga_needs_person", saga="checkout") == 2
        assert found("saga_unfinished", saga="checkout", status="failed") == 1
        assert found("saga_duration_seconds_count", saga="checkout", outcome="completed") == 6
        attempts = {"saga": "checkout", "step": "reserve"}
        assert found.all("saga_step_duration_seconds_count", **attempts) == [12, 3]
        shipping = {"saga": "checkout", "step": "ship"}
        assert found("saga_step_duration_seconds_sum", **shipping) >= 0.3
        assert found("saga_step_duration_seconds_bucket", **shipping, le="0.25") < 7
        assert found("saga_step_duration_seconds_bucket", **shipping, le="30.0") == 7
        assert found("saga_breaker_state", breaker="features.broken", state="open") == 1
        assert found("saga_locks_held") == 1
        assert found("saga_lock_wait_seconds") > 0
        assert found("saga_sweep_age_seconds", sweep="recover") < 60


@pytest.mark.django_db(transaction=True)
def test_what_waits_for_a_worker_shows_with_its_age(scrape):
    start(Local)
    hour = timedelta(hours=1)
    StepRun.objects.update(due_at=F("due_at") - hour, since=F("since") - hour)
    with transaction.atomic(using="payment"):
        Local.start(Script(locks=["another input"]), key="k", using="payment")
    wait_until(lambda: OutboxMessage.objects.using("payment").exclude(error="").exists())
    leave_in_outbox(lambda: Local.start(Script(), key="left", using="inventory"))
    OutboxMessage.objects.using("inventory").update(created_at=F("created_at") - hour)
    pause(queue="shipping")
    schedule.report()

    found = scrape()

    about_an_hour = pytest.approx(3600, abs=60)
    assert found("saga_queue_due", queue="inventory") == found("saga_stuck", saga="local") == 1
    assert found("saga_queue_lag_seconds", queue="inventory") == about_an_hour
    assert found("saga_stuck_oldest_seconds", saga="local") == about_an_hour
    assert found("saga_outbox_lag_seconds", database="inventory") == about_an_hour
    assert found("saga_dead_letters", database="payment") == 1
    assert found("saga_paused", scope="queue", name="shipping") == 1
