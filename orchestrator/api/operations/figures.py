"""Figures and policies in words."""

from orchestrator.api import pauses
from orchestrator.core.gates import Rule
from orchestrator.core.plan import Policy, StepPlan
from orchestrator.core.values import HALT, PAUSE
from orchestrator.observability.wording import duration


def percentage(share: float | None) -> str:
    return "" if share is None else f"{share:.1%}"


def rule(given: Rule) -> str:
    parts = [
        given.at_once and f"{given.at_once:,} at once",
        given.rate and f"{given.rate:,} per {duration(given.per)}",
        given.failures
        and f"opens for {duration(given.cooldown)} after {given.failures:,} failures in a row",
    ]
    return ", ".join(part for part in parts if part)


def gate(name: str) -> str:
    """As in "the breaker gateway" or "the pause of the queue payment"."""
    kind, _, rest = name.partition(":")
    if name == HALT:
        return "a late success in its family"
    if kind != PAUSE:
        return f"the {kind} {rest}"
    return f"the pause of {paused(name)}" if ":" in rest else "the saga's own pause"


def paused(gate: str) -> str:
    ((kind, name),) = pauses.target(gate).items()
    return f"the queue {name}" if kind == "queue" else f"the saga type {name}"


def medium(policy: Policy) -> str:
    if policy.remote:
        return f"remote, on {policy.remote}"
    if policy.external:
        return "external"
    return f"db {policy.db}" if policy.db else ""


def backoff(policy: Policy) -> str:
    retry = policy.retry
    if retry.attempts == 1:
        return ""
    first, last = (duration(pause.total_seconds()) for pause in (retry.backoff, retry.max_backoff))
    return f"{first} to {last}"


def waiting(step: StepPlan) -> str:
    """What a step that runs no action of its own does instead."""
    if step.child:
        return f"runs the child {step.child}"
    if (wait := step.wait) is None:
        return "takes locks" if step.takes_locks else "only has an undo"
    lasts = "a computed time" if wait.computed else wait.timeout and duration(wait.timeout)
    if wait.signal is None:
        return f"sleeps for {lasts}"
    what = f"asks {wait.signal}" if wait.personal else f"waits for {wait.signal}"
    then = ", then falls back" if wait.falls_back else ""
    return f"{what}, up to {lasts}{then}" if lasts else f"{what}, with no timeout"
