"""The shop's Celery worker, with a task that shows it is listening and a clock that can be set."""

import os
import runpy
import sys
import threading
import time
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import time_machine
from celery import signals

from chaos import sabotage
from chaos.rig import files
from sagas_project.celery import app

NAME = os.environ["CHAOS_NAME"]


class Clock:
    """This process's time of day. Its offset is in a file, and a fork inherits it."""

    def __init__(self) -> None:
        self._offset = 0.0
        self._traveller: time_machine.Traveller | None = None

    def follow(self, **kwargs: Any) -> None:
        threading.Thread(target=self._watch, name="chaos-clock", daemon=True).start()

    def _watch(self) -> None:
        while True:
            with suppress(FileNotFoundError, ValueError):
                self._set(float(files.skew(Path.cwd(), NAME).read_text()))
            time.sleep(0.5)

    def _set(self, offset: float) -> None:
        if offset != self._offset:
            # The travel never ends, since ending it is not safe while other threads read the time.
            self._traveller = self._traveller or time_machine.travel(time.time()).start()
            self._traveller.shift(offset - self._offset)
            self._offset = offset
            print(f"This process's clock now reads {datetime.now(UTC)}.", flush=True)


@app.task(name=files.PROBE_TASK)
def probe(sent_at: float) -> None:
    os.utime(files.heard(Path.cwd(), NAME), (sent_at, sent_at))


def run(arguments: list[str]) -> None:
    """`arguments` are a module that is the `celery` command, and what to give it."""
    clock = Clock()
    signals.worker_ready.connect(clock.follow)
    signals.worker_process_init.connect(clock.follow)
    if os.environ["CHAOS_WITHOUT"] == "lease-check":
        sabotage.remove_lease_check()
    sys.argv = arguments
    runpy.run_module(arguments[0], run_name="__main__")
