"""Every order of a choreography's events, cancels and silences."""

from itertools import product

import msgspec

from orchestrator.core import triggers as t
from orchestrator.core.effects import PublishTimeout
from orchestrator.core.plan import Plan, Tracking
from orchestrator.core.state import State
from orchestrator.core.values import Failure
from prove.adapter.machine import decided
from prove.adapter.plans import BEAT
from prove.adapter.states import canonical
from prove.view import Violation

_TYPES = ("placed", "paid", "shipped", "declined", "released")
_COMPLETED, _COMPENSATED = frozenset({"paid", "shipped"}), frozenset({"declined", "released"})


def search_flows() -> int:
    """Returns how many states there are."""
    return sum(
        _search(
            Tracking(
                failures=frozenset({"declined"}),
                pivot=frozenset(pivot),
                completed=(_COMPLETED,),
                compensated=(_COMPENSATED,),
                quiet_after=BEAT,
                timeout_event=timeout,
            )
        )
        for pivot, timeout in product([(), ("paid",)], [None, ("timed_out", "1")])
    )


def _search(tracking: Tracking) -> int:
    plan = Plan(name="flow", version=1, steps=(), tracking=tracking)
    observed = [t.Observe(name, "id", "source", "", 0.0, Failure(name)) for name in _TYPES]
    triggers: list[t.Trigger] = [*observed, t.Cancel(), t.Tick()]
    first = canonical(decided(plan, State(), t.Start("flow"), audit=True).state)
    queue, seen = [(first, frozenset[str](), 0)], set()
    for state, came, timeouts in queue:
        for trigger in triggers:
            before = canonical(state, beats=int(isinstance(trigger, t.Tick)))
            decision = decided(plan, before, trigger, audit=True)
            published = sum(isinstance(effect, PublishTimeout) for effect in decision.effects)
            now = came | {trigger.type} if isinstance(trigger, t.Observe) else came
            if published and (timeouts or now & tracking.pivot):
                raise Violation("a flow timed out twice, or after its pivot", sorted(now))
            ending = "compensated" if now >= _COMPENSATED else "completed" * (now >= _COMPLETED)
            status = decision.state.status.value
            if ending != (status if status in ("completed", "compensated") else ""):
                raise Violation("a flow's status belies its events", f"{status}, {sorted(now)}")
            after = (canonical(decision.state), now, timeouts + published)
            if (key := (msgspec.json.encode(after[0]), *after[1:])) not in seen:
                seen.add(key)
                queue.append(after)
    return len(seen)
