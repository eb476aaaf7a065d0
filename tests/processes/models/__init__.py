"""A model lives in the database that its `database` attribute names, or else in the default."""

from tests.processes.models import cinder, dtm, eventuate, faults, ftgo, pretix, trip  # noqa: F401
