"""`start_many` and inline runs. No worker runs here unless a test starts one."""

import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from threading import Timer

import pytest
from django.db import OperationalError, connection, connections, transaction
from django.test.utils import CaptureQueriesContext

import orchestrator
from orchestrator import InvalidInput, KeyConflict, WrongTransaction
from orchestrator.execution import link, pausing
from orchestrator.models import HistoryEntry, OutboxMessage, SagaRun
from orchestrator.store import db
from tests.faults.tools import DONE, UNDONE, spent
from tests.lab import mishaps
from tests.lab.sagas import Checkout, Local
from tests.lab.script import Script, calls, effects, open_gate
from tests.lab.tools import finish, kinds
from tests.lab.tuning import settings_env
from tests.support import subprocess_env, wait_until
from tests.volume.sagas import Consecutive

pytestmark = pytest.mark.django_db(transaction=True)

AMPLE = timedelta(seconds=30)


def test_a_start_is_one_statement():
    with CaptureQueriesContext(connection) as queries:
        Local.start(Script(), key="k")

    assert len(queries) == 1


def test_many_starts_keep_their_order_and_find_earlier_ones():
    first = Local.start(Script(), key="k7")

    with CaptureQueriesContext(connection) as queries:
        runs = Local.start_many((f"k{n % 1100}", Script()) for n in range(1101))

    assert [run.key for run in runs] == [f"k{n % 1100}" for n in range(1101)]
    assert [n for n, run in enumerate(runs) if not run.created] == [7, 1100]
    assert (runs[7].id, runs[1100].id) == (first.id, runs[0].id)
    assert SagaRun.objects.count() == 1100
    assert len(queries) < 10


@pytest.mark.parametrize(
    ("last", "error", "message"),
    [
        (("k0", Script(locks=["other"])), KeyConflict, "'k0'"),
        (("bad", 42), InvalidInput, "The input for the key 'bad'"),
        ("key", InvalidInput, "pairs of a key and an input"),
    ],
)
def test_one_bad_start_among_many_stores_none(last, error, message):
    with pytest.raises(error, match=message):
        Local.start_many([*((f"k{n}", Script()) for n in range(600)), last])

    assert not SagaRun.objects.exists()


def test_many_starts_follow_another_databases_transaction():
    with transaction.atomic(using="inventory"):
        runs = Local.start_many({"a": Script(), "b": Script()}, using="inventory")
        assert (OutboxMessage.objects.using("inventory").count(), SagaRun.objects.count()) == (2, 0)
        with pytest.raises(WrongTransaction):
            runs[1].wait(0)

    assert SagaRun.objects.count() == 2


def test_many_starts_cross_an_outbox_in_lots():
    with (
        CaptureQueriesContext(connections["inventory"]) as there,
        CaptureQueriesContext(connection) as here,
    ):
        Local.start_many({f"k{n}": Script() for n in range(600)}, using="inventory")

    assert len(there) + len(here) < 30
    assert (OutboxMessage.objects.using("inventory").count(), SagaRun.objects.count()) == (0, 600)


@pytest.mark.parametrize("earlier", [Script(), Script(locks=["other input"])])
def test_in_an_outbox_only_the_start_that_conflicts_is_a_dead_letter(earlier):
    Local.start(earlier, key="b")

    Local.start_many([(key, Script()) for key in "abca"], using="inventory")

    assert sorted(run.key for run in Local.runs()) == ["a", "b", "c"]
    left = OutboxMessage.objects.using("inventory")
    assert [m.key for m in left] == (["b"] if earlier.locks else [])
    assert all("different input" in message.error for message in left)


@pytest.mark.parametrize(
    ("does", "status", "expected"),
    [("apply", "completed", DONE), ("reject", "compensated", UNDONE)],
)
def test_an_inline_run_needs_no_worker(does, status, expected):
    run = Local.start(Script({"c": [does]}), key="k", inline=AMPLE)

    assert (run.status, effects("k")) == (status, expected)
    assert finish(run).status == status
    assert not Local.start(Script({"c": [does]}), key="k", inline=AMPLE).created


def test_a_refusal_that_is_returned_counts_as_raised():
    run = Local.start(Script({"c": ["apply return_refusal"]}), key="k", inline=AMPLE)

    assert (run.status, run.failure.code, effects("k")) == ("compensated", "no", UNDONE)


@pytest.mark.parametrize(
    ("does", "expected"),
    [({}, ["a", "b"]), ({"a": ["apply reject"]}, []), ({"b": ["apply reject"]}, ["a"])],
)
def test_a_transaction_begun_ahead_holds_one_step_or_none(does, expected):
    Consecutive.start(Script(does), key="k", inline=AMPLE)

    assert effects("k") == expected
    still_open = "SELECT count(*) FROM pg_stat_activity WHERE state = 'idle in transaction'"
    wait_until(lambda: db.value(still_open) == 0, timeout=2)


def test_an_inline_run_waits_for_the_commit_and_a_rollback_runs_nothing():
    with transaction.atomic():
        Checkout.start(Script(), key="rolled-back", inline=AMPLE)
        transaction.set_rollback(True)
    with transaction.atomic():
        run = Checkout.start(Script(), key="k", inline=AMPLE)
        assert (run.status, calls("k")) == ("pending", [])

    assert (run.status, calls("rolled-back")) == ("completed", [])


def test_an_inline_run_does_not_overtake_a_cancel():
    with transaction.atomic():
        run = Local.start(Script(), key="k", inline=AMPLE)
        run.cancel()

    assert (run.status, calls("k")) == ("compensated", [])


def test_a_start_that_commits_by_itself_is_stored_with_its_first_claim():
    run = Local.start(Script(), key="k", inline=AMPLE)

    first = HistoryEntry.objects.filter(saga_id=run.id).earliest("revision")
    assert [event["kind"] for event in json.loads(first.events)[1]] == [
        "started",
        "queued",
        "attempt_started",
    ]
    assert finish(run).status == "completed"


def test_a_first_claim_whose_reply_is_lost_is_handed_back_and_costs_no_attempt(start_worker):
    def lose_reply(execute, sql, *rest):
        result = execute(sql, *rest)
        return mishaps.lose_reply(connection) if "orchestrator_create" in sql else result

    with connection.execute_wrapper(lose_reply), pytest.raises(OperationalError):
        Local.start(Script(), key="k", inline=AMPLE)
    connection.close()

    run = Local.get("k")
    wait_until(lambda: "handed_back" in kinds(run), timeout=5)
    start_worker(concurrency=1, env=settings_env())
    assert (finish(run).status, spent(run)) == ("completed", [])


def test_an_inline_start_on_a_paused_queue_is_held_until_it_is_resumed(start_worker, monkeypatch):
    monkeypatch.setattr(pausing, "_known", {})
    orchestrator.pause(queue="inventory")

    run = Local.start(Script(), key="k", inline=AMPLE)

    assert ("held" in kinds(run), calls("k")) == (True, [])
    orchestrator.resume(queue="inventory")
    start_worker(concurrency=1, env=settings_env())
    assert (finish(run).status, effects("k")) == ("completed", DONE)


def test_an_inline_run_sees_its_saga_out_when_a_worker_got_there_first():
    def let_a_worker_in():
        worker.submit(link.run_link, "inventory", [str(run.id)], next_queue=None)
        wait_until(lambda: calls("k"))
        Timer(0.2, open_gate_and_leave).start()

    def open_gate_and_leave():
        open_gate("go")
        connections.close_all()

    with ThreadPoolExecutor(1) as worker, transaction.atomic():
        transaction.on_commit(let_a_worker_in)
        run = Local.start(Script({"a": ["wait:go apply"]}), key="k", inline=AMPLE)

    assert (run.status, effects("k")) == ("completed", DONE)


EXITS_EARLY = """
import asyncio, datetime, django, threading, time
django.setup()
from orchestrator import Saga, step

class Slow(Saga):
    name = "slow"

    @step(external=True, no_undo=True)
    async def call(self) -> None:
        await asyncio.sleep(1)
        await asyncio.to_thread(print)

class Blocking(Slow):
    name = "blocking"

    @step(external=True, no_undo=True)
    def call(self) -> None:
        time.sleep(1)

def start(saga):
    saga.start({}, key="k", inline=datetime.timedelta(seconds=0.3))
"""


@pytest.mark.parametrize(
    "ending", ["start(Slow)", "threading.Thread(target=start, args=[Blocking]).start()"]
)
def test_a_process_does_not_exit_in_the_middle_of_an_inline_attempt(ending):
    subprocess.run([sys.executable, "-c", EXITS_EARLY + ending], env=subprocess_env(), check=True)

    assert SagaRun.objects.get().status == "completed"


def test_workers_take_over_what_the_caller_has_no_time_for(start_worker):
    slow = Local.start(Script({"a": ["wait:go apply"]}), key="k", inline=timedelta(seconds=0.3))
    assert slow.status in ("pending", "running")
    open_gate("go")
    wait_until(lambda: "succeeded" in [entry.kind for entry in slow.history()])
    retried = Local.start(Script({"a": ["again:0.2", "apply"]}), key="r", inline=AMPLE)
    assert (effects("k"), effects("r")) == (["a"], [])

    start_worker(concurrency=1, env=settings_env())

    assert (finish(slow).status, effects("k"), spent(slow)) == ("completed", DONE, [])
    assert (finish(retried).status, effects("r")) == ("completed", DONE)


@pytest.mark.parametrize(
    ("options", "error"),
    [({"inline": 2}, InvalidInput), ({"inline": AMPLE, "using": "inventory"}, WrongTransaction)],
)
def test_an_inline_run_that_cannot_be_is_refused(options, error):
    with pytest.raises(error, match="inline"):
        Local.start(Script(), key="k", **options)
