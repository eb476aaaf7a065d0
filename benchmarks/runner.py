"""Runs trials in turn on one Postgres."""

import json
import os
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any

from benchmarks.check import Figures, Result, TrialFailed
from benchmarks.contenders import CONTENDERS, STORED, Setup
from benchmarks.server import Server
from orchestrator import local

ROOT = Path(__file__).resolve().parents[1]


@dataclass(frozen=True, kw_only=True)
class Sizes:
    sagas: int
    repeats: int
    stored: int
    backlog: int


@dataclass(frozen=True)
class Runner:
    directory: Path
    server: Server
    services: local.Services

    def compare(self, names: Sequence[str], sizes: Sizes) -> dict[str, list[Result]]:
        results: dict[str, list[Result]] = {name: [] for name in names}
        uses_store = any(CONTENDERS[name].setup == STORED for name in names)
        store, fill = self._fill(sizes.stored) if uses_store else ("", {})
        for repeat in range(sizes.repeats):
            # Turning round each time spreads a drift in the machine's speed over everyone.
            for setup, group in _by_setup(names[:: -1 if repeat % 2 else 1]).items():
                database = nullcontext(store) if setup == STORED else self.server.empty_database()
                with database as url:
                    found = self._trial(
                        f"{setup.name}-{repeat + 1}",
                        ["benchmarks.trial", str(sizes.sagas), *group],
                        DJANGO_SETTINGS_MODULE=setup.settings,
                        DATABASE_URL=url,
                        BENCH_BACKLOG=str(sizes.backlog),
                    )
                for name in group:
                    results[name].append(result := Result(**found[name]))
                    result.figures.update(fill if setup == STORED else {})
                    progress = f"{repeat + 1}/{sizes.repeats} {name}: {_headline(result)}"
                    print(progress, file=sys.stderr)
        return results

    def single(self, package: str, settings: str, size: int) -> Figures:
        with self.server.empty_database() as url:
            return self._trial(
                package,
                [f"benchmarks.{package}.trial", str(size)],
                DJANGO_SETTINGS_MODULE=settings,
                DATABASE_URL=url,
                REDIS_URL=self.services.redis_url,
            )

    def _fill(self, size: int) -> tuple[str, Figures]:
        print(f"Storing {size:,} sagas. Millions take some minutes.", file=sys.stderr)
        url = self.server.create("stored")
        with self.server.loading():
            made = self._trial(
                "fill",
                ["benchmarks.stored", str(size)],
                DJANGO_SETTINGS_MODULE=STORED.settings,
                DATABASE_URL=url,
            )
        print(f"That took {made['fill_seconds']:.0f} s.", file=sys.stderr)
        return url, made

    def _trial(self, name: str, arguments: list[str], **variables: str) -> dict[str, Any]:
        directory = self.directory / name
        # These variables could send a system to a server outside the benchmark.
        foreign = ("DBOS", "CELERY_", "PG", "RESTATE_", "UVICORN_", "REDIS_URL")
        env = {key: value for key, value in os.environ.items() if not key.startswith(foreign)}
        env |= {"PYTHONPATH": str(ROOT), "TMPDIR": str(directory), **variables}
        argv = [sys.executable, "-m", *arguments, str(directory)]
        log = directory / "trial.log"
        with local.Process(name, argv, env=env, log=log, cwd=directory) as process:
            while process.running:
                time.sleep(0.1)
        try:
            return dict(json.loads((directory / "figures.json").read_text()))
        except FileNotFoundError:
            raise TrialFailed(f"The trial {name} failed.\n{_tails(directory)}") from None


@contextmanager
def runner() -> Iterator[Runner]:
    # /tmp is often held in memory, where fsync is free.
    with (
        tempfile.TemporaryDirectory(prefix="sagas-bench-", dir="/var/tmp") as directory,
        local.services(Path(directory), environ={}) as services,
    ):
        assert services.postgres is not None
        yield Runner(Path(directory), Server(services.postgres), services)


def _by_setup(names: Sequence[str]) -> dict[Setup, list[str]]:
    groups: dict[Setup, list[str]] = {}
    for name in names:
        groups.setdefault(CONTENDERS[name].setup, []).append(name)
    return groups


def _headline(result: Result) -> str:
    if result.latencies_ms:
        return f"p50 {median(result.latencies_ms):.1f} ms"
    return "{sagas_per_second:.0f} sagas/s, {cpu_ms:.2f} ms of CPU each".format(**result.figures)


def _tails(directory: Path) -> str:
    lines = []
    for log in sorted(directory.glob("*.log")):
        lines += [f"--- {log.name}", *log.read_text(errors="replace").splitlines()[-30:]]
    return "\n".join(lines)
