"""Holding back the jobs of paused sagas, types and queues as they come up for a claim."""

import time

from orchestrator.conf import options
from orchestrator.core.state import Job
from orchestrator.core.triggers import WaitAtGate
from orchestrator.core.values import PAUSE
from orchestrator.execution.change import Change
from orchestrator.store import pauses
from orchestrator.transport.chains import broker_queue

#: For how long a process trusts what it last read.
NOTICE_SECONDS = 0.25

_known: dict[str, tuple[float, dict[str, tuple[str, str]]]] = {}


def saga_gate(name: str) -> str:
    return f"{PAUSE}:saga:{name}"


def queue_gate(queue: str) -> str:
    return f"{PAUSE}:queue:{queue}"


def passing(ready: list[tuple[Change, Job]]) -> list[tuple[Change, Job]]:
    """Hold the jobs that a pause covers, and return the rest."""
    in_force = _in_force() if ready else {}
    if not (in_force or any(change.state.paused for change, _ in ready)):
        return ready
    return [(change, job) for change, job in ready if not _holds(change, job, in_force)]


def _holds(change: Change, job: Job, in_force: dict[str, tuple[str, str]]) -> bool:
    if change.state.paused:
        change.apply(WaitAtGate(job.ref, PAUSE))
        return True
    for gate in (saga_gate(change.saga.name), queue_gate(broker_queue(job.queue))):
        if gate in in_force:
            change.apply(WaitAtGate(job.ref, gate, *in_force[gate]))
            return True
    return False


def note_none(*, as_of: float) -> None:
    """For a caller whose own query has just shown that no pause is in force."""
    _known[options().database] = as_of, {}


def _in_force() -> dict[str, tuple[str, str]]:
    home, now = options().database, time.monotonic()
    if home not in _known or now >= _known[home][0] + NOTICE_SECONDS:
        _known[home] = now, pauses.in_force()
    return _known[home][1]
