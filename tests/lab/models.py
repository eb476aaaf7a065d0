from django.db import models

from orchestrator.pending import PendingFor


class Effect(models.Model):
    """Written inside a database step's transaction, or by an external step as its remote effect."""

    key = models.TextField()
    name = models.TextField()

    def __str__(self):
        return self.name


class Call(models.Model):
    """One execution of a method. It is written to another database, so it survives a rollback."""

    key = models.TextField()
    name = models.TextField()
    idempotency_key = models.TextField()
    detail = models.JSONField(default=dict)
    pid = models.IntegerField()
    at = models.FloatField()

    def __str__(self):
        return self.name


class Gate(models.Model):
    """A step that is told to wait at a gate goes on once this row exists."""

    name = models.TextField()

    def __str__(self):
        return self.name


def release_seats(seats):
    seats.update(released=models.F("released") + 1)


class Seat(models.Model):
    pending_for = PendingFor(on_orphan=release_seats)
    released = models.IntegerField(default=0)

    def __str__(self):
        return f"seat {self.pk}"
