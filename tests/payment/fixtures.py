"""The stand-in gateway for any test directory. Import both fixtures in its conftest.py:

    from tests.payment.fixtures import gateway, gateway_server  # noqa: F401

Give workers `env={"GATEWAY_URL": gateway_server.url}`. The address lasts for the session.
"""

import secrets
import sys
import threading
from contextlib import contextmanager

import pytest
from django.core.handlers.wsgi import WSGIHandler
from django.core.servers.basehttp import ThreadedWSGIServer
from django.test.testcases import QuietWSGIRequestHandler
from django.urls import reverse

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


@contextmanager
def serving_site():
    """The project's URLs, served from threads of this process. Gives the address."""
    with ThreadedWSGIServer(("127.0.0.1", 0), QuietWSGIRequestHandler) as server:
        server.daemon_threads = False  # So that closing waits for the requests in progress.
        server.set_app(WSGIHandler())
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


@pytest.fixture
def webhooks(gateway, settings, transactional_db):
    """Has `gateway` send its webhooks to the view, in this process. Gives the view's address."""
    settings.STRIPE_WEBHOOK_SECRET = f"whsec_{secrets.token_hex(16)}"
    with serving_site() as site:
        url = site + reverse("payment:webhook")
        gateway.send_webhooks(url, settings.STRIPE_WEBHOOK_SECRET)
        yield url
        gateway.wait_until_ready()
        gateway.reset()
