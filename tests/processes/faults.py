"""Makes the services behind the processes misbehave, and notes the calls that they get."""

from django.db.models import F

from orchestrator import Rejected, TryAgain
from tests.processes.models.faults import Call, Fault
from tests.support.waiting import wait_until


class VolumeNotFound(Exception):
    pass


_ERRORS = {
    "pending": lambda point: TryAgain(),
    "refused": lambda point: Rejected("refused", f"{point} was refused"),
    "down": lambda point: ConnectionError(f"{point} is down"),
    "not_found": VolumeNotFound,
}


def inject(point, error, times=10_000):
    """`error` is one of the above, or "slow", which holds a request until the fault is cleared."""
    Fault.objects.create(point=point, error=error, strikes_left=times)


def clear(point):
    Fault.objects.filter(point=point).delete()


def reach(point, key=""):
    """A service calls this as it takes a request."""
    fault = Fault.objects.filter(point=point, strikes_left__gt=0).first()
    Call.objects.create(point=point, key=key)
    if fault and fault.error == "slow":
        wait_until(lambda: not Fault.objects.filter(pk=fault.pk).exists())
    elif fault:
        Fault.objects.filter(pk=fault.pk).update(strikes_left=F("strikes_left") - 1)
        raise _ERRORS[fault.error](point)


def calls(point):
    """The key of each request."""
    return list(Call.objects.filter(point=point).order_by("id").values_list("key", flat=True))
