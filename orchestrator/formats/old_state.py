"""A saga's state in format 1. Only what differs from today's is spelled out."""

from typing import Any, Literal

import msgspec

from orchestrator.core import state as new
from orchestrator.core.records import Evidence
from orchestrator.core.values import Failure, Op, Ref, Value

LATE_SUCCESS, HELD_BACK = "late_success", "held_back"

Effect = Literal["applied", "doubt", "refused", "failed", "none"]
EVIDENCE: dict[Effect, Evidence] = {
    "applied": Evidence.CONFIRMED,
    "doubt": Evidence.PERHAPS,
    "refused": Evidence.REFUSED,
    "failed": Evidence.FAILED,
    "none": Evidence.UNSENT,
}


class Unit(Value, frozen=True):
    """What became of one item's action."""

    effect: Effect = "applied"
    # What its undo said, if that ran without the result. "found" may be a person's word.
    verdict: Literal["found", "nothing", "silent", "barred"] | None = None
    round: int = 0  # of its latest undo
    revocable: bool = False  # a callback refused it


class Progress(new.Progress, frozen=True):
    unusual: dict[int, Unit] = {}
    halted: bool = False  # a remedy whose step has succeeded after all


class Job(new.Job, frozen=True):
    """A check was a mode of its action's job, and what needed a person stayed a job."""

    mode: Literal["run", "settle", "wait", "check", "parked"] = "run"  # type: ignore[assignment]
    second_look: bool = False  # it has found nothing once, and looks again under the same key
    stray: bool = False  # it succeeded after the saga had acted on its failure

    @property
    def parked(self) -> bool:
        return self.mode == "parked"

    def is_parked_for(self, code: str) -> bool:
        return self.parked and self.error is not None and self.error.code == code

    def today(self, **changes: Any) -> new.Job:
        mode = new.Mode.RUN if self.mode in ("check", "parked") else new.Mode(self.mode)
        return new.Job(**_shared(self, new.Job, mode=mode) | changes)


class _Changed(Value, frozen=True):
    generation: int = 0
    steps: dict[str, Progress] = {}
    jobs: dict[str, Job] = {}


class _Unchanged(new.State):
    steps: Any = None
    jobs: Any = None


class State:
    def __init__(self, stored: str) -> None:
        changed = msgspec.json.decode(stored, type=_Changed)
        self.steps, self.jobs = changed.steps, changed.jobs
        self.generation = changed.generation
        steps = {name: new.Progress(**_shared(x, new.Progress)) for name, x in self.steps.items()}
        # It started over only once nothing of a try could take effect, and then forgot that try.
        forgotten = new.Generation({}, Failure("start_over", restart=True))
        rest = msgspec.json.decode(stored, type=_Unchanged)
        earlier = (forgotten,) * self.generation
        #: All but the jobs, the ledger and the holds.
        self.frame = new.State(**_shared(rest, new.State, steps=steps, jobs={}, earlier=earlier))

    def unit(self, ref: Ref) -> Unit:
        return self.steps[ref.step].unusual.get(ref.item, Unit())

    def jobs_of(self, op: Op) -> list[Job]:
        return [job for job in self.jobs.values() if job.ref.op is op]


def _shared(value: msgspec.Struct, base: type[msgspec.Struct], **changes: Any) -> dict[str, Any]:
    return {name: getattr(value, name) for name in base.__struct_fields__} | changes
