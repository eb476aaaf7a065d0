"""The attempt rules that steps, event handlers and participants' commands share."""

from datetime import timedelta
from typing import TypeVar

from msgspec.structs import replace

from orchestrator.core import outcomes as o
from orchestrator.core.plan import Policy
from orchestrator.core.retry import Retry
from orchestrator.core.state import Tries
from orchestrator.core.values import Failure, Value

# Code that breaks its own connection every time must still run out of attempts.
FORGIVEN_DISRUPTIONS = 5
# So must code that keeps a breaker open all by itself.
FORGIVEN_PROBES = 100
LOST = Failure("worker_lost", "the worker died or stalled, and its lease ran out")
EXPIRED = Failure(
    "key_expired", "it is in doubt, and the other service may no longer remember its key"
)
_OUTAGE = Retry(max_backoff=timedelta(seconds=8))
# A refusal is an answer, so it shows a breaker that the service is up.
_HEALTH: dict[type, bool] = {
    **dict.fromkeys((o.Done, o.Unstorable, o.Refused, o.GaveUp, o.Absent, o.AwaitCallback), True),
    **dict.fromkeys((o.Errored, o.NotYet), False),
}


class Setback(Value, frozen=True):
    """What an attempt that did not succeed means."""

    error: Failure
    counted: bool = True
    doubt: bool = False
    alone: bool = False
    pause: float | None = None  # before the next attempt; None if there is to be none


T = TypeVar("T", bound=Tries)


def begin(tries: T, *, now: float, shared: bool, crowded: bool = False, probe: bool = False) -> T:
    return replace(
        tries,
        attempts=tries.attempts + 1,
        executions=tries.executions + 1,
        shared=shared,
        crowded=crowded,
        probe=probe,
        key_used_at=tries.key_used_at if tries.may_act else now,
    )


def hand_back(tries: T) -> T:
    """For a claim that never started."""
    return replace(tries, attempts=tries.attempts - 1, executions=tries.executions - 1)


def judge(
    tries: Tries, outcome: o.Outcome, retry: Retry, *, calls: bool, seed: str, endless: bool = False
) -> Setback:
    """`calls` says whether the code could have had an effect that no transaction takes back."""
    forgiven = tries.executions - tries.attempts
    counted, doubt, alone = not tries.probe or forgiven >= FORGIVEN_PROBES, calls, False
    pause: float | None = None
    match outcome:
        case o.Refused(error):
            return Setback(error)
        case o.GaveUp(error) | o.Unstorable(error):
            return Setback(error, doubt=calls)
        case o.Expired():
            return Setback(EXPIRED)
        case o.NotYet(error, pause):
            doubt = False
        case o.Errored(error):
            pass
        case o.Lost(why):
            error, counted, pause = why or LOST, not tries.shared, 0.0
            # A crowd of slow calls would take long to run one by one, so it gets a second chance.
            alone = not (tries.crowded and tries.executions == 1)
        case o.Disrupted(error, began):
            counted, doubt = began and forgiven >= FORGIVEN_DISRUPTIONS, calls and began
            pause = _OUTAGE.pause(tries.executions, seed=seed)
        case _:
            raise ValueError(outcome)
    attempts = tries.attempts - (not counted)
    if attempts >= retry.attempts and not endless:
        return Setback(error, counted, doubt, alone)
    pause = retry.pause(attempts, seed=seed) if pause is None else max(pause, 0.0)
    return Setback(error, counted, doubt, alone, pause)


def after(tries: T, setback: Setback) -> T:
    return replace(
        tries,
        attempts=tries.attempts - (not setback.counted),
        doubt=tries.doubt or setback.doubt,
        alone=tries.alone or setback.alone,
        error=setback.error,
    )


def key_expired(tries: Tries, policy: Policy, now: float) -> bool:
    """Whether another attempt could repeat the effect."""
    return tries.may_act and policy.outlived(tries.key_used_at, now)


def shows_health(outcome: o.Outcome) -> bool | None:
    """What an outcome tells a breaker about the service behind it, if anything."""
    return _HEALTH.get(type(outcome))
