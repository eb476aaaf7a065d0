from dataclasses import dataclass, replace

from orchestrator import Saga, Upgrade, child, step, wait_for
from tests.features.sagas import old_release
from tests.features.sagas.children import Leg
from tests.features.tools import DAY, DB, REMOTE, Order
from tests.lab.script import perform


class Rolling(old_release.Rolling):
    version = 2

    @step(**REMOTE, no_undo=True, queue=old_release.DEPLOY_QUEUE)
    def last(self) -> None:
        perform(self, "new_last")

    @step(**REMOTE, no_undo=True, queue=old_release.DEPLOY_QUEUE)
    def added(self) -> None:
        perform(self, "added")


@dataclass(frozen=True)
class Hold:
    reference: str


class Loan(Saga[Order]):
    name = "features.loan"
    version = 2
    upgrades = (
        Upgrade(
            version=1,
            input=lambda order: replace(order, label="moved"),
            renamed={"note": "record", "hold": "reserve", "signed": "signature"},
            skipped=["screen"],
            results={"record": lambda nothing: 7, "reserve": Hold, "paid": str},
        ),
    )

    @step(**DB)
    def record(self) -> int:
        perform(self, "record", db="default")
        return 1

    @record.undo
    def unrecord(self, number: int) -> None:
        perform(self, "unrecord", db="default", got=number)

    @step(**REMOTE)
    def reserve(self) -> Hold:
        return Hold(perform(self, "reserve"))

    @reserve.undo
    def unreserve(self, hold: Hold | None) -> None:
        perform(self, "unreserve", got=hold.reference, action=self.action_key)

    signature = wait_for("signed", int, timeout=DAY)

    @step(**REMOTE, no_undo=True)
    def screen(self) -> None:
        perform(self, "screen")

    paid = wait_for("paid", str, timeout=DAY)

    @step(**REMOTE, no_undo=True)
    def last(self) -> None:
        perform(self, "last", label=self.input.label, paid=self.result(Loan.paid))


class Journey(Saga[Order]):
    name = "features.journey"
    version = 2
    upgrades = (Upgrade(version=1, renamed={"leg": "outward"}),)

    @child(Leg)
    def outward(self) -> Order:
        return self.input

    home = wait_for("home")
