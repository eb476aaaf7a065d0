"""Word that comes late, twice, or against what was heard before."""

from dataclasses import replace

import pytest

from orchestrator.core import events as e
from orchestrator.core import ledger
from orchestrator.core import outcomes as o
from orchestrator.core import triggers as t
from orchestrator.core.effects import Notify
from orchestrator.core.retry import Retry
from orchestrator.core.state import Parent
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
    retriable,
    step,
    wait,
)

A, B, PAY = Ref("a"), Ref("b"), Ref("pay")
NOTHING, FOUND = o.Done(found=False), o.Done(found=True)
UNSTORABLE, BUSY = o.Unstorable(Failure("unstorable")), o.NotYet(Failure("busy"))
HOUR = replace(EXTERNAL, key_window=3600)


def undoing(outcome=GAVE_UP, policy=HOUR, **options):
    options = {"undo": EXTERNAL, "undo_answers": True} | options
    saga = Scenario(step("a", policy=policy, **options), step("b", "a"))
    saga.now = 7
    saga.claim(A)
    if policy.remote:
        saga.report(A, o.Send("hold", "{}"))
    saga.report(A, outcome)
    saga.send(t.Cancel())
    return saga


def past_pivot(policy=EXTERNAL, *later, **options):
    saga = Scenario(pivot("pay"), retriable("a", "pay", policy=policy, **options), *later)
    saga.run(PAY, DONE)
    return saga


@pytest.mark.parametrize(
    ("answer", "status"),
    [("done", "completed"), ("refused", "compensated"), ("unstorable", "failed")],
)
def test_word_of_an_action_ends_its_check(answer, status):
    saga = Scenario(pivot("pay", policy=EXTERNAL, check=Retry()))
    saga.run(PAY, GAVE_UP)
    saga.claim(PAY.check)

    saga.send(t.Reply(PAY, answer))

    assert (saga.status, saga.jobs) == (status, [])
    assert saga.state.record(PAY.check).evidence == "unsent"


def test_a_participants_answer_to_a_check_is_about_the_action():
    saga = Scenario(pivot("pay", policy=REMOTE, check=Retry()))
    saga.run(PAY, o.Send("pay", "{}"))
    saga.report(PAY, GAVE_UP)
    assert saga.jobs == [PAY.check]

    saga.send(t.Reply(PAY.check, "absent"))

    assert (saga.status, saga.jobs, saga.state.failure.code) == ("compensated", [], "gave_up")


def test_a_check_that_fails_stops_the_saga_but_a_later_look_that_fails_only_lists_it():
    for looks, hold in [(0, "in_doubt"), (2, "unconfirmed")]:
        saga = Scenario(pivot("pay", policy=EXTERNAL, check=Retry()))
        saga.run(PAY, GAVE_UP)

        saga.run(PAY.check, *[o.Absent()] * looks, GAVE_UP)

        assert saga.holds == [(hold, PAY)]


def test_a_late_success_with_no_result_is_shown_once_even_if_the_result_follows():
    saga = Scenario(pivot("pay", policy=EXTERNAL))
    saga.run(PAY, GAVE_UP)
    saga.resolve(PAY, False)

    saga.report(PAY, UNSTORABLE)
    assert saga.holds == [("late_success", PAY)]
    assert saga.report(PAY, UNSTORABLE) == []
    saga.resolve(PAY, True)
    saga.report(PAY, DONE)

    assert (saga.holds, saga.state.record(PAY).evidence) == ([], "confirmed")


def test_a_late_success_stays_shown_when_its_result_follows_but_as_a_new_hold():
    saga = Scenario(pivot("pay", policy=EXTERNAL))
    saga.run(PAY, GAVE_UP)
    saga.resolve(PAY, False)
    saga.report(PAY, UNSTORABLE)
    (first,) = saga.state.holds

    saga.report(PAY, DONE)

    assert saga.holds == [("late_success", PAY)]
    assert saga.state.holds[0].error.step == "pay"
    assert saga.send(t.Resolve(PAY, True, hold=first.number)) == []


def test_a_retry_that_comes_to_nothing_does_not_unsay_an_effect():
    saga = past_pivot()
    saga.run(A, UNSTORABLE)
    saga.retry()

    saga.run(A, REFUSED)

    assert saga.state.record(A).evidence == "unstored"


def test_a_retry_that_comes_to_nothing_does_not_make_a_callbacks_refusal_final():
    saga = past_pivot()
    saga.run(A, o.AwaitCallback(60))
    saga.send(t.Reply(A, "refused"))
    saga.retry()

    saga.run(A, REFUSED)

    assert ledger.may_hear_late(saga.state)


def test_a_refusal_says_nothing_new_about_an_action_that_has_succeeded_or_never_begun():
    saga = Scenario(step("a", policy=EXTERNAL), step("b", "a"), step("c", "b", policy=EXTERNAL))
    saga.run(A, DONE)

    assert saga.send(t.Reply(A, "refused")) == saga.send(t.Reply(Ref("c"), "refused")) == []


def test_nothing_is_known_of_an_action_that_is_under_way_or_has_not_begun():
    saga = Scenario(step("a", fans_out=True))
    saga.run(Ref("a", Op.PREPARE), o.Planned(items=tuple("wxyz")))
    saga.run(A, DONE)

    known = [saga.state.record(Ref("a", item=item)).evidence for item in range(4)]

    assert known == ["confirmed", "unsent", "unsent", "unsent"]
    assert saga.state.record(A.undo()).evidence == "unsent"


@pytest.mark.parametrize(("policy", "seals"), [(EXTERNAL, 0), (REMOTE, 1)])
def test_a_refusal_closes_a_participants_record_but_a_provider_has_none(policy, seals):
    saga = past_pivot(policy)

    saga.run(A, REFUSED)

    assert saga.state.record(A).seals == seals


def test_an_action_that_may_still_reach_its_participant_keeps_its_record():
    saga = past_pivot(REMOTE)
    saga.run(A, o.Send("ship", "{}"))

    saga.report(A, GAVE_UP)

    assert saga.state.record(A).seals == 0


@pytest.mark.parametrize(("outcomes", "undone"), [((), False), ((BUSY,), True)])
def test_an_undo_that_covers_refusals_runs_only_for_an_action_that_was_attempted(outcomes, undone):
    saga = Scenario(step("a", policy=EXTERNAL, undo=LOCAL, undo_refused=True))
    saga.run(A, *outcomes)

    saga.send(t.Cancel())

    assert saga.jobs == [A.undo()] * undone


def test_a_look_that_is_no_longer_needed_stays_on_record_if_it_may_have_acted():
    saga = undoing()
    saga.run(A.undo(), TIMEOUT)

    saga.send(t.Reply(A, "refused"))

    assert (saga.jobs, saga.state.record(A.undo()).evidence) == ([], "perhaps")


def test_a_look_that_is_no_longer_needed_leaves_no_record_if_it_never_ran():
    saga = undoing()

    saga.send(t.Reply(A, "refused"))

    assert (saga.jobs, ledger.undo_keys(saga.state, A)) == ([], [])


def test_an_undo_that_succeeds_after_a_person_did_it_by_hand_is_shown():
    saga = undoing(DONE)
    saga.run(A.undo(), GAVE_UP)
    saga.resolve(A.undo(), True)

    saga.report(A.undo(), DONE)
    assert (saga.status, saga.holds) == ("compensation_failed", [("late_success", A.undo())])

    saga.resolve(A.undo(), True)
    assert (saga.status, saga.holds) == ("compensated", [])


def test_an_undo_that_succeeds_after_its_error_needs_no_person_and_a_repeat_says_nothing():
    saga = undoing(DONE)
    saga.run(A.undo(), GAVE_UP)

    saga.report(A.undo(), DONE)

    assert (saga.status, saga.holds) == ("compensated", [])
    assert saga.report(A.undo(), DONE) == []


@pytest.mark.parametrize("later", [(), (NOTHING,), (NOTHING, NOTHING), (FOUND,)])
def test_a_reversal_under_a_key_that_had_found_nothing_is_shown_and_ends_the_looks(later):
    saga = undoing()
    for number, answer in enumerate((NOTHING, *later)):
        saga.run(A.undo(number), answer)

    saga.report(A.undo(), FOUND)
    assert saga.holds == [("late_success", A.undo())]

    saga.resolve(A.undo(), True)
    assert (saga.status, saga.holds, saga.jobs) == ("compensated", [], [])
    assert saga.all(e.Answered)[-1].job == A.undo(len(later))


def test_two_keys_that_both_reversed_an_action_are_shown_once():
    saga = undoing(undo_answers=False)
    saga.run(A.undo(), DONE)
    saga.report(A, DONE)
    saga.resolve(A.undo(), False)
    saga.run(A.undo(1), DONE)
    assert saga.report(A.undo(1), DONE) == []

    saga.report(A.undo(), FOUND)

    assert saga.holds == [("late_success", A.undo())]
    assert saga.state.record(A.undo()).word is None


def test_a_person_waits_for_a_second_look_that_is_running_and_is_shown_if_it_reverses_too():
    saga = undoing()
    saga.run(A.undo(), NOTHING)
    saga.claim(A.undo(1))
    saga.report(A.undo(), FOUND)
    assert saga.resolve(A.undo(), True) == []

    saga.report(A.undo(1), FOUND)

    assert saga.holds == [("late_success", A.undo()), ("late_success", A.undo(1))]
    assert saga.report(A.undo(1), FOUND) == []


def test_an_answer_that_shows_a_reversal_settles_an_undo_that_had_not_said():
    saga = undoing(undo_answers=False)
    saga.run(A.undo(), DONE)
    saga.report(A.undo(), DONE)
    assert saga.holds == [("unconfirmed", A.undo())]

    saga.report(A.undo(), FOUND)

    assert saga.holds == []
    assert saga.report(A.undo(), FOUND) == saga.report(A.undo(), DONE) == []


@pytest.mark.parametrize("refusal", [True, False])
def test_an_undo_that_also_runs_for_refusals_may_not_have_reversed_a_later_success(refusal):
    saga = Scenario(step("a", policy=EXTERNAL, undo=EXTERNAL, undo_refused=True, undo_answers=True))
    saga.run(A, o.AwaitCallback(60))
    if refusal:
        saga.send(t.Reply(A, "refused"))
    saga.sleep(60)
    saga.run(A.undo(), FOUND)

    saga.send(t.Reply(A, "done"))

    assert [kind for kind, _ in saga.holds] == ["late_success"]


@pytest.mark.parametrize(
    ("before", "holds"), [(0, []), (1, ["late_success"]), (2, ["late_success"])]
)
def test_an_undo_may_be_given_the_answer_to_an_attempt_that_came_before_the_action(before, holds):
    saga = undoing(undo_answers=False)
    saga.claim(A.undo())
    saga.report(A.undo(), o.Unreached())
    saga.run(A.undo(), *[TIMEOUT] * before)
    saga.report(A, DONE)

    saga.run(A.undo(), DONE)

    assert [kind for kind, _ in saga.holds] == holds


def test_an_undo_that_had_the_result_needs_no_person_for_having_been_retried():
    saga = undoing(DONE)

    saga.run(A.undo(), TIMEOUT, NOTHING)

    assert (saga.status, saga.holds) == ("compensated", [("unconfirmed", A.undo())])


def test_a_person_who_saw_to_an_undo_cannot_have_seen_a_success_that_came_later():
    saga = undoing()
    saga.run(A.undo(), NOTHING)
    saga.run(A.undo(1), GAVE_UP)
    assert saga.holds == [("in_doubt", A.undo(1))]
    saga.resolve(A.undo(1), True)
    assert saga.holds == []

    saga.report(A, DONE)

    assert saga.holds == [("late_success", A.undo(1))]


def test_an_answer_about_an_undo_does_nothing_once_its_action_has_proved_to_stand():
    saga = undoing()
    saga.run(A.undo(), GAVE_UP)
    (before,) = saga.state.holds

    saga.report(A, DONE)

    assert saga.send(t.Resolve(A.undo(), True, hold=before.number)) == []


@pytest.mark.parametrize(
    ("gap", "holds"), [(3599, []), (3600, ["unconfirmed"]), (5000, ["unconfirmed"])]
)
@pytest.mark.parametrize("check", [None, Retry()])
def test_a_gap_in_the_watch_as_long_as_the_key_window_leaves_it_unconfirmed(check, gap, holds):
    saga = undoing(check=check, undo=None if check else EXTERNAL)
    nothing = o.Absent() if check else NOTHING
    for _ in range(4):
        saga.run(saga.jobs[0], nothing)

    saga.sleep(gap)
    saga.run(saga.jobs[0], nothing)

    assert (saga.jobs, [kind for kind, _ in saga.holds]) == ([], holds)


@pytest.mark.parametrize("took_effect", [False, True])
def test_a_participant_that_has_no_record_clears_a_doubt_but_cannot_undo_a_success(took_effect):
    saga = undoing(DONE if took_effect else GAVE_UP, REMOTE, undo=REMOTE)

    saga.send(absent := t.Reply(A.undo(), "absent"))

    assert saga.holds == [("failed", A.undo())] * took_effect
    assert saga.state.record(A.undo()).evidence == ("failed" if took_effect else "nothing")
    assert saga.send(absent) == []


def test_another_participants_barrier_says_nothing_of_the_action():
    saga = undoing(undo=REMOTE)

    saga.send(t.Reply(A.undo(), "absent"))

    assert (saga.state.record(A).in_doubt, saga.holds) == (True, [("failed", A.undo())])


@pytest.mark.parametrize("tries", [0, 1])
def test_a_saga_does_not_start_over_while_a_callback_that_refused_may_bring_a_result(tries):
    saga = Scenario(step("a", policy=EXTERNAL), restarts=5)
    saga.run(A, *[STALE] * tries)
    saga.run(last := Ref("a", generation=tries), o.AwaitCallback(60))

    saga.send(t.Reply(last, "refused", error=STALE.error))

    assert (saga.status, saga.state.generation) == ("compensated", tries)


def test_a_saga_does_not_start_over_while_an_undo_that_was_done_by_hand_may_land():
    saga = Scenario(step("a", undo=EXTERNAL), step("b", "a"), restarts=1)
    saga.run(A, DONE)
    saga.run(B, STALE)
    saga.run(A.undo(), GAVE_UP)

    saga.resolve(A.undo(), True)

    assert (saga.status, saga.state.generation) == ("compensated", 0)


def test_a_success_from_an_earlier_try_is_undone_while_the_saga_goes_on():
    saga = Scenario(step("a", policy=EXTERNAL, undo=LOCAL), restarts=1)
    saga.run(A, STALE)

    saga.report(A, DONE)

    assert saga.jobs == [Ref("a", generation=1), A.undo()]
    assert [saga.state.direction(n) for n in (0, 1)] == ["undoing", "forward"]
    assert past_pivot().state.direction(0) == "committed"


@pytest.mark.parametrize(
    "first",
    [
        step("a", policy=EXTERNAL, undo=LOCAL),
        pivot("a", policy=EXTERNAL),
    ],
)
def test_a_parent_is_not_told_of_a_late_success_that_its_child_deals_with(first):
    child = Scenario(first, start=t.Start("id", Parent("parent", Ref("leg"))))
    child.run(A, REFUSED)

    child.report(A, DONE)

    assert t.ChildSucceededLate not in {type(x.notice) for x in child.all(Notify)}


@pytest.mark.parametrize(("restarts", "told"), [(0, 1), (1, 0)])
def test_a_parent_is_told_once_of_a_late_success_in_its_childs_last_try(restarts, told):
    start = t.Start("id", Parent("parent", Ref("leg")))
    child = Scenario(step("a", policy=EXTERNAL), start=start, restarts=restarts)
    child.run(A, STALE)
    child.send(t.Cancel())

    child.report(A, UNSTORABLE)
    child.report(A, DONE)

    assert sum(isinstance(x.notice, t.ChildSucceededLate) for x in child.all(Notify)) == told


def test_a_late_signals_handler_that_succeeds_after_its_error_needs_no_person():
    saga, late = Scenario(wait("w", late=EXTERNAL)), Ref("w", Op.LATE, 1)
    saga.send(t.Signal("ok", "{}"), t.Signal("ok", "{}"))
    saga.run(late, GAVE_UP)

    saga.report(late, DONE)

    assert (saga.status, saga.holds) == ("completed", [])


def test_a_late_signals_handler_that_succeeds_after_it_was_dismissed_is_shown():
    saga, late = Scenario(wait("w", late=EXTERNAL)), Ref("w", Op.LATE, 1)
    saga.send(t.Signal("ok", "{}"), t.Signal("ok", "{}"))
    saga.run(late, GAVE_UP)
    saga.resolve(late, True)

    saga.report(late, DONE)

    assert saga.holds == [("late_success", late)]


def test_undoing_an_earlier_tries_success_does_not_pass_for_undoing_this_ones():
    saga = Scenario(step("a", policy=EXTERNAL, undo=LOCAL), step("b", "a"), restarts=1)
    saga.run(A, STALE)
    saga.run(again := Ref("a", generation=1), DONE)
    saga.report(A, DONE)
    saga.run(A.undo(), DONE)

    saga.send(t.Cancel())

    assert saga.jobs == [again.undo()]


def test_a_saga_does_not_complete_before_an_earlier_tries_success_is_undone():
    saga = Scenario(step("a", policy=EXTERNAL, undo=LOCAL), restarts=1)
    saga.run(A, STALE)
    saga.report(A, DONE)
    saga.send(t.WaitAtGate(A.undo(), "limit"))

    saga.run(Ref("a", generation=1), DONE)

    assert saga.status == "waiting"


def test_an_action_that_a_person_gave_as_done_is_undone_once():
    saga = Scenario(step("a", policy=EXTERNAL, undo=LOCAL, check=Retry()), step("b", "a"))
    saga.run(A, GAVE_UP)
    saga.run(A.check, GAVE_UP)
    saga.resolve(A, True)
    saga.run(B, REFUSED)

    saga.run(A.undo(), DONE)

    assert (saga.status, saga.jobs) == ("compensated", [])


def test_the_refusal_of_an_undo_outranks_a_person_who_gave_it_as_done():
    saga = undoing(DONE)
    saga.run(A.undo(), GAVE_UP)
    saga.resolve(A.undo(), True)

    saga.send(t.Reply(A.undo(), "refused"))

    assert (saga.status, saga.state.blocker.code) == ("compensation_failed", "late_refusal")


def test_a_later_look_that_reverses_after_a_person_did_is_shown_by_itself():
    saga = undoing()
    saga.run(A.undo(), NOTHING)
    saga.run(A.undo(1), NOTHING)
    saga.run(A.undo(2), GAVE_UP)
    saga.resolve(A.undo(2), True)
    saga.report(A.undo(2), DONE)

    assert saga.holds == [("late_success", A.undo(2))]


def test_an_undo_that_is_already_due_is_not_hurried():
    saga = undoing()
    saga.sleep(1)

    saga.report(A, DONE)

    assert saga.all(e.Hurried) == []


def test_an_action_that_succeeds_on_a_retry_leaves_nothing_in_the_ledger():
    saga = past_pivot()
    saga.run(A, GAVE_UP)
    saga.retry()

    saga.run(A, DONE)

    assert (saga.status, saga.state.ledger) == ("completed", {})


def test_a_check_that_the_actions_result_overtakes_leaves_nothing_in_the_ledger():
    saga = Scenario(pivot("pay", policy=EXTERNAL, check=Retry()))
    saga.run(PAY, GAVE_UP)

    saga.report(PAY, DONE)

    assert (saga.status, saga.state.ledger) == ("completed", {})


def test_an_answer_about_a_refused_undo_does_nothing_once_its_action_has_proved_to_stand():
    saga = undoing()
    saga.run(A.undo(), REFUSED)
    (before,) = saga.state.holds

    saga.report(A, DONE)

    assert saga.holds == [("failed", A.undo())]
    assert saga.send(t.Resolve(A.undo(), True, hold=before.number)) == []


def test_a_person_waits_for_a_second_look_whose_callback_is_due():
    saga = undoing()
    saga.run(A.undo(), NOTHING)
    saga.run(A.undo(1), o.AwaitCallback(60))

    saga.report(A.undo(), DONE)

    assert saga.resolve(A.undo(), True) == []


def test_a_look_that_is_stuck_is_shown_beside_an_earlier_one_that_may_have_acted_late():
    saga = undoing()
    saga.run(A.undo(), NOTHING)
    saga.run(A.undo(1), GAVE_UP)

    saga.report(A.undo(), DONE)

    assert saga.holds == [("late_success", A.undo()), ("in_doubt", A.undo(1))]


@pytest.mark.parametrize(("outcome", "kind"), [(REFUSED, "failed"), (NOTHING, "unconfirmed")])
def test_a_pivots_late_success_shows_as_failed_whatever_became_of_the_undos(outcome, kind):
    saga = Scenario(step("a", policy=EXTERNAL, undo=EXTERNAL), pivot("pay", "a", policy=EXTERNAL))
    saga.run(A, DONE)
    saga.run(PAY, REFUSED)
    saga.run(A.undo(), outcome)

    saga.report(PAY, DONE)

    assert (saga.status, saga.holds) == ("failed", [("late_success", PAY), (kind, A.undo())])


def test_a_person_who_says_that_an_undo_missed_its_action_has_put_nothing_right():
    saga = undoing(undo_answers=False)
    saga.run(A.undo(), DONE)
    saga.report(A, DONE)

    saga.resolve(A.undo(), False)

    assert (saga.jobs, saga.all(e.Acknowledged)) == ([A.undo(1)], [])
