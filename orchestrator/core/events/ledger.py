"""Evidence, what the saga and people conclude from it, and holds."""

from bisect import bisect

from orchestrator.core import edits
from orchestrator.core.events.base import Fact
from orchestrator.core.records import Evidence, Hold, Response
from orchestrator.core.state import State
from orchestrator.core.values import Failure, Op, Ref


class Succeeded(Fact, frozen=True):
    job: Ref
    blind: bool = False  # an undo whose answer does not show whether it reversed the action

    def apply(self, state: State) -> None:
        ref = self.job
        edits.conclude(state, ref)
        if ref.op is Op.UNDO:
            plain = not ref.round and ref.action.id not in state.ledger
            plain &= ref.item not in state.progress(ref).written_off
        else:
            plain = not (state.ledger and state.record(ref).late)
        if plain:
            state.jobs.pop(ref.id, None)
            edits.leave_out(state, ref)
        else:
            edits.write(state, ref, evidence=Evidence.CONFIRMED, blind=self.blind, error=None)


class SucceededLate(Fact, frozen=True):
    """It succeeded after the saga or a person had concluded otherwise."""

    job: Ref
    evidence: Evidence = Evidence.CONFIRMED
    blind: bool = False

    def apply(self, state: State) -> None:
        ref, record = self.job, state.record(self.job)
        edits.conclude(state, ref)
        late = record.late or ref.op is not Op.DO or not record.took_effect
        word = None if record.word is Response.NOT_DONE else record.word
        edits.write(state, ref, evidence=self.evidence, blind=self.blind, late=late, word=word)


class FoundNothing(Fact, frozen=True):
    """An undo or check saw no trace of its action."""

    job: Ref
    evidence: Evidence = Evidence.NOTHING
    lapsed: bool = False

    def apply(self, state: State) -> None:
        ref = self.job
        # The answer may be the one that the key's first attempt got.
        at, looks = state.jobs[ref.id].began_at, state.record(ref).looks + 1
        edits.write(
            state, ref, evidence=self.evidence, at=at, looks=looks, lapsed=self.lapsed, error=None
        )


class Failed(Fact, frozen=True):
    job: Ref
    error: Failure
    evidence: Evidence
    at: float
    sealed: bool = False  # its idempotency record is closed, so further attempts need a new one

    def apply(self, state: State) -> None:
        seals = state.record(self.job).seals + self.sealed
        edits.write(
            state, self.job, evidence=self.evidence, at=self.at, error=self.error, seals=seals
        )


class Withdrawn(Fact, frozen=True):
    job: Ref
    evidence: Evidence = Evidence.UNSENT
    at: float = 0.0

    def apply(self, state: State) -> None:
        ref = self.job
        if ref.op is Op.DO or self.evidence is not Evidence.UNSENT:
            edits.write(state, ref, evidence=self.evidence, at=self.at)
        else:
            del state.jobs[ref.id]


class TimedOut(Fact, frozen=True):
    """A wait gave up, and its saga goes on with the fallback."""

    job: Ref

    def apply(self, state: State) -> None:
        Succeeded(self.job).apply(state)
        edits.return_signals(state, self.job.step)


class Contradicted(Fact, frozen=True):
    """An action that a person gave as done was refused, or a failed child has had an effect."""

    job: Ref

    def apply(self, state: State) -> None:
        edits.amend(state, self.job, late=True)


class WrittenOff(Fact, frozen=True):
    """The saga goes on, forward or back, taking the action as failed."""

    job: Ref

    def apply(self, state: State) -> None:
        ref, record = self.job, state.record(self.job)
        edits.conclude(state, ref)
        written_off = {**state.steps[ref.step].written_off, ref.item: record.evidence}
        edits.change_step(state, ref.step, written_off=written_off)
        edits.return_signals(state, ref.step)
        if record.evidence in (Evidence.PERHAPS, Evidence.UNSTORED) or record.word or record.late:
            edits.amend(state, ref, error=None)
        else:
            edits.leave_out(state, ref)


class Counted(Fact, frozen=True):
    """A late success came before anything had relied on its failure."""

    job: Ref

    def apply(self, state: State) -> None:
        ref = self.job
        written_off = state.steps[ref.step].written_off.copy()
        del written_off[ref.item]
        edits.change_step(state, ref.step, written_off=written_off)
        edits.leave_out(state, ref)


class Questioned(Fact, frozen=True):
    """Whether these remedies wait for a person, since their step has succeeded after all."""

    remedies: tuple[str, ...]
    questioned: bool = True

    def apply(self, state: State) -> None:
        others = tuple(name for name in state.questioned if name not in self.remedies)
        state.questioned = others + self.remedies * self.questioned


class HoldOpened(Fact, frozen=True):
    hold: Hold

    @property
    def job(self) -> Ref:
        return self.hold.job

    def apply(self, state: State) -> None:
        place = bisect(state.holds, self.hold.urgency, key=lambda hold: hold.urgency)
        state.holds = (*state.holds[:place], self.hold, *state.holds[place:])


class HoldClosed(Fact, frozen=True):
    job: Ref
    number: int

    def apply(self, state: State) -> None:
        named = (self.number, self.job)
        state.holds = tuple(hold for hold in state.holds if (hold.number, hold.job) != named)


class Answered(Fact, frozen=True):
    """A person's word on a key."""

    job: Ref
    word: Response

    def apply(self, state: State) -> None:
        ref = self.job
        if ref.op is Op.DO and self.word is Response.DONE:
            edits.conclude(state, ref)
            edits.return_signals(state, ref.step)
        # A person, like an undo, can have seen only what had happened by then.
        blind = ref.op is Op.UNDO and not state.record(ref.action).stands
        edits.amend(state, ref, word=self.word, blind=blind)


class Acknowledged(Fact, frozen=True):
    """A person has put right what late evidence contradicted."""

    job: Ref

    def apply(self, state: State) -> None:
        edits.amend(state, self.job, late=False)
