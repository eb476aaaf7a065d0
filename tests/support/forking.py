"""Processes that come from the fork server, and can be stopped, frozen and killed like others."""

import atexit
import itertools
import json
import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress
from functools import cache

from orchestrator.local import Process
from tests.support.environment import ROOT, subprocess_env

_turn = threading.Lock()
_numbers = itertools.count()


@cache
def _server():
    server = subprocess.Popen(
        [sys.executable, "-m", "tests.support.fork_server"],
        env=subprocess_env({"DJANGO_SETTINGS_MODULE": None}),
        cwd=ROOT,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        start_new_session=True,
    )
    atexit.register(server.communicate)
    return server


def _ask(**request):
    with _turn:
        server = _server()
        number = next(_numbers)
        print(json.dumps([number, request]), file=server.stdin, flush=True)
        # Ctrl-C or a test's timeout can leave an earlier answer unread.
        for answered, answer in map(json.loads, server.stdout):
            if answered == number:
                return answer
    raise RuntimeError("The fork server has exited. Its error is in the captured output.")


class _Child:
    """The part of `subprocess.Popen` that `Process` uses."""

    def __init__(self, **request):
        self.pid = _ask(**request)
        self.returncode = None

    def poll(self):
        if self.returncode is None:
            self.returncode = _ask(reap=self.pid)
        return self.returncode

    def wait(self, timeout=60):
        deadline = time.monotonic() + timeout
        while self.poll() is None:
            if time.monotonic() > deadline:
                raise subprocess.TimeoutExpired(str(self.pid), timeout)
            time.sleep(0.01)

    def send_signal(self, number):
        if self.poll() is None:
            os.kill(self.pid, number)


class ForkedProcess(Process):
    """For an `argv` of the form `python -m module ...`, run in the project's root."""

    _has_group = False

    def start(self):
        if not self.running:
            _, _, module, *arguments = self.argv
            with self.log.open("ab") as log:
                self._log_start = log.tell()
            self._child = _Child(module=module, arguments=arguments, env=self.env, log=log.name)
            self._has_group = True
        return self

    def kill(self):
        if self._has_group:
            self.signal(signal.SIGKILL)
            self._has_group = False
            self._child.wait()

    def signal(self, number):
        if self._has_group:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self.pid, number)
