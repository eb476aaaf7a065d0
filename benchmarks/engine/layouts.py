"""The engine's deployments, which are prefork workers and beat, and what is measured on them."""

import time
from contextlib import AbstractContextManager
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

from benchmarks.check import Result
from benchmarks.contenders import CALLERS
from benchmarks.engine import sagas
from benchmarks.engine.sagas import Order
from benchmarks.harness import latency, throughput
from benchmarks.harness.processes import celery_worker, running
from benchmarks.harness.site import Site
from benchmarks.harness.system import System
from orchestrator import Saga
from orchestrator.store import ids

APP = "benchmarks.engine.celery:app"


def deployed(directory: Path, *workers: list[str]) -> AbstractContextManager[object]:
    """Beat, and a worker for each list of options."""
    programs = [
        celery_worker(APP, f"--hostname=worker-{number}@localhost", *options)
        for number, options in enumerate(workers, start=1)
    ]
    return running(directory, *programs, ["-m", "celery", f"--app={APP}", "beat"])


def one_worker(site: Site) -> AbstractContextManager[object]:
    return deployed(site.directory, [])


def worker_per_step(site: Site) -> AbstractContextManager[object]:
    queues = ("inventory,celery", "payment", "shipping")
    return deployed(site.directory, *([f"--queues={names}"] for names in queues))


def key(number: int) -> str:
    return f"order:{number}"


def system(saga: type[Saga[Order]]) -> System:
    # Ids rise with time, so this reads none of the sagas that were stored before.
    newer = f"SELECT ended_at FROM orchestrator_saga WHERE id >= '{ids.first_id_at(time.time())}'"
    return System(
        start=lambda number: saga.start(Order(number), key=key(number)),
        start_many=lambda numbers: saga.start_many({key(n): Order(n) for n in numbers}),
        unfinished=f"SELECT FROM ({newer} OFFSET 0) s WHERE ended_at IS NULL",
    )


def one_queue(site: Site, size: int) -> Result:
    return throughput.singly(site, system(sagas.OnOneQueue), size)


def step_queues(site: Site, size: int) -> Result:
    return throughput.singly(site, system(sagas.OnThreeQueues), size)


def from_many(site: Site, size: int) -> Result:
    return throughput.singly(site, system(sagas.OnOneQueue), size, processes=CALLERS)


def batch(site: Site, size: int) -> Result:
    return throughput.singly(site, system(sagas.Batched), size)


def bulk(site: Site, size: int) -> Result:
    return throughput.in_bulk(site, system(sagas.Batched), size)


def calls_in_threads(site: Site, size: int) -> Result:
    return throughput.in_flight(site, system(sagas.Calling), size)


def calls_in_tasks(site: Site, size: int) -> Result:
    return throughput.in_flight(site, system(sagas.Awaiting), size)


def long(site: Site, size: int) -> Result:
    return throughput.singly(site, replace(system(sagas.Long), effects=sagas.long_effects), size)


def idle(site: Site, size: int) -> Result:
    return latency.idle(site, system(sagas.OnOneQueue), size)


def inline(site: Site, size: int) -> Result:
    def run(number: int) -> None:
        sagas.OnOneQueue.start(Order(number), key=key(number), inline=timedelta(seconds=2))

    in_process = replace(system(sagas.OnOneQueue), start=run)
    return latency.idle(site, in_process, size, gap=latency.IN_PROCESS_GAP)
