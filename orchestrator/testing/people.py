"""What is shown to a person, and what the explorer does in that person's place."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

from orchestrator.api.dead_letters import dead_letters
from orchestrator.api.run import Run
from orchestrator.core.records import HoldKind, Response
from orchestrator.core.values import Op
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
    for hold in run.holds():
        identity = (run, hold.job, hold.kind, hold.error.code)
        handler = run._definition.code[hold.step].late if hold.job.op is Op.LATE else None
        why = f"{handler.__name__} fails with {hold.error}" if handler else hold.error
        complaint = f"{run!r} needs a person, and a retry does not help: {why}"
        if hold.kind is HoldKind.LATE_SUCCESS:
            # An undo that may have missed its action runs again. Anything else is put right.
            by_hand = Response.DISMISS in hold.answers
            yield Request(identity, complaint, partial(run.resolve, hold, done=by_hand), by_hand)
        elif Response.RETRY in hold.answers:
            yield Request(identity, complaint, partial(run.retry, "the faults are over"))
        elif hold.kind is HoldKind.IN_DOUBT and hold.answers:
            # Only someone who has looked at the other service can say how it turned out.
            yield Request(identity, complaint, partial(run.resolve, hold, done=False), by_hand=True)


def is_unconfirmed(run: Run) -> bool:
    return any(hold.kind is HoldKind.UNCONFIRMED for hold in run.holds())


def dead_letter_requests() -> Iterator[Request]:
    for alias in transactions.usable_aliases():
        for letter in (each for each in dead_letters(using=alias) if each.replayable):
            complaint = f"{letter.type} stays a dead letter: {letter.failure}"
            yield Request(letter.id, complaint, letter.replay)
