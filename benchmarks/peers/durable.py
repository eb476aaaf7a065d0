"""The workload as a DBOS workflow, started in each of the ways that DBOS offers.

Its steps call the ORM, so their effects happen at least once. Run as a module, this is a worker.
"""

import os
import signal
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import django
from dbos import DBOS
from django.db import connection

from benchmarks.system import System, announce, running

django.setup()

from benchmarks.workload import steps  # noqa: E402

# Within one process, more threads only fight over the interpreter's lock.
THREADS = 2
WORKER_THREADS = 4
WORKERS = os.cpu_count() or 1
QUEUE = "orders"
POLL_SECONDS = 0.01

reserve = DBOS.step()(steps.reserve)
release = DBOS.step()(steps.release)
charge = DBOS.step()(steps.charge)
refund = DBOS.step()(steps.refund)
ship = DBOS.step()(steps.ship)


@DBOS.workflow(name="order")
def order(saga: int) -> None:
    reserve(saga)
    charge(saga)
    try:
        ship(saga)
    except steps.Refused:
        refund(saga)
        release(saga)


@contextmanager
def launched(*, worker: bool = False) -> Iterator[None]:
    # With no Conductor key and no OTLP endpoint, DBOS connects to nothing but Postgres.
    DBOS(
        config={
            "name": "benchmark",
            "system_database_url": os.environ["DATABASE_URL"],
            "application_version": "1",
            "executor_id": str(os.getpid()),
            "enable_otlp": False,
            "log_level": "WARNING",
            "max_executor_threads": WORKER_THREADS if worker else THREADS,
            "db_engine_kwargs": {"pool_pre_ping": False},
        }
    )
    DBOS.listen_queues([QUEUE] if worker else [])
    DBOS.launch()
    try:
        yield
    finally:
        DBOS.destroy()


def finished() -> int:
    with connection.cursor() as cursor:
        cursor.execute("SELECT count(*) FROM dbos.workflow_status WHERE status = 'SUCCESS'")
        return int(cursor.fetchone()[0])


@contextmanager
def direct(directory: Path) -> Iterator[System]:
    with launched():
        yield System(start=order, finished=finished)


@contextmanager
def threads(directory: Path) -> Iterator[System]:
    with launched(), ThreadPoolExecutor(THREADS) as pool:
        yield System(start=lambda saga: pool.submit(order, saga), finished=finished)


@contextmanager
def background(directory: Path) -> Iterator[System]:
    with launched():
        yield System(start=lambda saga: DBOS.start_workflow(order, saga), finished=finished)


@contextmanager
def queued(directory: Path) -> Iterator[System]:
    with launched():
        queue = DBOS.register_queue(QUEUE, polling_interval_sec=POLL_SECONDS)
        with running(directory, *[["-m", __name__]] * WORKERS):
            yield System(start=lambda saga: queue.enqueue(order, saga), finished=finished)


if __name__ == "__main__":
    with launched(worker=True):
        announce()
        signal.pause()
