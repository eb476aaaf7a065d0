from decimal import Decimal

import pytest
from django.utils import timezone

from tests.processes import faults
from tests.processes.models.dtm import PayeeAccount, PayerAccount
from tests.processes.sagas.dtm import (
    AlreadyFinished,
    ConcurrentTransfer,
    Order,
    OrderedTransfer,
    Transfer,
    submit,
)
from tests.processes.tools import eventually, finish, trace

BOTH_REVERTED = ["trans_out", "trans_in FAILS", "trans_in_revert", "trans_out_revert"]
OUT_REVERTED = ["trans_out FAILS", "trans_out_revert"]


@pytest.fixture(autouse=True)
def _accounts(transactional_db):
    PayerAccount.objects.create(pk=1, balance=100)
    PayeeAccount.objects.create(pk=2, balance=100)


def transfer(saga=Transfer, amount=30):
    return submit(saga, Order(payer=1, payee=2, amount=Decimal(amount)), gid="gid")


def balances():
    return PayerAccount.objects.get().balance, PayeeAccount.objects.get().balance


@pytest.mark.parametrize("saga", [Transfer, OrderedTransfer])
def test_rollback(saga):
    faults.inject("in", "refused")

    run = finish(transfer(saga))

    assert (run.status, trace(run)) == ("compensated", BOTH_REVERTED)
    assert balances() == (100, 100)


def test_rollback_order():
    faults.inject("out", "refused")

    run = finish(transfer(OrderedTransfer))

    assert (run.status, trace(run)) == ("compensated", OUT_REVERTED)
    assert faults.calls("in") == []
    assert balances() == (100, 100)


def test_committed_ongoing():
    faults.inject("out", "pending")
    run = transfer(ConcurrentTransfer)
    eventually(run, lambda: run.status == "waiting")

    assert trace(run) == ["trans_in"]
    assert balances() == (100, 130)

    faults.clear("out")

    assert trace(finish(run)) == ["trans_in", "trans_out"]
    assert balances() == (70, 130)


def test_a_concurrent_branch_is_reverted_when_the_other_fails():
    faults.inject("out", "pending")
    run = transfer(ConcurrentTransfer)
    eventually(run, lambda: run.status == "waiting")

    PayerAccount.objects.update(balance=0)

    assert finish(run).status == "compensated"
    assert sorted(trace(run)[2:]) == ["trans_in_revert", "trans_out_revert"]
    assert balances() == (0, 100)


def test_timeout():
    faults.inject("out", "pending")
    run = transfer()
    eventually(run, lambda: len(faults.calls("out")) > 3)  # polling spends no attempts

    run.extend(until=timezone.now())

    assert (finish(run).status, run.failure.code) == ("compensated", "deadline")
    assert trace(run) == OUT_REVERTED
    assert faults.calls("in") == []
    assert balances() == (100, 100)


def test_retry_limit():
    faults.inject("in", "down")

    run = finish(transfer())

    assert (run.status, trace(run)) == ("compensated", BOTH_REVERTED)
    assert len(faults.calls("in")) == 3
    assert balances() == (100, 100)


def test_rollback_wait():
    run = transfer(amount=101).wait()

    assert (run.status, run.failure.message) == ("compensated", "Insufficient balance")
    assert balances() == (100, 100)


def test_failed():
    faults.inject("in", "refused")
    faults.inject("out revert", "down", times=1)
    faults.inject("out revert", "slow")
    run = transfer()
    eventually(run, lambda: len(faults.calls("out revert")) == 2)

    assert run.refresh().status == "compensating"
    assert balances() == (70, 100)

    faults.clear("out revert")

    assert (finish(run).status, trace(run)) == ("compensated", BOTH_REVERTED)
    assert balances() == (100, 100)


def test_abnormal():
    faults.inject("out", "pending")
    first, second = transfer(), transfer()
    faults.clear("out")

    assert (second.id, second.created) == (first.id, False)
    assert trace(finish(first)) == ["trans_out", "trans_in"]
    with pytest.raises(AlreadyFinished):
        transfer()
    assert balances() == (70, 130)
