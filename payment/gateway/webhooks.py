"""Sends events, signed, to one address on this machine, until each is answered with a 2xx."""

import hmac
import json
import random
import re
import threading
import time
from dataclasses import dataclass
from typing import Annotated

import requests
from pydantic import BaseModel, Field, field_validator

from payment.gateway.replies import Json

FIRST_PAUSE = 0.1
LONGEST_PAUSE = 5.0
TIMEOUT = 10

_LOOPBACK = re.compile(r"http://127\.0\.0\.1:([0-9]{1,5})(/[A-Za-z0-9_./-]*)?")


class Endpoint(BaseModel):
    url: str
    secret: Annotated[str, Field(min_length=1)]

    @field_validator("url")
    @classmethod
    def _on_loopback(cls, url: str) -> str:
        if not (match := _LOOPBACK.fullmatch(url)) or not 0 < int(match[1]) < 65536:
            raise ValueError("webhooks go only to http://127.0.0.1:PORT/PATH")
        return url


@dataclass(eq=False)
class _Delivery:
    body: bytes
    due: float = 0
    pause: float = FIRST_PAUSE


class Webhooks:
    """It has its own lock, which is not held while sending, so a receiver may call the gateway."""

    def __init__(self, endpoint: Endpoint | None = None) -> None:
        self._lock = threading.Condition()
        self._first_endpoint = endpoint
        self.reset()
        threading.Thread(target=self._run, daemon=True).start()

    def reset(self) -> None:
        with self._lock:
            self._endpoint = self._first_endpoint
            self._events: list[bytes] = []
            self._queue: list[_Delivery] = []
            self._held: list[bytes] | None = None
            self._delivered = self._failed = 0

    def send_to(self, endpoint: Endpoint) -> None:
        with self._lock:
            self._endpoint = endpoint

    def publish(self, event: Json) -> None:
        with self._lock:
            if self._endpoint:
                self._events.append(json.dumps(event).encode())
                self._enqueue(self._events[-1:])

    def hold(self) -> None:
        with self._lock:
            self._held = self._held or []

    def release(self, *, reverse: bool, seed: int | None, copies: int) -> None:
        with self._lock:
            bodies, self._held = (self._held or []) * copies, None
            if seed is not None:
                random.Random(seed).shuffle(bodies)
            self._enqueue(bodies[::-1] if reverse else bodies)

    def resend(self) -> None:
        with self._lock:
            self._enqueue(self._events)

    def counts(self) -> Json:
        with self._lock:
            return {
                "webhooks_waiting": len(self._queue) + len(self._held or []),
                "webhooks_delivered": self._delivered,
                "webhooks_failed": self._failed,
            }

    def _enqueue(self, bodies: list[bytes]) -> None:
        if self._held is None:
            self._queue += map(_Delivery, bodies)
            self._lock.notify()
        else:
            self._held += bodies

    def _run(self) -> None:
        while True:
            delivery, endpoint = self._next()
            accepted = _post(endpoint, delivery.body)
            with self._lock:
                if delivery not in self._queue:
                    continue  # The gateway was reset meanwhile.
                if accepted:
                    self._delivered += 1
                    self._queue.remove(delivery)
                else:
                    self._failed += 1
                    delivery.due = time.monotonic() + delivery.pause
                    delivery.pause = min(delivery.pause * 2, LONGEST_PAUSE)

    def _next(self) -> tuple[_Delivery, Endpoint]:
        with self._lock:
            while True:
                first = min(self._queue, key=lambda each: each.due, default=None)
                if first is None or self._endpoint is None:
                    self._lock.wait()
                elif (pause := first.due - time.monotonic()) > 0:
                    self._lock.wait(pause)
                else:
                    return first, self._endpoint


def _post(endpoint: Endpoint, body: bytes) -> bool:
    # The real time, not the gateway's: the receiver checks it against its own clock.
    now = int(time.time())
    digest = hmac.new(endpoint.secret.encode(), b"%d.%s" % (now, body), "sha256").hexdigest()
    headers = {"Content-Type": "application/json", "Stripe-Signature": f"t={now},v1={digest}"}
    with requests.Session() as session:
        session.trust_env = False  # A proxy cannot reach this machine's loopback.
        try:
            reply = session.post(
                endpoint.url, body, headers=headers, timeout=TIMEOUT, allow_redirects=False
            )
        except requests.RequestException:
            return False
    return 200 <= reply.status_code < 300
