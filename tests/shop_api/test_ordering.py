"""Orders through the API, on a real worker and the stand-in gateway."""

import signal
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from threading import Barrier

import pytest
from django.core.management import call_command
from django.db import connections

from inventory import stock
from sagas_project.orders.models import Order
from tests.shop_api.calls import get, line, order, post
from tests.support import wait_until

pytestmark = pytest.mark.django_db(transaction=True)

PAID = [("hold", 510), ("capture", 510)]


@pytest.fixture(scope="module", autouse=True)
def worker(start_module_worker, gateway_server):
    queues = ("celery", "orders", "inventory", "payment", "shipping")
    return start_module_worker(queues=queues, env={"GATEWAY_URL": gateway_server.url})


@pytest.fixture(autouse=True)
def stocked(transactional_db, gateway, api_settings, settings):
    settings.SHOP_API_WAIT = 60
    stock.receive({"delivery": {"A": 10}})


def finished(url):
    return wait_until(lambda: (body := get(url).json())["finished"] and body, timeout=60)


def race(*bodies):
    together = Barrier(len(bodies))

    def send(body):
        together.wait()
        try:
            return post(body)
        finally:
            connections.close_all()

    with ThreadPoolExecutor(len(bodies)) as pool:
        return list(pool.map(send, bodies))


def test_racing_requests_get_one_order_and_the_same_answer(gateway):
    replies = race(*[order()] * 4)

    assert {(reply.status_code, reply.content) for reply in replies} == {(201, replies[0].content)}
    assert sum("Idempotent-Replayed" in reply for reply in replies) == 3
    assert replies[0].json()["status"] == Order.objects.get().status == "confirmed"
    assert get(replies[0]["Location"]).json() == replies[0].json()
    assert gateway.state().movements() == PAID


def test_of_two_racing_bodies_under_one_key_one_is_placed(gateway):
    replies = race(order(), order(country="Spain"))
    assert sorted(reply.status_code for reply in replies) == [201, 422]
    assert gateway.state().movements() == PAID


def test_a_rejection_gives_its_reason_even_after_the_saga_is_pruned(settings):
    body = order(lines=[line(quantity=11)])
    first = post(body)
    assert (first.status_code, first.json()["rejection"]["code"]) == (409, "out_of_stock")

    settings.SAGAS = {"SAGA_RETENTION": timedelta(microseconds=1)}
    call_command("saga_prune")
    again = post(body)
    assert (again.status_code, again.json()) == (409, first.json() | {"progress": []})


def test_a_slow_order_gives_202_and_an_address_that_shows_its_progress(gateway, settings):
    settings.SHOP_API_WAIT = 0.1
    gateway.inject("delay_before", on="capture", seconds=60)
    reply = post(order())
    assert (reply.status_code, reply["Retry-After"]) == (202, "1")

    wait_until(lambda: gateway.state().delayed)
    midway = get(reply["Location"]).json()
    assert (midway["status"], midway["checkout"]) == ("processing", "running")
    done = [each["step"] for each in midway["progress"] if each["event"] == "succeeded"]
    assert {"reserve_stock", "authorize"} <= set(done)
    assert "capture" not in done

    gateway.release()
    assert finished(reply["Location"])["status"] == "confirmed"
    assert post(order()).status_code == 201


def test_it_answers_in_time_with_redis_frozen_or_down(services, settings):
    def timed(key):
        began = time.monotonic()
        reply = post(order(), key)
        assert (reply.status_code, get(reply["Location"]).json()["status"]) == (202, "placed")
        assert time.monotonic() - began < 2  # The broker's own timeouts are longer.
        return reply["Location"]

    settings.SHOP_API_WAIT = 0.2
    services.redis.process.signal(signal.SIGSTOP)
    url = timed("frozen")
    services.redis.process.signal(signal.SIGCONT)
    assert finished(url)["status"] == "confirmed"

    services.redis.kill()
    timed("down")
