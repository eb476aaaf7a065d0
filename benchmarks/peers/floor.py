"""The step bodies alone, a transaction each. Nothing here would survive a crash."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from django.db import transaction

from benchmarks.system import System
from benchmarks.workload import steps


@contextmanager
def floor(directory: Path) -> Iterator[System]:
    ended: list[int] = []

    def start(saga: int) -> None:
        try:
            _run(saga, steps.reserve, steps.charge, steps.ship)
        except steps.Refused:
            _run(saga, steps.refund, steps.release)
        ended.append(saga)

    yield System(start=start, finished=lambda: len(ended))


def _run(saga: int, *bodies: Callable[[int], None]) -> None:
    for body in bodies:
        with transaction.atomic():
            body(saga)
