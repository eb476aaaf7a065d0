"""A Celery chain per saga, with no saga state: effects happen at least once."""

import os
from contextlib import AbstractContextManager

import django
from celery import Celery, chain
from celery.signals import worker_ready

django.setup()

from benchmarks.check import COMPLETED, Result
from benchmarks.harness import latency, throughput
from benchmarks.harness.processes import announce, celery_worker, running
from benchmarks.harness.site import Site
from benchmarks.harness.system import System
from benchmarks.workload import steps

app = Celery("chain", broker=os.environ["REDIS_URL"])
app.conf.update(
    task_acks_late=True,
    task_ignore_result=True,
    worker_prefetch_multiplier=16,
    worker_disable_rate_limits=True,
    # Otherwise Celery reconnects to Postgres for every task.
    CELERY_DB_REUSE_MAX=1_000_000,
)
worker_ready.connect(announce)


@app.task
def step(saga: int, name: str) -> None:
    try:
        steps.insert(saga, name)
    except steps.Refused:
        _send(saga, "refund", "release")


def _send(saga: int, *names: str) -> None:
    chain(*(step.si(saga, name) for name in names)).apply_async()


CHAIN = System(start=lambda saga: _send(saga, *COMPLETED))


def worker(site: Site) -> AbstractContextManager[object]:
    return running(site.directory, celery_worker(f"{__name__}:app"))


def busy(site: Site, size: int) -> Result:
    return throughput.singly(site, CHAIN, size)


def idle(site: Site, size: int) -> Result:
    return latency.idle(site, CHAIN, size)
