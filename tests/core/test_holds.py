"""When a saga needs a person, what they may do, and what the history then says."""

from dataclasses import replace

import pytest
from msgspec import json, structs

from orchestrator.core import events as e
from orchestrator.core import holds, ledger
from orchestrator.core import outcomes as o
from orchestrator.core import triggers as t
from orchestrator.core.effects import Keep
from orchestrator.core.evolve import replay
from orchestrator.core.plan import Kind, Policy
from orchestrator.core.retry import Retry
from orchestrator.core.values import Failure, Op, Ref
from tests.core.scenario import (
    DONE,
    EXTERNAL,
    GAVE_UP,
    LOCAL,
    REFUSED,
    TIMEOUT,
    Scenario,
    pivot,
    retriable,
    step,
    wait,
)

PAY, SHIP, REFUND = Ref("pay"), Ref("ship"), Ref("refund")
UNSTORABLE = o.Unstorable(Failure("unstorable"))
HOUR = replace(EXTERNAL, key_window=3600)


def past_pivot(*later, policy=HOUR, **options):
    saga = Scenario(pivot("pay"), retriable("ship", "pay", policy=policy, **options), *later)
    saga.now = 7
    saga.run(PAY, DONE)
    return saga


def remedied(outcome=GAVE_UP, *later, **options):
    saga = past_pivot(retriable("refund", "ship", remedies="ship", **options), *later)
    saga.run(SHIP, outcome)
    return saga


def offered(saga):
    return [(x.kind, *holds.answers(saga.state, x, saga.now)) for x in saga.state.holds]


def deeds(saga):
    return [event.action for event in saga.all(e.Intervened)]


@pytest.mark.parametrize(
    ("outcome", "hold", "expires"),
    [
        (REFUSED, ("failed", "retry", "done", "not_done"), None),
        (GAVE_UP, ("in_doubt", "retry", "done", "not_done"), 3577),
        (UNSTORABLE, ("in_doubt", "retry", "done"), 3577),
    ],
)
def test_a_hold_offers_what_fits_its_evidence(outcome, hold, expires):
    saga = past_pivot()

    saga.run(SHIP, outcome)

    assert (saga.status, offered(saga)) == ("failed", [hold])
    assert saga.state.holds[0].retry_by == expires
    assert saga.state.cause == saga.state.blocker == Failure(outcome.error.code, step="ship")
    (opened,) = saga.all(e.HoldOpened)
    assert (opened.job, opened.hold.number) == (SHIP, saga.history.index(opened) + 1)


def test_a_retry_is_not_offered_once_the_key_may_have_been_forgotten():
    saga = past_pivot()
    saga.run(SHIP, GAVE_UP)
    saga.now = 3577
    assert "retry" in offered(saga)[0]

    saga.sleep(1)
    assert saga.retry() == []

    saga.resolve(SHIP, False)
    assert saga.job(SHIP).key_used_at == 3578


def test_an_action_with_a_check_can_always_be_retried_but_its_undo_cannot():
    saga = Scenario(step("ship", policy=HOUR, undo=HOUR, check=Retry(), undo_answers=True))
    saga.run(SHIP, GAVE_UP)
    saga.run(SHIP.check, o.Absent(), o.Absent())
    saga.run(SHIP.undo(), GAVE_UP)
    assert saga.state.holds[0].retry_by == saga.now + 3570

    saga = past_pivot(check=Retry())
    saga.run(SHIP, GAVE_UP)
    saga.run(SHIP.check, GAVE_UP)
    assert saga.state.holds[0].retry_by is None


def test_a_retry_gives_a_new_budget_under_the_same_key():
    saga = past_pivot(poll=(10, 60))
    saga.run(SHIP, TIMEOUT, GAVE_UP)
    saga.now = 100

    saga.retry()

    job = saga.job(SHIP)
    assert (job.attempts, job.executions, job.doubt, job.key_used_at) == (0, 2, True, 7)
    assert (job.until, job.seals, deeds(saga)) == (160, 0, ["retry"])


def test_each_retry_of_a_refused_database_step_gets_a_new_record():
    saga = past_pivot(policy=LOCAL)
    for seals in (1, 2, 3):
        saga.run(SHIP, REFUSED)
        saga.retry()
        assert saga.job(SHIP).seals == seals


def test_a_failed_preparation_can_only_be_retried():
    saga = past_pivot(conditional=True, poll=(10, 60))
    saga.run(prepare := Ref("ship", Op.PREPARE), REFUSED)
    assert offered(saga) == [("failed", "retry")]
    assert saga.resolve(prepare, True) == []

    saga.retry()

    assert (saga.job(prepare).until, saga.holds) == (None, [])


@pytest.mark.parametrize("off_by", [-1, 1])
def test_an_answer_to_another_hold_does_nothing(off_by):
    saga = past_pivot(retriable("mail", "pay"))
    saga.run(SHIP, REFUSED)
    saga.run(Ref("mail"), o.NotYet(Failure("busy"), after=50))
    number = saga.state.holds[0].number

    assert saga.send(t.Retry(holds=(number + off_by,))) == []
    assert saga.send(t.Resolve(SHIP, True, hold=number + off_by)) == []
    assert saga.send(t.Resolve(PAY, True, hold=number)) == []


@pytest.mark.parametrize("answer", [t.Retry(), t.Resolve(SHIP, False)])
def test_a_converted_saga_goes_on_from_its_state_and_takes_answers_that_name_no_hold(answer):
    saga = past_pivot()
    saga.run(SHIP, REFUSED)
    old = structs.replace(saga.state, holds=(structs.replace(saga.state.holds[0], number=0),))
    saga.history = [e.Converted(old)]
    saga.state = replay(saga.history)
    assert saga.state == structs.replace(old, events=old.events + 1)

    saga.send(answer)

    assert (saga.jobs, saga.holds, old.jobs) == ([SHIP], [], {})


def test_a_retry_cuts_a_backoff_short_but_not_the_pause_before_a_look():
    saga = past_pivot(check=Retry())
    saga.run(SHIP, o.NotYet(Failure("busy"), after=50))
    saga.retry()
    assert (saga.job(SHIP).ready_at, deeds(saga)) == (7, ["retry"])
    assert saga.retry() == saga.sleep(1) == saga.retry() == []

    saga.run(SHIP, GAVE_UP)
    saga.run(SHIP.check, o.Absent())
    assert saga.retry() == []


def test_the_saga_goes_on_with_a_persons_result_even_if_the_services_comes_later():
    saga = past_pivot()
    saga.run(SHIP, GAVE_UP)

    saga.resolve(SHIP, True, "by hand")
    assert (saga.status, deeds(saga)) == ("completed", ["resolve ship as done"])
    assert e.Succeeded(SHIP) not in saga.history

    saga.report(SHIP, o.Done("late"))
    assert saga.all(Keep) == [Keep("0:ship:0:result", "by hand")]
    assert (offered(saga), saga.state.cause.code) == ([("late_success", "dismiss")], "late_success")

    saga.resolve(SHIP, True, "ignored")
    assert (saga.status, deeds(saga)[-1], len(saga.all(Keep))) == ("completed", "dismiss ship", 1)


def test_a_refusal_outranks_a_persons_word():
    saga = past_pivot()
    saga.run(SHIP, GAVE_UP)
    saga.resolve(SHIP, True)

    saga.send(t.Reply(SHIP, "refused"))

    assert (saga.status, saga.state.blocker.code) == ("failed", "late_refusal")


def test_a_pivot_that_a_person_finds_not_done_has_failed_until_it_proves_them_wrong():
    saga = Scenario(pivot("pay", policy=EXTERNAL))
    saga.run(PAY, GAVE_UP)
    saga.resolve(PAY, False, "ignored")
    assert (saga.status, saga.state.cause.code, saga.all(Keep)) == ("compensated", "gave_up", [])

    saga.report(PAY, DONE)

    assert (saga.status, saga.state.cause.code) == ("failed", "late_success")


@pytest.mark.parametrize(("done", "jobs"), [(True, []), (False, [SHIP.undo()])])
def test_an_undo_is_done_by_hand_or_goes_on_under_its_key(done, jobs):
    saga = Scenario(step("ship", undo=EXTERNAL), step("save", "ship"))
    saga.run(SHIP, DONE)
    saga.run(Ref("save"), REFUSED)
    saga.run(SHIP.undo(), GAVE_UP)

    saga.resolve(SHIP.undo(), done, "ignored")

    assert (saga.jobs, saga.all(Keep)) == (jobs, [])
    assert deeds(saga) == [f"resolve undo of ship as {'done' if done else 'not done'}"]


def test_a_contradiction_halts_all_effects_and_is_answered_first():
    others = (
        retriable("mail", "pay"),
        retriable("bill", "pay"),
        retriable("log", "pay", conditional=True),
    )
    saga = past_pivot(*others)
    saga.run(Ref("mail"), REFUSED)
    saga.run(Ref("bill"), o.NotYet(Failure("busy"), after=50))
    saga.run(SHIP, GAVE_UP)
    saga.resolve(SHIP, True)

    saga.report(SHIP, DONE)
    assert offered(saga) == [("late_success", "dismiss"), ("failed",)]
    assert saga.state.blocker.code == "late_success"
    assert [job.ref.step for job in saga.state.jobs.values() if job.ready] == ["log"]
    assert saga.sleep(1) == saga.send(t.Retry(holds=())) == []

    saga.resolve(SHIP, True)
    assert saga.job(Ref("bill")).ready


@pytest.mark.parametrize(("outcome", "doubt"), [(GAVE_UP, True), (REFUSED, False)])
def test_a_remedy_is_told_whether_its_step_may_have_happened(outcome, doubt):
    saga = remedied(outcome)

    assert ledger.sees_doubt(saga.plan.by_name["refund"], saga.state, saga.job(REFUND)) is doubt


def test_an_action_is_told_whether_an_earlier_attempt_may_have_happened():
    saga = past_pivot()
    for outcome, doubt in [(o.NotYet(Failure("busy")), False), (TIMEOUT, True)]:
        saga.run(SHIP, outcome)
        assert ledger.sees_doubt(saga.plan.by_name["ship"], saga.state, saga.job(SHIP)) is doubt


def test_a_remedy_whose_step_succeeds_after_all_is_held_back_until_a_person_wants_it():
    saga = remedied()

    saga.report(SHIP, DONE)
    assert offered(saga) == [("late_success", "dismiss"), ("held_back",)]
    assert saga.state.blocker.code == "late_success"
    saga.resolve(SHIP, True)
    assert offered(saga) == [("held_back", "retry", "decline")]
    assert not saga.job(REFUND).ready

    saga.retry()
    assert ledger.sees_doubt(saga.plan.by_name["refund"], saga.state, saga.job(REFUND))
    saga.run(REFUND, DONE)
    assert saga.status == "completed"


def test_a_declined_remedy_has_failed_and_its_own_remedy_does_not_run():
    saga = remedied(GAVE_UP, retriable("apologise", "refund", remedies="refund"))
    saga.report(SHIP, DONE)
    saga.resolve(SHIP, True)

    saga.resolve(REFUND, True)

    assert (saga.status, deeds(saga)[-1]) == ("completed", "decline refund")
    assert saga.all(Keep)[-1].name == "0:refund:0:failure"
    assert '"declined"' in saga.all(Keep)[-1].value


def test_a_remedys_items_are_declined_one_by_one_and_the_last_takes_the_rest_with_it():
    saga = remedied(fans_out=True, concurrency=2)
    saga.run(Ref("refund", Op.PREPARE), o.Planned(items=tuple("xyz")))
    saga.report(SHIP, DONE)
    saga.resolve(SHIP, True)
    assert [job.item for _, job in saga.holds] == [0, 1]

    saga.resolve(REFUND, True)
    assert [job.item for _, job in saga.holds] == [1]
    saga.resolve(Ref("refund", item=1), True)

    assert (saga.status, saga.state.steps["refund"].begun) == ("completed", 2)


def test_a_remedy_can_be_declined_before_it_has_prepared():
    saga = remedied(conditional=True)
    saga.report(SHIP, DONE)
    saga.resolve(SHIP, True)

    saga.resolve(REFUND, True)

    assert (saga.status, saga.jobs) == ("completed", [])


def test_a_late_success_simply_counts_while_nothing_has_relied_on_its_failure():
    saga = past_pivot(retriable("refund", "ship", remedies="ship"), fans_out=True)
    saga.run(Ref("ship", Op.PREPARE), o.Planned(items=("x", "y")))
    saga.run(SHIP, GAVE_UP)

    saga.report(SHIP, DONE)
    saga.run(Ref("ship", item=1), DONE)

    assert (saga.status, saga.holds, saga.state.ledger) == ("completed", [], {})


def test_a_child_in_doubt_is_not_started_again():
    saga = past_pivot(policy=Policy(), child="leg")
    saga.run(SHIP, o.Spawn("child", "{}"))

    saga.send(t.ChildEnded(SHIP, Failure("no"), doubt=True))

    assert offered(saga) == [("in_doubt", "done", "not_done")]


def test_a_late_signal_does_not_hide_a_hold_that_stops_the_saga():
    saga = past_pivot(wait("w", "pay", kind=Kind.RETRIABLE))
    saga.send(t.Signal("ok", "{}"), t.Signal("ok", "{}"))

    saga.run(SHIP, REFUSED)

    assert [kind for kind, _ in saga.holds] == ["failed", "late_signal"]
    assert (saga.status, saga.state.blocker.step) == ("failed", "ship")


def test_answering_one_hold_leaves_the_others_open():
    saga = past_pivot(retriable("mail", "pay"), retriable("bill", "pay"))
    for name in ("ship", "mail", "bill"):
        saga.run(Ref(name), REFUSED)
    first, _, last = saga.state.holds

    saga.resolve(Ref("mail"), True)

    assert saga.state.holds == (first, last)


def test_a_retry_does_not_make_a_key_younger():
    saga = past_pivot()
    saga.run(SHIP, GAVE_UP)
    saga.now = 1000
    saga.retry()

    saga.run(SHIP, GAVE_UP)

    assert saga.state.holds[0].retry_by == 3577


def test_a_deadline_that_passes_while_a_person_is_needed_makes_the_saga_overdue():
    saga = Scenario(pivot("pay"), retriable("ship", "pay", policy=EXTERNAL), deadline=50)
    saga.run(PAY, DONE)
    saga.run(SHIP, REFUSED)

    saga.sleep(50)

    assert (saga.status, saga.state.overdue) == ("failed", True)


def test_a_tick_finds_a_hold_that_a_converted_state_lacks():
    saga = past_pivot()
    saga.run(SHIP, REFUSED)
    saga.history = [e.Converted(structs.replace(saga.state, holds=()))]
    saga.state = replay(saga.history)

    saga.sleep(1)

    assert saga.holds == [("failed", SHIP)]


def test_declining_a_remedy_that_is_running_opens_no_hold_for_items_that_it_does_not_have():
    saga = remedied(GAVE_UP, retriable("mail", "pay"))
    saga.claim(REFUND)
    saga.report(SHIP, DONE)
    saga.resolve(SHIP, True)
    assert saga.holds == [("held_back", REFUND)]

    saga.resolve(REFUND, True)

    assert (saga.holds, saga.all(e.Curtailed)) == ([], [])


def test_a_remedy_that_succeeds_while_it_is_held_back_is_shown():
    saga = remedied()
    saga.claim(REFUND)
    saga.report(SHIP, DONE)
    saga.resolve(SHIP, True)

    saga.report(REFUND, DONE)

    assert saga.holds == [("late_success", REFUND)]


def test_preparing_a_remedy_that_is_held_back_needs_no_further_answer():
    saga = remedied(conditional=True)
    saga.report(SHIP, DONE)
    saga.resolve(SHIP, True)

    saga.run(Ref("refund", Op.PREPARE), o.Planned())

    assert saga.holds == [("held_back", REFUND)]


def first_item_in_doubt():
    saga = past_pivot(retriable("refund", "ship", remedies="ship"), fans_out=True)
    saga.run(Ref("ship", Op.PREPARE), o.Planned(items=("x", "y")))
    saga.run(SHIP, GAVE_UP)
    return saga


def test_an_items_late_success_with_no_result_cannot_count_and_holds_back_the_remedy_to_come():
    saga = first_item_in_doubt()

    saga.report(SHIP, UNSTORABLE)
    assert saga.holds == [("late_success", SHIP)]
    saga.resolve(SHIP, True)
    saga.run(Ref("ship", item=1), DONE)

    assert saga.holds == [("held_back", REFUND)]


def test_an_item_that_succeeds_after_it_was_dismissed_is_shown_though_its_step_still_runs():
    saga = first_item_in_doubt()
    saga.resolve(SHIP, True)

    saga.report(SHIP, DONE)

    assert saga.holds == [("late_success", SHIP)]


def test_a_remedy_that_was_not_reached_before_a_late_success_still_runs_for_another_item():
    saga = first_item_in_doubt()
    saga.report(SHIP, DONE)

    saga.run(Ref("ship", item=1), REFUSED)

    assert (saga.holds, saga.job(REFUND).ready) == ([], True)


def test_a_callback_holds_back_the_remedy_for_its_own_step_only():
    others = retriable("mail", "pay", policy=EXTERNAL), retriable("call", "mail", remedies="mail")
    saga = remedied(GAVE_UP, *others)
    saga.run(Ref("mail"), GAVE_UP)

    saga.send(json.decode(json.encode(t.Reply(SHIP, "done")), type=t.Reply))
    saga.resolve(SHIP, True)

    assert saga.holds == [("held_back", REFUND), ("unconfirmed", Ref("mail"))]
    assert offered(saga)[0] == ("held_back", "retry", "decline")


def test_a_held_back_remedy_whose_attempt_fails_takes_the_answer_that_was_on_its_way():
    saga = remedied(policy=EXTERNAL)
    saga.claim(REFUND)
    saga.report(SHIP, DONE)
    saga.resolve(SHIP, True)
    (hold,) = saga.state.holds
    saga.report(REFUND, REFUSED)

    saga.send(t.Resolve(REFUND, True, hold=hold.number))

    assert (saga.status, saga.holds) == ("completed", [])


def test_a_remedy_that_took_effect_with_no_result_is_shown_if_it_is_then_declined():
    saga = remedied(policy=EXTERNAL)
    saga.run(REFUND, UNSTORABLE)
    saga.report(SHIP, DONE)
    saga.resolve(SHIP, True)

    saga.resolve(REFUND, True)

    assert saga.holds == [("late_success", REFUND)]


def test_a_held_back_remedy_that_takes_effect_with_no_result_is_shown():
    saga = remedied(policy=EXTERNAL)
    saga.claim(REFUND)
    saga.report(SHIP, DONE)
    saga.resolve(SHIP, True)

    saga.report(REFUND, UNSTORABLE)

    assert saga.holds == [("late_success", REFUND), ("held_back", REFUND)]


def test_declining_a_remedy_closes_the_hold_for_its_failed_preparation():
    saga = remedied(conditional=True)
    saga.run(Ref("refund", Op.PREPARE), REFUSED)
    saga.report(SHIP, DONE)
    saga.resolve(SHIP, True)

    saga.resolve(REFUND, True)

    assert (saga.status, saga.holds) == ("completed", [])


def test_a_remedy_is_told_of_its_steps_doubt_while_it_prepares():
    saga = remedied(conditional=True)
    job = saga.job(Ref("refund", Op.PREPARE))

    assert ledger.sees_doubt(saga.plan.by_name["refund"], saga.state, job)


def test_a_remedys_late_signal_handler_is_told_only_of_its_own_doubt():
    ask = replace(wait("ask", "ship", kind=Kind.RETRIABLE, late=EXTERNAL), remedies="ship")
    saga = past_pivot(ask)
    saga.run(SHIP, GAVE_UP)

    saga.send(t.Signal("ok", "{}"), t.Signal("ok", "{}"))

    assert not ledger.sees_doubt(ask, saga.state, saga.job(Ref("ask", Op.LATE, 1)))


def test_dismissing_an_unconfirmed_step_gives_it_no_result():
    saga = remedied()

    saga.resolve(SHIP, True, "ignored")

    assert deeds(saga) == ["dismiss ship"]
    assert [kept.name for kept in saga.all(Keep)] == ["0:ship:0:failure"]


def test_steps_that_are_stuck_are_listed_in_the_order_in_which_they_failed():
    saga = past_pivot(retriable("mail", "pay"))

    saga.run(Ref("mail"), REFUSED)
    saga.run(SHIP, GAVE_UP)

    assert saga.holds == [("failed", Ref("mail")), ("in_doubt", SHIP)]


def test_a_tick_closes_a_hold_for_which_a_converted_state_has_no_grounds():
    stuck, saga = past_pivot(), past_pivot()
    stuck.run(SHIP, REFUSED)
    saga.run(SHIP, DONE)
    saga.history = [e.Converted(structs.replace(saga.state, holds=stuck.state.holds))]
    saga.state = replay(saga.history)

    saga.sleep(1)

    assert (saga.status, saga.holds) == ("completed", [])
