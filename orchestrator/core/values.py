"""The small values that all of the engine shares: statuses, failures and the names of jobs."""

from enum import StrEnum
from functools import lru_cache

from msgspec import Struct


class Status(StrEnum):
    PENDING = "pending"
    RUNNING = "running"
    WAITING = "waiting"
    COMPENSATING = "compensating"
    COMPLETED = "completed"
    COMPENSATED = "compensated"
    FAILED = "failed"
    COMPENSATION_FAILED = "compensation_failed"


ENDED = frozenset({Status.COMPLETED, Status.COMPENSATED})
NEEDS_PERSON = frozenset({Status.FAILED, Status.COMPENSATION_FAILED})
STOPPED = ENDED | NEEDS_PERSON

# The gate that holds a paused saga's jobs. Those of paused types and queues begin with it too.
PAUSE = "pause"
# The one that holds them while a contradiction in the family waits for a person.
HALT = "pause:halt"

_CENTURY = 100 * 365 * 86400.0


def bounded(seconds: float) -> float:
    """`timedelta.max` and `datetime.max` mean "never", and lie beyond what Postgres can store."""
    return max(-_CENTURY, min(seconds, _CENTURY))


class Value(Struct, frozen=True, omit_defaults=True, gc=False):
    """The base of the core's immutable values. None can be part of a reference cycle."""


class Failure(Value, frozen=True):
    code: str
    message: str = ""
    step: str | None = None
    item: int | None = None
    traceback: str = ""
    restart: bool = False  # the saga starts over once it has been undone

    def __str__(self) -> str:
        return f"{self.code}: {self.message}" if self.message else self.code


class Lineage(Value, frozen=True):
    """Where a saga or message comes from. Whatever it causes inherits this."""

    correlation: str = ""
    causation: str = ""
    depth: int = 0  # how many events led here
    trace: str = ""  # a W3C traceparent


class Op(StrEnum):
    PREPARE = "prepare"  # evaluate when=, for_each=, locks=, a computed timeout, limits' keys
    DO = "do"
    CHECK = "check"  # ask whether an action in doubt happened
    UNDO = "undo"
    LATE = "late"  # handle a signal that no wait took; the job's item is the signal's number


class Ref(Value, frozen=True, cache_hash=True):
    """Names a job and its idempotency key. A step with no `for_each` has the one item 0."""

    step: str
    op: Op = Op.DO
    item: int = 0
    generation: int = 0
    round: int = 0  # rises when an undo runs again under a new key

    @property
    @lru_cache(maxsize=4096)  # noqa: B019
    def id(self) -> str:
        suffix = f".{self.round}" if self.round else ""
        return f"{self.generation}:{self.step}:{self.item}:{self.op}{suffix}"

    @property
    def action(self) -> "Ref":
        return Ref(self.step, Op.DO, self.item, self.generation)

    @property
    def check(self) -> "Ref":
        return Ref(self.step, Op.CHECK, self.item, self.generation)

    @property
    def subject(self) -> "Ref":
        """A check or an undo is about its action. Any other job stands by itself."""
        return self.action if self.op in (Op.CHECK, Op.UNDO) else self

    def undo(self, round: int = 0) -> "Ref":
        return Ref(self.step, Op.UNDO, self.item, self.generation, round)
