from django.db import models

from tests.processes.models.base import Row


class Quota(Row):
    """A project's gigabytes."""

    limit = models.IntegerField()
    reserved = models.IntegerField(default=0)
    in_use = models.IntegerField(default=0)


class Host(Row):
    name = models.TextField(primary_key=True)
    capacity = models.IntegerField(default=100)
    allocated = models.IntegerField(default=0)


class Volume(Row):
    size = models.IntegerField()
    status = models.TextField(default="creating")
    host = models.ForeignKey(Host, models.PROTECT, null=True)
    location = models.TextField(default="")


class UsageNotice(Row):
    volume = models.ForeignKey(Volume, models.PROTECT)


class Disk(Row):
    """A storage backend's own record."""

    host = models.TextField()
    name = models.TextField()
