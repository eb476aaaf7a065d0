"""Which of the core's triggers, outcomes, events, effects and options audited searches reached."""

from collections.abc import Iterator
from dataclasses import MISSING, fields
from typing import Any, get_args

from orchestrator.core.decision import Decision
from orchestrator.core.effects import SideEffect
from orchestrator.core.events import Event, Started
from orchestrator.core.outcomes import Outcome
from orchestrator.core.plan import Plan, Policy, StepPlan, Tracking, Wait
from orchestrator.core.triggers import Report, Trigger

# Only workers read or make these.
_OUTSIDE_THE_CORE = {"Policy.queue", "Policy.batch", "effects.StirGates", "saga.Converted"}
_types: set[type] = set()
_options: set[str] = set()


def note(trigger: Trigger, decision: Decision) -> None:
    if not decision.events:
        return
    _types.update(map(type, (trigger, *decision.events, *decision.effects)))
    if isinstance(trigger, Report):
        _types.add(type(trigger.outcome))
    if isinstance(decision.events[0], Started):
        plan = decision.plan
        parts = (part for step in plan.steps for part in (step, step.policy, step.wait))
        for part in (plan, plan.tracking, *parts):
            _options.update(_given(part) if part else ())


def _given(part: Any) -> Iterator[str]:
    for option in fields(part):
        if option.default is MISSING or getattr(part, option.name) != option.default:
            yield f"{type(part).__name__}.{option.name}"


def _name(kind: type) -> str:
    return f"{kind.__module__.rpartition('.')[2]}.{kind.__name__}"


def reached() -> set[str]:
    return {*map(_name, _types), *_options}


def everything() -> set[str]:
    kinds = (kind for union in (Trigger, Outcome, Event, SideEffect) for kind in get_args(union))
    parts = (Plan, StepPlan, Policy, Wait, Tracking)
    options = (f"{part.__name__}.{option.name}" for part in parts for option in fields(part))
    return {*map(_name, kinds), *options} - _OUTSIDE_THE_CORE
