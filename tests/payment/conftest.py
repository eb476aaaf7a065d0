from concurrent.futures import ThreadPoolExecutor

import pytest

from payment.signals import dispute_changed, refund_failed, transfer_received
from tests.payment.fixtures import gateway, gateway_server, webhooks  # noqa: F401


@pytest.fixture
def threads():
    with ThreadPoolExecutor(8) as pool:
        yield pool


@pytest.fixture
def news():
    """The arguments of every signal that the service sends, in order."""
    heard = []
    signals = (transfer_received, dispute_changed, refund_failed)

    def listen(sender, signal, **arguments):
        heard.append(arguments)

    for signal in signals:
        signal.connect(listen)
    yield heard
    for signal in signals:
        signal.disconnect(listen)
