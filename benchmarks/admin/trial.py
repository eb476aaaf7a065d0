"""The admin's measurements, on an empty database: `trial SIZE DIRECTORY`."""

import json
import sys
import time
from pathlib import Path
from statistics import median

import django
from django.core.management import call_command

django.setup()

from benchmarks.admin.cases import Case, cases
from benchmarks.admin.population import populate
from benchmarks.check import TrialFailed
from benchmarks.engine.celery import app  # noqa: F401

REPEATS = 5


def milliseconds(case: Case) -> float:
    if case.expected not in case.run():
        raise TrialFailed(f"The output of {case.name!r} lacks {case.expected!r}.")
    times = []
    for _ in range(REPEATS):
        began = time.perf_counter()
        case.run()
        times.append(time.perf_counter() - began)
    return round(1000 * median(times), 1)


def measure(size: int, directory: Path) -> dict[str, float]:
    call_command("migrate", verbosity=0)
    populate(size, directory)
    return {case.name: milliseconds(case) for case in cases()}


if __name__ == "__main__":
    size, directory = int(sys.argv[1]), Path(sys.argv[2])
    (directory / "figures.json").write_text(json.dumps(measure(size, directory)))
