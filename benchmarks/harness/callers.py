"""The processes that start sagas. They are not the harness, so their CPU time is the system's."""

import multiprocessing
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from itertools import pairwise
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from typing import Generic, TypeVar

from django.db import connections

from benchmarks.check import STALL_SECONDS, TrialFailed
from benchmarks.harness.system import Session

T = TypeVar("T")

_FORK = multiprocessing.get_context("fork")


class Callers(Generic[T]):
    def __init__(self) -> None:
        self.processes: list[BaseProcess] = []
        self.pipes: list[Connection] = []

    def begin(self, sagas: range) -> None:
        """Give each caller an equal part."""
        count = len(self.pipes)
        edges = [len(sagas) * number // count for number in range(count + 1)]
        for pipe, (first, last) in zip(self.pipes, pairwise(edges), strict=True):
            pipe.send(sagas[first:last])

    def check(self) -> None:
        if not all(process.is_alive() for process in self.processes):
            raise TrialFailed("A caller died.")

    def are_done(self) -> bool:
        return all(pipe.poll() for pipe in self.pipes)

    def results(self, *, seconds: float = 10 * STALL_SECONDS) -> list[T]:
        if not all(pipe.poll(seconds) for pipe in self.pipes):
            raise TrialFailed(f"A caller did not finish in {seconds:g} s.")
        return [pipe.recv() for pipe in self.pipes]

    def run(self, sagas: range) -> list[T]:
        self.begin(sagas)
        return self.results()


@contextmanager
def callers(
    work: Callable[[range], T], *, count: int = 1, session: Session = nullcontext
) -> Iterator[Callers[T]]:
    def serve(pipe: Connection) -> None:
        with session():
            pipe.send(None)
            while True:
                pipe.send(work(pipe.recv()))

    connections.close_all()
    crew = Callers[T]()
    try:
        for _ in range(count):
            ours, theirs = _FORK.Pipe()
            process = _FORK.Process(target=serve, args=(theirs,))
            process.start()
            theirs.close()
            crew.processes.append(process)
            crew.pipes.append(ours)
            ours.recv()  # one at a time, since a session may create tables
        yield crew
    finally:
        for caller in crew.processes:
            caller.kill()
            caller.join()
