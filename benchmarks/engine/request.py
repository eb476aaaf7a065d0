"""`start()` in a request's transaction, with the broker healthy, frozen and gone."""

import signal
import time
from statistics import median

from django.db import transaction

from benchmarks.check import Figures, Result
from benchmarks.engine import layouts, sagas
from benchmarks.harness.callers import callers
from benchmarks.harness.latency import timed
from benchmarks.harness.meter import statements
from benchmarks.harness.site import Site

_GAP_SECONDS = 0.005
_THE_REQUESTS_OWN = ("BEGIN", "COMMIT")


def starts(site: Site, size: int) -> Result:
    """No worker runs until the end, so every statement is the caller's."""
    system = layouts.system(sagas.OnOneQueue)

    def requests(numbers: range) -> list[float]:
        times = []
        for number in numbers:
            began, returned = timed(transaction.atomic(system.start), number)
            times.append(1000 * (returned - began))
            time.sleep(_GAP_SECONDS)
        return times

    figures: Figures = {}
    with callers(requests) as caller:
        caller.run(site.take(max(size // 10, 1)))
        before = statements(site, besides=_THE_REQUESTS_OWN)
        (healthy,) = caller.run(site.take(size))
        site.redis.process.signal(signal.SIGSTOP)
        (frozen,) = caller.run(site.take(size))
        site.redis.kill()
        (gone,) = caller.run(site.take(size))
        after = statements(site, besides=_THE_REQUESTS_OWN)
    if before is not None and after is not None:
        figures["statements_per_start"] = (after - before) / (3 * size)
    for state, times in {"frozen": frozen, "gone": gone}.items():
        figures[f"p50_ms_broker_{state}"] = median(times)
        figures[f"peak_ms_broker_{state}"] = max(times)
    site.redis.start()
    with layouts.one_worker(site):
        site.wait(system.unfinished)
    return Result(figures, healthy)
