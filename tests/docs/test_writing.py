"""The pages on writing sagas: their examples run, and do what the text says."""

import json
from datetime import timedelta
from functools import partial
from types import SimpleNamespace
from unittest.mock import ANY, Mock

from asgiref.sync import async_to_sync
from celery import Celery, chain
from django.utils.module_loading import import_string

from orchestrator import Rejected, TryAgain
from orchestrator.authoring import registry
from orchestrator.testing import Simulation
from tests.docs.world import (
    Basket,
    Charge,
    Decision,
    Line,
    Order,
    Reservation,
    Transfer,
    Trip,
    Withdrawal,
    refused_at_its_end,
)


def test_readme(page, sagas):
    with page("README.md") as it:
        it.play()
        assert sagas.finish(it.PlaceOrder.get("order:42")).status == "completed"

        it.gateway.charge.side_effect = Rejected("declined")
        assert sagas.finish(it.PlaceOrder.start(Order(), key="declined")).status == "compensated"
        it.stock.release.assert_called_once_with(Reservation("stock"))


def test_sagas(page, sagas, waiting, capsys):
    with page("sagas.md") as it:
        it.play(order=Mock(number="42"), checkout=Order())
        assert import_string(it.DATABASE_ROUTERS[0])
        assert capsys.readouterr().out == "completed None Charge(id='charge')\n"

        it.gateway.capture.side_effect = TimeoutError
        checked = sagas.finish(it.PlaceOrder.start(Order(), key="in doubt"))
        assert checked.result(it.PlaceOrder.capture) == Charge("found")

        it.gateway.capture.side_effect = Rejected("expired")
        undone = sagas.finish(it.PlaceOrder.start(Order(), key="refused"))
        assert sagas.trace(undone)[-2:] == ["void", "release"]


def test_django(page, sagas):
    with page("django.md") as it:
        it.borrow("README.md", "class PlaceOrder")
        it.play()

        response = async_to_sync(it.check_out)(None, Order())

        assert json.loads(response.content) == {"status": "pending"}
        assert sagas.finish(it.PlaceOrder.get("order:42")).status == "completed"


def test_shapes(page, sagas):
    with page("shapes.md") as it:
        it.play()

        sagas.finish(it.BookTrip.start(Trip(1, needs_car=False), key="no car"))
        it.trips.confirm.assert_called_once_with(1, None)
        it.hotels.book.side_effect = Rejected("full")
        undone = sagas.finish(it.BookTrip.start(Trip(2, needs_car=True), key="full"))
        assert set(sagas.trace(undone)[-3:-1]) == {"return_car", "cancel_hotel"}
        it.trips.fail.assert_called_once_with(2, "full")

        sagas.refuse(it.ReserveLines.reserve, item=1, times=1)
        assert sagas.finish(it.Fulfil.start(Basket([Order()]), key="short")).status == "completed"
        it.orders.backorder.assert_called_once_with([Line("B")])
        sagas.refuse(it.ReserveLines.note_shortages)
        sagas.finish(it.Fulfil.start(Basket([Order()]), key="undone"))
        assert it.stock.release.call_count == 2

        it.carrier.ship.side_effect = Rejected("no_route")
        assert sagas.finish(it.Deliver.start(Order(), key="remedied")).status == "completed"
        it.vouchers.issue.assert_called_once_with("42", reason="no_route")


def test_waiting(page, sagas, admin_user):
    with page("waiting.md") as it:
        it.play("class PayByTransfer")
        run = it.PayByTransfer.start(Order(total=1200), key="order:42")
        it.carrier.label.side_effect = [TryAgain(), "label"]
        sagas.run()

        it.play("run.decide", run=run, request=SimpleNamespace(user=admin_user))
        it.play("run.signal", bank_reference="first")
        sagas.run()
        assert [wait.step for wait in run.refresh().waiting_for()] == ["paid"]
        run.signal("transfer", Transfer(1188))
        assert sagas.finish(run).result(it.PayByTransfer.print_label) == "label"

        run.signal("transfer", Transfer(5))
        sagas.run()
        it.bank.refund.assert_called_once_with(Transfer(5), key=ANY)

        regretted = it.PayByTransfer.start(Order(total=12), key="order:43")
        regretted.signal("transfer", Transfer(12))
        sagas.run()
        regretted.cancel()
        sagas.finish(regretted)
        it.bank.refund_all.assert_called_once_with([Transfer(12)], key=ANY)


def test_protection(page, sagas, create_table):
    released = []
    with page("protection.md") as it:
        it.play(release_cabins=released.extend, tracker=Mock())
        create_table(it.Cabin)
        run = it.Refund.start(Order(), key="refund:42")
        cabin = it.Cabin.objects.create(pending_for=run.id)

        assert sagas.finish(run).status == "completed"
        assert (released, it.Cabin.objects.get().pending_for) == ([cabin], None)

        it.publish(it.Shipped("42", "post"), key="order:42")
        sagas.run()
        it.tracker.follow.assert_called_once_with("42", key=ANY)


def test_isolation(page, sagas, create_table):
    with page("isolation.md") as it:
        it.play()
        create_table(it.Account)
        account, accounts = it.Account.objects.create(balance=100).pk, it.Account.objects.all()

        it.bank.pay.side_effect = TryAgain()
        undone = it.Withdraw.start(Withdrawal(account, 30), key="w", inline=timedelta(seconds=9))
        assert accounts.get().balance == 70
        it.add(accounts, 50)
        it.bank.pay.side_effect = Rejected("closed")
        assert (sagas.finish(undone).status, accounts.get().balance) == ("compensated", 150)

        it.bureau.limit_for.side_effect = TryAgain()
        review = it.ReviewCredit.start(account, key="r", inline=timedelta(seconds=9))
        it.add(accounts, -50)
        it.bureau.limit_for.side_effect = lambda balance: balance * 2
        assert (sagas.finish(review).status, accounts.get().credit_limit) == ("completed", 200)

        it.bank.pay.side_effect = [TryAgain(), None]
        withdraw = partial(it.WithdrawInTurn.start, Withdrawal(account, 10))
        holder = withdraw(key="holder", inline=timedelta(seconds=9))
        waiter = withdraw(key="waiter", inline=timedelta(seconds=9))
        it.Seize.start(account, key="seizure")
        assert sagas.finish(waiter).failure.code == "insufficient_funds"
        assert holder.refresh().status == "completed"


def test_versions(page, sagas):
    with page("versions.md") as it:
        it.play()
        registry.unregister(it.OrderV2)
        stays, moves = (it.OrderV1.start(Order(), key=key) for key in ("stays", "moves"))
        sagas.run()
        registry.register(it.OrderV2)

        assert moves.upgrade() == 2
        runs = [stays, moves, it.OrderV1.start(Order("new"), key="new")]
        for run in runs:
            run.signal("approved", Decision("yes"))

        assert [sagas.finish(run).version for run in runs] == [1, 2, 2]
        it.sanctions.screen.assert_called_once_with("new")


def test_celery(page, sagas):
    with page("celery.md") as it, Celery(broker="memory://", set_as_current=False) as app:
        it.play("@shared_task", chain=chain, shared_task=partial(app.task, shared=False))
        app.send_task = Mock()
        it.check_out("41")
        sagas.run()  # which runs the commit hooks
        assert app.send_task.call_args.args[:2] == (it.reserve.name, ("41",))
        it.send_receipt(it.charge(it.reserve("41")))
        it.release("41")
        as_tasks = [call[0] for call in it.stock.mock_calls]
        it.stock.reset_mock()

        it.play("class CheckOut")
        it.check_out("42")
        assert sagas.finish(it.CheckOut.get("order:42")).status == "completed"
        it.mailer.receipt.assert_called_with("charge", key=ANY)
        it.stock.reset_mock()
        sagas.refuse(it.CheckOut.charge)
        it.check_out("43")
        sagas.run()
        assert [call[0] for call in it.stock.mock_calls] == as_tasks == ["reserve", "release"]


def test_throughput(page, sagas, capsys):
    with page("throughput.md") as it:
        it.play(orders=[Order("1"), Order("2")])
        assert (it.run.status, capsys.readouterr().out) == ("completed", "")
        assert [sagas.finish(run).status for run in it.runs] == ["completed"] * 2
        assert set(it.SAGAS["DATABASE_FOR"]) == {it.Notify.name}

        sagas.finish(refused_at_its_end(it.ReserveSeats).start(Order(), key="undone"))
        it.stock.release_all.assert_called_once_with([Reservation("stock")])

        sagas.finish(it.Notify.start(Order(), key="order:42"))
        it.partner.post.assert_awaited_once_with("42", key=ANY)


class Gateway:
    """Honours idempotency keys, as the explorer needs."""

    def reset(self):
        self.charges = {}

    def charge(self, total, key):
        self.charges[key] = total
        return Charge(key)

    def balance(self):
        return sum(self.charges.values())


def test_testing(page):
    with page("testing.md") as it:
        it.play()
        it.borrow("README.md", "class PlaceOrder")  # the smallest saga, since exploring is dear
        stand_in, it.gateway = it.gateway, Gateway()
        it.test_stock_and_money_always_balance()

        it.gateway = stand_in
        it.borrow("sagas.md", "class PlaceOrder")
        with Simulation() as sagas:
            it.test_a_declined_card_releases_the_stock(sagas)
