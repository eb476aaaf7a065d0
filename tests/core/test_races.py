"""Orders of events that once went wrong, or nearly could."""

from dataclasses import replace

import pytest

from orchestrator.core import outcomes as o
from orchestrator.core import triggers as t
from orchestrator.core.plan import Policy
from orchestrator.core.retry import Retry
from orchestrator.core.values import Failure, Op, Ref
from tests.core.scenario import (
    DONE,
    EXTERNAL,
    LOCAL,
    STALE,
    TIMEOUT,
    Scenario,
    pivot,
    retriable,
    step,
    wait,
)

PAY, SAVE = pivot("pay", policy=EXTERNAL, check=Retry()), step("save")
ALLOW = t.Signal("ok", "{}", choice="allow", answers=Ref("review"))


@pytest.mark.parametrize(
    ("found", "generation", "status"), [(True, 1, "running"), (None, 0, "compensated")]
)
def test_a_saga_starts_over_only_if_no_action_in_doubt_can_still_land(found, generation, status):
    saga = Scenario(step("hold", policy=EXTERNAL, undo=EXTERNAL), SAVE, restarts=1)

    saga.run(Ref("hold"), TIMEOUT)
    saga.run(Ref("save"), STALE)
    saga.run(Ref("hold", Op.UNDO), o.Done(found=found))

    assert (saga.state.generation, saga.status) == (generation, status)


def test_a_pivot_that_was_in_doubt_never_runs_under_a_second_key():
    saga = Scenario(PAY, restarts=1)

    saga.run(Ref("pay"), TIMEOUT, STALE)
    saga.run(Ref("pay").check, o.Absent(), o.Absent())
    assert (saga.state.generation, saga.status) == (0, "compensated")

    saga.send(t.Report(Ref("pay"), "zombie", DONE))
    assert (saga.status, saga.state.blocker.code) == ("failed", "late_success")


def test_a_late_success_does_not_open_a_completed_saga_to_a_cancel():
    pay = Ref("pay")
    saga = Scenario(step("pay", policy=EXTERNAL, undo=EXTERNAL, fans_out=True, partial=True))
    saga.run(Ref("pay", Op.PREPARE), o.Planned(items=("1",)))
    saga.run(pay, o.AwaitCallback(1000))
    saga.send(t.Reply(pay, "refused", error=Failure("declined")), t.Reply(pay, "done"))
    assert saga.status == "failed"

    saga.send(t.Cancel())
    saga.resolve(pay, True)

    assert saga.status == "completed"


def test_an_undo_only_step_of_an_earlier_try_runs_though_its_condition_was_cut_short():
    note = step("note", acts=False, conditional=True, undo=LOCAL)
    saga = Scenario(note, step("save", "note"), restarts=1)
    saga.run(Ref("note", Op.PREPARE), o.Planned())
    saga.run(Ref("save"), STALE)

    saga.send(t.Cancel())

    assert saga.jobs == [Ref("note", Op.UNDO, generation=1)]


def test_a_replaced_childs_ending_is_not_taken_for_its_successors():
    leg = Ref("leg")
    saga = Scenario(PAY, retriable("leg", "pay", policy=Policy(), child="leg"))
    saga.run(Ref("pay"), DONE)
    saga.run(leg, o.Spawn("first", "{}"))
    saga.send(first_ended := t.ChildEnded(leg, Failure("no")))
    saga.retry()
    saga.run(leg, o.Spawn("second", "{}"))

    saga.send(first_ended, t.ChildEnded(leg, seals=1))

    assert saga.status == "completed"


def test_a_decision_does_not_answer_the_next_generations_question():
    saga = Scenario(wait("review", personal=True), SAVE, restarts=1)
    saga.run(Ref("save"), STALE)

    saga.send(ALLOW)

    assert not saga.state.steps["review"].over
    assert [kind for kind, _ in saga.holds] == ["late_signal"]


def two_questions(**options):
    return Scenario(
        wait("review", personal=True, timeout=50, falls_back=True, **options),
        wait("countersign", "review", personal=True, **options),
    )


def test_a_decision_whose_step_has_timed_out_does_not_answer_the_next_step():
    saga = two_questions()
    saga.sleep(50)

    saga.send(ALLOW)

    assert not saga.state.steps["countersign"].over
    assert saga.holds == [("late_signal", Ref("review", Op.LATE))]


def test_a_late_decision_goes_to_its_own_steps_handler():
    saga = two_questions(late=LOCAL)
    saga.sleep(50)

    saga.send(ALLOW)

    assert saga.jobs == [Ref("countersign"), Ref("review", Op.LATE)]


def test_a_decision_follows_its_step_through_an_upgrade():
    saga = Scenario(wait("review", personal=True))
    old, saga.plan = saga.plan, replace(saga.plan, version=2, steps=(wait("check", personal=True),))

    saga.send(t.Upgrade(old, {"review": "check"}), ALLOW)

    assert (saga.status, saga.jobs) == ("completed", [])


@pytest.mark.parametrize(("trigger", "code"), [(t.Cancel(), "cancelled"), (t.Tick(), "deadline")])
def test_an_extension_does_not_erase_what_waits_for_the_pivot(trigger, code):
    saga = Scenario(PAY, deadline=150)
    saga.claim(Ref("pay"))
    saga.now = 200

    saga.send(trigger, t.Extend(by=1000))
    saga.report(Ref("pay"), o.NotYet(Failure("busy")))

    assert (saga.status, saga.state.failure.code) == ("compensated", code)
