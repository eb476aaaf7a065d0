import time
from datetime import UTC, datetime

from django_celery_beat.models import PeriodicTask

from orchestrator.models import Sweep
from tests.faults.tools import NO_SWEEPS, Tasks, opened, wait_for_sweeps
from tests.lab.sagas import Local, Urgent
from tests.lab.tools import finish, start
from tests.lab.tuning import settings_env
from tests.support import wait_until


def test_beat_registers_its_schedule_and_its_ticks_drive_the_sweeps(start_beat, start_worker):
    # The worker's own watch wakes once an hour, so only a tick can notice the deadline.
    start_worker(pool="solo", env=NO_SWEEPS)
    start_beat(env=settings_env(SWEEP_INTERVAL=0.2))
    run = start(Urgent, a="again:3600")

    def ticked():
        Sweep.objects.all().delete()  # or the worker would find each tick too early for its hour
        return run.refresh().status == "compensated"

    wait_until(ticked)

    assert finish(run).failure.code == "deadline"
    rows = PeriodicTask.objects.filter(task="orchestrator.sweep", enabled=True)
    assert {row.name: row.interval.schedule.run_every.total_seconds() for row in rows} == {
        "orchestrator.recover": 1,  # the table holds whole seconds, and at 0 beat never pauses
        "orchestrator.report": 2,
        "orchestrator.tidy": 6,
        "orchestrator.prune": 600,
    }
    assert all(row.expire_seconds and not row.expires for row in rows)


def test_ticks_that_two_beats_piled_up_are_dropped_or_cost_no_sweep(
    start_beat, start_worker, redis
):
    env = settings_env(SWEEP_INTERVAL=1)
    for _ in range(2):
        start_beat(env=env)
    start(Local)  # it stays due, so every pass sends a message to its queue

    def stale():
        ticks = (opened(raw)[0] for raw in redis.lrange("celery", -10, -1))
        now = datetime.now(UTC)
        return sum(datetime.fromisoformat(tick["expires"]) < now for tick in ticks)

    wait_until(lambda: stale() >= 2, interval=0.2)
    piled_up = redis.llen("celery")
    began, sent = time.monotonic(), redis.llen("inventory")
    worker = start_worker(queues="celery", env=env)
    ticks = Tasks(worker, "sweep", since_start=True)
    wait_until(lambda: len(ticks.that("received")) >= piled_up)
    wait_for_sweeps(1)

    assert worker.output().count("Discarding revoked task: orchestrator.sweep") >= 2
    sent = redis.llen("inventory") - sent
    assert 1 <= sent <= 1 + 2 * (time.monotonic() - began)  # at most a pass per half interval
    assert PeriodicTask.objects.filter(task="orchestrator.sweep").count() == 4
