"""Takes steps through their breakers and limits, inside a transition."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager

from orchestrator.core.effects import LeaveGates, StirGates
from orchestrator.core.gates import Rule
from orchestrator.core.state import Job, Mode
from orchestrator.core.triggers import Call, Claim, Notice, WaitAtGate
from orchestrator.execution.change import Change
from orchestrator.running.gatekeeping import Gates, Leaving, rules_of
from orchestrator.running.gatekeeping import NeedsTransaction as NeedsTransaction


class Gatekeeper(Gates):
    def __init__(self, rules: dict[str, Rule | None], changes: Sequence[Change]) -> None:
        leaving = [(c, e) for c in changes for e in c.effects if isinstance(e, LeaveGates)]
        rules = dict(rules)
        for change, effect in leaving:
            # A closed breaker has no row, so its first failure must bring its rule along.
            known = change.plan.breakers
            rules |= {name: rules.get(name) or known.get(name) for name in effect.gates}
        super().__init__(
            rules, [Leaving(_ticket(c.saga.id, e.job), e.gates, e.healthy) for c, e in leaving]
        )
        for change in changes:
            change.effects = [e for e in change.effects if not isinstance(e, LeaveGates)]

    def holds(self, change: Change, job: Job) -> bool:
        """Hold the job at the first of its gates that has no room."""
        if not self.names:
            return False
        ticket = _ticket(change.saga.id, job.ref.id)
        if name := self.queue_at(rules_for(change, job), ticket, called=job.called):
            change.apply(WaitAtGate(job.ref, name))
        return name is not None

    def claim(self, change: Change, job: Job, holder: str) -> Claim:
        if not self._gates:
            return Claim(job.ref, holder)
        names = tuple(rules_for(change, job))
        probe = self.enter(names, _ticket(change.saga.id, job.ref.id))
        return Claim(job.ref, holder, gates=names, probe=probe)


def _ticket(saga_id: str, job_id: str) -> str:
    """How a gate names a job."""
    return f"{saga_id} {job_id}"


def rules_for(change: Change, job: Job) -> dict[str, Rule]:
    guards = change.plan.policy(job.ref).guards
    if not guards or job.mode is Mode.SETTLE:
        return {}
    keys = change.state.progress(job.ref).limit_keys
    return rules_of(guards, keys)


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
    calls = keeper.call_waiters()
    keeper.save()
    return [(step.saga_id, Call(step.job)) for step in calls]
