"""Replies, and errors in the shape that Stripe gives them."""

import json
from dataclasses import dataclass
from typing import Any

Json = dict[str, Any]


@dataclass(frozen=True)
class Reply:
    status: int
    body: bytes
    replayed: bool = False

    @classmethod
    def ok(cls, content: Json) -> "Reply":
        return cls(200, json.dumps(content, separators=(",", ":")).encode())

    @property
    def headers(self) -> dict[str, str]:
        # A 500 is saved under its key, so Stripe tells clients not to bother repeating it.
        headers = {"Stripe-Should-Retry": "false"} if self.status == 500 else {}
        return headers | {"Idempotent-Replayed": "true"} if self.replayed else headers


class ApiError(Exception):
    def __init__(
        self, status: int, message: str, *, type: str = "invalid_request_error", **details: Any
    ) -> None:
        super().__init__(message)
        self.status = status
        self.content = {"type": type, "message": message, **details}

    def reply(self) -> Reply:
        return Reply(self.status, json.dumps({"error": self.content}).encode())


def missing(kind: str, id: str, *, param: str, status: int = 400) -> ApiError:
    return ApiError(status, f"No such {kind}: '{id}'", code="resource_missing", param=param)
