"""Moving a waiting saga to a newer version."""

from dataclasses import replace

import pytest

from orchestrator.core import events as e
from orchestrator.core import outcomes as o
from orchestrator.core import triggers as t
from orchestrator.core.plan import Kind, Policy
from orchestrator.core.retry import Retry
from orchestrator.core.state import Parent
from orchestrator.core.upgrades import obstacles
from orchestrator.core.values import Op, Ref
from tests.core.scenario import (
    DONE,
    EXTERNAL,
    GAVE_UP,
    LOCAL,
    REFUSED,
    REMOTE,
    STALE,
    Scenario,
    pivot,
    plan_of,
    retriable,
    step,
    wait,
)

HOLD, PAID = step("hold", undo=LOCAL), wait("paid", "hold", timeout=100)
ALONE = wait("paid")
BUSY = "only a saga that waits for nothing but signals and timers can be moved"


def waiting(first=HOLD, **options):
    saga = Scenario(first, PAID, **options)
    saga.run(Ref("hold"), DONE)
    return saga


def reasons(saga, *steps, **options):
    return list(obstacles(plan_of(*steps, version=2), saga.state, t.Upgrade(saga.plan, **options)))


def upgrade(saga, *steps, **options):
    old, saga.plan = saga.plan, replace(saga.plan, version=saga.plan.version + 1, steps=steps)
    saga.send(t.Upgrade(old, **options))


def test_a_renamed_step_keeps_its_keys_through_any_number_of_upgrades():
    saga = waiting()
    key = saga.state.key(Ref("hold").undo())

    for old, new in [("hold", "block"), ("block", "reserve")]:
        upgrade(saga, replace(HOLD, name=new), wait("paid", new), renamed={old: new})
        assert saga.state.key(Ref(new).undo()) == key
        assert saga.state.current(Ref("hold")) == Ref(new)
        assert [saga.state.current(Ref(x)).step for x in ("gone", "paid")] == ["gone", "paid"]
    saga.sleep(100)

    assert saga.jobs == [Ref("reserve").undo()]


def test_a_wait_that_the_new_version_lacks_is_dropped_and_a_new_step_can_be_skipped():
    saga = Scenario(wait("rest", signal=None, timeout=100), ALONE)

    upgrade(saga, step("new"), wait("paid", "new"), skipped=("new",))

    assert saga.jobs == [Ref("paid")]
    assert saga.report(Ref("rest"), DONE) == saga.send(t.Reply(Ref("rest"), "refused")) == []
    saga.send(t.Signal("ok", "{}"))
    assert saga.status == "completed"


def test_the_steps_of_earlier_tries_are_renamed_too():
    saga = Scenario(
        wait("paid"), step("save", "paid"), wait("sent", "save", signal="b"), restarts=1
    )
    saga.send(t.Signal("ok", "{}"))
    saga.run(Ref("save"), STALE)
    saga.run(Ref("save", generation=1), DONE)

    steps = wait("paid"), step("keep", "paid"), wait("sent", "keep", signal="b")
    upgrade(saga, *steps, renamed={"save": "keep"})

    assert saga.all(e.Withdrawn) == []
    assert [list(saga.state.steps_of(n)) for n in (0, 1)] == [
        ["paid", "keep"],
        ["paid", "keep", "sent"],
    ]


@pytest.mark.parametrize(
    ("steps", "options", "words"),
    [
        ([HOLD, wait("paid", signal=None)], {}, "the signal 'ok' may still come"),
        ([HOLD, PAID], {"renamed": {"typo": "hold"}}, "'typo', which is no step of v1"),
        ([ALONE], {"renamed": {"hold": "paid"}}, "two of its steps would get the same name"),
        ([step("hold"), PAID], {}, "'hold' is another kind of step"),
        ([step("hold", undo=EXTERNAL), PAID], {}, "'hold' is another kind of step"),
        ([HOLD, wait("paid", collects=True)], {}, "'paid' is another kind of step"),
        ([ALONE], {}, "'hold' has run and is missing in v2"),
        ([HOLD, step("new"), wait("paid", "new")], {}, "before its dependency 'new'"),
        ([HOLD, PAID, step("new", "paid")], {"skipped": ("new",)}, "before its dependency 'paid'"),
        ([HOLD, PAID, pivot("pay")], {"skipped": ("pay",)}, "past the pivot 'pay' without"),
    ],
)
def test_a_move_that_would_break_a_guarantee_is_refused(steps, options, words):
    with pytest.raises(ValueError, match=words):
        upgrade(waiting(), *steps, **options)


def test_new_steps_signals_and_a_pivot_may_lie_ahead():
    ahead = wait("signed", "paid", signal="signed"), pivot("pay", "signed")

    assert reasons(waiting(), HOLD, PAID, *ahead) == []


def test_a_child_cannot_gain_a_pivot():
    child = waiting(start=t.Start("id", Parent("parent", Ref("leg"))))

    assert reasons(child, HOLD, PAID) == []
    assert "its parent relies" in reasons(child, HOLD, PAID, pivot("pay", "paid"))[0]


def test_a_child_cannot_lose_its_pivot():
    child = Scenario(ALONE, pivot("pay", "paid"), start=t.Start("id", Parent("parent", Ref("leg"))))

    assert "its parent relies" in reasons(child, ALONE)[0]


@pytest.mark.parametrize(
    ("other", "job", "outcome"),
    [
        (step("a"), Ref("a"), o.Unreached()),
        (step("a", policy=EXTERNAL), Ref("a"), o.AwaitCallback(60)),
        (step("a", takes_locks=True), Ref("a", Op.PREPARE), o.Planned(locks=("x",))),
        (step("a", policy=Policy(), child="leg"), Ref("a"), o.Spawn("child", "{}")),
        (step("a"), Ref("a"), REFUSED),
    ],
)
def test_a_saga_that_does_more_than_wait_stays_where_it_is(other, job, outcome):
    saga = Scenario(ALONE, other)
    saga.run(job, outcome)

    assert reasons(saga, ALONE, other) == [BUSY]


@pytest.mark.parametrize(
    "trigger", [t.Halt(True), t.Signal("ok", "{}", answers=Ref("paid", generation=1))]
)
def test_a_saga_that_is_halted_or_has_a_late_signal_stays_where_it_is(trigger):
    saga = Scenario(ALONE)
    saga.send(trigger)

    assert reasons(saga, ALONE) == [BUSY]


def test_a_step_that_left_nothing_to_undo_may_go():
    assert reasons(waiting(step("hold")), ALONE) == []


def test_a_skipped_step_may_change_or_go_unless_it_is_the_pivot():
    saga = Scenario(replace(HOLD, conditional=True), PAID)
    saga.run(Ref("hold", Op.PREPARE), o.Planned(skip=True))
    assert reasons(saga, ALONE) == reasons(saga, step("hold", policy=EXTERNAL), PAID) == []

    saga = Scenario(pivot("hold", conditional=True), replace(PAID, kind=Kind.RETRIABLE))
    saga.run(Ref("hold", Op.PREPARE), o.Planned(skip=True))
    assert "another kind of step" in reasons(saga, step("hold"), saga.plan.steps[1])[0]


@pytest.mark.parametrize(("outcome", "may_go"), [(DONE, True), (REFUSED, False), (GAVE_UP, False)])
def test_past_the_pivot_only_the_pivot_and_what_may_still_succeed_must_stay(outcome, may_go):
    pay, ship = pivot("pay", "hold"), retriable("ship", "pay", policy=EXTERNAL)
    mend = wait("mend", "ship", kind=Kind.RETRIABLE)
    saga = Scenario(HOLD, pay, ship, replace(mend, remedies=None if may_go else "ship"))
    saga.run(Ref("hold"), DONE)
    saga.run(Ref("pay"), DONE)
    saga.run(Ref("ship"), outcome)
    mend = replace(mend, after=())

    assert (reasons(saga, pivot("pay"), mend) == []) is may_go
    assert "'pay' has run and is missing" in reasons(saga, replace(ship, after=()), mend)[0]
    upgrade(saga, *saga.plan.steps)
    assert saga.holds == [("unconfirmed", Ref("ship"))] * (outcome is GAVE_UP)


def test_a_step_that_may_yet_succeed_cannot_leave_its_name_to_another():
    pay, ship = pivot("pay"), retriable("ship", "pay", policy=EXTERNAL)
    mend = replace(wait("mend", "ship", kind=Kind.RETRIABLE), remedies="ship")
    saga = Scenario(pay, ship, mend)
    saga.run(Ref("pay"), DONE)
    saga.run(Ref("ship"), GAVE_UP)

    for name in ("post", "transport"):
        steps = pay, replace(ship, name=name), replace(mend, after=(name,), remedies=name)
        assert "may yet report" in reasons(saga, *steps, ship, renamed={"ship": name})[-1]

    upgrade(saga, *steps, renamed={"ship": name})
    assert saga.holds == [("unconfirmed", Ref(name))]
    saga.report(Ref("ship"), DONE)
    assert ("late_success", Ref(name)) in saga.holds


def test_a_wait_that_has_collected_signals_must_stay_until_it_is_over():
    votes, other = wait("votes", collects=True), wait("other", signal="other")
    for outcome, may_go in [(o.Unmet(), False), (DONE, True)]:
        saga = Scenario(votes, other)
        saga.send(t.Signal("ok", "{}"))
        saga.run(Ref("votes"), outcome)

        assert (reasons(saga, wait("later", "other"), other) == []) is may_go


def test_a_saga_that_has_ended_or_is_judging_signals_stays_where_it_is():
    for collects in (False, True):
        saga = Scenario(wait("paid", collects=collects))
        saga.send(t.Signal("ok", "{}"))

        assert reasons(saga, *saga.plan.steps) == [BUSY]


def test_the_history_says_what_a_saga_waits_for_under_its_new_names():
    saga = Scenario(wait("rest", signal=None), wait("paid", timeout=100))

    upgrade(saga, wait("settled"), renamed={"paid": "settled"})

    assert [event.job for event in saga.all(e.Withdrawn)] == [Ref("rest")]
    assert saga.all(e.Waiting)[-1] == e.Waiting(Ref("settled"), 100)


@pytest.mark.parametrize(
    ("remedies", "partial", "refused"),
    [(None, False, True), (None, True, False), ("ship", False, False)],
)
def test_a_step_that_has_failed_must_still_be_made_up_for(remedies, partial, refused):
    pay, ship = pivot("pay"), retriable("ship", "pay")
    mend = wait("mend", "ship", kind=Kind.RETRIABLE)
    saga = Scenario(pay, ship, replace(mend, remedies="ship"))
    saga.run(Ref("pay"), DONE)
    saga.run(Ref("ship"), REFUSED)

    found = reasons(saga, pay, replace(ship, partial=partial), replace(mend, remedies=remedies))

    assert found == ["'ship' has failed, and v2 does not make up for that"] * refused


def test_a_saga_whose_late_signals_handler_awaits_a_callback_stays_where_it_is():
    saga = Scenario(wait("paid", late=EXTERNAL), wait("sent", "paid", signal="sent"))
    saga.send(t.Signal("ok", "{}"), t.Signal("ok", "{}"))

    saga.run(Ref("paid", Op.LATE, 1), o.AwaitCallback(60))

    assert reasons(saga, *saga.plan.steps) == [BUSY]


def test_a_saga_with_hundreds_of_steps_can_be_moved():
    steps = *(step(f"s{n}", acts=False, undo=LOCAL) for n in range(300)), ALONE

    assert reasons(Scenario(*steps), *steps) == []


def test_a_step_that_succeeded_while_it_was_being_checked_may_go():
    saga = Scenario(step("hold", policy=EXTERNAL, check=Retry()), PAID)
    saga.run(Ref("hold"), GAVE_UP)
    saga.run(Ref("hold").check, o.Absent())

    saga.report(Ref("hold"), DONE)

    assert reasons(saga, ALONE) == []


PAY, MEND = pivot("pay"), wait("mend", kind=Kind.RETRIABLE)


def mending(policy, *outcomes):
    """It waits in the remedy for "ship", whose first attempt has had these outcomes."""
    ship = retriable("ship", "pay", policy=policy)
    saga = Scenario(PAY, ship, replace(MEND, after=("ship",), remedies="ship"))
    saga.run(Ref("pay"), DONE)
    saga.claim(Ref("ship"))
    for outcome in outcomes:
        saga.report(Ref("ship"), outcome)
    return saga


@pytest.mark.parametrize(
    ("policy", "outcomes", "may_go"),
    [
        (LOCAL, [REFUSED], True),
        (REMOTE, [o.Send("ship", "{}"), GAVE_UP], False),
        (REMOTE, [GAVE_UP], True),
    ],
)
def test_a_failed_step_with_an_idempotency_record_must_stay_only_while_it_is_in_doubt(
    policy, outcomes, may_go
):
    assert (reasons(mending(policy, *outcomes), PAY, MEND) == []) is may_go


def test_a_step_in_doubt_does_not_keep_other_steps_from_going():
    bill, ship = (
        retriable("bill", "pay", policy=EXTERNAL),
        retriable("ship", "pay", policy=EXTERNAL),
    )
    text, mend = replace(bill, name="text"), replace(MEND, after=("ship",), remedies="ship")
    saga = Scenario(PAY, bill, text, ship, mend)
    for name in ("pay", "bill", "text"):
        saga.run(Ref(name), DONE)

    saga.run(Ref("ship"), GAVE_UP)

    assert reasons(saga, PAY, ship, mend) == []


def test_a_step_in_doubt_may_be_mapped_to_its_own_name():
    saga = mending(EXTERNAL, GAVE_UP)

    assert reasons(saga, *saga.plan.steps, renamed={"ship": "ship"}) == []


def test_a_refusal_reaches_a_step_under_its_new_name():
    saga = mending(EXTERNAL, GAVE_UP)
    post = retriable("post", "pay", policy=EXTERNAL)
    mend = replace(MEND, after=("post",), remedies="post")
    upgrade(saga, PAY, post, mend, renamed={"ship": "post"})
    assert saga.holds == [("unconfirmed", Ref("post"))]

    saga.send(t.Reply(Ref("ship"), "refused"))

    assert saga.holds == []


def test_a_step_that_was_done_by_hand_must_stay_since_its_call_may_yet_succeed():
    ship, signed = retriable("ship", "pay", policy=EXTERNAL), wait("signed", kind=Kind.RETRIABLE)
    saga = Scenario(PAY, ship, replace(signed, after=("ship",)))
    saga.run(Ref("pay"), DONE)
    saga.run(Ref("ship"), GAVE_UP)

    saga.resolve(Ref("ship"), True)

    assert "'ship' has run and is missing" in reasons(saga, PAY, signed)[0]
