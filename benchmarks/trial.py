"""One measurement of one contender, on an empty database: `trial NAME SAGAS DIRECTORY`."""

import json
import random
import statistics
import sys
import time
from pathlib import Path

import django
from django.core.management import call_command
from django.utils.module_loading import import_string

from benchmarks.check import COMPENSATED, COMPLETED, TrialFailed, check_effects
from benchmarks.contenders import CONTENDERS
from benchmarks.system import System

MAX_WARM_UP = 200
MAX_LATENCY_SAMPLES = 30
STALL_SECONDS = 60


def measure(name: str, sagas: int, directory: Path) -> dict[str, float]:
    django.setup()
    from benchmarks.workload.models import Effect
    from benchmarks.workload.steps import is_refused

    call_command("migrate", run_syncdb=True, verbosity=0)
    warm_up = range(min(sagas, MAX_WARM_UP))
    timed = range(warm_up.stop, warm_up.stop + sagas)
    idle = range(timed.stop, timed.stop + min(sagas, MAX_LATENCY_SAMPLES))

    with import_string(f"benchmarks.{CONTENDERS[name].factory}")(directory) as system:
        _seconds_to_finish(system, warm_up)
        seconds = _seconds_to_finish(system, timed)
        starts = {saga: _start_alone(system, saga) for saga in idle}

    effects = Effect.objects.order_by("id")
    check_effects(
        effects.values_list("saga", "name"),
        {saga: COMPENSATED if is_refused(saga) else COMPLETED for saga in range(idle.stop)},
    )
    last_effects = dict(effects.values_list("saga", "at"))
    latency = statistics.median(last_effects[saga] - at for saga, at in starts.items())
    return {"sagas_per_second": sagas / seconds, "p50_ms": latency * 1000}


def _seconds_to_finish(system: System, sagas: range) -> float:
    began = time.perf_counter()
    for saga in sagas:
        system.start(saga)
    _wait(system, sagas, began)
    return time.perf_counter() - began


def _start_alone(system: System, saga: int) -> float:
    started_at, began = time.time(), time.perf_counter()
    system.start(saga)
    # Keeps the harness's queries out of the way, and its starts out of step with any poller.
    time.sleep(random.uniform(0.05, 0.07))
    _wait(system, range(saga, saga + 1), began)
    return started_at


def _wait(system: System, sagas: range, began: float) -> None:
    """Polls rarely while the end is far and often when it is near, so it costs little of either."""
    best, progress_at = 0, time.perf_counter()
    while (done := system.finished() - sagas.start) < len(sagas):
        now = time.perf_counter()
        if done > best:
            best, progress_at = done, now
        elif now - progress_at > STALL_SECONDS:
            raise TrialFailed(f"{done} of {len(sagas)} sagas ended, then none for a minute.")
        seconds_left = (now - began) * (len(sagas) - done) / max(done, 1)
        time.sleep(min(max(seconds_left / 8, 0.005), 0.1))


if __name__ == "__main__":
    name, sagas, directory = sys.argv[1:]
    figures = measure(name, int(sagas), Path(directory))
    Path(directory, "figures.json").write_text(json.dumps(figures))
