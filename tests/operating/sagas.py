import logging
from dataclasses import dataclass
from datetime import timedelta

from pydantic import SecretStr

from orchestrator import Poll, Rejected, Retry, Saga, Secret, pivot, retriable, step, wait_for
from tests.lab.script import Script, perform

logger = logging.getLogger("a.users.logger")
ONCE = Retry(attempts=1)


@dataclass
class Card:
    number: Secret[str]
    holder: str
    refuse: bool = False


@dataclass
class Session:
    token: SecretStr


class Private(Saga[Card]):
    name = "private"

    @step(db="inventory", no_undo=True)
    def sign_in(self) -> Session:
        return Session(SecretStr("tok_hidden"))

    @step(external=True, no_undo=True, retry=ONCE)
    def pay(self) -> None:
        token = self.result(Private.sign_in).token.get_secret_value()
        logger.warning("paying with %s", self.input.number)
        text = f"{self.input!r} with {token} was turned down"
        raise Rejected("declined", text) if self.input.refuse else ValueError(text)


class Forgetful(Saga[Script]):
    """Its provider remembers a key for a moment only."""

    name = "forgetful"

    @pivot(db="default")
    def begin(self) -> None: ...

    @retriable(
        external=True,
        retry=Retry(attempts=9, backoff=timedelta(seconds=1)),
        timeout=timedelta(seconds=5),
        key_window=timedelta(seconds=5.4),
    )
    def pay(self) -> str:
        return perform(self, "pay")


class Polling(Saga[Script]):
    name = "polling_under_a_key"

    @pivot(
        external=True,
        poll=Poll(every=timedelta(seconds=0.3), within=timedelta(seconds=5)),
        timeout=timedelta(seconds=5),
        key_window=timedelta(seconds=5.4),
    )
    def pay(self) -> str:
        return perform(self, "pay")


class Late(Saga[Script]):
    name = "paused_with_a_late_signal"

    paid = wait_for("paid", int)
    go = wait_for("go")

    @paid.late(db="default")
    def send_back(self, pence: int) -> None:
        perform(self, "send_back", db="default")


class Slow(Saga[Script]):
    name = "slow_to_retry"

    @step(db="default", retry=Retry(backoff=timedelta(hours=1), max_backoff=timedelta(hours=1)))
    def act(self) -> None:
        perform(self, "act", db="default")

    @act.undo(retry=Retry(backoff=timedelta(hours=1), max_backoff=timedelta(hours=1)))
    def unact(self) -> None:
        perform(self, "unact", db="default")

    go = wait_for("go", int, timeout=timedelta(days=2))


class PastPivot(Saga[Script]):
    name = "past_pivot"
    deadline = timedelta(hours=1)

    @pivot(db="default")
    def begin(self) -> None: ...

    go = wait_for("go", timeout=timedelta(days=2))
