"""The main workload behind a backlog that built up while no worker ran."""

import os
import time
from functools import partial

from benchmarks.check import Result
from benchmarks.engine import layouts, sagas
from benchmarks.harness.callers import callers
from benchmarks.harness.meter import Meter
from benchmarks.harness.site import Site, poll
from benchmarks.harness.throughput import start_each, start_in_bulk

_ENDED = "FROM orchestrator_saga WHERE ended_at IS NOT NULL AND NOT pruned"


def behind(site: Site, size: int) -> Result:
    """As on an empty system, `size` sagas start and as many end. Here the oldest are the latter."""
    system = layouts.system(sagas.OnOneQueue)
    with callers(partial(start_in_bulk, system)) as caller:
        caller.run(site.take(int(os.environ["BENCH_BACKLOG"])))
    # Autovacuum would have come by while it built up.
    site.probe.execute("VACUUM ANALYZE")

    def ended() -> int:
        return int(site.value(f"SELECT count(*) {_ENDED}"))

    with layouts.one_worker(site), callers(partial(start_each, system)) as caller:
        warm_up = site.take(max(size // 10, 1))
        caller.run(warm_up)
        poll(lambda: ended() / len(warm_up))

        def progress() -> float:
            caller.check()
            meter.sample()
            return min((ended() - before) / size, 1 if caller.are_done() else 0.99)

        numbers, meter = site.take(size), Meter(site)
        before, began = ended(), time.perf_counter()
        caller.begin(numbers)
        poll(progress)
        count, seconds = ended() - before, time.perf_counter() - began
        figures = meter.per_saga(count)
    site.abandon(
        besides={int(key.partition(":")[2]) for (key,) in site.rows(f"SELECT key {_ENDED}")}
    )
    return Result({"sagas_per_second": count / seconds, **figures})
