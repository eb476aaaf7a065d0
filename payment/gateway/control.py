"""A client for the stand-in's controls: break it, move its clock, read its books."""

import time
from collections import Counter
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import requests

from payment.gateway import API_KEY
from payment.gateway.faults import Kind, Operation
from payment.gateway.objects import Movement, MovementKind


@dataclass(frozen=True, kw_only=True)
class State:
    ledger: list[Movement]
    calls: Counter[Operation]
    faults: Counter[Kind]
    replays: int
    delayed: int
    webhooks_waiting: int
    webhooks_delivered: int
    webhooks_failed: int

    def movements(self, order: str | None = None) -> list[tuple[MovementKind, int]]:
        return [(each.kind, each.pence) for each in self.ledger if order in (None, each.order)]

    @property
    def held_pence(self) -> int:
        """What is still held: neither captured nor released."""
        return self._total("hold") - self._total("capture") - self._total("release")

    @property
    def captured_pence(self) -> int:
        return self._total("capture") + self._total("collect")

    @property
    def refunded_pence(self) -> int:
        return self._total("refund") - self._total("refund_failed")

    def _total(self, kind: MovementKind) -> int:
        return sum(each.pence for each in self.ledger if each.kind == kind)


class Control:
    def __init__(self, url: str) -> None:
        self.url = url.rstrip("/")

    def inject(
        self,
        kind: Kind,
        *,
        on: Operation | None = None,
        order: str | None = None,
        times: int | None = 1,
        seconds: float = 1,
    ) -> None:
        """Strikes the next `times` requests that match, or with None all until `heal`."""
        self._post("inject", kind=kind, on=on, order=order, times=times, seconds=seconds)

    def release(self) -> None:
        """Lets the requests that are being delayed go on now."""
        self._post("release")

    def heal(self) -> None:
        """Removes every fault and rate, and releases delayed requests."""
        self._post("heal")

    def reset(self) -> None:
        """Heals, and forgets every object, key, event and count, and `send_webhooks`."""
        self._post("reset")

    def advance(self, by: timedelta) -> None:
        self._post("advance", seconds=by.total_seconds())

    def down(self, seconds: float) -> None:
        """Refuses connections for a while, those of this client too. Nothing is forgotten."""
        self._post("down", seconds=seconds)

    def transfer(self, order: str, pence: int) -> str:
        """Makes money arrive in the account that the order's bank details name."""
        return str(self._post("transfer", order=order, pence=pence)["id"])

    def open_dispute(
        self, order: str, *, pence: int | None = None, reason: str = "fraudulent"
    ) -> str:
        """Withdraws `pence`, or all that is unrefunded, and fails the charge's pending refunds."""
        return str(self._post("open_dispute", order=order, pence=pence, reason=reason)["id"])

    def review_dispute(self, id: str) -> None:
        self._post("review_dispute", id=id)

    def close_dispute(self, id: str, *, won: bool) -> None:
        self._post("close_dispute", id=id, won=won)

    def next_refund(self, order: str, *, pending: bool = False, fails: bool = False) -> None:
        """Sets how the order's next refund starts, and whether it has failed an hour later."""
        self._post("next_refund", order=order, pending=pending, fails=fails)

    def send_webhooks(self, url: str, secret: str) -> None:
        """Sends every event from now on to `http://127.0.0.1:PORT/PATH`."""
        self._post("send_webhooks", url=url, secret=secret)

    def hold_webhooks(self) -> None:
        """Keeps new events back until `release_webhooks`."""
        self._post("hold_webhooks")

    def release_webhooks(
        self, *, reverse: bool = False, seed: int | None = None, copies: int = 1
    ) -> None:
        """Sends `copies` of each held event: in order, last first, or shuffled by `seed`."""
        self._post("release_webhooks", reverse=reverse, seed=seed, copies=copies)

    def resend_webhooks(self) -> None:
        """Sends every event so far once more."""
        self._post("resend_webhooks")

    def wait_for_webhooks(self, timeout: float = 30) -> None:
        deadline = time.monotonic() + timeout
        while (state := self.state()).webhooks_waiting:
            if time.monotonic() > deadline:
                raise TimeoutError(
                    f"{state.webhooks_waiting} webhooks are held or undelivered after {timeout} s, "
                    f"and {state.webhooks_failed} attempts have failed."
                )
            time.sleep(0.02)

    def state(self) -> State:
        content = self._request("GET", "/control/state")
        return State(
            ledger=[Movement(**each) for each in content["ledger"]],
            calls=Counter(content["calls"]),
            faults=Counter(content["faults"]),
            replays=content["replays"],
            delayed=content["delayed"],
            webhooks_waiting=content["webhooks_waiting"],
            webhooks_delivered=content["webhooks_delivered"],
            webhooks_failed=content["webhooks_failed"],
        )

    def wait_until_ready(self, timeout: float = 30) -> None:
        deadline = time.monotonic() + timeout
        while True:
            try:
                self._request("GET", "/ready")
            except requests.ConnectionError:
                if time.monotonic() > deadline:
                    raise TimeoutError(f"No gateway at {self.url} after {timeout} s.") from None
                time.sleep(0.02)
            else:
                return

    def _post(self, action: str, **content: object) -> Any:
        return self._request("POST", f"/control/{action}", content or None)

    def _request(self, method: str, path: str, content: Any = None) -> Any:
        with requests.Session() as session:
            session.trust_env = False  # A proxy cannot reach this machine's loopback.
            headers = {"Authorization": f"Bearer {API_KEY}"}
            reply = session.request(
                method, self.url + path, json=content, headers=headers, timeout=10
            )
        if reply.status_code == 400:
            raise ValueError(reply.json()["error"]["message"])
        reply.raise_for_status()
        return reply.json()
