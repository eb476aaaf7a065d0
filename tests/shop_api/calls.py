import json

from django.test import Client

TOKEN = "a-token-for-these-tests"


def order(**changes):
    return {"country": "France", "lines": [line()]} | changes


def line(**changes):
    return {"code": "A", "quantity": 2, "unit_price": "2.55"} | changes


def post(body, key="key", *, authorization=f"Bearer {TOKEN}", type="application/json"):
    content = body if isinstance(body, str | bytes) else json.dumps(body)
    headers = {"Authorization": authorization, "Idempotency-Key": key}
    sent = {name: value for name, value in headers.items() if value is not None}
    return Client(enforce_csrf_checks=True).post("/api/orders/", content, type, headers=sent)


def get(url, authorization=f"Bearer {TOKEN}"):
    return Client().get(url, headers={"Authorization": authorization})


def refusal(reply):
    return reply.status_code, reply.json()["error"]["field"]
