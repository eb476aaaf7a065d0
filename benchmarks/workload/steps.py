"""The step bodies, which every system runs unchanged."""

import asyncio
import time
from collections.abc import Callable, Sequence

from benchmarks.check import is_refused
from benchmarks.workload import ledger
from benchmarks.workload.models import Effect

CALL_SECONDS = 0.05

Body = Callable[[int, str], object]


class Refused(Exception):
    pass


def refuses(saga: int, name: str) -> bool:
    return name == "ship" and is_refused(saga)


def consider(saga: int, name: str) -> None:
    if refuses(saga, name):
        raise Refused


def insert(saga: int, name: str) -> None:
    """A database step: one insert through the ORM."""
    consider(saga, name)
    Effect.objects.create(saga=saga, name=name, at=time.time())


def insert_many(sagas: Sequence[int], name: str) -> None:
    """A batch step: one insert for all that are not refused."""
    Effect.objects.bulk_create(
        Effect(saga=saga, name=name, at=time.time()) for saga in sagas if not refuses(saga, name)
    )


def call(saga: int, name: str) -> None:
    """An external step."""
    time.sleep(CALL_SECONDS)
    consider(saga, name)
    ledger.write(saga, name)


async def call_async(saga: int, name: str) -> None:
    await asyncio.sleep(CALL_SECONDS)
    consider(saga, name)
    ledger.write(saga, name)
