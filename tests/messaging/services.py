"""Subscribers, a flow and a participant that do what their messages tell them to."""

from dataclasses import dataclass, field
from datetime import timedelta
from types import SimpleNamespace

from django.db import transaction

from orchestrator import (
    Breaker,
    Failure,
    Flow,
    Limit,
    Participant,
    Retry,
    Subscriber,
    command,
    event,
    on,
    publish,
)
from tests.lab.sagas import Local
from tests.lab.script import Script, perform

THRICE = Retry(attempts=3, backoff=timedelta(seconds=0.02))
ONE_AT_A_TIME = Limit(at_once=1, name="single")


@event("lab.note")
@dataclass(frozen=True)
class Note:
    name: str
    does: list[str] = field(default_factory=lambda: ["apply"])


@event("lab.call")
@dataclass(frozen=True)
class CallOut(Note):
    pass


@event("lab.insisted")
@dataclass(frozen=True)
class Insisted(Note):
    pass


@event("lab.copied")
@dataclass(frozen=True)
class Copied(Note):
    pass


@event("lab.ping")
@dataclass(frozen=True)
class Ping:
    pass


@event("lab.hooked")
@dataclass(frozen=True)
class Hooked:
    pass


@event("lab.begin")
@dataclass(frozen=True)
class Begin:
    pass


def act(service, note, name=None, **more):
    context, name = service.context, name or note.name
    script = SimpleNamespace(
        context=context, idempotency_key=service.idempotency_key, input=Script({name: note.does})
    )
    about = {"id": context.id, "cause": context.causation_id, "correlation": context.correlation_id}
    return perform(script, name, **about, **more)


class Reader(Subscriber):
    name = "reader"
    db = "inventory"
    queue = "inventory"

    @on(retry=THRICE)
    def note(self, event: Note | Copied) -> None:
        act(self, event, db="inventory")

    @on(external=True, retry=THRICE, timeout=timedelta(seconds=1))
    def call_out(self, event: CallOut) -> None:
        publish(Note(f"after {event.name}"))
        act(self, event)

    @call_out.refused
    def declined(self, event: CallOut, failure: Failure) -> None:
        publish(Note(f"{failure.code}, in doubt: {self.in_doubt}"))

    @on(external=True, retry=THRICE)
    def insist(self, event: Insisted) -> None:
        act(self, event)

    @insist.failed
    def gave_up(self, event: Insisted, failure: Failure) -> None:
        publish(Note(f"{failure.code}, in doubt: {self.in_doubt}"))

    @on
    def hooked(self, event: Hooked) -> None:
        transaction.on_commit(lambda: publish(Note("from the hook")), using="inventory")

    @on
    def ping(self, event: Ping) -> None:
        publish(Ping())

    @on
    def begin(self, event: Begin) -> None:
        Local.start(Script(), key=self.context.key, using="inventory")


class SecondReader(Subscriber):
    name = "second_reader"
    db = "default"

    @on
    def copied(self, event: Copied) -> None:
        act(self, Note(f"second {event.name}"), db="default")


@event("lab.single")
@dataclass(frozen=True)
class Single(Note):
    pass


@event("lab.paced")
@dataclass(frozen=True)
class Paced(Note):
    pass


@event("lab.fragile")
@dataclass(frozen=True)
class Fragile(Note):
    pass


class Guarded(Subscriber):
    name = "guarded"
    db = "inventory"
    queue = "inventory"

    @on(external=True, limits=[ONE_AT_A_TIME])
    def single(self, event: Single) -> None:
        act(self, event)

    @on(limits=[Limit(rate=5, per=timedelta(seconds=0.2), key=lambda self: self.context.type)])
    def paced(self, event: Paced) -> None:
        act(self, event, db="inventory")

    @on(
        external=True,
        retry=THRICE,
        breaker=Breaker("fragile", failures=1, cooldown=timedelta(seconds=0.1)),
    )
    def fragile(self, event: Fragile) -> None:
        act(self, event)


def flow_event(name):
    return event(f"lab.flow.{name}")(dataclass(frozen=True)(type(name, (), {})))


Opened, Packed, Billed, Undone, Stalled = map(
    flow_event, ["opened", "packed", "billed", "undone", "stalled"]
)


@event("lab.flow.broke")
@dataclass(frozen=True)
class Broke:
    code: str
    message: str


class Parcel(Flow):
    name = "parcel"
    progress = [Opened]
    failures = [Broke]
    completed = [(Packed, Billed)]
    compensated = [Undone]


class Watched(Flow):
    name = "watched"
    progress = [Begin]
    pivot = [Sealed := flow_event("sealed")]
    completed = [flow_event("never")]
    compensated = [Abandoned := flow_event("abandoned")]
    quiet_after = timedelta(seconds=0.5)
    timeout_event = Stalled


class Janitor(Subscriber):
    name = "janitor"
    db = "inventory"

    @on
    def stalled(self, event: Stalled) -> None:
        if self.context.key != "ignored":
            publish(Watched.Abandoned())


class Far(Participant):
    name = "far"
    db = "inventory"
    queue = "shipping"

    @command
    def hold(self, note: Note) -> str:
        with transaction.atomic(using="inventory"):
            return act(self, note, db="inventory")

    @hold.undo
    def free(self, held: str, note: Note) -> None:
        act(self, note, db="inventory", result=held)

    @command(external=True)
    def book(self, note: Note) -> str:
        return act(self, note)

    @command(external=True, timeout=timedelta(seconds=1), key_window=timedelta(seconds=2))
    def forget(self, note: Note) -> str:
        return act(self, note)

    @book.undo
    def unbook(self, booked: str | None, note: Note) -> bool:
        act(self, note, result=booked, action_key=self.action_key)
        return True
