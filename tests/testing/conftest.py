import pytest

from tests.payment.fixtures import gateway, gateway_server  # noqa: F401


@pytest.fixture(autouse=True)
def _empty_provider():
    from tests.testing.bank import provider  # it needs Django to be set up

    provider.__init__()
