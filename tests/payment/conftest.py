from concurrent.futures import ThreadPoolExecutor

import pytest

from payment.signals import dispute_changed, refund_failed, transfer_received
from tests.payment.fixtures import gateway, gateway_server, webhooks  # noqa: F401


@pytest.fixture
def threads():
    with ThreadPoolExecutor(8) as pool:
        yield pool


@pytest.fixture(autouse=True)
def news(monkeypatch):
    """The arguments of every signal that the service sends. The shop's sagas hear none of them."""
    heard = []

    def listen(sender, signal, **arguments):
        heard.append(arguments)

    for signal in (transfer_received, dispute_changed, refund_failed):
        monkeypatch.setattr(signal, "receivers", [])
        signal.connect(listen, weak=False)
    return heard
