"""Events in words."""

from functools import lru_cache

from orchestrator.core import events as e
from orchestrator.core.records import Evidence, Response
from orchestrator.core.state import Mode
from orchestrator.core.values import HALT, Op, Ref
from orchestrator.observability import advice

_MODES = {
    Mode.RUN: "will be tried again",
    Mode.SETTLE: "will be settled from its idempotency record",
}
_FAILURES = {
    Evidence.REFUSED: "was refused",
    Evidence.DENIED: "was refused",
    Evidence.PERHAPS: "failed and is in doubt",
    Evidence.UNSTORED: "took effect, but has no result",
}
_WORDS = {
    Response.DONE: "was marked as done by a person",
    Response.NOT_DONE: "was marked as not done by a person",
    Response.DECLINE: "was declined by a person",
    Response.DISMISS: "was dismissed by a person",
}


def status(name: str) -> str:
    return name.replace("_", " ")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def duration(seconds: float) -> str:
    """In its two largest units, as in "2 h 5 min"."""
    if seconds < 0.9995:
        return f"{max(seconds, 0) * 1000:.0f} ms"
    if seconds < 9.95:
        return f"{seconds:.1f} s"
    left = round(seconds)
    parts: list[str] = []
    for unit, size in (("d", 86400), ("h", 3600), ("min", 60), ("s", 1)):
        count, left = divmod(left, size)
        if count or parts:
            parts.append(f"{count:,} {unit}" if count else "")
    return " ".join(parts[:2]).strip()


@lru_cache(maxsize=4096)
def subject(job: Ref, *, numbered: bool = False) -> str:
    """With `numbered`, the first item of a step has its number too."""
    name = f"{job.step}[{job.item}]" if job.item or numbered else job.step
    return {
        Op.DO: name,
        Op.CHECK: f"check of {name}",
        Op.UNDO: f"undo of {name}",
        Op.PREPARE: f"preparation of {job.step}",
        Op.LATE: f"late signal for {job.step}",
    }[job.op]


def describe(event: e.Event, method: str | None = None, words: str = "") -> str:
    """`method` is the name of the code that the event's job runs, and `words` what it did."""
    if (job := getattr(event, "job", None)) is None:
        return _about_saga(event)
    name = subject(job)
    if method and job.op is not Op.DO:
        name = method if method == job.step else f"{method} ({name})"
    return f"{name} {words or _about_job(event)}"


def _about_job(event: e.Event) -> str:
    match event:
        case e.Queued():
            return f"queued on {event.queue}" if event.queue else "queued"
        case e.AttemptStarted():
            return "started"
        case e.CommandSent():
            return f"sent the command {event.name}"
        case e.AwaitingCallback():
            return "is waiting for its callback"
        case e.HandedBack():
            return "was handed back before it began"
        case e.AttemptFailed():
            return f"did not succeed ({advice.fix_for(event.error) or event.error})"
        case e.Rescheduled():
            return _MODES[event.mode]
        case e.FoundNothing():
            return "found nothing"
        case e.Succeeded(blind=True):
            return "ran, but its answer does not show whether it reversed anything"
        case e.Succeeded():
            return "succeeded"
        case e.Failed():
            return f"{_FAILURES.get(event.evidence, 'failed')} ({event.error})"
        case e.Withdrawn():
            return "was withdrawn" + " and is in doubt" * (event.evidence is Evidence.PERHAPS)
        case e.SucceededLate():
            return "reported a late success"
        case e.Contradicted():
            return "turned out otherwise than had been concluded"
        case e.WrittenOff():
            return "is taken as failed"
        case e.Counted():
            return "counts after all"
        case e.HoldOpened():
            return f"needs a person ({event.hold.error})"
        case e.HoldClosed():
            return "no longer needs a person"
        case e.Answered():
            return _WORDS[event.word]
        case e.Acknowledged():
            return "has had its late outcome dealt with by a person"
        case e.Held() if event.gate == HALT:
            return "is held until a person has dealt with a late success"
        case e.Held():
            by = signature(event.reason, event.actor)
            return f"is held by {event.gate}" + (by and f" (set{by})")
        case e.Called():
            by = signature(event.reason, event.actor)
            return f"may go on (resumed{by})" if by else "may go on"
        case e.Hurried():
            return "will be tried now"
        case e.Resumed():
            return "will run again"
        case e.Waiting():
            return "is waiting"
        case e.SignalTaken():
            return "took its signal"
        case e.Extended():
            return "has a new deadline"
        case e.ChildStarted():
            return f"started the child saga {event.child}"
        case e.ChildRecalled():
            return "is cancelling its child saga"
    return event.kind.replace("_", " ")


def _about_saga(event: e.Event) -> str:
    match event:
        case e.Prepared() if event.locks:
            return f"asked for {_listed(event.locks)}"
        case e.Prepared():
            return f"{event.step} will run" + (f" {event.count} times" if event.count != 1 else "")
        case e.Skipped() | e.Passed():
            return f"{event.step} {event.kind}"
        case e.Curtailed():
            return f"the rest of {event.step} will not run"
        case e.SignalReceived():
            what = f"decided as {event.choice}" if event.choice else "signalled"
            return f"{event.name} {what}{signature(event.reason, event.actor)}"
        case e.Extended():
            return "has a new deadline"
        case e.EventsHeld():
            return f"{event.step} will publish {_listed(event.types)} on success"
        case e.Observed():
            failure = f" ({event.failure})" if event.failure else ""
            return f"{event.type} from {event.source}{failure}"
        case e.TimeoutPublished():
            return f"published {event.type}"
        case e.Upgraded():
            return f"moved to v{event.version}"
        case e.LocksTaken():
            return f"locked {_listed(tuple(event.tokens))}"
        case e.LocksLost():
            return f"lost {_listed(event.resources)}"
        case e.Interrupted():
            return f"to be undone only if its pivot turns out not to have succeeded ({event.cause})"
        case e.TooLate():
            return f"too late to undo anything ({event.cause})"
        case e.Turned():
            return f"undoing ({event.cause})"
        case e.Converted():
            return "converted from the format of an earlier release"
        case e.Committed():
            return "passed its pivot"
        case e.Questioned():
            fate = "held back" if event.questioned else "wanted after all"
            return f"{_listed(event.remedies)} {fate}"
        case e.ChildHalted():
            has = "has" if event.halted else "no longer has"
            return f"the child of {subject(event.started_by)} {has} a late success to deal with"
        case e.ParentHalted():
            return "halted with its family" if event.halted else "no longer halted"
        case e.Inherited():
            return f"took over from the child saga {event.leftovers.child}"
        case e.Replaced():
            return "no longer needed by its parent, which has started over"
        case e.Intervened():
            return f"{event.action} requested{signature(event.reason, event.actor)}"
        case e.PauseChanged():
            return "paused" if event.paused else "no longer paused"
        case e.StatusChanged():
            return f"now {status(event.status)}"
    return event.kind.replace("_", " ")


def signature(reason: str, actor: str) -> str:
    return (actor and f" by {actor}") + (reason and f": {reason}")


def _listed(names: tuple[str, ...]) -> str:
    return ", ".join(names[:5]) + (f" and {len(names) - 5} more" if len(names) > 5 else "")


def printable(text: str) -> str:
    """One line with no control characters, so that users' text cannot drive a terminal."""
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)
