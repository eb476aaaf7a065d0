from dataclasses import dataclass
from datetime import timedelta
from decimal import Decimal

from django.utils import timezone

from orchestrator import Poll, Retry, Saga, StartOver, ask, pivot, retriable, sleep, step, wait_for
from tests.features.tools import DAY, DB, REMOTE, Order
from tests.lab.script import perform

PERMISSION = "auth.change_group"


@dataclass(frozen=True)
class Transfer:
    amount: Decimal


def patience(saga):
    return timedelta(seconds=saga.input.seconds)


class Holding(Saga[Order]):
    @step(**REMOTE)
    def hold(self) -> None:
        perform(self, "hold")

    @hold.undo
    def release(self) -> None:
        perform(self, "release", why=self.failure.code)


class Napping(Holding):
    name = "features.napping"
    nap = sleep(lambda self: timezone.now() + patience(self) if self.input.flag else patience(self))

    @step(**REMOTE, no_undo=True)
    def last(self) -> None:
        perform(self, "last")


class Invoice(Holding):
    name = "features.invoice"
    deadline = 7 * DAY
    paid = wait_for("paid", Transfer, timeout=patience)


class Refunding(Holding):
    name = "features.refunding"
    paid = wait_for("paid", Transfer, timeout=patience)

    @paid.late(**DB, retry=Retry(attempts=1))
    def send_back(self, transfer: Transfer) -> None:
        perform(self, "send_back", db="default", amount=str(transfer.amount))


class Lenient(Saga[Order]):
    name = "features.lenient"
    tip = wait_for("tip", Transfer, timeout=timedelta(seconds=0.1), fallback=Transfer(Decimal(0)))
    note = wait_for("note", str, timeout=timedelta(seconds=0.1), fallback=None)


class Instalments(Holding):
    name = "features.instalments"
    paid = wait_for(
        "paid",
        Transfer,
        timeout=patience,
        until=lambda self, transfers: sum(transfer.amount for transfer in transfers) >= 10,
    )


class Reviewed(Saga[Order]):
    name = "features.reviewed"
    ready = wait_for("ready", when=lambda self: self.input.flag)
    review = ask(
        "review",
        choices=["allow", "deny"],
        permission=PERMISSION,
        timeout=patience,
        fallback="deny",
    )

    @step(**REMOTE, no_undo=True, when=lambda self: self.result(Reviewed.review).choice == "allow")
    def last(self) -> None:
        perform(self, "last", by=self.result(Reviewed.review).by)


class Delivery(Saga[Order]):
    name = "features.delivery"

    @pivot(**DB)
    def charge(self) -> None: ...

    delivered = wait_for("delivered", timeout=patience)
    what_now = ask(
        "what_now", choices=["resend", "drop"], permission=PERMISSION, remedies=delivered
    )

    @retriable(**REMOTE, when=lambda self: self.result_or_none(Delivery.what_now))
    def make_good(self) -> None:
        perform(self, self.result(Delivery.what_now).choice)


class Repriced(Saga[Order]):
    name = "features.repriced"
    paid = wait_for("paid", Transfer)
    review = ask("review", choices=["allow", "deny"], permission=PERMISSION, refusals=["deny"])

    @step(**DB, no_undo=True)
    def book(self) -> None:
        if self.context.generation == 0:
            raise StartOver


class Polling(Holding):
    name = "features.polling"

    @step(
        **REMOTE,
        no_undo=True,
        retry=Retry(attempts=1),
        poll=Poll(every=timedelta(seconds=0.05), within=DAY),
    )
    def look(self) -> str:
        return perform(self, "look")


class BriefPolling(Holding):
    name = "features.brief_polling"

    @step(
        **DB, no_undo=True, poll=Poll(every=timedelta(seconds=0.05), within=timedelta(seconds=0.3))
    )
    def look(self) -> str:
        return perform(self, "look", db="default")
