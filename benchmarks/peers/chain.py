"""A Celery chain per saga, with no saga state: effects happen at least once."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import django
from celery import Celery, chain
from celery.signals import worker_ready

from benchmarks.system import System, announce, celery_worker, running

django.setup()

from benchmarks.workload import steps  # noqa: E402
from benchmarks.workload.models import Effect  # noqa: E402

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

reserve = app.task(steps.reserve)
release = app.task(steps.release)
charge = app.task(steps.charge)
refund = app.task(steps.refund)


@app.task
def ship(saga: int) -> None:
    try:
        steps.ship(saga)
    except steps.Refused:
        chain(refund.si(saga), release.si(saga)).apply_async()


@contextmanager
def bare_chain(directory: Path) -> Iterator[System]:
    with running(directory, celery_worker(f"{__name__}:app")):
        yield System(
            start=lambda saga: chain(
                reserve.si(saga), charge.si(saga), ship.si(saga)
            ).apply_async(),
            finished=Effect.objects.filter(name__in=["ship", "release"]).count,
        )
