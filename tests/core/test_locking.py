"""How a saga asks for locks, and takes the answers."""

import pytest

from orchestrator.core import outcomes as o
from orchestrator.core import triggers as t
from orchestrator.core.effects import AskForLocks, FreeLocks, StopWaitingForLocks
from orchestrator.core.values import Failure, Op, Ref
from tests.core.scenario import DONE, STALE, Scenario, pivot, retriable, step

A = Ref("a")


def asking(*others, **options):
    saga = Scenario(step("a", takes_locks=True), *others, **options)
    saga.run(Ref("a", Op.PREPARE), o.Planned(locks=("x",)))
    return saga


def test_a_step_waits_for_its_locks_and_the_saga_keeps_them_to_its_end():
    saga = asking(start=t.Start("id", locks={"parents": 1}))
    assert (saga.status, saga.effects) == ("waiting", [AskForLocks("a", ("x",), True)])

    saga.send(grant := t.GrantLocks("a", {"x": 5}))
    assert (saga.state.locks, saga.send(grant)) == ({"parents": 1, "x": 5}, [])
    saga.run(A, DONE)

    assert (saga.all(FreeLocks), saga.state.locks) == ([FreeLocks()], {})
    assert saga.send(t.LoseLocks(("x",))) == []


def test_locks_are_freed_whichever_step_asked_for_them():
    saga = asking(step("b", "a", takes_locks=True), step("c", "b", conditional=True))
    saga.send(t.GrantLocks("a", {"x": 1}))
    saga.run(A, DONE)
    saga.run(Ref("b", Op.PREPARE), o.Planned(locks=("y",)))
    saga.send(t.GrantLocks("b", {"y": 2}))
    assert saga.state.asked_for_locks
    saga.run(Ref("b"), DONE)
    saga.run(Ref("c", Op.PREPARE), o.Planned())

    saga.send(t.Cancel())

    assert (len(saga.all(FreeLocks)), saga.all(StopWaitingForLocks)) == (1, [])


def test_a_saga_that_turns_round_leaves_the_queue_and_ignores_a_grant():
    saga = asking()

    saga.send(t.Cancel())

    assert saga.all(StopWaitingForLocks)
    assert saga.send(t.GrantLocks("a", {"x": 1})) == []


@pytest.mark.parametrize("answer", [t.GrantLocks("a", {"x": 1}), t.DenyLocks("a", Failure("no"))])
def test_an_answer_to_an_earlier_try_is_ignored(answer):
    saga = asking(step("b"), restarts=1)
    saga.run(Ref("b"), STALE)
    assert saga.send(answer) == []

    saga.run(Ref("a", Op.PREPARE, generation=1), o.Planned(locks=("x",)))

    assert saga.send(answer) == []


def test_a_denial_fails_the_step():
    saga = asking()

    saga.send(t.DenyLocks("a", Failure("locked")))

    assert (saga.status, saga.state.failure) == ("compensated", Failure("locked", step="a"))


def test_a_lost_lock_turns_the_saga_round_and_is_noted_once():
    saga = asking()
    saga.send(t.GrantLocks("a", {"x": 1}))
    saga.claim(A)

    saga.send(lost := t.LoseLocks(("x",)))

    assert (saga.state.failure.code, saga.state.lost_locks) == ("lock_lost", ("x",))
    assert saga.send(lost) == []


def test_past_the_pivot_a_retry_after_a_denial_asks_again():
    saga = Scenario(pivot("first"), retriable("a", "first", takes_locks=True))
    saga.run(Ref("first"), DONE)
    saga.run(prepare := Ref("a", Op.PREPARE), o.Planned(locks=("x",)))
    saga.send(t.DenyLocks("a", Failure("locked")))

    saga.retry()

    assert saga.jobs == [prepare]


def test_a_saga_that_never_asked_for_a_lock_frees_none():
    saga = Scenario(step("a"))
    saga.run(A, DONE)

    assert saga.effects == []


def test_a_saga_that_waits_for_no_lock_has_no_queue_to_leave():
    saga = Scenario(step("a", conditional=True, takes_locks=True), step("b", "a"))
    saga.run(Ref("a", Op.PREPARE), o.Planned(skip=True))

    saga.send(t.Cancel())

    assert (saga.status, saga.all(StopWaitingForLocks)) == ("compensated", [])


def test_a_request_that_has_been_denied_takes_no_second_answer():
    saga = Scenario(pivot("pay"), retriable("a", "pay", takes_locks=True))
    saga.run(Ref("pay"), DONE)
    saga.run(Ref("a", Op.PREPARE), o.Planned(locks=("x",)))
    saga.send(denial := t.DenyLocks("a", Failure("locked")))

    assert saga.send(denial) == saga.send(t.GrantLocks("a", {"x": 1})) == []
