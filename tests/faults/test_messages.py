"""What travels through Redis, and messages that are doubled, lost or left waiting."""

import json
from datetime import timedelta

from django.db import transaction
from django.db.models.functions import Now

from orchestrator.models import StepRun
from tests.faults.tools import (
    DONE,
    NO_SWEEPS,
    Tasks,
    failures,
    opened,
    spent,
    wait_for_opening_sweeps,
    wait_for_sweeps,
)
from tests.lab.sagas import Local
from tests.lab.script import calls, effects, open_gate, trace
from tests.lab.tools import finish, reached, start
from tests.lab.tuning import settings_env
from tests.support import wait_until


def taken(redis, queue="inventory", timeout=30):
    popped = redis.brpop(queue, timeout=timeout)
    assert popped, f"no message reached {queue} within {timeout} s"
    return popped[1]


def test_a_message_is_a_chain_over_the_services_queues_and_holds_no_user_data(redis):
    run = start(Local, key="secret key", secret_input="secret value")

    raw = taken(redis)

    headers, (arguments, _, canvas) = opened(raw)
    assert (headers["task"], arguments) == ("orchestrator.link", [[str(run.id)]])
    assert [(link["task"], link["options"]["queue"]) for link in reversed(canvas["chain"])] == [
        ("orchestrator.link", "payment"),
        ("orchestrator.link", "shipping"),
    ]
    assert "secret" not in raw.decode() + repr(opened(raw))


def test_celery_itself_carries_a_chain_with_no_result_in_it(start_worker, redis):
    links = Tasks(start_worker(queues="inventory,payment", env=NO_SWEEPS))
    wait_for_opening_sweeps()
    run = start(Local, key="secret key")

    raw = taken(redis, "shipping")

    headers, (arguments, _, canvas) = opened(raw)
    assert (arguments, canvas["chain"]) == ([[str(run.id)]], [])
    assert "secret" not in raw.decode() + repr(opened(raw))
    links.wait_until_over()
    assert [headers["root_id"], headers["parent_id"]] == links.that("succeeded")


def test_many_sagas_share_a_chain_under_load(start_worker, redis):
    with transaction.atomic():
        runs = [start(Local, key=f"k{n}") for n in range(100)]

    def batches():
        return [opened(raw)[1] for raw in redis.lrange("inventory", 0, -1)]

    wait_until(lambda: sum(len(arguments[0]) for arguments, _, _ in batches()) == len(runs))
    assert len(batches()) <= len(runs) / 5
    assert all(len(canvas["chain"]) == 2 for _, _, canvas in batches())
    links = Tasks(start_worker(env=NO_SWEEPS), since_start=True)
    assert {finish(run).status for run in runs} == {"completed"}
    assert len(links.that("received")) < 3 * len(runs) / 2


def test_a_link_that_is_delivered_again_does_not_fork_its_chain(start_worker, redis):
    run = start(Local, a="apply wait:a", b="apply wait:b")
    message = taken(redis)
    first_link = opened(message)[0]["id"]
    # Hidden from the worker's opening sweep, so that only the message sets the saga going.
    StepRun.objects.update(due_at=Now() + timedelta(hours=1))
    links = Tasks(start_worker(concurrency=3, env=NO_SWEEPS))
    wait_for_opening_sweeps()

    def deliver():
        before = links.that("succeeded").count(first_link)
        redis.lpush("inventory", message)
        wait_until(lambda: links.that("succeeded").count(first_link) > before)

    redis.lpush("inventory", message)
    reached("k", "a")
    deliver()
    assert trace("k") == ["a"]
    open_gate("a")
    reached("k", "b")
    deliver()
    assert trace("k") == ["a", "b"]
    open_gate("b")
    finish(run)
    deliver()

    assert (run.refresh().status, failures(run)) == ("completed", [])
    assert trace("k") == effects("k") == DONE
    assert len(links.that("received")) == 3 + 3


def test_a_message_that_was_popped_and_lost_is_sent_again_at_no_cost(start_worker, redis):
    sweeper = start_worker(queues="celery", pool="solo", env=settings_env())
    run = start(Local)
    while opened(taken(redis))[1][0] != [[str(run.id)]]:
        pass
    redis.delete("inventory")

    wait_for_sweeps(2)
    wait_until(lambda: redis.llen("inventory"), timeout=5)
    # From here on nothing sweeps, so it is the new message that moves the saga.
    sweeper.kill()
    start_worker(pool="solo", env=NO_SWEEPS)

    assert (finish(run).status, failures(run)) == ("completed", [])
    assert [call.detail["attempt"] for call in calls("k")] == [1, 1, 1]


def test_a_backoff_beyond_the_visibility_timeout_gives_one_retry_on_time(start_worker):
    restless = {
        "visibility_timeout": 0.3,
        "unacked_restore_interval": 0.2,
        "unacked_restore_throttle": 1,
    }
    env = settings_env(LEASE=10) | {"TEST_BROKER_OPTIONS": json.dumps(restless)}
    logs = [Tasks(start_worker(concurrency=1, env=env)) for _ in range(2)]
    # The shorter waits in a worker's memory as a countdown, and the longer in Postgres alone.
    pauses = (1.9, 3.0)

    runs = [start(Local, key=str(pause), a=[f"again:{pause}", "apply"]) for pause in pauses]

    for run, pause in zip(runs, pauses, strict=True):
        assert (finish(run).status, spent(run)) == ("completed", ["try_again"])
        first, second = calls(run.key, "a")
        assert second.at - first.at >= pause
        assert second.detail["attempt"] == 2
    received = [task for log in logs for task in log.that("received")]
    assert len(set(received)) < len(received), "the broker delivered nothing twice"


def test_a_backlog_waits_in_postgres_behind_a_capped_queue_and_then_drains(
    start_worker, redis, settings
):
    cap = 4
    settings.SAGAS = options = {"MAX_QUEUED_MESSAGES": cap, "BATCH_SIZE": 2}
    start_worker(queues="celery", pool="solo", env=settings_env(SWEEP_INTERVAL=0.05, **options))
    runs = [start(Local, key=f"k{n}") for n in range(80)]
    wait_for_sweeps(30)

    # Each of the two publishers counts for itself, and adds a message at doubling intervals.
    assert cap <= redis.llen("inventory") <= 2 * (cap + 4)

    start_worker(env=settings_env(LEASE=10, **options))
    assert {finish(run).status for run in runs} == {"completed"}
    assert all(effects(run.key) == DONE for run in runs)
