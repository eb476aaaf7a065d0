"""The workload as DBOS workflows, run in each of the ways that DBOS offers.

Only its transactions take effect once; its steps do at least once. As a program, this is a worker.
"""

import asyncio
import os
import signal
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache

import django
import sqlalchemy
import uvloop
from dbos import DBOS, Queue, SQLAlchemyDatasource

django.setup()

from benchmarks.check import Result
from benchmarks.harness import latency, throughput
from benchmarks.harness.callers import callers
from benchmarks.harness.processes import announce, running
from benchmarks.harness.site import EFFECTS, Site
from benchmarks.harness.system import Session, System
from benchmarks.workload import order, steps

# Within one process, more threads only fight over the interpreter's lock.
THREADS = 2
WORKER_THREADS = 4
# Async workflows make their queries on these.
QUERY_THREADS = 8
CORES = os.cpu_count() or 1
QUEUE = "orders"
POLL_SECONDS = 0.01

_NO_PING = {"pool_pre_ping": False}
_INSERT = sqlalchemy.text(f"INSERT INTO {EFFECTS} (saga, name, at) VALUES (:saga, :name, :at)")

_insert = DBOS.step()(steps.insert)
_call = DBOS.step()(steps.call)
_call_async = DBOS.step()(steps.call_async)


@DBOS.workflow(name="inserts")
def inserts(saga: int) -> None:
    order.place(saga, _insert)


@DBOS.workflow(name="transactions")
def transactions(saga: int) -> None:
    order.place(saga, _transaction)


@DBOS.workflow(name="calls")
def calls(saga: int) -> None:
    order.place(saga, _call)


@DBOS.workflow(name="async_calls")
async def async_calls(saga: int) -> None:
    await order.place_async(saga, _call_async)


def _transaction(saga: int, name: str) -> None:
    _source().run_tx_step({"isolation_level": "READ COMMITTED"}, _insert_in_session, saga, name)


def _insert_in_session(saga: int, name: str) -> None:
    """DBOS cannot share a transaction with Django's ORM, so this body uses plain SQL."""
    steps.consider(saga, name)
    _source().sql_session().execute(_INSERT, {"saga": saga, "name": name, "at": time.time()})


@cache
def _source() -> SQLAlchemyDatasource:
    return SQLAlchemyDatasource.create(os.environ["DATABASE_URL"], engine_kwargs=dict(_NO_PING))


@cache
def _queue() -> Queue:
    return DBOS.register_queue(QUEUE, polling_interval_sec=POLL_SECONDS)


@contextmanager
def launched(*, threads: int = THREADS, worker: bool = False) -> Iterator[None]:
    # With no Conductor key and no OTLP endpoint, DBOS connects to nothing but Postgres.
    DBOS(
        config={
            "name": "benchmark",
            "system_database_url": os.environ["DATABASE_URL"],
            "application_version": "1",
            "executor_id": str(os.getpid()),
            "enable_otlp": False,
            "log_level": "WARNING",
            "max_executor_threads": threads,
            "db_engine_kwargs": dict(_NO_PING),
        }
    )
    DBOS.listen_queues([QUEUE] if worker else [])
    DBOS.launch()
    try:
        yield
    finally:
        DBOS.destroy()


@contextmanager
def _with_source() -> Iterator[None]:
    _source()
    with launched():
        yield


@contextmanager
def workers(site: Site) -> Iterator[None]:
    with callers(lambda _: _queue().name, session=launched) as caller:
        caller.run(range(0))
    with running(site.directory, *[["-m", __name__]] * CORES):
        yield


def _system(start: Callable[[int], object], session: Session = launched) -> System:
    unfinished = "SELECT FROM dbos.workflow_status WHERE status <> 'SUCCESS'"
    return System(start=start, session=session, unfinished=unfinished)


def direct(site: Site, size: int) -> Result:
    return throughput.singly(site, _system(inserts), size)


def processes(site: Site, size: int) -> Result:
    return throughput.singly(site, _system(inserts), size, processes=CORES)


def threads(site: Site, size: int) -> Result:
    pool = ThreadPoolExecutor(THREADS)
    return throughput.singly(site, _system(lambda saga: pool.submit(inserts, saga)), size)


def background(site: Site, size: int) -> Result:
    return throughput.singly(site, _system(lambda saga: DBOS.start_workflow(inserts, saga)), size)


def queued(site: Site, size: int) -> Result:
    return throughput.singly(site, _system(lambda saga: _queue().enqueue(inserts, saga)), size)


def transactional(site: Site, size: int) -> Result:
    return throughput.singly(site, _system(transactions, _with_source), size, processes=CORES)


def inline(site: Site, size: int) -> Result:
    return latency.idle(site, _system(transactions, _with_source), size, gap=latency.IN_PROCESS_GAP)


def calls_in_threads(site: Site, size: int) -> Result:
    pool = ThreadPoolExecutor(throughput.IN_FLIGHT)
    system = _system(lambda saga: pool.submit(calls, saga))
    return throughput.in_flight(site, system, size, processes=CORES)


def calls_in_tasks(site: Site, size: int) -> Result:
    @cache
    def loop() -> asyncio.AbstractEventLoop:
        made = uvloop.new_event_loop()
        threading.Thread(target=made.run_forever, daemon=True).start()
        return made

    system = _system(
        lambda saga: asyncio.run_coroutine_threadsafe(async_calls(saga), loop()),
        lambda: launched(threads=QUERY_THREADS),
    )
    return throughput.in_flight(site, system, size, processes=CORES)


if __name__ == "__main__":
    with launched(threads=WORKER_THREADS, worker=True):
        announce()
        signal.pause()
