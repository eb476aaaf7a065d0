"""What a parent and a child tell each other."""

import pytest
from msgspec.structs import replace

from orchestrator.core import effects as f
from orchestrator.core import outcomes as o
from orchestrator.core import triggers as t
from orchestrator.core.plan import Policy
from orchestrator.core.retry import Retry
from orchestrator.core.state import HeldSignal, Leftovers, Parent
from orchestrator.core.values import Failure, Op, Ref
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

LEG, A, SAVE = Ref("leg"), Ref("a"), Ref("save")
NO, AGAIN = Failure("no"), Failure("stale", restart=True)
AS_CHILD = t.Start("id", Parent("parent", LEG))
LEFT = Leftovers("old", "leg", signals=(HeldSignal("ok", 3),), below=(Leftovers("below", "x"),))


def leg(name="leg", *after, **options):
    return step(name, *after, policy=Policy(), undo=Policy(), child="leg", **options)


def notices(saga):
    return [(effect.saga, effect.notice) for effect in saga.all(f.Notify)]


def started_over(*steps):
    saga = Scenario(*steps, step("save"), restarts=1)
    saga.run(LEG, o.Spawn("old", "{}"))
    saga.run(SAVE, STALE)
    saga.send(t.ChildEnded(LEG, AGAIN, leftovers=LEFT))
    return saga


def test_a_retry_starts_another_child_under_another_key():
    saga = Scenario(pivot("a"), retriable("leg", "a", policy=Policy(), child="leg"))
    saga.run(A, DONE)
    saga.run(LEG, o.Spawn("first", "{}"))
    saga.send(t.ChildEnded(LEG, NO))
    saga.retry()
    saga.run(LEG, o.Spawn("second", "{}"))

    assert [x.key for x in saga.all(f.StartChild)] == ["id:0:leg:0:do", "id:0:leg:0:do#1"]
    assert [x.parent.fingerprint for x in saga.all(f.StartChild)] == ["", ""]
    assert saga.send(t.ChildEnded(LEG)) == saga.send(t.ChildEnded(LEG, seals=2)) == []


def test_a_running_child_is_recalled_once_and_undone_if_it_completes_all_the_same():
    saga = Scenario(leg())
    saga.run(LEG, o.Spawn("child", "{}"))

    saga.send(t.Cancel(), t.Tick(), t.ChildEnded(LEG), t.ChildEnded(LEG))
    assert [type(x.notice) for x in saga.all(f.NotifyChild)] == [t.Recall, t.Unwind]
    assert saga.status == "compensating"

    saga.send(t.ChildEnded(LEG, NO))
    assert (saga.status, saga.send(t.ChildEnded(LEG, NO))) == ("compensated", [])


def test_a_paused_saga_does_not_unwind_its_child():
    saga = Scenario(leg(), step("a", undo=LOCAL), step("save"))
    saga.run(LEG, o.Spawn("child", "{}"))
    saga.run(A, DONE)
    saga.send(t.ChildEnded(LEG), t.Pause(True), t.Cancel())
    assert saga.jobs == [A.undo()]

    saga.send(t.Pause(False))

    assert len(saga.all(f.NotifyChild)) == 1


@pytest.mark.parametrize(
    ("undo", "outcome", "doubt"),
    [
        (None, GAVE_UP, True),
        (None, o.Unstorable(NO), True),
        (None, REFUSED, False),
        (EXTERNAL, GAVE_UP, False),
    ],
)
def test_a_child_reports_doubt_about_what_no_undo_covers(undo, outcome, doubt):
    child = Scenario(step("a", policy=EXTERNAL, undo=undo), start=AS_CHILD)
    child.run(A, outcome)
    for job in child.jobs:
        child.run(job, o.Done(found=True))

    assert notices(child) == [("parent", t.ChildEnded(LEG, child.state.failure, doubt=doubt))]


def test_a_late_success_that_no_undo_covers_reaches_the_parent():
    child = Scenario(step("a", policy=EXTERNAL), start=AS_CHILD)
    child.run(A, GAVE_UP)
    child.report(A, DONE)
    late = t.ChildSucceededLate(LEG)
    assert notices(child)[1:] == [("parent", late)]

    parent = Scenario(pivot("a"), retriable("leg", "a", policy=Policy(), child="leg"))
    parent.run(A, DONE)
    parent.run(LEG, o.Spawn("id", "{}"))
    assert parent.send(late) == parent.send(t.ChildSucceededLate(Ref("gone"))) == []
    parent.send(notices(child)[0][1], late)
    assert (parent.state.cause.code, parent.holds) == ("late_success", [("late_success", LEG)])


def test_a_halt_goes_up_and_down_and_so_does_its_end():
    saga = Scenario(leg(), start=AS_CHILD)
    saga.run(LEG, o.Spawn("one", "{}"))

    saga.send(t.ChildHalts(LEG, "one", True), t.ChildHalts(LEG, "two", True))
    saga.send(t.ChildHalts(LEG, "one", False))
    assert saga.state.halted
    saga.send(t.ChildHalts(LEG, "one", True), t.ChildHalts(LEG, "two", False))
    assert (saga.status, saga.holds) == ("failed", [("child", LEG)])
    saga.send(t.ChildHalts(LEG, "one", False))

    assert notices(saga) == [("parent", t.ChildHalts(LEG, "id", x)) for x in (True, False)]
    assert saga.all(f.NotifyChildren) == [f.NotifyChildren(t.Halt(x)) for x in (True, False)]


def test_a_halted_saga_starts_no_child_and_ends_no_wait():
    saga = Scenario(leg(), wait("w", timeout=60))
    saga.claim(LEG)
    saga.send(t.Halt(True))

    saga.report(LEG, o.Spawn("child", "{}"))
    saga.sleep(100)

    assert (saga.all(f.StartChild), saga.state.wake_at, saga.state.failure) == ([], None, None)


def test_a_child_past_its_pivot_is_not_unwound():
    child = Scenario(pivot("a"), start=AS_CHILD)
    child.run(A, DONE)

    assert child.send(t.Unwind(NO)) == []


def test_a_child_that_is_recalled_for_a_restart_leaves_its_signals_to_its_successor():
    child = Scenario(wait("w"), wait("x", "w", signal="x"), start=AS_CHILD)
    child.send(t.Signal("ok", "{}", id="1"), t.Recall(AGAIN))
    left = notices(child)[0][1].leftovers
    assert (left.signals, child.holds) == ((HeldSignal("ok", 0),), [])

    successor = Scenario(*child.plan.steps, start=AS_CHILD)
    successor.send(t.Inherit(left), t.Signal("ok", "{}", id="1"))
    assert (successor.jobs, successor.holds) == ([Ref("x")], [])

    child.send(t.Replace((0,)), t.Signal("ok", "{}"))
    assert child.holds == [("late_signal", Ref("w", Op.LATE, 1))]


def test_a_child_with_nothing_to_pass_on_leaves_nothing():
    child = Scenario(step("a"), start=AS_CHILD)

    child.send(t.Recall(AGAIN))

    assert (child.status, notices(child)[0][1].leftovers) == ("compensated", None)


def test_leftovers_go_to_the_next_child_of_the_same_step():
    saga = started_over(leg("bus"), leg(), leg("train"))
    for name in ("bus", "train", "leg"):
        saga.run(Ref(name, generation=1), o.Spawn(name, "{}"))

    assert notices(saga) == [("leg", t.Inherit(LEFT)), ("old", t.Replace((3,)))]
    assert saga.all(f.CopyPayloads) == [f.CopyPayloads("old", "leg", ("signal:3",))]
    assert saga.state.leftovers == ()


def test_an_items_leftovers_follow_its_input_and_not_its_place():
    saga = Scenario(leg(fans_out=True, concurrency=3), step("save"), restarts=1)
    saga.run(Ref("leg", Op.PREPARE), o.Planned(items=tuple("xyz")))
    for item, name in enumerate("xyz"):
        saga.run(Ref("leg", item=item), o.Spawn(name, name))
    saga.run(SAVE, STALE)
    for start in saga.all(f.StartChild):
        left = replace(LEFT, child=start.child, fingerprint=start.parent.fingerprint)
        saga.send(t.ChildEnded(start.parent.job, AGAIN, leftovers=left))

    saga.run(Ref("leg", Op.PREPARE, generation=1), o.Planned(items=("y",)))
    saga.run(Ref("leg", generation=1), o.Spawn("new", "y"))

    assert [left.child for left in saga.state.leftovers] == ["x", "z"]


def test_leftovers_that_nobody_takes_are_closed_when_the_saga_ends():
    cancelled = started_over(leg())
    cancelled.send(t.Cancel())
    assert notices(cancelled) == [("old", t.Unwind(Failure("cancelled")))]

    saga = Scenario(leg(conditional=True), step("save"), restarts=1)
    saga.run(Ref("leg", Op.PREPARE), o.Planned())
    saga.run(LEG, o.Spawn("old", "{}"))
    saga.run(SAVE, STALE)
    saga.send(t.ChildEnded(LEG, AGAIN, leftovers=LEFT))
    saga.run(Ref("leg", Op.PREPARE, generation=1), o.Planned(skip=True))
    assert notices(saga) == []
    saga.run(Ref("save", generation=1), DONE)
    assert notices(saga) == [("old", t.Replace()), ("below", t.Replace())]


@pytest.mark.parametrize(
    ("start", "events", "last", "published"),
    [(None, 1, DONE, 1), (None, 0, DONE, 0), (None, 1, REFUSED, 0), (AS_CHILD, 1, DONE, 0)],
)
def test_held_events_are_published_when_the_root_completes(start, events, last, published):
    saga = Scenario(step("a"), step("save", "a"), start=start)
    saga.run(A, o.Done(events=(o.Outgoing("placed", "key", "id", "{}"),) * events))

    saga.run(SAVE, last)

    assert (len(saga.all(f.Keep)), len(saga.all(f.PublishHeld))) == (events, published)


def test_a_parent_publishes_and_frees_whatever_its_child_may_have_left_it():
    saga = Scenario(leg())
    saga.run(LEG, o.Spawn("child", "{}"))

    saga.send(t.ChildEnded(LEG))

    assert saga.effects[-2:] == [f.FreeLocks(), f.PublishHeld()]


def test_a_childs_late_success_is_shown_only_if_the_child_is_not_being_undone_anyway():
    for ending, late in [(None, False), (NO, True)]:
        saga = Scenario(leg())
        saga.run(LEG, o.Spawn("child", "{}"))
        saga.send(t.Cancel(), t.ChildEnded(LEG, ending))

        assert bool(saga.send(t.ChildSucceededLate(LEG))) is late


def test_a_child_that_is_a_pivot_has_settled_its_own_doubt():
    for make, doubt in [(pivot, False), (step, True)]:
        saga = Scenario(make("leg", policy=Policy(), child="leg"))
        saga.run(LEG, o.Spawn("child", "{}"))

        saga.send(t.ChildEnded(LEG, NO, doubt=True))

        assert (saga.status, saga.state.record(LEG).in_doubt) == ("compensated", doubt)


def test_a_recalled_child_passes_on_only_the_undo_only_steps_that_it_came_to():
    steps = step("a", undo=LOCAL), step("note", "a", acts=False, undo=LOCAL), step("save", "note")
    child = Scenario(*steps, start=AS_CHILD)
    child.run(A, DONE)

    child.send(t.Recall(AGAIN))
    child.run(A.undo(), DONE)

    assert notices(child)[0][1].leftovers.passed == ("note",)


def test_a_halt_lets_a_running_attempt_end_and_lets_settling_go_on():
    saga = Scenario(step("a"), step("save"), leg())
    saga.run(LEG, o.Spawn("child", "{}"))
    saga.run(SAVE, GAVE_UP)
    saga.claim(A)

    saga.send(t.Halt(True))

    assert [job.held for job in saga.state.jobs.values()] == [None, None, None]
    assert saga.send(t.Claim(LEG, "worker")) == []


def test_a_halted_saga_is_not_complete_while_it_has_steps_to_begin():
    saga = Scenario(step("a"), step("save", "a"))
    saga.claim(A)
    saga.send(t.Halt(True))

    saga.report(A, DONE)

    assert (saga.status, saga.jobs) == ("waiting", [])


def test_an_ending_counts_only_for_a_child_that_has_been_started():
    saga = Scenario(leg())

    assert saga.send(t.ChildEnded(LEG)) == saga.send(t.ChildEnded(LEG, NO)) == []


def test_a_child_reports_no_doubt_that_a_person_has_cleared():
    child = Scenario(step("a", policy=EXTERNAL, check=Retry()), start=AS_CHILD)
    child.run(A, GAVE_UP)
    child.run(A.check, GAVE_UP)

    child.resolve(A, False)

    ((_, ended),) = notices(child)
    assert (ended.failure.code, ended.doubt) == ("gave_up", False)


def test_a_late_signals_handler_is_no_action_whose_doubt_or_success_a_parent_hears_of():
    child = Scenario(wait("w", late=EXTERNAL), step("a", "w"), start=AS_CHILD)
    child.send(t.Signal("ok", "{}"), t.Signal("ok", "{}"))
    child.run(late := Ref("w", Op.LATE, 1), GAVE_UP)
    child.run(A, REFUSED)
    ((_, ended),) = notices(child)
    assert not ended.doubt

    child.resolve(late, True)
    child.report(late, DONE)

    assert notices(child)[1:] == [("parent", t.ChildHalts(LEG, "id", True))]


def test_a_failure_cannot_be_answered_while_the_parent_halts_the_family():
    child = Scenario(pivot("save"), retriable("a", "save"), start=AS_CHILD)
    child.run(SAVE, DONE)
    child.run(A, REFUSED)

    child.send(t.Halt(True))
    assert child.retry() == child.resolve(A, True) == []

    child.send(t.Halt(False))
    child.retry()
    assert child.jobs == [A]
