from orchestrator import dead_letters
from orchestrator.models import Delivery, InboxMessage
from tests.lab.models import Effect
from tests.support import wait_until

DATABASES = ("default", "inventory", "payment")


def handled(key, db="inventory"):
    """In the order of their commits."""
    return list(
        Effect.objects.using(db).filter(key=key).order_by("id").values_list("name", flat=True)
    )


def at_rest():
    """Wait until no message is on its way. Twice, since one may move on between two looks."""

    def empty():
        return not any(
            m.objects.using(db).exists() for db in DATABASES for m in (Delivery, InboxMessage)
        )

    wait_until(lambda: empty() and empty(), timeout=60)


def dead_letter():
    (letter,) = wait_until(lambda: list(dead_letters()))
    return letter
