import os
import signal
import sys
import time
from argparse import ArgumentParser
from contextlib import suppress
from tempfile import TemporaryDirectory
from typing import Any

from django.core.management.base import BaseCommand, CommandError
from django.db import connections

from orchestrator.checks import check_sagas
from orchestrator.local.process import TERMINAL, Process
from orchestrator.management import development
from orchestrator.management.development import readiness
from orchestrator.management.reporting import Exit, failure

# Threads keep the steps in the process that the reloader watches.
_WORKER = (
    "--beat",
    "--pool=threads",
    "--concurrency=4",
    "--without-gossip",
    "--without-heartbeat",
    "--without-mingle",
)


class Command(BaseCommand):
    help = (
        "For development: run beat, and a worker on every queue that the project's sagas, "
        "subscribers and participants use. Both restart when the code changes."
    )
    requires_system_checks = []  # the worker runs them, each time it loads

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--noreload", action="store_true", help="Do not watch the code.")
        parser.add_argument(
            "--also", action="append", default=[], metavar="QUEUE", help="Serve this queue too."
        )
        parser.add_argument(
            "args", nargs="*", metavar="-- OPTION", help="Options for `celery worker`."
        )

    def handle(self, *args: str, **options: Any) -> None:
        faults = [str(message) for message in check_sagas() if message.is_serious()]
        if faults := faults or readiness.obstacles():
            raise CommandError("\n".join(faults), returncode=Exit.UNAVAILABLE.value)
        connections.close_all()
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        with suppress(KeyboardInterrupt), TemporaryDirectory(prefix="saga-dev-") as folder:
            arguments = [
                *_WORKER,
                f"--hostname=dev-{os.getpid()}@%h",
                f"--schedule={folder}/beat",
                *(f"--also={queue}" for queue in options["also"]),
                *args,
            ]
            while (code := _run(arguments, reload=not options["noreload"])) == development.RELOAD:
                pass
            if code:
                raise failure(Exit.PROBLEM, f"The worker stopped with the exit code {code}.")


def _run(arguments: list[str], *, reload: bool) -> int:
    since = [f"--reload-since={time.time()}"] if reload else []
    argv = [sys.executable, "-u", "-m", development.__name__, *since, *arguments]
    # manage.py may have added to the path, and may not be in the working directory.
    env = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
    with Process("the worker", argv, env=env, log=TERMINAL) as worker:
        return worker.wait()
