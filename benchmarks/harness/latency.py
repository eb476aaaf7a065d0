"""From just before a start until the call has returned and the saga's last effect is made."""

import random
import time
from collections.abc import Callable, Mapping

from benchmarks.check import Result
from benchmarks.harness.callers import callers
from benchmarks.harness.site import Site, poll
from benchmarks.harness.system import System
from benchmarks.workload.models import Effect

Calls = dict[int, tuple[float, float]]

# Long enough for a system to come to rest, and uneven so as to be out of step with any poller.
IDLE_GAP = (0.025, 0.04)
IN_PROCESS_GAP = (0.005, 0.01)


def idle(site: Site, system: System, size: int, *, gap: tuple[float, float] = IDLE_GAP) -> Result:
    """One saga at a time."""

    def start(sagas: range) -> Calls:
        calls = {}
        for saga in sagas:
            calls[saga] = timed(system.start, saga)
            time.sleep(random.uniform(*gap))
            _wait_for_last_effect(saga, system.effects(saga)[-1])
        return calls

    with callers(start, session=system.session) as caller:
        caller.run(site.take(max(size // 10, 1), system.effects))
        (calls,) = caller.run(site.take(size, system.effects))
        site.wait(system.unfinished)
    return latencies(site, calls)


def timed(start: Callable[[int], object], saga: int) -> tuple[float, float]:
    began = time.time()
    start(saga)
    return began, time.time()


def latencies(site: Site, calls: Mapping[int, tuple[float, float]]) -> Result:
    last_effects = {saga: at for saga, _, at in site.effects()}
    return Result(
        latencies_ms=[
            1000 * (max(returned, last_effects[saga]) - began)
            for saga, (began, returned) in calls.items()
        ]
    )


def _wait_for_last_effect(saga: int, name: str) -> None:
    newest = Effect.objects.order_by("-id").values_list("saga", "name")
    if newest.first() != (saga, name):
        poll(lambda: newest.first() == (saga, name))
        time.sleep(random.uniform(*IDLE_GAP))
