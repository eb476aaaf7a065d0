"""Applies the core's breaker and limit rules to the gate rows, inside a transition."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager

from orchestrator.conf import options
from orchestrator.core.effects import LeaveGates, StirGates
from orchestrator.core.gates import Gate, Rule
from orchestrator.core.state import Job, Mode
from orchestrator.core.triggers import Call, Claim, Notice, WaitAtGate
from orchestrator.execution.change import Change
from orchestrator.store import db, gates
from orchestrator.transport import sender


class NeedsTransaction(Exception):
    """Passing these gates must commit with the claim."""


class Gatekeeper:
    """Locks its gates, all at once and in order, until the transaction ends."""

    def __init__(self, rules: dict[str, Rule | None], changes: Sequence[Change]) -> None:
        leaving = [(c, e) for c in changes for e in c.effects if isinstance(e, LeaveGates)]
        rules = dict(rules)
        for change, effect in leaving:
            # A closed breaker has no row, so its first failure must bring its rule along.
            known = change.plan.breakers
            rules |= {name: rules.get(name) or known.get(name) for name in effect.gates}
        self.names = set() if _all_calm(rules, leaving) else set(rules)
        if self.names and not db.in_transaction(options().database):
            raise NeedsTransaction
        self._gates, self._now = gates.lock(self.names) if self.names else ({}, 0.0)
        self._before = {name: db.as_json(gate) for name, gate in self._gates.items()}
        for name, rule in rules.items():
            if rule is not None:
                self._gates.setdefault(name, Gate(rule)).rule = rule
        for gate in self._gates.values():
            gate.refresh(self._now)
        for change, effect in leaving:
            for name in filter(self._gates.__contains__, effect.gates):
                self._gates[name].leave(
                    _ticket(change.saga.id, effect.job), effect.healthy, self._now
                )
        for change in changes:
            change.effects = [e for e in change.effects if not isinstance(e, LeaveGates)]

    def holds(self, change: Change, job: Job) -> bool:
        """Hold the job at the first of its gates that has no room."""
        if not self.names:
            return False
        own = {name: self._gates[name] for name in rules_for(change, job)}
        for name, gate in own.items():
            if not gate.admits(self._now, called=job.called):
                gate.queued = True
                for other in own.values():
                    other.called.pop(_ticket(change.saga.id, job.ref.id), None)
                change.apply(WaitAtGate(job.ref, name))
                return True
        return False

    def claim(self, change: Change, job: Job, holder: str) -> Claim:
        if not self._gates:
            return Claim(job.ref, holder)
        names = tuple(rules_for(change, job))
        probes = [
            self._gates[n].enter(_ticket(change.saga.id, job.ref.id), self._now) for n in names
        ]
        return Claim(job.ref, holder, gates=names, probe=any(probes))

    def call_next(self) -> list[tuple[str, Notice]]:
        """The held jobs' step rows must have been written by now."""
        calls: list[tuple[str, Notice]] = []
        for name, gate in self._gates.items():
            if (places := gate.places_to_call(self._now)) > 0:
                limit = places + len(gate.called) + 1
                rows = gates.held_at(name, limit=limit)
                uncalled = [row for row in rows if _ticket(*row[:2]) not in gate.called]
                for saga_id, job_id, _ in uncalled[:places]:
                    gate.called[_ticket(saga_id, job_id)] = self._now
                    calls.append((saga_id, Call(job_id)))
                gate.queued = len(uncalled) > places
            if gate.queued and gate.recent and (wake_at := gate.wake_at(self._now)):
                # A rate's window may be shorter than the pause between sweeps.
                for _, _, queue in gates.held_at(name, limit=1):
                    sender.ring_later(queue, wake_at - self._now)
        return calls

    def save(self) -> None:
        kept = {name: gate for name, gate in self._gates.items() if not gate.blank}
        changed = {
            name: (text, gate.wake_at(self._now))
            for name, gate in kept.items()
            if (text := db.as_json(gate)) != self._before.get(name) or gate.queued
        }
        gates.save(changed, remove=self._before.keys() - kept.keys())


def _all_calm(rules: dict[str, Rule | None], leaving: list[tuple[Change, LeaveGates]]) -> bool:
    """A closed breaker that hears of no failure stays as it is, and so needs no lock."""
    breakers = all(rule is not None and rule.failures for rule in rules.values())
    healthy = all(effect.healthy is not False for _, effect in leaving)
    return not rules or (breakers and healthy and not gates.any_stored(rules))


def _ticket(saga_id: str, job_id: str) -> str:
    """How a gate names a job."""
    return f"{saga_id} {job_id}"


def rules_for(change: Change, job: Job) -> dict[str, Rule]:
    guards = change.plan.policy(job.ref).guards
    if not guards or job.mode is Mode.SETTLE:
        return {}
    keys = change.state.progress(job.ref).limit_keys
    return {f"{g.name}:{keys.get(g.name, '')}" if g.keyed else g.name: g.rule for g in guards}


@contextmanager
def admitting(batch: list[Change], ready: list[tuple[Change, Job]]) -> Iterator[Gatekeeper]:
    rules: dict[str, Rule | None] = {}
    for change, job in ready:
        if change.plan.guarded:
            rules |= rules_for(change, job)
    keeper = Gatekeeper(rules, batch)
    yield keeper
    if keeper.names:
        keeper.save()
        if carrier := next((change for change in batch if not change.broken), None):
            carrier.effects.append(StirGates(tuple(keeper.names)))


def stir(names: Collection[str], changes: Sequence[Change] = ()) -> list[tuple[str, Notice]]:
    """Let the changes' attempts out of their gates, and call the jobs for which there is room."""
    keeper = Gatekeeper(dict.fromkeys(names), changes)
    calls = keeper.call_next()
    keeper.save()
    return calls
