"""Runs trials in turn on one Postgres and one Redis."""

import json
import os
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from redis import Redis

from benchmarks.check import TrialFailed
from benchmarks.contenders import CONTENDERS
from orchestrator import local

ROOT = Path(__file__).resolve().parents[1]
DATABASE = "benchmark"

Figures = dict[str, float]


def run_trials(names: Sequence[str], *, sagas: int, repeats: int) -> dict[str, list[Figures]]:
    results: dict[str, list[Figures]] = {name: [] for name in names}
    with _servers() as (directory, services):
        for repeat in range(repeats):
            # Turning round each time spreads a drift in the machine's speed over everyone.
            for name in reversed(names) if repeat % 2 else names:
                logs = Path(directory, f"{name}-{repeat}")
                arguments = ["benchmarks.trial", name, str(sagas)]
                figures = _trial(name, CONTENDERS[name].settings, arguments, services, logs)
                results[name].append(figures)
                rate = f"{figures['sagas_per_second']:.0f} sagas/s"
                print(f"{repeat + 1}/{repeats} {name}: {rate}", file=sys.stderr)
    return results


def run_scale(size: int) -> Figures:
    with _servers() as (directory, services):
        arguments = ["benchmarks.scale.trial", str(size)]
        return _trial(
            "scale", "benchmarks.engine.settings", arguments, services, directory / "scale"
        )


def run_admin(size: int) -> Figures:
    with _servers() as (directory, services):
        arguments = ["benchmarks.admin.trial", str(size)]
        return _trial(
            "admin", "benchmarks.admin.settings", arguments, services, directory / "admin"
        )


@contextmanager
def _servers() -> Iterator[tuple[Path, local.Services]]:
    # /tmp is often held in memory, where fsync is free.
    with (
        tempfile.TemporaryDirectory(prefix="sagas-bench-", dir="/var/tmp") as directory,
        local.services(Path(directory), environ={}) as services,
    ):
        yield Path(directory), services


def _trial(
    name: str, settings: str, arguments: list[str], services: local.Services, directory: Path
) -> Figures:
    # These variables could send DBOS or Celery to a server outside the benchmark.
    env = {k: v for k, v in os.environ.items() if not k.startswith(("DBOS", "CELERY_", "PG"))}
    env |= {
        "DATABASE_URL": local.create_database(services.database_url, DATABASE),
        "REDIS_URL": services.redis_url,
        "DJANGO_SETTINGS_MODULE": settings,
        "PYTHONPATH": str(ROOT),
        "TMPDIR": str(directory),
    }
    argv = [sys.executable, "-m", *arguments, str(directory)]
    log = directory / "trial.log"
    with local.Process(name, argv, env=env, log=log, cwd=directory) as process:
        while process.running:
            time.sleep(0.2)
    local.drop_database(services.database_url, DATABASE)
    with Redis.from_url(services.redis_url) as redis:
        redis.flushall()
    try:
        figures: Figures = json.loads((directory / "figures.json").read_text())
    except FileNotFoundError:
        raise TrialFailed(f"The trial of {name} failed.\n{_tails(directory)}") from None
    return figures


def _tails(directory: Path) -> str:
    lines = []
    for log in sorted(directory.glob("*.log")):
        lines += [f"--- {log.name}", *log.read_text(errors="replace").splitlines()[-30:]]
    return "\n".join(lines)
