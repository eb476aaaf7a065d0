"""When an event's handler is tried again, and when the event becomes a dead letter."""

from msgspec.structs import replace

from orchestrator.core import outcomes as o
from orchestrator.core.plan import Policy
from orchestrator.core.state import Failure, Value
from orchestrator.core.tries import EXPIRED, FORGIVEN_DISRUPTIONS, LOST


class Tries(Value, frozen=True):
    """The fields mean what a `Job`'s do."""

    attempts: int = 0
    executions: int = 0
    shared: bool = False
    alone: bool = False
    doubt: bool = False
    key_used_at: float = 0.0  # Unix time
    error: Failure | None = None
    spent: Failure | None = None  # why the handler gave up, if its @failed method is to run


def begin(tries: Tries, *, shared: bool, now: float) -> Tries:
    return replace(
        tries,
        attempts=tries.attempts + 1,
        executions=tries.executions + 1,
        shared=shared,
        key_used_at=tries.key_used_at if tries.doubt else now,
    )


def hand_over(tries: Tries, outcome: o.Outcome) -> Tries | None:
    """Instead of parking the event: a new budget for its @failed method, which gets only one."""
    if tries.spent is not None or isinstance(outcome, o.Refused):
        return None
    return replace(tries, attempts=0, spent=tries.error)


def conclude(
    tries: Tries, outcome: o.Outcome, policy: Policy, *, seed: str
) -> tuple[Tries, float | None]:
    """For an attempt that did not succeed: the pause before the next, or None to park the event."""
    counted, pause, doubt = True, None, policy.external
    match outcome:
        case o.Unreached():
            return replace(tries, attempts=tries.attempts - 1, executions=tries.executions - 1), 0.0
        case o.Refused(error):
            return replace(tries, error=error), None
        case o.GaveUp(error) | o.Unstorable(error):
            return replace(tries, error=error, doubt=tries.doubt or doubt), None
        case o.Expired():
            return replace(tries, error=EXPIRED), None
        case o.NotYet(error, after):
            pause, doubt = after, False
        case o.Lost():
            error, counted, pause = LOST, not tries.shared, 0.0
            tries = replace(tries, alone=True)
        case o.Disrupted(error, began):
            counted = began and tries.executions - tries.attempts >= FORGIVEN_DISRUPTIONS
            doubt &= began
        case o.Errored(error):
            pass
        case _:
            raise ValueError(outcome)
    attempts = tries.attempts - (not counted)
    tries = replace(tries, attempts=attempts, error=error, doubt=tries.doubt or doubt)
    if attempts >= policy.retry.attempts:
        return tries, None
    return tries, policy.retry.pause(attempts, seed=seed) if pause is None else max(pause, 0.0)
