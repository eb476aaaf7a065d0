"""The step bodies alone, a transaction each. Nothing here would survive a crash."""

from django.db import transaction

from benchmarks.check import Result
from benchmarks.harness import throughput
from benchmarks.harness.site import Site
from benchmarks.harness.system import System
from benchmarks.workload import order, steps


def bodies(site: Site, size: int) -> Result:
    insert = transaction.atomic(steps.insert)
    return throughput.singly(site, System(start=lambda saga: order.place(saga, insert)), size)
