"""The breakers and limits that sagas and subscribers declare, and how full each limit is."""

from dataclasses import dataclass, field

import msgspec

from orchestrator.authoring import registry, subscribers
from orchestrator.conf import options
from orchestrator.core.gates import Gate, Rule
from orchestrator.store import overview, tickets

MOST_IN_USE = 200


@dataclass(frozen=True)
class Declared:
    rule: Rule
    keyed: bool
    steps: list[tuple[str, str]] = field(default_factory=list)  # saga type and step
    handlers: list[tuple[str, str]] = field(default_factory=list)  # subscriber and method


@dataclass(frozen=True, kw_only=True)
class LimitUse:
    """A keyed limit has one for each `key` that is in use."""

    gate: str
    name: str
    key: str | None = None
    rule: Rule
    running: int = 0
    recent: int = 0  # attempts within the rate's window
    held: int = 0
    events_held: int = 0


def declared() -> dict[str, Declared]:
    """By gate, as in "breaker:gateway"."""
    found: dict[str, Declared] = {}
    for plan in (definition.plan for definition in registry.definitions()):
        for step in plan.steps:
            for guard in step.guards:
                known = found.setdefault(guard.name, Declared(guard.rule, guard.keyed))
                if (plan.name, step.name) not in known.steps:
                    known.steps.append((plan.name, step.name))
    for subscription, method, guard in subscribers.guards():
        known = found.setdefault(guard.name, Declared(guard.rule, guard.keyed))
        if (subscription.name, method) not in known.handlers:
            known.handlers.append((subscription.name, method))
    return found


def databases() -> list[str]:
    """Those whose gates to show: the saga database in use, or else the guarded subscribers'."""
    if options().coordinates:
        return [options().database]
    return sorted({subscription.db for subscription, _, _ in subscribers.guards()})


def names(prefix: str) -> set[str]:
    """Of the declared gates that the database in use keeps."""
    if options().coordinates:
        here = set(declared())
    else:
        here = {guard.name for s, _, guard in subscribers.guards() if s.db == options().database}
    return {name for name in here if name.startswith(prefix)}


def limits() -> list[LimitUse]:
    """Up to MOST_IN_USE that are in use, and those that are idle. The longest queue is first."""
    known = {name: each for name, each in declared().items() if name.startswith("limit:")}
    held = overview.held_by_gate() if options().coordinates else {}
    events, found = tickets.held_by_gate(), []
    for stored, state, now in overview.busiest_gates("limit:", limit=MOST_IN_USE):
        gate = msgspec.json.decode(state, type=Gate)
        gate.refresh(now)
        keyed = (n for n, each in known.items() if each.keyed and stored.startswith(f"{n}:"))
        name = max(keyed, key=len, default=stored)
        found.append(
            LimitUse(
                gate=stored,
                name=name,
                key=None if name == stored else stored[len(name) + 1 :],
                rule=gate.rule,
                running=len(gate.running),
                recent=sum(count for _, count in gate.recent),
                held=held.get(stored, 0),
                events_held=events.get(stored, 0),
            )
        )
    idle = names("limit:") - {use.name for use in found}
    found += [LimitUse(gate=n, name=n, rule=known[n].rule, held=held.get(n, 0)) for n in idle]
    return sorted(found, key=lambda use: (-use.held - use.events_held, use.gate))
