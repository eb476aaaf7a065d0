"""The rules that make a graph of steps safe to run."""

from collections.abc import Iterator

from orchestrator.core.plan import Kind, Plan, StepPlan


def broken_rules(plan: Plan) -> Iterator[str]:
    if not plan.steps:
        yield "it has no steps. Decorate a method with @step, @pivot or @retriable."
    pivots = [step.name for step in plan.steps if step.kind is Kind.PIVOT]
    if len(pivots) > 1:
        yield (
            f"{' and '.join(map(repr, pivots))} are each a @pivot, but a saga has one point of no "
            "return. Keep the first and make the others @retriable."
        )
        return
    for step in plan.steps:
        yield from _misplaced(plan, step)


def _misplaced(plan: Plan, step: StepPlan) -> Iterator[str]:
    pivot = plan.pivot
    if pivot is None:
        if step.kind is Kind.RETRIABLE:
            yield (
                f"step {step.name!r} is @retriable but no pivot comes before it. Make the first "
                "step that cannot be undone the @pivot."
            )
    elif step.kind is Kind.RETRIABLE:
        if pivot.name not in plan.ancestors[step.name]:
            yield (
                f"step {step.name!r} is @retriable but could run before the pivot {pivot.name!r} "
                f"has succeeded. Move it below {pivot.name!r} and let it depend on it."
            )
    elif step.kind is Kind.COMPENSABLE and step.name not in plan.ancestors[pivot.name]:
        if pivot.name in plan.ancestors[step.name]:
            yield (
                f"step {step.name!r} follows the pivot {pivot.name!r}, so it could never be "
                f"undone. Move it before {pivot.name!r}, or make it @retriable."
            )
        else:
            yield (
                f"step {step.name!r} runs beside the pivot {pivot.name!r}, so it could fail when "
                f"nothing can be undone any more. Add it to after=[...] of {pivot.name!r}."
            )
