"""The stand-in as a program and as an HTTP server."""

import json
import socket
import subprocess
import sys
from contextlib import closing
from http.client import HTTPConnection
from urllib.parse import urlsplit

import pytest

from payment.gateway import API_KEY
from payment.gateway.server import MAX_BODY_BYTES
from tests.payment.fixtures import COMMAND
from tests.support.environment import ROOT

AUTHORIZED = {"Authorization": f"Bearer {API_KEY}"}
FORM = b"currency=gbp&payment_method=pm_card_visa&confirm=true&amount=1000"


@pytest.fixture
def http(gateway):
    with closing(HTTPConnection(urlsplit(gateway.url).netloc, timeout=10)) as connection:
        yield connection


def send(http, method, path, body=None, headers=AUTHORIZED):
    http.request(method, path, body, headers)
    reply = http.getresponse()
    return reply.status, json.load(reply)


def run(*argv):
    return subprocess.run(argv, cwd=ROOT, capture_output=True, text=True, timeout=30)


def test_one_connection_carries_many_requests_refused_ones_too(http):
    assert send(http, "GET", "/ready", headers={}) == (200, {"ready": True})
    first = http.sock
    assert send(http, "POST", "/v1/payment_intents", FORM, headers={})[0] == 401
    assert send(http, "POST", "/v1/invoices", FORM)[0] == 404
    assert send(http, "POST", "/v1/payment_intents", FORM)[0] == 200
    assert http.sock is first


@pytest.mark.parametrize(
    ("length", "status"),
    [(MAX_BODY_BYTES + 1, 413), ("9" * 5000, 413), (-1, 411), ("x", 411)],
    ids=["large", "absurd", "negative", "text"],
)
def test_a_body_of_a_bad_length_is_refused_unread(http, length, status):
    headers = AUTHORIZED | {"Content-Length": str(length)}
    assert send(http, "POST", "/v1/payment_intents", headers=headers)[0] == status


@pytest.mark.parametrize(
    "tail", [b"&metadata[a]=\xff", b"&metadata[a]=%ff", b"&metadata=1", b"&[["]
)
def test_a_malformed_form_moves_no_money(gateway, http, tail):
    assert send(http, "POST", "/v1/payment_intents", FORM + tail)[0] == 400
    assert gateway.state().ledger == []


def test_a_body_that_is_cut_short_moves_no_money(gateway, http):
    headers = AUTHORIZED | {"Content-Length": str(len(FORM))}
    http.request("POST", "/v1/payment_intents", FORM[:-1], headers)
    http.sock.shutdown(socket.SHUT_WR)
    with pytest.raises(ConnectionError):
        http.getresponse()
    assert gateway.state().ledger == []


def test_the_controls_need_the_key_and_valid_input(gateway, http):
    assert send(http, "POST", "/control/reset", headers={})[0] == 401
    assert send(http, "POST", "/control/inject", b"{")[0] == 400
    with pytest.raises(ValueError, match="lost_reply"):
        gateway.inject("lost")
    with pytest.raises(ValueError, match="seconds"):
        gateway.down(-1)


def test_a_port_in_use_is_left_alone(gateway):
    result = run(*COMMAND, f"--port={urlsplit(gateway.url).port}")
    assert (result.returncode, result.stderr[:16]) == (1, "Cannot listen on")


@pytest.mark.parametrize("fault", ["lost=0.1", "lost_reply=nan"])
def test_a_bad_rate_lists_the_kinds(fault):
    result = run(*COMMAND, "--port=0", f"--fault={fault}")
    assert result.returncode == 2
    assert "error_before" in result.stderr


def test_it_does_not_import_django():
    code = "import sys, payment.gateway.__main__; print('django' in sys.modules)"
    assert run(sys.executable, "-c", code).stdout == "False\n"
