"""Runs the sweeps that touch services' databases, where a frozen one can hold up nothing else."""

import logging
import os
from collections.abc import Callable
from concurrent.futures import Future

from orchestrator.running.threads import Threads
from orchestrator.store import db

logger = logging.getLogger("orchestrator")

_threads: dict[str, Threads] = {}
_passes: dict[str, Future[None]] = {}
_failing: set[str] = set()
os.register_at_fork(after_in_child=_passes.clear)


def start(name: str, work: Callable[[], object], *, keep_connections: bool = False) -> None:
    """Does nothing while this process's last pass of that name is still going."""
    if name in _passes and not _passes[name].done():
        return
    if name not in _threads:
        _threads[name] = Threads("saga-sweep", keep_connections=keep_connections)
    _passes[name] = _threads[name].submit(lambda: run(name, work))


def run(name: str, work: Callable[[], object]) -> None:
    """Logs only the first of a run of failures."""
    try:
        work()
    except Exception:
        if name not in _failing:
            logger.exception("The sweep %r failed. It will be tried again.", name)
        _failing.add(name)
        db.drop_broken_connections()
    else:
        _failing.discard(name)
