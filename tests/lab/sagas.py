from dataclasses import dataclass
from datetime import datetime, timedelta
from decimal import Decimal

from django.db import IntegrityError, transaction
from django.db.models import F
from django.utils import timezone

from orchestrator import Locks, Retry, Saga, pivot, retriable, sleep, step
from tests.lab.models import Effect, Seat
from tests.lab.script import Script, perform
from tests.lab.tasks import backend_pid

QUICK = Retry(attempts=3, backoff=timedelta(seconds=0.02))
SHORT = timedelta(seconds=0.6)


class Local(Saga[Script]):
    """Three database steps, on three queues and two databases."""

    name = "local"

    @step(db="inventory", queue="inventory", retry=QUICK)
    def a(self) -> str:
        return perform(self, "a", db="inventory")

    @a.undo(retry=QUICK)
    def undo_a(self, result: str) -> None:
        perform(self, "undo_a", db="inventory", got=result, why=self.failure.code)

    @step(db="default", queue="payment", retry=QUICK)
    def b(self) -> str:
        return perform(self, "b", db="default", saw=self.result(Local.a))

    @b.undo(retry=QUICK)
    def undo_b(self, result: str) -> None:
        perform(self, "undo_b", db="default", got=result)

    @step(db="inventory", queue="shipping", retry=QUICK)
    def c(self) -> str:
        return perform(self, "c", db="inventory")

    @c.undo(retry=QUICK)
    def undo_c(self, result: str) -> None:
        perform(self, "undo_c", db="inventory", got=result)


class Checkout(Saga[Script]):
    """Every kind of step, on the default queue."""

    name = "checkout"

    @step(db="inventory", retry=QUICK)
    def reserve(self) -> str:
        return perform(self, "reserve", db="inventory")

    @reserve.undo(retry=QUICK)
    def release(self, result: str) -> None:
        perform(self, "release", db="inventory", why=self.failure.code)

    @step(external=True, retry=QUICK, settle=timedelta(seconds=0.3))
    def authorize(self) -> str:
        return perform(self, "authorize")

    @authorize.undo(retry=QUICK)
    def void(self, hold: str | None) -> bool | None:
        said = perform(self, "void", got=hold, doubt=self.in_doubt, action=self.action_key)
        return True if isinstance(said, str) else said

    @pivot(external=True, retry=QUICK)
    def capture(self) -> str:
        return perform(self, "capture")

    @retriable(db="default", retry=QUICK)
    def ship(self) -> str:
        return perform(self, "ship", db="default")


class Checked(Checkout):
    name = "checked"

    @pivot(external=True, retry=QUICK, settle=timedelta(seconds=0.2))
    def capture(self) -> str:
        return perform(self, "capture")

    @capture.check(retry=QUICK)
    def captured(self) -> str | None:
        return perform(self, "captured")


class Hasty(Saga[Script]):
    """One short attempt per step."""

    name = "hasty"

    @step(db="inventory", retry=Retry(attempts=1), timeout=SHORT)
    def reserve(self) -> str:
        return perform(self, "reserve", db="inventory")

    @reserve.undo(timeout=timedelta(seconds=30))
    def release(self) -> None:
        perform(self, "release", db="inventory")

    @step(external=True, retry=Retry(attempts=1), timeout=SHORT, settle=timedelta(seconds=0.2))
    def charge(self) -> str:
        return perform(self, "charge")

    @charge.undo(timeout=timedelta(seconds=30))
    def refund(self, charge: str | None) -> bool | None:
        said = perform(self, "refund", got=charge)
        return True if isinstance(said, str) else said


class Persistent(Hasty):
    """The charge gets three short attempts."""

    name = "persistent"

    @step(external=True, retry=QUICK, timeout=SHORT, settle=timedelta(seconds=0.2))
    def charge(self) -> str:
        return perform(self, "charge")

    @charge.undo
    def refund(self, charge: str | None) -> bool:
        return bool(perform(self, "refund", got=charge, action=self.action_key))


class Longer(Local):
    name = "longer"

    @step(db="default", no_undo=True)
    def d(self) -> None:
        perform(self, "d", db="default")


class Urgent(Local):
    name = "urgent"
    deadline = timedelta(seconds=1.5)


class UrgentCheckout(Checkout):
    name = "urgent_checkout"
    deadline = timedelta(seconds=1.5)


class Locking(Saga[Script]):
    name = "locking"
    locks = Locks(lambda self: self.input.locks)

    @step(db="inventory")
    def first(self) -> None:
        perform(self, "first", db="inventory")

    @first.undo
    def undo_first(self) -> None:
        perform(self, "undo_first", db="inventory")

    @step(external=True, no_undo=True)
    def pause(self) -> None:
        perform(self, "pause")

    @step(db="inventory", no_undo=True, locks=Locks(lambda self: self.input.later_locks))
    def second(self) -> None:
        perform(self, "second", db="inventory")


class Impatient(Locking):
    name = "impatient"
    locks = Locks(lambda self: self.input.locks, wait=False)


@dataclass(frozen=True)
class Quote:
    price: Decimal
    at: datetime
    sizes: tuple[int, ...]
    by_id: dict[int, str]


class Typed(Saga[Quote]):
    name = "typed"

    @step(db="default", no_undo=True)
    def echo(self) -> Quote:
        return self.input

    @step(db="default", no_undo=True, when=lambda self: self.input.price > 100)
    def discount(self) -> Decimal:
        return self.result(Typed.echo).price / 10

    @step(external=True, queue="payment", no_undo=True)
    def total(self) -> Decimal:
        return self.result(Typed.echo).price - (self.result_or_none(Typed.discount) or 0)


class Sloppy(Saga[Script]):
    name = "sloppy"

    @step(db="default", no_undo=True, retry=QUICK)
    def swallow(self) -> None:
        effect = Effect.objects.create(key=self.context.key, name="swallow")
        try:
            Effect.objects.create(pk=effect.pk)
        except IntegrityError:
            return


class Hooked(Saga[Script]):
    name = "hooked"

    @step(db="default", no_undo=True, retry=QUICK)
    def write(self) -> str:
        transaction.on_commit(lambda: perform(self, "hook"))
        return perform(self, "write", db="default")


class Marking(Saga[Script]):
    name = "marking"

    @step(db="default", no_undo=True)
    def mark(self) -> int:
        return Seat.objects.create(pending_for=self.context.saga_id).pk

    @step(external=True, no_undo=True)
    def pause(self) -> None:
        perform(self, "pause")


class Seating(Saga[Script]):
    """Holds a lock on every seat's row while its script runs."""

    name = "seating"

    @step(db="inventory", no_undo=True, timeout=timedelta(seconds=4))
    def take(self) -> None:
        Seat.objects.using("inventory").update(released=F("released") + 1)
        perform(self, "take", db="inventory")


class Probing(Saga[Script]):
    """Says which Postgres connection its step ran on."""

    name = "probing"

    @step(db="inventory", no_undo=True, retry=Retry(attempts=1))
    def probe(self) -> int:
        return backend_pid("inventory")


class Untimed(Local):
    """For one test only, so that no earlier timing of its steps makes their batch smaller."""

    name = "untimed"


class Napping(Saga[Script]):
    name = "napping"

    nap = sleep(lambda self: timezone.now() + timedelta(hours=1))
