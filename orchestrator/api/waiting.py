"""Waiting for a saga to stop, and saying why it cannot or has not."""

import time
from collections.abc import Iterator

from orchestrator.conf import in_database, options
from orchestrator.core.state import State
from orchestrator.core.values import NEEDS_PERSON, STOPPED
from orchestrator.errors import WrongTransaction
from orchestrator.observability import advice
from orchestrator.store import db, ids, sagas
from orchestrator.store.sagas import Saga
from orchestrator.transport.chains import broker_queue


def require_committed(saga: Saga, key: str, *, started_in: str | None) -> None:
    if db.in_test_case():
        raise WrongTransaction(
            "wait() was called in a TestCase, which never commits, so no worker can see the "
            "saga. Use orchestrator.testing, or TransactionTestCase and a worker."
        )
    if db.awaits_commit(ids.key_hash(saga.name, key)):
        raise WrongTransaction(
            f"wait() was called before the start of {saga.name} {key!r} had committed, "
            "so no worker can see it yet. Wait after the transaction has ended (with "
            "ATOMIC_REQUESTS, in a view marked non_atomic_requests)."
        )
    if started_in == options().database and sagas.by_id(saga.id) is None:
        raise WrongTransaction(f"The start of {saga.name} {key!r} was rolled back.")


def polls(seconds: float) -> Iterator[None]:
    """Yields at once, and then ever more rarely until the time is up."""
    started = time.monotonic()
    yield
    while (waited := time.monotonic() - started) < seconds:
        time.sleep(min(max(waited / 10, 0.003), 0.25, seconds - waited))
        yield


def has_stopped(saga: Saga, state: State) -> bool:
    # A retry that is not applied yet leaves the old status showing.
    if state.status in NEEDS_PERSON:
        with in_database(saga.database):
            return not sagas.is_stale(saga.id, state.events)
    return state.status in STOPPED


def holdup(saga: Saga, state: State) -> str:
    """A sentence to add to a timeout, if the set-up may be to blame."""
    now, jobs = saga.now(), state.jobs.values()
    for job in jobs:
        if job.error and (fix := advice.fix_for(job.error)):
            return f" {job.ref.step!r} did not succeed ({fix})."
    for job in jobs:
        if job.ready and job.ready_at <= now:
            step, queue = job.ref.step, broker_queue(job.queue)
            fix = advice.start_a_worker(queue)
            return f" {step!r} awaits a worker on the queue {queue!r}. {fix}"
    return ""
