"""Redis and Postgres go away under one worker, which is never restarted."""

import signal
import time
from contextlib import contextmanager

import pytest
from django.db import connection, connections, transaction

from orchestrator.transport import sender
from tests.faults.tools import DONE, UNDONE, failures, frozen, spent
from tests.lab.sagas import Checkout, Local, Probing
from tests.lab.script import effects, open_gate, trace
from tests.lab.tools import finish, reached, start
from tests.lab.tuning import settings_env
from tests.support import wait_until

LEASE = 3
CHECKED_OUT = ["authorize", "capture", "reserve", "ship"]


@pytest.fixture(scope="module", autouse=True)
def worker(start_module_worker):
    return start_module_worker(concurrency=4, env=settings_env(LEASE=LEASE))


def test_sagas_finish_although_redis_comes_back_empty_again_and_again(services, worker, redis):
    held = [start(Local, key="forward", b="wait:go apply")]
    reached("forward", "b")
    held.append(start(Local, key="back", c="reject", undo_b="wait:go apply"))
    reached("back", "undo_b")
    queued = []

    for n in range(3):
        with frozen(worker.pid):  # its pool goes on, but it takes no more messages
            while not redis.llen("inventory") or len(queued) <= 2 * n:
                for m, c in enumerate(["apply", "reject"]):
                    queued.append(start(Local, key=f"k{len(queued)}.{m}", c=c))
                sender.flush(timeout=15)
            services.redis.kill()
        if n == 1:
            open_gate("go")
        services.redis.start()

    for run in held + queued:
        refused = run.key == "back" or run.key.endswith(".1")
        assert finish(run, 60).status == ("compensated" if refused else "completed")
        assert (effects(run.key), failures(run)) == (UNDONE if refused else DONE, [])


@contextmanager
def writes_paused(services, redis):
    redis.client_pause(120_000, all=False)
    try:
        yield
    finally:
        redis.client_unpause()


@contextmanager
def process_stopped(services, redis):
    services.redis.process.signal(signal.SIGSTOP)
    try:
        yield
    finally:
        services.redis.process.signal(signal.SIGCONT)


@pytest.mark.parametrize("freeze", [writes_paused, process_stopped])
def test_a_frozen_broker_does_not_hold_up_a_start(services, redis, freeze):
    hooks = []
    with freeze(services, redis):
        began = time.monotonic()
        with transaction.atomic():
            run = start(Local)
            transaction.on_commit(lambda: hooks.append("later"))
        took = time.monotonic() - began
        assert not sender.flush(timeout=0.5)
        assert "c" not in trace("k")  # a link that was already under way may take the first step

    assert took < 2  # well inside the socket's timeout
    assert hooks == ["later"]
    assert (finish(run, 60).status, failures(run)) == ("completed", [])


def test_a_lost_reply_to_commit_neither_repeats_the_step_nor_uses_an_attempt():
    run = finish(start(Local, a="apply lose_commit_reply"))

    assert run.status == "completed"
    assert trace("k") == effects("k") == DONE
    assert (len(failures(run)), spent(run)) == (1, [])


def test_kept_connections_that_the_server_has_closed_cost_a_step_no_attempt():
    # With one attempt each, and more sagas than the pool has processes.
    for n in range(8):
        run = finish(start(Probing, key=f"k{n}"))
        assert (run.status, spent(run)) == ("completed", [])
        with connection.cursor() as cursor:
            cursor.execute("SELECT pg_terminate_backend(%s, 5000)", [run.result(Probing.probe)])


def test_a_postgres_crash_in_mid_run_uses_no_attempts(services, worker, tmp_path):
    down, up = tmp_path / "down", tmp_path / "up"
    runs = []
    for step in ("reserve", "authorize"):
        for gate in (down, up):
            key = f"{step} until {gate.name}"
            runs.append(start(Checkout, key=key, **{step: f"apply await:{gate}"}))
            wait_until(lambda: in_place(key, step))  # noqa: B023

    services.postgres.kill()
    down.touch()
    time.sleep(LEASE)  # every lease runs out
    services.postgres.start()
    connections.close_all()
    up.touch()

    runs.append(start(Checkout, key="afterwards"))
    for run in runs:
        assert (finish(run).status, spent(run)) == ("completed", []), run.timeline()
        assert effects(run.key) == CHECKED_OUT
    assert worker.running


def in_place(key, step):
    """Whether the step has come to its gate, with no statement of its own still to make."""
    return step in trace(key) and (step == "reserve" or step in effects(key))
