"""The worker that `saga_dev` runs. It has a process of its own, so broken code ends only that."""

import sys

#: The exit code with which the worker asks to be started again.
RELOAD = 3


def say(text: object) -> None:
    print(text, file=sys.__stderr__, flush=True)  # Celery turns `sys.stderr` into a logger
