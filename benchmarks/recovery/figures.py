"""Runs every trial side by side on one Postgres and one Redis. They mostly sleep."""

import itertools
import json
import os
import statistics
import sys
import tempfile
import time
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from orchestrator import local

ROOT = Path(__file__).resolve().parents[2]
SAMPLES = 4
FAULTS = ("messages_lost", "worker_killed", "child_killed", "only_worker_killed")
TRIALS = list(itertools.product(FAULTS, ("beat", "alone")))
CASES = {
    "step_lost": ("A step's message is lost", 10),
    "event_lost": ("An event's message is lost", 10),
    "worker_killed": ("One of two workers is killed", 15),
    "child_killed": ("One pool process is killed", 15),
    "only_worker_killed": ("The only worker is killed and started again", 15),
}


@dataclass(frozen=True, kw_only=True)
class Figure:
    """Seconds from the fault until the work begins on a worker."""

    case: str
    beat: bool
    samples: int
    median: float
    worst: float
    bound: float


def measure(samples: int = SAMPLES) -> list[Figure]:
    """Raises `ServiceError` if any work was not recovered at all."""
    seconds: dict[tuple[str, str], list[float]] = {}
    with (
        tempfile.TemporaryDirectory(prefix="sagas-recovery-") as directory,
        local.services(Path(directory), environ={}) as services,
        ExitStack() as stack,
    ):
        trials = [
            stack.enter_context(_trial(number, samples, services, Path(directory)))
            for number in range(len(TRIALS))
        ]
        for (_, beat), trial in zip(TRIALS, trials, strict=True):
            for case, took in _timings(trial):
                seconds.setdefault((case, beat), []).append(took)
    return [
        Figure(
            case=title,
            beat=beat == "beat",
            samples=len(found := seconds[case, beat]),
            median=round(statistics.median(found), 2),
            worst=round(max(found), 2),
            bound=bound,
        )
        for case, (title, bound) in CASES.items()
        for beat in ("beat", "alone")
    ]


def table(figures: list[Figure]) -> str:
    lines = [f"{'Seconds until the work begins':45} beat  median  worst  bound  met"]
    lines += [
        f"{f.case:45} {'yes' if f.beat else 'no':4} {f.median:7.1f} {f.worst:6.1f} {f.bound:6.0f}"
        f"  {'yes' if f.worst <= f.bound else 'NO'}"
        for f in figures
    ]
    return "\n".join(lines)


def _trial(number: int, samples: int, services: local.Services, parent: Path) -> local.Process:
    fault, beat = TRIALS[number]
    (directory := parent / f"{fault}-{beat}").mkdir()
    redis = services.redis_url.rpartition("/")[0]
    unread = len(TRIALS) if fault == "messages_lost" else 0
    # These variables could send Celery or libpq to a server outside the benchmark.
    env = {k: v for k, v in os.environ.items() if not k.startswith(("CELERY_", "PG"))}
    env |= {
        "DATABASE_URL": local.create_database(services.database_url, directory.name),
        "REDIS_URL": f"{redis}/{number}",
        "BROKER_URL": f"{redis}/{number + unread}",
        "DJANGO_SETTINGS_MODULE": "benchmarks.recovery.settings",
        "PYTHONPATH": str(ROOT),
        "TMPDIR": str(directory),
    }
    arguments = ["-m", "benchmarks.recovery.trial", fault, beat, str(samples), str(directory)]
    return local.Process(
        directory.name,
        [sys.executable, *arguments],
        env=env,
        log=directory / "trial.log",
        cwd=directory,
    )


def _timings(trial: local.Process) -> list[tuple[str, float]]:
    while trial.running:
        time.sleep(0.5)
    try:
        timings: list[tuple[str, float]] = json.loads(
            trial.log.with_name("timings.json").read_text()
        )
    except FileNotFoundError:
        lines = [f"The trial {trial.name} failed."]
        for log in sorted(trial.log.parent.glob("*.log")):
            lines += [f"--- {log.name}", *log.read_text(errors="replace").splitlines()[-20:]]
        raise local.ServiceError("\n".join(lines)) from None
    return timings
