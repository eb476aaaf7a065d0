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

    def movements(self, order: str | None = None) -> list[tuple[MovementKind, int]]:
        return [(each.kind, each.pence) for each in self.ledger if order in (None, each.order)]

    @property
    def held_pence(self) -> int:
        """What is still held: neither captured nor released."""
        return self._total("hold") - self._total("capture") - self._total("release")

    @property
    def captured_pence(self) -> int:
        return self._total("capture")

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
        """Heals, and forgets every object, key and count."""
        self._post("reset")

    def advance(self, by: timedelta) -> None:
        self._post("advance", seconds=by.total_seconds())

    def down(self, seconds: float) -> None:
        """Refuses connections for a while, those of this client too. Nothing is forgotten."""
        self._post("down", seconds=seconds)

    def state(self) -> State:
        content = self._request("GET", "/control/state")
        return State(
            ledger=[Movement(**each) for each in content["ledger"]],
            calls=Counter(content["calls"]),
            faults=Counter(content["faults"]),
            replays=content["replays"],
            delayed=content["delayed"],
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

    def _post(self, action: str, **content: object) -> None:
        self._request("POST", f"/control/{action}", content or None)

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
