import pytest

from tests.payment.fixtures import gateway, gateway_server, webhooks  # noqa: F401

QUEUES = ("celery", "orders", "inventory", "payment", "shipping")


@pytest.fixture(scope="module")
def shop_worker(start_module_worker, gateway_server):  # noqa: F811
    env = {"GATEWAY_URL": gateway_server.url, "TEST_SAGAS": '{"SETTLE": 0.5}'}
    return start_module_worker(queues=QUEUES, env=env)
