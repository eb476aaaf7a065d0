"""The sagas of the stored databases. A change to any graph here needs a new recording."""

from dataclasses import dataclass
from datetime import timedelta

from orchestrator import (
    Breaker,
    Callback,
    Command,
    Flow,
    Limit,
    Locks,
    Participant,
    Poll,
    Retry,
    Saga,
    Subscriber,
    Upgrade,
    ask,
    child,
    command,
    event,
    on,
    pivot,
    publish,
    retriable,
    sleep,
    step,
    undo_only,
    wait_for,
)
from tests.formats.world import SERVICE, world

ROUND = timedelta(hours=1)
#: Every timer outlasts two rounds, and runs out in the third.
TIMER = 2.5 * ROUND
TWICE = Retry(attempts=2, backoff=timedelta(seconds=5))
DB = {"db": SERVICE, "retry": TWICE}
CALL = {"external": True, "retry": TWICE}


class Base(Saga[str]):
    def _job(self, name):
        return f"{name} of {self.context.saga_id} in generation {self.context.generation}"

    def _act(self, name):
        return world.act(self.input, name, self.idempotency_key, job=self._job(name))

    def _undo(self, name, result):
        keys = {"key": self.idempotency_key, "action_key": self.action_key}
        return world.undo(self.input, name, result=result, **keys)

    def _request(self, name):
        token = self.context.callback_token
        world.request(self.input, name, self.idempotency_key, token, job=self._job(name))
        return Callback(within=TIMER)


class Reserving(Base):
    @step(**DB)
    def reserve(self) -> str:
        return world.write(self.input, "reserve")

    @reserve.undo(retry=TWICE)
    def release(self, reservation: str) -> None:
        assert reservation == f"reserve of {self.input}"
        world.write(self.input, "release", reverses="reserve")


class Charging(Reserving):
    @step(**CALL)
    def charge(self) -> str:
        return self._act("charge")

    @charge.undo(retry=TWICE)
    def refund(self, charge: str | None) -> bool:
        return self._undo("refund", charge)


class Order(Charging):
    name = "formats.order"

    @pivot(**CALL)
    def capture(self) -> str:
        assert self.result("charge").startswith("charge")
        return self._act("capture")

    @retriable(**CALL)
    def ship(self) -> str:
        return self._act("ship")

    @retriable(**DB)
    def file(self) -> str:
        return world.write(self.input, "file")


class Checked(Reserving):
    name = "formats.checked"

    @pivot(**CALL)
    def capture(self) -> str:
        return self._act("capture")

    @capture.check(retry=TWICE)
    def captured(self) -> str | None:
        world.move(self.input, "captured")
        return world.find(self.input, self.action_key)


class Polled(Reserving):
    name = "formats.polled"

    @step(**CALL, poll=Poll(every=timedelta(minutes=10), within=TIMER))
    def charge(self) -> str:
        return self._act("charge")

    @charge.undo
    def refund(self, charge: str | None) -> bool:
        return self._undo("refund", charge)


class Restarting(Base):
    name = "formats.restarting"

    @undo_only(**DB)
    def apologise(self) -> None:
        world.write(self.input, "apologise")

    go = wait_for("go", int)

    @step(**CALL)
    def charge(self) -> str:
        return self._act("charge")

    @charge.undo
    def refund(self, charge: str | None) -> bool:
        return self._undo("refund", charge)

    @pivot(**DB)
    def file(self) -> str:
        return world.write(self.input, "file")


class Parallel(Charging):
    name = "formats.parallel"

    @step(**CALL, after=[], when=lambda self: world.move(self.input, "wanted") == "ok")
    def wrap(self) -> str:
        return self._act("wrap")

    @wrap.undo
    def unwrap(self, wrapping: str | None) -> bool:
        return self._undo("unwrap", wrapping)

    @pivot(**DB)
    def file(self) -> str:
        return world.write(self.input, "file")


class Prepared(Base):
    name = "formats.prepared"

    @pivot(**DB)
    def file(self) -> str:
        return world.write(self.input, "file")

    @retriable(**CALL, when=lambda self: world.move(self.input, "wanted") == "ok")
    def ship(self) -> str:
        return self._act("ship")


# Callbacks


class CalledBack(Reserving):
    name = "formats.called_back"

    @step(**CALL)
    def charge(self) -> Callback[str]:
        return self._request("charge")

    @charge.undo(retry=TWICE)
    def refund(self, charge: str | None) -> bool:
        return self._undo("refund", charge)


class Silent(CalledBack):
    name = "formats.silent"

    def refund(self, charge: str | None) -> None:
        self._undo("refund", charge)


class CalledBackPivot(Reserving):
    name = "formats.called_back_pivot"

    @pivot(**CALL)
    def capture(self) -> Callback[str]:
        return self._request("capture")


class Remedied(Base):
    name = "formats.remedied"

    @pivot(**DB)
    def file(self) -> str:
        return world.write(self.input, "file")

    @retriable(**CALL)
    def ship(self) -> Callback[str]:
        return self._request("ship")

    @retriable(**CALL, remedies=ship)
    def voucher(self) -> str:
        return self._act("voucher")


# Other services


class Depot(Participant):
    name = "formats.depot"
    db = SERVICE
    queue = "formats.depot"

    @command
    def pick(self, order: str) -> str:
        return world.write(order, "pick")

    @pick.undo
    def put_back(self, picked: str) -> None:
        world.write(picked.removeprefix("pick of "), "put_back", reverses="pick")


class Remote(Base):
    name = "formats.remote"

    @step(remote=Depot.queue, retry=TWICE, timeout=TIMER)
    def pick(self) -> Command[str]:
        return Command("pick", self.input)

    @pick.undo(retry=TWICE)
    def put_back(self) -> Command[None]:
        return Command("put_back")

    @pivot(**CALL)
    def capture(self) -> str:
        return self._act("capture")


# Gates and locks. All the stored sagas share a database, so each gate serves one scenario.


class Broken(Base):
    name = "formats.broken"

    @pivot(external=True, breaker=Breaker("formats", failures=1, cooldown=timedelta(minutes=10)))
    def capture(self) -> str:
        return self._act("capture")


class Rationed(Base):
    name = "formats.rationed"

    @pivot(**CALL, limits=[Limit(rate=1, per=TIMER, key=lambda self: self.input)])
    def capture(self) -> str:
        return self._act("capture")


class OneAtOnce(Base):
    name = "formats.one_at_once"

    @pivot(**CALL, limits=[Limit(at_once=1, key=lambda self: self.input)])
    def capture(self) -> str:
        return self._act("capture")


class PausedType(Charging):
    name = "formats.paused_type"


class PausedQueue(Base):
    name = "formats.paused_queue"

    @pivot(**CALL, queue="formats.paused")
    def capture(self) -> str:
        return self._act("capture")


class Locking(Reserving):
    name = "formats.locking"
    locks = Locks(lambda self: self.input)

    go = wait_for("go", int)


class Impatient(Reserving):
    name = "formats.impatient"

    @pivot(**DB)
    def file(self) -> str:
        return world.write(self.input, "file")

    @retriable(**CALL, locks=Locks(lambda self: self.input, wait=False))
    def ship(self) -> str:
        return self._act("ship")


class LockingParent(Base):
    name = "formats.locking_parent"

    @child(Locking)
    def below(self) -> str:
        return self.input

    go = wait_for("go", int)


# Waits


class Waiting(Reserving):
    name = "formats.waiting"

    go = wait_for("go", int, timeout=TIMER)


class WaitingAfterPivot(Base):
    name = "formats.waiting_after_pivot"

    @pivot(**DB)
    def file(self) -> str:
        return world.write(self.input, "file")

    go = wait_for("go", int, timeout=TIMER)


class Collecting(Reserving):
    name = "formats.collecting"

    paid = wait_for("paid", int, until=lambda self, parts: sum(parts) >= 10, timeout=TIMER)

    @paid.late(**CALL)
    def send_back(self, part: int) -> None:
        self._act(f"send_back{part}")


class Asking(Reserving):
    name = "formats.asking"

    review = ask("review", choices=["yes", "no"], refusals=["no"], permission="auth.delete_user")


class Sleeping(Reserving):
    name = "formats.sleeping"

    nap = sleep(TIMER)


class Computed(Reserving):
    name = "formats.computed"

    go = wait_for("go", int, timeout=lambda self: TIMER, fallback=0)


class RenamedV1(Base):
    name = "formats.renamed"

    @step(**CALL)
    def charge(self) -> str:
        return self._act("charge")

    @charge.undo
    def refund(self, charge: str | None) -> bool:
        return self._undo("refund", charge)

    go = wait_for("go", int)


class Renamed(Base):
    name = "formats.renamed"
    version = 2
    upgrades = [Upgrade(version=1, renamed={"charge": "bill", "go": "proceed"})]

    @step(**CALL)
    def bill(self) -> str:
        return self._act("charge")

    @bill.undo
    def refund(self, charge: str | None) -> bool:
        return self._undo("refund", charge)

    proceed = wait_for("go", int)


# Items


class Items(Base):
    name = "formats.items"

    @step(**CALL, for_each=lambda self: list("abcd"), concurrency=2)
    def book(self, item: str) -> str:
        return self._act(item)

    @book.undo(retry=TWICE)
    def unbook(self, item: str, booking: str | None) -> bool:
        return self._undo(f"un{item}", booking)

    @pivot(**DB)
    def file(self) -> str:
        return world.write(self.input, "file")


class Partial(Base):
    name = "formats.partial"

    @step(**CALL, for_each=lambda self: list("abc"), partial=True)
    def book(self, item: str) -> Callback[str]:
        world.move(self.input, item)
        return self._request(item)

    @book.undo
    def unbook(self, item: str, booking: str | None) -> bool:
        return self._undo(f"un{item}", booking)

    go = wait_for("go", int)


# Families


class Leaf(Charging):
    name = "formats.leaf"


class Branch(Base):
    name = "formats.branch"

    @child(Leaf)
    def below(self) -> str:
        return self.input


class Root(Base):
    name = "formats.root"

    @child(Branch)
    def below(self) -> str:
        return self.input

    go = wait_for("go", int)


class Retrying(Base):
    name = "formats.retrying"

    @pivot(**DB)
    def file(self) -> str:
        return world.write(self.input, "file")

    @child(Leaf)
    def below(self) -> str:
        return self.input


# Events


@event("formats.sold")
@dataclass(frozen=True)
class Sold:
    order: str


@event("formats.mailed")
@dataclass(frozen=True)
class Mailed:
    order: str


@event("formats.opened")
@dataclass(frozen=True)
class Opened:
    order: str


@event("formats.spoiled")
@dataclass(frozen=True)
class Spoiled:
    order: str
    code: str = "spoiled"


@event("formats.closed")
@dataclass(frozen=True)
class Closed:
    order: str


@event("formats.dropped")
@dataclass(frozen=True)
class Dropped:
    order: str


class Announcing(Base):
    name = "formats.announcing"

    @step(**DB, no_undo=True)
    def announce(self) -> None:
        publish(Sold(self.input), on_success=True)

    go = wait_for("go", int)


class AnnouncingParent(Base):
    name = "formats.announcing_parent"

    @child(Announcing)
    def below(self) -> str:
        return self.input

    go = wait_for("go", int)


class Office(Subscriber):
    name = "formats.office"
    db = SERVICE

    @on(retry=TWICE)
    def count(self, event: Sold) -> None:
        world.write(event.order, "count")

    @on(**CALL)
    def mail(self, event: Mailed) -> None:
        world.act(event.order, "mail", self.idempotency_key, job=self.context.id)


class Followed(Flow):
    name = "formats.followed"
    progress = [Opened]
    failures = [Spoiled]
    completed = [Closed]
    compensated = [Dropped]
    quiet_after = TIMER


#: By name, the newest version.
CLASSES = {
    each.name: each
    for each in list(globals().values())
    if isinstance(each, type) and issubclass(each, Saga | Flow) and "name" in vars(each)
}
