"""A Django project that takes part in another project's sagas, and stores none of its own."""

from .celery import app as celery_app

__all__ = ["celery_app"]
