"""Fills an empty database with finished sagas of the main workload: `stored SIZE DIRECTORY`."""

import json
import sys
import time
from pathlib import Path

from benchmarks.check import Figures, TrialFailed
from benchmarks.harness.site import Site, prepared

# Within the retention of idempotency records, so that all of them are there.
_HOURS = (29 * 24.0, 0.1)


def fill(site: Site, size: int) -> Figures:
    from benchmarks import copies
    from benchmarks.engine import layouts, sagas
    from benchmarks.harness.throughput import start_each

    system, numbers = layouts.system(sagas.OnOneQueue), site.take(10)
    with layouts.one_worker(site):
        start_each(system, numbers)
        site.wait(system.unfinished)
    site.check()
    runs = [sagas.OnOneQueue.get(layouts.key(number)) for number in numbers]
    began = time.perf_counter()
    copies.multiply([copies.Original(run.id, "past:", 0.1, _HOURS) for run in runs], size)
    copies.settle()
    if (stored := sum(sagas.OnOneQueue.counts().values())) != size:
        raise TrialFailed(f"{stored} sagas are stored instead of {size}.")
    return {
        "fill_seconds": time.perf_counter() - began,
        "packed_bytes": site.value("SELECT pg_database_size(current_database())") / size,
    }


if __name__ == "__main__":
    size, directory = int(sys.argv[1]), Path(sys.argv[2])
    with prepared(directory) as site:
        (directory / "figures.json").write_text(json.dumps(fill(site, size)))
