"""The engine's deployments: prefork workers of the default size, and beat."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from benchmarks.engine.sagas import OnOneQueue, OnThreeQueues, Order
from benchmarks.system import System, celery_worker, running
from orchestrator import Saga, Status

APP = "benchmarks.engine.celery:app"


def one_queue(directory: Path) -> AbstractContextManager[System]:
    return _deployed(directory, OnOneQueue, "celery")


def queue_per_step(directory: Path) -> AbstractContextManager[System]:
    return _deployed(directory, OnThreeQueues, "inventory,celery", "payment", "shipping")


@contextmanager
def _deployed(directory: Path, saga: type[Saga[Order]], *queues: str) -> Iterator[System]:
    def finished() -> int:
        counts = saga.counts()
        return counts.get(Status.COMPLETED, 0) + counts.get(Status.COMPENSATED, 0)

    workers = [
        celery_worker(APP, f"--queues={names}", f"--hostname=worker-{number}@localhost")
        for number, names in enumerate(queues, start=1)
    ]
    with running(directory, *workers, ["-m", "celery", f"--app={APP}", "beat"]):
        yield System(
            start=lambda number: saga.start(Order(number), key=f"order:{number}"), finished=finished
        )
