"""The life of a job, up to its end."""

from msgspec.structs import replace

from orchestrator.core import edits, tries
from orchestrator.core.events.base import Fact
from orchestrator.core.records import Evidence
from orchestrator.core.state import UNTOUCHED, Job, Mode, Phase, State
from orchestrator.core.values import Failure, Op, Ref, Status


class Queued(Fact, frozen=True):
    job: Ref
    queue: str = ""
    ready_at: float = 0.0
    until: float | None = None

    def apply(self, state: State) -> None:
        ref = self.job
        state.jobs[ref.id] = Job(ref, self.queue, self.ready_at, until=self.until)
        if ref.op is Op.DO:
            progress = state.steps.get(ref.step, UNTOUCHED)
            state.steps[ref.step] = replace(progress, open=progress.open + 1, begun=ref.item + 1)
        elif ref.op is Op.PREPARE:
            edits.change_step(state, ref.step, phase=Phase.PREPARING)
        elif ref.op is Op.LATE:
            edits.release_signal(state, ref.item)
        elif ref.op is Op.UNDO and not ref.round and ref.action.id not in state.ledger:
            edits.change_step(state, ref.step, undone_from=ref.item)


class Resumed(Fact, frozen=True):
    """It runs again under the same key, with a new budget."""

    job: Ref
    queue: str
    ready_at: float
    until: float | None = None
    vouched: bool = False  # a person says that no attempt so far had an effect

    def apply(self, state: State) -> None:
        ref, record = self.job, state.record(self.job)
        state.jobs[ref.id] = Job(
            ref,
            self.queue,
            self.ready_at,
            until=self.until,
            blind=record.blind,
            began_at=record.began_at,
            seals=record.seals,
            doubt=record.evidence in (Evidence.PERHAPS, Evidence.UNSTORED),
            error=record.error,
            executions=record.executions,
            key_used_at=self.ready_at if self.vouched else record.key_used_at,
        )
        edits.leave_out(state, ref.check)


class AttemptStarted(Fact, frozen=True):
    job: Ref
    holder: str
    shared: bool = False
    gates: tuple[str, ...] = ()
    probe: bool = False
    at: float = 0.0  # only for an external job
    crowded: bool = False
    blind: bool = False

    def apply(self, state: State) -> None:
        job_id = self.job.id
        job = tries.begin(
            state.jobs[job_id],
            now=self.at,
            shared=self.shared,
            crowded=self.crowded,
            probe=self.probe,
        )
        state.jobs[job_id] = replace(
            job,
            holder=self.holder,
            gates=self.gates,
            blind=self.blind,
            began_at=self.at if job.executions == 1 and job.ref.op is not Op.DO else job.began_at,
            called=False,
            polling=False,
            reply_by=None,
        )
        if state.status in (Status.PENDING, Status.WAITING) and self.job.op is not Op.LATE:
            state.status = Status.RUNNING


class CommandSent(Fact, frozen=True):
    job: Ref
    name: str
    reply_by: float

    def apply(self, state: State) -> None:
        # The broker may keep a copy for any time, so only a final reply clears the doubt.
        edits.change_job(state, self.job, reply_by=self.reply_by, doubt=True)


class AwaitingCallback(Fact, frozen=True):
    job: Ref
    until: float

    def apply(self, state: State) -> None:
        edits.change_job(state, self.job, holder=None, mode=Mode.WAIT, until=self.until, doubt=True)


class Waiting(Fact, frozen=True):
    job: Ref
    until: float | None = None

    def apply(self, state: State) -> None:
        edits.change_job(state, self.job, holder=None, mode=Mode.WAIT, until=self.until, attempts=0)


class StillPending(Fact, frozen=True):
    job: Ref
    ready_at: float
    taken_on: bool = False  # by another service, which may finish it unasked

    def apply(self, state: State) -> None:
        edits.change_job(
            state,
            self.job,
            holder=None,
            ready_at=self.ready_at,
            attempts=0,
            polling=True,
            taken_on=self.taken_on,
        )


class HandedBack(Fact, frozen=True):
    job: Ref

    def apply(self, state: State) -> None:
        state.jobs[self.job.id] = replace(tries.hand_back(state.jobs[self.job.id]), holder=None)


class AttemptFailed(Fact, frozen=True):
    job: Ref
    error: Failure
    counted: bool = True
    doubt: bool = False
    alone: bool = False

    def apply(self, state: State) -> None:
        job = state.jobs[self.job.id]
        # While settling, the error to report is still the one that led there.
        error = job.error or self.error if job.mode is Mode.SETTLE else self.error
        setback = tries.Setback(error, self.counted, self.doubt, self.alone)
        state.jobs[self.job.id] = replace(tries.after(job, setback), holder=None)


class Rescheduled(Fact, frozen=True):
    job: Ref
    ready_at: float
    mode: Mode = Mode.RUN

    def apply(self, state: State) -> None:
        edits.change_job(state, self.job, ready_at=self.ready_at, mode=self.mode, held=None)


class Hurried(Fact, frozen=True):
    job: Ref
    ready_at: float

    def apply(self, state: State) -> None:
        edits.change_job(state, self.job, ready_at=self.ready_at)


class Held(Fact, frozen=True):
    job: Ref
    gate: str
    reason: str = ""
    actor: str = ""

    def apply(self, state: State) -> None:
        edits.change_job(state, self.job, held=self.gate, called=False)


class Called(Fact, frozen=True):
    job: Ref
    reason: str = ""
    actor: str = ""

    def apply(self, state: State) -> None:
        edits.change_job(state, self.job, held=None, called=True)
