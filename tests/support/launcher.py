"""Real workers, beats and other programs on the test databases."""

import itertools
import sys

from orchestrator.local import Process
from tests.support.environment import ROOT, subprocess_env

CELERY = (sys.executable, "-m", "celery", "--quiet", "--app=sagas_project.celery:app")
ALL_QUEUES = ("celery", "inventory", "payment", "shipping")

_numbers = itertools.count(1)


class ReadyProcess(Process):
    """Every start, a restart included, returns only once the process has printed `ready`."""

    def __init__(self, *args, ready, **kwargs):
        super().__init__(*args, **kwargs)
        self._ready = ready

    def start(self):
        super().start()
        self.wait_for_output(self._ready)
        return self


class Launcher:
    """Starts processes, with `env` laid over the test environment, and kills them on leaving."""

    def __init__(self, directory):
        self.directory = directory
        self.processes = []

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        for process in self.processes:
            process.kill()

    def process(self, name, argv, *, env=None, ready=""):
        name = f"{name}-{next(_numbers)}"
        log = self.directory / f"{name}.log"
        # A killed worker cannot remove its own temporary files.
        env = subprocess_env({"TMPDIR": str(self.directory), **(env or {})})
        process = ReadyProcess(name, argv, env=env, log=log, cwd=ROOT, ready=ready)
        self.processes.append(process)
        return process.start()

    def worker(self, queues=ALL_QUEUES, concurrency=2, pool="prefork", env=None, args=()):
        argv = [
            *CELERY,
            "worker",
            f"--queues={queues if isinstance(queues, str) else ','.join(queues)}",
            f"--concurrency={concurrency}",
            f"--pool={pool}",
            f"--hostname=worker-{next(_numbers)}@localhost",
            "--loglevel=INFO",
            "--without-gossip",
            "--without-mingle",
            "--without-heartbeat",
            *args,
        ]
        return self.process("worker", argv, env=env, ready="@localhost ready.")

    def beat(self, env=None):
        argv = [*CELERY, "beat", "--loglevel=INFO"]
        return self.process("beat", argv, env=env, ready="beat: Starting...")
