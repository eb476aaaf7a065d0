"""The pages on events, other services and operating: their examples run, and do as they say."""

from io import StringIO
from unittest.mock import Mock

from celery.app.defaults import DEFAULTS
from django.core.management import call_command
from django.utils import timezone

from orchestrator import GiveUp, Rejected, Saga, alert_raised, dead_letters, publish, step
from orchestrator.local import drop_database
from orchestrator.observability import alerts
from tests.docs.world import Document, Order, Reservation, refused_at_its_end


def test_events(page, sagas, capsys):
    with page("events.md") as it:
        it.play("class OrderCreated", order=Mock(number="41", total_pence=1200))
        assert sagas.published(it.OrderCreated) == [it.OrderCreated("41", 1200)]
        it.play("class ")

        it.stock.reserve.side_effect = [GiveUp("broken"), None, Rejected("out_of_stock")]
        publish(it.OrderCreated("42", 1200), key="order:42")
        sagas.run()
        it.play("dead_letters()")
        sagas.run()
        assert capsys.readouterr().out.startswith("inventory order:42 broken 0")
        assert list(dead_letters()) == []
        publish(it.OrderConfirmed("42"), key="order:42")
        assert sagas.finish(it.OrderFlow.get("order:42")).status == "completed"

        publish(it.OrderCreated("43", 1200), key="order:43")
        sagas.run()
        publish(it.OrderRejected("43"), key="order:43")
        assert sagas.finish(it.OrderFlow.get("order:43")).failure.code == "out_of_stock"
        it.stock.release.assert_called_once_with("43")

        sagas.finish(it.Checkout.start(Order(), key="checkout:42"))
        assert sagas.published(it.OrderSold) == [it.OrderSold("42")]


def test_remote(page, sagas):
    with page("remote.md") as it:
        it.play("INSTALLED_APPS")
        it.play("class ", SITE="https://shop.example")
        assert it.SAGAS["DEFAULT_QUEUE"] == it.Warehouse.queue

        done = sagas.finish(it.Fulfil.start(Order(), key="done"))
        assert done.result(it.Fulfil.reserve) == Reservation("stock")
        sagas.finish(refused_at_its_end(it.Fulfil).start(Order(), key="undone"))
        it.stock.release.assert_called_once_with(Reservation("stock"))

        invoice = it.Invoice.start(Order(), key="invoice")
        sagas.run()
        token = it.printer.submit.call_args.kwargs["notify"].rpartition("/")[2]
        it.play("callback(token)", token=token, document=Document("pdf"))
        assert sagas.finish(invoice).result(it.Invoice.render) == Document("pdf")


def test_privacy(page, sagas):
    with page("privacy.md") as it:
        it.play()

        class Pay(Saga[it.Payment]):
            name = "pay"

            @step(external=True, no_undo=True)
            def charge(self) -> None:
                raise Rejected("declined", f"{self.input.card_token} has expired")

        sagas.finish(Pay.start(it.Payment("tok_4242", 1234), key="pay:1"))
        call_command("saga_show", "pay:1", "--payloads", stdout=(shown := StringIO()))

        assert "has expired" in shown.getvalue()
        assert "tok_4242" not in shown.getvalue()


def test_monitoring(page):
    incident = alerts.Incident("id", "place_order", "order:42", "void", "timeout", timezone.now())
    with page("monitoring.md") as it:
        it.play()
        try:
            for kind in ("stuck", "compensating_too_long"):
                alerts.announce(alerts.Alert(kind, (incident,)))
        finally:
            alert_raised.disconnect(it.page_someone)

        it.pager.send.assert_called_once_with(
            "1 saga has been compensating for too long", ["order:42"]
        )


def test_metrics(page, client, settings, monkeypatch):
    monkeypatch.setenv("METRICS_TOKEN", token := "sixteen-characters")
    with page("metrics.md") as it:
        it.play()
        settings.SAGAS, settings.ROOT_URLCONF = it.SAGAS, it.__name__

        response = client.get("/sagas/metrics", headers={"Authorization": f"Bearer {token}"})

        assert "saga_database_up" in response.text


def test_deployment(page):
    with page("deployment.md") as it:
        it.play()
        names = [name.removeprefix("CELERY_") for name in vars(it) if name.startswith("CELERY_")]

        assert names
        assert [name for name in names if name.lower() not in DEFAULTS] == []


def test_development(page, start_worker, services, tmp_path):
    with page("development.md") as it:
        try:
            it.play(start_worker=start_worker, log_directory=tmp_path)

            assert it.shop_url.endswith("/shop")
        finally:
            drop_database(services.database_url, "shop")
