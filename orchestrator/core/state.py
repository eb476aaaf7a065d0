"""What is known about one saga. Times are seconds since its start, on the database's clock."""

from enum import StrEnum
from functools import lru_cache

from msgspec import Struct
from msgspec.structs import replace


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


class Mode(StrEnum):
    RUN = "run"
    SETTLE = "settle"  # seal the idempotency record, and so learn whether an attempt committed
    WAIT = "wait"  # for a signal, a timer, a callback or a child saga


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


class Tries(Value, frozen=True, kw_only=True):
    """The attempts so far under one idempotency key."""

    attempts: int = 0  # those that count against the budget
    executions: int = 0  # all claims that may have run something
    shared: bool = False  # its process runs other work too, so a crash is not surely its fault
    crowded: bool = False  # it is one of very many calls in its process
    alone: bool = False  # it was lost in a batch and must now run by itself
    probe: bool = False  # the running attempt tests a half-open breaker
    doubt: bool = False  # an external attempt may have had its effect
    key_used_at: float = 0.0  # when the first attempt that may have left a trace began
    error: Failure | None = None

    @property
    def may_act(self) -> bool:
        """Whether it could have its effect even if it never runs again."""
        return self.doubt


class Job(Tries, frozen=True):
    """Work that is under way. When it ends, what it showed goes into the ledger."""

    ref: Ref
    queue: str = ""
    ready_at: float = 0.0
    mode: Mode = Mode.RUN
    holder: str | None = None  # the token of the claim that is running it
    blind: bool = False  # these three are as a record's
    began_at: float = 0.0
    seals: int = 0
    until: float | None = None  # when waiting or polling ends
    polling: bool = False
    taken_on: bool = False  # a poll has heard that the other service is at work under its key
    recalled: bool = False  # its child saga has been told to cancel
    held: str | None = None  # the gate at which it queues
    called: bool = False  # a gate has called it from its queue
    gates: tuple[str, ...] = ()  # those that its running attempt went through
    reply_by: float | None = None  # when its attempt's command times out

    @property
    def sent(self) -> bool:
        """Whether its running attempt is in a remote participant's hands."""
        return self.holder is not None and self.reply_by is not None

    @property
    def may_act(self) -> bool:
        return self.doubt or self.taken_on

    @property
    def idle(self) -> bool:
        """Whether it is between attempts."""
        return self.holder is None and self.mode is not Mode.WAIT

    @property
    def ready(self) -> bool:
        return self.holder is None and self.held is None and self.mode is not Mode.WAIT


class Evidence(StrEnum):
    """What the other service or database has shown about one key."""

    UNSENT = "unsent"
    FAILED = "failed"  # it was attempted, and surely had no effect
    REFUSED = "refused"
    DENIED = "denied"  # a "no" that is not final: a callback's, or an undo's that had the result
    NOTHING = "nothing"  # an undo or check surely found no trace of the action
    PERHAPS = "perhaps"
    UNSTORED = "unstored"  # it took effect, but its result could not be stored
    CONFIRMED = "confirmed"


class Response(StrEnum):
    """What a person can do about a hold."""

    RETRY = "retry"
    DONE = "done"
    NOT_DONE = "not_done"
    DECLINE = "decline"
    DISMISS = "dismiss"


class Record(Value, frozen=True):
    """The ledger's entry for one key."""

    ref: Ref
    evidence: Evidence = Evidence.UNSENT
    at: float = 0.0  # when its job ended or, if that found nothing, when it looked
    word: Response | None = None  # a person's
    late: bool = False  # the evidence came after the saga or a person had concluded otherwise
    blind: bool = False  # an undo that may have missed its action, which was not known to stand
    looks: int = 0  # how often a check has found nothing
    lapsed: bool = False  # a look came so long after the one before that it may have missed one
    error: Failure | None = None
    # What a retry needs to go on under the key:
    executions: int = 0
    key_used_at: float = 0.0
    began_at: float = 0.0  # when an undo or check made its first attempt
    seals: int = 0  # idempotency records closed as failures, and children replaced

    @property
    def took_effect(self) -> bool:
        return self.evidence in (Evidence.CONFIRMED, Evidence.UNSTORED)

    @property
    def succeeded(self) -> bool:
        """Whether it has a result to go on with."""
        return self.evidence is Evidence.CONFIRMED or self.word is Response.DONE

    @property
    def stands(self) -> bool:
        return self.took_effect or self.word is Response.DONE

    @property
    def in_doubt(self) -> bool:
        """Whether nobody, service or person, has said if it happened."""
        return self.evidence is Evidence.PERHAPS and self.word in (None, Response.DECLINE)


class HoldKind(StrEnum):
    FAILED = "failed"  # it cannot succeed, and has had no effect
    IN_DOUBT = "in_doubt"  # it cannot succeed, and may have had its effect
    LATE_SUCCESS = "late_success"  # evidence contradicts what the saga or a person concluded
    HELD_BACK = "held_back"  # a remedy whose step has succeeded after all
    CHILD = "child"  # one of those two in a child, where it is answered
    LATE_SIGNAL = "late_signal"
    UNCONFIRMED = "unconfirmed"  # an action in doubt that nothing will look for any more


class Hold(Value, frozen=True):
    """A reason why a person is needed."""

    kind: HoldKind
    job: Ref
    error: Failure
    answers: tuple[Response, ...] = ()
    evidence: Evidence | None = None  # the action's; with other evidence it is another hold
    retry_by: float | None = None  # after this, the other service may have forgotten the key
    number: int = 0  # of the event that opened it

    @property
    def halts(self) -> bool:
        """Whether no action or undo may begin anywhere in the family."""
        return self.kind in (HoldKind.LATE_SUCCESS, HoldKind.HELD_BACK, HoldKind.CHILD)

    @property
    def blocks(self) -> bool:
        """Whether the saga cannot end. Otherwise it is only listed."""
        return self.kind not in (HoldKind.LATE_SIGNAL, HoldKind.UNCONFIRMED)

    @property
    def urgency(self) -> tuple[bool, bool, bool]:
        """The lowest is to be answered first."""
        return not self.blocks, not self.halts, self.kind is HoldKind.HELD_BACK


class HeldSignal(Value, frozen=True):
    name: str
    number: int
    choice: str = ""
    answers: Ref | None = None  # a decision is good only for the job that asked, by its stored name


class Parent(Value, frozen=True):
    id: str
    job: Ref
    seals: int = 0  # tells this child from one that an operator's retry starts in its place
    key: str = ""  # the root saga's, which is the whole family's business key
    fingerprint: str = ""  # of the input of a per-item child


class Leftovers(Value, frozen=True):
    """What a child, undone because its parent starts over, keeps for the one that replaces it."""

    child: str
    step: str
    fingerprint: str = ""
    signals: tuple[HeldSignal, ...] = ()
    signal_count: int = 0
    signal_ids: tuple[str, ...] = ()
    passed: tuple[str, ...] = ()  # the undo-only steps that it came to
    below: tuple["Leftovers", ...] = ()  # those of its own children


class Direction(StrEnum):
    FORWARD = "forward"
    COMMITTED = "committed"
    UNDOING = "undoing"


class Phase(StrEnum):
    PREPARING = "preparing"
    LOCKING = "locking"
    ACTING = "acting"
    SKIPPED = "skipped"
    DECLINED = "declined"  # a person does not want the rest of this remedy


class Progress(Value, frozen=True):
    """How far a step has come. The defaults are those of a plain step that has succeeded.

    Items are counted, and only the unusual ones listed, so a wide step keeps the state small.
    """

    phase: Phase = Phase.ACTING
    count: int = 1
    begun: int = 1
    open: int = 0  # the items that have begun, and have neither succeeded nor been written off
    written_off: dict[int, Evidence] = {}  # those taken as failed, and on what evidence
    undone_from: int | None = None  # items with no record are undone from the last down to here
    until: float | None = None  # a wait's computed deadline
    lasts: float | None = None  # how long that gave it, which a retry gives it again
    limit_keys: dict[str, str] = {}
    signals: tuple[HeldSignal, ...] = ()  # those that a wait has taken
    stored_as: str | None = None  # its name when it ran, if an upgrade has changed that

    @property
    def over(self) -> bool:
        if self.phase is Phase.ACTING:
            return self.begun == self.count and not self.open
        return self.phase in (Phase.SKIPPED, Phase.DECLINED) and not self.open


class Generation(Value, frozen=True):
    """A try that has been undone, after which the saga started over."""

    steps: dict[str, Progress]
    failure: Failure


class State(Struct, omit_defaults=True):
    """Only events write to a state, and only to their caller's own copy."""

    id: str = ""
    events: int = 0
    status: Status = Status.PENDING
    steps: dict[str, Progress] = {}
    earlier: tuple[Generation, ...] = ()
    jobs: dict[str, Job] = {}
    ledger: dict[str, Record] = {}  # it leaves out what `record` can tell from the steps
    holds: tuple[Hold, ...] = ()  # the most urgent first
    committed: bool = False  # its pivot has succeeded or been skipped
    failure: Failure | None = None  # why the saga is being undone
    interruption: Failure | None = None  # a cancel or deadline that waits for the pivot's outcome
    questioned: tuple[str, ...] = ()  # remedies whose step has succeeded after all
    deadline: float | None = None
    overdue: bool = False  # its deadline passed after its pivot, or a flow's next event is late
    paused: bool = False
    asked_for_locks: bool = False
    locks: dict[str, int] = {}  # resource -> fencing token
    lost_locks: tuple[str, ...] = ()
    parent: Parent | None = None
    halted_by_parent: bool = False
    halted_by: dict[str, Ref] = {}  # the children, by id, that have a hold which halts the family
    recalled: bool = False  # it is undone because its parent starts over, and so does not itself
    replaced: bool = False  # its parent has done so, and has no more use for it
    leftovers: tuple[Leftovers, ...] = ()  # of its recalled children
    not_before: float = 0.0  # the pause before starting over
    passed_before: tuple[str, ...] = ()  # undo-only steps that an earlier generation came to
    signal_count: int = 0
    signal_ids: tuple[str, ...] = ()
    extension_ids: tuple[str, ...] = ()
    held_signals: tuple[HeldSignal, ...] = ()  # early ones, which no wait has taken yet
    lineage: Lineage | None = None
    holds_events: bool = False  # it or a child may have some to publish once it has completed
    seen: tuple[str, ...] = ()  # a flow's event types so far
    timed_out: bool = False  # a flow's timeout event has been published

    @property
    def generation(self) -> int:
        return len(self.earlier)

    def direction(self, generation: int) -> Direction:
        if self.failure_of(generation) is not None:
            return Direction.UNDOING
        return Direction.COMMITTED if self.committed else Direction.FORWARD

    def steps_of(self, generation: int) -> dict[str, Progress]:
        return self.earlier[generation].steps if generation < len(self.earlier) else self.steps

    def failure_of(self, generation: int) -> Failure | None:
        return self.earlier[generation].failure if generation < len(self.earlier) else self.failure

    def progress(self, ref: Ref) -> Progress:
        return self.steps_of(ref.generation).get(ref.step, UNTOUCHED)

    def record(self, ref: Ref) -> Record:
        """An action that plainly succeeded or failed has no entry of its own."""
        if (record := self.ledger.get(ref.id)) is not None:
            return record
        progress = self.progress(ref)
        if ref.op is not Op.DO or ref.item >= progress.begun or ref.id in self.jobs:
            return Record(ref)
        return Record(ref, progress.written_off.get(ref.item, Evidence.CONFIRMED))

    def is_open(self, action: Ref) -> bool:
        """Whether it has begun, and has neither succeeded nor been written off."""
        if action.id in self.jobs:
            return True
        record = self.ledger.get(action.id)
        concluded = record is None or record.succeeded
        return not concluded and action.item not in self.progress(action).written_off

    @property
    def halts(self) -> bool:
        """Whether it, or a saga below it, halts the family."""
        return bool(self.holds) and self.holds[0].halts

    @property
    def halted(self) -> bool:
        return self.halted_by_parent or self.halts

    @property
    def blocker(self) -> Failure | None:
        """The error that keeps the saga from going on without a person."""
        return self.holds[0].error if self.holds and self.holds[0].blocks else None

    @property
    def cause(self) -> Failure | None:
        """What to list it under. A late success must not pass for the failure that it disproves."""
        return self.blocker if self.halts else self.failure or self.blocker

    def times_out_at(self, job: Job) -> float | None:
        """A wait does not end while the family is halted, since a person may yet decline it."""
        if job.mode is Mode.WAIT:
            return None if self.halted else job.until
        return None if job.holder is None else job.reply_by

    @property
    def wake_at(self) -> float | None:
        """When time alone changes the saga."""
        soonest = self.deadline
        for job in self.jobs.values():
            if (at := self.times_out_at(job)) is not None:
                soonest = at if soonest is None else min(soonest, at)
        return soonest

    def deadline_of(self, wait: str | None) -> float | None:
        """That of an open wait or, for None, the saga's own."""
        if wait is None:
            return self.deadline
        job = self.jobs.get(Ref(wait, generation=self.generation).id)
        return job.until if job else None

    def stored(self, ref: Ref) -> Ref:
        """The name in a job's keys and payloads, which an upgrade must not change."""
        name = self.progress(ref).stored_as
        return ref if name is None else replace(ref, step=name)

    def current(self, stored: Ref) -> Ref:
        """The reverse of `stored`."""
        steps = self.steps_of(stored.generation)
        renamed = (name for name, step in steps.items() if step.stored_as == stored.step)
        return replace(stored, step=next(renamed, stored.step))

    def key(self, ref: Ref) -> str:
        """A job's idempotency key. A check has its action's."""
        return f"{self.id}:{self.stored(ref.action if ref.op is Op.CHECK else ref).id}"

    def record_key(self, job: Job) -> str:
        """That of its idempotency record. An operator's retry after a refusal needs a new one."""
        return self.key(job.ref) + (f"#{job.seals}" if job.seals else "")

    @property
    def origin(self) -> Lineage:
        """A saga that nothing else caused is its own correlation."""
        given = self.lineage or Lineage()
        return given if given.correlation else replace(given, correlation=self.id)


UNTOUCHED = Progress(begun=0)
