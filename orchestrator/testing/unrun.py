"""The undos, checks and handlers that never ran to their end in any schedule, and why."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

from orchestrator.api import definitions
from orchestrator.api.run import Run
from orchestrator.authoring import subscribers
from orchestrator.authoring.definition import Definition
from orchestrator.authoring.subscribers import Subscription
from orchestrator.core.plan import Plan, StepPlan
from orchestrator.testing.targets import Method
from orchestrator.testing.trials import Trial

_FAILED = "it raised or refused whenever it ran."
_NEVER = "no schedule could ever reach it, because "


@dataclass(frozen=True)
class Gap:
    label: str  # as in "place_order.capture"
    name: str  # as in "PlaceOrder.capture"
    excused_by: tuple[object, ...]
    skipped: bool = False  # a saga came to this step, and had no call to run it
    why: str = ""  # only for a method


def unrun_methods(
    trials: list[Trial], runs: list[Run], unrun_steps: Collection[str]
) -> Iterator[Gap]:
    evidence = _Evidence(trials, runs, unrun_steps)
    gaps: list[Gap] = []
    for definition in dict.fromkeys(definitions.started_on(run._saga) for run in runs):
        gaps += evidence.gaps_in_saga(definition)
    tasks = (task for trial in trials for task in trial.tasks.values())
    for name in dict.fromkeys(task.owner for task in tasks if task.role == "handler"):
        gaps += evidence.gaps_in_subscriber(subscribers.known()[name])
    yield from {gap.name: gap for gap in gaps}.values()


class _Evidence:
    def __init__(self, trials: list[Trial], runs: list[Run], unrun_steps: Collection[str]) -> None:
        self._finished = {each for trial in trials for each in trial.finished}
        self._tried = {(t.owner, t.method) for trial in trials for t in trial.tasks.values()}
        self._signalled = {x for t in trials for x, stop in t.stops.items() if stop.answered}
        self._children = {run.name for run in runs if run._state.parent}
        self._unrun_steps = unrun_steps

    def gaps_in_saga(self, definition: Definition) -> Iterator[Gap]:
        plan = definition.plan
        for step in plan.steps:
            code = definition.code[step.name]
            for role, name, method in (
                ("undo", code.step.undo_name, code.undo),
                ("check", code.step.check_name, code.check),
                ("late", code.step.late_name, code.late),
            ):
                if method is None or (plan.name, method) in self._finished:
                    continue
                if "undo" in code.step.options:
                    name = step.name
                    if f"{plan.name}.{name}" in self._unrun_steps:
                        continue  # it is a gap as a step
                yield Gap(
                    f"{plan.name}.{name}",
                    f"{definition.saga.__name__}.{name}",
                    (code.step, method),
                    why=self._why(plan, step, role, method),
                )

    def gaps_in_subscriber(self, subscription: Subscription) -> Iterator[Gap]:
        owner, cls = subscription.name, subscription.cls
        for route in subscription.routes.values():
            handler = route.handler.method
            for method in filter(None, (handler, route.on_refusal)):
                if (owner, method) in self._finished:
                    continue
                types = (t for t, r in subscription.routes.items() if r.handler is route.handler)
                why = f"no schedule brought it {' or '.join(map(repr, types))}."
                yield Gap(
                    f"{owner}.{method.__name__}",
                    f"{cls.__name__}.{method.__name__}",
                    (cls, handler, method),
                    why=_FAILED if (owner, handler) in self._tried else why,
                )

    def _why(self, plan: Plan, step: StepPlan, role: str, method: Method) -> str:
        label, signal = f"{plan.name}.{step.name}", step.wait and step.wait.signal
        if (plan.name, method) in self._tried:
            return _FAILED
        if role == "undo" and plan.name not in self._children and _ends_the_saga(plan, step):
            return (
                f"{_NEVER}the saga completes the moment that {step.name!r} is over, and is then "
                "never undone. Remove it, or move it before a step. Only as another saga's child "
                "could this one be undone from there."
            )
        if role == "late" and (heir := _takes_its_late_signals(plan, step)):
            return f"{_NEVER}every late {signal!r} goes to the handler of {heir!r}. Remove it."
        if label in self._unrun_steps:
            return f"its step {step.name!r} never ran. Explore another input too."
        if signal and label not in self._signalled:
            return f"nothing sent the signal {signal!r}. Send it in when_waiting=."
        if role == "late":
            return f"no {signal!r} came late, and a second was dropped. Give each a new id."
        if role == "check":
            return f"{step.name!r} was never in doubt."
        return f"the saga was never undone once {step.name!r} had taken effect."


def _ends_the_saga(plan: Plan, step: StepPlan) -> bool:
    """Whether it succeeds with no attempt, and leaves nothing that could fail or take time."""
    wait = step.wait
    if (wait.collects or wait.refusals) if wait else step.acts:
        return False
    rest = (s for s in plan.steps if s is not step and s.name not in plan.ancestors[step.name])
    return not any(other.acts or other.prepares for other in rest)


def _takes_its_late_signals(plan: Plan, step: StepPlan) -> str | None:
    if step.wait is None or step.wait.signal is None or step.wait.personal:
        return None
    last = [each for each in plan.waits[step.wait.signal] if each.late][-1]
    return None if last is step else last.name
