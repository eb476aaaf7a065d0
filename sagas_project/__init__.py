"""The reference shop: orders, with inventory, payment and shipping as separate services."""

from sagas_project.celery import app as celery_app

__all__ = ["celery_app"]
