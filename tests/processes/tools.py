"""Watching a run from outside."""

from tests.support import wait_until

TIMEOUT = 15
_ENDINGS = {"succeeded": "", "found_nothing": "", "failed": " FAILS"}


def finish(run):
    try:
        return run.wait(TIMEOUT)
    except TimeoutError as error:
        raise AssertionError(f"{error}\n{run.timeline()}") from None


def eventually(run, condition):
    try:
        return wait_until(lambda: run.refresh() and condition(), TIMEOUT)
    except AssertionError as error:
        raise AssertionError(f"{error}\n{run.timeline()}") from None


def waiting_at(run, step):
    def open_wait():
        waits = (wait for wait in run.waiting_for() if wait.step == step.name)
        return run.status == "waiting" and next(waits, None)

    return eventually(run, open_wait)


def trace(run):
    """The actions and undos that have ended, in order, by the names of their methods."""
    found = []
    for entry in run.history():
        if entry.kind == "found_nothing" and found[-1] == entry.method:
            continue  # another look
        if entry.kind in _ENDINGS and entry.op in ("do", "undo"):
            found.append(entry.method + _ENDINGS[entry.kind])
        elif entry.kind == "hold_opened" and found[-1:] == [f"{entry.method} FAILS"]:
            found[-1] = f"{entry.method} STOPS"
    return found
