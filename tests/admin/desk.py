"""Sagas and a subscriber that give the operators' pages something to show."""

from dataclasses import dataclass
from datetime import timedelta

from django.contrib.auth.models import Permission, User
from django.test import Client

from orchestrator import (
    Breaker,
    Limit,
    Locks,
    Retry,
    Saga,
    Secret,
    StartOver,
    Subscriber,
    ask,
    event,
    on,
    pivot,
    retriable,
    step,
    wait_for,
)
from tests.lab.models import Gate
from tests.lab.script import LOG, Script, perform
from tests.lab.tuning import settings_env
from tests.support import wait_until

ROOT = "/admin/orchestrator/"
MARKUP = '<img src=x onerror="alert(1)">'
CARD = "4242424242424242"
ONCE = Retry(attempts=1)
DAY = timedelta(days=1)


@dataclass
class Claim:
    card: Secret[str] = CARD
    shop: str = "corner shop"
    twice: bool = False


class Refund(Saga[Claim]):
    name = "desk.refund"

    @step(db="inventory", no_undo=True)
    def look_up(self) -> Claim:
        return self.input

    review = ask(
        "review",
        choices=["approve", "deny"],
        refusals=["deny"],
        permission="auth.change_group",
        timeout=DAY,
    )

    @step(db="default", no_undo=True)
    def book(self) -> None:
        if self.input.twice and self.context.generation == 0:
            raise StartOver


class Audit(Saga[Claim]):
    name = "desk.audit"
    sign_off = ask("sign_off", choices=["sign"], permission="auth.delete_group")


class Errand(Saga[Script]):
    name = "desk.errand"

    @pivot(db="default")
    def begin(self) -> None:
        perform(self, "begin", db="default")

    @retriable(db="default", retry=ONCE)
    def finish(self) -> None:
        perform(self, "finish", db="default")


class Unserved(Saga[Script]):
    name = "desk.unserved"

    @step(db="default", no_undo=True, queue="desk.nobody")
    def wait(self) -> None: ...


class Seated(Saga[Script]):
    name = "desk.seated"
    locks = Locks(lambda self: self.input.locks)
    leave = wait_for("leave")


class Calling(Saga[Script]):
    name = "desk.calling"

    @step(
        external=True,
        no_undo=True,
        retry=ONCE,
        breaker=Breaker("desk.provider", failures=1, cooldown=DAY),
    )
    def call(self) -> None:
        perform(self, "call")


class Rationed(Saga[Claim]):
    name = "desk.rationed"

    @step(db="default", no_undo=True, limits=[Limit(rate=1, per=DAY, key=lambda s: s.input.shop)])
    def take(self) -> None: ...


@event("desk.charged")
@dataclass(frozen=True)
class Charged:
    card: Secret[str]
    note: str


@event("desk.charged")
@dataclass(frozen=True)
class ChargeSeen:
    """The subscriber's own class, which does not know that the card is secret."""

    card: str
    note: str


class Ledger(Subscriber):
    name = "desk.ledger"
    db = "inventory"

    @on(external=True, retry=ONCE)
    def enter(self, event: ChargeSeen) -> None:
        if not Gate.objects.using(LOG).filter(name="mended").exists():
            raise RuntimeError(f"cannot enter {event.card}: {event.note}")
        Gate.objects.using(LOG).create(name=f"entered {self.context.key}")


def start_desk_worker(start):
    return start(env=settings_env(LEASE=5), args=["--include=tests.admin.desk"])


def asking(saga=Refund, key="k", **claim):
    run = saga.start(Claim(**claim), key=key)
    wait_until(lambda: run.refresh().waiting_for())
    return run


def clerk(*codenames):
    """The client of a new member of staff who has only these permissions."""
    user = User.objects.create_user(f"clerk{User.objects.count()}", is_staff=True)
    user.user_permissions.set(Permission.objects.get(codename=name) for name in codenames)
    client = Client()
    client.force_login(user)
    client.name = user.username
    return client
