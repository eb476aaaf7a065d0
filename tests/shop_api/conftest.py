import pytest

from tests.payment.fixtures import gateway, gateway_server  # noqa: F401
from tests.shop_api.calls import TOKEN


@pytest.fixture(autouse=True)
def api_settings(settings):
    settings.SHOP_API_TOKEN = TOKEN
    settings.SHOP_API_WAIT = 0
