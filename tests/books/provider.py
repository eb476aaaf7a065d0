"""A payment provider whose books the engine cannot see, and sagas that call it."""

from datetime import timedelta

from orchestrator import Callback, Retry, Saga, callback, pivot, retriable, step

HOUR = timedelta(hours=1)
ONCE = Retry(attempts=1)


class Provider:
    def __init__(self):
        self.entries = {}  # by idempotency key
        self.answers = {}
        self.requests = []  # those that are on their way: the key, and any callback token

    @property
    def books(self):
        return list(self.entries.values())

    def post(self, what, saga):
        self.entries.setdefault(saga.idempotency_key, what)

    def time_out(self, saga):
        self.requests.append((saga.idempotency_key, None))
        raise TimeoutError

    def accept(self, saga):
        self.requests.append((saga.idempotency_key, saga.context.callback_token))
        return Callback(within=HOUR)

    def land(self, what="charge"):
        self.entries[self.requests[0][0]] = what

    def report(self, what="charge"):
        self.land(what)
        callback(self.requests[0][1]).succeed("id")

    def refuse(self):
        callback(self.requests[0][1]).refuse("declined")

    def refund(self, saga):
        """It refunds once for each key, and gives a key's first answer again."""
        found = self.answers.setdefault(saga.idempotency_key, saga.action_key in self.entries)
        if found:
            self.post("refund", saga)
        return found


def charging(send, refund, *, answers=True, on_refusal=False, **options):
    def undo(self, charge: str | None):
        found = refund(self)
        return found if answers else None

    undo.__name__, undo.__annotations__["return"] = "refund", bool if answers else None

    class Charge(Saga):
        name = "charge"

        @step(external=True, retry=ONCE, **options)
        def charge(self) -> Callback[str]:
            return send(self)

        refund = charge.undo(on_refusal=on_refusal)(undo)

    return Charge


def capturing(provider):
    class Capture(Saga):
        name = "capture"

        @pivot(external=True)
        def capture(self) -> Callback[str]:
            return provider.accept(self)

    return Capture


def shipping(provider):
    class Shipping(Saga):
        @pivot(db="default")
        def confirm(self) -> None: ...

        @retriable(external=True)
        def ship(self) -> Callback[str]:
            return provider.accept(self)

    return Shipping


def held(run):
    return [(hold.kind, hold.method) for hold in run.refresh().holds()]
