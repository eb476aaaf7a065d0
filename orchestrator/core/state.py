"""What is known about one saga. Times are seconds since its start, on the database's clock."""

from enum import StrEnum

from msgspec import Struct
from msgspec.structs import replace

from orchestrator.core.records import Evidence, Hold, Record
from orchestrator.core.values import (
    Failure,
    Lineage,
    Op,
    Ref,
    Status,
    Value,
)


class Mode(StrEnum):
    RUN = "run"
    SETTLE = "settle"  # seal the idempotency record, and so learn whether an attempt committed
    WAIT = "wait"  # for a signal, a timer, a callback or a child saga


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
    dropped: tuple[str, ...] = ()  # the names in the keys of steps that an upgrade left behind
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
