"""What is shown to a person, and what the explorer does in that person's place."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

from orchestrator.api import repairs
from orchestrator.api.dead_letters import dead_letters
from orchestrator.api.run import Run
from orchestrator.core.state import NEEDS_PERSON
from orchestrator.testing import transactions


@dataclass(frozen=True)
class Request:
    """One thing that needs a person."""

    identity: object  # the same if it comes back
    complaint: str  # for when it does
    answer: Callable[[], None]
    #: Whether the person would first put the world right by hand, which the explorer cannot do.
    by_hand: bool = False


def requests_of(run: Run) -> Iterator[Request]:
    """The first is answered, and the saga then runs on before it is asked again."""
    retry = partial(run.retry, "the faults are over")
    if run.status in NEEDS_PERSON:
        failure = run.undo_failure or run.failure
        assert failure is not None
        complaint = f"{run!r} needs a person, and a retry does not help: {failure}"
        for job in sorted(run._state.jobs.values(), key=lambda job: not job.stray):
            if job.came_late:
                # An undo that may have missed a late success runs again. A stray is dealt with.
                name = repairs.name_of(run._saga, job.ref)
                resolve = partial(run.resolve, name, item=job.ref.item, done=job.stray)
                yield Request((run, job.ref), complaint, resolve, by_hand=job.stray)
        yield Request((run, failure.step, failure.item, failure.code), complaint, retry)
    for late in run.late_signals() if run._state.jobs else ():
        if (error := late.error) and (handler := run._definition.code[late.job.step].late):
            complaint = f"{run!r} needs a person, and a retry does not help: {handler.__name__}"
            yield Request((run, late.job), f"{complaint} fails with {error}", retry)


def dead_letter_requests() -> Iterator[Request]:
    for alias in transactions.usable_aliases():
        for letter in (each for each in dead_letters(using=alias) if each.replayable):
            complaint = f"{letter.type} stays a dead letter: {letter.failure}"
            yield Request(letter.id, complaint, letter.replay)
