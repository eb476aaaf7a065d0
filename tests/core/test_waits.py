"""Timers, signals, deadlines and pauses."""

import pytest
from msgspec import json

from orchestrator.core import events as e
from orchestrator.core import outcomes as o
from orchestrator.core import triggers as t
from orchestrator.core.effects import Keep
from orchestrator.core.evolve import replay
from orchestrator.core.plan import Kind
from orchestrator.core.retry import Retry
from orchestrator.core.values import PAUSE, Failure, Op, Ref
from tests.core.scenario import (
    DONE,
    EXTERNAL,
    GAVE_UP,
    LOCAL,
    REFUSED,
    STALE,
    Scenario,
    pivot,
    retriable,
    step,
    wait,
)

A, W = Ref("a"), Ref("w")
OK = t.Signal("ok", "{}")


def waiting(**options):
    """The wait opens seven seconds after the start."""
    late = options.get("kind") is Kind.RETRIABLE
    saga = Scenario((pivot if late else step)("a"), wait("w", "a", **options))
    saga.now = 7
    saga.run(A, DONE)
    return saga


@pytest.mark.parametrize(
    ("options", "status", "kept"),
    [
        ({"signal": None}, "completed", []),
        ({}, "compensated", []),
        ({"falls_back": True}, "completed", []),
        ({"falls_back": True, "fallback": "0"}, "completed", [Keep("0:w:0:result", "0")]),
    ],
)
@pytest.mark.parametrize("late", [1, 9])
def test_a_wait_ends_when_its_time_is_up(options, status, kept, late):
    saga = waiting(timeout=60, **options)
    assert (saga.state.wake_at, saga.sleep(59), saga.status) == (67, [], "waiting")

    saga.sleep(late)

    assert (saga.status, saga.all(Keep)) == (status, kept)
    assert bool(saga.all(e.Skipped)) is (options == {"falls_back": True})


def test_a_retry_gives_a_wait_as_long_again_as_its_code_first_did():
    saga = waiting(kind=Kind.RETRIABLE, computed=True)
    saga.run(Ref("w", Op.PREPARE), o.Planned(until=67))
    saga.sleep(100)
    assert saga.holds == [("failed", W)]

    saga.retry()

    assert (saga.status, saga.state.deadline_of("w")) == ("waiting", 167)


def test_a_signal_still_moves_a_wait_that_has_timed_out_past_the_pivot():
    saga = waiting(kind=Kind.RETRIABLE, timeout=60)
    saga.sleep(60)

    saga.send(OK)

    assert (saga.status, saga.holds) == ("completed", [])


def test_signals_are_kept_by_number_and_once_for_each_id():
    saga = Scenario(step("a"), wait("w", "a"))

    saga.send(*(t.Signal("ok", value, id) for value, id in [("1", "x"), ("2", "x"), ("3", None)]))

    assert saga.all(Keep) == [Keep("signal:0", "1"), Keep("signal:1", "3")]


def test_a_wait_takes_only_its_own_signals_and_the_earliest_first():
    saga = Scenario(step("a"), wait("w", "a", signal="mid", refusals=("no",)))
    saga.send(t.Signal("first", "{}"), t.Signal("other", "{}"))
    saga.send(t.Signal("mid", "{}", choice="no"), t.Signal("mid", "{}", choice="yes"))

    saga.run(A, DONE)

    assert saga.all(e.SignalTaken) == [e.SignalTaken(W, 2)]
    assert (saga.state.failure.code, saga.holds) == ("no", [("late_signal", Ref("w", Op.LATE, 3))])


def test_a_wait_that_collects_judges_each_signal_and_keeps_its_deadline():
    saga = waiting(collects=True, timeout=60)
    saga.send(OK, OK, OK)
    assert len(saga.all(e.SignalTaken)) == 1

    saga.run(W, o.Unmet())
    assert (saga.job(W).until, saga.job(W).attempts) == (67, 0)
    saga.run(W, DONE)

    assert (saga.status, saga.holds) == ("completed", [("late_signal", Ref("w", Op.LATE, 2))])


def test_signals_are_taken_again_in_their_order_when_a_saga_starts_over():
    saga = Scenario(wait("v"), wait("w", "v"), step("a", "w"), restarts=1)
    saga.send(OK, OK)

    saga.run(A, STALE)

    assert [(x.job.step, x.number) for x in saga.all(e.SignalTaken)] == [("v", 0), ("w", 1)] * 2


def test_a_late_signals_handler_leaves_an_ended_saga_ended_and_can_be_retried():
    saga, late = waiting(late=LOCAL), Ref("w", Op.LATE, 1)
    saga.send(OK, OK)
    saga.run(late, REFUSED)
    assert (saga.status, saga.state.holds[0].answers) == ("completed", ("retry", "dismiss"))

    saga.retry()
    saga.run(late, DONE)

    assert (saga.status, saga.holds, saga.state.ledger) == ("completed", [], {})


def test_a_late_signals_handler_waits_for_the_undos():
    saga = Scenario(step("a", undo=LOCAL), wait("w", "a", late=LOCAL), wait("x", "a", signal="x"))
    saga.run(A, DONE)
    saga.send(t.Cancel(), OK, t.Signal("x", "{}"))
    assert (saga.jobs, saga.holds) == ([A.undo()], [("late_signal", Ref("x", Op.LATE, 1))])

    saga.run(A.undo(), DONE)

    assert saga.jobs == [Ref("w", Op.LATE)]


def test_a_late_signal_is_put_down_to_the_last_wait_and_does_not_wait_behind_an_early_one():
    steps = wait("u"), wait("v", "u"), wait("w", "v"), step("a", "w"), wait("x", "a", signal="x")
    saga, late = Scenario(*steps), Ref("w", Op.LATE, 4)

    saga.send(t.Signal("x", "{}"), OK, OK, OK, OK)
    assert saga.holds == [("late_signal", late)]

    saga.resolve(late, True)
    assert (saga.holds, saga.all(e.Intervened)[0].action) == ([], "dismiss late signal for w")


def test_a_saga_wakes_for_the_first_of_its_deadlines_and_each_can_be_moved():
    saga = Scenario(wait("w", timeout=60), deadline=100)
    assert saga.state.wake_at == 60

    saga.send(t.Extend("w", by=50, id="x"), t.Extend("w", by=50, id="x"))
    assert (saga.state.wake_at, saga.state.deadline_of("w")) == (100, 110)
    saga.send(t.Extend(until=105), t.Extend())

    assert saga.state.wake_at == 105
    actions = [event.action for event in saga.all(e.Intervened)]
    assert actions == ["extend w", "extend deadline", "extend deadline"]


def test_a_wait_with_no_deadline_cannot_be_extended():
    saga = waiting()

    saga.send(t.Extend("w", by=5), t.Extend("a", by=5), t.Extend(by=5))

    assert (len(saga.all(e.TooLate)), saga.state.wake_at) == (3, None)


@pytest.mark.parametrize("now", [50, 60])
def test_no_attempt_begins_after_the_deadline(now):
    saga = Scenario(step("a"), deadline=100, start=t.Start("id", deadline=50))
    saga.now = now

    saga.send(t.Claim(A, "worker"))

    assert (saga.status, saga.state.failure.code) == ("compensated", "deadline")


def test_a_saga_whose_last_step_succeeds_after_the_deadline_is_not_overdue():
    saga = Scenario(step("a"), deadline=50)
    saga.claim(A)
    saga.now = 60

    saga.report(A, DONE)

    assert (saga.status, saga.all(e.TooLate), saga.state.wake_at) == ("completed", [], None)


def test_past_the_pivot_a_deadline_only_makes_a_saga_overdue_until_it_ends():
    saga = Scenario(pivot("a"), retriable("b", "a"), deadline=50)
    saga.run(A, DONE)
    saga.send(t.Cancel(), t.Extend("b", by=1))
    assert (saga.state.overdue, saga.state.deadline) == (False, 50)

    saga.sleep(50)
    assert (saga.status, saga.state.overdue, saga.state.wake_at) == ("running", True, None)
    saga.run(Ref("b"), DONE)

    assert (saga.status, saga.state.overdue) == ("completed", False)


def test_a_cancel_waits_for_a_running_pivot_and_is_too_late_if_that_succeeds():
    saga = Scenario(pivot("a"), retriable("b", "a"))
    saga.claim(A)
    saga.send(t.Cancel("first"), t.Cancel("second"))

    saga.report(A, DONE)

    assert saga.all(e.TooLate) == [e.TooLate(Failure("cancelled", "first"))]
    assert saga.state.interruption is None


def test_resuming_calls_only_the_jobs_that_the_pause_held():
    saga = Scenario(step("a"), step("b"), step("c"))
    saga.send(t.Pause(True), t.Pause(True))
    assert saga.send(t.Claim(A, "worker")) == []
    saga.send(
        t.WaitAtGate(A, PAUSE), t.WaitAtGate(Ref("b"), "limit"), t.WaitAtGate(Ref("c"), "psp")
    )

    saga.send(t.Pause(False), t.Pause(False))

    assert [job.ready for job in saga.state.jobs.values()] == [True, False, False]
    assert [event.action for event in saga.all(e.Intervened)] == ["pause", "resume"]


def test_a_pause_ends_with_its_saga():
    saga = Scenario(step("a"))
    saga.claim(A)
    saga.send(t.Pause(True))

    saga.report(A, DONE)

    assert (saga.state.paused, saga.send(t.Pause(True))) == (False, [])


def test_a_late_signals_handler_has_no_bearing_on_the_status():
    steps = wait("w", late=LOCAL), wait("x", "w", signal="x"), step("a", "x", undo=LOCAL)
    saga = Scenario(*steps, step("b", "a"))
    saga.send(OK, OK)
    saga.claim(Ref("w", Op.LATE, 1))
    assert saga.status == "waiting"

    saga.send(t.Signal("x", "{}"))
    assert saga.status == "running"
    saga.run(A, DONE)
    saga.run(Ref("b"), REFUSED)
    saga.claim(A.undo())
    assert saga.status == "compensating"
    saga.report(A.undo(), DONE)

    assert saga.status == "compensated"


def test_retrying_a_late_signals_handler_does_not_open_its_wait_again():
    saga, late = waiting(late=LOCAL, timeout=60, falls_back=True), Ref("w", Op.LATE)
    saga.sleep(60)
    saga.send(OK)
    saga.run(late, REFUSED)

    saga.retry()

    assert saga.job(late).ready


def test_a_signal_that_follows_a_refusal_waits_for_the_undos_too():
    saga = Scenario(step("a", undo=LOCAL), wait("w", "a", refusals=("no",), late=LOCAL))
    saga.send(t.Signal("ok", "{}", choice="no"), OK)

    saga.run(A, DONE)

    assert saga.jobs == [A.undo()]


def test_a_signal_stays_with_its_wait_when_the_saga_ends():
    saga = waiting()

    saga.send(OK, t.Tick())

    assert (saga.status, saga.holds) == ("completed", [])


def test_a_signal_whose_undo_was_done_by_hand_is_not_late():
    saga = Scenario(wait("w", undo=LOCAL), step("a", "w"))
    saga.send(OK, t.Cancel())
    saga.run(W.undo(), REFUSED)

    saga.resolve(W.undo(), True)

    assert (saga.status, saga.holds) == ("compensated", [])


def test_the_deadline_reaches_a_saga_that_waits_for_a_lock():
    saga = Scenario(step("a", takes_locks=True), deadline=50)
    saga.run(Ref("a", Op.PREPARE), o.Planned(locks=("x",)))

    saga.sleep(50)

    assert (saga.status, saga.state.failure.code) == ("compensated", "deadline")


def test_a_saga_that_has_only_a_person_left_to_wait_for_does_not_keep_waking_for_its_deadline():
    saga = Scenario(pivot("a"), retriable("b", "a", policy=EXTERNAL), deadline=50)
    saga.run(A, DONE)
    saga.run(Ref("b"), GAVE_UP)
    saga.resolve(Ref("b"), True)
    saga.report(Ref("b"), DONE)

    saga.sleep(50)

    assert (saga.status, saga.state.wake_at) == ("failed", None)


def test_a_check_leaves_an_early_signal_for_its_wait():
    saga = Scenario(step("a", policy=EXTERNAL, check=Retry()), wait("w", "a"))
    saga.send(OK)
    saga.run(A, GAVE_UP)

    saga.run(A.check, DONE)

    assert saga.status == "completed"


def test_a_late_signals_handler_is_due_at_once():
    saga = Scenario(wait("w", late=LOCAL))

    saga.send(OK, OK)

    assert saga.job(Ref("w", Op.LATE, 1)).ready_at == saga.now


def test_a_handler_that_succeeds_after_its_error_needs_no_person_though_its_wait_has_failed():
    saga = waiting(timeout=10, late=EXTERNAL)
    saga.sleep(10)
    saga.send(OK)
    saga.run(late := Ref("w", Op.LATE), GAVE_UP)

    saga.report(late, DONE)

    assert (saga.status, saga.holds) == ("compensated", [])


def test_a_saga_that_has_only_an_earlier_tries_undo_left_can_be_overdue():
    saga = Scenario(step("a", policy=EXTERNAL, undo=LOCAL), restarts=1, deadline=50)
    saga.run(A, STALE)
    saga.report(A, DONE)
    saga.run(Ref("a", generation=1), DONE)

    saga.sleep(50)

    assert (saga.jobs, saga.state.overdue, saga.state.wake_at) == ([A.undo()], True, None)


def test_a_stored_history_shows_that_the_saga_is_overdue():
    saga = Scenario(pivot("a"), retriable("b", "a"), deadline=50)
    saga.run(A, DONE)
    saga.sleep(50)

    stored = [json.decode(json.encode(event), type=type(event)) for event in saga.history]

    assert replay(stored).overdue
