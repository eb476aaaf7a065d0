"""How much one link takes on, learnt from how long this process's steps have taken."""

from orchestrator.conf import options
from orchestrator.core.state import Job, Op
from orchestrator.execution.attempt import Attempt
from orchestrator.execution.change import Change
from orchestrator.running.crew import LANE_BUDGET

_LANE_TARGET = LANE_BUDGET * 0.6
_UNKNOWN_COST = 0.01

_costs: dict[tuple[int, str, Op], float] = {}


def note_timing(attempt: Attempt, seconds: float) -> None:
    kind = (attempt.saga.shape, attempt.job.ref.step, attempt.job.ref.op)
    _costs[kind] = 0.8 * _costs.get(kind, seconds) + 0.2 * seconds


class Room:
    """What a link can still start at once, beside the attempts that it has in flight."""

    def __init__(self, in_flight: list[Attempt]) -> None:
        calls = sum(attempt.policy.calls for attempt in in_flight)
        self._taken = len(in_flight)
        self._calls = options().concurrent_calls - calls
        # What joined a busy lane would wait behind a step that has already proved slow.
        self._lane_seconds = _LANE_TARGET if calls == len(in_flight) else 0.0
        self._closed = any(not attempt.job.shared for attempt in in_flight)

    def take(self, change: Change, job: Job) -> bool:
        full = self._closed or self._taken >= options().batch_size
        if full or (job.alone and self._taken) or not self._fits(change, job):
            return False
        self._taken += 1
        self._closed = job.alone
        return True

    def seal(self) -> bool:
        """Call it after taking jobs. Returns whether they share the process."""
        # A crash counts against a job that was claimed by itself, so nothing may join it.
        self._closed |= self._taken == 1
        return self._taken > 1

    @property
    def free_calls(self) -> int:
        return 0 if self._closed else self._calls

    def _fits(self, change: Change, job: Job) -> bool:
        if change.definition.plan.policy(job.ref).calls:
            if self._calls <= 0:
                return False
            self._calls -= 1
        else:
            if self._lane_seconds <= 0:
                return False
            kind = (change.saga.shape, job.ref.step, job.ref.op)
            self._lane_seconds -= _costs.get(kind, _UNKNOWN_COST)
        return True
