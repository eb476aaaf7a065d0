"""Sagas that take transfers and callbacks, with the money outside the database."""

from dataclasses import dataclass, field
from datetime import timedelta

from orchestrator import (
    Callback,
    Failure,
    Saga,
    Subscriber,
    event,
    on,
    pivot,
    retriable,
    sleep,
    step,
    undo_only,
    wait_for,
)
from tests.testing.bank import provider

DAY, MONTH = timedelta(days=1), timedelta(days=30)


@dataclass
class Desk:
    """`broken` names the methods that always raise."""

    broken: tuple[str, ...] = ()
    received: list[int] = field(default_factory=list)
    returned: dict[str, int] = field(default_factory=dict)
    token: str = ""

    def use(self, method):
        if method in self.broken:
            raise NotImplementedError(method)

    def pay(self, run):
        for wait in run.waiting_for():
            if wait.signal:
                self.received.append(100)
                run.signal(wait.signal, 100, id=f"transfer-{len(self.received)}")

    def give_back(self, pence, *, key, method):
        self.use(method)
        self.returned[key] = pence

    @property
    def balance(self):
        return sum(self.received) - sum(self.returned.values())


desk = Desk()


def taking_a_transfer(saga_name, *, then=True, **options):
    class Transfer(Saga[int]):
        name = saga_name

        @step(db="default", no_undo=True)
        def invoice(self) -> None: ...

        paid = wait_for("paid", int, **options)

        @paid.undo(external=True)
        def refund(self, pence: int) -> None:
            desk.give_back(pence, key=self.idempotency_key, method="refund")

        @paid.late(external=True)
        def send_back(self, pence: int) -> None:
            desk.give_back(pence, key=self.idempotency_key, method="send_back")

        if then:
            cooling_off = sleep(DAY)

    return Transfer


Timed = taking_a_transfer("kit_timed", timeout=DAY)
Untimed = taking_a_transfer("kit_untimed")
Abrupt = taking_a_transfer("kit_abrupt", then=False)


class PaysAfterwards(Saga[int]):
    name = "kit_pays_afterwards"

    @pivot(db="default")
    def ship(self) -> None: ...

    paid = wait_for("paid", int)

    @paid.late(external=True)
    def send_back(self, pence: int) -> None:
        desk.give_back(pence, key=self.idempotency_key, method="send_back")


class Halves(Saga[int]):
    name = "kit_halves"

    mine = wait_for("mine", int, after=[])
    yours = wait_for("yours", int, after=[])

    @mine.undo(external=True)
    def refund_mine(self, pence: int) -> None:
        desk.give_back(pence, key=self.idempotency_key, method="refund_mine")

    @yours.undo(external=True)
    def refund_yours(self, pence: int) -> None:
        desk.give_back(pence, key=self.idempotency_key, method="refund_yours")


class Checked(Saga[int]):
    name = "kit_checked"

    @undo_only(db="default")
    def apologise(self) -> None:
        desk.use("apologise")

    @pivot(external=True)
    def charge(self) -> str:
        return provider.charge(self.input, key=self.idempotency_key)

    @charge.check
    def charged(self) -> str | None:
        desk.use("charged")
        return self.action_key if self.action_key in provider.charges else None


class Remedied(Saga[int]):
    name = "kit_remedied"

    @pivot(db="default")
    def commit(self) -> None: ...

    @retriable(external=True)
    def wire(self) -> None:
        provider.charge(self.input, key=self.idempotency_key)

    @retriable(external=True, remedies=wire)
    def cheque(self) -> None:
        if not provider.charges:
            provider.charge(self.input, key=self.idempotency_key)


class Printed(Saga[int]):
    name = "kit_printed"

    @step(external=True)
    def render(self) -> Callback[str]:
        desk.token = self.context.callback_token
        return Callback(within=timedelta(hours=2))

    @render.undo
    def shred(self, document: str | None) -> bool:
        return provider.refund("print", key=self.idempotency_key)

    @pivot(db="default")
    def post(self) -> None: ...


class Silent(Saga[int]):
    """Its undo does not say whether it found anything."""

    name = "kit_silent"

    @step(external=True)
    def charge(self) -> None:
        provider.charge(self.input, key=self.idempotency_key)

    @charge.undo
    def refund(self) -> None:
        provider.refund(self.action_key, key=self.action_key)

    @pivot(db="default")
    def confirm(self) -> None: ...


def loan(months):
    def instalment(month):
        def collect(self) -> None:
            provider.charge(1, key=self.idempotency_key)

        collect.__name__ = f"collect_{month}"
        return retriable(external=True)(collect)

    def pay_out(self) -> None: ...

    body = {"name": f"kit_loan_{months}", "pay_out": pivot(db="default")(pay_out)}
    for month in range(months):
        body[f"month_{month}"] = sleep(MONTH)
        body[f"collect_{month}"] = instalment(month)
    return type(Saga)("Instalments", (Saga,), body)


class Endless(Saga[int]):
    name = "kit_endless"

    month = sleep(MONTH)

    @pivot(db="default")
    def renew(self) -> None:
        Endless.start(self.input + 1, key=f"month:{self.input + 1}")


@event("kit.asked")
@dataclass
class Asked:
    pass


@event("kit.withdrawn")
@dataclass
class Withdrawn:
    pass


def clerk():
    class Clerk(Subscriber):
        name = "kit_clerk"
        db = "default"

        @on
        def answer(self, event: Asked) -> None: ...

        @answer.refused
        def decline(self, event: Asked, failure: Failure) -> None:
            desk.use("decline")

        @on
        def forget(self, event: Withdrawn) -> None: ...

    return Clerk
