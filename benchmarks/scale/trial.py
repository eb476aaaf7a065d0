"""The scale measurements, on an empty database and one default worker: `trial SIZE DIRECTORY`."""

import json
import random
import sys
import time
from collections.abc import Callable
from itertools import count
from pathlib import Path
from typing import Any

import django
from django.core.management import call_command
from django.db import transaction
from redis import Redis

django.setup()

from benchmarks.check import TrialFailed
from benchmarks.engine import layouts
from benchmarks.engine.celery import app
from benchmarks.harness.meter import worker_mib
from benchmarks.scale import sagas, sweeps
from benchmarks.workload.models import Effect
from orchestrator import Saga, Status, publish

STALL_SECONDS = 120
TIMERS = 100

_keys = map(str, count())


def run(saga: type[Saga[Any]], inputs: list[Any], *, effects: int) -> float:
    """Seconds from the first start until all have completed."""
    before, began = Effect.objects.count(), time.perf_counter()
    target = saga.counts()[Status.COMPLETED] + len(inputs)
    for value in inputs:
        saga.start(value, key=next(_keys))
    until(lambda: saga.counts()[Status.COMPLETED] == target)
    seconds = time.perf_counter() - began
    if (made := Effect.objects.count() - before) != effects:
        raise TrialFailed(f"{saga.name} had {made} effects instead of {effects}.")
    return seconds


def until(done: Callable[[], bool]) -> None:
    began = time.monotonic()
    while not done():
        if (waited := time.monotonic() - began) > STALL_SECONDS:
            raise TrialFailed(f"The sagas did not finish in {STALL_SECONDS} s.")
        time.sleep(min(max(waited / 20, 0.02), 0.5))


def many(saga: type[Saga[int]]) -> Callable[[int], float]:
    return lambda size: run(saga, list(range(size)), effects=size)


def one(saga: type[Saga[sagas.Basket]]) -> Callable[[int], float]:
    return lambda size: run(saga, [sagas.Basket(list(range(size)))], effects=size)


def signals(size: int) -> float:
    runs = [sagas.Waiting.start(number, key=next(_keys)) for number in range(size)]
    began = time.perf_counter()
    for waiting in runs:
        waiting.signal("go")
    until(lambda: not sagas.Waiting.counts()[Status.WAITING])
    return time.perf_counter() - began


def events(key: Callable[[], str]) -> Callable[[int], float]:
    def seconds(size: int) -> float:
        target, began = Effect.objects.count() + size, time.perf_counter()
        for number in range(size):
            publish(sagas.Ordered(number), key=key())
        until(lambda: Effect.objects.count() == target)
        return time.perf_counter() - began

    return seconds


def timers(size: int) -> float:
    """From the first step after a timer to the last, which leaves out the wait for a sweep."""
    due = time.time() + 2 + size / 500
    sagas.Timed.start_many({next(_keys): due for _ in range(size)})
    until(lambda: sagas.Timed.counts()[Status.WAITING] == size)
    if (early := due - time.time()) < 0:
        raise TrialFailed("The timers fell due before all of them were set.")
    time.sleep(early)
    until(lambda: not any(n for status, n in sagas.Timed.counts().items() if status != "completed"))
    rung = Effect.objects.filter(name="late")
    lateness: list[float] = list(rung.values_list("at", flat=True))
    rung.delete()
    if len(lateness) != size or min(lateness) < 0:
        raise TrialFailed(f"{len(lateness)} of {size} timers fired, or one fired early.")
    return max(lateness) - min(lateness)


def crowd(size: int) -> dict[str, float]:
    """What `100 * size` waiting sagas cost the others."""
    plain = many(sagas.Plain)
    alone, memory = min(plain(2 * size) for _ in range(3)), worker_mib()
    for _ in range(100):
        with transaction.atomic():
            for number in range(size):
                sagas.Waiting.start(number, key=next(_keys))
    time.sleep(3)
    grown = worker_mib() - memory
    with Redis.from_url(app.conf.broker_url) as redis:
        messages = redis.llen("celery") + redis.hlen("unacked")
    crowded = min(plain(2 * size) for _ in range(3))
    run(sagas.Timed, [time.time() + random.uniform(2, 7) for _ in range(TIMERS)], effects=TIMERS)
    lateness = sorted(Effect.objects.filter(name="late").values_list("at", flat=True))
    waiting = f"with {sagas.Waiting.counts()[Status.WAITING]:,} waiting:"
    return {
        f"{waiting} growth of the worker, MiB": grown,
        f"{waiting} messages in the broker": float(messages),
        f"{waiting} throughput of others, as a share": alone / crowded,
        f"{waiting} earliest timer, s late": lateness[0],
        f"{waiting} latest timer, s late": lateness[-1],
    }


def measure(size: int, directory: Path) -> dict[str, float]:
    call_command("migrate", run_syncdb=True, verbosity=0)
    features = {
        "one-step sagas": (many(sagas.Plain), size),
        "items of one step": (one(sagas.Wide), size),
        "children of one saga": (one(sagas.Family), size // 5),
        "sagas on one lock": (many(sagas.Locked), size // 5),
        "sagas at one limit": (many(sagas.Limited), size // 5),
        "signals": (signals, size // 5),
        "timers that fall due together": (timers, size),
        "events": (events(_keys.__next__), size),
        "events with one key": (events(lambda: "hot"), size // 5),
        "remote steps": (many(sagas.Distant), size // 5),
    }
    figures = {}
    # Before the worker starts, so that its own sweeps take none of this work.
    for number in (size // 5, 2 * size):
        figures[f"{number:,} expired leases recovered, ms each"] = (
            1000 * sweeps.recovery(number) / number
        )
    with layouts.deployed(directory, []):
        abandoned = sum(sagas.Plain.counts().values())
        until(lambda: sagas.Plain.counts()[Status.COMPLETED] == abandoned)
        if (made := Effect.objects.count()) != abandoned:
            raise TrialFailed(f"{abandoned} recovered sagas had {made} effects.")
        sweeps.prune_all()
        for number in (size, 10 * size):
            many(sagas.Plain)(number)
            figures[f"{number:,} sagas pruned, ms each"] = 1000 * sweeps.pruning(number) / number
        for name, (seconds, usual) in features.items():
            for number in (usual, 10 * usual):
                figures[f"{number:,} {name}, ms each"] = 1000 * seconds(number) / number
                figures[f"{number:,} {name}, worker MiB"] = worker_mib()
        return figures | crowd(size)


if __name__ == "__main__":
    size, directory = int(sys.argv[1]), Path(sys.argv[2])
    (directory / "figures.json").write_text(json.dumps(measure(size, directory)))
