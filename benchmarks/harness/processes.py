"""The processes that a system runs beside its callers."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from orchestrator.local import Process

READY = "Ready for the trial"


def celery_worker(app: str, *options: str) -> list[str]:
    alone = ["--without-gossip", "--without-mingle", "--without-heartbeat"]
    return ["-m", "celery", f"--app={app}", "worker", *alone, *options]


@contextmanager
def running(
    directory: Path, *programs: Sequence[str], ready: str = READY
) -> Iterator[list[Process]]:
    """Run Python with each list of arguments, and enter once every one has announced itself."""
    with ExitStack() as stack:
        processes = []
        for number, arguments in enumerate(programs, start=1):
            name = f"process-{number}"
            argv = [sys.executable, "-P", *arguments]
            process = Process(name, argv, log=directory / f"{name}.log")
            stack.callback(process.kill)
            processes.append(process.start())
        for process in processes:
            process.wait_for_output(ready)
        yield processes


def announce(**signal_arguments: object) -> None:
    # Celery says "ready." only at level INFO, where it also logs two lines for every task.
    print(READY, file=sys.__stdout__, flush=True)
