"""What a plan works out from its steps."""

from dataclasses import replace

import pytest

from orchestrator.core.gates import Rule
from orchestrator.core.plan import Guard, Policy, Tracking
from orchestrator.core.retry import Retry
from orchestrator.core.values import Op, Ref
from tests.core.scenario import EXTERNAL, LOCAL, REMOTE, pivot, plan_of, retriable, step, wait

BREAKER, LIMIT = Guard(name="psp", rule=Rule(failures=3)), Guard(name="few", rule=Rule(at_once=2))


def test_the_defaults_are_those_of_the_manual():
    plain = step("a", policy=Policy())

    assert (plain.policy.timeout, plain.policy.key_window) == (30, 24 * 3600)
    assert (plain.policy.retry.attempts, plain.settle, plain.concurrency) == (5, 15, 1)
    assert not any((plain.policy.medium, plain.policy.batch, plain.prepares))
    assert not any((plain.undo_refused, plain.undo_answers))
    assert (plan_of(plain).restarts, Tracking().quiet_after) == (0, 300)


@pytest.mark.parametrize(("now", "outlived"), [(50, False), (100, False), (101, True)])
def test_a_key_is_too_old_once_an_attempt_could_end_after_its_window(now, outlived):
    call = Policy(external=True, timeout=7, key_window=100)

    assert call.outlived(7, now) is outlived
    assert not replace(call, remote="far").outlived(7, now)


def test_preparing_has_no_effect_and_passes_no_gate():
    policy = replace(REMOTE, guards=(BREAKER,), batch=True, queue="slow")
    plan = plan_of(step("a", policy=policy, check=Retry(attempts=9)))

    assert plan.policy(Ref("a", Op.PREPARE)) == Policy(queue="slow")
    assert plan.policy(Ref("a").check) == replace(policy, retry=Retry(attempts=9))


def test_a_step_prepares_for_a_keyed_limit_but_not_for_a_plain_one():
    limits = (LIMIT, replace(LIMIT, keyed=True))

    assert [step("a", undo=Policy(guards=(x,))).prepares for x in limits] == [False, True]


@pytest.mark.parametrize(
    ("undo", "checked"),
    [
        (None, False),
        (REMOTE, False),
        (replace(REMOTE, remote="elsewhere"), True),
        (replace(REMOTE, remote="other"), True),
        (LOCAL, True),
    ],
)
def test_a_participant_is_asked_only_before_an_undo_that_its_barrier_cannot_stop(undo, checked):
    assert step("a", policy=REMOTE, undo=undo, check=Retry()).is_checked is checked
    assert pivot("a", policy=REMOTE, check=Retry()).is_checked


@pytest.mark.parametrize(
    ("guards", "breakers", "limited"),
    [((), {}, False), ((BREAKER,), {"psp": BREAKER.rule}, False), ((LIMIT,), {}, True)],
)
def test_a_plan_knows_its_breakers_and_limits(guards, breakers, limited):
    plan = plan_of(step("a", undo=Policy(guards=guards)))

    assert (plan.guarded, plan.breakers, plan.limited) == (bool(guards), breakers, limited)


def test_a_plan_knows_whether_it_has_participants_or_children():
    plans = plan_of(step("a", policy=REMOTE)), plan_of(step("a", child="leg"))

    assert [(x.sends_commands, x.has_children) for x in plans] == [(True, False), (False, True)]


def test_a_step_that_must_prepare_is_nobodys_successor():
    plan = plan_of(step("a"), step("b", policy=EXTERNAL), step("c", conditional=True))

    assert plan.successors == {"a": EXTERNAL}


@pytest.mark.parametrize(
    ("first", "follows"),
    [
        (step("a"), True),
        (step("a", policy=Policy(queue="other")), False),
        (step("a", acts=False), False),
        (step("a", acts=False, conditional=True), True),
        (wait("a"), False),
        (wait("a", collects=True), True),
        (wait("a", computed=True), True),
    ],
)
def test_a_follow_up_comes_after_a_turn_on_the_same_queue(first, follows):
    plan = plan_of(first, step("b", "a"), step("beside"))

    assert {op for name, op in plan.follow_ups if name == "b"} == (
        {Op.PREPARE, Op.DO} if follows else set()
    )
    assert (("a", Op.DO) in plan.follow_ups) is first.prepares
    assert ("beside", Op.DO) not in plan.follow_ups


@pytest.mark.parametrize(("queue", "follows"), [("fast", False), ("mid", True), ("slow", False)])
def test_queues_are_told_apart_by_name(queue, follows):
    first, then = Policy(queue="mid"), Policy(queue=queue)
    plan = plan_of(step("a", policy=first), step("b", "a", policy=then))

    assert bool(plan.follow_ups) is follows


def test_the_graph_has_only_the_traits_that_are_set():
    plan = plan_of(
        step("save", undo=EXTERNAL),
        step("leg", "save", policy=Policy(), undo=Policy(), child="leg"),
        wait("votes", collects=True),
        wait("rest", signal=None),
    )

    plain = {"kind": "compensable", "action": True}
    assert plan.graph == {
        "save": plain | {"effects": "default", "undo": True},
        "leg": plain | {"after": ["save"], "undo": "child", "child": "leg"},
        "votes": plain | {"wait": "ok", "until": True},
        "rest": plain | {"wait": True},
    }


def test_shapes_differ_by_version_and_fill_a_bigint():
    shapes = {plan_of(step("a"), version=version).shape for version in range(50)}

    assert len(shapes) == 50
    assert -(2**63) <= min(shapes) < -(2**60) < 2**60 < max(shapes) < 2**63


def test_a_participant_is_not_asked_about_a_step_that_follows_the_pivot():
    assert pivot("a", policy=REMOTE, check=Retry()).is_checked
    assert not retriable("a", policy=REMOTE, check=Retry()).is_checked


def test_names_that_are_computed_name_the_same_queue_and_participant():
    one, other = (Policy(external=True, remote=f"far-{n}", queue=f"q-{n}") for n in (1, 1))
    plan = plan_of(step("a", policy=one, undo=other), step("b", "a", policy=other))

    assert plan.by_name["a"].undoes_remotely
    assert ("b", Op.DO) in plan.follow_ups
