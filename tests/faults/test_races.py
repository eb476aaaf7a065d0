"""Sweeps and attempts in a chosen order. The worker itself recovers nothing."""

from datetime import timedelta

import pytest
from django.db import connection

from tests.faults.tools import (
    DONE,
    NO_SWEEPS,
    Tasks,
    expire_lease,
    failures,
    reconcile,
    spent,
    sweep_paused,
)
from tests.lab.sagas import Checkout, Local
from tests.lab.script import calls, effects, open_gate, trace
from tests.lab.tools import finish, reached, start
from tests.support import wait_until


@pytest.fixture(scope="module", autouse=True)
def worker(start_module_worker):
    return start_module_worker(concurrency=4, env=NO_SWEEPS)


@pytest.fixture(autouse=True)
def _no_grace_for_a_young_postgres(settings):
    settings.SAGAS = {"LEASE": timedelta(milliseconds=1)}


def its_first_transaction(sql):
    return connection.in_atomic_block


def take_over_by_mistake(run, step, attempt=1):
    reached("k", step, times=attempt)
    expire_lease(run)
    reconcile()


def test_a_sweep_does_not_overwrite_a_step_that_finished_after_it_looked():
    run = start(Local, a="wait:go apply")
    reached("k", "a")
    expire_lease(run)

    with sweep_paused(before=its_first_transaction) as sweep:
        open_gate("go")
        history = finish(run).history()

    assert "expired leases: 1" in sweep.result()
    assert (run.refresh().status, run.history()) == ("completed", history)
    assert trace("k") == DONE


def test_two_sweeps_that_saw_the_same_stuck_saga_recover_it_once():
    stuck = start(Local, key="stuck", a=["kill", "wait:go apply"])
    reached("stuck", "a")
    fresh = start(Local, key="fresh", a="wait:go apply")
    reached("fresh", "a")
    expire_lease(stuck)

    with sweep_paused(before=its_first_transaction) as slower:
        assert "expired leases: 1" in reconcile()
        reached("stuck", "a", times=2)
    open_gate("go")

    assert "expired leases: 1" in slower.result()
    assert (finish(stuck).status, spent(stuck)) == ("completed", ["worker_lost"])
    assert (finish(fresh).status, failures(fresh)) == ("completed", [])
    assert (trace("stuck"), trace("fresh")) == (["a", *DONE], DONE)


@pytest.mark.parametrize(("winner", "loser"), [("first", "second"), ("second", "first")])
@pytest.mark.parametrize("losers_ending", ["", "reject"], ids=["succeeds", "refuses"])
def test_the_loser_of_two_executions_neither_commits_nor_moves_the_saga(
    worker, winner, loser, losers_ending
):
    links = Tasks(worker)
    script = {winner: f"apply wait:{winner}", loser: f"apply wait:{loser} {losers_ending}"}
    run = start(Local, a=[script["first"], script["second"]], b="again:3600")
    take_over_by_mistake(run, "a")
    reached("k", "a", times=2)
    open_gate(winner)
    wait_until(lambda: "try_again" in spent(run))
    history = run.history()

    open_gate(loser)
    links.wait_until_over()

    assert (run.refresh().status, run.history()) == ("running", history)
    assert (trace("k"), effects("k")) == (["a", "a", "b"], ["a"])


def test_live_attempts_that_were_all_taken_over_by_mistake_cannot_commit_afterwards(worker):
    links = Tasks(worker)
    run = start(Local, b="apply wait:go")
    for attempt in (1, 2, 3):
        take_over_by_mistake(run, "b", attempt)
    assert (finish(run).status, run.failure.code) == ("compensated", "worker_lost")

    open_gate("go")
    links.wait_until_over()

    assert (run.refresh().status, effects("k")) == ("compensated", ["a", "undo_a"])


@pytest.mark.parametrize(("sooner", "later"), [("first", "second"), ("second", "first")])
def test_a_call_that_was_taken_over_by_mistake_repeats_its_key_and_counts_once(
    worker, sooner, later
):
    links = Tasks(worker)
    run = start(Checkout, authorize=["wait:first apply", "wait:second apply"])
    take_over_by_mistake(run, "authorize")
    reached("k", "authorize", times=2)

    open_gate(sooner)
    wait_until(lambda: "authorize" in effects("k"))
    open_gate(later)
    finish(run)
    links.wait_until_over()

    assert run.refresh().status == "completed"
    assert trace("k") == ["reserve", "authorize", "authorize", "capture", "ship"]
    assert len({call.idempotency_key for call in calls("k", "authorize")}) == 1


def test_a_call_that_was_taken_over_by_mistake_and_lands_after_its_undo_is_undone(worker):
    links = Tasks(worker)
    run = start(
        Checkout, authorize=["wait:go apply", "reject"], void=["say:false", "say:false", "apply"]
    )
    take_over_by_mistake(run, "authorize")
    assert (finish(run).status, effects("k")) == ("compensated", ["release", "reserve"])

    open_gate("go")

    assert reached("k", "void", times=3).detail["got"] == "authorize of k"
    links.wait_until_over()
    assert finish(run).status == "compensated"
    assert effects("k") == ["authorize", "release", "reserve", "void"]


def test_a_sweep_that_freezes_with_a_sagas_row_locked_does_not_hold_it_for_ever():
    run = start(Local, a="wait:go apply")
    reached("k", "a")
    expire_lease(run)

    with sweep_paused(before=lambda sql: "orchestrator_save_" in sql):
        open_gate("go")
        assert finish(run).status == "completed"

    assert (run.refresh().status, failures(run)) == ("completed", [])
    assert trace("k") == DONE
