from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.payment.fixtures import gateway, gateway_server, webhooks  # noqa: F401


@pytest.fixture
def threads():
    with ThreadPoolExecutor(8) as pool:
        yield pool
