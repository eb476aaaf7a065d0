"""One fault, several times in turn, on a database and a broker of its own."""

import itertools
import json
import os
import random
import signal
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import django
from django.core.management import call_command
from django.db import transaction
from redis import Redis

from benchmarks.recovery import marks
from benchmarks.recovery.celery import app
from benchmarks.recovery.sagas import DatabaseStep, ExternalStep, Happened, Sample
from orchestrator import Run, Status, publish
from orchestrator.local import Process, ServiceError

CELERY = (sys.executable, "-m", "celery", "--quiet", "--app=benchmarks.recovery.celery:app")
READY = "@localhost ready."

Timings = Iterator[tuple[str, float]]


def lose_messages(workers: list[Process], samples: int) -> Timings:
    """This process publishes to a Redis database that no worker reads."""
    void = Redis.from_url(app.conf.broker_url)

    def lost(name: str, send: Callable[[str], object]) -> float:
        # Now and then a worker's sweep gets to an event first, and nothing is lost.
        for sample in (f"{name}.{tries}" for tries in range(5)):
            void.delete("celery")
            _fall_out_of_step()
            with transaction.atomic():
                send(sample)
            began = time.monotonic()
            marks.wait_for(sample)
            took = time.monotonic() - began
            if void.exists("celery"):
                return took
        raise ServiceError(f"No message was lost for {name}.")

    for n in range(samples):
        yield "step_lost", lost(f"step{n}", lambda s: DatabaseStep.start(Sample(s), key=s))
        yield "event_lost", lost(f"event{n}", lambda s: publish(Happened(s), key=s))
    for run in DatabaseStep.runs():
        _require_completed(run)


def kill(fault: str, workers: list[Process], samples: int) -> Timings:
    """The kill comes just as the step begins, when the whole of its lease is still to run."""
    for n, saga in zip(range(samples), itertools.cycle((DatabaseStep, ExternalStep))):
        _fall_out_of_step()
        run = saga.start(Sample(name := f"step{n}", hangs=True), key=name)
        pid = marks.wait_for(name)
        (victim,) = (worker for worker in workers if worker.pid == os.getpgid(pid))
        began = time.monotonic()
        if fault == "child_killed":
            os.kill(pid, signal.SIGKILL)
        else:
            victim.kill()
        if fault == "only_worker_killed":
            victim.start()
        marks.wait_for(name)
        yield fault, time.monotonic() - began
        _require_completed(run)
        if n + 1 < samples:
            victim.start().wait_for_output(READY)


def _fall_out_of_step() -> None:
    """Or each sample would begin just after the sweep that ended the one before."""
    time.sleep(random.uniform(0, 1.4))


def _require_completed(run: Run) -> None:
    if run.wait(marks.PATIENCE).status != Status.COMPLETED:
        raise ServiceError(f"{run.key} did not complete:\n{run.timeline()}")


def measure(fault: str, beat: bool, samples: int, directory: Path) -> list[tuple[str, float]]:
    call_command("migrate", verbosity=0)
    env = os.environ | {"BROKER_URL": os.environ["REDIS_URL"]}
    with ExitStack() as stack:

        def start(name: str, *arguments: str) -> Process:
            argv = [*CELERY, *arguments, "--loglevel=INFO"]
            process = Process(name, argv, env=env, log=directory / f"{name}.log")
            stack.callback(process.kill)
            return process.start()

        workers = [
            start(f"worker{n}", "worker", "--concurrency=2", f"--hostname=worker{n}@localhost")
            for n in range(2 if fault == "worker_killed" else 1)
        ]
        if beat:
            start("beat", "beat").wait_for_output("Sending due task")
        for worker in workers:
            worker.wait_for_output(READY)
        play = lose_messages if fault == "messages_lost" else partial(kill, fault)
        return list(play(workers, samples))


if __name__ == "__main__":
    django.setup()
    fault, beat, samples, directory = sys.argv[1:]
    timings = measure(fault, beat == "beat", int(samples), Path(directory))
    Path(directory, "timings.json").write_text(json.dumps(timings))
