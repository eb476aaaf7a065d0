"""The way of one API request: faults on arrival, validation, its key, its effect, its reply."""

import threading
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

from payment.gateway import params
from payment.gateway.account import Account
from payment.gateway.books import Books
from payment.gateway.clock import Clock
from payment.gateway.faults import Fault, Faults, Kind
from payment.gateway.idempotency import Keys
from payment.gateway.replies import ApiError, Json, Reply
from payment.gateway.routes import Route, resolve
from payment.gateway.webhooks import Endpoint, Webhooks

_TURNED_AWAY: dict[Kind, Reply] = {
    "unavailable": ApiError(503, "The service is unavailable.", type="api_error").reply(),
    "rate_limit": ApiError(429, "Too many requests.", code="rate_limit").reply(),
    "unauthorized": ApiError(401, "Expired API key provided.", code="api_key_expired").reply(),
    "forbidden": ApiError(403, "The key does not have the required permissions.").reply(),
}
_ERROR = ApiError(500, "An unknown error occurred.", type="api_error").reply()

Draw = Callable[[Kind], Fault | None]


@dataclass(frozen=True)
class Request:
    method: str
    path: str
    form: bytes
    key: str | None


class HangUp(Exception):
    """Close the connection with no reply, and refuse new ones for `down_for` seconds."""

    def __init__(self, down_for: float = 0) -> None:
        super().__init__(down_for)
        self.down_for = down_for


class Service:
    """One lock guards all state. A request gives it up only while it is being delayed."""

    def __init__(self, faults: Faults, endpoint: Endpoint | None = None) -> None:
        self.webhooks = Webhooks(endpoint)
        self._lock = threading.Condition()
        self._faults = faults
        self._releases = 0
        self._delayed = 0
        self._start_afresh()

    def handle(self, request: Request) -> Reply:
        route, id = resolve(request.method, request.path)
        with self._lock:
            self._clock.run_due()
            self._calls[route.operation] += 1
            given = params.parse(route.shape, request.form)
            draw = partial(
                self._faults.draw,
                operation=route.operation,
                order=self._order(id, given),
                write=request.method == "POST",
            )
            if fault := draw("down"):
                raise HangUp(down_for=fault.seconds)
            if draw("lost_request"):
                raise HangUp
            for kind, refusal in _TURNED_AWAY.items():
                if draw(kind):
                    return refusal

            reply = self._once(request, route, id, given, draw)
            self._delay(draw("delay_after"))
            if draw("lost_reply"):
                raise HangUp
            return reply

    @contextmanager
    def account(self) -> Iterator[Account]:
        with self._lock:
            self._clock.run_due()
            yield self._account

    def tick(self) -> None:
        """What falls due is announced even when no request comes."""
        with self._lock:
            self._clock.run_due()

    def inject(self, fault: Fault) -> None:
        with self._lock:
            self._faults.inject(fault)

    def release(self) -> None:
        with self._lock:
            self._releases += 1
            self._lock.notify_all()
            self._lock.wait_for(lambda: not self._delayed, timeout=1)

    def heal(self) -> None:
        with self._lock:
            self._faults.clear()
            self.release()

    def reset(self) -> None:
        with self._lock:
            self.heal()
            self._start_afresh()

    def advance(self, seconds: float) -> None:
        with self._lock:
            self._clock.advance(seconds)
            self._clock.run_due()

    def state(self) -> Json:
        with self._lock:
            self._clock.run_due()
            return {
                "ledger": [vars(movement) for movement in self._account.ledger],
                "calls": dict(self._calls),
                "faults": dict(self._faults.struck),
                "replays": self._replays,
                "delayed": self._delayed,
                **self.webhooks.counts(),
            }

    def _start_afresh(self) -> None:
        self._clock = Clock()
        self._account = Account(Books(self._clock, self.webhooks.publish))
        self.webhooks.reset()
        self._keys = Keys(self._clock)
        self._calls: Counter[str] = Counter()
        self._replays = 0
        self._faults.struck.clear()

    def _once(
        self, request: Request, route: Route, id: str, given: params.Params, draw: Draw
    ) -> Reply:
        if request.method != "POST" or not request.key:
            return self._execute(route, id, given, draw)
        keys = self._keys  # A reset may replace them while this request is delayed.
        if reply := keys.claim(request.key, (request.path, given.model_dump(exclude_unset=True))):
            self._replays += 1
            return reply
        reply = self._execute(route, id, given, draw)
        keys.save(request.key, reply)
        return reply

    def _execute(self, route: Route, id: str, given: params.Params, draw: Draw) -> Reply:
        self._delay(draw("delay_before"))
        if draw("error_before"):
            return _ERROR
        run = route.run
        if route.operation == "confirm" and (fault := draw("processing")):
            run = partial(Account.confirm, processing=fault.seconds)
        try:
            reply = Reply.ok(run(self._account, id, given))
        except ApiError as error:
            reply = error.reply()
        return _ERROR if draw("error_after") else reply

    def _delay(self, fault: Fault | None) -> None:
        if fault is None:
            return
        releases = self._releases
        self._delayed += 1
        self._lock.wait_for(lambda: self._releases != releases, timeout=fault.seconds)
        self._delayed -= 1
        self._lock.notify_all()

    def _order(self, id: str, given: params.Params) -> str | None:
        if isinstance(given, params.Create | params.CreateCustomer):
            return given.metadata.get("order")
        id = id or getattr(given, "payment_intent", None) or getattr(given, "customer", None) or ""
        found = self._account.intents.find(id) or self._account.bank.customers.find(id)
        return found.metadata.get("order") if found else None
