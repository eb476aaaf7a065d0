"""A charge lands after its client has given up, and nobody reports it."""

import json
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from types import SimpleNamespace

import pytest

from tests.lab.slow_provider import Answering, Silent
from tests.lab.tools import finish
from tests.lab.tuning import settings_env
from tests.support import wait_until


@pytest.fixture
def provider():
    """It never answers a charge, which stays in `received` until the test lets it land."""
    books = SimpleNamespace(received=[], charged=[], refunded=[])

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            key = self.rfile.read(int(self.headers["Content-Length"]))
            if self.path == "/charge":
                books.received.append(key)
                self.rfile.read()  # until the client hangs up
                return
            books.refunded += [key] * (found := key in books.charged)
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps(found).encode())

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        books.url = f"http://127.0.0.1:{server.server_port}"
        Thread(target=server.serve_forever).start()
        yield books
        server.shutdown()


@pytest.fixture
def worker(start_worker):
    return start_worker(env=settings_env(LEASE=5), args=["--include=tests.lab.slow_provider"])


def test_an_undo_that_does_not_answer_lets_the_charge_land_first(worker, provider):
    run = Silent.start(provider.url, key="k")

    provider.charged += wait_until(lambda: provider.received)

    assert (finish(run).status, provider.refunded) == ("compensated", provider.charged)
    assert [hold.kind for hold in run.holds()] == ["unconfirmed"]
    failed, undone = (x.at for x in run.history() if x.kind in ("failed", "succeeded"))
    assert (undone - failed).total_seconds() >= 2


def test_the_watch_finds_a_charge_that_lands_after_the_end_and_a_deploy(worker, provider):
    run = finish(Answering.start(provider.url, key="k"))
    assert (run.status, provider.refunded) == ("compensated", [])
    worker.stop()

    provider.charged += provider.received
    worker.start()

    assert wait_until(lambda: provider.refunded) == provider.charged
    assert (run.refresh().status, run.holds()) == ("compensated", [])
