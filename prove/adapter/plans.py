"""From a spec to the core's plan."""

from dataclasses import replace
from datetime import timedelta

from orchestrator.core.gates import Rule
from orchestrator.core.plan import Guard, Kind, Plan, Policy, StepPlan, Wait
from orchestrator.core.retry import Retry
from orchestrator.core.rules import broken_rules
from orchestrator.core.triggers import Upgrade
from prove.specs import CALLS, KEY_WINDOW, REMOTE, Medium, Spec, Step

# In seconds. The core's own short pauses round down to nothing beside it.
BEAT = 1000.0
# The clock always reads this. Time passes by moving a state's own times back.
NOW = 100 * BEAT
CALL_TIMEOUT = 1.0
GATE = "gate"
RENAMED = "_v2"
_KINDS = {"before": Kind.COMPENSABLE, "pivot": Kind.PIVOT, "after": Kind.RETRIABLE}


def plan_of(spec: Spec) -> Plan:
    return Plan(
        name="saga",
        version=1,
        steps=tuple(map(_step, spec.steps)),
        deadline=NOW + BEAT if spec.deadline else None,
        restarts=spec.restarts,
    )


def is_sound(spec: Spec) -> bool:
    return not any(broken_rules(plan_of(spec)))


def next_version(plan: Plan, dropped: str | None) -> tuple[Plan, Upgrade]:
    """It renames every step that it keeps, and puts a new one first, which moved sagas skip."""
    names = {step.name: step.name + RENAMED for step in plan.steps if step.name != dropped}
    steps = (
        replace(
            step,
            name=names[step.name],
            after=("added", *(names[x] for x in sorted(plan.ancestors[step.name]) if x in names)),
            remedies=names.get(step.remedies or ""),
        )
        for step in plan.steps
        if step.name in names
    )
    added = StepPlan(name="added", policy=Policy(db="db"))
    return replace(plan, version=2, steps=(added, *steps)), Upgrade(plan, names, ("added",))


def _retry(step: Step) -> Retry:
    return Retry(attempts=step.attempts, backoff=timedelta(0))


def _policy(step: Step, medium: Medium) -> Policy:
    guard = Guard(name=GATE, rule=Rule(failures=1), keyed=True)
    return Policy(
        db="db" if medium == "database" else None,
        external=medium in CALLS or medium in REMOTE,
        remote="far" if medium in REMOTE else None,
        retry=_retry(step),
        timeout=BEAT if medium in REMOTE else CALL_TIMEOUT,
        key_window=KEY_WINDOW * BEAT,
        guards=(guard,) if step.gated else (),
    )


def _wait(step: Step) -> Wait | None:
    if step.medium not in ("signal", "timer"):
        return None
    return Wait(
        signal="go" if step.medium == "signal" else None,
        timeout=BEAT if step.timeout == "fixed" else None,
        computed=step.timeout == "computed",
        collects=step.until,
        personal=step.question,
        refusals=("no",) if step.question and step.place == "before" else (),
        falls_back=step.fallback is not None,
        fallback="1" if step.fallback == "value" else None,
    )


def _step(step: Step) -> StepPlan:
    checked = step.check or step.medium in REMOTE
    return StepPlan(
        name=step.name,
        kind=_KINDS[step.place],
        after=step.after,
        policy=_policy(step, step.medium),
        undo=_policy(step, step.undo) if step.undo else None,
        undo_after=() if step.undo_first else None,
        undo_refused=step.on_refusal,
        undo_answers=step.undo_answers and step.undo == "external" and step.medium in CALLS,
        late=_policy(step, step.late) if step.late else None,
        acts=step.medium != "nothing",
        conditional=step.conditional,
        fans_out=step.items > 0,
        concurrency=step.concurrency,
        partial=step.partial,
        takes_locks=step.locks is not None,
        waits_for_locks=step.locks != "try",
        check=_retry(step) if checked else None,
        settle=BEAT,
        poll=(BEAT, BEAT) if step.poll else None,
        wait=_wait(step),
        child="saga" if step.child else None,
        remedies=step.remedies,
    )
