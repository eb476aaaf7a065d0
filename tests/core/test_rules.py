"""Graphs that are not safe to run, and the way out that their author is shown."""

from dataclasses import replace

import pytest

from orchestrator.core.plan import Kind
from orchestrator.core.rules import broken_rules
from tests.core.scenario import LOCAL, pivot, plan_of, retriable, step, wait

PAY, SHIP = pivot("pay"), retriable("ship", "pay")


def complaints(*steps, **inherited):
    return list(broken_rules(plan_of(*steps), inherited))


@pytest.mark.parametrize(
    "steps",
    [
        [step("a", fans_out=True, undo=LOCAL), pivot("pay", "a"), SHIP],
        [wait("ask", refusals=("no",)), pivot("pay", "ask"), wait("w", "pay", kind=Kind.RETRIABLE)],
        [PAY, SHIP, retriable("refund", "ship", remedies="ship")],
        [wait("a", personal=True), wait("b", "a", personal=True)],
        [wait("a"), wait("b")],
        [step("a", undo_after=()), step("b", "a", undo_after=("a",))],
    ],
)
def test_a_safe_graph_breaks_no_rule(steps):
    assert complaints(*steps) == []


@pytest.mark.parametrize(
    ("steps", "words"),
    [
        ([], "it has no steps"),
        ([replace(step("note"), acts=False, undo=LOCAL)], "it has only @undo_only steps"),
        ([PAY, pivot("b", "pay"), step("c")], "'pay' and 'b' are each a pivot"),
        ([PAY, pivot("b"), pivot("c")], "'pay' and 'b' and 'c' are each a pivot"),
        ([pivot("pay", fans_out=True)], "with a pivot for each item"),
        ([PAY, replace(SHIP, undo=LOCAL)], "Move it before the pivot, or remove the undo."),
        ([PAY, wait("w", "pay", kind=Kind.RETRIABLE, refusals=("no",))], "'w' has refusals"),
        ([retriable("ship")], "no pivot comes before it"),
        ([PAY, retriable("ship")], "Move it below 'pay' and let it depend on it."),
        ([PAY, step("a", "pay")], "Move it before 'pay', or make it @retriable."),
        ([PAY, step("a")], "Add it to after=[...] of 'pay'."),
        ([PAY, SHIP, retriable("b", "pay", remedies="ship")], "on it. Move it below 'ship'"),
        ([step("a"), step("b", "a", remedies="a")], "'a', which does not follow the pivot"),
        ([PAY, retriable("b", "pay", remedies="pay")], "'pay', which does not follow the pivot"),
        ([step("a", undo_after=("gone",))], "comes after 'gone', which is not in this saga"),
        ([step("a"), step("b", "a", undo_after=("a",))], "the undos of 'b' and 'a' wait for one"),
        ([wait("a", personal=True), wait("b", personal=True)], "'a' and 'b' could ask 'ok' at"),
    ],
)
def test_each_mistake_gets_one_complaint(steps, words):
    (complaint,) = complaints(*steps)

    assert words in complaint


@pytest.mark.parametrize(
    ("misplaced", "inherited", "way_out"),
    [
        (step("a"), {"pay": "Base.pay"}, "Move it up by giving it before=[Base.pay]."),
        (step("a"), {"a": "Base.a"}, "as in a = Base.a.placed(before=[pay])."),
        (retriable("a"), {"pay": "Base.pay"}, "Give it after=[Base.pay]."),
        (retriable("a"), {"a": "Base.a"}, "as in a = Base.a.placed(after=[pay])."),
        (retriable("a", "pay", remedies="ship"), {"ship": "Base.ship"}, "after=[Base.ship]."),
    ],
)
def test_an_inherited_step_cannot_be_moved_so_it_is_placed(misplaced, inherited, way_out):
    (complaint,) = complaints(PAY, SHIP, misplaced, **inherited)

    assert complaint.endswith(way_out)
