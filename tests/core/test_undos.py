"""Undoing: its order, its pace, and the watch on actions that stay in doubt."""

from dataclasses import replace

import pytest

from orchestrator.core import events as e
from orchestrator.core import ledger
from orchestrator.core import outcomes as o
from orchestrator.core import triggers as t
from orchestrator.core.retry import Retry
from orchestrator.core.values import Failure, Op, Ref
from tests.core.scenario import (
    DONE,
    EXTERNAL,
    GAVE_UP,
    LOCAL,
    REFUSED,
    REMOTE,
    STALE,
    TIMEOUT,
    Scenario,
    pivot,
    step,
    wait,
)

A, B = Ref("a"), Ref("b")
NOTHING, FOUND = o.Done(found=False), o.Done(found=True)
UNSTORABLE = o.Unstorable(Failure("unstorable"))
HOUR = replace(EXTERNAL, key_window=3600)


def in_doubt(policy=HOUR, outcome=GAVE_UP, **options):
    saga = Scenario(step("a", policy=policy, **{"undo": EXTERNAL, "undo_answers": True} | options))
    saga.now = 7
    saga.run(A, outcome)
    return saga


def looks(saga, outcome):
    """When each look came, and the status while it was waiting."""
    found = []
    while saga.jobs:
        status = saga.status
        saga.run(saga.jobs[0], outcome)
        found.append((saga.now - 7, status))
    return found


def test_an_undo_that_finds_nothing_looks_at_growing_intervals_until_the_key_is_forgotten():
    saga = in_doubt()

    assert looks(saga, NOTHING) == [
        *((at, "compensating") for at in (0, 15)),
        *((at, "compensated") for at in (75, 315, 1275, 3600)),
    ]
    assert [key.ref.round for key in ledger.undo_keys(saga.state, A)] == [0, 1, 2, 3, 4, 5]
    assert saga.holds == []


def test_a_pivots_check_keeps_the_same_watch():
    saga = Scenario(pivot("a", policy=HOUR, check=Retry(), settle=100))
    saga.now = 7
    saga.run(A, GAVE_UP)

    assert looks(saga, o.Absent()) == [
        *((at, "running") for at in (0, 100)),
        *((at, "compensated") for at in (200, 440, 1400, 3600)),
    ]


def test_a_look_that_comes_after_the_window_is_the_last():
    checked = in_doubt(undo=None, check=Retry())
    checked.run(A.check, o.Absent(), o.Absent())
    for saga, outcome in [(in_doubt(), NOTHING), (checked, o.Absent())]:
        saga.sleep(5000)
        assert len(looks(saga, outcome)) == 1


def test_a_look_that_may_have_been_given_an_earlier_answer_is_not_the_last():
    saga = in_doubt()
    saga.run(A.undo(), o.NotYet(Failure("busy"), after=5000), NOTHING)

    assert saga.jobs == [A.undo(1)]


def test_an_undo_that_does_not_answer_waits_runs_once_and_leaves_the_action_unconfirmed():
    saga = in_doubt(undo_answers=False)

    assert looks(saga, DONE) == [(15, "compensating")]
    assert (saga.status, saga.holds) == ("compensated", [("unconfirmed", A.undo())])
    assert saga.state.holds[0].answers == ("dismiss", "not_done")
    assert saga.state.blocker is None


def test_an_undo_behind_a_participants_barrier_need_not_wait():
    saga = in_doubt(REMOTE, o.Send("hold", "{}"), undo=REMOTE, undo_answers=False)
    saga.send(t.Reply(A, "gave_up", "worker"))

    assert saga.job(A.undo()).ready_at == 7
    saga.send(t.Reply(A.undo(), "absent"))
    assert (saga.status, saga.holds, saga.jobs) == ("compensated", [], [])


def test_a_late_success_brings_the_next_look_forward_but_cuts_no_backoff_short():
    saga = in_doubt()
    saga.run(A.undo(), NOTHING)
    saga.report(A, DONE)
    assert saga.job(A.undo(1)).ready_at == 7

    saga.run(A.undo(1), o.NotYet(Failure("busy"), after=50))
    assert saga.job(A.undo(1)).ready_at == 57


def test_a_late_success_after_an_undo_that_did_not_answer_takes_a_person():
    saga = in_doubt(undo_answers=False)
    saga.run(A.undo(), DONE)

    saga.report(A, DONE)
    assert (saga.status, saga.holds) == ("compensation_failed", [("late_success", A.undo())])

    saga.resolve(A.undo(), False)
    saga.run(A.undo(1), DONE)
    assert (saga.status, saga.holds) == ("compensated", [])


def test_finding_nothing_after_an_attempt_in_doubt_is_not_grounds_for_a_new_key():
    saga = in_doubt()

    saga.run(A.undo(), TIMEOUT, NOTHING)

    assert (saga.jobs, saga.holds) == ([], [("unconfirmed", A.undo())])


@pytest.mark.parametrize(("answer", "holds"), [(FOUND, []), (NOTHING, ["unconfirmed"])])
def test_an_undo_must_find_an_action_whose_result_could_not_be_stored(answer, holds):
    saga = in_doubt(outcome=UNSTORABLE)

    saga.run(A.undo(), answer)

    assert [kind for kind, _ in saga.holds] == holds


@pytest.mark.parametrize(
    ("outcome", "doubt"), [(GAVE_UP, True), (UNSTORABLE, True), (REFUSED, False)]
)
def test_an_undo_is_told_whether_its_action_is_in_doubt(outcome, doubt):
    saga = in_doubt(outcome=outcome, undo_refused=True)

    assert ledger.sees_doubt(saga.plan.steps[0], saga.state, saga.job(A.undo())) is doubt


def test_items_are_undone_last_first_a_few_at_a_time_and_before_the_steps_they_follow():
    items = step("b", "a", fans_out=True, concurrency=3, undo=LOCAL)
    saga = Scenario(step("a", undo=LOCAL), items, step("c", "b"))
    saga.run(A, DONE)
    saga.run(Ref("b", Op.PREPARE), o.Planned(items=tuple("uvwxyz")))
    for item in range(6):
        saga.run(Ref("b", item=item), DONE)
    saga.run(Ref("c"), REFUSED)

    undoing = []
    while saga.jobs:
        undoing.append(" ".join(f"{ref.step}{ref.item}" for ref in saga.jobs))
        saga.run(saga.jobs[0], DONE)

    assert undoing == ["b5 b4 b3", "b4 b3 b2", "b3 b2 b1", "b2 b1 b0", "b1 b0", "b0", "a0"]
    assert (saga.status, saga.state.ledger) == ("compensated", {})


def test_items_in_doubt_take_their_turn_among_the_others():
    options = {"undo": EXTERNAL, "undo_answers": True, "fans_out": True, "concurrency": 2}
    saga = Scenario(step("a", policy=EXTERNAL, **options))
    saga.run(Ref("a", Op.PREPARE), o.Planned(items=tuple("wxyz")))
    for item, outcome in [(0, TIMEOUT), (1, DONE), (2, DONE), (3, GAVE_UP)]:
        saga.run(Ref("a", item=item), outcome)

    undoing = []
    while saga.jobs:
        undoing.append([ref.item for ref in saga.jobs])
        saga.run(saga.jobs[0], FOUND)

    assert undoing == [[3, 2], [2, 1], [1, 0], [0]]


def test_an_undo_that_fails_holds_only_the_undos_that_wait_for_it():
    saga = Scenario(
        step("a", undo=LOCAL), step("b", "a", undo=LOCAL), step("c", undo=LOCAL), step("d")
    )
    for name in "abc":
        saga.run(Ref(name), DONE)
    saga.run(Ref("d"), REFUSED)

    saga.run(B.undo(), REFUSED)
    assert (saga.status, saga.jobs) == ("compensating", [Ref("c").undo()])
    saga.run(Ref("c").undo(), DONE)
    assert (saga.status, saga.state.blocker.step) == ("compensation_failed", "b")
    assert saga.state.cause.step == "d"

    saga.resolve(B.undo(), True)
    assert saga.jobs == [A.undo()]


def test_a_saga_starts_over_after_a_growing_pause_and_only_so_often():
    saga = Scenario(step("a"), restarts=9)

    for generation, most in enumerate([0.05, 0.1, 0.2, 0.4, 0.8, 1.6, 2, 2, 2]):
        saga.run(Ref("a", generation=generation), STALE)
        assert most / 2 <= saga.job(saga.jobs[0]).ready_at - saga.now <= most
    saga.run(saga.jobs[0], STALE)

    assert (saga.status, saga.state.failure.restart) == ("compensated", False)


def test_a_deadline_runs_on_while_a_saga_starts_over_and_a_cancel_ends_the_tries():
    saga = Scenario(step("a", undo=LOCAL), step("b", "a"), restarts=1, deadline=100)
    saga.run(A, DONE)
    saga.run(B, STALE)
    assert saga.state.deadline == 100

    saga.send(t.Cancel())
    assert saga.state.deadline is None
    assert saga.send(t.Cancel()) == []
    saga.run(A.undo(), DONE)

    assert (saga.status, saga.state.failure.code) == ("compensated", "cancelled")
    assert saga.all(e.StartedOver) == []


def test_an_undo_waits_until_it_is_known_what_the_steps_after_it_have_done():
    saga = Scenario(step("a", undo=LOCAL, undo_after=()), step("b", "a"))
    saga.run(A, DONE)
    saga.claim(B)

    saga.send(t.Cancel())
    assert saga.jobs == [B]
    saga.report(B, TIMEOUT)
    saga.sleep(1)
    assert (saga.jobs, saga.job(B).mode, saga.sleep(1)) == ([B], "settle", [])

    saga.run(B, o.Absent())
    assert saga.jobs == [A.undo()]


@pytest.mark.parametrize(("signals", "undone"), [(1, True), (0, False)])
def test_a_waits_undo_runs_only_if_a_signal_came(signals, undone):
    saga = Scenario(wait("a", undo=LOCAL, timeout=5, falls_back=True, fallback="0"), step("b", "a"))
    saga.send(*[t.Signal("ok", "{}")] * signals, t.Tick())
    saga.sleep(5)

    saga.run(B, REFUSED)

    assert saga.jobs == [A.undo()] * undone


@pytest.mark.parametrize("options", [{"undo": LOCAL}, {"personal": True}])
def test_a_signal_that_was_undone_or_was_a_decision_is_not_used_again(options):
    saga = Scenario(wait("a", **options), step("b", "a"), restarts=1)
    saga.send(t.Signal("ok", "{}"))
    saga.run(B, STALE)
    if saga.state.failure:
        saga.run(A.undo(), DONE)

    assert (saga.status, saga.jobs) == ("waiting", [Ref("a", generation=1)])


def test_the_first_cause_stands():
    saga = Scenario(step("a", undo=LOCAL), step("b", "a"), restarts=1)
    saga.run(A, DONE)
    saga.run(B, REFUSED)

    saga.send(t.Recall(Failure("cancelled")), t.Recall(STALE.error))

    assert saga.state.failure.code == "no"


@pytest.mark.parametrize("options", [{}, {"partial": True}])
def test_an_item_that_asks_to_start_over_is_heard_even_in_a_partial_step(options):
    saga = Scenario(step("a", fans_out=True, **options), restarts=1)
    saga.run(Ref("a", Op.PREPARE), o.Planned(items=("x",)))

    saga.run(A, STALE)

    assert saga.state.generation == 1


def test_a_refused_pivot_may_start_over():
    saga = Scenario(pivot("a", policy=EXTERNAL), restarts=1)

    saga.run(A, STALE)

    assert saga.state.generation == 1


def test_an_action_in_doubt_may_start_over_once_its_undo_has_found_it():
    saga = Scenario(step("a", policy=EXTERNAL, undo=EXTERNAL, undo_answers=True), restarts=1)
    saga.run(A, TIMEOUT, STALE)

    saga.run(A.undo(), FOUND)

    assert saga.state.generation == 1


def test_a_saga_does_not_start_over_or_end_while_its_family_is_halted():
    saga = Scenario(step("a"), restarts=1)
    saga.claim(A)
    saga.send(t.Halt(True))

    saga.report(A, STALE)
    assert (saga.status, saga.state.generation) == ("compensating", 0)

    saga.send(t.Halt(False))
    assert saga.state.generation == 1


@pytest.mark.parametrize(("outcome", "status"), [(TIMEOUT, "running"), (UNSTORABLE, "failed")])
def test_a_cancel_does_not_turn_a_saga_whose_pivot_may_stand(outcome, status):
    saga = Scenario(pivot("a", policy=EXTERNAL))
    saga.run(A, outcome)

    saga.send(t.Cancel())

    assert (saga.status, saga.state.failure) == (status, None)
    assert saga.all(e.Withdrawn) == []


def test_a_step_that_was_refused_is_not_undone():
    saga = in_doubt(outcome=REFUSED)
    saga.sleep(1)

    assert (saga.status, saga.jobs) == ("compensated", [])


def test_items_in_doubt_are_undone_last_first_whichever_failed_first():
    options = {"undo": EXTERNAL, "undo_answers": True, "fans_out": True, "concurrency": 3}
    saga = Scenario(step("a", policy=EXTERNAL, **options))
    saga.run(Ref("a", Op.PREPARE), o.Planned(items=tuple("xyz")))
    saga.run(A, DONE)
    saga.run(Ref("a", item=2), TIMEOUT)

    saga.run(Ref("a", item=1), GAVE_UP)

    assert [ref.item for ref in saga.jobs] == [2, 1, 0]


def test_a_release_that_allows_fewer_restarts_applies_to_running_sagas():
    saga = Scenario(step("a"), restarts=5)
    saga.run(A, STALE)
    saga.plan = replace(saga.plan, restarts=0)

    saga.run(Ref("a", generation=1), STALE)

    assert saga.status == "compensated"


def test_a_release_that_lowers_the_concurrency_lets_running_undos_drain_first():
    items = step("a", fans_out=True, concurrency=4, undo=LOCAL)
    saga = Scenario(items, step("b", "a"))
    saga.run(Ref("a", Op.PREPARE), o.Planned(items=tuple("uvwxyz")))
    for item in range(6):
        saga.run(Ref("a", item=item), DONE)
    saga.run(B, REFUSED)
    saga.plan = replace(saga.plan, steps=(replace(items, concurrency=1), step("b", "a")))

    saga.run(saga.jobs[0], DONE)

    assert [ref.item for ref in saga.jobs] == [4, 3, 2]


def test_an_undo_that_fails_names_its_item():
    saga = Scenario(step("a", fans_out=True, undo=EXTERNAL), step("b", "a"))
    saga.run(Ref("a", Op.PREPARE), o.Planned(items=("x", "y")))
    saga.run(A, DONE)
    saga.run(last := Ref("a", item=1), DONE)
    saga.run(B, REFUSED)

    saga.run(last.undo(), REFUSED)

    assert saga.state.blocker == Failure("no", step="a", item=1)


def test_an_undo_that_is_being_retried_needs_no_person():
    saga = in_doubt()
    saga.run(A.undo(), GAVE_UP)

    saga.retry()

    assert (saga.status, saga.jobs, saga.holds) == ("compensating", [A.undo()], [])


def test_an_undo_whose_answer_cannot_be_stored_is_in_doubt():
    saga = in_doubt()

    saga.run(A.undo(), UNSTORABLE)

    assert (saga.holds, saga.state.record(A.undo()).in_doubt) == ([("in_doubt", A.undo())], True)


def test_an_undo_that_fails_does_not_put_off_the_next_check():
    saga = in_doubt(check=Retry())
    saga.run(A.check, o.Absent(), o.Absent())
    watch = saga.job(A.check)
    saga.sleep(10)

    saga.run(A.undo(), GAVE_UP)

    assert saga.job(A.check) == watch


def test_a_pivot_that_may_yet_succeed_gives_up_starting_over_before_the_undos_begin():
    saga = Scenario(
        step("a", undo=LOCAL), pivot("b", "a", policy=EXTERNAL, check=Retry()), restarts=1
    )
    saga.run(A, DONE)
    saga.run(B, TIMEOUT, STALE)

    saga.run(B.check, o.Absent(), o.Absent())

    assert (saga.status, saga.state.failure.restart) == ("compensating", False)


def test_items_in_doubt_also_wait_while_more_undos_run_than_a_release_allows():
    wide = step("a", policy=EXTERNAL, undo=EXTERNAL, fans_out=True, concurrency=5)
    saga = Scenario(wide)
    saga.run(Ref("a", Op.PREPARE), o.Planned(items=tuple("vwxyz")))
    for item in saga.jobs:
        saga.run(item, o.AwaitCallback(60))
    saga.plan = replace(saga.plan, steps=(replace(wide, concurrency=3),))
    saga.send(t.Cancel())

    saga.plan = replace(saga.plan, steps=(replace(wide, concurrency=1),))
    saga.sleep(1)

    assert [undo.item for undo in saga.jobs] == [4, 3, 2]


def silent_undo_sent_twice():
    """Its first request is still on its way, and its second attempt is running."""
    saga = in_doubt(undo_answers=False)
    saga.run(A.undo(), GAVE_UP)
    saga.retry()
    saga.claim(A.undo())
    return saga


def test_a_silent_undos_earlier_request_does_not_end_the_attempt_that_runs():
    saga = silent_undo_sent_twice()
    saga.send(t.Report(A.undo(), "earlier", DONE), t.Report(A, "earlier", DONE))

    assert (saga.job(A.undo()).holder, saga.holds) == ("worker", [])


def test_a_silent_undos_further_request_outdates_what_a_person_has_seen():
    saga = silent_undo_sent_twice()
    saga.report(A.undo(), DONE)
    saga.report(A, DONE)
    (seen,) = saga.state.holds
    saga.report(A.undo(), DONE)

    assert saga.send(t.Resolve(A.undo(), True, None, hold=seen.number)) == []
    assert saga.holds == [("late_success", A.undo())]


def test_each_request_of_a_silent_undo_may_repeat_what_another_key_has_done():
    saga = silent_undo_sent_twice()
    saga.report(A.undo(), DONE)
    saga.report(A, DONE)
    saga.resolve(A.undo(), False)
    saga.run(A.undo(1), DONE)

    for _ in range(2):
        saga.report(A.undo(), DONE)
        assert saga.holds == [("late_success", A.undo())]
        saga.resolve(A.undo(), True)
