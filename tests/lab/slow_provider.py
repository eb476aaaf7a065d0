"""Sagas whose HTTP client gives up on a provider that carries the request out all the same."""

from datetime import timedelta

import requests

from orchestrator import Retry, Saga, step

TIMING = {
    "external": True,
    "retry": Retry(attempts=1),
    "settle": timedelta(seconds=2),
    "key_window": timedelta(seconds=12),
    "timeout": timedelta(seconds=3),
}


def post(saga, path, key, timeout=3):
    return requests.post(f"{saga.input}/{path}", data=key, timeout=timeout).json()


class Silent(Saga[str]):
    name = "slow_provider_silent"

    @step(**TIMING)
    def charge(self) -> None:
        post(self, "charge", self.idempotency_key, timeout=0.3)

    @charge.undo
    def refund(self) -> None:
        post(self, "refund", self.action_key)


class Answering(Silent):
    name = "slow_provider_answering"

    def refund(self) -> bool:
        return post(self, "refund", self.action_key)
