"""Applies the core's breaker and limit rules to the gate rows, for steps and handlers alike."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from orchestrator.conf import options
from orchestrator.core.gates import Gate, Rule
from orchestrator.core.plan import Guard
from orchestrator.store import db, gates, tickets
from orchestrator.transport import sender, wire


class NeedsTransaction(Exception):
    """Passing these gates must commit with the claim."""


class Leaving(NamedTuple):
    ticket: str
    gates: Collection[str]
    healthy: bool | None


def rules_of(guards: Iterable[Guard], keys: Mapping[str, str]) -> dict[str, Rule]:
    """By gate. A keyed limit has one for each key."""
    return {f"{g.name}:{keys.get(g.name, '')}" if g.keyed else g.name: g.rule for g in guards}


class Gates:
    """Locks its gates, all at once and in order, until the transaction ends."""

    def __init__(self, rules: Mapping[str, Rule | None], leaving: Sequence[Leaving] = ()) -> None:
        self.names = set() if _all_calm(rules, leaving) else set(rules)
        if self.names and not db.in_transaction(options().database):
            raise NeedsTransaction
        self._gates, self.now = gates.lock(self.names) if self.names else ({}, 0.0)
        self._before = {name: db.as_json(gate) for name, gate in self._gates.items()}
        for name, rule in rules.items():
            if rule is not None:
                self._gates.setdefault(name, Gate(rule)).rule = rule
        for gate in self._gates.values():
            gate.refresh(self.now)
        for ticket, names, healthy in leaving:
            for name in filter(self._gates.__contains__, names):
                self._gates[name].leave(ticket, healthy, self.now)

    def queue_at(self, names: Collection[str], ticket: str, *, called: bool) -> str | None:
        """The first of these gates that has no room, if any. It now counts on a waiter."""
        for name in names:
            if not self._gates[name].admits(self.now, called=called):
                self._gates[name].queued = True
                self.answer_call(names, ticket)
                return name
        return None

    def answer_call(self, names: Collection[str], ticket: str) -> None:
        for name in names:
            self._gates[name].called.pop(ticket, None)

    def enter(self, names: Collection[str], ticket: str) -> bool:
        """Returns whether this attempt is a breaker's probe."""
        probes = [self._gates[name].enter(ticket, self.now) for name in names]
        return any(probes)

    def call_waiters(self) -> list[gates.Waiter]:
        """Returns the steps among them, whose sagas must be told. All must be stored by now."""
        calls: list[gates.Waiter] = []
        for name, gate in self._gates.items():
            if (places := gate.places_to_call(self.now)) > 0:
                waiters = gates.held_at(name, limit=places + len(gate.called) + 1)
                uncalled = [waiter for waiter in waiters if waiter.ticket not in gate.called]
                calls += uncalled[:places]
                gate.called |= {waiter.ticket: self.now for waiter in uncalled[:places]}
                gate.queued = len(uncalled) > places
            if gate.queued and gate.recent and (wake_at := gate.wake_at(self.now)):
                # A rate's window may be shorter than the pause between sweeps.
                for first in gates.held_at(name, limit=1):
                    if first.subscriber:
                        ring(first.subscriber, first.queue, wake_at - self.now)
                    else:
                        sender.ring_later(first.queue, wake_at - self.now)
        tickets.call([waiter.ticket for waiter in calls if waiter.subscriber])
        for subscriber, queue in {(w.subscriber, w.queue) for w in calls if w.subscriber}:
            db.after_commit(partial(ring, subscriber, queue), using=options().database)
        return [waiter for waiter in calls if not waiter.subscriber]

    def save(self) -> None:
        kept = {name: gate for name, gate in self._gates.items() if not gate.blank}
        changed = {
            name: (text, gate.wake_at(self.now))
            for name, gate in kept.items()
            if (text := db.as_json(gate)) != self._before.get(name) or gate.queued
        }
        gates.save(changed, remove=self._before.keys() - kept.keys())


def ring(subscriber: str, queue: str, delay: float = 0.0) -> None:
    """Tell a subscriber that a gate has room for its events."""
    sender.hint(wire.UPKEEP_TASK, queue, db.as_json(wire.Consume(subscriber, called=True)), delay)


def _all_calm(rules: Mapping[str, Rule | None], leaving: Sequence[Leaving]) -> bool:
    """A closed breaker that hears of no failure stays as it is, and so needs no lock."""
    breakers = all(rule is not None and rule.failures for rule in rules.values())
    healthy = all(each.healthy is not False for each in leaving)
    return not rules or (breakers and healthy and not gates.any_stored(rules))
