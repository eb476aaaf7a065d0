"""A transfer between two banks, after the saga tests of dtm.

As there, a branch that was tried is reverted even if it failed. Its undo then gets no amount, and
has nothing to do: each bank's step commits through the engine's barrier, or not at all.
"""

from dataclasses import dataclass
from datetime import timedelta
from decimal import Decimal

from orchestrator import Poll, Rejected, Retry, Saga, step
from tests.processes import faults
from tests.processes.models.dtm import PayeeAccount, PayerAccount

BRANCH = {
    "retry": Retry(attempts=3, backoff=timedelta(seconds=0.05)),
    "poll": Poll(every=timedelta(seconds=0.1), within=timedelta(hours=1)),
}
PAYER_BANK = {"db": "payment", "queue": "payment", **BRANCH}
PAYEE_BANK = {"db": "inventory", "queue": "inventory", **BRANCH}


@dataclass
class Order:
    payer: int
    payee: int
    amount: Decimal


class AlreadyFinished(Exception):
    pass


def submit(saga, order, *, gid):
    run = saga.start(order, key=gid)
    if run.ended:
        raise AlreadyFinished(f"{gid} is {run.status}")
    return run


class Transfer(Saga[Order]):
    name = "dtm.transfer"
    deadline = timedelta(minutes=1)

    @step(**PAYER_BANK)
    def trans_out(self) -> Decimal:
        return post("out", PayerAccount, self.input.payer, -self.input.amount)

    @trans_out.undo(on_refusal=True)
    def trans_out_revert(self, posted: Decimal | None) -> None:
        if posted is not None:
            post("out revert", PayerAccount, self.input.payer, -posted)

    @step(**PAYEE_BANK)
    def trans_in(self) -> Decimal:
        return post("in", PayeeAccount, self.input.payee, self.input.amount)

    @trans_in.undo(on_refusal=True)
    def trans_in_revert(self, posted: Decimal | None) -> None:
        if posted is not None:
            post("in revert", PayeeAccount, self.input.payee, -posted)


class ConcurrentTransfer(Transfer):
    name = "dtm.concurrent_transfer"

    trans_in = Transfer.trans_in.placed(after=[])


class OrderedTransfer(Transfer):
    """A concurrent transfer with a dependency edge, which is reversed for the undos."""

    name = "dtm.ordered_transfer"

    trans_in = Transfer.trans_in.placed(after=[Transfer.trans_out])


def post(branch, bank, number, amount):
    account = bank.locked(pk=number)
    if account.balance + amount < 0:
        raise Rejected("failure", "Insufficient balance")
    account.change(balance=account.balance + amount)
    # After the write, so that a fault leaves something to roll back.
    faults.reach(branch)
    return amount
