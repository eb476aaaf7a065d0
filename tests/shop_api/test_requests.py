"""Who gets in, and what is refused. No worker runs, so an order that is taken gives 202."""

import json

import pytest

from sagas_project.api.models import Submission
from sagas_project.api.parsing import MAX_BODY_BYTES
from sagas_project.orders.cart import MAX_LINES
from sagas_project.orders.models import Order
from tests.shop_api.calls import TOKEN, get, line, order, post, refusal

pytestmark = pytest.mark.django_db(transaction=True)

BAD_BODIES = [
    (" ", "body"),
    (b"\xff", "body"),
    ("[]", "body"),
    ("[" * 100_000, "body"),
    (json.dumps(order()).replace("2,", "9" * 5000 + ","), "body"),
    (order(country="\ud800"), "body"),
    ({"lines": [line()]}, "country"),
    (order(country=" "), "country"),
    (order(country=[[["France"]]]), "country"),
    (order(customer="a\0"), "customer"),
    (order(number="1"), "number"),
    (order(lines=[]), "lines"),
    (order(lines=[line()] * (MAX_LINES + 1)), "lines"),
    (order(lines=[line(unit_price="-1")]), "lines"),
    (order(lines=[line(), 7]), "lines[1]"),
    (order(lines=[line(), line(code="")]), "lines[1].code"),
    (order(lines=[line(colour="red")]), "lines[0].colour"),
    (order(lines=[line(description="x" * 201)]), "lines[0].description"),
    *[(order(lines=[line(quantity=n)]), "lines[0].quantity") for n in (0, 10**30, 1.5, "2", True)],
    *[
        (order(lines=[line(unit_price=price)]), "lines[0].unit_price")
        for price in (2.55, None, "NaN", "1e999", "2,55", "1\n", "0.00001", "1000001")
    ],
]


def test_a_bad_body_is_refused_by_its_field_and_leaves_the_key_unused():
    for body, field in BAD_BODIES:
        assert refusal(post(body)) == (400, field), str(body)[:100]
    assert not Order.objects.exists()
    assert not Submission.objects.exists()
    assert post(order()).status_code == 202


def test_bad_headers_are_named():
    for key in (None, "", " ", "k" * 256, "é"):
        assert refusal(post(order(), key)) == (400, "Idempotency-Key")
    assert refusal(post(order(), type="text/plain")) == (415, "Content-Type")
    assert get("/api/orders/").status_code == 405
    assert refusal(get("/api/orders/API-X/")) == (404, "number")


def test_the_limits_themselves_are_allowed():
    body = json.dumps(order(lines=[line(description="x" * 200)] * MAX_LINES))
    assert refusal(post(body.ljust(MAX_BODY_BYTES + 1))) == (413, "body")
    assert post(body.ljust(MAX_BODY_BYTES), "k" * 255).json()["total_pence"] == 510 * MAX_LINES


def test_only_the_token_gets_in():
    url = post(order())["Location"]
    for wrong in ("", "Bearer", TOKEN, f"Basic {TOKEN}", f"Bearer {TOKEN[:-1]}", "Bearer é"):
        assert refusal(post(order(), "other", authorization=wrong)) == (401, "Authorization")
        assert refusal(get(url, wrong)) == (401, "Authorization")
    assert post(order(), "other", authorization=None)["WWW-Authenticate"] == "Bearer"
    assert Order.objects.count() == 1


@pytest.mark.parametrize("token", ["", "short"])
def test_with_no_proper_token_set_nobody_gets_in(settings, token):
    settings.SHOP_API_TOKEN = token
    assert post(order(), authorization=f"Bearer {token}").status_code == 401


def test_with_the_database_down_the_caller_is_told_to_try_again(services):
    services.postgres.stop()
    reply = post(order())
    assert (reply.status_code, reply["Retry-After"]) == (503, "5")


def test_a_key_belongs_to_its_first_body():
    first = post(order())
    same = post(json.dumps(order(lines=[line(unit_price="2.550")]), indent=2, sort_keys=True))
    assert (same.json(), same["Idempotent-Replayed"]) == (first.json(), "true")
    assert "Idempotent-Replayed" not in first

    for other in (line(quantity=3), line(description="red")):
        assert refusal(post(order(lines=[other]))) == (422, "Idempotency-Key")
    assert post(order(), "KEY").json()["number"] != first.json()["number"]
    assert Order.objects.count() == 2
