"""The stand-in gateway for any test directory. Import both fixtures in its conftest.py:

    from tests.payment.fixtures import gateway, gateway_server  # noqa: F401

Give workers `env={"GATEWAY_URL": gateway_server.url}`. The address lasts for the session.
"""

import sys
from contextlib import contextmanager

import pytest

from payment.gateway.control import Control
from tests.support.launcher import Launcher

COMMAND = (sys.executable, "-m", "payment.gateway")


@contextmanager
def running_gateway(directory, *options):
    with Launcher(directory) as launcher:
        process = launcher.process("gateway", [*COMMAND, "--port=0", *options], ready="\n")
        output = process.output()
        assert output.startswith("Listening on "), output
        yield Control(output.split()[-1])
        assert "Traceback" not in process.output(), process.output()


@pytest.fixture(scope="session")
def gateway_server(tmp_path_factory):
    with running_gateway(tmp_path_factory.mktemp("gateway")) as control:
        yield control


@pytest.fixture
def gateway(gateway_server, settings):
    """The controls of an empty, healthy gateway, which `payment.api` talks to in this process."""
    settings.GATEWAY_URL = gateway_server.url
    settings.STRIPE_API_KEY = ""
    gateway_server.wait_until_ready()
    gateway_server.reset()
    yield gateway_server
    gateway_server.wait_until_ready()
    gateway_server.heal()
