"""Fast sagas that arrive at random, on a queue that also serves slow steps."""

import random
import time
from contextlib import AbstractContextManager

from benchmarks.check import Result
from benchmarks.engine import layouts, sagas
from benchmarks.harness import latency
from benchmarks.harness.callers import callers
from benchmarks.harness.site import Site
from orchestrator import Saga

SLOTS = 8
PER_SECOND = 50
# One slow saga for so many fast ones keeps about four under way, so half the slots are spare.
SLOW_EVERY = 60


def spare_slots(site: Site) -> AbstractContextManager[object]:
    return layouts.deployed(site.directory, [f"--concurrency={SLOTS}"])


def alone(site: Site, size: int) -> Result:
    return _measure(site, size, None)


def beside_calls(site: Site, size: int) -> Result:
    return _measure(site, size, sagas.SlowCall)


def beside_queries(site: Site, size: int) -> Result:
    return _measure(site, size, sagas.SlowQuery)


def _measure(site: Site, size: int, neighbour: type[Saga[sagas.Order]] | None) -> Result:
    fast = layouts.system(sagas.OnOneQueue)
    # A slot connects to Postgres at its first task, which would otherwise set the p99.
    warm_up = site.take(min(size, 5 * SLOTS))

    def is_slow(number: int) -> bool:
        place = number - warm_up.stop
        return neighbour is not None and place >= 0 and place % SLOW_EVERY == 0

    def arrive(numbers: range) -> latency.Calls:
        calls, due = {}, time.monotonic()
        for number in numbers:
            due += random.expovariate(PER_SECOND)
            time.sleep(max(due - time.monotonic(), 0))
            if neighbour and is_slow(number):
                neighbour.start(sagas.Order(number), key=layouts.key(number))
            else:
                calls[number] = latency.timed(fast.start, number)
        return calls

    with callers(arrive) as caller:
        caller.run(warm_up)
        site.wait(fast.unfinished)
        numbers = site.take(max(size, 2), lambda n: ["slow"] if is_slow(n) else fast.effects(n))
        (calls,) = caller.run(numbers)
        site.wait(fast.unfinished)
    return latency.latencies(site, calls)
