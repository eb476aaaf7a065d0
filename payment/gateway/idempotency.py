"""Saved replies, by idempotency key. The caller holds the gateway's lock."""

import hashlib
import json
from datetime import timedelta
from typing import NamedTuple

from payment.gateway.clock import Clock
from payment.gateway.replies import ApiError, Reply

MAX_KEY_LENGTH = 255
KEY_SECONDS = timedelta(hours=24).total_seconds()


class _Saved(NamedTuple):
    """Kept small, since each order leaves three."""

    request: bytes
    expires_at: float
    status: int
    body: bytes


class Keys:
    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._running: dict[str, bytes] = {}
        self._saved: dict[str, _Saved] = {}

    def claim(self, key: str, request: object) -> Reply | None:
        """The reply to replay, or None if the caller must now run the request and `save`."""
        if len(key) > MAX_KEY_LENGTH:
            raise ApiError(400, f"An idempotency key has at most {MAX_KEY_LENGTH} characters.")
        if key in self._running:
            message = "Another request with this idempotency key is in progress."
            raise ApiError(409, message, code="idempotency_key_in_use")
        digest = hashlib.blake2b(json.dumps(request, sort_keys=True).encode(), digest_size=15)
        saved = self._saved.get(key)
        if saved is None or saved.expires_at <= self._clock.now():
            self._running[key] = digest.digest()
            return None
        if saved.request != digest.digest():
            message = "An idempotency key can only be used with the parameters it was first given."
            raise ApiError(400, message, type="idempotency_error")
        return Reply(saved.status, saved.body, replayed=True)

    def save(self, key: str, reply: Reply) -> None:
        expires_at = self._clock.now() + KEY_SECONDS
        self._saved[key] = _Saved(self._running.pop(key), expires_at, reply.status, reply.body)
