from tests.processes.sagas import cinder, dtm, eventuate, ftgo, pretix, trip  # noqa: F401
