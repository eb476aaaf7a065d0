from orchestrator import Saga, child, step, wait_for
from tests.features.sagas.children import Leg
from tests.features.tools import DAY, DB, REMOTE, Order
from tests.lab.script import perform

DEPLOY_QUEUE = "features.deploy"


class Rolling(Saga[Order]):
    name = "features.rolling"

    @step(**REMOTE, no_undo=True, queue=DEPLOY_QUEUE)
    def first(self) -> None:
        perform(self, "first")

    go = wait_for("go")

    @step(**REMOTE, no_undo=True, queue=DEPLOY_QUEUE)
    def last(self) -> None:
        perform(self, "old_last")


class Loan(Saga[Order]):
    name = "features.loan"

    @step(**DB)
    def note(self) -> None:
        perform(self, "note", db="default")

    @note.undo
    def unnote(self) -> None:
        perform(self, "unnote", db="default")

    @step(**REMOTE)
    def hold(self) -> str:
        return perform(self, "hold")

    @hold.undo
    def release(self) -> None:
        perform(self, "release")

    signed = wait_for("signed", int, timeout=DAY)
    paid = wait_for("paid", int, timeout=DAY)


class Journey(Saga[Order]):
    name = "features.journey"

    @child(Leg)
    def leg(self) -> Order:
        return self.input

    home = wait_for("home")
