"""Running each piece of work in a fork of this process, within limits."""

import os
import pickle
import resource
import signal
import sys
import traceback
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from tempfile import TemporaryFile
from typing import IO, NoReturn, TypeVar

T = TypeVar("T")
R = TypeVar("R")
_MEMORY = 1 << 30
_CPU_SECONDS = 120  # for a loop that no signal handler can interrupt


class OutOfTime(BaseException):
    """Not an `Exception`, so that the code under test does not catch it."""


@contextmanager
def cpu_limit(seconds: float) -> Iterator[None]:
    """A limit on the wall clock would give other verdicts on a busy machine."""
    signal.signal(signal.SIGPROF, _out_of_time)
    signal.setitimer(signal.ITIMER_PROF, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)


def _out_of_time(*_: object) -> NoReturn:
    raise OutOfTime


def in_forks(work: Callable[[T], R], items: Iterable[T], jobs: int) -> Iterator[tuple[T, R | None]]:
    """The results as they come. That of a process that the system has killed is None."""
    running: dict[int, tuple[T, IO[bytes]]] = {}

    def collect() -> tuple[T, R | None]:
        pid, status = os.wait()
        item, file = running.pop(pid)
        with file:
            if os.WIFSIGNALED(status):
                return item, None
            if status:
                sys.exit("mutate: a forked process failed.")
            file.seek(0)
            return item, pickle.load(file)

    try:
        for item in items:
            file = TemporaryFile()  # noqa: SIM115
            if not (pid := os.fork()):
                _serve(work, item, file)
            running[pid] = item, file
            if len(running) == jobs:
                yield collect()
        while running:
            yield collect()
    finally:
        for pid in running:
            os.kill(pid, signal.SIGKILL)
            os.waitpid(pid, 0)


def _serve(work: Callable[[T], object], item: T, file: IO[bytes]) -> NoReturn:
    try:
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_CPU, (_CPU_SECONDS, _CPU_SECONDS))
        if sys.platform == "linux":
            resource.setrlimit(resource.RLIMIT_AS, (_MEMORY, _MEMORY))
        pickle.dump(work(item), file)
        file.flush()
        os._exit(0)
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(1)
