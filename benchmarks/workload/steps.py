"""The step bodies, which every system runs unchanged. Each is one insert through the ORM."""

import time

from benchmarks.workload.models import Effect


class Refused(Exception):
    pass


def is_refused(saga: int) -> bool:
    return saga % 10 == 9


def reserve(saga: int) -> None:
    _insert(saga, "reserve")


def release(saga: int) -> None:
    _insert(saga, "release")


def charge(saga: int) -> None:
    _insert(saga, "charge")


def refund(saga: int) -> None:
    _insert(saga, "refund")


def ship(saga: int) -> None:
    if is_refused(saga):
        raise Refused
    _insert(saga, "ship")


def _insert(saga: int, name: str) -> None:
    Effect.objects.create(saga=saga, name=name, at=time.time())
