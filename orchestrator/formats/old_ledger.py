"""From format 1's jobs and conclusions to today's jobs and evidence."""

from typing import Any

from msgspec.structs import replace

from orchestrator.core import evolve
from orchestrator.core.plan import Plan
from orchestrator.core.records import Evidence, Record, Response
from orchestrator.core.state import Job, State
from orchestrator.core.values import ENDED, Op, Ref
from orchestrator.formats import old_state as old
from orchestrator.formats.old_history import Grounds

_UNSTORABLE = "unstorable_result"


class Rebuilding:
    def __init__(self, was: old.State, plan: Plan, grounds: Grounds) -> None:
        self._was, self._plan, self._grounds = was, plan, grounds
        self._state = replace(evolve.copy(was.frame), ledger={})
        self._written_off: dict[str, dict[int, Evidence]] = {name: {} for name in was.steps}

    def state(self) -> State:
        """It has no holds yet."""
        was, state = self._was, self._state
        undos = {job.ref.action: job for job in was.jobs_of(Op.UNDO)}
        unusual = (
            Ref(name, Op.DO, item, was.generation)
            for name, progress in was.steps.items()
            for item in progress.unusual
        )
        for ref in dict.fromkeys((*unusual, *undos)):
            self._concluded(ref, undos.get(ref))
        for job in was.jobs.values():
            if job.ref.op is not Op.UNDO:
                self._unconcluded(job)
        for ref in self._grounds.done_by_hand:
            calls = ref.step in was.steps and self._plan.policy(ref).external
            if calls and ref.id not in state.ledger:
                self._enter(Record(ref, Evidence.PERHAPS, word=Response.DONE))
        begun = [job.ref.step for job in was.jobs_of(Op.DO) if not job.stray]
        for name, written_off in self._written_off.items():
            progress = state.steps[name]
            state.steps[name] = replace(progress, open=begun.count(name), written_off=written_off)
        return state

    def _unconcluded(self, job: old.Job) -> None:
        ref = job.ref
        if job.stray:
            self._written_off[ref.step][ref.item] = _assumed(self._was.unit(ref))
            self._enter(Record(ref, Evidence.CONFIRMED, late=True))
        elif job.mode == "check":
            self._enter(_stopped(job))
            if job.second_look:
                self._enter(Record(ref.check, Evidence.NOTHING, job.key_used_at, looks=1))
            check = job.today(ref=ref.check, executions=job.attempts, gates=(), probe=False)
            self._run(replace(check, doubt=job.sent, taken_on=False))
        elif not job.parked or job.is_parked_for(old.HELD_BACK):
            self._run(_going_on(job))
        else:
            record, step = self._enter(_stopped(job)), self._plan.by_name[ref.step]
            if step.check and ref.op is Op.DO and record.in_doubt:
                self._enter(Record(ref.check, Evidence.FAILED, record.at, error=job.error))

    def _concluded(self, ref: Ref, undo: old.Job | None) -> None:
        unit, step = self._was.unit(ref), self._plan.by_name[ref.step]
        at = self._grounds.given_up_at.get(ref, undo.key_used_at if undo else 0.0)
        action = Record(ref, old.EVIDENCE[unit.effect], at)
        if unit.revocable and not action.stands:
            action = replace(action, evidence=Evidence.DENIED)
        lowest = self._was.steps[ref.step].undone_from
        owed = action.stands or action.in_doubt or (step.undo_refused and unit.effect != "none")
        passed = lowest is not None and lowest <= ref.item
        undone = undo is None and bool(unit.verdict or unit.round or (owed and passed))
        error = self._grounds.errors.get(ref)
        if action.in_doubt and error and error.code == _UNSTORABLE and not (undone or self._ended):
            action = replace(action, evidence=Evidence.UNSTORED)

        came_late = unit.verdict or unit.round or (undo and undo.blind)
        if not action.stands or came_late or action.evidence is Evidence.UNSTORED:
            assumed = _assumed(unit) if action.succeeded else action.evidence
            self._written_off[ref.step][ref.item] = assumed
            if unit.verdict == "barred":
                action = replace(action, evidence=Evidence.FAILED)
            elif action.in_doubt and self._ended:
                # Its saga was closed with no watch kept. Only a result opens the matter again.
                action = replace(action, word=Response.DISMISS)
            if action.evidence is not assumed or action.stands or assumed is Evidence.PERHAPS:
                self._enter(action)

        for round in range(unit.round):
            self._enter(Record(ref.undo(round), Evidence.NOTHING))
        if undo is not None:
            self._undoing(action, undo)
        elif undone and ref.item in self._written_off[ref.step]:
            self._enter(self._closed_undo(action, unit))

    def _closed_undo(self, action: Record, unit: old.Unit) -> Record:
        ref = action.ref.undo(unit.round)
        # If its result came too, an ended saga has been through all that format 1 made of it.
        if ref in self._grounds.by_hand and not (action.stands and self._ended):
            return Record(ref, Evidence.FAILED, word=Response.DONE, blind=True)
        if unit.verdict == "found" or (action.stands and unit.verdict is None):
            return Record(ref, Evidence.CONFIRMED)
        # After an attempt in doubt, "nothing" may have meant that nothing was left.
        knows = self._plan.by_name[ref.step].undoes_remotely or ref not in self._grounds.doubted
        if unit.verdict == "barred" or (unit.verdict == "nothing" and knows):
            return Record(ref, Evidence.NOTHING, action.at, blind=True, looks=1)
        return Record(ref, Evidence.CONFIRMED, blind=True)

    def _undoing(self, action: Record, job: old.Job) -> None:
        ref, step = job.ref, self._plan.by_name[job.ref.step]
        job = replace(job, blind=job.blind or bool(job.executions and not action.stands))
        stuck = job.parked and not job.is_parked_for(old.HELD_BACK)
        if job.is_parked_for(old.LATE_SUCCESS) and ref.round:
            # The question is about the undo that has run, and not about the one that might.
            self._enter(Record(ref.undo(ref.round - 1), Evidence.CONFIRMED, blind=True))
        elif job.second_look and not _has_attempt_in_doubt(job):
            self._enter(Record(ref, Evidence.NOTHING, job.key_used_at, blind=True, looks=1))
            again = old.Job(ref.undo(ref.round + 1), job.queue, job.ready_at, held=job.held)
            if stuck:
                self._enter(Record(again.ref, Evidence.FAILED, job.ready_at, error=job.error))
            else:
                self._run(again.today(called=job.called))
        elif stuck:
            self._enter(_stopped(job))
        elif job.second_look:
            # Its key may replay "nothing", and a new one could reverse twice. A person must look.
            self._enter(Record(ref, Evidence.CONFIRMED, blind=True))
        elif action.in_doubt and not (step.undo_answers or job.executions):
            self._run(_going_on(job, ready_at=max(job.ready_at, action.at + step.settle)))
        else:
            self._run(_going_on(job))

    @property
    def _ended(self) -> bool:
        return self._state.status in ENDED

    def _enter(self, record: Record) -> Record:
        self._state.ledger[record.ref.id] = record
        return record

    def _run(self, job: Job) -> None:
        self._state.jobs[job.ref.id] = job


def _assumed(unit: old.Unit) -> Evidence:
    """What was known of an action before it succeeded late."""
    return Evidence.DENIED if unit.revocable else Evidence.PERHAPS


def _has_attempt_in_doubt(job: old.Job) -> bool:
    # Every command is in doubt until its reply, and format 1 did not clear that after one.
    replied = job.reply_by is not None and not job.attempts
    return job.holder is not None or (job.doubt and not replied)


def _going_on(job: old.Job, **changes: Any) -> Job:
    return job.today(error=None if job.parked else job.error, **changes)


def _stopped(job: old.Job) -> Record:
    evidence = Evidence.FAILED if job.executions else Evidence.UNSENT
    if job.doubt:
        unstored = job.ref.op is Op.DO and job.error and job.error.code == _UNSTORABLE
        evidence = Evidence.UNSTORED if unstored and job.parked else Evidence.PERHAPS
    return Record(
        job.ref,
        evidence,
        at=job.ready_at,
        blind=job.blind,
        error=job.error,
        executions=job.executions,
        key_used_at=job.key_used_at,
        seals=job.seals,
    )
