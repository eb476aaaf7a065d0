"""Pool processes that are killed or frozen, under one worker that lives on."""

import os
import signal
import subprocess
import sys
from contextlib import suppress

import pytest
from django.db import transaction

from orchestrator import RunNotFound
from tests.faults.tools import DONE, Tasks, failures, frozen, spent, wait_for_sweeps
from tests.lab.models import Effect, Seat
from tests.lab.sagas import Checkout, Local, Seating, Untimed, Urgent
from tests.lab.script import calls, effects, open_gate, trace
from tests.lab.tools import finish, reached, start
from tests.lab.tuning import BRISK, settings_env
from tests.support import subprocess_env, wait_until

PLACE_ORDER = """
import sys, django
django.setup()
from django.db import transaction
from tests.lab import mishaps, models, sagas, tools

key = sys.argv[1]
with transaction.atomic():
    transaction.on_commit(mishaps.die)
    models.Effect.objects.create(key=key, name="order")
    tools.start(sagas.Local, key=key)
    if key == "before":
        mishaps.die()
"""


@pytest.fixture(scope="module", autouse=True)
def worker(start_module_worker):
    return start_module_worker(concurrency=3, env=settings_env())


def test_a_step_that_committed_just_before_its_worker_died_is_not_repeated():
    run = finish(start(Local, a="apply kill_after_commit"))

    assert run.status == "completed"
    assert [event.error.code for event in failures(run)] == ["worker_lost"]
    assert trace("k") == effects("k") == DONE
    assert calls("k", "b")[0].detail["saw"] == "a of k"


def test_a_chain_goes_on_when_its_worker_dies_before_publishing_the_next_link():
    run = finish(start(Local, a="apply kill_before_publish"))

    assert (run.status, failures(run)) == ("completed", [])
    assert trace("k") == effects("k") == DONE
    with pytest.raises(ProcessLookupError):
        wait_until(lambda: os.kill(calls("k", "a")[0].pid, 0))


def test_a_start_runs_if_and_only_if_it_committed_before_its_caller_died():
    with suppress(ZeroDivisionError), transaction.atomic():
        start(Local, key="rolled back")
        raise ZeroDivisionError
    for moment in ("before", "after"):
        caller = subprocess.run([sys.executable, "-c", PLACE_ORDER, moment], env=subprocess_env())
        assert caller.returncode == -signal.SIGKILL

    assert finish(Local.get("after")).status == "completed"
    assert trace("after") == DONE
    assert list(Effect.objects.filter(name="order").values_list("key", flat=True)) == ["after"]
    for key in ("before", "rolled back"):
        assert trace(key) == []
        with pytest.raises(RunNotFound):
            Local.get(key)


def test_a_step_that_always_kills_its_process_runs_out_of_attempts_and_is_undone():
    run = start(Checkout, authorize="apply kill")
    reached("k", "authorize")

    assert finish(start(Checkout, key="other")).status == "completed"
    assert (finish(run).status, run.failure.code) == ("compensated", "worker_lost")
    assert trace("k") == ["reserve", *["authorize"] * 3, "void", "release"]
    assert calls("k", "void")[0].detail["doubt"]


def test_a_poison_step_in_a_batch_costs_its_neighbours_no_attempt():
    with transaction.atomic():
        runs = [start(Untimed, key=f"k{n}", a="apply" if n else "kill") for n in range(6)]
    poison = runs.pop(0)

    assert (finish(poison).status, poison.failure.code) == ("compensated", "worker_lost")
    assert spent(poison) == ["worker_lost"] * 3
    for run in runs:
        assert (finish(run).status, spent(run)) == ("completed", [])
        assert trace(run.key) == effects(run.key) == DONE
    assert any(failures(run) for run in runs), "no neighbour shared the poison's batch"


def test_slow_live_steps_keep_their_leases():
    slow = f"sleep:{2 * BRISK['LEASE']} apply"
    runs = [start(Checkout, key=name, **{name: slow}) for name in ("reserve", "authorize")]

    for run in runs:
        assert (finish(run).status, failures(run)) == ("completed", [])
        assert trace(run.key) == ["reserve", "authorize", "capture", "ship"]


@pytest.mark.parametrize(("step", "ending"), [("reserve", "error"), ("authorize", "reject")])
def test_a_zombie_that_fails_after_its_successor_succeeded_changes_nothing(worker, step, ending):
    links = Tasks(worker)
    run = start(Checkout, capture="again:3600", **{step: [f"wait:go {ending}", "apply"]})
    with frozen(reached("k", step).pid):
        reached("k", "capture")
        wait_until(lambda: run.history()[-1].kind == "rescheduled" and len(failures(run)) == 2)
        history = run.history()
        open_gate("go")
    links.wait_until_over()

    assert run.history() == history
    assert run.refresh().status == "running"
    assert effects("k") == ["authorize", "reserve"]


def test_a_frozen_workers_row_lock_does_not_block_its_successor_for_ever(worker):
    links = Tasks(worker)
    seat = Seat.objects.using("inventory").create()
    run = start(Seating, take=["apply wait:go", "apply"])
    with frozen(reached("k", "take").pid):
        assert finish(run).status == "completed"
        open_gate("go")
    links.wait_until_over()

    seat.refresh_from_db()
    assert (seat.released, effects("k")) == (1, ["take"])


def test_workers_sweep_when_there_is_no_beat():
    run = finish(start(Urgent, a="again:3600"))

    assert (run.status, run.failure.code) == ("compensated", "deadline")
    wait_for_sweeps(2)
