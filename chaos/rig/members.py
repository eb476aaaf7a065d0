"""The shop's own processes."""

import os
import shutil
import threading
import time
from pathlib import Path

import psutil

from chaos.rig import files
from chaos.rig.hosts import Host
from orchestrator.local import Process

MAX_LOG_BYTES = 4_000_000


class Member:
    """While a fault holds `lock`, nobody else may touch the process or judge it."""

    def __init__(self, process: Process) -> None:
        self.process = process
        self.name = process.name
        self.lock = threading.Lock()

    def start(self) -> None:
        self.process.start()

    def trim_log(self) -> None:
        log = self.process.log
        if log.stat().st_size > MAX_LOG_BYTES:
            shutil.copyfile(log, log.with_suffix(".older.log"))
            os.truncate(log, 0)


class Worker(Member):
    def __init__(self, process: Process, directory: Path, host: Host | None) -> None:
        super().__init__(process)
        self.host = host
        self.pool_lock = threading.Lock()
        self.clock_lock = threading.Lock()
        self.probe_queue = probe_queue(self.name)
        self.started_at = 0.0
        self._heard = files.heard(directory, self.name)
        self._skew = files.skew(directory, self.name)
        self._heard.touch()
        os.utime(self._heard, (0, 0))

    def start(self) -> None:
        self.started_at = time.time()
        super().start()

    @property
    def heard_at(self) -> float:
        """When the last probe that it ran was sent."""
        return self._heard.stat().st_mtime

    def children(self) -> list[psutil.Process]:
        children = psutil.Process(self.process.pid).children()
        return sorted(children, key=lambda child: child.pid)

    def skew(self, seconds: float) -> None:
        self._skew.write_text(str(seconds))


def probe_queue(worker: str) -> str:
    return f"probe-{worker}"
