"""Saved replies, by idempotency key. The caller holds the gateway's lock."""

from dataclasses import dataclass, replace
from datetime import timedelta

from payment.gateway.clock import Clock
from payment.gateway.replies import ApiError, Reply

MAX_KEY_LENGTH = 255
KEY_SECONDS = timedelta(hours=24).total_seconds()


@dataclass
class _Use:
    request: object
    reply: Reply | None = None


class Keys:
    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._uses: dict[str, _Use] = {}

    def claim(self, key: str, request: object) -> Reply | None:
        """The reply to replay, or None if the caller must now run the request and `save`."""
        if len(key) > MAX_KEY_LENGTH:
            raise ApiError(400, f"An idempotency key has at most {MAX_KEY_LENGTH} characters.")
        if (use := self._uses.get(key)) is None:
            self._uses[key] = _Use(request)
            return None
        if use.reply is None:
            message = "Another request with this idempotency key is in progress."
            raise ApiError(409, message, code="idempotency_key_in_use")
        if use.request != request:
            message = "An idempotency key can only be used with the parameters it was first given."
            raise ApiError(400, message, type="idempotency_error")
        return replace(use.reply, headers={**use.reply.headers, "Idempotent-Replayed": "true"})

    def save(self, key: str, reply: Reply) -> None:
        self._uses[key].reply = reply
        self._clock.after(KEY_SECONDS, lambda: self._forget(key))

    def _forget(self, key: str) -> None:
        del self._uses[key]
