"""What the engine's tests share."""

from orchestrator.core.evolve import replay
from orchestrator.store import sagas
from tests.lab.script import Script, calls
from tests.support import wait_until


def start(saga, key="k", locks=(), later_locks=(), **does):
    script = {name: [b] if isinstance(b, str) else b for name, b in does.items()}
    return saga.start(Script(script, list(locks), list(later_locks)), key=key)


def finish(run, timeout=30):
    """Wait for a saga to stop, and check that its history leads to its stored state."""
    try:
        run.wait(timeout)
    except TimeoutError as error:
        raise AssertionError(f"{error}\n{run.timeline()}") from None
    state = sagas.by_id(run.id).state()
    assert replay(entry.event for entry in run.history()[: state.events]) == state
    return run


def reached(key, name, times=1):
    return wait_until(lambda: len(found := calls(key, name)) >= times and found)[times - 1]


def kinds(run):
    return [entry.kind for entry in run.history()]
