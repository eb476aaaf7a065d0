"""Sagas a second, from the first start until every saga has ended."""

import time
from collections.abc import Callable
from functools import partial

from benchmarks.check import Result, is_refused
from benchmarks.harness.callers import callers
from benchmarks.harness.meter import Meter
from benchmarks.harness.site import Site
from benchmarks.harness.system import System
from benchmarks.workload import ledger

BULK = 500
IN_FLIGHT = 500


def singly(site: Site, system: System, size: int, *, processes: int = 1) -> Result:
    return _measure(site, system, size, partial(start_each, system), processes)


def in_bulk(site: Site, system: System, size: int) -> Result:
    return _measure(site, system, size, partial(start_in_bulk, system), 1)


def in_flight(site: Site, system: System, size: int, *, processes: int = 1) -> Result:
    """For external steps: a new saga starts whenever fewer than `IN_FLIGHT` are under way."""

    def start(sagas: range) -> None:
        seen, room = ledger.count(), IN_FLIGHT // processes
        for saga in sagas:
            while not room:
                calls = ledger.read(after=seen)
                seen += len(calls)
                room = sum(n in sagas and name == system.effects(n)[-1] for n, name, _ in calls)
                if not room:
                    time.sleep(0.005)
            system.start(saga)
            room -= 1

    return _measure(site, system, size, start, processes)


def start_each(system: System, sagas: range) -> None:
    for saga in sagas:
        system.start(saga)


def start_in_bulk(system: System, sagas: range) -> None:
    assert system.start_many is not None
    for first in range(0, len(sagas), BULK):
        system.start_many(sagas[first : first + BULK])


def _measure(
    site: Site, system: System, size: int, start: Callable[[range], None], processes: int
) -> Result:
    with callers(start, count=processes, session=system.session) as crew:
        crew.run(site.take(max(size // 10, processes), system.effects))
        site.wait(system.unfinished, each_poll=crew.check)

        def watch() -> None:
            crew.check()
            meter.sample()

        sagas, meter = site.take(size, system.effects), Meter(site)
        began = time.perf_counter()
        crew.begin(sagas)
        site.wait(system.unfinished, each_poll=watch)
        crew.results()
        seconds = time.perf_counter() - began
        figures = meter.per_saga(size)
    # A refusal is a step that leaves no effect.
    steps = sum(len(system.effects(saga)) + is_refused(saga) for saga in sagas)
    figures["cpu_ms_per_step"] = figures["cpu_ms"] * size / steps
    return Result({"sagas_per_second": size / seconds, **figures})
