"""A stand-in for the storage driver on each of Cinder's hosts."""

from tests.processes import faults
from tests.processes.models.cinder import Disk


def create(host, name):
    faults.reach(f"create on {host}")
    Disk.objects.get_or_create(host=host, name=name)
    faults.reach(f"export on {host}")
    return f"{host}:/{name}"


def delete(host, name):
    """Returns whether there was such a disk."""
    faults.reach(f"delete on {host}")
    return Disk.objects.filter(host=host, name=name).delete()[0] > 0
