from tests.payment.fixtures import gateway, gateway_server  # noqa: F401
