from dataclasses import dataclass, field
from datetime import timedelta

from orchestrator import Retry
from tests.lab.models import Call
from tests.lab.script import LOG, Script
from tests.support import wait_until

DB = {"db": "default"}
REMOTE = {"external": True}
DAY = timedelta(days=1)
TWICE = Retry(attempts=2, backoff=timedelta(seconds=0.02))


@dataclass
class Order(Script):
    items: list[str] = field(default_factory=list)
    size: int = 0
    label: str = ""
    flag: bool = False
    seconds: float = DAY.total_seconds()


def order(**given):
    """Whatever is not a field of Order is a method's behaviour."""
    fields = {name: given.pop(name) for name in Order.__dataclass_fields__ if name in given}
    return Order({name: [b] if isinstance(b, str) else b for name, b in given.items()}, **fields)


def start(saga, key="k", priority=None, **given):
    return saga.start(order(**given), key=key, priority=priority)


def all_calls(*names):
    """Those of every saga, in the order in which they began."""
    found = Call.objects.using(LOG).order_by("id")
    return list(found.filter(name__in=names) if names else found)


def all_names():
    return [call.name for call in all_calls()]


def waiting(run, step=None):
    """Wait until the saga is at rest, at this wait if one is named."""

    def at_rest():
        open_steps = [wait.step for wait in run.refresh().waiting_for()]
        return run.status == "waiting" and (step is None or step in open_steps)

    wait_until(at_rest)
    return run


def noted(run, kind, times=1):
    wait_until(lambda: sum(entry.kind == kind for entry in run.history()) >= times)
    return run.refresh()


def most_at_once(run, step):
    """The most attempts of a step that were under way together, by one saga's history."""
    running = most = 0
    for entry in run.history():
        if entry.step == step and getattr(entry.event, "job", None):
            running += entry.kind == "attempt_started"
            running -= entry.kind in ("succeeded", "failed", "attempt_failed", "handed_back")
            most = max(most, running)
    return most
