"""The rules that make a graph of steps safe to run."""

from collections.abc import Iterator, Mapping
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise

from orchestrator.core.plan import Kind, Plan, StepPlan


def broken_rules(plan: Plan, inherited: Mapping[str, str] | None = None) -> Iterator[str]:
    """`inherited` says how to refer to each step that the author cannot move by editing it."""
    if not plan.steps:
        yield "it has no steps. Decorate a method with @step, @pivot or @retriable."
    elif not any(step.acts or step.wait for step in plan.steps):
        yield "it has only @undo_only steps. Move them to the saga whose failure they are for."
    pivots = [step.name for step in plan.steps if step.kind is Kind.PIVOT]
    if len(pivots) > 1:
        yield (
            f"{' and '.join(map(repr, pivots))} are each a pivot, but a saga has one point of no "
            "return. Keep the first and make the others @retriable. A child saga that has a "
            "pivot counts as one, unless it follows its parent's."
        )
        return
    for step in plan.steps:
        yield from _misplaced(plan, step, inherited or {})
        yield from _misplaced_remedy(plan, step, inherited or {})
    yield from _undo_order(plan)
    yield from _rival_questions(plan)


def _misplaced(plan: Plan, step: StepPlan, inherited: Mapping[str, str]) -> Iterator[str]:
    pivot = plan.pivot
    how = _way_before(step, pivot, inherited) if pivot else ""
    if step is pivot and step.fans_out:
        yield (
            f"step {step.name!r} runs a child saga with a pivot for each item, so some could pass "
            "it while others fail. Move it after a pivot of this saga's own."
        )
    elif step.kind is Kind.RETRIABLE and step.undo is not None:
        yield (
            f"step {step.name!r} has an undo but follows the pivot, so the undo could never run. "
            f"Move it before the pivot{how}, or remove the undo."
        )
    elif step.kind is Kind.RETRIABLE and step.wait and step.wait.refusals:
        yield (
            f"step {step.name!r} has refusals but follows the pivot, so nothing could be undone. "
            f"Move it before the pivot{how}, or remove refusals=."
        )
    elif pivot is None:
        if step.kind is Kind.RETRIABLE:
            yield (
                f"step {step.name!r} is @retriable but no pivot comes before it. Make the first "
                "step that cannot be undone the @pivot."
            )
    elif step.kind is Kind.RETRIABLE:
        if pivot.name not in plan.ancestors[step.name]:
            yield (
                f"step {step.name!r} is @retriable but could run before the pivot {pivot.name!r} "
                f"has succeeded. {_way_after(step, pivot.name, inherited)}"
            )
    elif step.kind is Kind.COMPENSABLE and step.name not in plan.ancestors[pivot.name]:
        if pivot.name in plan.ancestors[step.name]:
            yield (
                f"step {step.name!r} follows the pivot {pivot.name!r}, so it could never be "
                f"undone. Move it before {pivot.name!r}{how}, or make it @retriable."
            )
        else:
            fix = f"Move it up{how}" if how else f"Add it to after=[...] of {pivot.name!r}"
            yield (
                f"step {step.name!r} runs beside the pivot {pivot.name!r}, so it could fail when "
                f"nothing can be undone any more. {fix}."
            )


def _way_before(step: StepPlan, pivot: StepPlan, inherited: Mapping[str, str]) -> str:
    """Nothing, if both are in the author's own class."""
    before = f"before=[{inherited.get(pivot.name, pivot.name)}]"
    if step.name in inherited:
        example = f"{step.name} = {inherited[step.name]}.placed({before})"
        return f" by giving it {before}, as in {example}"
    return f" by giving it {before}" if pivot.name in inherited else ""


def _way_after(step: StepPlan, other: str, inherited: Mapping[str, str]) -> str:
    after = f"after=[{inherited.get(other, other)}]"
    if step.name in inherited:
        return f"Give it {after}, as in {step.name} = {inherited[step.name]}.placed({after})."
    if other in inherited:
        return f"Give it {after}."
    return f"Move it below {other!r} and let it depend on it."


def _misplaced_remedy(plan: Plan, step: StepPlan, inherited: Mapping[str, str]) -> Iterator[str]:
    if step.remedies is None:
        return
    if step.remedies not in plan.ancestors[step.name]:
        yield (
            f"step {step.name!r} remedies {step.remedies!r}, but does not depend on it. "
            + _way_after(step, step.remedies, inherited)
        )
    elif plan.by_name[step.remedies].kind is not Kind.RETRIABLE:
        yield (
            f"step {step.name!r} remedies {step.remedies!r}, which does not follow the pivot, so "
            "its failure undoes the saga instead. Remove remedies=, or write an undo."
        )


def _undo_order(plan: Plan) -> Iterator[str]:
    for step in plan.steps:
        for name in set(step.undo_after or ()) - set(plan.by_name):
            yield f"the undo of {step.name!r} comes after {name!r}, which is not in this saga."
    try:
        TopologicalSorter(plan.undo_waits_for).prepare()
    except CycleError as error:
        yield (
            f"the undos of {' and '.join(map(repr, error.args[1][1:]))} wait for one another. An "
            "undo with no after=[...] waits for those of all later steps: give each its own."
        )


def _rival_questions(plan: Plan) -> Iterator[str]:
    for question, steps in plan.waits.items():
        for one, other in pairwise(steps):
            if one.wait and one.wait.personal and one.name not in plan.ancestors[other.name]:
                yield (
                    f"steps {one.name!r} and {other.name!r} could ask {question!r} at once, and "
                    "an answer to it could mean either. Give the questions different names."
                )
