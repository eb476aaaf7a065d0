"""How much one link takes on, learnt from how this process's steps have behaved."""

from orchestrator.conf import options
from orchestrator.core.state import Job
from orchestrator.core.values import Op
from orchestrator.execution.attempt import Attempt
from orchestrator.execution.change import Change
from orchestrator.running.crew import LANE_BUDGET

_LANE_TARGET = LANE_BUDGET * 0.35
_UNKNOWN_COST = 0.01
# A call that takes longer is not worth keeping a worker's slot waiting for.
_SLOW_CALL = 0.02

Kind = tuple[int, str, Op]

_costs: dict[Kind, float] = {}
# For how many more calls a kind is taken to use the ORM. Until one has finished, it is.
_connects: dict[Kind, int] = {}
_CONNECTION_MEMORY = 100


def _kind(shape: int, job: Job) -> Kind:
    return shape, job.ref.step, job.ref.op


def note_timing(attempt: Attempt, seconds: float) -> None:
    kind = _kind(attempt.saga.shape, attempt.job)
    _costs[kind] = 0.8 * _costs.get(kind, seconds) + 0.2 * seconds
    _connects[kind] = (
        _CONNECTION_MEMORY if attempt.connected else max(_connects.get(kind, 0) - 1, 0)
    )


def lingers(attempt: Attempt) -> bool:
    """Whether it is a call that can go on while its process turns to other work."""
    job = attempt.job
    return attempt.policy.calls and job.shared and _is_slow(_kind(attempt.saga.shape, job))


def _may_connect(kind: Kind) -> bool:
    return _connects.get(kind, 1) > 0


def _is_slow(kind: Kind) -> bool:
    return _costs.get(kind, 0.0) >= _SLOW_CALL


class Room:
    """What a link can still start at once, beside the attempts that it has in flight."""

    def __init__(self, in_flight: list[Attempt], *, parked: bool = False) -> None:
        settings = options()
        calls = [_kind(a.saga.shape, a.job) for a in in_flight if a.policy.calls]
        # A parked link's process goes on to other tasks, which count as company.
        self._in_flight = len(in_flight) + parked
        self._at_work = sum(not lingers(attempt) for attempt in in_flight) + parked
        self._calls = settings.concurrent_calls - len(calls)
        self._connected = settings.connected_calls - sum(map(_may_connect, calls))
        self._turns = settings.batch_size
        # What joined a busy lane would wait behind a step that has already proved slow.
        self._lane_seconds = 0.0 if parked or len(calls) < len(in_flight) else _LANE_TARGET
        self._closed = any(not attempt.job.shared for attempt in in_flight)
        self._taken = 0
        self._alone = self._lingers = False

    def take(self, change: Change, job: Job) -> bool:
        if self._closed or (job.alone and self._at_work + self._taken):
            return False
        kind = _kind(change.saga.shape, job)
        calls = change.plan.policy(job.ref).calls
        if not (self._take_call(kind) if calls else self._take_turn(kind)):
            return False
        self._taken += 1
        self._closed = self._alone = job.alone
        self._lingers = calls and _is_slow(kind)
        return True

    def seal(self) -> bool:
        """Call it after taking jobs. Returns whether they may share the process."""
        shared = not self._alone and (self._in_flight + self._taken > 1 or self._lingers)
        # A crash counts against a job that was claimed by itself, so nothing may join it.
        self._closed |= bool(self._taken) and not shared
        return shared

    @property
    def crowded(self) -> bool:
        return options().concurrent_calls - self._calls > options().connected_calls

    @property
    def free_calls(self) -> int:
        return 0 if self._closed else self._calls

    def _take_call(self, kind: Kind) -> bool:
        connects = _may_connect(kind)
        if self._calls <= 0 or (connects and self._connected <= 0):
            return False
        self._calls -= 1
        self._connected -= connects
        return True

    def _take_turn(self, kind: Kind) -> bool:
        cost, first = _costs.get(kind, _UNKNOWN_COST), self._lane_seconds == _LANE_TARGET
        # A slow job runs only by itself: its neighbours' outcomes would wait for it.
        if self._turns <= 0 or not (first or cost < self._lane_seconds):
            return False
        self._turns -= 1
        self._lane_seconds -= cost
        return True
